"""Prices tokens, and works out what each request was billed.

An unknown price is None, never 0. Where the provider did not say, or said what cannot be so, a charge is estimated.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache

import genai_prices
from genai_prices.types import ModelInfo, Provider

from judgementbench.core.config import ConfiguredPrices
from judgementbench.core.hooks import ASSUMED_OUTPUT_PER_ITEM, total_cost
from judgementbench.core.names import ModelKind, is_snapshot_suffix
from judgementbench.core.phrases import money
from judgementbench.core.records import Model, Reply, Size, Stop, Usage
from judgementbench.core.results import JSON_AS_TOKENS
from judgementbench.store.journal_records import Attempt, Route

PRICE_LIST_VERSION = genai_prices.__version__

_FREE = ConfiguredPrices(input=0, output=0)
_CACHE_WRITE_FACTOR = 1.25
_BATCH_FACTOR = 0.5
_TIER_SETTINGS = ("service_tier", "speed")
_STANDARD = ("default", "auto", "standard", "standard_only", "on_demand")

_MOST_BYTES_PER_TOKEN = 50
_FEW_TOKENS, _FITS_ANY_CONTEXT = 16, 128
BYTES_PER_TOKEN = 4


class Prices:
    """One model's prices: those in the configuration, or else the list that genai-prices ships."""

    def __init__(self, model: Model, configured: ConfiguredPrices | None) -> None:
        self._configured = configured or (_FREE if model.kind is ModelKind.SIMULATED else None)
        self._provider = model.provider.rpartition("/")[2]
        self._name = model.id.removeprefix(f"{model.provider}/")
        extra_body = model.settings.get("extra_body", {})
        self._asked_for = {name: str(extra_body[name]) for name in _TIER_SETTINGS if extra_body.get(name)}

    def batch_cost(self, usage: Usage, time: datetime | None = None) -> float | None:
        """Returns the cost at the listed batch rates, or else half price, with a listed read of the cache in full."""
        if self._configured:
            return _BATCH_FACTOR * _configured_cost(self._configured, usage)
        if (listed := self._listed_cost(usage, time, {"processing": "batch"})) is not None:
            return listed
        parts = (usage, Usage(input=usage.cached, cached=usage.cached))
        standard = total_cost(self._listed_cost(part, time, {}) for part in parts)
        return None if standard is None else _BATCH_FACTOR * standard

    def cost(self, usage: Usage, time: datetime | None = None, tier: str | None = None) -> float | None:
        """Returns the US dollars for one request made at `time`, or now, and served by `tier` or the one asked for."""
        if self._configured:
            return _configured_cost(self._configured, usage)
        tiers = self._asked_for | ({"service_tier": tier} if tier else {})
        return self._listed_cost(usage, time, {name: value for name, value in tiers.items() if value not in _STANDARD})

    def _listed_cost(self, usage: Usage, time: datetime | None, tiers: dict[str, str]) -> float | None:
        """Returns the listed cost, or None where genai-prices would give another model's price, or another tier's."""
        if (listing := _listing(self._provider, self._name)) is None:
            return None
        provider, model = listing
        time = time or datetime.now(UTC)
        if not all(_has_rates(provider, model, time, name, value) for name, value in tiers.items()):
            return None
        tokens = genai_prices.Usage(
            input_tokens=usage.input,
            cache_read_tokens=usage.cached,
            cache_write_tokens=usage.cache_write,
            output_tokens=usage.output,
        )
        try:
            listed = model.calc_price(tokens, provider, genai_request_timestamp=time, price_context=tiers)
        except ValueError:
            return None
        return float(listed.total_price)


def _configured_cost(prices: ConfiguredPrices, usage: Usage) -> float:
    cached_price = prices.input if prices.cached is None else prices.cached
    fresh = usage.input - usage.cached + (_CACHE_WRITE_FACTOR - 1) * usage.cache_write
    return (fresh * prices.input + usage.cached * cached_price + usage.output * prices.output) / 1e6


@cache
def _listing(provider: str, name: str) -> tuple[Provider, ModelInfo] | None:
    try:
        found = genai_prices.calc_price(genai_prices.Usage(input_tokens=0), name, provider_id=provider)
    except (LookupError, ValueError):
        return None
    model, name = found.model, name.lower()
    # Many listings take any name that starts with theirs, as a later model's may.
    if name != model.id.lower() and model.is_match(f"{name}-unheard-of"):
        own = next((name[:end] for end in range(len(name)) if model.is_match(name[:end])), name).rstrip("-@")
        if not is_snapshot_suffix(name.removeprefix(own)):
            return None
    return found.provider, model


def _has_rates(provider: Provider, model: ModelInfo, time: datetime, setting: str, value: str) -> bool:
    """Returns whether a tier's rates are listed. A model that one provider lends to another has only standard ones."""
    return any(model is own for own in provider.models) and any(
        variant.when.get(setting) == value and (variant.constraint is None or variant.constraint.active(time))
        for variant in model.price_variants or ()
    )


@dataclass(frozen=True)
class Rates:
    """The tokens that a request draws, for its size."""

    input_per_byte: float = 1 / BYTES_PER_TOKEN
    output_per_item: float = ASSUMED_OUTPUT_PER_ITEM
    measured: bool = False
    longest_reply: int = 0
    """The tokens in the longest of all the model's replies."""

    def usage(self, size: Size) -> Usage:
        return Usage(input=round(size.bytes * self.input_per_byte), output=round(size.items * self.output_per_item))


@dataclass(frozen=True)
class Charge:
    """The tokens and cost of one request, or the sum for many. A cost is None if the price is unknown."""

    usage: Usage = field(default_factory=Usage, metadata=JSON_AS_TOKENS)
    """The usage, as far as the provider reported it."""
    cost: float | None = 0.0
    """The cost, with estimates included."""
    estimated_cost: float | None = 0.0
    estimated_requests: int = 0

    @property
    def cost_in_words(self) -> str:
        return f"about {money(self.cost)}" if self.estimated_cost and self.cost else money(self.cost)

    def __add__(self, other: Charge) -> Charge:
        return Charge(
            self.usage + other.usage,
            total_cost([self.cost, other.cost]),
            total_cost([self.estimated_cost, other.estimated_cost]),
            self.estimated_requests + other.estimated_requests,
        )


def charge_for(attempt: Attempt, prices: Prices) -> Charge:
    def cost_of(usage: Usage) -> float | None:
        if attempt.route is Route.BATCH:
            return prices.batch_cost(usage, attempt.time)
        return prices.cost(usage, attempt.time, attempt.reply.service_tier if attempt.reply else None)

    may_be_billed = is_answer(attempt.reply) if attempt.reply else attempt.fault and attempt.fault.may_be_billed
    if not may_be_billed:
        return Charge()
    reported = credible_usage(attempt)
    if attempt.reply and attempt.reply.cost is not None:
        return Charge(reported, attempt.reply.cost)
    if is_whole(reported, attempt.reply):
        return Charge(reported, cost_of(reported))
    expected = attempt.expected or Rates().usage(attempt.size)
    likely = reported if reported.input else replace(reported, input=expected.input, cache_write=expected.cache_write)
    if not (attempt.reply and reported.output):
        written = _written_bytes(attempt.reply) // BYTES_PER_TOKEN
        likely = replace(likely, output=max(reported.output, written, expected.output))
    cost = cost_of(likely)
    return Charge(reported, cost, estimated_cost=cost, estimated_requests=1)


def credible_usage(attempt: Attempt) -> Usage:
    """Returns the reported usage, with 0 for a count that is far too low for the text, as 0 and -1 are."""
    result = attempt.reply or attempt.fault
    usage = (result and result.usage) or Usage()
    if usage.input <= attempt.size.bytes // _MOST_BYTES_PER_TOKEN:
        usage = replace(usage, input=0, cached=0, cache_write=0)
    if usage.output <= _written_bytes(attempt.reply) // _MOST_BYTES_PER_TOKEN:
        usage = replace(usage, output=0, reasoning=0)
    return usage


def unless_truncated(reply: Reply, least_input: int) -> Reply:
    """Returns the reply, as an overflow if it reports too few input tokens for the model to have read its prompt.

    Some servers give a stand-in for the count. So 0 and 1 show nothing, nor do a few for a short prompt.
    """
    stand_in = _FEW_TOKENS if least_input < _FITS_ANY_CONTEXT else 1
    is_truncated = reply.usage is not None and stand_in < reply.usage.input < least_input
    return replace(reply, stop=Stop.OVERFLOW) if is_truncated else reply


def is_whole(usage: Usage, reply: Reply | None) -> bool:
    """Returns whether credible usage covers all of a request. A reply that broke off may have been billed for more."""
    if reply is None or not usage.input:
        return False
    return usage.output > 0 or _is_turned_away(reply)


def is_answer(reply: Reply) -> bool:
    """Returns whether the model saw the prompt, which may have been turned away before that, as for its length."""
    return reply.usage is not None or not _is_turned_away(reply)


def _is_turned_away(reply: Reply) -> bool:
    return reply.stop in (Stop.OVERFLOW, Stop.FLAGGED, Stop.REFUSED) and not reply.text


def _written_bytes(reply: Reply | None) -> int:
    return len((reply.reasoning + reply.text).encode(errors="replace")) if reply else 0
