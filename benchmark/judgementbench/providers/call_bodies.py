"""Converts requests and their results to the lines of a batch file, and back.

A request's body is what an OpenAI-compatible server would be sent live.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inspect_ai.model import ModelCall

from judgementbench.core.config import ModelConfig
from judgementbench.core.names import ModelKind
from judgementbench.core.records import Call, Cause, Draw, Fault, Model, Reply, Request, Stop, Token, Usage
from judgementbench.core.text import encodable
from judgementbench.providers.client import result_of
from judgementbench.providers.faults import ErrorInResponse, classify_error, report_of
from judgementbench.providers.internals import chat_output, chat_parameters
from judgementbench.providers.requests import generate_config, with_options
from judgementbench.scaffolds.prompts import count_answers
from judgementbench.store.exports import Line

_ROLES = ("user", "assistant")
_SETTINGS = ("temperature", "top_p", "seed", "reasoning_effort", "max_tokens")
_NOT_SETTINGS = ("model", "messages", "logprobs", "top_logprobs", "response_format")

_FINISH_REASONS = {Stop.CUT_OFF: "length", Stop.REFUSED: "content_filter", Stop.OVERFLOW: "model_length"}


class CallWriter:
    def __init__(self, model: Model, about: ModelConfig) -> None:
        self._name = ModelKind.OFFLINE.short_name(model.id)
        self._config = generate_config(model, about)
        plain = chat_parameters(self._name, self._config)
        self.dropped_settings = [name for name in model.settings if name not in (*plain, "extra_body")]

    def line(self, request_id: str, request: Request) -> Line:
        messages = [{"role": _ROLES[index % 2], "content": turn} for index, turn in enumerate(request.turns)]
        if request.call.system:
            messages.insert(0, {"role": "system", "content": request.call.system})
        body = chat_parameters(self._name, with_options(self._config, request, None)) | {"messages": messages}
        return {"custom_id": request_id, "method": "POST", "url": "/v1/chat/completions", "body": body}


def request_in(line: Line, task: str) -> Request:
    """Returns a line's request, for `task`. Raises ValueError unless `CallWriter` could have written the line."""
    try:
        body = line["body"]
        messages = list(body["messages"])
        system = messages.pop(0)["content"] if messages[0]["role"] == "system" else ""
        turns = tuple(message["content"] for message in messages)
        roles = [message["role"] for message in messages]
        schema = body["response_format"]["json_schema"]["schema"] if "response_format" in body else None
    except (LookupError, TypeError):
        raise ValueError from None
    if roles != [*_ROLES * (len(turns) // 2), "user"] or not all(isinstance(text, str) for text in (system, *turns)):
        raise ValueError
    logprobs = bool(body.get("logprobs"))
    call = Call(
        Draw(task, 1, 1), turns[0], (), schema, wanted=count_answers(turns[0]), logprobs=logprobs, system=system
    )
    return Request(call, turns, enforce_schema=schema is not None, logprobs=logprobs)


def settings_in(body: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the model's settings that a line's body holds, as judgementbench.toml would give them."""
    given = {name: value for name, value in body.items() if name not in _NOT_SETTINGS}
    settings = {name: given.pop(name) for name in _SETTINGS if name in given}
    return settings | ({"extra_body": given} if given else {})


def error_in(line: Line) -> ErrorInResponse | None:
    """Returns a line's error, if any. OpenAI puts it in the response's body, and vLLM beside the response."""
    response = line.get("response") or {}
    status = int(response.get("status_code") or 0) or None
    if line.get("error") or status not in (None, 200):
        return ErrorInResponse(line.get("error") or response.get("body"), status)
    return None


def result_in(line: Line) -> Reply | Fault:
    """Returns a line's reply or fault. Raises ValueError if it holds neither."""
    try:
        if error := error_in(line):
            raise error
        body = line["response"]["body"]
        wire = ModelCall.model_construct(request=_settings_in(line), response=body)
        return result_of(chat_output(body), wire, None)
    except ErrorInResponse as error:
        result = classify_error(report_of(error, None))
        if isinstance(result, Reply):
            return result
        # A request that is reported as failed was not billed. One that the batch never got to has no status.
        return Fault(Cause.BATCH_FAILED) if result.cause == Cause.GARBLED else replace(result, was_accepted=False)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise ValueError("it holds neither a reply nor an error") from None


def _settings_in(line: Line) -> dict[str, Any]:
    """Returns the settings that `result_line` adds. Whatever else a line calls its settings must not cost its reply."""
    settings = json.loads(encodable(json.dumps(line.get("settings"), ensure_ascii=False)), parse_constant=str)
    return settings if isinstance(settings, dict) else {}


def result_line(request_id: str, result: Reply | Fault) -> Line:
    """Returns the line that `result_in` reads as this reply, or this rejection."""
    if isinstance(result, Fault):
        status, body = 400, {"error": {"message": result.setting or "", "param": result.setting}}
    elif result.stop == Stop.FLAGGED:
        status, body = 403, {"error": {"message": "The prompt was flagged."}}
    else:
        status, body = 200, _completion(result)
    line: Line = {"custom_id": request_id, "response": {"status_code": status, "body": body}, "error": None}
    return line | ({"settings": result.sent} if isinstance(result, Reply) else {})


def _completion(reply: Reply) -> dict[str, Any]:
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": reply.text, "reasoning_content": reply.reasoning or None},
        "finish_reason": _FINISH_REASONS.get(reply.stop, "stop"),
        "logprobs": {"content": list(map(_logprob, reply.tail))} if reply.tail else None,
    }
    return {
        "object": "chat.completion",
        "model": reply.served_model,
        "service_tier": reply.service_tier,
        "choices": [choice],
        "usage": reply.usage and _usage(reply.usage),
    }


def _logprob(token: Token) -> dict[str, Any]:
    alternatives = [{"token": text, "logprob": logprob} for text, logprob in token.alternatives.items()]
    return {"token": token.text, "logprob": token.alternatives.get(token.text, 0), "top_logprobs": alternatives}


def _usage(usage: Usage) -> dict[str, Any]:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
