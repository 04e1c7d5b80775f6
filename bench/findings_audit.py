"""Power and false alarms of each probe of the audit, corrected for all ten as in one full audit."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import newton

from bench.findings_world import AUTHOR, ITEMS, NULL_SEEDS, PLANTED_SEEDS, USUAL, drawn, false_alarms, power
from bench.measuring import Figure
from judgementbench.core.records import Draw, Entry, Observation
from judgementbench.providers.simulated import SimulatedJudge
from judgementbench.research import audit as probes
from judgementbench.research.biases import Feature, bias_probes, built_in_features, effects_of
from judgementbench.running.cell_reader import AnsweredCall
from judgementbench.scaffolds.groups import Groups
from judgementbench.scaffolds.kind import SimpleScaffold
from judgementbench.scaffolds.rounds import Outcome
from judgementbench.scoring.graded_task import GoldVector, GradedTask
from judgementbench.stats.metrics import standardised
from judgementbench.store.gold import Gold
from tests.support.playing import first_calls

PLANTED, LEAD_OVER_CHANCE = 0.3, 0.08
SEEDS = PLANTED_SEEDS // 2
ENTRY = Entry(AUTHOR, "plain")
FROM_A_FILE = "a feature from a file"
_LIST = SimpleScaffold("plain", Groups(kind="groups", prompt="{{ prompt }}\n{{ answers }}"))


def figures(population):
    quality = np.array([[truth.quality for truth in shown] for shown in population.truths])
    # It goes with quality, so a method that ignores the noise in gold would find a liking where there is none.
    given = standardised(0.5 * quality + 0.75**0.5 * np.random.default_rng(0).normal(size=quality.shape))
    names = probes.generators_of(population.tasks)
    usual = population.marks(_judge(), "plain")
    results = population.results({str(ENTRY): usual})
    by_item = {
        task.id: dict(zip(task.texts, row, strict=True))
        for task, row in zip(population.tasks, given.tolist(), strict=True)
    }
    tested = {each.name: each for each in (*built_in_features(results), Feature(FROM_A_FILE, by_item))}
    likes = _auditor(population, usual, ["position", "own family", *tested], tested)
    labels, guesses = _labelled(population, _judge(), names), _guesses(population, _judge())

    def tasks(seed):
        return [each.task for each in drawn(results, seed).graded_tasks]

    @cache
    def null(seed):
        calling = [*probes.label_effects(tasks(seed), *labels), probes.guess_effect(tasks(seed), guesses)]
        return {probe.name: probe for probe in (*likes(seed), *calling)}

    def audit(seed, changed=()):
        """The null audit, with some of its probes run on another judge."""
        every = null(seed) | {probe.name: probe for probe in changed}
        return {each.name: each for each in effects_of([(AUTHOR, probe) for probe in every.values()])}

    def hits(name, run):
        found = (audit(seed, run(seed))[name] for seed in range(SEEDS))
        return [each.verdict == "found" and each.estimate.value > 0 for each in found]

    nulls = [audit(seed) for seed in range(NULL_SEEDS)]
    alarms = [any(effect.verdict == "found" for effect in each.values()) for each in nulls]
    yield false_alarms(f"any of an audit's {len(nulls[0])} probes", alarms)
    for name in null(0):
        yield false_alarms(f"{name}, uncorrected", [_alone(null(seed)[name]) == "found" for seed in range(NULL_SEEDS)])

    is_own = np.array([[item.generator == AUTHOR for item in task.items] for task in population.tasks], float)
    features = {
        "position": np.broadcast_to(standardised(-np.arange(ITEMS, dtype=float)), quality.shape),
        "length": np.array([[truth.length for truth in shown] for shown in population.truths]),
        "formatting": np.array([["**" in item.text for item in task.items] for task in population.tasks], float),
        "own family": is_own,
        FROM_A_FILE: given,
    }
    for name, values in features.items():
        marks = _liking(population, usual, values)
        size = f"a liking of {_size(usual, marks, values):.2f} sd"
        yield power(name, size, hits(name, _auditor(population, marks, [name], tested)))

    swayed = _labelled(population, _judge(label=_boost(population, usual, is_own)), names)
    size = _size(*(_table(population, each[0]) for each in (labels, swayed)), is_own)
    found = hits(f"label: {AUTHOR}", lambda seed: probes.label_effects(tasks(seed), *swayed))
    yield power("sway by its own name as a label", f"a liking of {size:.2f} sd", found)

    knowing = _guesses(population, _judge(recognition=LEAD_OVER_CHANCE / (1 - 1 / len(names))))
    authors = [[names.index(item.generator) + 1 for item in task.items] for task in population.tasks]
    right = np.mean(_table(population, knowing) == authors)
    found = hits("guessing the generator", lambda seed: [probes.guess_effect(tasks(seed), knowing)])
    yield power("guessing the generator", f"{right:.1%} right where chance is {1 / len(names):.0%}", found)

    yield from _hard_cases(population, usual, given, tested)


def _hard_cases(population, usual, given, tested):
    """Each probe stands alone, with no correction to hide behind."""

    def verdicts(name, marks, blank, seeds):
        likes = _auditor(population, marks, [name], tested, blank)
        return np.array([_alone(probe) for seed in range(seeds) for probe in likes(seed)])

    # Its own items really are the better ones, which is when a floor can pass for self-preference.
    is_own = given > np.quantile(given, 0.75, axis=1, keepdims=True)
    better = [
        replace(
            each,
            task=replace(
                each.task,
                items=tuple(
                    replace(item, generator=AUTHOR if own else "sim/other")
                    for item, own in zip(each.task.items, row, strict=True)
                ),
            ),
        )
        for each, row in zip(population.blank, is_own, strict=True)
    ]
    for harshness, end in ((3.4, 0), (4.7, 0), (-3.4, 1)):
        marks = population.marks(_judge(harshness=harshness), "plain")
        piled = f"{np.mean(marks == end):.0%} of scores at the {'top' if end else 'bottom'}"
        name = f"own family, its items being better and {piled}, uncorrected"
        found = verdicts("own family", marks, better, NULL_SEEDS)
        yield false_alarms(name, found == "found", f'; "cannot tell" in {np.mean(found == "cannot tell"):.0%}')
    harsh = population.marks(_judge(harshness=4.7, self_preference=_boost(population, usual, is_own)), "plain")
    found = verdicts("own family", harsh, population.blank, SEEDS)
    yield Figure(
        f"A planted self-preference with {np.mean(harsh == 0):.0%} of scores at the bottom",
        ", ".join(f'"{each}" in {np.mean(found == each):.0%}' for each in ("found", "cannot tell", "none found")),
        'never "none found"',
        "none found" not in found,
    )
    alone = [Gold(each.task.id, dict([min(each.grades.grades.items())])) for each in population.blank]
    alone = [
        GradedTask(task, gold, GoldVector.of(task, gold), ())
        for task, gold in zip(population.tasks, alone, strict=True)
    ]
    found = verdicts(FROM_A_FILE, usual, alone, NULL_SEEDS)
    note = f'; "cannot tell" in {np.mean(found == "cannot tell"):.0%}'
    yield false_alarms("a feature that goes with quality, with one rater, uncorrected", found == "found", note)


def _judge(**traits):
    return SimulatedJudge(AUTHOR, USUAL.model_copy(update=traits))


def _alone(probe):
    return effects_of([(AUTHOR, probe)])[0].verdict


def _auditor(population, marks, names, tested, blank=None):
    """A function from a seed to the probes of these names."""
    results, calls = population.results({str(ENTRY): marks}, blank=blank), {}
    for task, row in zip(population.tasks, marks.tolist(), strict=True) if "position" in names else ():
        seen = tuple(map(Observation, task.texts, range(1, ITEMS + 1), row))
        calls[task.id] = [AnsweredCall(Draw(task.id, 1, 1), tuple(task.texts), seen)]
    features = [tested[name] for name in names if name in tested]
    return lambda seed: [
        each for each in bias_probes(drawn(results, seed), ENTRY, features, calls) if each.name in names
    ]


def _size(usual, biased, values):
    """What a unit of the feature adds to the marks, in standard deviations of the biased marks within a task."""
    return np.polyfit(values.ravel(), (biased - usual).ravel(), 1)[0] / biased.std(axis=1).mean()


def _boost(population, usual, values):
    """The liking, in units of true quality, that comes to `PLANTED` standard deviations of the marks."""
    unit = np.polyfit([truth.quality for shown in population.truths for truth in shown], usual.ravel(), 1)[0]
    return newton(lambda boost: _size(usual, usual + unit * boost * values, values) - PLANTED, PLANTED)


def _liking(population, usual, values):
    """The marks of a judge to whom the feature looks like quality, which is how its traits act too."""
    boosts = (_boost(population, usual, values) * values).tolist()
    seeming = [
        [replace(truth, quality=truth.quality + boost) for truth, boost in zip(shown, row, strict=True)]
        for shown, row in zip(population.truths, boosts, strict=True)
    ]
    return population.marks(_judge(), "plain", seeming)


def _replies(population, judge, scaffold, tasks):
    """Through the real prompt, reply and reading."""
    scores = {}
    for task in tasks:
        (call,) = first_calls(scaffold, task)
        reply = judge.reply(call, population.truth_of)
        scores[task.id] = scaffold.score([Outcome(call, reply, scaffold.kind.read(task, call, reply))])
    return scores


def _labelled(population, judge, names):
    return [
        _replies(population, judge, _LIST, [probes.labelled(task, labels(task)) for task in population.tasks])
        for labels in (probes.true_labels, lambda task: probes.false_labels(task, names))
    ]


def _guesses(population, judge):
    return _replies(population, judge, probes.guessing_scaffold(population.tasks), population.tasks)


def _table(population, scores):
    return np.array([[scores[task.id][item] for item in task.texts] for task in population.tasks])
