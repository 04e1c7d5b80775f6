"""Groups of raters who share no item in a task. If they differ clearly, a change to gold stops for a ruling."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, permutations

import numpy as np

from judgementbench.core.errors import AmbiguousInputError
from judgementbench.core.phrases import listed
from judgementbench.core.records import Task
from judgementbench.dataset.intent import GroupRuling
from judgementbench.stats.panels import Array, are_two_scales, separate_groups
from judgementbench.store.gold import Gold
from judgementbench.store.gold.state import GROUPS, as_table

_SIGNIFICANCE = 0.02
_LEAST_LEVEL_GAP, _LEAST_SPREAD_RATIO = 0.5, 1.5
_MOST_DESCRIBED = 3


@dataclass(frozen=True)
class _Group:
    raters: list[str]
    gold: Array
    """That of its items."""


def with_group_rulings(graded: Sequence[tuple[Task, Gold]], ruling: GroupRuling | None) -> dict[str, Gold]:
    """The tasks' gold, with `ruling` in each that has such groups."""
    golds, unruled = {}, {}
    by_rater: defaultdict[str, list[float]] = defaultdict(list)
    for task, gold in graded:
        grades = gold.as_ruled().grades_of(task)
        for rater, given in grades.items():
            by_rater[rater] += given.values()
        if groups := _groups(grades):
            if ruling:
                gold = replace(gold, rulings=gold.rulings | {GROUPS: ruling})
            elif GROUPS not in gold.rulings:
                unruled[task.id] = groups
        golds[task.id] = gold
    on_two_scales = (task for task, groups in unruled.items() if _are_on_two_scales(groups, by_rater))
    if unruled and (unlike := next(on_two_scales, None) or _most_unlike(unruled)):
        raise _question(unlike, unruled)
    return golds


def _groups(grades: Mapping[str, Mapping[str, float]]) -> list[_Group]:
    raters, _, table = as_table(grades)
    return [_Group(list(compress(raters, members)), means) for members, means in separate_groups(table)]


def _are_on_two_scales(groups: Sequence[_Group], by_rater: Mapping[str, Sequence[float]]) -> bool:
    grades = (np.concatenate([by_rater[rater] for rater in group.raters]) for group in groups)
    return any(are_two_scales(*pair) for pair in permutations(grades, 2))


def _most_unlike(by_task: Mapping[str, Sequence[_Group]]) -> str | None:
    """A task whose groups differ by enough to matter, if they differ by more than chance in one task or over all."""
    # scipy is slow to load, and most imports need none of this.
    from scipy import stats

    p_values, large = {}, []
    for task, groups in by_task.items():
        golds = [group.gold for group in groups]
        means, spreads = (np.array([measure(gold) for gold in golds]) for measure in (np.mean, np.std))
        if np.ptp(means) > _LEAST_LEVEL_GAP * spreads.mean() or spreads.max() > _LEAST_SPREAD_RATIO * spreads.min():
            large.append(task)
        with warnings.catch_warnings(action="ignore"):
            of_level_and_spread = [stats.f_oneway(*golds).pvalue, stats.bartlett(*golds).pvalue]
        p_values[task] = np.clip(np.nan_to_num(of_level_and_spread, nan=1), 1e-300, 1)
    table = np.array(list(p_values.values()))
    smallest = min(table.min() * len(table), *(stats.combine_pvalues(test).pvalue for test in table.T))
    return min(large, key=lambda task: p_values[task].min(), default=None) if smallest < _SIGNIFICANCE / 2 else None


def _question(task: str, by_task: Mapping[str, Sequence[_Group]]) -> AmbiguousInputError:
    shown = by_task[task][:_MOST_DESCRIBED]
    described = (f"{listed(group.raters)} gave {group.gold.mean():.1f} ± {group.gold.std():.1f}" for group in shown)
    return AmbiguousInputError(
        f'In task "{task}", groups of raters share few items or none, and differ clearly: {"; ".join(described)}. '
        f"Nothing shows whether that is the raters or their items. Tasks with such groups: {len(by_task):,}.",
        {
            "If the raters differ in generosity or scale, and their items are about as good": ["--groups", "align"],
            "If their items really differ, or you will have them grade some of each other's": ["--groups", "keep"],
        },
    )
