"""What has been run and spent, and the requests that failed. None of it needs gold."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from judgementbench.api.workbench.open_split import OpenSplit
from judgementbench.cells.cell import CellStatus
from judgementbench.core.records import Entry, Task
from judgementbench.store.journal import Attempt, Journal

_MOST_OPENED = 10


@dataclass(frozen=True)
class TaskFailures:
    task: str
    cells: Sequence[CellStatus]
    """Those that are not done."""
    causes: Mapping[str, int]
    """Of the requests that the entry paid for, those with no reply or an unusable one."""


@dataclass(frozen=True)
class FailedRequest:
    attempt: Attempt
    problem: str | None
    """What its reply lacks, if its call is still planned."""
    was_mended: bool
    """Whether another request for the same call got a complete reply."""


@dataclass(frozen=True)
class FailuresScreen:
    entry: Entry
    tasks: Sequence[TaskFailures]
    opened: Sequence[str]
    """The tasks that `requests` are on."""
    requests: Sequence[FailedRequest]


def failures_screen(split: OpenSplit, entry: Entry, task: Task | None) -> FailuresScreen:
    """With the failed requests on `task`, or else on the first few tasks that have any."""
    tasks = list(_task_failures(split, entry))
    likeliest = sorted(tasks, key=lambda failures: not failures.causes)[:_MOST_OPENED]
    opened = [task.id] if task else [failures.task for failures in likeliest]
    requests = [request for name in opened for request in _failed_requests(split, split.tasks[name], entry)]
    return FailuresScreen(entry, tasks, opened, requests)


def _task_failures(split: OpenSplit, entry: Entry) -> Iterator[TaskFailures]:
    cells = defaultdict(list)
    for cell in split.status.unfinished:
        if cell.entry == entry:
            cells[cell.task].append(cell)
    for task, summaries in split.reader.summaries(list(split.tasks.values())):
        causes = Counter[str]()
        for usage in (usage for summary in summaries for usage in summary.usage if usage.entry == entry):
            causes += Counter(usage.faults) + Counter(usage.unusable_replies)
        if causes or task.id in cells:
            yield TaskFailures(task.id, cells[task.id], causes)


def _failed_requests(split: OpenSplit, task: Task, entry: Entry) -> list[FailedRequest]:
    """Those that it paid for, and those of its calls that another entry paid for. Oldest first."""
    journal = Journal.open(split.vault, task.id, split.vault.workspace.config.model(entry.model))
    problems: dict[str, str | None] = {}
    for _, replay in split.reader.entry_replays(task, entry):
        for call in (*(outcome.call for outcome in replay.history), *replay.unfinished_round):
            for attempt in journal.attempts_at(call):
                problems[attempt.id] = replay.read(call, attempt.reply).problem if attempt.reply else None
    mended = {attempt.call for attempt in journal.attempts if attempt.complete}
    return [
        FailedRequest(attempt, problems.get(attempt.id), attempt.call in mended)
        for attempt in journal.attempts
        if (attempt.entry == entry or attempt.id in problems) and (attempt.fault or attempt.complete is False)
    ]
