"""Sends one request to one model through inspect-ai's provider layer, and reads the response as a reply or a fault.

This calls `ModelAPI.generate`, the interface that every inspect-ai provider implements, and not
`Model.generate` above it. That wrapper adds retries, a cache, a transcript, a trace log and hooks:
each would either keep a task's text or compete with the runner's own policy.
"""

import asyncio
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from math import exp, inf, isfinite, log
from typing import Any, cast
from urllib.parse import urlsplit

import yaml
from inspect_ai.model import (
    ContentReasoning,
    GenerateConfig,
    Logprob,
    ModelAPI,
    ModelCall,
    ModelInfo,
    ModelOutput,
    ModelUsage,
    get_model,
    get_model_info,
)
from rich.text import Text

from judgementbench.core.config import ModelConfig
from judgementbench.core.errors import InputError
from judgementbench.core.names import is_same_model
from judgementbench.core.records import Cause, Fault, Model, Reply, Request, RequestOption, Stop, Token, Usage
from judgementbench.core.text import encodable
from judgementbench.providers import internals
from judgementbench.providers.faults import blames_max_tokens, classify_error, report_of, without_echo
from judgementbench.providers.prices import Prices, unless_truncated
from judgementbench.providers.requests import (
    dropped_settings,
    generate_config,
    messages_of,
    with_options,
    with_price_limit,
)
from judgementbench.store.journal_records import ModelDetails

_STOPS = {"max_tokens": Stop.CUT_OFF, "model_length": Stop.OVERFLOW, "content_filter": Stop.REFUSED}
_BROKE_OFF = re.compile(r"error|abort|cancel|fail|timeout|resource|other", re.IGNORECASE)
_TAIL_TOKENS = 16
_CODE = re.compile(r"[\w-]{1,60}", re.ASCII)
_SETTING = re.compile(
    r"temperature|top_?[pk]|seed|max_\w*tokens|maxOutputTokens|thinking\w*|reasoning\w*|output_config|service_tier"
)

_TIMEOUTS_IN_ALL = 10
_EXPLICIT_CACHE = {"mode": "explicit"}

# inspect-ai limits these to a number of output tokens that cuts off any reply that reasons.
_LOW_DEFAULT_PROVIDERS = ("together", "groq", "azureai", "cf", "cloudflare", "sagemaker")
_LOW_MAX_TOKENS, _AMPLE_MAX_TOKENS = 2048, 32_768


class ProviderClient:
    def __init__(self, model: Model, about: ModelConfig, *, timeout: float, is_capped: bool = False) -> None:
        """Sets up the provider, and sends nothing. Raises InputError if it, its key or a setting is wanting.

        With `is_capped`, every request carries a token limit.
        """
        self.config = generate_config(model, about)
        self._is_routed = model.provider.endswith("openrouter")
        if is_capped and self._is_routed:
            self.config = with_price_limit(self.config, Prices(model, about.prices))
        name = model.id.partition("/")[2]
        is_explicit_gpt = model.provider == "openai" and internals.has_paid_cache_writes(name)
        # Without this, inspect-ai drops a breakpoint that is for any address but OpenAI's own.
        arguments: dict[str, Any] = {"explicit_prompt_cache": True} if is_explicit_gpt else {}
        try:
            with _quick_yaml():
                connected = get_model(model.id, config=self.config, base_url=about.base_url, memoize=False, **arguments)
                info = get_model_info(connected)
            self.api = connected.api
            if self.config.max_tokens is None:
                self.config.max_tokens = self.api.max_tokens_for_config(self.config) or self.api.max_tokens()
            self.dropped_settings = list(dropped_settings(self.api, self.config, model))
        except Exception as error:
            # Safe to show: no task has been near the provider.
            raise InputError(" ".join(Text.from_markup(str(error)).plain.split())) from None
        own_info = info if info and _is_its_own(connected.canonical_name(), info) else None

        options = []
        if is_explicit_gpt:
            options.append(RequestOption.NO_CACHE_WRITES)
        has_low_default = model.provider in _LOW_DEFAULT_PROVIDERS and self.config.max_tokens == _LOW_MAX_TOKENS
        if has_low_default and about.max_tokens is None:
            self.config.max_tokens = _ample_max_tokens(info)
            options.append(RequestOption.LONG_REPLIES)
        self.is_limit_a_guess = False
        if is_capped and self.config.max_tokens is None:
            self.config.max_tokens = _full_length(own_info)
            self.is_limit_a_guess = not own_info or self.config.max_tokens != own_info.output_tokens
        self.max_tokens = _token_limit(self.config)
        self.options = frozenset(options)
        self._cache_options = (self.config.extra_body or {}).get("prompt_cache_options", _EXPLICIT_CACHE)
        is_claude = model.provider.partition("/")[0] == "anthropic"
        self.takes_cache_breakpoints = is_claude or (is_explicit_gpt and self._cache_options == _EXPLICIT_CACHE)

        limits_silence = internals.configure_sdk(self.api, timeout)
        self._time_limit = _TIMEOUTS_IN_ALL * timeout if limits_silence else timeout
        self.url = internals.address_of(self.api)
        host = urlsplit(self.url).hostname
        self.details = (
            ModelDetails(own_info.model, own_info.release_date, host) if own_info else ModelDetails(host=host)
        )
        self._ollama = OllamaContext(self.api, name, self.url) if model.provider == "ollama" else None

    def settings_at(self, effort: str) -> dict[str, Any]:
        """Returns the settings that a request would carry at an effort, if that can be known without sending one."""
        request = internals.preview(self.api, self.config.model_copy(update={"reasoning_effort": effort}))
        return _settings_in(request) if isinstance(request, Mapping) else {}

    async def ask(self, request: Request) -> Reply | Fault:
        """Sends one request, once."""
        result = await self._send(request)
        is_too_long = isinstance(result, Reply) and result.stop == Stop.OVERFLOW and not result.text
        if is_too_long and RequestOption.LONG_REPLIES in request.options(self.options):
            # The room that we asked for may be what does not fit.
            return Fault(Cause.REJECTED, 400, setting="max_tokens")
        return result

    async def close(self) -> None:
        await self.api.aclose()

    async def _send(self, request: Request) -> Reply | Fault:
        try:
            async with asyncio.timeout(self._time_limit):
                if self._ollama and not await self._ollama.fits(request):
                    return Reply("", Stop.OVERFLOW)
                result = await self.api.generate(messages_of(request), [], "none", self._config_for(request))
            output, wire = result if isinstance(result, tuple) else (result, None)
            if isinstance(output, Exception):
                raise output
        except internals.LostInBackground:
            return Fault(Cause.BROKE_OFF)
        except Exception as error:
            return classify_error(report_of(error, request))
        reply = result_of(output, wire, request, is_routed=self._is_routed)
        if not isinstance(reply, Reply):
            return reply
        if self._ollama and await self._ollama.was_outgrown(reply):
            return replace(reply, stop=Stop.OVERFLOW)
        return unless_truncated(reply, request.least_input)

    def _config_for(self, request: Request) -> GenerateConfig:
        config = with_options(self.config, request, self.api)
        if RequestOption.NO_CACHE_WRITES in request.options(self.options):
            config.extra_body = (config.extra_body or {}) | {"prompt_cache_options": self._cache_options}
        if RequestOption.LONG_REPLIES in request.omitted:
            config.max_tokens = _LOW_MAX_TOKENS
        return config


@contextmanager
def _quick_yaml() -> Iterator[None]:
    """inspect-ai parses its list of models with PyYAML's Python loader, which takes a tenth of a run's start-up."""
    usual = yaml.safe_load
    yaml.safe_load = partial(yaml.load, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    try:
        yield
    finally:
        yaml.safe_load = usual


def _is_its_own(name: str, info: ModelInfo) -> bool:
    """Returns whether `info` is about this model.

    inspect-ai gives the nearest model that it knows, whose name and date must not be published for another.
    """
    return internals.is_in_model_list(name) or _words(name.rpartition("/")[2]) == _words(info.model or "")


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", name.lower())


def _ample_max_tokens(info: ModelInfo | None) -> int:
    """Returns a generous limit for a reply, which shares the context with the prompt."""
    limits = [info.output_tokens, (info.context_length or 0) // 2] if info else []
    return max(_LOW_MAX_TOKENS, min([_AMPLE_MAX_TOKENS, *filter(None, limits)]))


def _full_length(info: ModelInfo | None) -> int:
    """Returns the longest reply that the model can give, if known. It never depends on what is left of a cap."""
    if not info or not info.output_tokens:
        return _ample_max_tokens(info)
    return min(info.output_tokens, (info.context_length or 0) // 2 or info.output_tokens)


def _token_limit(config: GenerateConfig) -> int | None:
    """Returns the highest token limit sent, as one in `extra_body` takes the place of ours or stands beside it."""
    extra = (value for name, value in (config.extra_body or {}).items() if re.fullmatch(r"max_\w*tokens", name))
    return max((limit for limit in (config.max_tokens, *extra) if isinstance(limit, int)), default=None)


class OllamaContext:
    """The check of whether Ollama gave its model the whole prompt.

    Its OpenAI-compatible route cuts a long prompt, and drops whole messages, with no word. Only its own routes say.
    """

    def __init__(self, api: ModelAPI, model: str, url: str) -> None:
        self._sdk = cast(Any, api).client
        self._model = model
        self._root = url.rstrip("/").removesuffix("/v1")

    async def fits(self, request: Request) -> bool:
        """Returns whether the server can read the prompt uncut and write one token. It reuses that work afterwards."""
        from openai import APIStatusError

        body = {
            "model": self._model,
            "messages": [{"role": message.role, "content": message.text} for message in messages_of(request)],
            "stream": False,
            "truncate": False,
            "options": {"num_predict": 1},
        }
        try:
            await self._sdk.post(f"{self._root}/api/chat", body=body, cast_to=object)
        except APIStatusError as error:
            # A proxy may offer only the compatible route.
            if error.status_code in (404, 405):
                return True
            if error.status_code == 400 and "context" in str(error.body):
                return False
            raise
        return True

    async def was_outgrown(self, reply: Reply) -> bool:
        """Returns whether the reply ran past the end of the context, where the server drops the start of the prompt."""
        used = reply.usage.input + reply.usage.output if reply.usage else 0
        # No failure here may cost the reply.
        with suppress(Exception):
            running = (await self._sdk.get(f"{self._root}/api/ps", cast_to=object))["models"]
            return any(used > model["context_length"] for model in running if is_same_model(model["name"], self._model))
        return False


def result_of(
    output: ModelOutput, wire: ModelCall | None, request: Request | None, *, is_routed: bool = False
) -> Reply | Fault:
    """Returns a model's output as a reply or a fault.

    `wire` holds the request and the response as they were, where the provider records them. `is_routed` says that
    the response is OpenRouter's, whose cost is known to be in dollars.
    """
    sent = _settings_in(wire.request) if wire else {}
    response: Mapping[str, Any] = wire.response if wire and wire.response else {}
    usage = _usage(output.usage) if output.usage else None
    if output.empty:
        # With usage it was billed, and so belongs in the ledger as a reply.
        return Reply("", usage=usage, sent=sent) if usage else Fault(Cause.GARBLED)
    choice = output.choices[0]
    # OpenAI reports a refusal as an ordinary stop, with the refusal beside it.
    refused = choice.stop_details is not None and choice.stop_details.type == "refusal"
    stop = Stop.REFUSED if refused else _STOPS.get(choice.stop_reason, Stop.FINISHED)
    if stop == Stop.OVERFLOW and not usage and blames_max_tokens(without_echo(output.completion, request)):
        return Fault(Cause.REJECTED, 400, setting="max_tokens")
    if stop != Stop.FINISHED and not usage and wire and wire.error:
        # inspect-ai passes some errors off as replies, with the error's words as the text.
        return Reply("", stop, sent=sent)
    if stop == Stop.FINISHED and _broke_off(response):
        return Fault(Cause.BROKE_OFF, usage=usage)
    reasoning = (
        (part.summary if part.redacted else part.reasoning) or ""
        for part in choice.message.content_list
        if isinstance(part, ContentReasoning)
    )
    category = choice.stop_details.category if choice.stop_details and stop == Stop.REFUSED else None
    return Reply(
        text=encodable(output.completion),
        stop=stop,
        usage=usage,
        served_model=_printable(output.model),
        reasoning=encodable("\n".join(reasoning)),
        sent=sent,
        tail=tuple(map(_token, choice.logprobs.content[-_TAIL_TOKENS:])) if choice.logprobs else (),
        service_tier=_printable(response.get("service_tier")),
        # Only a code is kept, as a provider's sentences may quote the prompt.
        refusal=category if category and _CODE.fullmatch(category) else None,
        host=_printable(response.get("provider")),
        cost=_routers_cost(response) if is_routed else None,
    )


def _routers_cost(response: Mapping[str, Any]) -> float | None:
    """Returns what OpenRouter billed. With the user's own key for the host, that is a fee, and the host's is added."""
    usage = response.get("usage")
    if not isinstance(usage, Mapping):
        return None
    costs = [usage.get("cost")]
    if usage.get("is_byok"):
        details = usage.get("cost_details")
        costs.append(details.get("upstream_inference_cost") if isinstance(details, Mapping) else None)
    known = [float(cost) for cost in costs if isinstance(cost, int | float) and 0 <= cost < inf]
    return sum(known) if len(known) == len(costs) else None


def _printable(name: object) -> str | None:
    if not name or not isinstance(name, str):
        return None
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in name)


def _broke_off(response: Mapping[str, Any]) -> bool:
    """Returns whether a response ended before its reply did.

    Anthropic always says why a whole reply ended. Some other servers never do, so there only a failure counts.
    """
    if "stop_reason" in response:
        return response["stop_reason"] is None
    first: Mapping[str, Any] = next(iter(response.get("choices") or response.get("candidates") or ()), {})
    reason = first.get("finish_reason") or first.get("finishReason") or response.get("status")
    return bool(first.get("error") or _BROKE_OFF.search(str(reason)))


def _token(token: Logprob) -> Token:
    has_digit = any(character.isdigit() for character in token.token)
    alternatives = token.top_logprobs if has_digit and token.top_logprobs else []
    return Token(
        encodable(token.token), _merged_logprobs((encodable(other.token), other.logprob) for other in alternatives)
    )


def _merged_logprobs(logprobs: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Returns the log-probability of each spelling, as different tokens may be spelt alike."""
    totals: dict[str, float] = {}
    for text, logprob in logprobs:
        if isfinite(logprob):
            low, high = sorted((totals.get(text, float("-inf")), logprob))
            totals[text] = high + log(1 + exp(low - high))
    return totals


def _usage(usage: ModelUsage) -> Usage:
    cached, written = usage.input_tokens_cache_read or 0, usage.input_tokens_cache_write or 0
    tokens_in = max(0, usage.input_tokens + cached + written)
    if min(cached, written) < 0 or cached + written > tokens_in:
        cached = written = 0
    reasoning, tokens_out = max(0, usage.reasoning_tokens or 0), max(0, usage.output_tokens)
    # Some servers count reasoning apart from the completion. It is billed as output all the same.
    if reasoning > tokens_out:
        tokens_out += reasoning
    # A total that comes alone is priced as output, the costlier kind.
    if tokens_in or not tokens_out:
        tokens_out = max(tokens_out, usage.total_tokens - tokens_in)
    return Usage(tokens_in, cached, tokens_out, reasoning, written)


def _settings_in(body: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings that were really sent. Providers drop some silently, and add defaults of their own."""
    flat = {**body, **(body.get("generation_config") or {}), **(body.get("extra_body") or {})}
    return {name: value for name, value in flat.items() if value is not None and _SETTING.fullmatch(name)}
