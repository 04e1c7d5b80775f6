"""What a reply costs. An unknown price is None, never 0."""

from collections.abc import Iterable
from datetime import datetime

import genai_prices

from judgementbench.config import Prices
from judgementbench.records import SIMULATED_PREFIX, Model, Reply, Stop, Usage

_FREE = Prices(input=0, output=0)


class Tariff:
    """One model's prices: those in the configuration, or else the list that genai-prices ships."""

    def __init__(self, model: Model, configured: Prices | None) -> None:
        self._configured = configured or (_FREE if model.id.startswith(SIMULATED_PREFIX) else None)
        self._provider = model.provider.rpartition("/")[2]
        self._name = model.id.removeprefix(f"{model.provider}/")

    def cost_of(self, reply: Reply, time: datetime | None = None) -> float | None:
        if reply.usage is not None:
            return self.cost(reply.usage, time)
        # A prompt that was turned away is not billed. For any other reply, the provider did not say.
        return 0.0 if reply.stop in (Stop.OVERFLOW, Stop.REFUSED) else None

    def cost(self, usage: Usage, time: datetime | None = None) -> float | None:
        """US dollars for one request made at `time`, or now."""
        if prices := self._configured:
            cached_price = prices.input if prices.cached is None else prices.cached
            fresh = usage.input - usage.cached
            return (fresh * prices.input + usage.cached * cached_price + usage.output * prices.output) / 1e6
        tokens = genai_prices.Usage(
            input_tokens=usage.input, cache_read_tokens=usage.cached, output_tokens=usage.output
        )
        try:
            listed = genai_prices.calc_price(
                tokens, self._name, provider_id=self._provider, genai_request_timestamp=time
            )
        except (LookupError, ValueError):
            return None
        return float(listed.total_price)


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    parts = list(costs)
    return None if None in parts else sum(filter(None, parts))
