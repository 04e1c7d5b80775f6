"""Cells that scored different items, scored again on those they share.

A judge that skips the items it finds hard would otherwise be compared on an easier set.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil

import numpy as np

from judgementbench.analysis.graded_task import GradedTask, Mask
from judgementbench.core.records import Entry
from judgementbench.stats.metrics import Array, Metric

_BATCH_SIZE = 250_000
"""Item scores in one call: enough to spread its overhead, and few enough to bound its memory."""


@dataclass(frozen=True)
class TaskRescoring:
    entries: Mapping[Entry, int]
    """Each entry's row and column."""
    scores: Array
    """The row's score on the items that it shares with the column. NaN where the two scored the same items."""


@dataclass(frozen=True)
class SharedItemScores:
    by_task: Mapping[str, TaskRescoring] = field(default_factory=dict)
    """Only the tasks on which some cells differ."""

    @classmethod
    def of(cls, graded_tasks: Sequence[GradedTask], metric: Metric) -> "SharedItemScores":
        return cls({graded.task.id: table for graded in graded_tasks if (table := _rescored(graded, metric))})

    def among(self, entries: Sequence[Entry], tasks: Sequence[str]) -> Array:
        """Shape (entries, entries, tasks), laid out as `TaskRescoring.scores`."""
        scores = np.full((len(entries), len(entries), len(tasks)), np.nan)
        for column, task in enumerate(tasks):
            if table := self.by_task.get(task):
                here = [index for index, entry in enumerate(entries) if entry in table.entries]
                there = [table.entries[entries[index]] for index in here]
                scores[:, :, column][np.ix_(here, here)] = table.scores[np.ix_(there, there)]
        return scores


def _rescored(graded: GradedTask, metric: Metric) -> TaskRescoring | None:
    is_scored = ~np.isnan(graded.scores)
    if (is_scored == is_scored[:1]).all():
        return None
    item_sets, set_of_cell = np.unique(is_scored, axis=0, return_inverse=True)
    batches = np.array_split(item_sets, min(len(item_sets), ceil(len(item_sets) * is_scored.size / _BATCH_SIZE)))
    by_cell = np.hstack([_on_each_set(graded, metric, batch) for batch in batches])[:, set_of_cell]
    # An entry with repeats gets the mean over each of its cells against each of the other's.
    averaging = graded.averaging(list(graded.rows))
    differs = averaging @ (set_of_cell[:, None] != set_of_cell) @ averaging.T > 0
    scores = np.where(differs, averaging @ by_cell @ averaging.T, np.nan)
    return TaskRescoring({entry: index for index, entry in enumerate(graded.rows)}, scores)


def _on_each_set(graded: GradedTask, metric: Metric, item_sets: Mask) -> Array:
    """Shape (cells, sets): each cell's score on those of a set's items that it has."""
    rows = np.where(item_sets, graded.scores[:, None], np.nan).reshape(-1, item_sets.shape[1])
    return graded.gold.score(metric, rows).reshape(-1, len(item_sets))
