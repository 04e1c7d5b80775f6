"""What a request was billed. Where the provider did not say, or said what cannot be so, it is estimated."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from judgementbench.core.estimates import ASSUMED_OUTPUT_PER_ITEM, total_cost
from judgementbench.core.phrases import money
from judgementbench.core.records import Reply, Size, Stop, Usage
from judgementbench.core.result import JSON_AS_TOKENS
from judgementbench.providers.prices import Prices
from judgementbench.store.journal import Attempt, Route

_MOST_BYTES_PER_TOKEN = 50
_FEW_TOKENS, _FITS_ANY_CONTEXT = 16, 128
BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Rates:
    """The tokens that a request draws, for its size."""

    input_per_byte: float = 1 / BYTES_PER_TOKEN
    output_per_item: float = ASSUMED_OUTPUT_PER_ITEM
    measured: bool = False
    longest_reply: int = 0
    """In tokens, of all that the model has given."""

    def usage(self, size: Size) -> Usage:
        return Usage(input=round(size.bytes * self.input_per_byte), output=round(size.items * self.output_per_item))


@dataclass(frozen=True)
class Charge:
    """For one request, or the sum for many. A cost is None if the price is unknown."""

    usage: Usage = field(default_factory=Usage, metadata=JSON_AS_TOKENS)
    """As far as the provider reported it."""
    cost: float | None = 0.0
    """Estimates included."""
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

    if not _may_be_billed(attempt):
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
    """The reported usage, with 0 for a count that is far too low for the text, as 0 and -1 are."""
    result = attempt.reply or attempt.fault
    usage = (result and result.usage) or Usage()
    if usage.input <= attempt.size.bytes // _MOST_BYTES_PER_TOKEN:
        usage = replace(usage, input=0, cached=0, cache_write=0)
    if usage.output <= _written_bytes(attempt.reply) // _MOST_BYTES_PER_TOKEN:
        usage = replace(usage, output=0, reasoning=0)
    return usage


def unless_truncated(reply: Reply, least_input: int) -> Reply:
    """The reply, as an overflow if it reports too few input tokens for the model to have read its prompt.

    Some servers give a stand-in for the count. So 0 and 1 show nothing, nor do a few for a short prompt.
    """
    stand_in = _FEW_TOKENS if least_input < _FITS_ANY_CONTEXT else 1
    is_truncated = reply.usage is not None and stand_in < reply.usage.input < least_input
    return replace(reply, stop=Stop.OVERFLOW) if is_truncated else reply


def is_whole(usage: Usage, reply: Reply | None) -> bool:
    """Whether credible usage covers all of a request. A reply that broke off may have been billed for more."""
    if reply is None or not usage.input:
        return False
    return usage.output > 0 or _is_turned_away(reply)


def _may_be_billed(attempt: Attempt) -> bool:
    reply = attempt.reply
    if reply is None:
        return bool(attempt.fault and attempt.fault.may_be_billed)
    return is_answer(reply)


def is_answer(reply: Reply) -> bool:
    """False for a prompt that was turned away before the model saw it, as for its length."""
    return reply.usage is not None or not _is_turned_away(reply)


def _is_turned_away(reply: Reply) -> bool:
    return reply.stop in (Stop.OVERFLOW, Stop.FLAGGED, Stop.REFUSED) and not reply.text


def _written_bytes(reply: Reply | None) -> int:
    return len((reply.reasoning + reply.text).encode(errors="replace")) if reply else 0
