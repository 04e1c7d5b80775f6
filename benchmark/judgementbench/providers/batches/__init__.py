"""The interface of providers' batch services. This file alone is quick to load, so that an estimate can use it."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Container, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from judgementbench.core.records import Fault
from judgementbench.store.batches import Batch

RETENTION = {
    "openai": "OpenAI keeps the batch's record, which holds no text. Uncollected results go after 30 days.",
    "anthropic": "Anthropic keeps an uncollected batch for 29 days, even under zero data retention.",
    "google": "Google keeps uncollected results for six weeks, and does not say whether deleting erases them at once.",
}
"""For each provider that has a batch service, what deleting a batch does not cover."""

CLOCK_SKEW = timedelta(days=1)
"""How far this machine's clock may be from the provider's."""

BatchEntry = dict[str, Any]
"""One request, as JSON that the service takes."""


def has_batch_service(provider: str) -> bool:
    return provider in RETENTION


@dataclass(frozen=True)
class BatchStatus:
    has_ended: bool
    succeeded: int | None = None
    """The number of requests that have succeeded so far. None if the provider does not say."""
    fault: Fault | None = None
    """Once it has ended, what became of the requests that have no result. None if they should all have one."""
    is_cancelling: bool = False
    record: Any = field(default=None, repr=False)
    """The SDK's own record of the batch."""


class Unconfirmed(Exception):
    """The error when it cannot be told yet whether the provider has a batch. The message says why."""


class BatchService(ABC):
    """One provider's batch service. Its methods raise what its SDK raises."""

    max_requests: int
    max_bytes: int

    @abstractmethod
    def entry(self, request_id: str, built: dict[str, Any]) -> BatchEntry:
        """Returns a request as the service takes it. `built` is what inspect-ai would have given the SDK live."""

    @abstractmethod
    async def submit(self, batch: Batch, entries: Sequence[BatchEntry]) -> str:
        """Submits a batch once, with no retry. Returns the provider's id for it."""

    @abstractmethod
    async def find(self, batch: Batch, others: Container[str]) -> str | None:
        """Returns the provider's id for a batch whose submission was not answered. `others` are known not to be it."""

    @abstractmethod
    async def status(self, remote_id: str) -> BatchStatus: ...

    @abstractmethod
    def results(self, status: BatchStatus) -> AsyncIterator[tuple[str, object]]:
        """Yields each request's id with the SDK's response, the exception that it would have raised, or a Fault."""

    @abstractmethod
    async def cancel(self, remote_id: str) -> None: ...

    @abstractmethod
    async def delete(self, batch: Batch) -> None:
        """Deletes all that the provider lets go of a batch, which may be gone already or never have been submitted."""

    async def close(self) -> None:  # noqa: B027 - most share the live client's connection
        pass


def label_of(batch: Batch) -> str:
    return f"jb-{batch.id}"
