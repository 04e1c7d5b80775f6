"""What each way of asking gains, with simulated judges whose flaws are known."""

from statistics import fmean

import numpy as np
from scipy.special import expit

from bench import scaffolds_pairs
from bench.measuring import Figure
from bench.simulated_judges import PUBLISHED_JUDGE, SimulatedTrial, built_in, paired
from judgementbench.core.config import Config
from judgementbench.providers.simulated import Traits
from judgementbench.research.diagnostics import calibration, diagnosis
from judgementbench.scaffolds.kind import win_chances
from judgementbench.scaffolds.rounds import observations_in
from judgementbench.scoring.blends import Blender
from judgementbench.stats.metrics import Compressed
from judgementbench.workspace.simulation import FACETS
from tests.support.playing import transcript

SEEDS = (1, 2, 3, 4, 5)


def figures(scratch):
    yield from _forced_choice(scratch)
    yield from _facets(scratch)
    yield from scaffolds_pairs.figures(scratch)
    yield _orders(scratch)


def _forced_choice(scratch):
    scaffold, aucs, labelled = built_in(scratch, "pairwise"), [], {}
    for seed in SEEDS:
        trial, rng = SimulatedTrial(PUBLISHED_JUDGE, seed, tasks=4, items=40), np.random.default_rng(seed)
        for task in trial.tasks:
            replay = trial.play(scaffold, task)
            entry, graded = trial.entry(scaffold), trial.graded(task, replay)
            found = diagnosis(entry, scaffold.kind, {task.id: [transcript(entry, replay)]}, [graded], [])
            aucs.append((found.auc_one_order, found.auc_both_orders, found.auc))
            quality = dict(zip(graded.gold.items, graded.gold.values, strict=True))
            chances = win_chances(observations_in(replay.history))
            labels = rng.random(len(chances)) < expit([quality[a] - quality[b] for a, b in chances])
            labelled[task.id] = np.array([list(chances.values()), labels])
    one, both, coupled = np.mean(aucs, axis=0)
    yield Figure(
        f"AUC of a simulated judge from one order, both orders and coupled, on {len(aucs)} tasks of 40 items",
        f"{one:.3f}, {both:.3f}, {coupled:.3f}",
        "rising",
        one < both < coupled,
    )
    fit = calibration(labelled, list(labelled), list(labelled))
    yield Figure("Its fitted temperature", f"{fit.temperature:.2f}", "within 0.5 of 3", abs(fit.temperature - 3) <= 0.5)
    yield Figure(
        f"Its calibration error before and after scaling, on {fit.pairs:,} held-out pairs",
        f"{fit.before:.3f}, {fit.after:.3f}",
        "below 0.03",
        fit.after < 0.03,
    )


def _facets(scratch):
    fitted, equal = built_in(scratch, "facets-fitted"), built_in(scratch, "facets", facets=dict.fromkeys(FACETS, 1))
    weights, scores = [], []
    for seed in SEEDS:
        trial = SimulatedTrial(Traits(noise=0.5, lasting=0.3), seed, tasks=20, items=40, rater_noise=0.8)
        dev = [trial.graded(task, trial.play(fitted, task), trial.play(equal, task)) for task in trial.tasks]
        blender = Blender(Config(), dev.copy)
        weights.append([blender.fitted(trial.entry(fitted))[facet] for facet in FACETS])
        for each in dev:
            cells = blender.completed(each.task.id, each.cells)
            scores.append([trial.agreement(Compressed(), each.task, cell.scores) for cell in cells])
    worst = np.abs(np.array(weights) - list(FACETS.values())).max()
    yield Figure(
        f"Weights fitted to facets mixed {_slashed(FACETS.values(), 1)}, on {len(SEEDS)} seeds of 20 tasks",
        f"{_slashed(np.mean(weights, axis=0), 3)}; the worst of any seed is off by {worst:.3f}",
        "within 0.05",
        worst <= 0.05,
    )
    gap, words = paired(scores)
    yield Figure("Score out of sample with those weights, against equal ones", words, "ahead", gap.sign > 0)


def _orders(scratch):
    scaffolds = [built_in(scratch, "plain-x4"), built_in(scratch, "plain-x8", order="independent")]
    scaffolds.append(built_in(scratch, "plain-x4", order="independent"))
    scores = [
        [trial.agreement(Compressed(), task, each.score(trial.play(each, task).history)) for each in scaffolds]
        for seed in SEEDS
        for trial in [SimulatedTrial(Traits(noise=0.6, position=0.6), seed, tasks=20, items=40)]
        for task in trial.tasks
    ]
    gap, words = paired(scores)
    return Figure(
        f"Score of four balanced orders, against eight independent ones, on {len(scores)} tasks",
        f"{words}; four independent ones score {fmean(row[2] for row in scores):.3f}",
        "within 0.01",
        gap.value >= -0.01,
    )


def _slashed(values, digits):
    return " / ".join(f"{value:.{digits}f}" for value in values)
