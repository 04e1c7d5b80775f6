"""Simulated raters, who grade the items that they are assigned."""

from itertools import combinations

import numpy as np

from judgementbench.core.records import Item, Task
from judgementbench.grading.packets import assign
from judgementbench.stats.ceiling import item_means
from judgementbench.stats.metrics import Compressed
from judgementbench.stats.panels import panel_means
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


DESIGNS = ("alike", "generosity", "two scales", "one flat")


def shared_out(rng, design):
    """The quality of 30 items, and grades of shape (4, 30) in which each pair of raters has five."""
    quality = rng.normal(size=30)
    grades = 5 + 1.8 * quality + 1.1 * rng.normal(size=(4, 30))
    if design == "generosity":
        grades += np.linspace(-1.5, 1.5, 4)[:, None]
    grades = np.clip(grades, 0, 10)
    if design == "two scales":
        grades[:2] = 1 + 0.4 * grades[:2]
    if design == "one flat":
        grades[0] = 5
    is_graded = np.array([[rater in pair for pair in [*combinations(range(4), 2)] * 5] for rater in range(4)])
    return quality, np.where(is_graded, np.round(grades), np.nan)


def perfect_judges_scores(design, trials):
    """Against the plain mean, and against the whole panel's."""
    rng, metric = np.random.default_rng(0), Compressed()
    tasks = (shared_out(rng, design) for _ in range(trials))
    scores = [[metric(gold(grades), quality) for gold in (item_means, panel_means)] for quality, grades in tasks]
    return np.mean(scores, axis=0)


def share_of_a_real_gap_kept(old_raters, new_raters, trials):
    """Fifteen new items are one standard deviation better than fifteen old ones."""
    rng, is_new, gaps = np.random.default_rng(0), np.arange(30) >= 15, []
    raters = range(max(new_raters) + 1)
    is_graded = np.array([np.where(is_new, rater in new_raters, rater in old_raters) for rater in raters])
    for _ in range(trials):
        worth = 4 + 1.8 * (rng.normal(size=30) + is_new)
        gold = panel_means(np.where(is_graded, np.round(worth + 1.1 * rng.normal(size=is_graded.shape)), np.nan))
        gaps.append([values[is_new].mean() - values[~is_new].mean() for values in (gold, worth)])
    return np.divide(*np.mean(gaps, axis=0))
