"""Cells that scored different items, scored again on those they share.

A judge that skips the items it finds hard would otherwise be compared on an easier set.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from judgementbench.analysis.graded_task import GradedTask
from judgementbench.core.records import Entry
from judgementbench.stats.metrics import Array, Metric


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
    on_each_set = np.where(item_sets, graded.scores[:, None], np.nan).reshape(-1, is_scored.shape[1])
    by_cell = graded.gold.score(metric, on_each_set).reshape(len(is_scored), -1)[:, set_of_cell]
    # An entry with repeats gets the mean over each of its cells against each of the other's.
    averaging = np.zeros((len(graded.rows), len(graded.usable)))
    for index, rows in enumerate(graded.rows.values()):
        averaging[index, rows] = 1 / len(rows)
    differs = averaging @ (set_of_cell[:, None] != set_of_cell) @ averaging.T > 0
    scores = np.where(differs, averaging @ by_cell @ averaging.T, np.nan)
    return TaskRescoring({entry: index for index, entry in enumerate(graded.rows)}, scores)
