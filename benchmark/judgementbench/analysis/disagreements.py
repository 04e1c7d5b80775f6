"""Where judges and gold part ways, item by item. All of it is private."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from judgementbench.analysis.graded_task import GradedTask
from judgementbench.core.records import Entry, Item
from judgementbench.scaffolds import Outcome
from judgementbench.stats.ceiling import item_means
from judgementbench.stats.metrics import Array, standardised

DISPUTED = 1.0
"""How far from gold every model must put an item, in standard deviations and on the same side."""


@dataclass(frozen=True)
class JudgedItem:
    item: Item
    gold: float
    score: float
    gap: float
    """The score minus gold, each standardised within the task."""


@dataclass(frozen=True)
class Reason:
    position: int
    """The number by which the reply knows the item."""
    excerpt: str = field(repr=False)
    reply: str = field(repr=False)


def judged(graded: GradedTask, entry: Entry) -> list[JudgedItem]:
    """The items that have both gold and the entry's score, best gold first."""
    if entry not in graded.rows:
        return []
    items, scores = {item.id: item for item in graded.task.items}, item_means(graded.scores[graded.rows[entry]])
    columns = zip(
        graded.gold.items, graded.gold.values.tolist(), scores.tolist(), _gaps(graded, entry).tolist(), strict=True
    )
    return sorted(
        (JudgedItem(items[item], *rest) for item, *rest in columns if not np.isnan(rest[1])),
        key=lambda each: -each.gold,
    )


def disputed_by_all(graded: GradedTask, entries: Sequence[Entry]) -> dict[str, float]:
    """Each such item, with its mean gap. It takes two entries or more."""
    gaps = np.array([_gaps(graded, entry) for entry in entries if entry in graded.rows])
    if len(gaps) < 2:
        return {}
    is_disputed = (gaps >= DISPUTED).all(axis=0) | (gaps <= -DISPUTED).all(axis=0)
    return {graded.gold.items[index]: float(gaps[:, index].mean()) for index in np.flatnonzero(is_disputed).tolist()}


def reason_for(item: str, history: Sequence[Outcome]) -> Reason | None:
    """The longest reply that saw the item, with the lines of it that name the item's number."""
    replies = [
        (f"{each.reply.reasoning}\n{each.reply.text}".strip(), each.call) for each in history if item in each.call.shown
    ]
    if not replies:
        return None
    reply, call = max(replies, key=lambda each: len(each[0]))
    position = call.shown.index(item) + 1
    names_it = re.compile(rf"\b(?:answer|idea|item|id)\W{{0,3}}{position}\b|^\W{{0,4}}{position}[.:)*]", re.IGNORECASE)
    return Reason(position, "\n".join(line for line in reply.splitlines() if names_it.search(line)), reply)


def _gaps(graded: GradedTask, entry: Entry) -> Array:
    gaps = item_means(graded.scores[graded.rows[entry]])
    present = ~np.isnan(gaps)
    gaps[present] = standardised(gaps[present]) - standardised(graded.gold.values[present])
    return gaps
