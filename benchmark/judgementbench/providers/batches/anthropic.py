"""Anthropic's message batches. They take no label, so a lost one is recognised only by its requests' ids."""

from collections.abc import AsyncIterator, Container, Sequence
from contextlib import suppress
from typing import Any

import httpx2
from anthropic import APIStatusError, AsyncAnthropic, BadRequestError, NotFoundError, NotGiven, Omit
from anthropic.types.messages import MessageBatchResult

from judgementbench.core.records import Cause, Fault
from judgementbench.providers.batches import CLOCK_SKEW, BatchEntry, BatchService, BatchStatus, Unconfirmed, label_of
from judgementbench.store.batches import Batch

_BETAS = "anthropic-beta"
# A result has no HTTP status. These are the statuses that the same errors have outside a batch.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}


class AnthropicBatches(BatchService):
    max_requests = 100_000
    max_bytes = 256_000_000

    def __init__(self, sdk: AsyncAnthropic) -> None:
        self._batches = sdk.messages.batches

    def entry(self, request_id: str, built: dict[str, Any]) -> BatchEntry:
        given = {name: value for name, value in built.items() if not isinstance(value, NotGiven | Omit)}
        betas = given.pop("extra_headers", {}).get(_BETAS, "")
        parameters = given | given["extra_body"]
        del parameters["extra_body"]
        return {"custom_id": request_id, "params": parameters, _BETAS: betas}

    async def submit(self, batch: Batch, entries: Sequence[BatchEntry]) -> str:
        # Headers belong to the whole batch.
        betas = sorted({beta for entry in entries for beta in entry[_BETAS].split(",") if beta})
        created = await self._batches.create(
            requests=[{"custom_id": entry["custom_id"], "params": entry["params"]} for entry in entries],
            extra_headers={_BETAS: ",".join(betas)} if betas else None,
        )
        return created.id

    async def find(self, batch: Batch, others: Container[str]) -> str | None:
        may_be_running = False
        # Newest first.
        async for listed in self._batches.list(limit=100):
            if listed.created_at < batch.created - CLOCK_SKEW:
                break
            requests = sum(listed.request_counts.model_dump().values())
            if listed.id in others or requests != batch.requests or listed.created_at > batch.updated + CLOCK_SKEW:
                continue
            if listed.processing_status != "ended":
                may_be_running = True
            elif await self._holds_requests_of(listed.id, batch):
                return listed.id
        if may_be_running:
            raise Unconfirmed("A running batch may be it, which shows only once that has ended.")
        return None

    async def status(self, remote_id: str) -> BatchStatus:
        record = await self._batches.retrieve(remote_id)
        state, succeeded = record.processing_status, record.request_counts.succeeded
        return BatchStatus(state == "ended", succeeded, is_cancelling=state == "canceling", record=record)

    async def results(self, status: BatchStatus) -> AsyncIterator[tuple[str, object]]:
        async for line in await self._batches.results(status.record.id):
            yield line.custom_id, _result(line.result)

    async def cancel(self, remote_id: str) -> None:
        await self._batches.cancel(remote_id)

    async def delete(self, batch: Batch) -> None:
        if batch.remote_id:
            with suppress(NotFoundError):
                await self._batches.delete(batch.remote_id)

    async def _holds_requests_of(self, remote_id: str, batch: Batch) -> bool:
        lines = await self._batches.results(remote_id)
        try:
            return (await anext(lines)).custom_id.startswith(f"{label_of(batch)}-")
        finally:
            await lines.close()


def _result(result: MessageBatchResult) -> object:
    if result.type == "succeeded":
        return result.message
    if result.type != "errored":
        return Fault(Cause.BATCH_CANCELLED if result.type == "canceled" else Cause.BATCH_EXPIRED)
    body = result.error.model_dump(warnings=False)
    status = _STATUSES.get(result.error.error.type, 500)
    response = httpx2.Response(status, request=httpx2.Request("POST", "/"))
    return (BadRequestError if status == 400 else APIStatusError)(str(body), response=response, body=body)
