"""What missing calls would take."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from judgementbench.core.records import Entry, Usage
from judgementbench.core.result import JSON_AS_TOKENS, JSON_INLINE, NOT_IN_JSON, Result

ASSUMED_OUTPUT_PER_ITEM = 150
"""The tokens of reply that an estimate assumes for each item shown, until the model has given some."""


@dataclass(frozen=True)
class EntryEstimate:
    """The calls that one entry lacks. A call that entries share is counted for the first."""

    entry: Entry = field(metadata=JSON_INLINE)
    calls: int
    usage: Usage = field(metadata=JSON_AS_TOKENS)
    cost: float | None
    batch: bool
    """Whether the cost is at batch prices."""
    measured: bool
    """Whether the tokens come from earlier replies, and are not assumed."""
    is_billed: bool = field(metadata=NOT_IN_JSON)
    """False for a simulated judge, whose prices, if it was given any, are invented."""


@dataclass(frozen=True)
class Estimate(Result):
    """What the missing calls would take. It foresees no re-ask."""

    calls: int
    usage: Usage = field(metadata=JSON_AS_TOKENS)
    cost: float | None
    """None if a price is unknown."""
    entries: Sequence[EntryEstimate]

    @classmethod
    def of(cls, entries: Sequence[EntryEstimate]) -> Estimate:
        return cls(
            calls=sum(entry.calls for entry in entries),
            usage=sum((entry.usage for entry in entries), Usage()),
            cost=total_cost(entry.cost for entry in entries),
            entries=entries,
        )

    @property
    def may_be_billed(self) -> bool:
        """False if all the calls are free, or for simulated judges."""
        return any(entry.is_billed and entry.cost != 0 for entry in self.entries)


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    parts = list(costs)
    return None if None in parts else sum(filter(None, parts))
