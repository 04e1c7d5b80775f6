"""Forecasts what a benchmark of another size could detect, from the noise in this one."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from itertools import combinations
from statistics import fmean, harmonic_mean

import numpy as np

from judgementbench.core.errors import InputError
from judgementbench.core.hashing import seed
from judgementbench.core.records import Entry
from judgementbench.scoring.contrasts import contrast, mean_of, minus
from judgementbench.scoring.graded_task import GradedTask, overall_ceiling
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import small_task_remark
from judgementbench.stats.ceiling import panel_size, perfect_judge
from judgementbench.stats.intervals import ROUNDING, leave_one_out
from judgementbench.stats.metrics import MIN_ITEMS, Array, Metric, agreements, standardised, with_medians
from judgementbench.stats.power import MIN_TASKS, NoiseModel, detectable_gap, item_noise_with_better_gold, tasks_needed

_SPLITS = 20
_MIN_TO_HALVE = 2 * MIN_ITEMS


@dataclass(frozen=True)
class Design:
    tasks: int
    items: float
    """The items in each task. For tasks of unequal size it is the harmonic mean, which gives the same noise."""
    panels: Sequence[int]
    """The number of raters of each task. Empty if their agreement is unknown."""


@dataclass(frozen=True)
class Forecast:
    """What one design could detect, in today's units of score. Each `low` and `high` bounds a 90% range."""

    tasks: int
    items: int
    raters: int | None
    sd: float
    """The standard deviation of the difference on one task."""
    detectable_gap: float
    detectable_low: float
    detectable_high: float
    tasks_needed: int | None
    """The tasks needed to show the chosen gap with these items and raters, or None if that is over 100,000."""
    tasks_needed_low: int | None
    tasks_needed_high: int | None


@dataclass(frozen=True)
class Forecaster:
    now: Design
    noise: NoiseModel
    single_rater_reliability: float | None
    mean_score: float
    between_judges: float
    small_task_remark: str | None

    @classmethod
    def fit(cls, results: Results, sides: Sequence[Sequence[Entry]]) -> "Forecaster | str":
        """Fits the noise in the gap between two of `sides`, each counted by its entries' mean, or says why not."""
        entries = [entry for side in sides for entry in side]
        graded_tasks = [graded for graded in results.graded_tasks if all(entry in graded.rows for entry in entries)]
        if len(graded_tasks) < MIN_TASKS:
            return (
                f"A plan needs {MIN_TASKS} tasks that all its entries have, and they have {len(graded_tasks)}. "
                "See `jb status`."
            )
        tasks = [graded.task.id for graded in graded_tasks]
        shared = results.on_tasks(tasks)
        gaps = np.column_stack(
            [contrast(shared, minus(*map(mean_of, pair))).by_task for pair in combinations(sides, 2)]
        )
        if leave_one_out(lambda part: part.var(axis=0).mean(), gaps).min() < ROUNDING:
            return "These entries' gaps hardly vary between tasks, so there is no noise to plan from."
        scores = [_whole_and_halves(graded, sides, results.measure) for graded in graded_tasks]
        cells, halves = map(np.array, zip(*scores, strict=True))
        noise = NoiseModel.fit(gaps, cells, halves)
        ceiling = overall_ceiling([results.ceilings[task] for task in tasks if task in results.ceilings], None)
        single = ceiling.single_rater_reliability if ceiling and noise.share_from_items else None
        return cls(
            Design(
                len(tasks),
                harmonic_mean([len(graded.gold.items) for graded in graded_tasks]),
                [max(panel_size(graded.unselected_grades), 1) for graded in graded_tasks] if single else [],
            ),
            noise,
            single,
            float(cells.mean()),
            fmean(_between_judges(graded, entries) for graded in graded_tasks),
            small_task_remark(results, tasks, (gaps - gaps.mean(axis=0)).T),
        )

    def design(self, tasks: int | None, items: int | None, raters: int | None) -> Design:
        """Returns today's design, changed to whichever sizes are given."""
        if (items or raters) and not self.noise.share_from_items:
            raise InputError(f"Planning for items or raters needs {MIN_TASKS} tasks of {_MIN_TO_HALVE} items or more.")
        if raters and not self.now.panels:
            raise InputError("Planning for raters needs tasks with two raters or more, who agree at least a little.")
        return Design(tasks or self.now.tasks, items or self.now.items, [raters] if raters else self.now.panels)

    def forecast(self, design: Design, gap: float) -> Forecast:
        item_noise = self.now.items / design.items
        if single := self.single_rater_reliability:
            widening = perfect_judge(single, design.panels) / perfect_judge(single, self.now.panels)
            item_noise *= item_noise_with_better_gold(widening, self.mean_score, self.between_judges)
        spread, low, high = astuple(self.noise.spread(item_noise))
        return Forecast(
            tasks=design.tasks,
            items=round(design.items),
            raters=round(fmean(design.panels)) if design.panels else None,
            sd=spread,
            detectable_gap=detectable_gap(design.tasks, spread),
            detectable_low=detectable_gap(design.tasks, low),
            detectable_high=detectable_gap(design.tasks, high),
            tasks_needed=tasks_needed(gap, spread),
            tasks_needed_low=tasks_needed(gap, low),
            tasks_needed_high=tasks_needed(gap, high),
        )

    def doubled(self, design: Design, gap: float) -> dict[str, Forecast]:
        """Returns the forecasts with twice the tasks, items or raters. Each takes twice the grades."""
        designs = {"tasks": replace(design, tasks=2 * design.tasks)}
        if self.noise.share_from_items:
            designs["items"] = replace(design, items=2 * design.items)
        if design.panels:
            designs["raters"] = replace(design, panels=[2 * raters for raters in design.panels])
        return {what: self.forecast(larger, gap) for what, larger in designs.items()}


def _whole_and_halves(graded: GradedTask, sides: Sequence[Sequence[Entry]], metric: Metric) -> tuple[Array, Array]:
    """Returns the sides' scores on all items, and on each half of random splits, in shape (splits, 2, sides)."""
    rows = [row for side in sides for entry in side for row in graded.rows[entry]]
    averaging = np.column_stack([graded.averaging(side).mean(axis=0) for side in sides])[rows]
    rng, scores = np.random.default_rng(seed("halves", graded.task.id)), with_medians(graded.scores[rows])
    whole = agreements(metric, graded.gold.values, scores) @ averaging
    if len(graded.gold.items) < _MIN_TO_HALVE:
        return whole, np.full((_SPLITS, 2, len(sides)), np.nan)
    splits = (np.array_split(rng.permutation(len(graded.gold.items)), 2) for _ in range(_SPLITS))
    by_cell = [[agreements(metric, graded.gold.values[half], scores[:, half]) for half in split] for split in splits]
    return whole, np.array(by_cell) @ averaging


def _between_judges(graded: GradedTask, entries: Sequence[Entry]) -> float:
    """Returns the mean correlation between two entries' item scores."""
    scores = graded.scores[[graded.rows[entry][0] for entry in entries]]
    standard = standardised(with_medians(scores))
    correlations = standard @ standard.T / standard.shape[1]
    return float(correlations[np.triu_indices(len(entries), 1)].mean())
