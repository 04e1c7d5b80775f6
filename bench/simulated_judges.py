"""The product's scaffolds, played in memory against one simulated judge."""

from dataclasses import replace
from functools import cache

import numpy as np

from judgementbench.core.config import Config
from judgementbench.core.records import Entry
from judgementbench.core.workspace import Workspace
from judgementbench.providers.simulated import SimulatedJudge, Traits, key_of
from judgementbench.running.cells import Cell, settled
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.replay import Replay
from judgementbench.scoring.graded_task import GoldVector, GradedTask
from judgementbench.stats.intervals import mean_interval
from judgementbench.workspace.simulation import SimulationDesign
from judgementbench.workspace.simulation import simulate_benchmark as simulate

PUBLISHED_JUDGE = Traits(overconfidence=3, position=0.6, pair=1, noise=0.8)
"""P(first wins) = sigmoid(3 × the gap in quality + 0.6 + a lasting error of sd 1 + noise of sd 0.8)."""


def built_in(scratch, name, **settings):
    scaffold = ScaffoldLibrary(Workspace(scratch, Config())).get(name)
    return replace(scaffold, kind=scaffold.kind.model_copy(update=settings))


class SimulatedTrial:
    """Simulated tasks whose gold is the true quality, unless `design` gives the raters noise."""

    def __init__(self, traits, seed, **design):
        self.judge = SimulatedJudge("sim/judge", traits)
        simulated = simulate(SimulationDesign(**{"rater_noise": 0, **design}, seed=seed), {self.judge.name: traits})
        # Orders come from the task's id, so that without this every seed would share them.
        self.tasks = [replace(task, id=f"{task.id}-{seed}") for task in simulated.tasks]
        self._golds = dict(zip((task.id for task in self.tasks), simulated.golds, strict=True))
        self._find = cache(lambda text: simulated.simulation.truths.get(key_of(text)))
        self.reply = cache(lambda call: self.judge.reply(call, self._find))

    def play(self, scaffold, task):
        replay = Replay(scaffold, task, 1, "a/judge", lambda call: [(1, self.reply(call))])
        assert not replay.advance()
        return replay

    def graded(self, task, *replays):
        cells = [settled(Cell(self.entry(replay.scaffold), task.id, 1), replay) for replay in replays]
        return GradedTask(task, self._golds[task.id], GoldVector.of(task, self._golds[task.id]), cells)

    def entry(self, scaffold):
        return Entry(self.judge.name, scaffold.name)

    def agreement(self, metric, task, scores):
        key = self.graded(task).gold
        return float(key.score(metric, key.align([scores]))[0])


def paired(scores):
    """The gap between the first two columns of `scores`, which has a row for each task, and that in words."""
    ours, theirs = np.array(scores).T[:2]
    gap = mean_interval(ours - theirs)
    return (
        gap,
        f"{ours.mean():.4f} against {theirs.mean():.4f} (the gap's 90% interval: {gap.low:+.4f} to {gap.high:+.4f})",
    )
