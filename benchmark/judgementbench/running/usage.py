"""Sums up one model's journal for one task: its cells, what they used, and who was sent which tasks and grades."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache, partial
from typing import Any, Self

from judgementbench.core.names import ModelKind
from judgementbench.core.records import Cause, Entry, Fault, ShownGrades, StagePart
from judgementbench.core.results import JSON_INLINE
from judgementbench.providers.prices import Charge
from judgementbench.running.cell_replay import TaskReplayer
from judgementbench.running.cells import Cell
from judgementbench.store.journal import Journal
from judgementbench.store.journal_records import Attempt, Route


@dataclass(frozen=True)
class PartUsage:
    """What a compound paid for in one of its parts."""

    part: StagePart = field(metadata=JSON_INLINE)
    requests: int
    charge: Charge = field(metadata=JSON_INLINE)


@dataclass(frozen=True)
class EntryUsage:
    """What one entry paid for, stale replies included. A shared call is charged to the entry that made it."""

    entry: Entry = field(metadata=JSON_INLINE)
    requests: int = 0
    re_asks: int = 0
    retries: int = 0
    charge: Charge = field(default_factory=Charge, metadata=JSON_INLINE)
    seconds: float = 0.0
    faults: dict[str, int] = field(default_factory=dict)
    unusable_replies: dict[str, int] = field(default_factory=dict)
    """The replies that did not settle their call, by cause."""
    served_models: tuple[str, ...] = ()
    settings_sent: dict[str, Any] = field(default_factory=dict)
    """The settings in the entry's latest request."""
    saw_grades: bool = False
    hosts: tuple[str, ...] = ()
    """The hosts that a router chose."""
    failure_charges: dict[str, Charge] = field(default_factory=dict)
    """The part of `charge` that went on `faults` and `unusable_replies`, by cause."""
    stages: tuple[PartUsage, ...] = ()

    @property
    def failures(self) -> Counter[str]:
        """How many requests failed, by cause."""
        return Counter(self.faults) + Counter(self.unusable_replies)

    @property
    def failure_charge(self) -> Charge:
        return sum(self.failure_charges.values(), Charge())

    @classmethod
    def of(
        cls, entry: Entry, attempts: Sequence[Attempt], pending: Sequence[Attempt], charge: Callable[[Attempt], Charge]
    ) -> EntryUsage:
        replies = [attempt.reply for attempt in attempts if attempt.reply]
        failed = [(cause, attempt) for attempt in attempts if (cause := attempt.failure)]
        return cls(
            entry,
            requests=len(attempts) + len(pending),
            re_asks=sum(attempt.ask > 1 and attempt.retry == 0 for attempt in attempts),
            retries=sum(attempt.retry > 0 for attempt in attempts),
            charge=sum(map(charge, [*attempts, *pending]), Charge()),
            seconds=sum(attempt.seconds for attempt in attempts),
            faults=Counter(cause for cause, attempt in failed if attempt.fault),
            unusable_replies=Counter(cause for cause, attempt in failed if attempt.reply),
            served_models=tuple(sorted({reply.served_model for reply in replies if reply.served_model})),
            settings_sent=next((reply.sent for reply in reversed(replies) if reply.sent), {}),
            saw_grades=any(attempt.shows_grades for attempt in attempts),
            hosts=tuple(sorted({reply.host for reply in replies if reply.host})),
            failure_charges=_sums((cause, charge(attempt)) for cause, attempt in failed),
            stages=_by_part(PartUsage(each.part, 1, charge(each)) for each in (*attempts, *pending) if each.part),
        )

    @classmethod
    def total(cls, entry: Entry, parts: Sequence[EntryUsage]) -> Self:
        return cls(
            entry,
            requests=sum(part.requests for part in parts),
            re_asks=sum(part.re_asks for part in parts),
            retries=sum(part.retries for part in parts),
            charge=sum((part.charge for part in parts), Charge()),
            seconds=sum((part.seconds for part in parts), 0.0),
            faults=sum((Counter(part.faults) for part in parts if part.faults), Counter[str]()),
            unusable_replies=sum(
                (Counter(part.unusable_replies) for part in parts if part.unusable_replies), Counter[str]()
            ),
            served_models=tuple(sorted({model for part in parts for model in part.served_models})),
            settings_sent=next((part.settings_sent for part in reversed(parts) if part.settings_sent), {}),
            saw_grades=any(part.saw_grades for part in parts),
            hosts=tuple(sorted({host for part in parts for host in part.hosts})),
            failure_charges=_sums(pair for part in parts for pair in part.failure_charges.items()),
            stages=_by_part(usage for part in parts for usage in part.stages),
        )


def _by_part(usage: Iterable[PartUsage]) -> tuple[PartUsage, ...]:
    requests, charges = Counter[StagePart](), defaultdict[StagePart, Charge](Charge)
    for each in usage:
        requests[each.part] += each.requests
        charges[each.part] += each.charge
    return tuple(PartUsage(part, requests[part], charges[part]) for part in sorted(requests))


def _sums(charges: Iterable[tuple[str, Charge]]) -> dict[str, Charge]:
    by_cause: dict[str, Charge] = {}
    for cause, charge in charges:
        by_cause[cause] = by_cause.get(cause, Charge()) + charge
    return by_cause


@dataclass(frozen=True)
class TaskSeen:
    """When a provider was first and last sent a task."""

    provider: str
    host: str | None
    task: str
    first: datetime
    last: datetime


@dataclass(frozen=True)
class ItemsSent:
    """The items that one journal's model was first sent on one day (UTC), to judge or as graded examples."""

    provider: str
    model_id: str
    day: date
    items: dict[str, list[str]]
    """Their ids, by task."""


@dataclass(frozen=True)
class GradesSent:
    """One time that a provider was shown something of the gold."""

    provider: str
    host: str | None
    grades: ShownGrades
    time: datetime


@dataclass(frozen=True)
class GradesSeen:
    """All that a provider has been shown of one lesson, in any of its versions."""

    provider: str
    host: str | None
    lesson: str
    items: dict[str, list[str]]
    """By task, the items whose grades the provider has seen."""
    drafted_rubric: bool
    first: datetime
    last: datetime


@dataclass(frozen=True)
class JournalSummary:
    cells: list[Cell]
    usage: list[EntryUsage]
    seen: list[TaskSeen]
    is_compact: bool
    grades_sent: list[GradesSent]
    items_sent: list[ItemsSent]


def summarise(replayer: TaskReplayer, journal: Journal) -> JournalSummary:
    by_entry, pending, current_entry = defaultdict(list), defaultdict(list), cache(replayer.current_entry)
    for attempt in journal.attempts:
        by_entry[current_entry(attempt.entry)].append(attempt)
    # It may be billed already, and counts as it would if it were given up.
    for _, request in journal.pending_in_batches():
        pending[current_entry(request.entry)].append(request.attempt(Route.BATCH, Fault(Cause.ABANDONED), request.id))
    usage = [
        EntryUsage.of(
            entry, by_entry[entry], pending[entry], partial(replayer.journals_with(journal).paid_for, journal)
        )
        for entry in by_entry | pending
    ]
    provider, is_simulated = journal.model.provider, journal.model.kind is ModelKind.SIMULATED
    seen, grades_sent = [], []
    for sent in journal.disclosures:
        if sent.sends and not is_simulated:
            tasks = [journal.task, *(sent.grades.items if sent.grades else ())]
            seen += [TaskSeen(provider, sent.facts.host, task, sent.time, sent.time) for task in tasks]
            if sent.grades:
                grades_sent.append(GradesSent(provider, sent.facts.host, sent.grades, sent.time))
    cells = [cell for cell, _ in replayer.cells(journal)]
    return JournalSummary(cells, usage, first_and_last(seen), journal.is_compact, grades_sent, _items_sent(journal))


def _items_sent(journal: Journal) -> list[ItemsSent]:
    sendings = [(attempt.time, journal.task, attempt.shown) for attempt in journal.attempts]
    for dispatch in journal.dispatches:
        sendings += [(dispatch.time, journal.task, request.shown) for request in dispatch.requests]
    for sent in journal.disclosures:
        if sent.sends and sent.grades:
            sendings += [(sent.time, task, items) for task, items in sent.grades.items.items()]
    first_days = {(task, item): time.date() for time, task, items in sorted(sendings, reverse=True) for item in items}
    by_day = defaultdict[date, dict[str, list[str]]](dict)
    for (task, item), day in sorted(first_days.items()):
        by_day[day].setdefault(task, []).append(item)
    return [ItemsSent(journal.model.provider, journal.model.id, day, by_day[day]) for day in sorted(by_day)]


def first_and_last(seen: Sequence[TaskSeen]) -> list[TaskSeen]:
    """Merges these records into one for each provider, host and task."""
    groups = defaultdict(list)
    for record in seen:
        groups[record.provider, record.host, record.task].append(record)
    return [
        TaskSeen(*key, min(record.first for record in records), max(record.last for record in records))
        for key, records in groups.items()
    ]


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
