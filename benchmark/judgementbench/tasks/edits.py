"""Edits stored tasks: adds and drops items, rewords, moves and retires.

A change that would make cells stale is stored only once the user has agreed to that.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from judgementbench.core.arguments import ExistingPath, Names, checked
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import CellStatus, Entry, Item, Split, SplitChoice, State, Task
from judgementbench.core.results import Result
from judgementbench.lessons.examples import refuse_to_hold_out_taught
from judgementbench.running.cell_reader import CellReader, load_released_cells
from judgementbench.running.cells import Cell
from judgementbench.store.holdout_looks import pack_look
from judgementbench.store.keys import bundle_paths, stem_of
from judgementbench.store.lessons import current_lesson_ids
from judgementbench.store.releases import load_releases
from judgementbench.store.session import Session, one_task, open_vault, stale_confirmer
from judgementbench.store.task_names import task_stem
from judgementbench.store.tasks import TASKS
from judgementbench.store.transaction import Transaction, transaction
from judgementbench.store.vault import Vault
from judgementbench.tables.answers import read_texts, without_list_markers
from judgementbench.tables.columns import column_value
from judgementbench.tables.file_formats import SUFFIXES
from judgementbench.tasks.listing import ItemFlag, flag_items

ConfirmStale = Callable[[Sequence[CellStatus]], None]
"""A function that is told which cells a change would make stale, before the commit. It may raise to call it off."""


@dataclass(frozen=True)
class EditedTask(Result):
    task: str
    split: Split
    items: int
    items_added: int
    """The change in the number of items, which is below zero if some were dropped."""
    flags: Sequence[ItemFlag]


@dataclass(frozen=True)
class RetiredTask(Result):
    task: str
    retired: bool


def store_tasks(
    change: Transaction,
    edits: Sequence[tuple[Task | None, Task]],
    confirm_stale: ConfirmStale | None = None,
    refilled: Collection[tuple[str, Entry]] = (),
) -> None:
    """Seals each task that differs from its old self. It comes first in a transaction, as it may change a split."""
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
    """Returns the task with an item for each text.

    Ids come from the text, so they say nothing of the generator, and the same answers add nothing twice.
    """
    items = {item.id: item for item in task.items}
    for text in without_list_markers(texts):
        item = Item(f"a{digest(task.id, generator, text)[:7]}", text, generator)
        items.setdefault(item.id, item)
    return replace(task, items=tuple(items.values()))


def made_stale(
    vault: Vault, edits: Sequence[tuple[Task, Task]], refilled: Collection[tuple[str, Entry]] = ()
) -> list[CellStatus]:
    """Returns the cells that would go stale if each old task were replaced by the new. Raises if some would be lost.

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


@checked
def task_add(
    session: Session, /, task: str, file: ExistingPath, *, author: str | None = None, split: SplitChoice = "dev"
) -> EditedTask:
    """Adds the answers in a text file: separated by blank lines, or else one to a line."""
    path = Path(file)
    if path.suffix.lower() in SUFFIXES:
        raise InputError(f"{path} is not plain text. Use `jb import` for a table, or save the answers as .txt.")
    vault = open_vault(session)
    old, texts = one_task(vault, task, split), read_texts(path)
    generator = column_value("generator", author) if author else None
    return _edit(session, vault, old, lambda stored: with_answers(stored, texts, generator))


@checked
def task_edit(
    session: Session,
    /,
    task: str,
    *,
    corrected_prompt: str | None = None,
    rubric: str | None = None,
    move_to: Split | None = None,
    split: SplitChoice = "dev",
) -> EditedTask:
    """Gives a task a corrected wording or a rubric of its own, or "" to remove one; or moves it to another split."""
    if corrected_prompt is None and rubric is None and move_to is None:
        raise InputError("There is nothing to change. See `jb task edit --help`.")
    wording = column_value("prompt", corrected_prompt) if corrected_prompt else None
    own_rubric = column_value("rubric", rubric) if rubric else None

    def change(stored: Task) -> Task:
        return replace(
            stored,
            corrected_prompt=stored.corrected_prompt if corrected_prompt is None else wording,
            rubric=stored.rubric if rubric is None else own_rubric,
            split=move_to or stored.split,
        )

    vault = open_vault(session)
    old = one_task(vault, task, "all" if move_to else split)
    edited = _edit(session, vault, old, change)
    if (old.split, edited.split) == ("dev", "holdout"):
        session.hooks.notify("Older copies, as in git's history, stay readable to those without holdout access.")
    return edited


@checked
def task_drop(session: Session, /, task: str, items: Names, *, split: SplitChoice = "dev") -> EditedTask:
    """Removes items. Their grades are kept, and count again if the items are imported again."""

    def change(stored: Task) -> Task:
        for item in items:
            if item not in stored.texts:
                raise InputError(f'Item "{item}" is not in task "{stored.id}".{suggestion(item, stored.texts)}')
        return replace(stored, items=tuple(item for item in stored.items if item.id not in items))

    vault = open_vault(session)
    return _edit(session, vault, one_task(vault, task, split), change)


@checked
def task_retire(session: Session, /, task: str, *, undo: bool = False, split: SplitChoice = "dev") -> RetiredTask:
    """Takes a task out of runs and scores, or with `undo` puts it back. Its grades and replies are kept."""
    vault = open_vault(session)
    stored = edit_task(vault, one_task(vault, task, split).id, lambda old: replace(old, retired=not undo))
    if not undo and (lessons := current_lesson_ids(vault)):
        session.hooks.notify(f"A lesson keeps any of its examples until `jb learn` makes it again: {listed(lessons)}.")
    return RetiredTask(stored.id, stored.retired)


def _edit(session: Session, vault: Vault, old: Task, change: Callable[[Task], Task]) -> EditedTask:
    return edited_task(old, edit_task(vault, old.id, change, stale_confirmer(session)))


def edited_task(old: Task, new: Task) -> EditedTask:
    return EditedTask(new.id, new.split, len(new.items), len(new.items) - len(old.items), flag_items(new))
