"""All that reaches past inspect-ai's public interface. pyproject.toml bounds its version for the sake of this file."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from types import SimpleNamespace
from typing import Any, cast

import yaml
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.log._samples import _active_model_event, _active_model_event_calls
from inspect_ai.model import ChatMessageUser, GenerateConfig, ModelAPI, ModelCall, ModelOutput
from inspect_ai.model._model_data import model_data
from inspect_ai.model._model_info import _strict_db_key
from inspect_ai.util._json import JSON_SCHEMA_EXTENDED_FIELDS
from pydantic import BaseModel
from rich.markup import escape

from judgementbench.core.text import encodable
from judgementbench.providers.error_report import ErrorInResponse

# Their warnings and debug lines can quote a request, or an error that echoes one.
for _library in ("inspect_ai", "openai", "anthropic", "google_genai"):
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())

added_to_body: ContextVar[dict[str, Any]] = ContextVar("added_to_body")
"""Fields for the next request through OpenAI's SDK, which inspect-ai would drop from `extra_body`."""

# These note a request before they send it, so it can be caught there.
_CAN_PREVIEW = {"OpenAIAPI", "OpenAICompatibleAPI", "AnthropicAPI", "GoogleGenAIAPI", "GroqAPI"}
_MOST_TOKENS = 10**9
_DIFFERS_EACH_TIME = ("extra_headers", "http_options", "httpOptions")


def load_model_list_quickly() -> None:
    """inspect-ai parses its list of models with PyYAML's Python loader, which takes a tenth of a run's start-up."""
    if yaml.__with_libyaml__:
        quick_load = partial(yaml.load, Loader=yaml.CSafeLoader)
        cast(Any, model_data).yaml = SimpleNamespace(safe_load=quick_load, YAMLError=yaml.YAMLError)


def without_traceback(message: str) -> Exception:
    """An error that Inspect's command line prints as a plain message."""
    return PrerequisiteError(escape(message))


def is_in_model_list(name: str) -> bool:
    """By exactly this name. `get_model_info` also takes a part of another model's."""
    return _strict_db_key(name) is not None


def has_paid_cache_writes(model_name: str) -> bool:
    """True from GPT-5.6 on. Earlier models refuse the option that turns them off."""
    from inspect_ai.model._openai import supports_explicit_prompt_cache

    return supports_explicit_prompt_cache(model_name)


def configure_sdk(api: ModelAPI, timeout: float) -> bool:
    """Turn off the SDK's retries, as the runner has its own. True if it takes `timeout` as a limit on silence."""
    sdk = getattr(api, "client", None)
    if sdk is None or not hasattr(sdk, "max_retries"):
        return False
    sdk.max_retries, sdk.timeout = 0, timeout
    if hasattr(sdk, "chat") and hasattr(sdk, "responses"):
        _intercept_openai_sdk(sdk)
    return True


def address_of(api: ModelAPI) -> str:
    """Where requests go, or nothing if that is not known."""
    address = getattr(getattr(api, "client", None), "base_url", None) or api.base_url
    if not address and type(api).__name__ == "GoogleGenAIAPI":
        # Google's SDK reads variables of its own.
        is_vertex = cast(Any, api).is_vertex()
        address = os.environ.get("GOOGLE_VERTEX_BASE_URL" if is_vertex else "GOOGLE_GEMINI_BASE_URL")
    return str(address or "")


def _intercept_openai_sdk(sdk: Any) -> None:
    """Send `added_to_body`, and mend the odd fields for which inspect-ai would throw a paid reply away."""

    def intercepted(create: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        async def send(**request: Any) -> Any:
            if added := added_to_body.get({}):
                request["extra_body"] = added | (request.get("extra_body") or {})
            response = await create(**request)
            if isinstance(response, BaseModel):
                mend_openai_response(response, request["model"])
            return response

        return send

    for endpoint in (sdk.chat.completions, sdk.responses):
        endpoint.create = intercepted(endpoint.create)


def mend_openai_response(response: BaseModel, asked_for: str) -> None:
    """Raises the error that it holds, if it is one."""
    _raise_any_error(response)
    _mend(response, asked_for)


def _raise_any_error(response: Any) -> None:
    """Routers send status 200 at once, and put a later failure in the body."""
    error = getattr(response, "error", None)
    if isinstance(error, dict) and error and not getattr(response, "choices", None):
        raise ErrorInResponse(error)


def _mend(response: Any, asked_for: str) -> None:
    response.model = encodable(response.model) if isinstance(response.model, str) else asked_for
    if isinstance(response.usage, BaseModel):
        _mend_counts(response.usage)
    else:
        response.usage = None


def _mend_counts(usage: BaseModel) -> None:
    """A count that is missing, or is not a possible number, becomes 0, which is later replaced by an estimate."""
    for name, field in type(usage).model_fields.items():
        value = getattr(usage, name, None)
        if isinstance(value, BaseModel):
            _mend_counts(value)
        elif name.endswith("_details"):
            setattr(usage, name, None)
        elif value is not None or field.is_required():
            setattr(usage, name, int(value) if isinstance(value, int | float) and abs(value) < _MOST_TOKENS else 0)


def chat_parameters(name: str, config: GenerateConfig) -> dict[str, Any]:
    """All but the messages of the body that an OpenAI-compatible server is sent."""
    from inspect_ai.model._openai import openai_completion_params

    parameters = openai_completion_params(name, config, tools=False, schema_exclude=JSON_SCHEMA_EXTENDED_FIELDS)
    extra_body = parameters.pop("extra_body", {})
    return {**parameters, **extra_body}


def chat_output(body: dict[str, Any]) -> ModelOutput:
    """Read an OpenAI-compatible server's response, as leniently as the SDK does."""
    from inspect_ai.model._openai import chat_choices_from_openai, model_output_from_openai
    from openai.types.chat import ChatCompletion

    completion = ChatCompletion.model_construct(**body)
    mend_openai_response(completion, "")
    return model_output_from_openai(completion, chat_choices_from_openai(completion, []))


class _Caught(BaseException):
    """Not an Exception, so that no provider's handler takes it for a failure."""


class _Catcher(list[ModelCall]):
    def append(self, call: ModelCall) -> None:
        raise _Caught(call.request)


def preview(api: ModelAPI, config: GenerateConfig) -> object | None:
    """The request that `config` would make, or None if that cannot be known. Nothing is sent."""

    async def catch() -> object | None:
        _active_model_event.set(cast(Any, object()))
        _active_model_event_calls.set(_Catcher())
        try:
            await api.generate([ChatMessageUser(content="?")], [], "none", config)
        except _Caught as caught:
            return _lasting_part(caught.args[0])
        return None

    if not _CAN_PREVIEW & {kind.__name__ for kind in type(api).__mro__}:
        return None
    # The caller's thread may already run an event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, catch()).result()


def _lasting_part(request: object) -> object:
    if not isinstance(request, dict):
        return request
    return {key: _lasting_part(value) for key, value in request.items() if key not in _DIFFERS_EACH_TIME}


batch_hook: ContextVar[Callable[[dict[str, Any]], Any]] = ContextVar("batch_hook")
"""Takes the place of the network for a diverted API: it is given the built request, and gives the SDK's response."""


class _Diversion:
    async def generate_for_request(self, request: dict[str, Any]) -> Any:
        return batch_hook.get()(request)


def divert(api: ModelAPI, config: GenerateConfig) -> None:
    """Have `generate` call `batch_hook`. inspect-ai's own batchers write plain text to disk, and forget on a kill."""
    config.batch = True
    for name in ("_batcher", "_responses_batcher", "_completions_batcher"):
        if hasattr(api, name):
            setattr(api, name, _Diversion())


async def built_by(generate: Callable[[], Awaitable[object]]) -> dict[str, Any] | None:
    """The request that `generate` builds on a diverted API, or None if it ends before that."""

    def catch(request: dict[str, Any]) -> None:
        raise _Caught(request | {"extra_body": added_to_body.get({}) | (request.get("extra_body") or {})})

    batch_hook.set(catch)
    try:
        await generate()
    except _Caught as caught:
        return cast(dict[str, Any], caught.args[0])
    return None


def gemini_client(api: ModelAPI) -> Any:
    """With the SDK's retries off, as one would submit a batch twice. It must be made in the event loop."""
    return cast(Any, api).model_client(cast(Any, api)._http_options())
