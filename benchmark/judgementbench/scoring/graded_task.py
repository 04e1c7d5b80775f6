"""A task with its gold and cells, from which every score and finding is worked out, and its noise ceiling."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from judgementbench.core.config import SuppliedCeiling
from judgementbench.core.hashing import digest, seed
from judgementbench.core.records import Entry, State, Task
from judgementbench.running.cells import Cell
from judgementbench.scaffolds.rounds import covers
from judgementbench.stats.ceiling import item_means, panel_size, perfect_judge, single_rater_reliability, split_half
from judgementbench.stats.censored import band_centres, censored_spearman, normal_bands
from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.stats.metrics import MIN_ITEMS, Array, Metric, agreements, is_constant, with_medians
from judgementbench.store.gold import Gold

EntryFilter = Callable[[Entry], bool]


@dataclass(frozen=True)
class GoldVector:
    """A task's gold, as arrays."""

    items: Sequence[str]
    values: Array
    bands: Array | None = None
    """The rank intervals as normal quantiles, where gold is known only as those. `values` then holds their centres."""

    @classmethod
    def of(cls, task: Task, grades: Gold) -> GoldVector:
        numbers = dict(sorted(grades.by_item(task).items()))
        ranks = {
            item: (settlement.rank_low, settlement.rank_high)
            for item, settlement in sorted(grades.settled.items())
            if settlement.rank_low and item in task.texts
        }
        if len(ranks) <= len(numbers):
            return cls(list(numbers), np.array(list(numbers.values()), dtype=float))
        bands = normal_bands(np.array(list(ranks.values()), dtype=float))
        return cls(list(ranks), band_centres(bands), bands)

    @property
    def problem(self) -> str | None:
        """The reason why nothing can be scored against this gold, if there is one."""
        if len(self.items) < MIN_ITEMS:
            return f"gold covers fewer than {MIN_ITEMS} items"
        return "gold is the same for every item" if is_constant(self.values) else None

    @property
    def fingerprint(self) -> str:
        return digest(self.items, np.round(self.values if self.bands is None else self.bands, 9).tolist())

    def align(self, scores: Iterable[Mapping[str, float]]) -> Array:
        """Returns the scores in gold's order, in shape (rows, items), with NaN where a row lacks an item."""
        rows = [[by_item.get(item, np.nan) for item in self.items] for by_item in scores]
        return np.array(rows, dtype=float).reshape(len(rows), len(self.items))

    def is_covered_by(self, scores: Mapping[str, float]) -> bool:
        count = len(scores.keys() & self.items)
        return count >= MIN_ITEMS and covers(count, len(self.items))

    def score(self, metric: Metric, rows: Array) -> Array:
        """Returns each aligned row's score. Rank intervals have a measure of their own, whatever the metric."""
        if self.bands is None:
            return agreements(metric, self.values, with_medians(rows))
        return np.array([interval.value for interval in self.censored(rows)])

    def censored(self, rows: Array) -> list[Interval]:
        if self.bands is None:
            return []
        return [censored_spearman(self.bands, row) for row in with_medians(rows)]


@dataclass(frozen=True)
class GradedTask:
    task: Task
    grades: Gold
    gold: GoldVector
    cells: Sequence[Cell]

    @cached_property
    def usable(self) -> list[Cell]:
        """The finished cells that score enough of the gold's items."""
        return [cell for cell in self.cells if cell.state == State.DONE and self.gold.is_covered_by(cell.scores)]

    @cached_property
    def scores(self) -> Array:
        """The item scores, of shape (usable cells, items)."""
        return self.gold.align(cell.scores for cell in self.usable)

    @cached_property
    def rows(self) -> dict[Entry, list[int]]:
        """The places of each entry's repeats in `usable`."""
        rows = defaultdict(list)
        for index, cell in enumerate(self.usable):
            rows[cell.entry].append(index)
        return dict(rows)

    @cached_property
    def first_grades(self) -> Array:
        """The grades before discussion, of shape (raters, items), with NaN where a rater skipped an item."""
        return self.gold.align(by_item for _, by_item in sorted(self.grades.grades.items()))

    @cached_property
    def unselected_grades(self) -> Array:
        """The part of `first_grades` from which raters' agreement can be measured."""
        return self.gold.align(by_item for _, by_item in sorted(self.grades.unselected_grades().items()))

    def mean_scores(self, entries: Sequence[Entry]) -> Array:
        """Returns each entry's item scores, averaged over its repeats, in shape (entries, items)."""
        return np.array([item_means(self.scores[self.rows[entry]]) for entry in entries])

    def averaging(self, entries: Sequence[Entry]) -> Array:
        """Returns the weights that give each entry's mean over its repeats, in shape (entries, usable cells)."""
        weights = np.zeros((len(entries), len(self.usable)))
        for index, entry in enumerate(entries):
            weights[index, self.rows[entry]] = 1 / len(self.rows[entry])
        return weights

    def with_only(self, include: EntryFilter) -> GradedTask:
        included = set(filter(include, {cell.entry for cell in self.cells}))
        return replace(self, cells=[cell for cell in self.cells if cell.entry in included])

    def cells_of(self, entry: Entry) -> list[Cell]:
        return [self.usable[row] for row in self.rows.get(entry, ())]


Statistic = Callable[[GradedTask, Array], float | None]
"""A function of a task and of one cell's scores, in the order of its gold. A skipped item has the median score."""


def by_task(graded_tasks: Iterable[GradedTask], entry: Entry, statistic: Statistic) -> Array:
    """Returns a statistic of an entry's cells, averaged over repeats, for each task on which it is defined."""
    means = []
    for graded in graded_tasks:
        values = (statistic(graded, row) for row in with_medians(graded.scores[graded.rows.get(entry, [])]))
        if defined := [value for value in values if value is not None]:
            means.append(fmean(defined))
    return np.array(means)


@dataclass(frozen=True)
class TaskCeiling:
    split_half: float
    raters: int


@dataclass(frozen=True)
class Ceiling:
    split_half: float
    low: float | None = None
    high: float | None = None
    perfect_judge: float | None = None
    single_rater_reliability: float | None = None
    tasks: int = 0
    source: str | None = None
    """Where the ceiling comes from, if it was supplied and not measured here."""
    perfect_judge_low: float | None = None
    perfect_judge_high: float | None = None
    """With `perfect_judge_low`, a perfect judge's score at each end of the split-half interval."""


def task_ceiling(graded: GradedTask, metric: Metric) -> TaskCeiling | None:
    """Returns a task's ceiling from the grades before discussion, which makes raters agree and would inflate it."""
    value = split_half(graded.unselected_grades, metric, np.random.default_rng(seed("splits", graded.task.id)))
    return None if value is None else TaskCeiling(value, max(panel_size(graded.unselected_grades), 2))


def overall_ceiling(tasks: Sequence[TaskCeiling], supplied: SuppliedCeiling | None) -> Ceiling | None:
    if supplied:
        return Ceiling(supplied.split_half, source=supplied.source)
    if not tasks:
        return None
    mean = mean_interval(np.array([task.split_half for task in tasks]))
    panels = [task.raters for task in tasks]
    single = single_rater_reliability(mean.value, panels)
    ceiling = Ceiling(mean.value, mean.low, mean.high, None, single, len(tasks))
    # If the raters may not agree at all, a perfect judge could score anything from 0 up.
    if single is None or (mean.low is not None and mean.sign <= 0):
        return ceiling

    def perfect(split_half: float | None) -> float | None:
        return split_half and perfect_judge(single_rater_reliability(min(split_half, 1), panels) or 0, panels)

    return replace(
        ceiling,
        perfect_judge=perfect(mean.value),
        perfect_judge_low=perfect(mean.low),
        perfect_judge_high=perfect(mean.high),
    )
