"""Where judges and gold disagree, item by item. All of it is private."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from judgementbench.analysis.graded_task import GradedTask
from judgementbench.core.phrases import ordinal
from judgementbench.core.records import Entry, Item
from judgementbench.stats.ceiling import item_means
from judgementbench.stats.metrics import Array, standardised

DISPUTED = 1.0
"""How far from gold every model must put an item, in standard deviations and on the same side."""
_DIGITS = 9
"""Means that agree to this many digits are tied."""


@dataclass(frozen=True)
class Place:
    """An item's rank in its task, where 1 is the best. Tied items share a range."""

    first: int
    last: int

    @property
    def middle(self) -> float:
        return (self.first + self.last) / 2

    def __contains__(self, other: "Place") -> bool:
        return self.first <= other.middle <= self.last

    def __str__(self) -> str:
        return ordinal(self.first) if self.first == self.last else f"tied {ordinal(self.first)}–{ordinal(self.last)}"


@dataclass(frozen=True)
class JudgedItem:
    task: str
    among: int
    """How many of its items have both gold and a score."""
    item: Item
    gold: float = field(repr=False)
    score: float
    """Of several entries, the mean of their standardised scores."""
    gap: float
    """The score minus gold, each standardised within the task."""
    gold_place: Place = field(repr=False)
    place: Place
    is_disputed_by_all: bool
    """It takes two entries or more."""

    @property
    def direction(self) -> Literal["too high", "too low"] | None:
        """None unless the ranks bear the gap out. Scores that are spread differently can have a gap at one rank."""
        if self.place in self.gold_place or self.gold_place in self.place:
            return None
        if (self.gold_place.middle - self.place.middle) * self.gap <= 0:
            return None
        return "too high" if self.gap > 0 else "too low"


def judged_items(graded: GradedTask, entries: Sequence[Entry]) -> list[JudgedItem]:
    """The items that have gold and a score from any of the entries, from the worst disagreement down."""
    rows = np.array([item_means(graded.scores[graded.rows[entry]]) for entry in entries if entry in graded.rows])
    if not len(rows):
        return []
    scored = np.flatnonzero(~np.isnan(rows).all(axis=0))
    rows, gold = rows[:, scored], graded.gold.values[scored]
    standard = np.array([_standardised_where(row, row) for row in rows])
    gaps = standard - [_standardised_where(gold, row) for row in rows]
    scores = rows[0] if len(entries) == 1 else item_means(standard)
    is_disputed = ((gaps >= DISPUTED).all(axis=0) | (gaps <= -DISPUTED).all(axis=0)) & (len(rows) > 1)
    items = {item.id: item for item in graded.task.items}
    columns = zip(
        (items[graded.gold.items[index]] for index in scored.tolist()),
        gold.tolist(),
        scores.tolist(),
        item_means(gaps).tolist(),
        _places(gold),
        _places(scores),
        is_disputed.tolist(),
        strict=True,
    )
    return worst_first([JudgedItem(graded.task.id, len(scored), *fields) for fields in columns])


def worst_first(items: Sequence[JudgedItem]) -> list[JudgedItem]:
    """By the size of the gap, with those that the judge ranks as gold does at the end."""
    return sorted(items, key=lambda judged: (judged.direction is None, -abs(judged.gap)))


def _standardised_where(values: Array, scores: Array) -> Array:
    """Over the items that have a score, and NaN for the rest."""
    present, result = ~np.isnan(scores), np.full(len(values), np.nan)
    result[present] = standardised(values[present])
    return result


def _places(values: Array) -> list[Place]:
    negated = -values.round(_DIGITS)
    ordered = np.sort(negated)
    firsts, lasts = ordered.searchsorted(negated, "left") + 1, ordered.searchsorted(negated, "right")
    return list(map(Place, firsts.tolist(), lasts.tolist()))
