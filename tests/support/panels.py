"""Simulated raters, who grade the items that they are assigned."""

import numpy as np

from judgementbench.core.records import Item, Task
from judgementbench.grading.assignment import assign
from judgementbench.store.gold import Gold

QUALITY_SD, NOISE_SD = 1.5, 1.0


class Panel:
    def __init__(self, seed, tasks, items=20):
        self.rng = np.random.default_rng(seed)
        answers = tuple(Item(f"i{number}", f"Idea {number}.") for number in range(items))
        self.graded = [(Task(f"t{number}", "Why?", items=answers), Gold(f"t{number}")) for number in range(tasks)]
        self.quality = {
            (task.id, item.id): self.rng.normal(5, QUALITY_SD) for task, _ in self.graded for item in answers
        }

    def grade(self, raters, sharing, offsets=None):
        """In whole numbers from 0 to 10."""
        golds = {task.id: gold for task, gold in self.graded}
        for (task, rater), items in assign(self.graded, list(raters), sharing).items():
            for item in sorted(items):
                seen = self.quality[task, item] + (offsets or {}).get(rater, 0) + self.rng.normal(0, NOISE_SD)
                golds[task].grades.setdefault(rater, {})[item] = float(np.clip(round(seen), 0, 10))
        return self

    def import_into(self, space):
        rows = [
            (task.id, task.prompt, item, task.texts[item], rater, grade)
            for task, gold in self.graded
            for rater, given in gold.grades.items()
            for item, grade in given.items()
        ]
        return space.load("all.csv", "task,prompt,item,text,rater,grade", rows)
