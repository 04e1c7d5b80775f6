"""Holds every patch and private name that we use in inspect-ai and the SDKs, and silences their loggers.

Any release may change these names. Each is looked up before the first request, so that a change costs no reply.
"""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any, cast

from inspect_ai.model import ChatMessageUser, GenerateConfig, ModelAPI, ModelCall, ModelOutput
from pydantic import BaseModel
from rich.markup import escape

from judgementbench.core.errors import InputError
from judgementbench.core.text import encodable
from judgementbench.providers.faults import ErrorInResponse

# Their warnings and debug lines can quote a request, or an error that echoes one.
for _library in ("inspect_ai", "openai", "anthropic", "google_genai"):
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())

TESTED_VERSION = "0.3.299"

# These providers log each request before sending it, which lets `_Catcher` take it unsent.
_CAN_PREVIEW = {"OpenAIAPI", "OpenAICompatibleAPI", "AnthropicAPI", "GoogleGenAIAPI", "GroqAPI"}
_HAVE_AN_SDK_CLIENT = {"OpenAIAPI", "OpenAICompatibleAPI", "AnthropicAPI"}
_MOST_TOKENS = 10**9
_NEVER_TO_BE_HAD = (400, 401, 403, 404)
_DIFFERS_EACH_TIME = ("extra_headers", "http_options", "httpOptions")


def _private(path: str, owner: object = None) -> Any:
    """Returns a private name. `path` is MODULE:NAME within inspect-ai, or the name of an attribute of `owner`."""
    module, _, name = path.rpartition(":")
    try:
        return getattr(import_module(f"inspect_ai.{module}") if module else owner, name)
    except (ImportError, AttributeError):
        raise InputError(
            f"inspect-ai {version('inspect-ai')} has no {name}, which JudgementBench needs, so nothing was sent. "
            "Upgrade JudgementBench, or go back to the release that it was tested with: "
            f"pip install inspect-ai=={TESTED_VERSION}"
        ) from None


_ACTIVE_EVENT = _private("log._samples:_active_model_event")
_ACTIVE_CALLS = _private("log._samples:_active_model_event_calls")
_LISTED_NAME = _private("model._model_info:_strict_db_key")


def without_traceback(message: str) -> Exception:
    """Returns an error that Inspect's command line prints as a plain message."""
    return cast(Exception, _private("_util.error:PrerequisiteError")(escape(message)))


def is_in_model_list(name: str) -> bool:
    """Returns whether inspect-ai lists exactly this name. `get_model_info` also takes a part of another model's."""
    return _LISTED_NAME(name) is not None


def has_paid_cache_writes(model_name: str) -> bool:
    """Returns whether cache writes cost extra, as from GPT-5.6 on. Earlier models refuse the option to stop them."""
    return bool(_private("model._openai:supports_explicit_prompt_cache")(model_name))


def drops_bounds(api: ModelAPI) -> bool:
    """Returns whether inspect-ai strips a number's bounds from a schema, as for Claude and compatible servers."""
    return _is_one_of(api, {"AnthropicAPI"}) or "minimum" in (getattr(api, "schema_exclude_fields", None) or ())


def _is_one_of(api: ModelAPI, kinds: set[str]) -> bool:
    return any(kind.__name__ in kinds for kind in type(api).__mro__)


def configure_sdk(api: ModelAPI, timeout: float) -> bool:
    """Turns off the SDK's retries, as a run has its own. Returns whether it takes `timeout` as a limit on silence."""
    sdk = _private("client", api) if _is_one_of(api, _HAVE_AN_SDK_CLIENT) else getattr(api, "client", None)
    if sdk is None or not hasattr(sdk, "max_retries"):
        return False
    sdk.max_retries, sdk.timeout = 0, timeout
    if hasattr(sdk, "chat") and hasattr(sdk, "responses"):
        _intercept_openai_sdk(sdk)
    return True


def address_of(api: ModelAPI) -> str:
    """Returns where requests go, or "" if that is not known."""
    address = getattr(getattr(api, "client", None), "base_url", None) or api.base_url
    if not address and type(api).__name__ == "GoogleGenAIAPI":
        # Google's SDK reads variables of its own.
        is_vertex = cast(Any, api).is_vertex()
        address = os.environ.get("GOOGLE_VERTEX_BASE_URL" if is_vertex else "GOOGLE_GEMINI_BASE_URL")
    return str(address or "")


def _intercept_openai_sdk(sdk: Any) -> None:
    """Mends the odd fields for which inspect-ai would throw a paid reply away."""

    def intercepted(create: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        async def send(**request: Any) -> Any:
            response = await create(**request)
            if isinstance(response, BaseModel):
                mend_openai_response(response)
            return response

        return send

    for endpoint in (sdk.chat.completions, sdk.responses):
        endpoint.create = intercepted(endpoint.create)
    sdk.responses.retrieve = partial(_poll, sdk, sdk.responses.retrieve)


class LostInBackground(Exception):
    """The error when a response that was running in the background cannot be had. It may be billed all the same."""


async def _poll(sdk: Any, retrieve: Callable[[str], Awaitable[Any]], response_id: str) -> Any:
    """Fetches a background response, and takes a failed poll for "in progress", as asking again would pay twice."""
    from openai import APIError
    from openai.types.responses import Response

    try:
        response = await retrieve(response_id)
    except (APIError, ValueError) as error:
        if getattr(error, "status_code", None) in _NEVER_TO_BE_HAD:
            with suppress(APIError):
                await sdk.responses.cancel(response_id)
            raise LostInBackground from None
        response = None
    if not isinstance(response, Response):
        return SimpleNamespace(id=response_id, model="", status="in_progress")
    _mend(response)
    return response


def mend_openai_response(response: Any) -> None:
    """Mends a response's model and usage in place, or raises the error that it holds."""
    # Routers send status 200 at once, and put a later failure in the body.
    error = getattr(response, "error", None)
    if isinstance(error, dict) and error and not getattr(response, "choices", None):
        raise ErrorInResponse(error)
    _mend(response)


def _mend(response: Any) -> None:
    response.model = encodable(response.model) if isinstance(response.model, str) else ""
    if isinstance(response.usage, BaseModel):
        _mend_counts(response.usage)
    else:
        response.usage = None


def _mend_counts(usage: BaseModel) -> None:
    """Sets to 0 each count that is missing or is not a possible number. An estimate later replaces it."""
    for name, field in type(usage).model_fields.items():
        value = getattr(usage, name, None)
        if isinstance(value, BaseModel):
            _mend_counts(value)
        elif name.endswith("_details"):
            setattr(usage, name, None)
        elif value is not None or field.is_required():
            setattr(usage, name, int(value) if isinstance(value, int | float) and abs(value) < _MOST_TOKENS else 0)


def chat_parameters(name: str, config: GenerateConfig) -> dict[str, Any]:
    """Returns all but the messages of the body that an OpenAI-compatible server is sent."""
    build = _private("model._openai:openai_completion_params")
    parameters = build(name, config, tools=False, schema_exclude={"minimum", "maximum"})
    extra_body = parameters.pop("extra_body", {})
    return {**parameters, **extra_body}


def chat_output(body: dict[str, Any]) -> ModelOutput:
    """Reads an OpenAI-compatible server's response, as leniently as the SDK does."""
    from openai.types.chat import ChatCompletion

    completion = ChatCompletion.model_construct(**body)
    mend_openai_response(completion)
    choices = _private("model._openai:chat_choices_from_openai")(completion, [])
    return cast(ModelOutput, _private("model._openai:model_output_from_openai")(completion, choices))


class _Caught(BaseException):
    """The carrier of a request that was stopped. It is no Exception, so that no provider takes it for a failure."""


class _Catcher(list[ModelCall]):
    def append(self, call: ModelCall) -> None:
        raise _Caught(call.request)


def preview(api: ModelAPI, config: GenerateConfig) -> object | None:
    """Returns the request that `config` would make, or None if that cannot be known. Nothing is sent."""

    async def catch() -> object | None:
        _ACTIVE_EVENT.set(object())
        _ACTIVE_CALLS.set(_Catcher())
        try:
            await api.generate([ChatMessageUser(content="?")], [], "none", config)
        except _Caught as caught:
            return _lasting_part(caught.args[0])
        return None

    if not _is_one_of(api, _CAN_PREVIEW):
        return None
    # The caller's thread may already run an event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, catch()).result()


def _lasting_part(request: object) -> object:
    if not isinstance(request, dict):
        return request
    return {key: _lasting_part(value) for key, value in request.items() if key not in _DIFFERS_EACH_TIME}


batch_hook: ContextVar[Callable[[dict[str, Any]], Any]] = ContextVar("batch_hook")
"""The stand-in for a diverted API's network: it is given the built request, and returns the SDK's response."""


class _Diversion:
    async def generate_for_request(self, request: dict[str, Any]) -> Any:
        return batch_hook.get()(request)


def divert(api: ModelAPI, config: GenerateConfig) -> None:
    """Has `generate` call `batch_hook`. inspect-ai's own batchers store plain text, and a kill loses their work."""
    config.batch = True
    for name in ("_responses_batcher", "_completions_batcher") if _is_one_of(api, {"OpenAIAPI"}) else ("_batcher",):
        _private(name, api)
        setattr(api, name, _Diversion())


async def built_by(generate: Callable[[], Awaitable[object]]) -> dict[str, Any] | None:
    """Returns the request that `generate` builds on a diverted API, or None if it ends before that."""

    def catch(request: dict[str, Any]) -> None:
        raise _Caught(request | {"extra_body": request.get("extra_body") or {}})

    batch_hook.set(catch)
    try:
        await generate()
    except _Caught as caught:
        return cast(dict[str, Any], caught.args[0])
    return None


def gemini_connector(api: ModelAPI) -> Callable[[], Any]:
    """Returns a maker of clients, to call in the event loop. They never retry, which would submit a batch twice."""
    client, options = _private("model_client", api), _private("_http_options", api)
    return lambda: client(options())
