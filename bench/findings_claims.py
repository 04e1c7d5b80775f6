"""Power and false alarms of each finding that makes a claim. Every simulated model has lasting errors of its own."""

from dataclasses import replace
from datetime import date

import numpy as np
from scipy.stats import linregress

from bench.findings_world import (
    AUTHOR,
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
from bench.measuring import Figure
from judgementbench.core.config import Config, ModelConfig
from judgementbench.scoring.comparison import compare_entries as compare
from judgementbench.scoring.findings.gains import gain_by_strength, gains
from judgementbench.scoring.findings.judge_errors import generators
from judgementbench.scoring.findings.progress import progress
from judgementbench.scoring.findings.ranks import who_is_ahead


def figures(field):
    level = field.score(field.usual(MODELS[0], "plain"))
    yield Figure("The usual simulated judge's score", f"{level:.3f}")
    for claim in (_gaps, _gains, _trend, _strength, _generators):
        yield from claim(field, level)


def _signs(tests):
    return {name: sign_of(test) for name, test in tests.items()}


def _means(results):
    return results.scores.mean(axis="columns")


def _plain(field, targets):
    """A target of None leaves the model as it was simulated."""
    marks = {model: field.usual(model, "plain") for model in MODELS[: len(targets)]}
    return {
        f"{model}@plain": each if target is None else field.scoring(each, target)
        for (model, each), target in zip(marks.items(), targets, strict=True)
    }


def _gaps(field, level):
    null = field.results(_plain(field, [level] * 6))
    planted = field.results(_plain(field, [level + PLANTED / 2] * 3 + [level - PLANTED / 2] * 3))
    names, means = list(planted.scores.index), _means(planted)
    ahead, behind = names[0], names[-1]

    def ruled_out(results, seeds, entries):
        found = [finding.numbers for finding in asked(who_is_ahead, results, seeds, entries)]
        return [behind not in numbers["may_be_best"] for numbers in found], _stated(found)

    size = f"a gap of {means[ahead] - means[behind]:.3f}"
    for name, entries in (
        ("a model is not the best of two", [ahead, behind]),
        ("a model is not the best of six", names),
    ):
        yield power(name, size, *ruled_out(planted, PLANTED_SEEDS, entries))
        yield false_alarms(name, ruled_out(null, NULL_SEEDS, entries)[0])

    def contrasts(results, seeds):
        sides = results.entries[:3], results.entries[3:]
        signs = {"a ahead": 1, "too close to call": 0, "b ahead": -1}
        return np.array([signs[compare(drawn(results, seed), *sides).verdict] for seed in range(seeds)])

    name, gap = "a contrast of three models with three", means.iloc[:3].mean() - means.iloc[3:].mean()
    yield power(name, f"a gap of {gap:.3f}", contrasts(planted, PLANTED_SEEDS) > 0)
    yield false_alarms(name, contrasts(null, NULL_SEEDS) != 0)


def _gains(field, level):
    """All four steps are tested at once, as in a full report."""
    scaffolds, models = ("plain", "engineered-original", "engineered", "plain-x4"), MODELS[:3]
    blank = [replace(each, task=replace(each.task, corrected_prompt="Corrected.")) for each in field.population.blank]
    null = {f"{model}@{scaffold}": field.usual(model, scaffold) for model in models for scaffold in scaffolds}
    steps = {
        "prompt engineering": ("plain", "engineered"),
        "corrected wording": ("engineered-original", "engineered"),
        "ensembling": ("plain", "plain-x4"),
    }
    raised = {
        f"{model}@{after}": field.scoring(null[f"{model}@{after}"], level + PLANTED)
        for model in models
        for after in ("engineered", "plain-x4")
    }
    levelled = {name: field.scoring(each, level) for name, each in null.items() if name not in raised}
    planted, null = (field.population.results(each, None, blank) for each in (levelled | raised, null))
    means = _means(planted)
    for who, count in (("one model", 1), ("three models", 3)):
        entries = [f"{model}@{scaffold}" for model in models[:count] for scaffold in scaffolds]
        found = [_signs(each.numbers["overall"]) for each in asked(gains, planted, PLANTED_SEEDS, entries)]
        for step, (before, after) in steps.items():
            size = np.mean([means[f"{model}@{after}"] - means[f"{model}@{before}"] for model in models[:count]])
            yield power(f"a gain from {step}, {who}", f"a gain of {size:.3f}", [each[step] > 0 for each in found])
        alarms = [any(_signs(each.numbers["overall"]).values()) for each in asked(gains, null, NULL_SEEDS, entries)]
        yield false_alarms(f"any gain, {who}", alarms)


def _trend(field, level):
    def config(families):
        about = {
            model: ModelConfig(family=f"line-{index % families}", released=date(2020 + index, 1, 1))
            for index, model in enumerate(MODELS)
        }
        return Config(models=about)

    rising = _plain(field, level + np.linspace(-PLANTED / 2, PLANTED / 2, len(MODELS)))
    for name, families in (("a trend over six models", 1), ("a trend over six models in two families", 2)):
        planted, null = (field.results(each, config(families)) for each in (rising, _plain(field, [None] * 6)))
        rise = linregress(range(len(MODELS)), _means(planted)).slope * (len(MODELS) - 1)
        found = (_signs(each.numbers["slopes_per_year"]) for each in asked(progress, planted, PLANTED_SEEDS))
        yield power(name, f"a whole rise of {rise:.3f}", [each["all models"] > 0 for each in found])
        found = (_signs(each.numbers["slopes_per_year"]) for each in asked(progress, null, NULL_SEEDS))
        yield false_alarms(name, [any(each.values()) for each in found])


def _strength(field, level):
    def results(before, after):
        engineered = {
            f"{model}@engineered": field.scoring(field.usual(model, "engineered"), target)
            for model, target in zip(MODELS, after, strict=True)
        }
        return field.results(_plain(field, before) | engineered)

    def signs(results, seeds):
        found = asked(gain_by_strength, results, seeds)
        return np.array([_signs(each.numbers["slopes"])["prompt engineering"] for each in found])

    def before_and_gain(results):
        means = _means(results)
        before, after = (np.array([means[f"{model}@{each}"] for model in MODELS]) for each in ("plain", "engineered"))
        return before, after - before

    name, spread = "stronger models gain less, six models from 0.55 to 0.75", np.linspace(0.55, 0.75, len(MODELS))
    planted = results(spread, spread + np.linspace(PLANTED, 0, len(MODELS)))
    gain = before_and_gain(planted)[1]
    yield power(name, f"a gain that falls by {gain[0] - gain[-1]:.3f}", signs(planted, PLANTED_SEEDS) < 0)
    yield false_alarms(name, signs(results(spread, spread + PLANTED / 2), NULL_SEEDS) != 0)
    equal = results([level] * len(MODELS), [level] * len(MODELS))
    naive = [linregress(*before_and_gain(drawn(equal, seed))).pvalue < 0.1 for seed in range(NULL_SEEDS)]
    yield false_alarms(
        "stronger models gain less, six equal models (regression to the mean)",
        signs(equal, NULL_SEEDS) != 0,
        f"; a plain regression raises {np.mean(naive):.1%}",
    )


def _generators(field, level):
    usual = field.usual(MODELS[0], "plain")
    authors = np.array([item.generator for item in field.population.tasks[0].items])
    own = authors == AUTHOR
    rest = np.mean([field.score(usual, authors == name) for name in set(authors) - {AUTHOR}])

    def found_with(marks, seeds):
        return [finding.numbers for finding in asked(generators, field.results({"sim/a@plain": marks}), seeds)]

    def planted(gap):
        worse = field.scoring(usual, rest - gap, own)
        found = found_with(worse, PLANTED_SEEDS // 2)
        hits = [sign_of(numbers["lead_over_the_rest"][AUTHOR]) < 0 for numbers in found]
        return f"a gap of {rest - field.score(worse, own):.3f}", hits, _stated(found)

    name, null = "one of four generators judged worse", found_with(usual, NULL_SEEDS)
    size, hits, stated = planted(PLANTED)
    yield power(name, size, hits, stated)
    size, hits, _ = planted(stated)
    yield Figure("The same, at the gap that the finding says it can detect", f"{np.mean(hits):.1%}, with {size}")
    yield false_alarms(name, [any(_signs(numbers["lead_over_the_rest"]).values()) for numbers in null])


def _stated(found):
    return float(np.median([numbers["detectable_gap"] for numbers in found]))
