"""Where judges and gold disagree, item by item. All of it is private."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from judgementbench.analysis.graded_task import GradedTask
from judgementbench.cells.transcripts import AnsweredCall
from judgementbench.core.records import Entry, Item, Reply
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


def judged_items(graded: GradedTask, entry: Entry) -> list[JudgedItem]:
    """The items that have both gold and the entry's score, best gold first."""
    if entry not in graded.rows:
        return []
    items, scores = {item.id: item for item in graded.task.items}, item_means(graded.scores[graded.rows[entry]])
    columns = zip(
        graded.gold.items, graded.gold.values.tolist(), scores.tolist(), _gaps(graded, entry).tolist(), strict=True
    )
    return sorted(
        (JudgedItem(items[item], *rest) for item, *rest in columns if not np.isnan(rest[1])),
        key=lambda judged: -judged.gold,
    )


def disputed_by_all(graded: GradedTask, entries: Sequence[Entry]) -> dict[str, float]:
    """Each such item, with its mean gap. It takes two entries or more."""
    gaps = np.array([_gaps(graded, entry) for entry in entries if entry in graded.rows])
    if len(gaps) < 2:
        return {}
    is_disputed = (gaps >= DISPUTED).all(axis=0) | (gaps <= -DISPUTED).all(axis=0)
    return {graded.gold.items[index]: float(gaps[:, index].mean()) for index in np.flatnonzero(is_disputed).tolist()}


def reason_for(item: str, calls: Sequence[AnsweredCall], replies: Mapping[str, Reply]) -> Reason | None:
    """The longest reply that saw the item, with the lines of it that name the item's number."""
    texts = {
        call: f"{replies[call.attempt].reasoning}\n{replies[call.attempt].text}".strip()
        for call in calls
        if item in call.shown
    }
    if not texts:
        return None
    call, text = max(texts.items(), key=lambda pair: len(pair[1]))
    position = call.shown.index(item) + 1
    names_it = re.compile(rf"\b(?:answer|idea|item|id)\W{{0,3}}{position}\b|^\W{{0,4}}{position}[.:)*]", re.IGNORECASE)
    return Reason(position, "\n".join(line for line in text.splitlines() if names_it.search(line)), text)


def _gaps(graded: GradedTask, entry: Entry) -> Array:
    gaps = item_means(graded.scores[graded.rows[entry]])
    present = ~np.isnan(gaps)
    gaps[present] = standardised(gaps[present]) - standardised(graded.gold.values[present])
    return gaps
