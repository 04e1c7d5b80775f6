"""Measures how well raters agree, and ranks the items that are most worth their time to discuss."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import fsum
from statistics import fmean, pstdev

import numpy as np

from judgementbench.core.arguments import Count, Names, checked
from judgementbench.core.records import SplitChoice, Task
from judgementbench.core.results import JSON_IF_PRESENT, NOT_IN_JSON, Result
from judgementbench.stats.metrics import MIN_ITEMS, Compressed, is_constant, pearson
from judgementbench.store.gold import Gold, Packet
from judgementbench.store.gold_log import Clash, load_gold, load_log
from judgementbench.store.session import Session, open_vault, selected_tasks

FLAT_SHARE = 0.9
_MIN_GRADES_TO_LOOK_FLAT = 5
_ONE_SIDED_95 = 1.645


@dataclass(frozen=True)
class RaterStatus:
    rater: str
    graded: dict[str, int]
    """The number of grades, for each task that they were sent or have graded."""
    items: int
    agreement: float | None
    """Pearson correlation with the mean of the other raters, averaged over tasks."""
    looks: str | None
    expected: dict[str, int]
    """The number of items asked of them, by task: all, or their share. `items` is the sum."""


@dataclass(frozen=True)
class AgendaItem:
    task: str
    item: str
    priority: float
    grades: dict[str, float] = field(repr=False)
    flaw_marks: list[str]


@dataclass(frozen=True)
class Disagreement(AgendaItem):
    text: str | None = field(default=None, repr=False, metadata=JSON_IF_PRESENT)
    comments: dict[str, str] | None = field(default=None, repr=False, metadata=JSON_IF_PRESENT)
    """The comments by rater. This and `text` are None unless they were asked for."""


@dataclass(frozen=True)
class Agenda(Result):
    agenda: Sequence[Disagreement]
    not_shown: int = field(metadata=NOT_IN_JSON)
    has_two_raters: bool = field(metadata=NOT_IN_JSON)
    """Whether any task has two raters or more."""


@dataclass(frozen=True)
class GoldStatus(Result):
    raters: Sequence[RaterStatus]
    items: dict[str, int]
    """The number of items, by task."""
    raters_by_task: dict[str, int] = field(metadata=NOT_IN_JSON)
    clashes: Sequence[Clash]


@dataclass(frozen=True)
class _RaterTask:
    """One rater's part in one task."""

    task: Task
    grades: list[float]
    expected: int
    correlation: float | None
    shared_items: int


def needs_discussion(topic: AgendaItem, gold: Gold) -> bool:
    """Returns whether an item has no settled grade, and has grades that differ or a flaw mark with no ruling."""
    settled = gold.settlement(topic.item)
    has_open_flaw = bool(topic.flaw_marks) and settled.severe is None
    return settled.gold is None and (len(set(topic.grades.values())) > 1 or has_open_flaw)


def by_priority(graded: Sequence[tuple[Task, Gold]], compression: Compressed) -> list[AgendaItem]:
    """Returns every item, by the spread of its grades after the metric's compression. Settling one does not move it.

    So a rater's generosity counts for nothing, and a dispute near the top for more than one near the bottom.
    """
    agenda_items = []
    for task, gold in graded:
        grades = gold.grades_of(task)
        compressed = defaultdict(list)
        for rater_grades in grades.values():
            if len(rater_grades) >= MIN_ITEMS and not is_constant(values := np.array(list(rater_grades.values()))):
                for item, value in zip(rater_grades, compression.compress(values), strict=True):
                    compressed[item].append(float(value))
        for item in task.texts:
            item_grades = {
                rater: rater_grades[item] for rater, rater_grades in sorted(grades.items()) if item in rater_grades
            }
            spread = pstdev(compressed[item] or [0.0])
            agenda_items.append(AgendaItem(task.id, item, spread, item_grades, gold.flaw_marks(item)))
    return sorted(agenda_items, key=lambda agenda_item: (-agenda_item.priority, agenda_item.task, agenda_item.item))


def _rater_tasks(task: Task, gold: Gold) -> Iterator[tuple[str, _RaterTask]]:
    """Yields each rater with their part in the task.

    The others' mean comes from each item's total less the rater's own grade, so the time is linear in raters.
    """
    grades = gold.grades_of(task)
    by_item = defaultdict(list)
    for rater_grades in grades.values():
        for item, grade in rater_grades.items():
            by_item[item].append(grade)
    totals = {item: fsum(values) for item, values in by_item.items()}
    packets = defaultdict(list)
    for packet in gold.packets:
        packets[packet.rater].append(packet)
    for rater in {*grades, *packets}:
        rater_grades = grades.get(rater, {})
        shared = [item for item in rater_grades if len(by_item[item]) > 1]
        shared_grades = np.array([rater_grades[item] for item in shared])
        others_means = np.array(
            [fsum([totals[item], -rater_grades[item]]) / (len(by_item[item]) - 1) for item in shared]
        )
        is_comparable = len(shared) >= MIN_ITEMS and not is_constant(shared_grades) and not is_constant(others_means)
        correlation = float(pearson(shared_grades, others_means)) if is_comparable else None
        expected = _expected(task, packets[rater], rater_grades)
        yield rater, _RaterTask(task, list(rater_grades.values()), expected, correlation, len(shared))


def _expected(task: Task, packets: Sequence[Packet], graded: Iterable[str]) -> int:
    """Counts the items asked of a rater: the whole task or their last share, and the best items that they were sent."""
    last = [packet for packet in packets if packet.scope != "best"][-1:]
    if not packets or (last and last[0].scope == "all"):
        return len(task.items)
    asked = [*last, *(packet for packet in packets if packet.scope == "best")]
    return len(task.texts.keys() & set(graded).union(*(packet.items for packet in asked)))


def _status(rater: str, parts: Sequence[_RaterTask]) -> RaterStatus:
    grade_counts = Counter(grade for part in parts for grade in part.grades)
    correlations = [part.correlation for part in parts if part.correlation is not None]
    item_counts = [part.shared_items for part in parts if part.correlation is not None]
    agreement = fmean(correlations) if correlations else None
    # With no relation, a correlation over n items has variance 1 / (n − 1).
    standard_error = sum(1 / (n - 1) for n in item_counts) ** 0.5 / max(len(item_counts), 1)
    total = grade_counts.total()
    looks = None
    if total >= _MIN_GRADES_TO_LOOK_FLAT and max(grade_counts.values()) >= FLAT_SHARE * total:
        looks = "flat"
    elif agreement is not None and agreement < -_ONE_SIDED_95 * standard_error:
        looks = "reversed"
    return RaterStatus(
        rater,
        {part.task.id: len(part.grades) for part in parts},
        sum(part.expected for part in parts),
        agreement,
        looks,
        {part.task.id: part.expected for part in parts},
    )


@checked
def gold_status(session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev") -> GoldStatus:
    """Returns who has graded what, how well each agrees with the rest, and what colleagues have set differently."""
    vault = open_vault(session)
    logs = [(task, load_log(vault, task.id)) for task in selected_tasks(session, vault, tasks, split)]
    graded = [(task, log.gold) for task, log in logs]
    by_rater = defaultdict(list)
    for task, gold in graded:
        for rater, part in _rater_tasks(task, gold):
            by_rater[rater].append(part)
    return GoldStatus(
        [_status(rater, by_rater[rater]) for rater in sorted(by_rater)],
        {task.id: len(task.items) for task, _ in graded},
        {task.id: len(gold.grades) for task, gold in graded},
        [clash for task, log in logs for clash in log.clashes if clash.item in task.texts],
    )


@checked
def gold_agenda(
    session: Session,
    /,
    *,
    top: Count = 10,
    reveal: bool = False,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
) -> Agenda:
    """Returns the items most worth discussing. `reveal` adds their text and the raters' comments."""
    vault = open_vault(session)
    graded = [(task, load_gold(vault, task.id)) for task in selected_tasks(session, vault, tasks, split)]
    by_id = {task.id: (task, gold) for task, gold in graded}
    ranked = by_priority(graded, Compressed(**vault.workspace.config.compression.model_dump()))
    items = [topic for topic in ranked if needs_discussion(topic, by_id[topic.task][1])]
    return Agenda(
        [_revealed(item, *by_id[item.task]) if reveal else Disagreement(**vars(item)) for item in items[:top]],
        not_shown=len(items[top:]),
        has_two_raters=any(len(gold.grades) > 1 for _, gold in graded),
    )


def _revealed(item: AgendaItem, task: Task, gold: Gold) -> Disagreement:
    return Disagreement(**vars(item), text=task.texts[item.item], comments=gold.comments_on(item.item))
