"""One request to one model, through inspect-ai's provider layer.

This calls `ModelAPI.generate`, the interface that every inspect-ai provider implements, and not
`Model.generate` above it. That wrapper adds retries, a cache, a transcript, a trace log and hooks:
each would either keep a task's text or compete with the runner's own policy.
"""

import asyncio
import logging
import re
from collections.abc import Mapping
from math import inf, isfinite
from typing import Any
from urllib.parse import urlsplit

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageUser,
    ContentReasoning,
    GenerateConfig,
    Logprob,
    ModelOutput,
    ModelUsage,
    ResponseSchema,
    get_model,
    get_model_info,
)
from inspect_ai.util import JSONSchema
from pydantic import ValidationError
from rich.text import Text

from judgementbench.config import ModelConfig
from judgementbench.errors import InputError
from judgementbench.journal import Facts
from judgementbench.providers.faults import reduce_error
from judgementbench.records import Cause, Fault, Model, Reply, Request, Stop, Token, Usage

# Their warnings and debug lines can quote a request, or an error that echoes one.
for _library in ("inspect_ai", "openai", "anthropic", "google_genai"):
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())

_STOPS = {"max_tokens": Stop.CUT_OFF, "model_length": Stop.OVERFLOW, "content_filter": Stop.REFUSED}

_TAIL, _ALTERNATIVES = 16, 10
_LONGEST_RANGE = 100

_PROVIDER_DEFAULTS: dict[str, dict[str, Any]] = {
    # OpenAI may keep requests otherwise, and inspect-ai would pay for a probe to test summaries.
    "openai": {"extra_body": {"store": False}, "reasoning_summary": "none"},
    # Writing to the prompt cache costs extra, and no prompt is sent twice.
    "anthropic": {"cache_prompt": False},
}

_SETTING = re.compile(
    r"temperature|top_?[pk]|seed|max_\w*tokens|maxOutputTokens|thinking\w*|reasoning\w*|output_config"
)


class ProviderClient:
    def __init__(self, model: Model, about: ModelConfig, *, timeout: float) -> None:
        """Raises InputError if the provider, its key or a setting is wanting. Nothing is sent yet."""
        self._timeout = timeout
        self._config = _generate_config(model, about)
        try:
            connected = get_model(model.id, config=self._config, base_url=about.base_url, memoize=False)
        except Exception as error:
            # Safe to show: no task has been near the provider.
            raise InputError(" ".join(Text.from_markup(str(error)).plain.split())) from None
        self._api = connected.api
        if self._config.max_tokens is None:
            self._config.max_tokens = self._api.max_tokens_for_config(self._config) or self._api.max_tokens()
        # The runner owns the one retry policy. Not every provider takes these as model arguments.
        sdk = getattr(self._api, "client", None)
        if sdk is not None and hasattr(sdk, "max_retries"):
            sdk.max_retries, sdk.timeout = 0, timeout + 1
        info = get_model_info(connected)
        host = urlsplit(str(getattr(sdk, "base_url", None) or self._api.base_url or "")).hostname
        self.facts = Facts(label=info.model, released=info.release_date, host=host) if info else Facts(host=host)

    async def ask(self, request: Request) -> Reply | Fault:
        """Send one request, once."""
        messages: list[ChatMessage] = [
            ChatMessageAssistant(content=turn) if index % 2 else ChatMessageUser(content=turn)
            for index, turn in enumerate(request.turns)
        ]
        try:
            async with asyncio.timeout(self._timeout):
                result = await self._api.generate(messages, [], "none", self._config_for(request))
            output, wire = result if isinstance(result, tuple) else (result, None)
            if isinstance(output, Exception):
                raise output
        except Exception as error:
            return reduce_error(error, self._api.should_retry(error), request)
        return _reply(output, _settings_in(wire.request) if wire else {})

    async def close(self) -> None:
        await self._api.aclose()

    def _config_for(self, request: Request) -> GenerateConfig:
        changes: dict[str, Any] = {"logprobs": True, "top_logprobs": _ALTERNATIVES} if request.logprobs else {}
        if request.enforce_schema and request.call.schema:
            # inspect-ai strips a number's bounds for compatible servers, whose small models need them most.
            drops_bounds = "minimum" in (getattr(self._api, "schema_exclude_fields", None) or ())
            schema = JSONSchema.model_validate(_listed(request.call.schema) if drops_bounds else request.call.schema)
            changes["response_schema"] = ResponseSchema(name="verdict", json_schema=schema, strict=True)
        return self._config.model_copy(update=changes)


def _listed(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    """With each range of whole numbers spelt out as a list of them."""
    if "properties" in schema:
        return {**schema, "properties": {name: _listed(each) for name, each in schema["properties"].items()}}
    if schema.get("type") == "integer" and schema.get("maximum", inf) - schema.get("minimum", -inf) <= _LONGEST_RANGE:
        return {**schema, "enum": list(range(schema["minimum"], schema["maximum"] + 1))}
    return schema


def _generate_config(model: Model, about: ModelConfig) -> GenerateConfig:
    defaults = _PROVIDER_DEFAULTS.get(model.id.partition("/")[0], {})
    extra_body = defaults.get("extra_body", {}) | model.settings.get("extra_body", {})
    try:
        return GenerateConfig(
            **defaults | model.settings | {"extra_body": extra_body or None, "max_tokens": about.max_tokens}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]} in judgementbench.toml: {problem['msg']}.") from None


def _reply(output: ModelOutput, sent: dict[str, Any]) -> Reply | Fault:
    if output.empty:
        # With usage it was billed, and so belongs in the ledger as a reply.
        return Reply("", usage=_usage(output.usage), sent=sent) if output.usage else Fault(Cause.GARBLED)
    choice = output.choices[0]
    # OpenAI reports a refusal as an ordinary stop, with the refusal beside it.
    refused = choice.stop_details is not None and choice.stop_details.type == "refusal"
    stop = Stop.REFUSED if refused else _STOPS.get(choice.stop_reason, Stop.FINISHED)
    reasoning = (
        (part.summary if part.redacted else part.reasoning) or ""
        for part in choice.message.content_list
        if isinstance(part, ContentReasoning)
    )
    return Reply(
        text=_encodable(output.completion),
        stop=stop,
        usage=_usage(output.usage) if output.usage else None,
        # A reply with no usage may be an error in disguise, which bears the name that was asked for.
        served_model=output.model if output.usage else None,
        reasoning=_encodable("\n".join(reasoning)),
        sent=sent,
        tail=tuple(map(_token, choice.logprobs.content[-_TAIL:])) if choice.logprobs else (),
    )


def _token(token: Logprob) -> Token:
    alternatives = (token.top_logprobs or []) if any(map(str.isdigit, token.token)) else []
    return Token(
        _encodable(token.token),
        {_encodable(each.token): each.logprob for each in alternatives if isfinite(each.logprob)},
    )


def _usage(usage: ModelUsage) -> Usage:
    cached = usage.input_tokens_cache_read or 0
    return Usage(
        input=usage.input_tokens + cached + (usage.input_tokens_cache_write or 0),
        cached=cached,
        output=usage.output_tokens,
        reasoning=usage.reasoning_tokens or 0,
    )


def _settings_in(body: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that were really sent. Providers drop some silently, and add defaults of their own."""
    flat = {**body, **(body.get("generation_config") or {}), **(body.get("extra_body") or {})}
    return {name: value for name, value in flat.items() if value is not None and _SETTING.fullmatch(name)}


def _encodable(text: str) -> str:
    """Half a surrogate pair is legal in a provider's JSON, but could not be sealed."""
    return text.encode(errors="replace").decode()
