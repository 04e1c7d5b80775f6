"""Where a job stands before it is run: which tasks each judge has finished, and what the rest will take."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from judgementbench.cells.cell import Cell, CellStatus, State
from judgementbench.cells.reader import CellReader
from judgementbench.core.kinds import Purpose
from judgementbench.core.records import Entry, Task
from judgementbench.runner.estimate import EntryWork, estimate_judge
from judgementbench.runner.job import Job
from judgementbench.store import Vault


@dataclass(frozen=True)
class Backlog:
    job: Job
    finished: Sequence[CellStatus]
    """The cells of the tasks that their judge has finished."""
    open_tasks: Mapping[str, Sequence[Task]]
    """By the judge's name."""
    estimates: Sequence[EntryWork]


def find_backlog(vault: Vault, job: Job) -> Backlog:
    """The cache says which tasks are finished, so that only the journals of the others are read."""
    known = _known_cells(vault, job)
    finished: list[CellStatus] = []
    open_tasks = defaultdict(list)
    estimates: list[EntryWork] = []
    for judge in job.judges:
        wanted = [(entry, repeat) for entry in job.entries_of(judge) for repeat in range(1, job.repeats + 1)]
        for task in job.tasks:
            statuses = [known[key] for entry, repeat in wanted if (key := (entry, task.id, repeat)) in known]
            if len(statuses) == len(wanted):
                finished += statuses
            else:
                open_tasks[judge.name].append(task)
        estimates += estimate_judge(vault, job, judge, open_tasks[judge.name])
    return Backlog(job, finished, open_tasks, estimates)


def _known_cells(vault: Vault, job: Job) -> dict[tuple[Entry, str, int], CellStatus]:
    """Those for which a run would not make a call, record a request or compact a journal."""
    known = {}
    if all(entry.purpose is Purpose.JUDGING for entry in job.entries):
        for task, summaries in CellReader(vault).summaries(job.tasks, [judge.model for judge in job.judges]):
            for cell in (cell for summary in summaries if summary.is_compact for cell in summary.cells):
                if _is_finished(cell, job):
                    known[cell.entry, task.id, cell.repeat] = cell.status(task)
    return known


def _is_finished(cell: Cell, job: Job) -> bool:
    would_be_retried = job.retry_failed and cell.cause is not None
    return cell.is_request_current and cell.state in (State.DONE, State.FAILED) and not would_be_retried
