"""Making tasks and changing them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from judgementbench.api.arguments import (
    Names,
    PathLike,
    check_choice,
    check_count,
    check_flag,
    column_value,
    existing_path,
    names_in,
)
from judgementbench.api.choices import SplitChoice
from judgementbench.api.running import PreparedRun, RunResult
from judgementbench.api.session import Session, one_task, open_vault, stale_confirmer
from judgementbench.cells.cell import CellStatus, State
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import listed
from judgementbench.core.records import Split, Task
from judgementbench.core.result import Result
from judgementbench.dataset.editing import edit_task, made_stale, with_answers, without_items
from judgementbench.dataset.generating import Generation, create_task
from judgementbench.dataset.item_checks import ItemFlag, flag_items
from judgementbench.store import Vault
from judgementbench.store.lessons import current_lesson_ids
from judgementbench.tables.answers import read_texts
from judgementbench.tables.grid import SUFFIXES

_MOST_ANSWERS = 100


@dataclass(frozen=True)
class EditedTask(Result):
    task: str
    split: Split
    items: int
    items_added: int
    """Below zero if some were dropped."""
    flags: Sequence[ItemFlag]


@dataclass(frozen=True)
class RetiredTask(Result):
    task: str
    retired: bool


@dataclass(frozen=True)
class GeneratedAnswers(Result):
    edited: EditedTask
    short: Sequence[CellStatus]
    """One for each generator that gave fewer answers than it was asked for."""
    run: RunResult = field(repr=False)


def prepare_task_new(
    session: Session, /, task: str, prompt: str, *, generators: Names = (), answers: int = 10, split: Split = "dev"
) -> PreparedRun[GeneratedAnswers]:
    """Make a task, with `answers` from each generator. It is not stored until the result is run."""
    check_choice("split", split, Split)
    prompt = column_value("prompt", prompt)
    new, vault = Task(column_value("task", task), prompt, split=split), open_vault(session)
    generation = _generation(vault, new, generators, answers, fresh=False)
    stored = new

    def create() -> None:
        nonlocal stored
        stored = create_task(vault, new)

    return PreparedRun(
        session, vault, [generation.job], lambda run: _generated(stored, generation, run), before_calls=create
    )


def prepare_task_add(
    session: Session, /, task: str, generators: Names, *, answers: int = 10, split: SplitChoice = "dev"
) -> PreparedRun[GeneratedAnswers]:
    """Add `answers` new answers from each generator to a task."""
    if not (generators := names_in("generators", generators)):
        raise InputError("Name at least one generator.")
    vault = open_vault(session)
    old = one_task(vault, task, split)
    generation = _generation(vault, old, generators, answers, fresh=True)
    stale = partial(made_stale, vault, [(old, with_answers(old, ["Any new answer."], None))])
    return PreparedRun(session, vault, [generation.job], lambda run: _generated(old, generation, run), stale=stale)


def task_add(
    session: Session, /, task: str, file: PathLike, *, author: str | None = None, split: SplitChoice = "dev"
) -> EditedTask:
    """Add the answers in a text file: separated by blank lines, or else one to a line."""
    path = existing_path("file", file)
    if path.suffix.lower() in SUFFIXES:
        raise InputError(f"{path} is not plain text. Use `jb import` for a table, or save the answers as .txt.")
    vault = open_vault(session)
    old, texts = one_task(vault, task, split), read_texts(path)
    generator = column_value("generator", author) if author else None
    return _edit(session, vault, old, lambda stored: with_answers(stored, texts, generator))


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
    """Give a task a corrected wording or a rubric of its own, or "" to remove one; or move it to another split."""
    if corrected_prompt is None and rubric is None and move_to is None:
        raise InputError("There is nothing to change. See `jb task edit --help`.")
    if move_to is not None:
        check_choice("move_to", move_to, Split)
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


def task_drop(session: Session, /, task: str, items: Names, *, split: SplitChoice = "dev") -> EditedTask:
    """Remove items. Their grades are kept, and count again if the items are imported again."""
    dropped, vault = names_in("items", items), open_vault(session)
    return _edit(session, vault, one_task(vault, task, split), lambda stored: without_items(stored, dropped))


def task_retire(session: Session, /, task: str, *, undo: bool = False, split: SplitChoice = "dev") -> RetiredTask:
    """Take a task out of runs and scores, or with `undo` put it back. Its grades and replies are kept."""
    check_flag("undo", undo)
    vault = open_vault(session)
    stored = edit_task(vault, one_task(vault, task, split).id, lambda old: replace(old, retired=not undo))
    if not undo and (lessons := current_lesson_ids(vault)):
        session.hooks.notify(f"A lesson keeps any of its examples until `jb learn` makes it again: {listed(lessons)}.")
    return RetiredTask(stored.id, stored.retired)


def _edit(session: Session, vault: Vault, old: Task, change: Callable[[Task], Task]) -> EditedTask:
    return _edited(old, edit_task(vault, old.id, change, stale_confirmer(session)))


def _edited(old: Task, new: Task) -> EditedTask:
    return EditedTask(new.id, new.split, len(new.items), len(new.items) - len(old.items), flag_items(new))


def _generation(vault: Vault, task: Task, generators: Names, answers: int, *, fresh: bool) -> Generation:
    check_count("answers", answers, _MOST_ANSWERS)
    return Generation(vault, task, names_in("generators", generators), answers, fresh=fresh)


def _generated(old: Task, generation: Generation, run: RunResult) -> GeneratedAnswers:
    short = [cell for cell in run.all_cells if cell.state != State.DONE or cell.cause]
    return GeneratedAnswers(_edited(old, generation.add_answers()), short, run)
