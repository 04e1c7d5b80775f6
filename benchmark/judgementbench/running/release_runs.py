"""Adds entries to a release. Such a run only adds, so that the release's own scores never change."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar

from judgementbench.core.errors import InputError
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry, SplitChoice, State, Task
from judgementbench.running.cell_reader import CellReader, pack_cells, worth_adding
from judgementbench.running.job import Job
from judgementbench.store.journal_records import now
from judgementbench.store.releases import Addition, load_additions, model_tables, pack_addition, public_additions
from judgementbench.store.session import Session
from judgementbench.store.task_names import is_held_out
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.transaction import Transaction, transaction
from judgementbench.store.vault import Release, Vault

T = TypeVar("T")


def add_cells(vault: Vault, release: Release, entries: Collection[Entry], tasks: Sequence[Task], repeats: int) -> None:
    """Adds to the release what the journal holds of these cells, where the release does not have them done."""
    config, reader = vault.workspace.config, CellReader(vault)
    answered: set[Entry] = set()
    with transaction(vault) as change:
        held = reader.cells(tasks)
        for task, summaries in reader.summaries(tasks, [config.model(entry.model) for entry in entries]):
            cells = (cell for summary in summaries for cell in summary.cells)
            asked_for = [
                cell for cell in cells if cell.entry in entries and cell.repeat <= repeats and cell.was_answered
            ]
            answered.update(cell.entry for cell in asked_for)
            if new := worth_adding(held[task.id], asked_for):
                change.seal(pack_cells(vault, release, task.id, new, are_added=True))
        _record_addition(change, vault, release, answered)


def _record_addition(change: Transaction, vault: Vault, release: Release, entries: set[Entry]) -> None:
    config, earlier = vault.workspace.config, load_additions(vault, release)
    public = set(public_additions(vault.live, release, config, entries))
    are_known = entries <= {entry for addition in earlier for entry in addition.entries}
    if not (are_known and public <= {entry for addition in earlier for entry in addition.public}):
        tables = model_tables(config, entries)
        addition = Addition(now(), vault.user_name, tuple(sorted(entries)), tuple(sorted(public)), tables)
        change.seal(pack_addition(vault, release, addition))


class ReleaseRun:
    def __init__(self, session: Session, vault: Vault, release: Release, job: Job, split: SplitChoice) -> None:
        self._vault, self._release = vault, release
        if split == "dev" and (moved := [task.id for task in job.tasks if is_held_out(vault, task)]):
            raise InputError(f"Moved to the holdout since that release: {listed(moved)}. To send it, add --split all.")
        today = {task.id: task for task in load_tasks(vault.live, EVERY_TASK)}
        tasks = tuple(task.accepting_replies_to(today.get(task.id, task)) for task in job.tasks)
        job = replace(job, tasks=tasks)
        # A draft was in no publication, so it may still be finished.
        fixed = set(filter(vault.workspace.config.includes, release.entries)) & set(job.entries)
        to_add = job.entries.keys() - fixed
        self.jobs = [job.only(to_add)] if to_add else []
        cells = CellReader(vault).cells(job.tasks if fixed else ())
        statuses = (cell.status(task) for task in job.tasks for cell in cells.get(task.id, ()) if cell.entry in fixed)
        self.held = [status for status in statuses if status.state == State.DONE]
        if fixed:
            missing = len(fixed) * len(job.tasks) - len({(status.entry, status.task) for status in self.held})
            lacking = f", with {counted(missing, 'missing score')}" if missing else ""
            session.hooks.notify(f"Already in the release, and left as they are{lacking}: {listed(sorted(fixed))}.")

    def keep(self, result: T) -> T:
        """Adds the new cells to the release once the calls are made, and passes `result` on."""
        for job in self.jobs:
            add_cells(self._vault, self._release, job.entries, job.tasks, job.repeats)
        return result
