"""What tokens cost. An unknown price is None, never 0."""

from datetime import UTC, datetime
from functools import cache

import genai_prices
from genai_prices.types import ModelInfo, Provider

from judgementbench.core.config import ConfiguredPrices
from judgementbench.core.estimates import total_cost
from judgementbench.core.kinds import ModelKind
from judgementbench.core.model_names import is_snapshot_suffix
from judgementbench.core.records import Model, Usage

PRICE_LIST_VERSION = genai_prices.__version__

_FREE = ConfiguredPrices(input=0, output=0)
_CACHE_WRITE_FACTOR = 1.25
_BATCH_FACTOR = 0.5
_TIER_SETTINGS = ("service_tier", "speed")
_STANDARD = ("default", "auto", "standard", "standard_only", "on_demand")


class Prices:
    """One model's prices: those in the configuration, or else the list that genai-prices ships."""

    def __init__(self, model: Model, configured: ConfiguredPrices | None) -> None:
        self._configured = configured or (_FREE if model.kind is ModelKind.SIMULATED else None)
        self._provider = model.provider.rpartition("/")[2]
        self._name = model.id.removeprefix(f"{model.provider}/")
        extra_body = model.settings.get("extra_body", {})
        self._asked_for = {name: str(extra_body[name]) for name in _TIER_SETTINGS if extra_body.get(name)}

    def batch_cost(self, usage: Usage, time: datetime | None = None) -> float | None:
        """At the listed batch rates. Otherwise half price, though a listed read of the cache is not always halved."""
        if self._configured:
            return _BATCH_FACTOR * _configured_cost(self._configured, usage)
        if (listed := self._listed_cost(usage, time, {"processing": "batch"})) is not None:
            return listed
        parts = (usage, Usage(input=usage.cached, cached=usage.cached))
        standard = total_cost(self._listed_cost(part, time, {}) for part in parts)
        return None if standard is None else _BATCH_FACTOR * standard

    def cost(self, usage: Usage, time: datetime | None = None, tier: str | None = None) -> float | None:
        """US dollars for one request made at `time`, or now, and served by `tier`, or by the one asked for."""
        if self._configured:
            return _configured_cost(self._configured, usage)
        tiers = self._asked_for | ({"service_tier": tier} if tier else {})
        return self._listed_cost(usage, time, {name: value for name, value in tiers.items() if value not in _STANDARD})

    def _listed_cost(self, usage: Usage, time: datetime | None, tiers: dict[str, str]) -> float | None:
        """None where genai-prices would give another model's price, or another tier's."""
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
    """The rates of a model that one provider lends to another are only the standard ones."""
    return any(model is own for own in provider.models) and any(
        variant.when.get(setting) == value and (variant.constraint is None or variant.constraint.active(time))
        for variant in model.price_variants or ()
    )
