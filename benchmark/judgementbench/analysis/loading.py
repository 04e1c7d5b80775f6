"""Opening a workspace's tasks, gold and cells. It is the only way to scores, so it logs each look at the holdout."""

from collections.abc import Sequence
from dataclasses import replace

from judgementbench.analysis.blending import Blender
from judgementbench.analysis.graded_task import GoldVector, GradedTask
from judgementbench.cells.cache import CellCache
from judgementbench.cells.replaying import with_recorded
from judgementbench.core.records import Task
from judgementbench.store import Vault
from judgementbench.store.gold import load_gold
from judgementbench.store.holdout_looks import log_look
from judgementbench.store.tasks import Selection, load_tasks


class GradedTaskLoader:
    """Opens each task once."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._cache = CellCache(vault)
        self._opened: dict[str, GradedTask] = {}
        self.blender = Blender(vault.workspace.config, self.dev)

    def graded_tasks(self, tasks: Sequence[Task], purpose: str) -> list[GradedTask]:
        """With blends and fitted weights. `purpose` goes in the log if any task is held out."""
        opened = list(map(self._open, tasks))
        if any(each.usable for each in opened if each.task.split == "holdout"):
            log_look(self._vault, tasks, purpose)
        return [replace(each, cells=self.blender.completed(each.task.id, each.cells)) for each in opened]

    def dev(self) -> list[GradedTask]:
        """What may be fitted on: every dev task, with its cells as they were run."""
        return list(map(self._open, load_tasks(self._vault, Selection())))

    def _open(self, task: Task) -> GradedTask:
        vault = self._vault
        if task.id not in self._opened:
            grades = load_gold(vault, task.id)
            cells = with_recorded(vault, task, self._cache.run_cells(task))
            self._opened[task.id] = GradedTask(task, grades, GoldVector.of(task, grades), cells)
        return self._opened[task.id]
