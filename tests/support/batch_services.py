"""The batch services of OpenAI, Anthropic and Gemini on loopback, beside their live endpoints."""

import itertools
import json
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

from aiohttp import web

from tests.support.server import DROP, Fail, Seen, Server
from tests.support.wire import BY_PATH_ENDING, generate_content, messages

_ANTHROPIC_ERRORS = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
_GRPC_CODES = {400: 3, 401: 16, 404: 5}


def listing_delay(minutes):
    return patch("judgementbench.running.batch_collection.LISTING_DELAY", timedelta(minutes=minutes))


@dataclass
class Job:
    id: str
    provider: str
    label: str | None
    requests: dict
    """Each request's body, by its id."""
    model: str | None = None
    endpoint: str | None = None
    headers: dict = field(default_factory=dict)
    state: str = "running"
    """Or "cancelling", or how it ended: "completed", "expired", "cancelled" or "failed"."""
    failure: str | None = None
    results: dict = field(default_factory=dict)
    """A `Say` or a `Fail`, for each request that was run."""
    files: dict = field(default_factory=dict)
    polls: int = 0
    created: float = field(default_factory=time.time)

    @property
    def has_ended(self):
        return self.state not in ("running", "cancelling")


class BatchServer(Server):
    """A batch is run, by the server's `script`, when it has been asked after `polls_needed` times, or by `end`."""

    def __init__(self):
        super().__init__()
        self.jobs = {}
        self.files = {}
        self.submitted = []
        self.polls_needed = 1
        self.before = lambda operation: None
        """Called with "upload", "create", "list", "status", "results", "cancel" or "delete". It may give a `Fail`."""
        self.after = lambda operation: None
        """Called once the operation is done. It may give a `Fail` or DROP in place of the answer."""
        self._numbers = itertools.count(1)

    @property
    def left_behind(self):
        """All that could be deleted. OpenAI's records of batches cannot be."""
        return [*self.files, *(job.id for job in self.jobs.values() if job.provider != "openai")]

    def add(self, provider, label, requests, **details):
        job = Job(f"b{next(self._numbers)}", provider, label, requests, **details)
        self.jobs[job.id] = job
        self.submitted.append(job)
        return job

    def end(self, job, state="completed", run=None, failure=None):
        """After running the first `run` requests, or all."""
        for name, body in list(job.requests.items())[:run]:
            self.seen.append(Seen(job.model or body["model"], body, job.headers, time.monotonic(), 0))
            job.results[name] = self.script(self.seen[-1])
        job.state, job.failure = state, failure
        if job.provider == "openai" and state != "failed":
            lines = [self._openai_line(job, name) for name in reversed(job.requests)]
            for kind, is_good in (("output", True), ("error", False)):
                if chosen := [
                    line for line in lines if ((line["response"] or {}).get("status_code") == 200) == is_good
                ]:
                    job.files[kind] = self._store(f"{kind}.jsonl", _jsonl(chosen), "batch_output")

    def add_routes(self, router):
        for method, path, operation, handler in (
            ("POST", "/v1/files", "upload", self._upload),
            ("GET", "/v1/files", "list", self._list_files),
            ("GET", "/v1/files/{file}/content", "results", self._download),
            ("DELETE", "/v1/files/{file}", "delete", self._delete_file),
            ("POST", "/v1/batches", "create", self._create_openai),
            ("GET", "/v1/batches", "list", self._lister("openai")),
            ("GET", "/v1/batches/{job}", "status", self._status),
            ("POST", "/v1/batches/{job}/cancel", "cancel", self._cancel),
            ("POST", "/v1/messages/batches", "create", self._create_anthropic),
            ("GET", "/v1/messages/batches", "list", self._lister("anthropic")),
            ("GET", "/v1/messages/batches/{job}", "status", self._status),
            ("GET", "/v1/messages/batches/{job}/results", "results", self._anthropic_results),
            ("POST", "/v1/messages/batches/{job}/cancel", "cancel", self._cancel),
            ("DELETE", "/v1/messages/batches/{job}", "delete", self._delete_job),
            ("POST", "/v1beta/models/{model}:batchGenerateContent", "create", self._create_gemini),
            ("GET", "/v1beta/batches", "list", self._lister("google")),
            ("GET", "/v1beta/batches/{job}", "status", self._status),
            ("POST", "/v1beta/batches/{job}:cancel", "cancel", self._cancel),
            ("DELETE", "/v1beta/batches/{job}", "delete", self._delete_job),
        ):
            router.add_route(method, path, self._with_hooks(operation, handler))
        super().add_routes(router)

    def _with_hooks(self, operation, handler):
        async def handle(request):
            if refusal := self.before(operation):
                return await self._misbehave(refusal, request)
            try:
                answer = await handler(request)
            except KeyError:
                return await self._misbehave(Fail(404, "Not found."), request)
            if (instead := self.after(operation)) == DROP or isinstance(instead, Fail):
                return await self._misbehave(instead, request)
            return web.Response(body=answer) if isinstance(answer, bytes) else web.json_response(answer)

        return handle

    def _store(self, name, content, purpose):
        file = {"id": f"file-{next(self._numbers)}", "object": "file", "filename": name, "purpose": purpose}
        self.files[file["id"]] = file, content
        return file["id"]

    async def _upload(self, request):
        parts = {part.name: (part.filename, bytes(await part.read())) async for part in await request.multipart()}
        return self.files[self._store(*parts["file"], parts["purpose"][1].decode())][0]

    async def _list_files(self, request):
        files = [file for file, _ in self.files.values() if file["purpose"] == request.query["purpose"]]
        return {"object": "list", "data": files, "has_more": False}

    async def _download(self, request):
        return self.files[request.match_info["file"]][1]

    async def _delete_file(self, request):
        return self.files.pop(request.match_info["file"])[0] | {"deleted": True}

    async def _create_openai(self, request):
        body = await request.json()
        lines = [json.loads(line) for line in self.files[body["input_file_id"]][1].splitlines()]
        assert {(line["method"], line["url"]) for line in lines} == {("POST", body["endpoint"])}
        requests = _by_id((line["custom_id"], line["body"]) for line in lines)
        details = {"endpoint": body["endpoint"], "files": {"input": body["input_file_id"]}}
        return self._record(self.add("openai", body["metadata"], requests, **details))

    async def _create_anthropic(self, request):
        entries = (await request.json())["requests"]
        assert all(set(entry) == {"custom_id", "params"} for entry in entries)
        requests = _by_id((entry["custom_id"], entry["params"]) for entry in entries)
        return self._record(self.add("anthropic", None, requests, headers=dict(request.headers)))

    async def _create_gemini(self, request):
        batch = (await request.json())["batch"]
        entries = batch["inputConfig"]["requests"]["requests"]
        requests = _by_id((entry["metadata"]["key"], entry["request"]) for entry in entries)
        return self._record(self.add("google", batch["displayName"], requests, model=request.match_info["model"]))

    def _lister(self, provider):
        async def list_jobs(request):
            records = [self._polled(job) for job in reversed(self.jobs.values()) if job.provider == provider]
            return {"operations": records} if provider == "google" else {"data": records, "has_more": False}

        return list_jobs

    async def _status(self, request):
        return self._polled(self.jobs[request.match_info["job"]])

    def _polled(self, job):
        job.polls += 1
        if job.state == "running" and job.polls >= self.polls_needed:
            self.end(job)
        return self._record(job)

    async def _cancel(self, request):
        job = self.jobs[request.match_info["job"]]
        assert job.state == "running" or job.provider == "google"
        job.state = "cancelling"
        return self._record(job)

    async def _delete_job(self, request):
        assert self.jobs[request.match_info["job"]].has_ended
        del self.jobs[request.match_info["job"]]
        return {}

    async def _anthropic_results(self, request):
        job = self.jobs[request.match_info["job"]]
        return _jsonl({"custom_id": name, "result": _anthropic_result(job, name)} for name in reversed(job.requests))

    def _record(self, job):
        succeeded = sum(not isinstance(result, Fail) for result in job.results.values())
        if job.provider == "openai":
            return {
                "id": job.id,
                "object": "batch",
                "endpoint": job.endpoint,
                "status": "in_progress" if job.state == "running" else job.state,
                "created_at": int(job.created),
                "metadata": job.label,
                "errors": job.failure and {"data": [{"code": job.failure, "message": "Turned away."}]},
                "request_counts": {"total": len(job.requests), "completed": succeeded, "failed": 0},
                **{f"{kind}_file_id": file for kind, file in job.files.items()},
            }
        if job.provider == "anthropic":
            rest = "errored" if job.has_ended else "processing"
            counts = dict.fromkeys(("processing", "errored", "canceled", "expired"), 0)
            return {
                "id": job.id,
                "type": "message_batch",
                "processing_status": {"running": "in_progress", "cancelling": "canceling"}.get(job.state, "ended"),
                "created_at": datetime.fromtimestamp(job.created, UTC).isoformat(),
                "request_counts": counts | {"succeeded": succeeded, rest: len(job.requests) - succeeded},
                "results_url": f"{self.url}/v1/messages/batches/{job.id}/results" if job.has_ended else None,
            }
        state = {"completed": "SUCCEEDED", "cancelling": "RUNNING"}.get(job.state, job.state.upper())
        responses = [gemini_result(job, name) for name in job.results if job.state != "expired"]
        output = {"output": {"inlinedResponses": {"inlinedResponses": responses}}} if responses else {}
        metadata = {"displayName": job.label, "state": f"BATCH_STATE_{state}", **output}
        return {"name": f"batches/{job.id}", "metadata": metadata}

    def _openai_line(self, job, name):
        result, body = job.results.get(name), job.requests[name]
        if result is None:
            return {"custom_id": name, "response": None, "error": {"code": f"batch_{job.state}", "message": "Not run."}}
        if isinstance(result, Fail):
            response = {
                "status_code": result.status,
                "body": {"error": {"message": result.message, "code": result.code}},
            }
        else:
            render = BY_PATH_ENDING[job.endpoint.removeprefix("/v1")]
            response = {"status_code": 200, "body": result.edit(render(result, body["model"], body))}
        return {"custom_id": name, "response": response, "error": None}


def _anthropic_result(job, name):
    result, body = job.results.get(name), job.requests[name]
    if result is None:
        return {"type": "canceled" if job.state == "cancelled" else "expired"}
    if isinstance(result, Fail):
        error = {"type": _ANTHROPIC_ERRORS.get(result.status, "api_error"), "message": result.message}
        return {"type": "errored", "error": {"type": "error", "error": error}}
    return {"type": "succeeded", "message": messages(result, body["model"], body)}


def gemini_result(job, name):
    result = job.results[name]
    if isinstance(result, Fail):
        return {
            "metadata": {"key": name},
            "error": {"code": _GRPC_CODES.get(result.status, 13), "message": result.message},
        }
    return {"metadata": {"key": name}, "response": generate_content(result, job.model, job.requests[name])}


def _by_id(pairs):
    pairs = list(pairs)
    assert len(dict(pairs)) == len(pairs)
    assert all(len(name) <= 64 and name.replace("-", "").isalnum() for name, _ in pairs)
    return dict(pairs)


def _jsonl(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
