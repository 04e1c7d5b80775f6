"""Where the gap between two sides comes from: task by task, and item by item. All of it is private."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

import numpy as np
from scipy import stats

from judgementbench.analysis.comparison import Comparison
from judgementbench.analysis.contrasts import contrast, mean_of, minus
from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.results import Results
from judgementbench.core.records import Entry
from judgementbench.stats.ceiling import item_means
from judgementbench.stats.metrics import MIN_ITEMS, Array, standardised

NOTABLE = 0.5
"""How much nearer to gold, or further from it, an item must move to be listed, in standard deviations."""

Pair = tuple[Sequence[Entry], Sequence[Entry]]


@dataclass(frozen=True)
class TaskGap:
    task: str
    score_a: float
    score_b: float
    difference: float
    models: int
    """How many models' gaps it is the mean of, between two scaffolds. Otherwise 1."""


@dataclass(frozen=True)
class ItemChange:
    task: str
    item: str
    change: Literal["fixed", "broke"]
    """By a, against b."""
    closer_by: float
    """How much nearer to gold a puts it than b does, in standard deviations within the task."""
    items: int
    """How many the ranks are among. 1 is the best."""
    gold_rank: float = field(repr=False)
    rank_a: float
    rank_b: float
    text: str | None = field(default=None, repr=False)


def by_task(results: Results, compared: Comparison) -> list[TaskGap]:
    """From a's greatest lead to its greatest loss."""
    scores = defaultdict(list)
    for a, b in _pairs(compared):
        weights = mean_of(a, compared.gain_over), mean_of(b, compared.gain_over)
        paired = contrast(results, minus(*weights))
        for task, *both in zip(paired.tasks, *map(paired.under, weights), strict=True):
            scores[task].append(both)
    gaps = []
    for task, rows in scores.items():
        score_a, score_b = map(fmean, zip(*rows, strict=True))
        gaps.append(TaskGap(task, score_a, score_b, score_a - score_b, len(rows)))
    return sorted(gaps, key=lambda gap: -gap.difference)


def by_item(results: Results, compared: Comparison, *, reveal: bool) -> list[ItemChange]:
    """From the item that a most improves to the one that it most worsens."""
    changes = (change for graded in results.graded_tasks for change in _changes_in(graded, _pairs(compared), reveal))
    return sorted(changes, key=lambda change: -change.closer_by)


def _pairs(compared: Comparison) -> list[Pair]:
    """Between two scaffolds each model is paired with itself, and counts wherever it has both."""
    a, b = (side.entries for side in compared.sides)
    return [([first], [second]) for first, second in zip(a, b, strict=True)] if compared.by_model else [(a, b)]


def _changes_in(graded: GradedTask, pairs: Sequence[Pair], reveal: bool) -> Iterator[ItemChange]:
    complete = [(a, b) for a, b in pairs if all(entry in graded.rows for entry in (*a, *b))]
    if not complete:
        return
    sides = [_scores(graded, [entry for pair in complete for entry in pair[side]]) for side in (0, 1)]
    shared = np.flatnonzero(~np.isnan(np.vstack(sides)).any(axis=0))
    if len(shared) < MIN_ITEMS:
        return
    gold = standardised(graded.gold.values[shared])
    a, b = (np.array([standardised(row[shared]) for row in side]) for side in sides)
    closer_by = np.abs(b - gold).mean(axis=0) - np.abs(a - gold).mean(axis=0)
    ranks = np.column_stack([stats.rankdata(-values) for values in (gold, a.mean(axis=0), b.mean(axis=0))])
    for place in np.flatnonzero(np.abs(closer_by) >= NOTABLE):
        item, (gold_rank, rank_a, rank_b) = graded.gold.items[shared[place]], ranks[place].tolist()
        yield ItemChange(
            graded.task.id,
            item,
            "fixed" if closer_by[place] > 0 else "broke",
            float(closer_by[place]),
            len(shared),
            gold_rank,
            rank_a,
            rank_b,
            graded.task.texts[item] if reveal else None,
        )


def _scores(graded: GradedTask, entries: Sequence[Entry]) -> Array:
    """Shape (entries, items), averaged over repeats."""
    return np.array([item_means(graded.scores[graded.rows[entry]]) for entry in entries])
