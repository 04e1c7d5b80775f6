"""The noise ceiling of a set of tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgementbench.analysis.graded_task import GradedTask
from judgementbench.core.config import SuppliedCeiling
from judgementbench.core.hashing import seed
from judgementbench.stats.ceiling import panel_size, perfect_judge, single_rater_reliability, split_half
from judgementbench.stats.intervals import mean_interval
from judgementbench.stats.metrics import Metric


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
    """Where it comes from, if it was supplied and not measured here."""
    perfect_judge_low: float | None = None
    perfect_judge_high: float | None = None
    """What the ends of the split-half interval imply."""


def task_ceiling(graded: GradedTask, metric: Metric) -> TaskCeiling | None:
    """From the grades given before discussion, which makes raters agree and would inflate it."""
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
