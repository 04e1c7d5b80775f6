"""Reading tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from judgementbench.api.arguments import Names
from judgementbench.api.choices import SplitChoice
from judgementbench.api.session import Session, one_task, open_vault, selected_tasks
from judgementbench.core.records import Split, Task
from judgementbench.core.result import NOT_IN_JSON, Result
from judgementbench.dataset.item_checks import ItemFlag, flag_items
from judgementbench.store import Vault
from judgementbench.store.gold import load_gold
from judgementbench.store.tasks import TASKS


@dataclass(frozen=True)
class ListedTask:
    task: str
    split: Split
    items: int
    with_gold: int | None
    raters: int | None
    """This and `with_gold` are None for a key without gold access."""
    corrected: bool
    file: str
    """Its bundle, from the workspace's folder."""
    retired: bool = False


@dataclass(frozen=True)
class TaskList(Result):
    tasks: Sequence[ListedTask]


@dataclass(frozen=True)
class ItemFlags(Result):
    flags: Sequence[ItemFlag]
    items: int = field(metadata=NOT_IN_JSON)
    """How many were checked."""


@dataclass(frozen=True)
class ShownTask(Task, Result):
    """Its repr leaves out the `prompt` and the `items`."""


def task_list(session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev") -> TaskList:
    """The tasks, without their text."""
    vault = open_vault(session)
    selected = selected_tasks(session, vault, tasks, split, with_retired=True)
    return TaskList([_listed(vault, task) for task in selected])


def task_check(session: Session, /, *, tasks: Names | None = None, split: SplitChoice = "dev") -> ItemFlags:
    """The items that look blank, repeated, cut off or glued together, or that name their generator."""
    selected = selected_tasks(session, open_vault(session), tasks, split)
    return ItemFlags(
        [flag for task in selected for flag in flag_items(task)], sum(len(task.items) for task in selected)
    )


def task_show(session: Session, /, task: str, *, split: SplitChoice = "dev") -> ShownTask:
    """A task with its prompt and items. This is private text."""
    stored = one_task(open_vault(session), task, split)
    return ShownTask(**{part.name: getattr(stored, part.name) for part in fields(stored)})


def _listed(vault: Vault, task: Task) -> ListedTask:
    with_gold = raters = None
    if vault.has("gold"):
        gold = load_gold(vault, task.id)
        with_gold, raters = len(gold.by_item(task)), len(gold.grades)
    is_corrected = task.corrected_prompt is not None
    file = TASKS.path(vault, task.id).relative_to(vault.workspace.root).as_posix()
    return ListedTask(task.id, task.split, len(task.items), with_gold, raters, is_corrected, file, task.retired)
