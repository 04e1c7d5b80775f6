"""Power and false alarms of headroom, severe errors, the gain from passes, and the explanation of a gap."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from bench.findings_world import (
    MODELS,
    NULL_SEEDS,
    PLANTED,
    PLANTED_SEEDS,
    asked,
    drawn,
    false_alarms,
    power,
    sign_of,
)
from judgementbench.research.biases import Feature, explain_gap
from judgementbench.scoring.findings.cost import ensemble_size
from judgementbench.scoring.findings.judge_errors import severe_errors
from judgementbench.scoring.findings.progress import headroom
from judgementbench.scoring.graded_task import task_ceiling
from judgementbench.stats.metrics import Compressed
from judgementbench.store.gold import Settlement

_FLAWED = slice(0, 4)
"""Which of each task's 40 items are marked as severely flawed."""
_PROBES = 10


def figures(field):
    for claim in (_headroom, _severe_errors, _passes, _explained_gap):
        yield from claim(field)


def _headroom(field):
    ceilings = {graded.task.id: task_ceiling(graded, Compressed()) for graded in field.population.blank}
    ceiling = np.mean([task.split_half for task in ceilings.values()])

    def signs(models, target, seeds):
        marks = {f"{model}@plain": field.scoring(field.usual(model, "plain"), target) for model in models}
        found = asked(headroom, replace(field.results(marks), ceilings=ceilings), seeds)
        return np.array([sign_of(next(iter(finding.numbers["entries"].values()))["to_ceiling"]) for finding in found])

    for who, models in (("one model", MODELS[:1]), ("the best of three equal models", MODELS[:3])):
        name = f"headroom of {who}"
        yield power(name, f"a score {PLANTED} below the ceiling", signs(models, ceiling - PLANTED, PLANTED_SEEDS) > 0)
        yield false_alarms(name, signs(models, ceiling, NULL_SEEDS) != 0)


def _severe_errors(field):
    """The judge marks the flawed items up or down until it puts the planted share of pairs the wrong way round."""
    usual = field.usual(MODELS[0], "plain")
    blank = [
        replace(
            graded,
            grades=replace(graded.grades, settled=dict.fromkeys(graded.gold.items[_FLAWED], Settlement(severe=True))),
        )
        for graded in field.population.blank
    ]

    gold = np.array([graded.gold.values for graded in blank])
    unflawed = gold[:, None, _FLAWED.stop :]
    is_pair = (unflawed >= np.median(gold, axis=1)[:, None, None]) & (unflawed > gold[:, _FLAWED, None])

    def marked_down(penalty):
        marks = usual.copy()
        marks[:, _FLAWED] -= penalty
        return marks

    def error_rate(marks):
        errors = (np.sign(marks[:, _FLAWED, None] - marks[:, None, _FLAWED.stop :]) + 1) / 2
        counts = is_pair.sum(axis=(1, 2))
        return np.mean((errors * is_pair).sum(axis=(1, 2))[counts > 0] / counts[counts > 0])

    def tests(rate, seeds):
        marks = marked_down(brentq(lambda penalty: error_rate(marked_down(penalty)) - rate, -10, 10))
        results = field.population.results({"sim/a@plain": marks}, blank=blank)
        return [finding.numbers["against_chance"] for finding in asked(severe_errors, results, seeds)]

    name, null = "fewer severe errors than chance", tests(0.5, NULL_SEEDS)
    hits = [sign_of(test) < 0 for test in tests(0.5 - PLANTED, PLANTED_SEEDS)]
    yield power(name, f"{0.5 - PLANTED:.0%} of pairs wrong", hits, np.median([test["detectable"] for test in null]))
    yield false_alarms(name, [sign_of(test) != 0 for test in null])


def _passes(field):
    """Three ensembles are tested at once. The second pass is whatever makes the mean of the two score as asked."""

    def signs(gain, seeds):
        marks = {}
        for model in MODELS[:3]:
            first = field.usual(model, "plain")
            mean = field.scoring(field.usual(model, "again"), field.score(first) + gain)
            marks[f"{model}@plain-x2"] = first, 2 * mean - first
        found = asked(ensemble_size, field.results(marks), seeds)
        return np.array([[sign_of(test) for _, test in sorted(finding.numbers["gains"].items())] for finding in found])

    yield power(
        "a given one of three ensembles gains from passes",
        f"a gain of {PLANTED}",
        signs(PLANTED, PLANTED_SEEDS)[:, 0] > 0,
    )
    yield false_alarms("any of three ensembles gains or loses from passes", signs(0, NULL_SEEDS).any(axis=1))


def _explained_gap(field):
    tasks = field.population.tasks
    values = np.random.default_rng(0).normal(size=field.quality.shape)
    feature = Feature(
        "given",
        {task.id: dict(zip(task.texts, row, strict=True)) for task, row in zip(tasks, values.tolist(), strict=True)},
    )

    def biased(model, cost):
        usual = field.usual(model, "plain")
        if not cost:
            return usual
        return usual + values * brentq(
            lambda liking: field.score(usual) - field.score(usual + liking * values) - cost, 0, 1
        )

    def parts(costs, seeds):
        results = field.results(
            {f"{model}@plain": biased(model, cost) for model, cost in zip(MODELS, costs, strict=False)}
        )
        calls = {entry: {} for entry in results.entries}
        probes = (probe for seed in range(seeds) for probe in explain_gap(drawn(results, seed), calls, [feature]))
        return [probe.result for probe in probes if probe.name == feature.name]

    name = "a bias explains a gap"
    hits = [part.test(_PROBES).sign > 0 for part in parts((0, PLANTED), PLANTED_SEEDS // 2)]
    yield power(f"{name}, among {_PROBES} probes", f"a bias that costs one judge {PLANTED}", hits)
    for who, cost in (("neither judge has it", 0), ("both have it equally", PLANTED)):
        alarms = [part.test().sign != 0 for part in parts((cost, cost), NULL_SEEDS)]
        yield false_alarms(f"{name}, where {who}, uncorrected", alarms)
