"""A population of simulated tasks, from which each seed draws a benchmark of its own.

Simulating every seed afresh would take an hour. A draw has the distribution of a fresh simulation, two draws share
one task on average, and a planted effect can be measured on the whole population.
"""

import os
from dataclasses import replace

import numpy as np

from bench.measuring import Figure
from judgementbench.analysis.graded_task import GoldVector, GradedTask
from judgementbench.analysis.results import score_tasks
from judgementbench.cells.cell import Cell
from judgementbench.core.config import Config
from judgementbench.core.records import Entry
from judgementbench.dataset.synthetic import SimulationDesign, simulate
from judgementbench.providers.simulated import Traits
from judgementbench.providers.simulated.simulation import key_of
from judgementbench.scaffolds.prompts import escape
from judgementbench.store.gold import Gold

TASKS, ITEMS, POPULATION = 30, 40, 900
NULL_SEEDS = int(os.environ.get("JB_BENCH_SEEDS", 400))
PLANTED_SEEDS = NULL_SEEDS // 2
POWER, FALSE_ALARMS = 0.80, 0.14
USUAL = Traits(noise=0.6, lasting=0.6)
"""It scores about 0.67, as capable models do on real data."""
AUTHOR = "sim/author"
"""The judge that wrote a quarter of the items."""


class Population:
    def __init__(self):
        simulated = simulate(SimulationDesign(POPULATION, ITEMS), {AUTHOR: USUAL})
        self.world, self.tasks = simulated.simulation, simulated.tasks
        self.truths = [[self.truth_of(escape(item.text)) for item in task.items] for task in self.tasks]
        self.blank = [
            GradedTask(task, gold, GoldVector.of(task, gold), ())
            for task, gold in zip(self.tasks, simulated.golds, strict=True)
        ]
        self.gold = np.array([each.gold.values for each in self.blank])

    def truth_of(self, text):
        return self.world.truths[key_of(text)]

    def marks(self, judge, occasion, truths=None):
        """Shape (tasks, items)."""
        return np.array([judge.marks(shown, occasion) for shown in truths or self.truths])

    def results(self, marks, config=None, blank=None):
        """`marks` is by entry name."""
        rows = {Entry.parse(name): each.tolist() for name, each in marks.items()}
        graded_tasks = [
            replace(
                each,
                cells=[
                    Cell(entry, each.task.id, 1, scores=dict(zip(each.task.texts, own[index], strict=True)))
                    for entry, own in rows.items()
                ],
            )
            for index, each in enumerate(blank or self.blank)
        ]
        # Nothing here reads the ceiling, which would take most of the time, so the scoring is given no raters.
        unrated = [replace(each, grades=Gold(each.task.id)) for each in graded_tasks]
        return replace(score_tasks(config or Config(), unrated), graded_tasks=graded_tasks)


def drawn(results, seed, entries=None):
    """The results on one seed's tasks, of the named entries or of all."""
    chosen = np.sort(np.random.default_rng(seed).choice(POPULATION, TASKS, replace=False))
    notes = {entry: each for entry, each in results.notes.items() if entries is None or str(entry) in entries}
    scores = results.scores.iloc[:, chosen].loc[list(map(str, notes))]
    graded_tasks = [results.graded_tasks[task] for task in chosen]
    return replace(results, scores=scores, notes=notes, graded_tasks=graded_tasks)


def power(name, planted, hits):
    share = np.mean(hits)
    value = f"{share:.1%} of {len(hits)} seeds, with {planted}"
    return Figure(f"Power: {name}", value, f"at least {POWER:.0%}", share >= POWER)


def false_alarms(name, alarms, note=""):
    share = np.mean(alarms)
    value = f"{share:.1%} of {len(alarms)} seeds{note}"
    return Figure(f"False alarms: {name}", value, f"at most {FALSE_ALARMS:.0%}", share <= FALSE_ALARMS)
