"""The tasks in which an item's gold depends much on which raters happened to get it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

import numpy as np

from judgementbench.core.errors import warn
from judgementbench.core.phrases import listed
from judgementbench.core.records import Task
from judgementbench.store.gold import Gold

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
    panels = {task.id: _panels(task, gold) for task, gold in graded}
    if all(len(set(map(frozenset, by_item.values()))) < 2 for by_item in panels.values()):
        return []
    spreads = {task.id: float(np.std(gold.all_grades or [0])) for task, gold in graded}
    usable = [(task, gold) for task, gold in graded if spreads[task.id] and panels[task.id]]
    offsets = _significant_offsets(usable, spreads) if usable else {}
    gaps = []
    for task, gold in usable if offsets else ():
        by_item, means = panels[task.id], gold.by_item()
        shifts = [spreads[task.id] * fmean(offsets[rater] for rater in panel) for panel in by_item.values()]
        spread_of_gold = pstdev(means[item] for item in by_item)
        if spread_of_gold and (shift := pstdev(shifts) / spread_of_gold) >= LEAST_SHIFT:
            ranked = sorted(set().union(*by_item.values()), key=lambda rater: (offsets[rater], rater))
            gap = spreads[task.id] * (offsets[ranked[-1]] - offsets[ranked[0]])
            gaps.append(GenerosityGap(task.id, ranked[-1], ranked[0], gap, shift))
    return sorted(gaps, key=lambda gap: -gap.shift)


def warn_of_generosity(graded: Sequence[tuple[Task, Gold]]) -> list[GenerosityGap]:
    if gaps := generosity_gaps(graded):
        worst = gaps[0]
        warn(
            "raters who saw different items differ in generosity, so the plain mean misleads in "
            f"{listed(gap.task for gap in gaps)}. In {worst.task}, {worst.generous} grades about {worst.gap:.1f} above "
            f"{worst.strict}. To even it out, send a task's raters the rest of its items: `jb gold packet` with "
            "--task, and without --per-item or --best."
        )
    return gaps


def _panels(task: Task, gold: Gold) -> dict[str, list[str]]:
    """The raters of each item whose gold is a mean."""
    panels = defaultdict(list)
    for rater, item, _ in _grades(task, gold):
        if gold.settlement(item).gold is None:
            panels[item].append(rater)
    return panels


def _grades(task: Task, gold: Gold) -> Iterator[tuple[str, str, float]]:
    for rater, given in gold.grades.items():
        yield from ((rater, item, grade) for item, grade in given.items() if item in task.texts)


def _significant_offsets(graded: Sequence[tuple[Task, Gold]], spreads: dict[str, float]) -> dict[str, float]:
    """In standard deviations of a task's grades, as tasks may be on different scales. Empty if it may be chance."""
    # scipy is slow to load, and most imports need none of this.
    from judgementbench.stats.generosity import fit_generosity

    rows = [
        (grade / spreads[task.id], rater, f"{number} {item}", task.id)
        for number, (task, gold) in enumerate(graded)
        for rater, item, grade in _grades(task, gold)
    ]
    grades, *labels = map(np.array, zip(*rows, strict=True))
    (names, raters), (_, items), (_, tasks) = (np.unique(column, return_inverse=True) for column in labels)
    fitted = fit_generosity(grades, raters, items, tasks)
    return dict(zip(names.tolist(), fitted.offsets.tolist(), strict=True)) if fitted.p_value < SIGNIFICANCE else {}
