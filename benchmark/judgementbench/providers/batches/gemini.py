"""Gemini's batch jobs. Requests go inline, in small batches, since a file of results cannot be deleted."""

from collections.abc import AsyncIterator, Callable, Container, Sequence
from functools import cached_property
from typing import Any, cast

from google.genai import Client
from google.genai.errors import ClientError, ServerError
from google.genai.types import (
    BatchJob,
    BatchJobDestination,
    InlinedRequest,
    InlinedResponse,
    JobError,
    ListBatchJobsResponse,
)

from judgementbench.core.records import Cause, Fault
from judgementbench.providers.batches import BatchEntry, BatchService, BatchStatus, label_of
from judgementbench.store.batches import Batch

_ENDINGS = {
    "SUCCEEDED": None,
    "PARTIALLY_SUCCEEDED": None,
    "FAILED": Fault(Cause.BATCH_FAILED),
    "CANCELLED": Fault(Cause.BATCH_CANCELLED),
    "EXPIRED": Fault(Cause.BATCH_EXPIRED),
}
# A result has a gRPC code. These are the HTTP statuses that it comes with live.
_STATUSES = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 16: 401}
_OPENAPI_KEYS = ("type", "enum", "required", "minimum", "maximum", "description")

# The SDK takes an error's details for strings, and Google sends objects. One would make a whole batch unreadable.
JobError.model_fields["details"].annotation = cast(Any, list[Any] | None)
for _holder in (JobError, InlinedResponse, BatchJobDestination, BatchJob, ListBatchJobsResponse):
    _holder.model_rebuild(force=True)


class GeminiBatches(BatchService):
    max_requests = 50_000
    max_bytes = 20_000_000

    def __init__(self, connect: Callable[[], Client], model: str) -> None:
        self._connect = connect
        self._model = model

    @cached_property
    def _sdk(self) -> Client:
        return self._connect()

    def entry(self, request_id: str, built: dict[str, Any]) -> BatchEntry:
        beside = {
            name: value for name, value in built.items() if name not in ("contents", "generation_config", "extra_body")
        }
        config = built.get("generation_config", {}) | beside
        # A batch garbles what is given as a JSON schema, and follows the older field.
        if schema := config.pop("response_json_schema", None):
            config["response_schema"] = _as_openapi(schema)
        return {"contents": built["contents"], "config": config, "metadata": {"key": request_id}}

    async def submit(self, batch: Batch, entries: Sequence[BatchEntry]) -> str:
        requests = [InlinedRequest.model_validate(entry) for entry in entries]
        created = await self._sdk.aio.batches.create(
            model=self._model, src=requests, config={"display_name": label_of(batch)}
        )
        return str(created.name)

    async def find(self, batch: Batch, others: Container[str]) -> str | None:
        async for listed in await self._sdk.aio.batches.list(config={"page_size": 100}):
            if listed.display_name == label_of(batch):
                return listed.name
        return None

    async def status(self, remote_id: str) -> BatchStatus:
        record = await self._sdk.aio.batches.get(name=remote_id)
        state = record.state.name.partition("_STATE_")[2] if record.state else ""
        # Results in a file are not read, and must not be taken to be missing.
        fault = None if record.dest and record.dest.file_name else _ENDINGS.get(state)
        return BatchStatus(state in _ENDINGS, fault=fault, record=record)

    async def results(self, status: BatchStatus) -> AsyncIterator[tuple[str, object]]:
        for line in (status.record.dest and status.record.dest.inlined_responses) or ():
            yield (line.metadata or {}).get("key", ""), _result(line)

    async def cancel(self, remote_id: str) -> None:
        await self._sdk.aio.batches.cancel(name=remote_id)

    async def delete(self, batch: Batch) -> None:
        if batch.remote_id:
            await self._sdk.aio.batches.delete(name=batch.remote_id)

    async def close(self) -> None:
        if "_sdk" in vars(self):
            await self._sdk.aio.aclose()


def _as_openapi(schema: dict[str, Any]) -> dict[str, Any]:
    converted = {key: schema[key] for key in _OPENAPI_KEYS if key in schema}
    if "items" in schema:
        converted["items"] = _as_openapi(schema["items"])
    if "properties" in schema:
        converted["properties"] = {name: _as_openapi(part) for name, part in schema["properties"].items()}
        converted["property_ordering"] = list(schema["properties"])
    return converted


def _result(line: InlinedResponse) -> object:
    if line.response and not line.error:
        return line.response
    code, message = (line.error.code or 0, line.error.message) if line.error else (0, "")
    status = code if code >= 400 else _STATUSES.get(code, 500)
    return (ServerError if status >= 500 else ClientError)(status, {"error": {"code": status, "message": message}})
