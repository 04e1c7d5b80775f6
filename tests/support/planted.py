"""Results built in memory, from items of known quality and judges with planted errors."""

from dataclasses import replace

import numpy as np

from judgementbench.core.config import Config
from judgementbench.core.records import Entry, Item, Task
from judgementbench.running.cells import Cell
from judgementbench.scaffolds.kind import averaged
from judgementbench.scoring.graded_task import GoldVector, GradedTask
from judgementbench.scoring.results import score_tasks
from judgementbench.store.gold import Gold

WRITERS = ("acme/kin-1", "acme/stranger-1")


class Planted:
    """Every array has shape (tasks, items). A NaN score is a gap."""

    def __init__(self, tasks=10, items=24, raters=2, rater_noise=0.5, seed=0):
        self.rng = np.random.default_rng(seed)
        self.quality = self.rng.normal(size=(tasks, items))
        self.length = self.rng.integers(5, 60, (tasks, items))
        self.is_bold = self.rng.random((tasks, items)) < 0.4
        self.is_kin = np.broadcast_to(np.arange(items) % 2 == 0, (tasks, items))
        self.tasks = [
            Task(f"t{t}", "Why?", items=tuple(Item(f"i{i:02}", self._text(t, i), WRITERS[i % 2]) for i in range(items)))
            for t in range(tasks)
        ]
        first_grades = {f"r{number}": self.by_item(self.judge(rater_noise)) for number in range(raters)}
        self.golds = [
            Gold(task.id, {rater: first_grades[rater][task.id] for rater in first_grades}) for task in self.tasks
        ]

    def judge(self, noise):
        return self.quality + noise * self.rng.normal(size=self.quality.shape)

    def without_worst(self, scores, count):
        """As from a judge that skips, in each task, the items on which it is most wrong."""
        worst = np.argsort(-np.abs(scores - self.quality), axis=1)[:, :count]
        skipping = scores.copy()
        np.put_along_axis(skipping, worst, np.nan, axis=1)
        return skipping

    def by_item(self, values):
        return {
            task.id: {item: value for item, value in zip(task.texts, row, strict=True) if not np.isnan(value)}
            for task, row in zip(self.tasks, np.asarray(values, float).tolist(), strict=True)
        }

    def results(self, judges, config=None, **fields):
        """`judges` holds each entry's scores: an array, a tuple of passes, or a list with either for each repeat.

        `fields` are Cell's, by entry.
        """
        cells = [
            replace(cell, **{key: by_entry[name] for key, by_entry in fields.items()})
            for name, given in judges.items()
            for repeat, values in enumerate(given if isinstance(given, list) else [given], 1)
            for cell in self._cells(Entry.parse(name), repeat, values)
        ]
        graded_tasks = [
            GradedTask(task, gold, GoldVector.of(task, gold), [cell for cell in cells if cell.task == task.id])
            for task, gold in zip(self.tasks, self.golds, strict=True)
        ]
        return score_tasks(config or Config(), graded_tasks)

    def correct_wording(self, count):
        self.tasks[:count] = [replace(task, corrected_prompt="Why so?") for task in self.tasks[:count]]

    def _cells(self, entry, repeat, values):
        if not isinstance(values, tuple):
            return [Cell(entry, task, repeat, scores=scores) for task, scores in self.by_item(values).items()]
        by_pass = list(map(self.by_item, values))
        passes = {task.id: tuple(scores[task.id] for scores in by_pass) for task in self.tasks}
        return [Cell(entry, task, repeat, scores=averaged(own), passes=own) for task, own in passes.items()]

    def _text(self, task, item):
        return ("**a**" if self.is_bold[task, item] else "aaaaa") + "a" * self.length[task, item]
