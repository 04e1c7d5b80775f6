"""OpenAI's batches: an uploaded file of requests, and a file each of results and errors."""

import json
from collections.abc import AsyncIterator, Container, Sequence
from contextlib import suppress
from typing import Any

import httpx2
from openai import AsyncOpenAI, BadRequestError, NotFoundError, NotGiven, Omit
from openai.types import Batch as OpenAIBatch
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from judgementbench.core.records import Cause, Fault
from judgementbench.providers.batches import CLOCK_SKEW, BatchEntry, BatchService, BatchStatus, label_of
from judgementbench.providers.call_bodies import error_in
from judgementbench.providers.call_files import encode_line, parse_line
from judgementbench.providers.faults import ErrorInResponse, classify_error, report_of
from judgementbench.providers.internals import mend_openai_response
from judgementbench.store.batches import Batch
from judgementbench.store.exports import Line

_INPUT_LIFE = 3 * 24 * 3600
"""The input file's life in seconds. A batch ends within a day, so its input goes soon even if nobody collects it."""
_ENDINGS = {"completed": None, "expired": Fault(Cause.BATCH_EXPIRED), "cancelled": Fault(Cause.BATCH_CANCELLED)}


class OpenAIBatches(BatchService):
    max_requests = 50_000
    max_bytes = 200_000_000

    def __init__(self, sdk: AsyncOpenAI) -> None:
        self._sdk = sdk

    def entry(self, request_id: str, built: dict[str, Any]) -> BatchEntry:
        given = {name: value for name, value in built.items() if not isinstance(value, NotGiven | Omit)}
        given.pop("extra_headers", None)
        body = given | given["extra_body"]
        del body["extra_body"]
        url = "/v1/responses" if "input" in body else "/v1/chat/completions"
        return {"custom_id": request_id, "method": "POST", "url": url, "body": body}

    async def submit(self, batch: Batch, entries: Sequence[BatchEntry]) -> str:
        upload = await self._sdk.files.create(
            file=(_file_name(batch), b"".join(map(encode_line, entries))),
            purpose="batch",
            expires_after={"anchor": "created_at", "seconds": _INPUT_LIFE},
        )
        created = await self._sdk.batches.create(
            input_file_id=upload.id,
            endpoint=entries[0]["url"],
            completion_window="24h",
            metadata={"label": label_of(batch)},
        )
        return created.id

    async def find(self, batch: Batch, others: Container[str]) -> str | None:
        # Newest first.
        async for listed in self._sdk.batches.list(limit=100):
            if (listed.metadata or {}).get("label") == label_of(batch):
                return listed.id
            if listed.created_at < (batch.created - CLOCK_SKEW).timestamp():
                break
        return None

    async def status(self, remote_id: str) -> BatchStatus:
        record = await self._sdk.batches.retrieve(remote_id)
        succeeded = record.request_counts.completed if record.request_counts else None
        if record.status == "failed":
            return BatchStatus(True, succeeded, _failure(record), record=record)
        if record.status not in _ENDINGS:
            return BatchStatus(False, succeeded, is_cancelling=record.status == "cancelling")
        return BatchStatus(True, succeeded, _ENDINGS[record.status], record=record)

    async def results(self, status: BatchStatus) -> AsyncIterator[tuple[str, object]]:
        for file_id in filter(None, [status.record.output_file_id, status.record.error_file_id]):
            content = await self._sdk.files.content(file_id)
            for line in filter(None, map(parse_line, content.text.split("\n"))):
                if line.get("response"):
                    yield line["custom_id"], _result(line, status.record)
                else:
                    # The batch never got to it.
                    yield line["custom_id"], status.fault or Fault(Cause.BATCH_FAILED)

    async def cancel(self, remote_id: str) -> None:
        await self._sdk.batches.cancel(remote_id)

    async def delete(self, batch: Batch) -> None:
        if batch.remote_id:
            record = await self._sdk.batches.retrieve(batch.remote_id)
            files = [record.input_file_id, record.output_file_id, record.error_file_id]
        else:
            files = [
                file.id async for file in self._sdk.files.list(purpose="batch") if file.filename == _file_name(batch)
            ]
        for file_id in filter(None, files):
            with suppress(NotFoundError):
                await self._sdk.files.delete(file_id)


def _file_name(batch: Batch) -> str:
    return f"{label_of(batch)}.jsonl"


def _failure(record: OpenAIBatch) -> Fault:
    """Returns why a whole batch was turned away, before any of it was run."""
    first = next(iter((record.errors and record.errors.data) or ()), None)
    if first and first.code == "token_limit_exceeded":
        return Fault(Cause.QUEUE_FULL)
    fault = classify_error(report_of(ErrorInResponse(first and first.model_dump(), 400), None))
    return fault if isinstance(fault, Fault) and fault.cause != Cause.REJECTED else Fault(Cause.BATCH_FAILED)


def _result(line: Line, record: OpenAIBatch) -> object:
    try:
        if error := error_in(line):
            return _as_the_sdk_raises(error)
        kind = Response if record.endpoint == "/v1/responses" else ChatCompletion
        response = kind.model_construct(**line["response"]["body"])
        mend_openai_response(response)
    except Exception as error:
        return error
    return response


def _as_the_sdk_raises(error: ErrorInResponse) -> Exception:
    """Returns an error as the SDK would raise it, so that inspect-ai reads a refusal or an overflow as it does live."""
    if error.status_code != 400 or not isinstance(error.body, dict):
        return error
    response = httpx2.Response(400, request=httpx2.Request("POST", "/"))
    return BadRequestError(json.dumps(error.body), response=response, body=error.body.get("error", error.body))
