"""Which provider has been shown which grades."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from judgementbench.core.records import GradesShown


@dataclass(frozen=True)
class GradesSent:
    """One time that a provider was shown something of the gold."""

    provider: str
    host: str | None
    grades: GradesShown
    time: datetime


@dataclass(frozen=True)
class GradesSeen:
    """All that a provider has been shown of one lesson, in any of its versions."""

    provider: str
    host: str | None
    lesson: str
    items: dict[str, list[str]]
    """By task, those whose grades it has seen."""
    drafted_rubric: bool
    first: datetime
    last: datetime


def grades_seen(sent: Iterable[GradesSent]) -> list[GradesSeen]:
    groups = defaultdict(list)
    for record in sorted(sent, key=lambda record: (record.provider, record.time)):
        groups[record.provider, record.host, record.grades.lesson].append(record)
    return [
        GradesSeen(
            *key,
            items=_all_items(records),
            drafted_rubric=any(record.grades.drafted_rubric for record in records),
            first=records[0].time,
            last=records[-1].time,
        )
        for key, records in groups.items()
    ]


def _all_items(records: Sequence[GradesSent]) -> dict[str, list[str]]:
    by_task = defaultdict[str, set[str]](set)
    for record in records:
        for task, items in record.grades.items.items():
            by_task[task].update(items)
    return {task: sorted(by_task[task]) for task in sorted(by_task)}
