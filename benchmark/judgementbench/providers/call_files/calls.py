"""A request as a line of a file, and back. Its body is what an OpenAI-compatible server would be sent live."""

from collections.abc import Mapping
from typing import Any

from judgementbench.core.config import ModelConfig
from judgementbench.core.kinds import ModelKind
from judgementbench.core.records import Call, Draw, Model, Request
from judgementbench.providers.internals import chat_parameters
from judgementbench.providers.settings import generate_config, with_options
from judgementbench.scaffolds.prompts import count_answers
from judgementbench.store.lab_exchange import Line

_ROLES = ("user", "assistant")
_SETTINGS = ("temperature", "top_p", "seed", "reasoning_effort", "max_tokens")
_NOT_SETTINGS = ("model", "messages", "logprobs", "top_logprobs", "response_format")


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
    """Raises ValueError unless `CallWriter` could have written the line. `task` stands in for the task's id."""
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
    """The model's settings that a line's body holds, as judgementbench.toml would give them."""
    given = {name: value for name, value in body.items() if name not in _NOT_SETTINGS}
    settings = {name: given.pop(name) for name in _SETTINGS if name in given}
    return settings | ({"extra_body": given} if given else {})
