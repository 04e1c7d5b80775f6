"""Sealed tasks, and the choice of those that a command works on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.files import write_files
from judgementbench.core.records import Split, Task
from judgementbench.store import BundleFolder, Format, Vault
from judgementbench.store.release_vault import ReleaseVault
from judgementbench.store.task_names import holdout_marker


class _TaskFolder(BundleFolder[Task]):
    def open(self, vault: Vault, path: Path) -> Task:
        """Restores a holdout task's marker, as an empty file is easily left out of a commit."""
        task = super().open(vault, path)
        marker = holdout_marker(vault, task.id)
        if task.split == "holdout" and not marker.exists():
            write_files({marker: b""})
        return task


TASKS = _TaskFolder("tasks", Format("task", 4, Task, if_lost="import the task again"), lambda task: task.id)


@dataclass(frozen=True)
class Selection:
    """The named tasks of a split, or all of that split. Holdout tasks must be asked for, and retired ones named."""

    ids: tuple[str, ...] = ()
    split: Split | Literal["all"] = "dev"
    with_retired: bool = False

    @property
    def is_default(self) -> bool:
        return not self.ids and self.split == "dev"

    def apply(self, tasks: list[Task]) -> list[Task]:
        splits = {task.id: task.split for task in tasks}
        for name in self.ids:
            if name not in splits:
                raise InputError(f'There is no task "{name}".{suggestion(name, splits)} See `jb task list`.')
            if self.split not in (splits[name], "all"):
                raise InputError(f'Task "{name}" is in the {splits[name]} split. Add --split {splits[name]}.')
        wanted = set(self.ids) or {task.id for task in tasks if self.with_retired or not task.retired}
        return [task for task in tasks if self.split in (task.split, "all") and task.id in wanted]


EVERY_TASK = Selection(split="all", with_retired=True)


def load_tasks(vault: Vault, selection: Selection) -> list[Task]:
    """The selected tasks, in order of id. "all" means all that the user may open."""
    if selection.split == "holdout":
        vault.require(["holdout"], "open holdout tasks")
    if isinstance(vault, ReleaseVault):
        tasks = [held.task for held in vault.tasks.values()]
    else:
        tasks = [TASKS.open(vault, path) for path in TASKS.paths(vault)]
    return selection.apply(sorted(tasks, key=lambda task: task.id))
