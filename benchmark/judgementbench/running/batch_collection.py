"""Takes open batches to their end: found, their results sealed, and deleted at the provider.

Each step is sealed before the next, and may be repeated. So whatever a kill interrupts, the next run finishes. This
module loads inspect-ai, so import it only when there is a batch to follow.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from filelock import Timeout

from judgementbench.core.config import ModelConfig
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import counted
from judgementbench.core.records import Cause, Fault
from judgementbench.providers.batches import BatchStatus, Unconfirmed
from judgementbench.providers.batches.client import BatchClient, ServiceError, service_errors
from judgementbench.providers.prices import Prices
from judgementbench.running.connection import connect, holding, model_lock, run_to_end
from judgementbench.running.deferred import ABANDONED, BatchTally, Incoming, abandon_requests
from judgementbench.running.job import Judge
from judgementbench.store.batches import Batch, Stage, load_batches, save_batch
from judgementbench.store.journal import Journal, may_open_journal
from judgementbench.store.journal_records import Route, now
from judgementbench.store.vault import Vault

LISTING_DELAY = timedelta(minutes=10)
"""How long a submission that was cut off may take to appear in the provider's list."""
_TRANSIENT = (Cause.CONNECTION, Cause.TIMEOUT, Cause.SERVER_ERROR, Cause.RATE_LIMIT)


@dataclass(frozen=True)
class Progress:
    """How far one batch has got."""

    batch: Batch
    succeeded: int | None = None
    has_ended: bool = False
    """Whether the batch waits only to be collected."""
    problem: str | None = None
    """Why the batch could not be followed."""
    is_transient: bool = True
    """Whether waiting is likely to end the problem."""

    def __str__(self) -> str:
        batch = self.batch
        if self.problem:
            step = "collected" if batch.is_pending else "deleted at the provider"
            return f"Batch {batch.id} of {batch.name} is not {step} yet: {self.problem}"
        done = f"{self.succeeded:,} of " if self.succeeded else ""
        answered = " answered" if self.succeeded else ""
        state = "being cancelled" if batch.was_cancelled else "running"
        return f"Batch {batch.id} of {batch.name} is {state}: {done}{counted(batch.requests, 'request')}{answered}."


class _Stuck(Exception):
    """A problem with a batch that only the user can settle."""


class BatchCollector:
    """The steps that take one model's batches to their end. The caller holds the model's lock."""

    def __init__(self, vault: Vault, client: BatchClient, tally: BatchTally, notify: Callable[[str], None]) -> None:
        self._vault = vault
        self._client = client
        self._service = client.service
        self._tally = tally
        self._notify = notify
        self._incoming = Incoming(vault, notify)

    async def collect(self, batch_id: str, *, cancel: bool = False) -> Progress:
        """Takes a batch as far towards its end as it can go now."""
        succeeded = None
        try:
            batch = self._load(batch_id)
            if problem := self._beyond_access(batch):
                return Progress(batch, problem=problem, is_transient=False)
            if batch.stage == Stage.PLANNED:
                batch = self.give_up(batch, Fault(Cause.NOT_SUBMITTED))
            if batch.stage == Stage.SUBMITTING:
                batch = await self._find(batch)
            if batch.stage == Stage.SUBMITTED:
                status = await self._status(batch)
                if cancel and not status.has_ended and not status.is_cancelling:
                    batch = await self._cancel(batch)
                    status = await self._status(batch)
                succeeded = status.succeeded
                if status.has_ended:
                    batch = await self._seal_results(batch, status)
            if batch.stage == Stage.COLLECTED:
                batch = await self._delete(batch)
        except Unconfirmed as reason:
            return Progress(self._load(batch_id), problem=f"its submission got no answer. {reason}")
        except _Stuck as stuck:
            remedy = f"If it is lost for good, `jb batch cancel {batch_id} --abandon` lets its calls be asked again."
            return Progress(self._load(batch_id), problem=f"{stuck} {remedy}", is_transient=False)
        except ServiceError as error:
            return Progress(self._load(batch_id), problem=f"{error}.", is_transient=error.fault.cause in _TRANSIENT)
        return Progress(batch, succeeded)

    async def progress_of(self, batch: Batch) -> Progress:
        """Asks the provider how far a submitted batch is. This needs no lock."""
        try:
            status = await self._status(batch)
        except (_Stuck, ServiceError) as error:
            return Progress(batch, problem=f"{str(error).rstrip('.')}.")
        return Progress(batch, status.succeeded, has_ended=status.has_ended)

    def give_up(self, batch: Batch, fault: Fault) -> Batch:
        """Fails every request of a batch that the provider is known not to have."""
        self._fail_the_rest(batch, fault)
        return save_batch(self._vault, batch, stage=Stage.COLLECTED, fault=fault)

    def _beyond_access(self, batch: Batch) -> str | None:
        if not all(may_open_journal(self._vault, task) for task in batch.tasks):
            return "it holds a holdout task, which your key cannot open."
        requests = (request for journal in self._journals(batch) for request in journal.batched(batch.id))
        if not self._vault.has("gold") and any(request.shows_grades for request in requests):
            return "its calls show grades, and your key has no gold access."
        return None

    def _load(self, batch_id: str) -> Batch:
        (batch,) = load_batches(self._vault, batch_id)
        return batch

    def _journals(self, batch: Batch) -> Iterator[Journal]:
        return (Journal.open(self._vault, task, batch.model) for task in batch.tasks)

    def _fail_the_rest(self, batch: Batch, fault: Fault) -> None:
        """Seals this fault for each request that has no result, so that its call is no longer pending."""
        for journal in self._journals(batch):
            results = [(request, fault) for request in journal.unsettled(batch.id)]
            self._tally.count(self._incoming.seal(journal, Route.BATCH, results))

    async def _find(self, batch: Batch) -> Batch:
        others = {other.remote_id or "" for other in load_batches(self._vault)}
        with service_errors():
            remote_id = await self._service.find(batch, others)
        if remote_id:
            self._notify(f"Found batch {batch.id} of {batch.name}, whose submission had got no answer.")
            return save_batch(self._vault, batch, stage=Stage.SUBMITTED, remote_id=remote_id)
        if batch.account != self._client.account:
            raise _Stuck("it was sent with another API key or address, and only that can tell whether it arrived.")
        if now() < (deadline := batch.updated + LISTING_DELAY):
            raise Unconfirmed(f"If the provider does not list it by {deadline:%H:%M} UTC, its calls can go again.")
        return self.give_up(batch, Fault(Cause.NOT_SUBMITTED))

    async def _status(self, batch: Batch) -> BatchStatus:
        with self._stuck_if_missing(batch):
            return await self._service.status(str(batch.remote_id))

    async def _cancel(self, batch: Batch) -> Batch:
        with self._stuck_if_missing(batch):
            await self._service.cancel(str(batch.remote_id))
        return save_batch(self._vault, batch, was_cancelled=True)

    async def _seal_results(self, batch: Batch, status: BatchStatus) -> Batch:
        with self._stuck_if_missing(batch):
            results = {request_id: result async for request_id, result in self._service.results(status)}
        lacking, has_unread, recorded = 0, False, set[str]()
        for journal in self._journals(batch):
            requests = journal.unsettled(batch.id)
            read = [(sent, await self._client.read(sent, results[sent.id])) for sent in requests if sent.id in results]
            readable = [(sent, result) for sent, result in read if result]
            self._tally.count(self._incoming.seal(journal, Route.BATCH, readable))
            if any(result.from_another_model for sent, _ in readable for result in journal.results_of(sent)):
                self._tally.model_change = self._incoming.served(batch.model).describe_change(batch.name)
            lacking += len(requests) - len(readable)
            has_unread |= len(readable) < len(read)
            recorded.update(request.id for request in journal.batched(batch.id))
        if len(recorded) < batch.requests:
            raise _Stuck("the journals lack some of its requests. Have whoever submitted it commit their work.")
        if lacking:
            successes = sum(not isinstance(result, Fault | Exception) for result in results.values())
            has_unread |= bool(results.keys() - recorded) or successes < (status.succeeded or 0)
            # To go on would delete replies that may be there, and are paid for.
            if has_unread or status.fault is None:
                raise _Stuck(f"it has ended, but {counted(lacking, 'result')} could not be read.")
            self._fail_the_rest(batch, status.fault)
        self._notify(f"Collected batch {batch.id} of {batch.name}: {self._tally.describe(batch)}.")
        return save_batch(self._vault, batch, stage=Stage.COLLECTED, fault=self._tally.commonest_fault(batch))

    async def _delete(self, batch: Batch) -> Batch:
        try:
            with self._stuck_if_missing(batch):
                await self._service.delete(batch)
        except _Stuck:
            if batch.account != self._client.account:
                raise
        return save_batch(self._vault, batch, stage=Stage.CLOSED)

    @contextmanager
    def _stuck_if_missing(self, batch: Batch) -> Iterator[None]:
        try:
            with service_errors():
                yield
        except ServiceError as error:
            if error.fault.status != 404:
                raise
            if batch.account != self._client.account:
                raise _Stuck("it was sent with another API key or address, which is needed to reach it.") from None
            raise _Stuck("the provider no longer has it. A colleague may have collected it: pull their work.") from None


class BatchManager:
    """The actions on batches of any model, each with the client and the lock that it needs."""

    def __init__(self, vault: Vault, notify: Callable[[str], None]) -> None:
        self.tallies: dict[str, BatchTally] = {}
        """What has been collected, by the model's fingerprint."""
        self._vault = vault
        self._notify = notify

    def collect(self, batches: Sequence[Batch]) -> list[Progress]:
        """Collects the batches that have ended. It skips a model that another run is using, so as not to wait."""

        async def collect(collector: BatchCollector, batch: Batch) -> Progress:
            try:
                with model_lock(self._vault.workspace, batch.model).acquire(blocking=False):
                    return await collector.collect(batch.id)
            except Timeout:
                return Progress(batch, problem="another run is using its model.")

        return self._for_each(batches, collect)

    def cancel(self, batches: Sequence[Batch]) -> list[Progress]:
        """Cancels these batches, and collects any that have ended by then."""

        async def cancel(collector: BatchCollector, batch: Batch) -> Progress:
            async with holding(model_lock(self._vault.workspace, batch.model), batch.name, self._notify, lambda: False):
                return await collector.collect(batch.id, cancel=True)

        return self._for_each(batches, cancel)

    def abandon(self, batch: Batch) -> Progress:
        """Gives up a batch that `cancel` could not take to its end, and tries once to delete it."""
        abandon_requests(self._vault, batch.id, self._notify)
        given_up = save_batch(self._vault, batch, stage=Stage.COLLECTED, fault=ABANDONED, was_cancelled=True)
        (deletion,) = self.collect([given_up])
        if deletion.problem or not batch.remote_id:
            self._notify(f"Batch {batch.id} was not deleted at the provider, which may keep its text.")
        return Progress(save_batch(self._vault, given_up, stage=Stage.CLOSED))

    def progress_of(self, batches: Sequence[Batch]) -> list[Progress]:
        """Returns how far each of these submitted batches is, and changes nothing."""
        return self._for_each(batches, BatchCollector.progress_of)

    def _for_each(
        self, batches: Sequence[Batch], step: Callable[[BatchCollector, Batch], Awaitable[Progress]]
    ) -> list[Progress]:
        found: list[Progress] = []

        async def visit() -> None:
            for batch in batches:
                judge = self._judge_of(batch)
                try:
                    client = BatchClient(judge.model, connect(self._vault.workspace, judge))
                except InputError as error:
                    found.append(Progress(batch, problem=str(error), is_transient=False))
                    continue
                tally = self.tallies.setdefault(judge.model.fingerprint, BatchTally(judge))
                try:
                    found.append(await step(BatchCollector(self._vault, client, tally, self._notify), batch))
                finally:
                    await client.close()

        if run_to_end(visit()):
            raise KeyboardInterrupt
        return found

    def _judge_of(self, batch: Batch) -> Judge:
        """Returns the model as it was submitted, whatever its settings are now, and even if it is retired."""
        config = self._vault.workspace.config
        names = [name for name in (batch.name, *config.models) if config.model_id(name) == batch.model.id]
        # Its table gives the address, and may have been renamed.
        name = next((name for name in names if config.model(name) == batch.model), names[0] if names else None)
        about = config.about(name) if name else ModelConfig()
        return Judge(
            (batch.name,), batch.model, about, Prices(batch.model, about.prices), config.effort_name(batch.name)
        )
