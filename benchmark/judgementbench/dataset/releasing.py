"""Making a release, and adding to one the cells that were run on it later."""

from collections.abc import Collection, Sequence

from judgementbench.analysis.results import load_results
from judgementbench.analysis.version import benchmark_version
from judgementbench.cells.cell import State
from judgementbench.cells.reader import CellReader
from judgementbench.cells.released import pack_cells, worth_adding
from judgementbench.core.errors import InputError
from judgementbench.core.records import Entry, Task
from judgementbench.store import Vault
from judgementbench.store.access import PARTS
from judgementbench.store.gold import load_log
from judgementbench.store.integrity import unmerged_work
from judgementbench.store.journal import now
from judgementbench.store.lessons import current_lesson_ids
from judgementbench.store.release_settings import frozen_settings, may_be_public, model_tables
from judgementbench.store.release_vault import ReleaseVault
from judgementbench.store.releases import (
    Addition,
    Release,
    ReleasedTask,
    load_additions,
    load_releases,
    new_id,
    pack_addition,
    pack_release,
)
from judgementbench.store.tasks import EVERY_TASK, Selection, load_tasks
from judgementbench.store.transaction import Transaction, transaction


def create_release(vault: Vault, name: str) -> Release:
    """It holds every task that is not retired, and every cell of those, drafts included."""
    vault.require(PARTS, "make a release")
    config, reader = vault.workspace.config, CellReader(vault)
    with transaction(vault) as change:
        earlier = load_releases(vault)
        if taken := next((other for other in earlier if other.casefold() == name.casefold()), None):
            raise InputError(f'There is already a release "{taken}", and a release never changes. Use another name.')
        if problems := unmerged_work(vault):
            raise InputError("\n".join(["No release was made, as it could lack some work.", *problems]))
        if not (tasks := load_tasks(vault, Selection(split="all"))):
            raise InputError("There is no task to release. See `jb import --help`.")
        cells = reader.cells(tasks)
        answered = [cell for task in tasks for cell in cells[task.id] if cell.was_answered]
        public = load_results(vault, Selection(), purpose="release", include=config.includes)
        models = {cell.entry.model for cell in answered} | {entry.model for entry in config.blend_entries}
        library = reader.library
        release = Release(
            id=new_id(name, (task.id for task in load_tasks(vault, EVERY_TASK))),
            name=name,
            time=now(),
            by=vault.user_name,
            previous=next((other.id for other in reversed(earlier.values())), None),
            version=benchmark_version(public, library),
            splits={task.id: task.split for task in tasks},
            entries=tuple(sorted({cell.entry for cell in answered if cell.state == State.DONE})),
            settings=frozen_settings(config, models),
            scaffolds={name: library.text(name) for name in library.names if not library.fault(name)},
            lessons=current_lesson_ids(vault),
        )
        change.seal(pack_release(vault, release, (_as_released(vault, task) for task in tasks)))
        for task in tasks:
            change.seal(pack_cells(vault, release, task.id, cells[task.id]))
    return release


def add_cells(vault: ReleaseVault, entries: Collection[Entry], tasks: Sequence[Task], repeats: int) -> None:
    """Add to the release what the journal holds of these cells, where the release does not have them done."""
    config, release, reader = vault.workspace.config, vault.release, CellReader(vault)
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
        _record_addition(change, vault, answered)


def _record_addition(change: Transaction, vault: ReleaseVault, entries: set[Entry]) -> None:
    config, today, earlier = vault.workspace.config, vault.live.workspace.config, load_additions(vault, vault.release)
    public = {entry for entry in entries if may_be_public(entry, config, today)}
    are_known = entries <= {entry for addition in earlier for entry in addition.entries}
    if not (are_known and public <= {entry for addition in earlier for entry in addition.public}):
        tables = model_tables(config, {entry.model for entry in entries})
        addition = Addition(now(), vault.user_name, tuple(sorted(entries)), tuple(sorted(public)), tables)
        change.seal(pack_addition(vault, vault.release, addition))


def _as_released(vault: Vault, task: Task) -> ReleasedTask:
    return ReleasedTask(task, tuple(record.id for record in load_log(vault, task.id).records))
