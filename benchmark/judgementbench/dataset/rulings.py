"""Panels whose mean would mislead. An import stops at one until the user rules on it, and the ruling is kept."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import atanh, sqrt
from statistics import fmean

import numpy as np

from judgementbench.core.errors import AmbiguousInputError, InputError, suggestion, warn
from judgementbench.core.phrases import counted, listed, number
from judgementbench.core.records import Task
from judgementbench.dataset.intent import Intent
from judgementbench.stats.panels import MIN_GROUP_ITEMS, Array, linked_groups, panel_means
from judgementbench.store.gold import Gold
from judgementbench.store.gold.state import GROUPS, Ruling, as_table

_LEAST_SHARE_OF_GOLD = 0.1
"""A rater with less, as in a crowd, cannot turn a task's gold."""
_OPPOSED = -0.3
_SIGNIFICANCE = 0.02
_AGREES_Z, _OPPOSED_Z = 1.64, -2.33
_LEAST_LEVEL_GAP, _LEAST_SPREAD_RATIO = 0.5, 1.5
_MIN_SHARED_ITEMS = 4
_MOST_CORRELATION = 0.95
_MOST_OFFERED = 3


@dataclass(frozen=True)
class _Agreement:
    """One rater's correlation with the mean of the others, in one task."""

    task: str
    correlation: float
    items: int

    @property
    def z(self) -> float:
        """Fisher's. A few items can agree perfectly by chance, so the correlation is capped."""
        return atanh(max(-_MOST_CORRELATION, min(self.correlation, _MOST_CORRELATION))) * sqrt(self.items - 3)


def with_rulings(graded: Sequence[tuple[Task, Gold]], intent: Intent, earlier: Mapping[str, Ruling]) -> dict[str, Gold]:
    """The gold of the tasks that an import grades, with the rulings that it needs. `earlier` gives other tasks'."""
    tasks, golds = {task.id: task for task, _ in graded}, {task.id: gold for task, gold in graded}

    def rule(rater: str, ruling: Ruling, names: Sequence[str]) -> None:
        golds.update({name: replace(golds[name], rulings=golds[name].rulings | {rater: ruling}) for name in names})

    def rule_on_rater(rater: str, verb: str, names: Sequence[str]) -> None:
        rule(rater, "leave-out" if verb == "leave-out" else "keep", names)
        if verb == "reverse":
            # A rater may have turned the scale round in some tasks only.
            found = _agreements(tasks, golds).get(rater, [])
            agreeing = {agreement.task for agreement in found if agreement.z > _AGREES_Z}
            names = [name for name in names if name not in agreeing]
            rule(rater, _sum_of_ends([golds[name] for name in names], intent.scale), names)

    raters = {rater for gold in golds.values() for rater in gold.grades}
    for rater, verb in intent.rulings.items():
        if rater not in raters:
            raise InputError(f'"{rater}" has no grade in the tasks that this import grades.{suggestion(rater, raters)}')
        rule_on_rater(rater, verb, [name for name, gold in golds.items() if rater in gold.grades])
    for rater, ruling in earlier.items():
        names = [name for name, gold in golds.items() if rater in gold.grades and rater not in gold.rulings]
        if isinstance(ruling, float):
            names = [found.task for found in _agreements(tasks, golds).get(rater, []) if found.task in names]
        if names:
            rule_on_rater(rater, standing := "reverse" if isinstance(ruling, float) else ruling, names)
            warn(f'the ruling on "{rater}", {standing}, now covers {listed(names)} too. --treat-rater changes it.')
    _ask_about_opposed_raters(tasks, golds)
    split = {name: groups for name, gold in golds.items() if len(groups := _groups(tasks[name], gold.as_ruled())) > 1}
    if intent.groups:
        rule(GROUPS, intent.groups, list(split))
    _ask_about_groups({name: groups for name, groups in split.items() if GROUPS not in golds[name].rulings})
    return golds


def _sum_of_ends(golds: Sequence[Gold], scale: tuple[float, float] | None) -> float:
    sent = [float(end) for gold in golds for packet in gold.packets for end in packet.scale]
    ends = scale or sent or [grade for gold in golds for grade in gold.all_grades] or [0]
    return float(min(ends) + max(ends))


def _agreements(tasks: Mapping[str, Task], golds: Mapping[str, Gold]) -> dict[str, list[_Agreement]]:
    """By rater, for each task whose gold they could turn."""
    agreements = defaultdict(list)
    for name, gold in golds.items():
        raters, _, grades = as_table(gold.as_ruled().grades_of(tasks[name]))
        is_graded = ~np.isnan(grades)
        counts, totals = is_graded.sum(axis=0), np.nansum(grades, axis=0)
        for rater, own, is_own in zip(raters, grades, is_graded, strict=True):
            shared = is_own & (counts > 1)
            if (is_own / counts).mean() >= _LEAST_SHARE_OF_GOLD and shared.sum() >= _MIN_SHARED_ITEMS:
                others = (totals - own)[shared] / (counts[shared] - 1)
                if np.ptp(own[shared]) and np.ptp(others.round(9)):
                    correlation = float(np.corrcoef(own[shared], others)[0, 1])
                    agreements[rater].append(_Agreement(name, correlation, int(shared.sum())))
    return agreements


def _ask_about_opposed_raters(tasks: Mapping[str, Task], golds: Mapping[str, Gold]) -> None:
    opposed = []
    for rater, agreements in _agreements(tasks, golds).items():
        unruled = [found for found in agreements if golds[found.task].rulings.get(rater) != "keep"]
        if doubtful := [found for found in unruled if found.z <= _AGREES_Z]:
            correlation = fmean(found.correlation for found in doubtful)
            if correlation <= _OPPOSED and sum(found.z for found in doubtful) / sqrt(len(doubtful)) <= _OPPOSED_Z:
                opposed.append((correlation, rater, len(doubtful)))
    if not opposed:
        return
    # With one rater reversed, the others can seem opposed too, but less so.
    opposed = [found for found in sorted(opposed) if found[0] <= min(opposed)[0] * 0.7][:_MOST_OFFERED]
    problems, meanings = [], dict[str, list[str]]()
    for correlation, rater, count in opposed:
        problems.append(
            f'"{rater}" grades against the other raters, with a correlation of {number(correlation)} over '
            f"{counted(count, 'task')}."
        )
        meanings |= {
            f'If "{rater}" read the scale upside down': ["--treat-rater", f"{rater}=reverse"],
            f'To leave "{rater}" out of gold': ["--treat-rater", f"{rater}=leave-out"],
            f'If "{rater}" really disagrees': ["--treat-rater", f"{rater}=keep"],
        }
    raise AmbiguousInputError(f"{' '.join(problems)} The panel is small, so gold turns on it.", meanings)


Group = tuple[list[str], Array]
"""Raters who share no item with the rest, and the gold of their items."""


def _groups(task: Task, gold: Gold) -> list[Group]:
    raters, _, grades = as_table(gold.grades_of(task))
    groups = [(members, items) for members, items in linked_groups(grades) if items.sum() >= MIN_GROUP_ITEMS]
    means = panel_means(grades) if len(groups) > 1 else np.zeros(grades.shape[1])
    return [(list(compress(raters, members)), means[items]) for members, items in groups]


def _ask_about_groups(by_task: Mapping[str, Sequence[Group]]) -> None:
    """Stop if the groups differ, in one task or over all, by more than chance explains and by enough to matter."""
    if not by_task:
        return
    # scipy is slow to load, and most imports need none of this.
    from scipy import stats

    p_values, large = [], []
    for name, groups in by_task.items():
        golds = [gold for _, gold in groups]
        means, spreads = (np.array([measure(gold) for gold in golds]) for measure in (np.mean, np.std))
        if np.ptp(means) > _LEAST_LEVEL_GAP * spreads.mean() or spreads.max() > _LEAST_SPREAD_RATIO * spreads.min():
            large.append(name)
        with warnings.catch_warnings(action="ignore"):
            tests = [stats.f_oneway(*golds).pvalue, stats.bartlett(*golds).pvalue]
        p_values.append(np.clip(np.nan_to_num(tests, nan=1), 1e-300, 1))
    table = np.array(p_values)
    smallest = min(table.min() * len(table), *(stats.combine_pvalues(test).pvalue for test in table.T))
    if not large or smallest >= _SIGNIFICANCE / 2:
        return
    name = min(large, key=lambda name: table[list(by_task).index(name)].min())
    described = (
        f"{listed(raters)} gave {gold.mean():.1f} ± {gold.std():.1f}" for raters, gold in by_task[name][:_MOST_OFFERED]
    )
    raise AmbiguousInputError(
        f'In task "{name}", groups of raters share no item and differ clearly: {"; ".join(described)}. Nothing shows '
        f"whether that is the raters or their items. Tasks with such groups: {len(by_task):,}.",
        {
            "If the raters differ in generosity or scale, and their items are about as good": ["--groups", "align"],
            "If their items really differ, or you will have them grade some of each other's": ["--groups", "keep"],
        },
    )
