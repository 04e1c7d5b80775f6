"""One request to one model, through inspect-ai's provider layer.

This calls `ModelAPI.generate`, the interface that every inspect-ai provider implements, and not
`Model.generate` above it. That wrapper adds retries, a cache, a transcript, a trace log and hooks:
each would either keep a task's text or compete with the runner's own policy.
"""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import yaml
from inspect_ai.model import (
    GenerateConfig,
    ModelInfo,
    get_model,
    get_model_info,
)
from rich.text import Text

from judgementbench.core.config import ModelConfig
from judgementbench.core.errors import InputError
from judgementbench.core.records import Cause, Fault, Model, Reply, Request, RequestOption, Stop
from judgementbench.providers import internals
from judgementbench.providers.charges import unless_truncated
from judgementbench.providers.error_report import report_of
from judgementbench.providers.faults import classify_error
from judgementbench.providers.ollama import OllamaContext
from judgementbench.providers.outputs import result_of
from judgementbench.providers.prices import Prices
from judgementbench.providers.settings import (
    dropped_settings,
    generate_config,
    messages_of,
    with_options,
    with_price_limit,
)
from judgementbench.store.journal import ModelDetails

_TIMEOUTS_IN_ALL = 10
_EXPLICIT_CACHE = {"mode": "explicit"}

# inspect-ai limits these to a number of output tokens that cuts off any reply that reasons.
_LOW_DEFAULT_PROVIDERS = ("together", "groq", "azureai", "cf", "cloudflare", "sagemaker")
_LOW_MAX_TOKENS, _AMPLE_MAX_TOKENS = 2048, 32_768


class ProviderClient:
    def __init__(self, model: Model, about: ModelConfig, *, timeout: float, is_capped: bool = False) -> None:
        """Raises InputError if the provider, its key or a setting is wanting. Nothing is sent yet.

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
            dropped = list(dropped_settings(self.api, self.config, model))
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
        self.dropped_settings = dropped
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

    async def ask(self, request: Request) -> Reply | Fault:
        """Send one request, once."""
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
    """inspect-ai gives the nearest model that it knows, whose name and date must not be published for another."""
    return internals.is_in_model_list(name) or _words(name.rpartition("/")[2]) == _words(info.model or "")


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", name.lower())


def _ample_max_tokens(info: ModelInfo | None) -> int:
    """The prompt and the reply share the context."""
    limits = [info.output_tokens, (info.context_length or 0) // 2] if info else []
    return max(_LOW_MAX_TOKENS, min([_AMPLE_MAX_TOKENS, *filter(None, limits)]))


def _full_length(info: ModelInfo | None) -> int:
    """The longest reply that the model can give, where that is known. It never depends on what is left of a cap."""
    if not info or not info.output_tokens:
        return _ample_max_tokens(info)
    return min(info.output_tokens, (info.context_length or 0) // 2 or info.output_tokens)


def _token_limit(config: GenerateConfig) -> int | None:
    """A limit in `extra_body` takes the place of ours, or stands beside it."""
    extra = (value for name, value in (config.extra_body or {}).items() if re.fullmatch(r"max_\w*tokens", name))
    return max((limit for limit in (config.max_tokens, *extra) if isinstance(limit, int)), default=None)
