"""The requests of one batch, and the sealing of the intent to submit it."""

import json

from judgementbench.core.estimates import total_cost
from judgementbench.providers.batches.client import BatchClient
from judgementbench.providers.batches.service import BatchEntry
from judgementbench.runner.deferred.outgoing import Outgoing
from judgementbench.runner.deferred.request_ids import DispatchId, new_group_id
from judgementbench.runner.job import Judge
from judgementbench.store import Vault
from judgementbench.store.batches import Batch, Stage, queued_bytes, save_batch
from judgementbench.store.journal import DeferredRequest, Dispatch, Route

_HEADROOM = 0.95
"""The SDKs wrap the requests in a little JSON of their own."""


class PackedBatch:
    """It is only in memory until `seal`."""

    def __init__(self, client: BatchClient) -> None:
        self.entries: list[BatchEntry] = []
        self.size = 0
        self.costs: list[float | None] = []
        self.id = new_group_id()
        self._client = client
        self._requests: dict[Outgoing, list[DeferredRequest]] = {}

    def next_id(self, outgoing: Outgoing) -> str:
        """For the next request that is added. A task's requests are added together."""
        place = len(self._requests) - (outgoing in self._requests)
        return DispatchId(self.id, place).request_id(len(self.entries))

    def has_room_for(self, size: int) -> bool:
        service = self._client.service
        fits = len(self.entries) < service.max_requests and self.size + size <= _HEADROOM * service.max_bytes
        return fits or not self.entries

    def add(
        self, outgoing: Outgoing, request: DeferredRequest, entry: BatchEntry, size: int, cost: float | None
    ) -> None:
        self._requests.setdefault(outgoing, []).append(request)
        self.entries.append(entry)
        self.size += size
        self.costs.append(cost)

    def seal(self, vault: Vault, judge: Judge) -> Batch:
        """After this, and not before, it may be submitted."""
        scaffolds = {request.entry.scaffold for requests in self._requests.values() for request in requests}
        planned = Batch(
            id=self.id,
            name=judge.name,
            model=judge.model,
            tasks=tuple(outgoing.task.id for outgoing in self._requests),
            requests=len(self.entries),
            size=self.size,
            queued=queued_bytes(vault, judge.model) + self.size,
            estimate=total_cost(self.costs),
            account=self._client.account,
            by=vault.user_name,
            scaffolds=tuple(sorted(scaffolds)),
        )
        save_batch(vault, planned)
        for place, (outgoing, requests) in enumerate(self._requests.items()):
            dispatch = Dispatch(str(DispatchId(self.id, place)), Route.BATCH, tuple(requests))
            outgoing.seal(dispatch, self._client.details, sends=True)
        return save_batch(vault, planned, stage=Stage.SUBMITTING)


def size_of(entry: BatchEntry) -> int:
    return len(json.dumps(entry)) + 1
