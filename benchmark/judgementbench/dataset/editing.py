"""Storing a change to tasks, once the user knows what it makes stale."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from judgementbench.cells.cell import Cell, CellStatus, State
from judgementbench.cells.reader import CellReader
from judgementbench.cells.released import load_released_cells
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry, Item, Task
from judgementbench.dataset.holdout_guard import refuse_to_hold_out_taught
from judgementbench.store import Vault
from judgementbench.store.access import bundle_paths, stem_of
from judgementbench.store.holdout_looks import pack_look
from judgementbench.store.releases import load_releases
from judgementbench.store.task_names import task_stem
from judgementbench.store.tasks import TASKS
from judgementbench.store.transaction import Transaction, transaction
from judgementbench.tables.answers import without_list_markers

ConfirmStale = Callable[[Sequence[CellStatus]], None]
"""Told which cells a change would make stale, before it is committed. It may raise to call it off."""


def store_tasks(
    change: Transaction,
    edits: Sequence[tuple[Task | None, Task]],
    confirm_stale: ConfirmStale | None = None,
    refilled: Collection[tuple[str, Entry]] = (),
) -> None:
    """Seal each task that differs from its old self. It comes first in a transaction, as it may change a split."""
    vault, changed = change.vault, [(old, new) for old, new in edits if old != new]
    moved = [new for old, new in changed if new.split != (old.split if old else "dev")]
    refuse_to_hold_out_taught(
        vault, [new.id for old, new in changed if old and new in moved and new.split == "holdout"]
    )
    for task in moved:
        change.set_split(task)
    for old, new in changed:
        change.seal(TASKS.pack(vault, new.succeeding(old) if old else new))
    if moved:
        _reseal_moved(change, moved)
    if confirm_stale and (stale := made_stale(vault, [(old, new) for old, new in changed if old], refilled)):
        confirm_stale(stale)


def _reseal_moved(change: Transaction, moved: Sequence[Task]) -> None:
    vault, stems = change.vault, {task_stem(change.vault, task.id) for task in moved}
    root, cells = vault.workspace.root, CellReader(vault).cells(moved)
    for task in moved:
        # Its scores could be seen at will while it was in dev, or now can be.
        if any(cell.scores for cell in cells[task.id]):
            change.seal(pack_look(vault, [task.id], f"move to {task.split}"))
    change.reseal(path for path in bundle_paths(root) if stem_of(root, path) in stems)


def edit_task(
    vault: Vault, task_id: str, edited: Callable[[Task], Task], confirm_stale: ConfirmStale | None = None
) -> Task:
    with transaction(vault) as change:
        old = TASKS.open(vault, TASKS.path(vault, task_id))
        new = edited(old)
        store_tasks(change, [(old, new)], confirm_stale)
    return new


def with_answers(task: Task, texts: Sequence[str], generator: str | None) -> Task:
    """Ids come from the text, so they say nothing of the generator, and the same answers add nothing twice."""
    items = {item.id: item for item in task.items}
    for text in without_list_markers(texts):
        item = Item(f"a{digest(task.id, generator, text)[:7]}", text, generator)
        items.setdefault(item.id, item)
    return replace(task, items=tuple(items.values()))


def without_items(task: Task, dropped: Collection[str]) -> Task:
    for item in dropped:
        if item not in task.texts:
            raise InputError(f'Item "{item}" is not in task "{task.id}".{suggestion(item, task.texts)}')
    return replace(task, items=tuple(item for item in task.items if item.id not in dropped))


def made_stale(
    vault: Vault, edits: Sequence[tuple[Task, Task]], refilled: Collection[tuple[str, Entry]] = ()
) -> list[CellStatus]:
    """The cells that would go stale if each old task were replaced by the new. It refuses if some would be lost.

    `refilled` gives each task and entry whose scores the same change imports again.
    """
    reworded = [(old, new) for old, new in edits if old.fingerprint != new.fingerprint]
    reader, tasks = CellReader(vault), {old.id: old for old, _ in reworded}
    before, after = reader.cells([old for old, _ in reworded]), reader.cells([new for _, new in reworded])
    stale = [
        old_cell
        for task, _ in reworded
        for old_cell, new_cell in zip(before[task.id], after[task.id], strict=True)
        if old_cell.state != State.STALE and new_cell.state == State.STALE
    ]
    retired = [
        cell
        for cell in stale
        if cell.state == State.DONE and vault.workspace.config.about(cell.entry.model).retired
        if not (cell.is_imported and (cell.task, cell.entry) in refilled)
    ]
    if lost := _in_no_release(vault, retired):
        raise InputError(
            f"This would make {counted(len(lost), 'cell')} stale that no run can refill, as their models are retired: "
            f"{listed(sorted({cell.entry.model for cell in lost}))}. Nothing was changed.\n"
            "To keep their scores, make a release and then repeat this:\n  jb release create NAME\n"
            "For a typo, `jb import --keep-replies` changes the wording and keeps them."
        )
    return [cell.status(tasks[cell.task]) for cell in stale]


def _in_no_release(vault: Vault, cells: Sequence[Cell]) -> list[Cell]:
    tasks, held = {cell.task for cell in cells}, defaultdict(list)
    for release in load_releases(vault).values() if cells else ():
        for task in tasks & release.splits.keys():
            for cell in load_released_cells(vault, release, task):
                held[task, cell.entry, cell.repeat].append(cell.scores)
    return [cell for cell in cells if cell.scores not in held[cell.task, cell.entry, cell.repeat]]
