"""A line of results as a reply or a fault, and back."""

import json
from dataclasses import replace
from typing import Any

from inspect_ai.model import ModelCall

from judgementbench.core.records import Cause, Fault, Reply, Stop, Token, Usage
from judgementbench.core.text import encodable
from judgementbench.providers.error_report import ErrorInResponse, report_of
from judgementbench.providers.faults import classify_error
from judgementbench.providers.internals import chat_output
from judgementbench.providers.outputs import result_of
from judgementbench.store.lab_exchange import Line

_FINISH_REASONS = {Stop.CUT_OFF: "length", Stop.REFUSED: "content_filter", Stop.OVERFLOW: "model_length"}


def error_in(line: Line) -> ErrorInResponse | None:
    """OpenAI puts a request's error in the response's body, and vLLM beside the response."""
    response = line.get("response") or {}
    status = int(response.get("status_code") or 0) or None
    if line.get("error") or status not in (None, 200):
        return ErrorInResponse(line.get("error") or response.get("body"), status)
    return None


def result_in(line: Line) -> Reply | Fault:
    """Raises ValueError if the line holds neither."""
    try:
        if error := error_in(line):
            raise error
        body = line["response"]["body"]
        wire = ModelCall.model_construct(request=_settings_in(line), response=body)
        result = result_of(chat_output(body), wire, None)
    except ErrorInResponse as error:
        result = classify_error(report_of(error, None))
        if isinstance(result, Reply):
            return result
        # A request that is reported as failed was not billed. One that the batch never got to has no status.
        return Fault(Cause.BATCH_FAILED) if result.cause == Cause.GARBLED else replace(result, was_accepted=False)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise ValueError("it holds neither a reply nor an error") from None
    return result


def _settings_in(line: Line) -> dict[str, Any]:
    """As `result_line` adds them. Whatever else a line calls its settings must not cost its reply."""
    settings = json.loads(encodable(json.dumps(line.get("settings"), ensure_ascii=False)), parse_constant=str)
    return settings if isinstance(settings, dict) else {}


def result_line(request_id: str, result: Reply | Fault) -> Line:
    """What `result_in` reads as this reply, or this rejection."""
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
