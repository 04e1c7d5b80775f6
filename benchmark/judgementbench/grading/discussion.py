"""How raters agree, and what is most worth their time to discuss."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import fsum
from statistics import fmean, pstdev

import numpy as np

from judgementbench.core.records import Task
from judgementbench.stats.metrics import MIN_ITEMS, Compressed, is_constant, pearson
from judgementbench.store.gold import Gold

FLAT_SHARE = 0.9
_ENOUGH_GRADES = 5
_ONE_SIDED_95 = 1.645


@dataclass(frozen=True)
class RaterStatus:
    rater: str
    graded: dict[str, int]
    """By task, for each that they were sent or have graded."""
    items: int
    agreement: float | None
    """Pearson correlation with the mean of the other raters, averaged over tasks."""
    looks: str | None


@dataclass(frozen=True)
class AgendaItem:
    task: str
    item: str
    priority: float
    grades: dict[str, float] = field(repr=False)
    flaw_marks: list[str]


@dataclass(frozen=True)
class _Work:
    """One rater's part in one task."""

    task: Task
    grades: list[float]
    correlation: float | None
    shared_items: int


def rater_statuses(graded: Sequence[tuple[Task, Gold]]) -> list[RaterStatus]:
    by_rater = defaultdict(list)
    for task, gold in graded:
        for rater, work in _work_by_rater(task, gold):
            by_rater[rater].append(work)
    return [_status(rater, by_rater[rater]) for rater in sorted(by_rater)]


def agenda(graded: Sequence[tuple[Task, Gold]], compression: Compressed) -> list[AgendaItem]:
    """Unsettled items, by the spread of their grades after the metric's compression.

    So a rater's generosity counts for nothing, and a dispute near the top for more than one near the bottom.
    An item is listed if its grades differ, or if it bears a flaw mark that nobody has ruled on.
    """
    topics = []
    for task, gold in graded:
        grades, compressed = gold.grades_of(task), defaultdict(list)
        for given in grades.values():
            if len(given) >= MIN_ITEMS and not is_constant(values := np.array(list(given.values()))):
                for item, value in zip(given, compression.compress(values), strict=True):
                    compressed[item].append(float(value))
        for item in task.texts:
            own = {rater: given[item] for rater, given in sorted(grades.items()) if item in given}
            marks = [rater for rater in sorted(gold.remarks) if gold.remark(rater, item).flaw]
            settled = gold.settlement(item)
            if settled.gold is None and (len(set(own.values())) > 1 or (marks and settled.severe is None)):
                topics.append(AgendaItem(task.id, item, pstdev(compressed[item] or [0.0]), own, marks))
    return sorted(topics, key=lambda topic: (-topic.priority, topic.task, topic.item))


def _work_by_rater(task: Task, gold: Gold) -> Iterator[tuple[str, _Work]]:
    """The others' mean comes from each item's total less the rater's own grade, so the time is linear in raters."""
    grades, by_item = gold.grades_of(task), defaultdict(list)
    for given in grades.values():
        for item, grade in given.items():
            by_item[item].append(grade)
    totals = {item: fsum(values) for item, values in by_item.items()}
    for rater in {*grades, *(packet.rater for packet in gold.packets)}:
        mine = grades.get(rater, {})
        shared = [item for item in mine if len(by_item[item]) > 1]
        own = np.array([mine[item] for item in shared])
        others = np.array([fsum([totals[item], -mine[item]]) / (len(by_item[item]) - 1) for item in shared])
        is_comparable = len(shared) >= MIN_ITEMS and not is_constant(own) and not is_constant(others)
        correlation = float(pearson(own, others)) if is_comparable else None
        yield rater, _Work(task, list(mine.values()), correlation, len(shared))


def _status(rater: str, works: Sequence[_Work]) -> RaterStatus:
    own = Counter(grade for work in works for grade in work.grades)
    correlations = [work.correlation for work in works if work.correlation is not None]
    counts = [work.shared_items for work in works if work.correlation is not None]
    agreement = fmean(correlations) if correlations else None
    # With no relation, a correlation over n items has variance 1 / (n − 1).
    chance = sum(1 / (n - 1) for n in counts) ** 0.5 / max(len(counts), 1)
    is_flat = own.total() >= _ENOUGH_GRADES and max(own.values()) >= FLAT_SHARE * own.total()
    is_reversed = agreement is not None and agreement < -_ONE_SIDED_95 * chance
    return RaterStatus(
        rater,
        {work.task.id: len(work.grades) for work in works},
        sum(len(work.task.items) for work in works),
        agreement,
        "flat" if is_flat else "reversed" if is_reversed else None,
    )
