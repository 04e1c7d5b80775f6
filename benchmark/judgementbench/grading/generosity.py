"""The tasks in which an item's gold depends much on which raters happened to get it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean, pstdev
from typing import TYPE_CHECKING

import numpy as np

from judgementbench.core.errors import warn
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Task
from judgementbench.store.gold import Gold

if TYPE_CHECKING:
    from judgementbench.stats.generosity import Generosity

SIGNIFICANCE = 0.01
LEAST_SHIFT = 0.25
"""Noise of this size, against the spread of gold, takes 3% off a correlation with it."""


@dataclass(frozen=True)
class GenerosityGap:
    task: str
    generous: str
    strict: str
    gap: float
    """How much higher the first would grade an item than the second, on the task's scale."""
    shift: float
    """The standard deviation of the part of gold that is owed to who graded, over that of gold."""


def generosity_gaps(graded: Sequence[tuple[Task, Gold]]) -> list[GenerosityGap]:
    """Largest shift first. A rater is taken to be as generous in one task as in another, so all tasks are evidence."""
    spreads = {task.id: float(np.std(gold.all_grades or [0])) for task, gold in graded}
    varied = [(task, gold) for task, gold in graded if spreads[task.id]]
    uneven = [(gold, panels) for task, gold in varied if len(set((panels := _panels(task, gold)).values())) > 1]
    if not uneven:
        return []
    model, names = _fit(varied, spreads)
    offsets = dict(zip(names, model.offsets.tolist(), strict=True))
    groups = {gold.task: frozenset().union(*panels.values()) for gold, panels in uneven}

    @cache
    def differ(group: frozenset[str]) -> bool:
        p_value = model.p_value([index for index, name in enumerate(names) if name in group])
        return p_value < SIGNIFICANCE / len(set(groups.values()))

    gaps = []
    for gold, panels in uneven:
        task, means = gold.task, gold.by_item()
        shifts = [spreads[task] * fmean(offsets[rater] for rater in panel) for panel in panels.values()]
        spread_of_gold = pstdev(means[item] for item in panels)
        if spread_of_gold and (shift := pstdev(shifts) / spread_of_gold) >= LEAST_SHIFT and differ(groups[task]):
            strict, *_, generous = sorted(groups[task], key=lambda rater: (offsets[rater], rater))
            gap = spreads[task] * (offsets[generous] - offsets[strict])
            gaps.append(GenerosityGap(task, generous, strict, gap, shift))
    return sorted(gaps, key=lambda gap: -gap.shift)


def warn_of_generosity(graded: Sequence[tuple[Task, Gold]]) -> list[GenerosityGap]:
    if gaps := generosity_gaps(graded):
        worst = gaps[0]
        warn(
            "raters who saw different items differ in generosity, so the plain mean misleads in "
            f"{listed(gap.task for gap in gaps)}. On the evidence of {counted(len(graded), 'task')}, "
            f"{worst.generous} grades about {worst.gap:.1f} above {worst.strict}. To even it out, send a task's raters "
            "the rest of its items: `jb gold packet` with --task, and without --per-item or --best."
        )
    return gaps


def _panels(task: Task, gold: Gold) -> dict[str, frozenset[str]]:
    """The raters of each item whose gold is a mean."""
    panels = defaultdict(list)
    for rater, item, _ in _grades(task, gold):
        if gold.settlement(item).gold is None:
            panels[item].append(rater)
    return {item: frozenset(raters) for item, raters in panels.items()}


def _grades(task: Task, gold: Gold) -> Iterator[tuple[str, str, float]]:
    for rater, given in gold.grades.items():
        yield from ((rater, item, grade) for item, grade in given.items() if item in task.texts)


def _fit(graded: Sequence[tuple[Task, Gold]], spreads: dict[str, float]) -> "tuple[Generosity, list[str]]":
    """With its raters' names. It is in standard deviations of a task's grades, as tasks may have different scales."""
    # scipy is slow to load, and most imports need none of this.
    from judgementbench.stats.generosity import Generosity

    rows = [
        (grade / spreads[task.id], rater, f"{number} {item}", task.id)
        for number, (task, gold) in enumerate(graded)
        for rater, item, grade in _grades(task, gold)
    ]
    grades, *labels = map(np.array, zip(*rows, strict=True))
    (names, raters), (_, items), (_, tasks) = (np.unique(column, return_inverse=True) for column in labels)
    return Generosity(grades, raters, items, tasks), names.tolist()
