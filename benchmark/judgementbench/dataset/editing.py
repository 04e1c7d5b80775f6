"""Storing a change to tasks or gold: say what it makes stale, then seal it all or nothing."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from judgementbench.cells.cell import CellStatus, State
from judgementbench.cells.reader import CellReader
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.hashing import digest
from judgementbench.core.records import Item, Task
from judgementbench.core.workspace import file_stem
from judgementbench.store import Vault
from judgementbench.store.access import bundle_paths, needs, stem_of
from judgementbench.store.holdout_looks import log_look
from judgementbench.store.sharing import changing_access
from judgementbench.store.tasks import TASKS, mark_split
from judgementbench.tables.answers import without_list_markers

ConfirmStale = Callable[[Sequence[CellStatus]], None]
"""Told which cells a change would make stale, before anything is written. It may raise to call it off."""


def store(
    vault: Vault,
    edits: Sequence[tuple[Task | None, Task]],
    others: Mapping[Path, bytes],
    confirm_stale: ConfirmStale | None = None,
) -> None:
    """Seal each task that differs from its old self, along with other bundles. Hold the "edit" lock."""
    root, changed = vault.workspace.root, [(old, new) for old, new in edits if old != new]
    bundles = {path: plain for _, new in changed for path, plain in TASKS.pack(vault, new).items()} | dict(others)
    moved = [new for old, new in changed if new.split != (old.split if old else "dev")]
    stems = {file_stem(task.id) for task in moved}
    to_reseal = [path for path in bundle_paths(root) if stem_of(root, path) in stems] if moved else []
    for path in (*bundles, *to_reseal):
        vault.require(needs(root, path) | ({"holdout"} if moved else set()), f"change {path}")
    if confirm_stale and (stale := made_stale(vault, [(old, new) for old, new in changed if old])):
        confirm_stale(stale)
    moved_cells = CellReader(vault).cells(moved)
    for task in moved:
        # Its scores could be seen at will while it was in dev, or now can be.
        if any(cell.scores for cell in moved_cells[task.id]):
            log_look(vault, [replace(task, split="holdout")], f"move to {task.split}")
    with changing_access(vault) if moved else nullcontext():
        # Access narrows before the task is sealed, and widens only after.
        for task in moved:
            if task.split == "holdout":
                mark_split(vault, task)
        vault.seal(bundles)
        for task in moved:
            mark_split(vault, task)
        vault.reseal([path for path in {*to_reseal, *bundles} if stem_of(root, path) in stems])


def edit_task(
    vault: Vault, task_id: str, change: Callable[[Task], Task], confirm_stale: ConfirmStale | None = None
) -> Task:
    with vault.workspace.lock("edit"):
        old = TASKS.open(vault, TASKS.path(vault, task_id))
        new = change(old)
        store(vault, [(old, new)], {}, confirm_stale)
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


def made_stale(vault: Vault, edits: Sequence[tuple[Task, Task]]) -> list[CellStatus]:
    """The cells that would go stale if each old task were replaced by the new."""
    reworded = [(old, new) for old, new in edits if old.fingerprint != new.fingerprint]
    reader = CellReader(vault)
    before, after = reader.cells([old for old, _ in reworded]), reader.cells([new for _, new in reworded])
    return [
        old_cell.status(task)
        for task, _ in reworded
        for old_cell, new_cell in zip(before[task.id], after[task.id], strict=True)
        if old_cell.state != State.STALE and new_cell.state == State.STALE
    ]
