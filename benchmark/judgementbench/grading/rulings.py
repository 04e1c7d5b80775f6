"""Stops a change to gold until the user rules on raters who do not fit together, and keeps the ruling.

There are two cases: a rater who grades against a small panel, and groups of raters who share no item in a task and
differ clearly.
"""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, permutations
from math import atanh, sqrt
from statistics import correlation, fmean

import numpy as np

from judgementbench.core.errors import AmbiguousInputError, InputError, suggestion, warn
from judgementbench.core.phrases import counted, listed, number
from judgementbench.core.records import GroupRuling, Task
from judgementbench.stats.panels import Array, are_two_scales, separate_groups
from judgementbench.store.gold import GROUPS, Gold, Ruling, as_table
from judgementbench.tables.columns import Intent

Pairs = Sequence[tuple[float, float]]
"""For each of some items, one rater's grade and the mean of the others'."""

_LEAST_SHARE_OF_GOLD = 0.1
"""A rater with a smaller share, as in a crowd, cannot turn a task's gold."""
_OPPOSED = -0.3
_AGREES_Z, _OPPOSED_Z = 1.64, -2.33
_MIN_ITEMS = 4
_MOST_CORRELATION = 0.95
_MOST_OFFERED = 3

_SIGNIFICANCE = 0.02
_LEAST_LEVEL_GAP, _LEAST_SPREAD_RATIO = 0.5, 1.5
_MOST_DESCRIBED = 3


@dataclass(frozen=True)
class Panel:
    """One task's gold as an import would leave it, and as it was before."""

    task: Task
    gold: Gold
    before: Gold

    def fresh(self, rater: str) -> set[str]:
        """Returns the items on which the import gives or changes the rater's grade."""
        stored = self.before.grades.get(rater, {})
        return {item for item, grade in self.gold.grades[rater].items() if stored.get(item) != grade}

    def rounds(self, rater: str) -> list[set[str]]:
        """Splits a rater's new items from the rest, if there are enough: they may misread the scale only once."""
        fresh, every = self.fresh(rater), set(self.gold.grades[rater])
        return [fresh, every - fresh] if len(fresh) >= _MIN_ITEMS else [every]

    def against_others(self, rater: str, items: Collection[str]) -> Pairs:
        chosen = (grades for item, grades in self._by_item.items() if item in items)
        shared = (grades for grades in chosen if rater in grades and len(grades) > 1)
        return [(grades[rater], (sum(grades.values()) - grades[rater]) / (len(grades) - 1)) for grades in shared]

    def share_of_gold(self, rater: str) -> float:
        return fmean([1 / len(grades) if rater in grades else 0 for grades in self._by_item.values()] or [0])

    @cached_property
    def _by_item(self) -> dict[str, dict[str, float]]:
        by_item: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for rater, given in self.gold.as_ruled().grades_of(self.task).items():
            for item, grade in given.items():
                by_item[item][rater] = grade
        return by_item


def with_rater_rulings(panels: Sequence[Panel], intent: Intent, earlier: Mapping[str, Ruling]) -> dict[str, Gold]:
    """Returns the gold of the tasks that an import grades, with its rulings and other tasks' `earlier` ones applied."""
    raters = {rater for panel in panels for rater in panel.gold.grades}
    if unknown := min(intent.rulings.keys() - raters, default=None):
        raise InputError(f'"{unknown}" has no grade in the tasks that this import grades.{suggestion(unknown, raters)}')
    sent = [float(end) for panel in panels for packet in panel.gold.packets for end in packet.scale]
    ends = intent.scale or sent or [grade for panel in panels for grade in panel.gold.all_grades] or [0]
    ruled, extended = [], defaultdict(list)
    for panel in panels:
        for rater in panel.gold.grades:
            if ruling := intent.rulings.get(rater) or panel.gold.rulings.get(rater) or earlier.get(rater):
                if rater not in intent.rulings and rater not in panel.gold.rulings:
                    extended[rater, ruling].append(panel.task.id)
                panel = _with_ruling(panel, rater, ruling, float(min(ends) + max(ends)))
        ruled.append(panel)
    _ask_about_opposed_raters(ruled)
    for (rater, ruling), tasks in extended.items():
        warn(f'the ruling on "{rater}", {ruling}, now covers {listed(tasks)} too. --treat-rater changes it.')
    return {panel.task.id: panel.gold for panel in ruled}


def _with_ruling(panel: Panel, rater: str, ruling: Ruling, sum_of_ends: float) -> Panel:
    """Applies a ruling. "reverse" turns round only the rounds that run against the rest, so a mended sheet stands."""

    def with_reversed(by_item: dict[str, float]) -> Panel:
        gold = panel.gold
        return replace(
            panel, gold=replace(gold, rulings=gold.rulings | {rater: ruling}, reversed=gold.reversed | {rater: by_item})
        )

    if ruling != "reverse":
        return with_reversed({})
    fresh, is_standing = panel.fresh(rater), panel.gold.rulings.get(rater) == ruling
    earlier = panel.gold.reversed.get(rater, {})
    sum_of_ends = next(iter(earlier.values()), sum_of_ends)
    kept = {item: value for item, value in earlier.items() if item not in fresh}
    as_given = with_reversed(kept)
    rounds = [fresh] if is_standing else panel.rounds(rater)
    turned = [items for items in rounds if not _agrees(as_given.against_others(rater, items), sum_of_ends)]
    return with_reversed(kept | {item: sum_of_ends for items in turned for item in sorted(items)})


def _agrees(pairs: Pairs, sum_of_ends: float) -> bool:
    """Returns whether a rater's grades run with the others'.

    Too few for a correlation agree if they are nearer to the others' as they are than turned round.
    """
    if (found := _correlation(pairs)) is not None:
        return found > 0
    return sum(abs(own - others) - abs(sum_of_ends - own - others) for own, others in pairs) < 0


def _correlation(pairs: Pairs) -> float | None:
    sides = [[round(pair[side], 9) for pair in pairs] for side in (0, 1)]
    return correlation(*sides) if len(pairs) >= _MIN_ITEMS and all(len(set(side)) > 1 for side in sides) else None


def _doubtful_rounds(panel: Panel, rater: str) -> Iterator[tuple[str, float, float]]:
    """Yields the task, the correlation with the others and its Fisher's z, for each round not clearly in agreement."""
    if panel.gold.rulings.get(rater) != "keep" and panel.share_of_gold(rater) >= _LEAST_SHARE_OF_GOLD:
        for pairs in (panel.against_others(rater, items) for items in panel.rounds(rater)):
            if (found := _correlation(pairs)) is not None:
                # A few items can agree perfectly by chance.
                z = atanh(max(-_MOST_CORRELATION, min(found, _MOST_CORRELATION))) * sqrt(len(pairs) - 3)
                if z <= _AGREES_Z:
                    yield panel.task.id, found, z


def _ask_about_opposed_raters(panels: Sequence[Panel]) -> None:
    doubtful: defaultdict[str, list[tuple[str, float, float]]] = defaultdict(list)
    for panel in panels:
        for rater in panel.gold.grades:
            doubtful[rater] += _doubtful_rounds(panel, rater)
    opposed = []
    for rater, rounds in doubtful.items():
        if rounds:
            tasks, correlations, z_values = zip(*rounds, strict=True)
            if fmean(correlations) <= _OPPOSED and sum(z_values) / sqrt(len(rounds)) <= _OPPOSED_Z:
                opposed.append((fmean(correlations), rater, len(set(tasks))))
    if not opposed:
        return
    # With one rater reversed, the others can seem opposed too, but less so.
    opposed = [found for found in sorted(opposed) if found[0] <= min(opposed)[0] * 0.7][:_MOST_OFFERED]
    problems, meanings = [], dict[str, list[str]]()
    for mean, rater, count in opposed:
        problems.append(
            f'"{rater}" grades against the other raters, with a correlation of {number(mean)} over '
            f"{counted(count, 'task')}."
        )
        meanings |= {
            f'If "{rater}" read the scale upside down': ["--treat-rater", f"{rater}=reverse"],
            f'To leave "{rater}" out of gold': ["--treat-rater", f"{rater}=leave-out"],
            f'If "{rater}" really disagrees': ["--treat-rater", f"{rater}=keep"],
        }
    raise AmbiguousInputError(f"{' '.join(problems)} The panel is small, so gold turns on it.", meanings)


@dataclass(frozen=True)
class _Group:
    raters: list[str]
    gold: Array
    """The gold of the group's items."""


def with_group_rulings(graded: Sequence[tuple[Task, Gold]], ruling: GroupRuling | None) -> dict[str, Gold]:
    """Returns the tasks' gold, with `ruling` in each that has separate groups. Raises if a ruling is needed."""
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
    """Returns a task whose groups differ by enough to matter, if they differ beyond chance in one task or over all."""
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
