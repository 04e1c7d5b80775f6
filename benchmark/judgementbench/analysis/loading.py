"""Opening a workspace's tasks, gold and cells. It is the only way to scores, so it logs each look at the holdout."""

from collections.abc import Collection, Sequence

from judgementbench.analysis.blending import Blender
from judgementbench.analysis.graded_task import GoldVector, GradedTask
from judgementbench.cells.reader import CellReader
from judgementbench.core.records import Task
from judgementbench.store import Vault
from judgementbench.store.gold import load_gold
from judgementbench.store.holdout_looks import log_look
from judgementbench.store.task_names import is_held_out
from judgementbench.store.tasks import Selection, load_tasks


class GradedTaskLoader:
    """Opens each task once."""

    def __init__(self, vault: Vault, versions: Collection[str] = ()) -> None:
        """`versions` are the earlier versions of scaffolds, such as `plain~1`, whose cells are wanted too."""
        self._versions = versions
        self._vault = vault
        self._reader = CellReader(vault)
        self._opened: dict[str, GradedTask] = {}
        self.blender = Blender(vault.workspace.config, self.dev_tasks)

    def graded_tasks(self, tasks: Sequence[Task], purpose: str | None) -> list[GradedTask]:
        """With blends and fitted weights. `purpose` goes in the log if any task is held out."""
        return self.blender.complete(self.unblended(tasks, purpose))

    def unblended(self, tasks: Sequence[Task], purpose: str | None) -> list[GradedTask]:
        """With their cells as they were run. `purpose` is None only if the command has logged its look already."""
        opened = self._open(tasks)
        if purpose and any(graded.usable for graded in opened if is_held_out(self._vault, graded.task)):
            log_look(self._vault, tasks, purpose)
        return opened

    def dev_tasks(self) -> list[GradedTask]:
        """What may be fitted on: every dev task, with its cells as they were run."""
        return self._open(load_tasks(self._vault, Selection()))

    def _open(self, tasks: Sequence[Task]) -> list[GradedTask]:
        new = [task for task in tasks if task.id not in self._opened]
        grades = {task.id: load_gold(self._vault, task.id) for task in new}
        cells = self._reader.cells(new)
        for task in new:
            its_cells = cells[task.id] + self._reader.earlier_cells(task, self._versions)
            self._opened[task.id] = GradedTask(task, grades[task.id], GoldVector.of(task, grades[task.id]), its_cells)
        return [self._opened[task.id] for task in tasks]
