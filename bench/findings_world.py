"""A population of simulated tasks, from which each seed draws a benchmark of its own.

Simulating every seed afresh would take an hour. A draw has the distribution of a fresh simulation, two draws share
one task on average, and a planted effect can be measured on the whole population.
"""

import os
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import newton

from bench.measuring import Figure
from judgementbench.core.config import Config
from judgementbench.core.records import Entry
from judgementbench.providers.simulated import SimulatedJudge, Traits, key_of
from judgementbench.running.cells import Cell
from judgementbench.scaffolds.prompts import escape
from judgementbench.scoring.graded_task import GoldVector, GradedTask
from judgementbench.scoring.results import score_tasks
from judgementbench.scoring.view import view_of as leaderboard
from judgementbench.stats.metrics import Compressed
from judgementbench.store.gold import Gold
from judgementbench.workspace.simulation import SimulationDesign
from judgementbench.workspace.simulation import simulate_benchmark as simulate

TASKS, ITEMS, POPULATION = 30, 40, 900
NULL_SEEDS = int(os.environ.get("JB_BENCH_SEEDS", 400))
PLANTED_SEEDS = NULL_SEEDS // 2
POWER, FALSE_ALARMS = 0.80, 0.14
USUAL = Traits(noise=0.6, lasting=0.6)
"""It scores about 0.67, as capable models do on real data."""
AUTHOR = "sim/author"
"""The judge that wrote a quarter of the items."""
PLANTED = 0.08
MODELS = [f"sim/{letter}" for letter in "abcdef"]
_CLOSE_ENOUGH = 0.0005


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
        """`marks` is by entry name: an array, or a tuple with that of each pass."""
        cells = [self._cells(Entry.parse(name), given) for name, given in marks.items()]
        graded_tasks = [replace(graded, cells=own) for graded, *own in zip(blank or self.blank, *cells, strict=True)]
        # The ceiling would take most of the time, so the scoring is given no raters.
        unrated = [replace(each, grades=Gold(each.task.id)) for each in graded_tasks]
        return replace(score_tasks(config or Config(), unrated), graded_tasks=graded_tasks)

    def _cells(self, entry, marks):
        passes = marks if isinstance(marks, tuple) else ()
        tables = [table.tolist() for table in (np.mean(passes, axis=0) if passes else marks, *passes)]
        for task, *rows in zip(self.tasks, *tables, strict=True):
            scores, *by_pass = (dict(zip(task.texts, row, strict=True)) for row in rows)
            yield Cell(entry, task.id, 1, scores=scores, passes=tuple(by_pass))


class Field:
    """Simulated entries whose mean scores over the population are as asked."""

    def __init__(self, population):
        self.population = population
        self.quality = population.marks(SimulatedJudge("", USUAL.model_copy(update={"noise": 0, "lasting": 0})), "")
        self.usual = cache(lambda model, occasion: population.marks(SimulatedJudge(model, USUAL), occasion))

    def by_task(self, marks, items=slice(None)):
        return Compressed()(self.population.gold[:, items], marks[:, items])

    def score(self, marks, items=slice(None)):
        return float(self.by_task(marks, items).mean())

    def scoring(self, marks, target, items=slice(None)):
        """The same marks with their errors on `items` scaled, as if `noise` and `lasting` were."""

        def scaled(factor):
            changed = marks.copy()
            changed[:, items] = (self.quality + factor * (marks - self.quality))[:, items]
            return changed

        return scaled(newton(lambda factor: self.score(scaled(factor), items) - target, 1.0, tol=_CLOSE_ENOUGH))

    def results(self, marks, config=None):
        return self.population.results(marks, config)


def drawn_tasks(seed, tasks=TASKS):
    return np.sort(np.random.default_rng(seed).choice(POPULATION, tasks, replace=False))


def drawn(results, seed, entries=None, tasks=TASKS):
    """The results on one seed's tasks, of the named entries or of all."""
    chosen = drawn_tasks(seed, tasks)
    notes = {entry: each for entry, each in results.notes.items() if entries is None or str(entry) in entries}
    scores = results.scores.iloc[:, chosen].loc[list(map(str, notes))]
    graded_tasks = [results.graded_tasks[task] for task in chosen]
    return replace(results, scores=scores, notes=notes, graded_tasks=graded_tasks)


def asked(question, results, seeds, entries=None):
    """A finding on each seed's tasks."""
    for seed in range(seeds):
        part = drawn(results, seed, entries)
        yield question(part, leaderboard(part))


def sign_of(test):
    """Of a test in a finding's JSON, after correction."""
    return np.sign(test["value"]) * test["is_clear"]


def power(name, planted, hits, stated=None):
    """There is no target for a claim whose finding says, as `stated`, that it can only detect more."""
    share = np.mean(hits)
    value = f"{share:.1%} of {len(hits)} seeds, with {planted}"
    if stated is not None and share < POWER:
        return Figure(f"Power: {name}", f"{value}; the finding says that it can detect {stated:.3f}")
    return Figure(f"Power: {name}", value, f"at least {POWER:.0%}", share >= POWER)


def false_alarms(name, alarms, note=""):
    share = np.mean(alarms)
    value = f"{share:.1%} of {len(alarms)} seeds{note}"
    return Figure(f"False alarms: {name}", value, f"at most {FALSE_ALARMS:.0%}", share <= FALSE_ALARMS)
