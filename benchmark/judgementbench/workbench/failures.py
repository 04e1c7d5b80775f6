"""The screens of runs and of an entry's failed requests, with what they cost. Neither needs gold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.responses import Response

from judgementbench.core.records import CellStatus, Entry, Task
from judgementbench.running.cell_reader import BilledRequest, side_jobs
from judgementbench.running.usage import EntryUsage
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.workbench.state import OpenSplit
from judgementbench.workbench.visit import Visit, page

_MOST_OPENED = 10


@dataclass(frozen=True)
class TaskFailures:
    task: str
    cells: Sequence[CellStatus]
    """The cells that are not done."""
    usage: EntryUsage


@dataclass(frozen=True)
class FailedRequest:
    request: BilledRequest
    was_mended: bool
    """Whether another request for the same call got a complete reply."""


def runs_screen(visit: Visit) -> Response:
    return page(visit, "runs", status=visit.split.status)


def failures_screen(visit: Visit) -> Response:
    """Shows an entry's failures, with the requests on the task named, or else on the few where they cost most."""
    split, entry, task = visit.split, Entry.parse(visit.parameters.get("entry", "")), visit.any_task
    tasks = _task_failures(split, entry)
    opened = [task.id] if task else [failures.task for failures in tasks[:_MOST_OPENED]]
    requests = [request for name in opened for request in _failed_requests(split, split.tasks[name], entry)]
    usage = next((row for row in split.status.entries if row.entry == entry), EntryUsage(entry))
    elsewhere = _elsewhere(split, entry)
    return page(
        visit, "failures", entry=entry, usage=usage, tasks=tasks, elsewhere=elsewhere, opened=opened, requests=requests
    )


def _usage_by_task(split: OpenSplit, tasks: Sequence[Task], entry: Entry) -> dict[str, EntryUsage]:
    return {
        task.id: EntryUsage.total(entry, [used for each in summaries for used in each.usage if used.entry == entry])
        for task, summaries in split.reader.summaries(tasks)
    }


def _task_failures(split: OpenSplit, entry: Entry) -> list[TaskFailures]:
    """Returns the tasks on which the entry has failures or unfinished cells, the dearest first."""
    cells = defaultdict(list)
    for cell in split.status.unfinished:
        if cell.entry == entry:
            cells[cell.task].append(cell)
    by_task = _usage_by_task(split, list(split.tasks.values()), entry)
    rows = [TaskFailures(task, cells[task], usage) for task, usage in by_task.items() if usage.failures or cells[task]]
    return sorted(rows, key=lambda row: (-(row.usage.failure_charge.cost or 0), -row.usage.failures.total()))


def _elsewhere(split: OpenSplit, entry: Entry) -> dict[str, EntryUsage]:
    """Returns the entry's failures outside this split's tasks: on the holdout, on retired tasks and in side jobs."""
    counted = [task for task in load_tasks(split.vault, EVERY_TASK) if split.name in ("dev", task.split)]
    places = {
        "Holdout tasks": [task for task in counted if task.split != split.name],
        "Retired tasks": [task for task in counted if task.split == split.name and task.retired],
        "Side jobs": side_jobs(split.vault, counted),
    }
    totals = {
        place: EntryUsage.total(entry, list(_usage_by_task(split, tasks, entry).values()))
        for place, tasks in places.items()
    }
    return {place: usage for place, usage in totals.items() if usage.failures}


def _failed_requests(split: OpenSplit, task: Task, entry: Entry) -> list[FailedRequest]:
    """Returns the entry's failed requests, oldest first, with those of calls that it shares with another entry."""
    planned = (request for exchange in split.reader.exchanges(task, entry) for request in exchange.requests)
    by_id = {request.attempt.id: request for request in (*split.reader.paid_requests(task, entry), *planned)}
    requests = sorted(by_id.values(), key=lambda request: request.attempt.time)
    mended = {request.attempt.call for request in requests if request.attempt.complete}
    return [FailedRequest(request, request.attempt.call in mended) for request in requests if request.attempt.failure]
