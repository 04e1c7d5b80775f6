"""The noise ceiling of a set of tasks."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    perfect = None if single is None else perfect_judge(single, panels)
    return Ceiling(mean.value, mean.low, mean.high, perfect, single, len(tasks))
