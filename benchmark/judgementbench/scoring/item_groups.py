"""Groups items by their generator, by their first release or by who may have seen them, and scores judges on a group.

All of this tells of how the tasks were made and where they went, so none of it is published.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any, Self

import numpy as np

from judgementbench.core.records import Entry, Model, Task
from judgementbench.running.usage import ItemsSent
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.scoring.model_cards import ModelCard
from judgementbench.stats.drift import Drift, drifts
from judgementbench.stats.intervals import CorrectedTest
from judgementbench.stats.metrics import Array, Metric, agreements, is_constant, with_medians
from judgementbench.store.releases import RELEASED_TASK, load_releases, task_path
from judgementbench.store.vault import Vault

MIN_ITEMS_IN_A_GROUP = 4
UNRELEASED = "(unreleased)"

ItemGroup = Mapping[str, Collection[str]]
"""Some items' ids, by task."""


def union(groups: Iterable[ItemGroup]) -> dict[str, set[str]]:
    items = defaultdict[str, set[str]](set)
    for group in groups:
        for task, ids in group.items():
            items[task].update(ids)
    return dict(items)


@dataclass(frozen=True)
class FirstReleased:
    """The items that first appeared in one release."""

    name: str
    day: date
    items: ItemGroup


def first_releases(vault: Vault, tasks: Sequence[Task]) -> list[FirstReleased]:
    """Returns the releases that brought any of these tasks' items, oldest first. A rewritten item is a new one."""
    left, found = {task.id: set(task.texts) for task in tasks}, []
    for name, release in load_releases(vault).items():
        brought = {}
        for task in tasks:
            if left[task.id] and (path := task_path(vault, release, task.id)).exists() and vault.may_open(path):
                then = vault.open(path, RELEASED_TASK).task.texts
                same = {item for each in task.wordings for item, text in each.texts.items() if then.get(item) == text}
                brought[task.id] = left[task.id] & same
                left[task.id] -= same
        if any(brought.values()):
            found.append(FirstReleased(name, release.time.date(), brought))
    return found


def by_generator(graded_tasks: Sequence[GradedTask]) -> dict[str, ItemGroup]:
    """Returns each generator's items, in the order of their names. An item with no generator is in no group."""
    groups = defaultdict[str, defaultdict[str, set[str]]](lambda: defaultdict(set))
    for graded in graded_tasks:
        for item in graded.task.items:
            if item.generator:
                groups[item.generator][graded.task.id].add(item.id)
    return {name: dict(groups[name]) for name in sorted(groups)}


def by_release(graded_tasks: Sequence[GradedTask], releases: Sequence[FirstReleased]) -> dict[str, ItemGroup]:
    """Returns the items that each release brought, oldest first, and then any that are in no release."""
    groups = {release.name: release.items for release in releases}
    rest = all_but(graded_tasks, union(groups.values()))
    return groups | {UNRELEASED: rest} if any(rest.values()) else groups


def all_but(graded_tasks: Sequence[GradedTask], group: ItemGroup) -> ItemGroup:
    return {graded.task.id: graded.task.texts.keys() - group.get(graded.task.id, ()) for graded in graded_tasks}


class GroupScorer:
    """A scorer of some entries within groups of items, as if each group were all that its tasks had."""

    def __init__(self, graded_tasks: Sequence[GradedTask], entries: Sequence[Entry], metric: Metric) -> None:
        self._graded_tasks, self._entries, self._metric = graded_tasks, entries, metric
        self._known: dict[tuple[str, frozenset[str]], Array] = {}

    def scores(self, group: ItemGroup) -> Array:
        """Returns the scores, in shape (entries, tasks), with NaN for a gap and for a task with too few such items."""
        scores = np.empty((len(self._entries), len(self._graded_tasks)))
        for column, graded in enumerate(self._graded_tasks):
            key = graded.task.id, frozenset(group.get(graded.task.id, ()))
            if key not in self._known:
                self._known[key] = self._in_task(graded, key[1])
            scores[:, column] = self._known[key]
        return scores

    def _in_task(self, graded: GradedTask, items: Collection[str]) -> Array:
        scores, chosen = np.full(len(self._entries), np.nan), np.array([item in items for item in graded.gold.items])
        gold = graded.gold.values[chosen]
        if len(gold) >= MIN_ITEMS_IN_A_GROUP and not is_constant(gold):
            for_cells = agreements(self._metric, gold, with_medians(graded.scores)[:, chosen])
            present = [entry for entry in self._entries if entry in graded.rows]
            scores[[entry in graded.rows for entry in self._entries]] = graded.averaging(present) @ for_cells
        return scores


@dataclass(frozen=True)
class LeakTest:
    """A model's score on the items that it may have been trained on, against its score on the rest."""

    entry: Entry
    exposure: str
    """What those items are, as in "sent to its provider by 2026-03-01"."""
    exposed: float
    rest: float
    advantage: CorrectedTest
    """How much more it gains on the exposed items than the other models do."""

    @classmethod
    def of(cls, entry: Entry, exposure: str, found: Drift, among: int) -> Self:
        return cls(entry, exposure, found.older, found.newer, found.test(among).reversed)

    def as_json(self) -> dict[str, Any]:
        return {
            "exposure": self.exposure,
            "score_exposed": self.exposed,
            "score_rest": self.rest,
            **self.advantage.as_json(),
        }


def leak_tests(
    graded_tasks: Sequence[GradedTask],
    metric: Metric,
    judges: Mapping[Entry, ModelCard],
    releases: Sequence[FirstReleased],
    sent: Sequence[ItemsSent],
) -> dict[str, LeakTest]:
    """Returns each model's most telling test, by its id, if it has any. `judges` has one entry of each model.

    Its training ended on some unknown day before it came out. So each way of seeing items is tested as it stood on the
    last such day that leaves enough items unseen.
    """
    scorer = GroupScorer(graded_tasks, list(judges), metric)

    @cache
    def measured(exposed: frozenset[tuple[str, frozenset[str]]]) -> dict[int, Drift]:
        rest = all_but(graded_tasks, dict(exposed))
        return drifts(scorer.scores(dict(exposed)), scorer.scores(rest)) if any(rest.values()) else {}

    tested: dict[tuple[Entry, object], tuple[str, Drift]] = {}
    for row, (entry, card) in enumerate(judges.items()):
        for steps in _exposures(card, releases, sent):
            for count in range(len(steps), 0, -1):
                items = union(group for _, group in steps[:count])
                exposed = frozenset((task, frozenset(ids)) for task, ids in items.items() if ids)
                if found := measured(exposed).get(row):
                    tested.setdefault((entry, exposed), (steps[count - 1][0], found))
                    break
    tests = [LeakTest.of(entry, *found, len(tested)) for (entry, _), found in tested.items()]
    tests.sort(key=lambda test: (test.advantage.sign, test.advantage.interval.value))
    most_telling = {test.entry: test for test in tests}
    return {card.model_id: most_telling[entry] for entry, card in judges.items() if entry in most_telling}


def _exposures(
    card: ModelCard, releases: Sequence[FirstReleased], sent: Sequence[ItemsSent]
) -> Iterator[list[tuple[str, ItemGroup]]]:
    """Yields the items that were sent to a model's provider before it came out, and then those that were released.

    Each list runs from the earliest, and describes every step. A model with no known date was out by the day that it
    was first sent anything.
    """
    came_out = card.released or min((each.day for each in sent if each.model_id == card.model_id), default=date.min)
    provider, by_day = Model(card.model_id).provider, defaultdict(list)
    for each in sent:
        if each.provider == provider and each.day < came_out:
            by_day[each.day].append(each.items)
    yield [(f"sent to its provider by {day}", union(by_day[day])) for day in sorted(by_day)]
    yield [(f'in release "{each.name}" or an earlier one', each.items) for each in releases if each.day < came_out]
