"""Finds the items on which judges and gold disagree, and sets them beside their grades and replies.

All of it is private.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import sqrt
from typing import Literal

import numpy as np
import pandas as pd

from judgementbench.core.arguments import EntryNames, Names, checked, entry_names
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import ordinal
from judgementbench.core.records import Entry, Item, Reply, SplitChoice
from judgementbench.running.cell_reader import CellReader, Transcript
from judgementbench.scoring.entry_sets import find_entry
from judgementbench.scoring.findings.finding import best_of_each_model
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.scoring.results import scored
from judgementbench.scoring.view import Leaderboard
from judgementbench.stats.ceiling import item_means
from judgementbench.stats.metrics import Array, standardised
from judgementbench.store.session import Session, open_vault

DISPUTED = 1.0
"""How far from gold every model must put an item, in standard deviations and on the same side."""
_DIGITS = 9
"""Means that agree to this many digits are tied."""

_COLUMNS = [
    "entry", "task", "item", "score", "gold", "gap", "prompt", "text", "generator", "grades", "comments", "replies",
]  # fmt: skip


@dataclass(frozen=True)
class Place:
    """An item's rank in its task, where 1 is the best. Tied items share a range."""

    first: int
    last: int
    is_interval: bool = False
    """Whether the rank is only known to lie in the range."""

    @property
    def middle(self) -> float:
        return (self.first + self.last) / 2

    def agrees_with(self, other: "Place") -> bool:
        if self.is_interval or other.is_interval:
            return self.first <= other.last and other.first <= self.last
        return self.first <= other.middle <= self.last or other.first <= self.middle <= other.last

    def __str__(self) -> str:
        first, last = ordinal(self.first), ordinal(self.last)
        if self.first == self.last:
            return first
        return f"from {first} to {last}" if self.is_interval else f"tied {first}–{last}"


@dataclass(frozen=True)
class JudgedItem:
    task: str
    among: int
    """How many of the task's items have both gold and a score."""
    item: Item
    gold: float = field(repr=False)
    """The item's gold. If `gold_place` is an interval, it is that interval's centre as a normal quantile."""
    score: float
    """The entry's score or, for several entries, the mean of their standardised scores."""
    gap: float
    """The score minus gold, each standardised within the task."""
    gold_place: Place = field(repr=False)
    place: Place
    far_off: int
    """How many entries scored the item, if all put it far from gold and on the same side. Otherwise 0."""

    @property
    def disagreement(self) -> float:
        """The smaller of the gaps in score and in rank, in standard deviations; or 0 if they differ in direction.

        Scores that are spread differently can have a gap at one rank, and close scores can be many ranks apart.
        """
        rank_gap = (self.gold_place.middle - self.place.middle) * sqrt(12) / self.among
        if rank_gap * self.gap <= 0 or self.place.agrees_with(self.gold_place):
            return 0
        return min(abs(self.gap), abs(rank_gap))

    @property
    def direction(self) -> Literal["too high", "too low"] | None:
        if not self.disagreement:
            return None
        return "too high" if self.gap > 0 else "too low"

    @property
    def is_disputed_by_all(self) -> bool:
        return self.far_off > 1 and self.disagreement > 0


@dataclass(frozen=True)
class ItemReply:
    """A reply that counted, to a call that showed the item."""

    text: str = field(repr=False)
    reasoning: str = field(repr=False)
    position: int
    """The number by which the reply knows the item."""
    shown: tuple[str, ...] = field(repr=False)
    repeat: int
    pass_: int
    step: str


def best_entries(board: Leaderboard) -> tuple[Entry, ...]:
    """Returns each model's best entry, best first. Blends are left out."""
    return tuple(row.entry for row in best_of_each_model(board) if not row.entry.is_blend)


def judged_items(graded: GradedTask, entries: Sequence[Entry]) -> list[JudgedItem]:
    """Returns the items that have gold and a score from any of the entries, from the worst disagreement down."""
    rows = graded.mean_scores([entry for entry in entries if entry in graded.rows])
    if not len(rows):
        return []
    scored = np.flatnonzero(~np.isnan(rows).all(axis=0))
    rows, gold = rows[:, scored], graded.gold.values[scored]
    standard = np.array([_standardised_where(row, row) for row in rows])
    gaps = standard - [_standardised_where(gold, row) for row in rows]
    scores = rows[0] if len(entries) == 1 else item_means(standard)
    is_far_off = (np.nanmin(gaps, axis=0) >= DISPUTED) | (np.nanmax(gaps, axis=0) <= -DISPUTED)
    by_id = {item.id: item for item in graded.task.items}
    items = [by_id[graded.gold.items[index]] for index in scored.tolist()]
    columns = zip(
        items,
        gold.tolist(),
        scores.tolist(),
        item_means(gaps).tolist(),
        _places(gold) if graded.gold.bands is None else [_interval(graded, item) for item in items],
        _places(scores),
        (is_far_off * (~np.isnan(rows)).sum(axis=0)).tolist(),
        strict=True,
    )
    return worst_first([JudgedItem(graded.task.id, len(scored), *fields) for fields in columns])


def judged_item(graded: GradedTask, entry: Entry, item: str) -> JudgedItem | None:
    return next((judged for judged in judged_items(graded, [entry]) if judged.item.id == item), None)


def worst_first(items: Sequence[JudgedItem]) -> list[JudgedItem]:
    return sorted(items, key=lambda judged: (-judged.disagreement, -abs(judged.gap)))


def _interval(graded: GradedTask, item: Item) -> Place:
    settled = graded.grades.settlement(item.id)
    return Place(settled.rank_low or 1, settled.rank_high or len(graded.gold.items), is_interval=True)


def _standardised_where(values: Array, scores: Array) -> Array:
    """Standardises `values` over the items that have a score, and gives NaN for the rest."""
    present, result = ~np.isnan(scores), np.full(len(values), np.nan)
    result[present] = standardised(values[present])
    return result


def _places(values: Array) -> list[Place]:
    negated = -values.round(_DIGITS)
    ordered = np.sort(negated)
    firsts, lasts = ordered.searchsorted(negated, "left") + 1, ordered.searchsorted(negated, "right")
    return list(map(Place, firsts.tolist(), lasts.tolist()))


@checked
def reveal_items(
    session: Session, /, entries: EntryNames, *, tasks: Names | None = None, split: SplitChoice = "dev"
) -> pd.DataFrame:
    """Returns a row for each entry and each item that has both its score and gold. **It holds private text.**

    `score` is the mean over repeats. `gap` is the score minus gold, each standardised within the task. `grades` and
    `comments` are by rater. `replies` is empty for a control, a blend or imported scores.
    """
    if not (names := entry_names(entries)):
        raise InputError("Name at least one entry.")
    vault = open_vault(session)
    results = scored(session, vault, tasks, split, "compressed", purpose="reveal_items")
    chosen = list(dict.fromkeys(find_entry(results, name) for name in names))
    reader = CellReader(vault)
    rows: list[tuple[object, ...]] = []
    for entry, by_task in reader.transcripts([graded.task for graded in results.graded_tasks], chosen).items():
        for graded in results.graded_tasks:
            replies = _replies_by_item(by_task.get(graded.task.id, ()), reader.replies(graded.task, entry))
            rows += _rows(graded, entry, replies)
    return pd.DataFrame(rows, columns=_COLUMNS)


def _replies_by_item(transcripts: Sequence[Transcript], replies: Mapping[str, Reply]) -> dict[str, list[ItemReply]]:
    by_item = defaultdict(list)
    for call in (call for transcript in transcripts for call in transcript.calls):
        reply = replies[call.attempt]
        for position, item in enumerate(call.shown, 1):
            by_item[item].append(
                ItemReply(
                    reply.text, reply.reasoning, position, call.shown, call.draw.repeat, call.draw.pass_, call.step
                )
            )
    return by_item


def _rows(graded: GradedTask, entry: Entry, replies: Mapping[str, list[ItemReply]]) -> Iterator[tuple[object, ...]]:
    task, gold = graded.task, graded.grades
    for judged in sorted(judged_items(graded, [entry]), key=lambda judged: (-judged.gold, judged.item.id)):
        item = judged.item
        grades = {rater: given[item.id] for rater, given in gold.grades.items() if item.id in given}
        yield (
            *(str(entry), task.id, item.id, judged.score, judged.gold, judged.gap),
            *(task.prompt, item.text, item.generator, grades, gold.comments_on(item.id), replies.get(item.id, [])),
        )
