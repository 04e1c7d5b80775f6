import json
from dataclasses import replace

import numpy as np
import pytest

from judgementbench import Benchmark, InputError
from judgementbench.scoring.findings.ranks import noise
from judgementbench.scoring.forecast import Forecaster
from judgementbench.scoring.view import view_of as leaderboard
from judgementbench.stats.power import pair_variance
from tests.support.planted import Planted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fitted(results):
    return Forecaster.fit(results, [[entry] for entry in results.entries])


def judged(world, skill_spread=0):
    """With a spread, each judge is better on some tasks than on others, however many items they have."""
    noises = np.exp(skill_spread * world.rng.normal(size=(12, len(world.tasks), 1)))
    return {f"m{number}@plain": world.judge(size) for number, size in enumerate(noises)}


def seen_sd(results):
    return pair_variance(results.scores.to_numpy().T) ** 0.5


@pytest.mark.parametrize("skill_spread", [0, 0.5])
def test_a_fit_on_few_items_forecasts_the_noise_with_twice_as_many(skill_spread):
    few, many = Planted(tasks=60, items=20, raters=1), Planted(tasks=60, items=40, raters=1)
    forecaster = fitted(few.results(judged(few, skill_spread)))
    assert (forecaster.noise.share_from_items.high < 0.8) == bool(skill_spread)
    forecast = forecaster.forecast(forecaster.design(None, 40, None), 0.05)
    assert forecast.sd == pytest.approx(seen_sd(many.results(judged(many, skill_spread))), rel=0.15)


def test_more_raters_both_cut_the_noise_and_widen_the_gaps():
    world = Planted(tasks=60, items=40, raters=8, rater_noise=1.5)
    judges = judged(world)
    with_eight = world.results(judges)
    world.golds = [replace(gold, grades=dict(list(gold.grades.items())[:2])) for gold in world.golds]
    with_two = world.results(judges)
    widening = with_eight.scores.mean(axis=None) / with_two.scores.mean(axis=None)
    forecaster = fitted(with_two)
    forecast = forecaster.forecast(forecaster.design(None, None, 8), 0.05)
    assert forecast.sd == pytest.approx(seen_sd(with_eight) / widening, rel=0.08)


def test_todays_design_has_the_noise_that_is_seen_and_a_range_around_it():
    world = Planted()
    results = world.results(judged(world))
    forecaster = fitted(results)
    now = forecaster.forecast(forecaster.now, 0.05)
    assert (now.tasks, now.items, now.raters, now.sd) == (10, 24, 2, pytest.approx(seen_sd(results)))
    assert now.tasks_needed_low < now.tasks_needed < now.tasks_needed_high


def test_with_one_rater_there_is_no_forecast_for_more():
    world = Planted(raters=1)
    forecaster = fitted(world.results(judged(world)))
    assert set(forecaster.doubled(forecaster.now, 0.05)) == {"tasks", "items"}
    with pytest.raises(InputError, match="two raters or more"):
        forecaster.design(None, None, 3)


def test_tasks_too_small_to_halve_give_a_forecast_for_tasks_alone():
    world = Planted(items=5)
    results = world.results(judged(world))
    assert set(noise(results, leaderboard(results)).numbers["gain_from_doubling"]) == {"tasks"}
    with pytest.raises(InputError, match="4 tasks of 6 items or more"):
        fitted(results).design(None, 20, None)


def test_too_little_to_fit_on_is_a_reason_and_not_a_number():
    few, twins = Planted(tasks=3), Planted()
    assert "and they have 3" in fitted(few.results(judged(few)))
    assert "no noise to plan from" in fitted(twins.results({"a@plain": twins.quality, "b@plain": twins.quality}))


def test_the_plan_the_noise_finding_and_compare_rest_on_the_same_noise(demo):
    benchmark = Benchmark(demo.root)
    plan = demo.json("plan", "--gap", "0.1")
    noise = next(found for found in benchmark.findings().as_json()["findings"] if found["key"] == "noise")
    assert (noise["tasks_needed"]["0.1"], noise["detectable_gap"]) == (plan["tasks_needed"], plan["detectable_gap"])
    for sides in (("engineered", "plain"), ("sim/birch-3@plain", "sim/cedar-1@plain")):
        compared = benchmark.compare(*sides)
        assert benchmark.plan(sides, gap=abs(compared.difference)).chosen.tasks_needed == compared.tasks_needed
    far = benchmark.plan(tasks=np.int64(20), items=100)
    assert (json.loads(json.dumps(far.as_json()))["tasks"], "over 4 times the items" in far.remarks[0]) == (20, True)
    assert "plan engineered plain --gap 0.05" in demo.jb("compare", "engineered", "plain").err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--gap", "0"], "gap: Input should be greater than or equal to 0.001"),
        (["--gap", "nan"], "gap: Input should be less than or equal to 2"),
        (["--tasks", "1"], "tasks: Input should be greater than or equal to 2"),
        (["--raters", "0"], "raters: Input should be greater than or equal to 1"),
        ([], "two models that were run under one scaffold"),
        (["control/length"], "Name two entries or more"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(space, arguments, words):
    space.run(model="control/length")
    assert words in space.jb("plan", *arguments, status=2).err
