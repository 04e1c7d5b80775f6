"""Builds a request for inspect-ai: its messages, the user's settings, a schema, and defaults for privacy and price."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    ContentText,
    GenerateConfig,
    ModelAPI,
    ResponseSchema,
)
from inspect_ai.util import JSONSchema
from pydantic import ValidationError

from judgementbench.core.config import ModelConfig
from judgementbench.core.errors import InputError
from judgementbench.core.records import Model, Request, RequestOption, Usage
from judgementbench.providers.internals import drops_bounds, preview
from judgementbench.providers.prices import Prices

_TOP_LOGPROBS = 10
_FEW_TOKENS = 1000
"""Few enough tokens to stay below the higher price of a long prompt."""
_MAX_RANGE = 100
_MAX_ENUM_VALUES = 1000


def generate_config(model: Model, about: ModelConfig) -> GenerateConfig:
    """Returns a model's settings over our defaults. The defaults are no part of a call's identity, so may change."""
    # Writing to a prompt cache costs extra, so it is turned on only for a request with a breakpoint.
    defaults: dict[str, Any] = {"cache_prompt": False}
    if model.id.startswith("openai/"):
        # OpenAI may keep requests otherwise, and inspect-ai would pay for a probe to test summaries.
        defaults |= {"extra_body": {"store": False}, "reasoning_summary": "none"}
    if model.provider.endswith("openrouter"):
        # Otherwise it drops the settings that a host lacks, and the middle of a prompt that is too long.
        routing = {"data_collection": about.data_collection, "require_parameters": True}
        defaults |= {"extra_body": {"provider": routing, "transforms": []}}
    try:
        return GenerateConfig(**_merged(defaults, model.settings), max_tokens=about.max_tokens)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]} in judgementbench.toml: {problem['msg']}.") from None


def with_price_limit(config: GenerateConfig, prices: Prices) -> GenerateConfig:
    """Returns the config, telling OpenRouter to use no host that charges more than the prices that a cap assumes."""
    per_million = {
        "prompt": prices.cost(Usage(input=_FEW_TOKENS)),
        "completion": prices.cost(Usage(output=_FEW_TOKENS)),
    }
    limit = {name: round((cost or 0) * 1e6 / _FEW_TOKENS, 9) for name, cost in per_million.items()}
    extra_body = _merged({"provider": {"max_price": limit}}, config.extra_body or {})
    return config.model_copy(update={"extra_body": extra_body})


def dropped_settings(api: ModelAPI, config: GenerateConfig, model: Model) -> Iterator[str]:
    """Yields the user's settings that the provider drops: the request would be the same without them."""
    full_request = preview(api, config) if model.settings else None
    if full_request is None:
        return
    removals: dict[str, dict[str, Any]] = {name: {name: None} for name in model.settings if name != "extra_body"}
    for key in model.settings.get("extra_body", {}):
        others = {other: value for other, value in (config.extra_body or {}).items() if other != key}
        removals[f"extra_body.{key}"] = {"extra_body": others}
    for name, change in removals.items():
        # OpenAI is told not to store a request even without this one.
        if name != "extra_body.store" and preview(api, config.model_copy(update=change)) == full_request:
            yield name


def messages_of(request: Request) -> list[ChatMessage]:
    messages: list[ChatMessage] = []
    if RequestOption.CACHE_BREAKPOINT in request.options(frozenset()):
        messages.append(ChatMessageSystem(content=[ContentText(text=request.call.system, cache_breakpoint=True)]))
    elif request.call.system:
        messages.append(ChatMessageSystem(content=request.call.system))
    for index, turn in enumerate(request.turns):
        messages.append(ChatMessageAssistant(content=turn) if index % 2 else ChatMessageUser(content=turn))
    return messages


def with_options(config: GenerateConfig, request: Request, api: ModelAPI | None) -> GenerateConfig:
    """Returns the config with the request's options, such as a schema. No `api` means an OpenAI-compatible server."""
    options = request.options(frozenset())
    changes: dict[str, Any] = {}
    if RequestOption.LOGPROBS in options:
        changes |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
    if RequestOption.SCHEMA in options and request.call.schema:
        changes["response_schema"] = _response_schema(api, request.call.schema)
    if RequestOption.CACHE_BREAKPOINT in options:
        changes["cache_prompt"] = True
    return config.model_copy(update=changes)


def _response_schema(api: ModelAPI | None, schema: Mapping[str, Any]) -> ResponseSchema:
    if (api is None or drops_bounds(api)) and _count_enum_values(enumerated := _enumerated(schema)) <= _MAX_ENUM_VALUES:
        schema = enumerated
    return ResponseSchema(name="verdict", json_schema=JSONSchema.model_validate(schema), strict=True)


def _enumerated(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns the schema with each range of whole numbers spelt out as a list of them."""
    if "properties" in schema:
        return {**schema, "properties": {name: _enumerated(part) for name, part in schema["properties"].items()}}
    if schema.get("type") == "integer" and schema.get("maximum", inf) - schema.get("minimum", -inf) <= _MAX_RANGE:
        return {**schema, "enum": list(range(schema["minimum"], schema["maximum"] + 1))}
    return schema


def _count_enum_values(schema: Mapping[str, Any]) -> int:
    return len(schema.get("enum", ())) + sum(map(_count_enum_values, schema.get("properties", {}).values()))


def _merged(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(defaults)
    for key, value in overrides.items():
        is_table = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if is_table else value
    return merged
