"""What is particular to a run on a release: it only adds entries, so that the release's own scores never change."""

from collections import defaultdict
from dataclasses import replace
from typing import TypeVar

from judgementbench.api.choices import SplitChoice
from judgementbench.api.session import Session
from judgementbench.cells.cell import State
from judgementbench.cells.reader import CellReader
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry
from judgementbench.dataset.releasing import add_cells
from judgementbench.runner import Job
from judgementbench.store.release_vault import ReleaseVault
from judgementbench.store.task_names import is_held_out
from judgementbench.store.tasks import EVERY_TASK, load_tasks

T = TypeVar("T")


class ReleaseRun:
    def __init__(self, session: Session, vault: ReleaseVault, job: Job, split: SplitChoice) -> None:
        self._vault = vault
        if split == "dev" and (moved := [task.id for task in job.tasks if is_held_out(vault, task)]):
            raise InputError(f"Moved to the holdout since that release: {listed(moved)}. To send it, add --split all.")
        today = {task.id: task for task in load_tasks(vault.live, EVERY_TASK)}
        job = replace(job, tasks=tuple(task.accepting_replies_to(today.get(task.id, task)) for task in job.tasks))
        # A draft was in no publication, so it may still be finished.
        fixed = set(filter(vault.workspace.config.includes, vault.release.entries)) & set(job.entries)
        self.jobs, self._to_add = _without(job, fixed), set(job.entries) - fixed
        cells = CellReader(vault).cells(job.tasks if fixed else ())
        statuses = (cell.status(task) for task in job.tasks for cell in cells.get(task.id, ()) if cell.entry in fixed)
        self.held = [status for status in statuses if status.state == State.DONE]
        if fixed:
            missing = len(fixed) * len(job.tasks) - len({(status.entry, status.task) for status in self.held})
            lacking = f", with {counted(missing, 'missing score')}" if missing else ""
            session.hooks.notify(f"Already in the release, and left as they are{lacking}: {listed(sorted(fixed))}.")

    def keep(self, result: T) -> T:
        """Once the calls are made."""
        for job in self.jobs:
            add_cells(self._vault, set(job.entries) & self._to_add, job.tasks, job.repeats)
        return result


def _without(job: Job, entries: set[Entry]) -> list[Job]:
    """A job is every judge under every scaffold, so judges that need the same scaffolds share one."""
    by_scaffolds = defaultdict(list)
    for judge in job.judges:
        if scaffolds := frozenset(entry.scaffold for entry in job.entries_of(judge).keys() - entries):
            by_scaffolds[scaffolds].append(judge)
    return [
        replace(job, judges=tuple(judges), planners=tuple(planner for planner in job.planners if planner.name in used))
        for used, judges in by_scaffolds.items()
    ]
