"""How raters agree, and what is most worth their time to discuss."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, pstdev

import numpy as np

from judgementbench.gold import Gold
from judgementbench.records import Task
from judgementbench.stats.metrics import MIN_ITEMS, Compressed, is_constant, pearson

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
class Topic:
    task: str
    item: str
    priority: float
    grades: dict[str, float] = field(repr=False)
    flaw_marks: list[str]


def rater_statuses(graded: Sequence[tuple[Task, Gold]]) -> list[RaterStatus]:
    by_rater = defaultdict(list)
    for task, gold in graded:
        for rater in {*gold.grades, *(packet.rater for packet in gold.packets)}:
            by_rater[rater].append((task, gold.grades_of(task)))
    return [_status(rater, by_rater[rater]) for rater in sorted(by_rater)]


def agenda(graded: Sequence[tuple[Task, Gold]]) -> list[Topic]:
    """Unsettled items, by the spread of their grades after the metric's compression.

    So a rater's generosity counts for nothing, and a dispute near the top for more than one near the bottom.
    An item is listed if its grades differ, or if it bears a flaw mark that nobody has ruled on.
    """
    topics = []
    for task, gold in graded:
        grades, compressed = gold.grades_of(task), defaultdict(list)
        for given in grades.values():
            if len(given) >= MIN_ITEMS and not is_constant(values := np.array(list(given.values()))):
                for item, value in zip(given, Compressed().compress(values), strict=True):
                    compressed[item].append(float(value))
        for item in task.texts:
            own = {rater: given[item] for rater, given in sorted(grades.items()) if item in given}
            marks = [rater for rater in sorted(gold.remarks) if gold.remark(rater, item).flaw]
            settled = gold.settlement(item)
            if settled.gold is None and (len(set(own.values())) > 1 or (marks and settled.severe is None)):
                topics.append(Topic(task.id, item, pstdev(compressed[item] or [0.0]), own, marks))
    return sorted(topics, key=lambda topic: (-topic.priority, topic.task, topic.item))


def _status(rater: str, panels: Sequence[tuple[Task, dict[str, dict[str, float]]]]) -> RaterStatus:
    correlations, counts, own = [], [], list[float]()
    for _, grades in panels:
        mine, rest = grades.get(rater, {}), [given for other, given in grades.items() if other != rater]
        own += mine.values()
        shared = [item for item in mine if any(item in given for given in rest)]
        theirs = np.array([fmean(given[item] for given in rest if item in given) for item in shared])
        ours = np.array([mine[item] for item in shared])
        if len(shared) >= MIN_ITEMS and not is_constant(ours) and not is_constant(theirs):
            correlations.append(float(pearson(ours, theirs)))
            counts.append(len(shared))
    agreement = fmean(correlations) if correlations else None
    # With no relation, a correlation over n items has variance 1 / (n − 1).
    chance = sum(1 / (n - 1) for n in counts) ** 0.5 / max(len(counts), 1)
    is_flat = len(own) >= _ENOUGH_GRADES and max(map(own.count, set(own))) >= FLAT_SHARE * len(own)
    is_reversed = agreement is not None and agreement < -_ONE_SIDED_95 * chance
    return RaterStatus(
        rater,
        {task.id: len(grades.get(rater, {})) for task, grades in panels},
        sum(len(task.items) for task, _ in panels),
        agreement,
        "flat" if is_flat else "reversed" if is_reversed else None,
    )
