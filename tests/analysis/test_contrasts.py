import numpy as np
import pytest

from judgementbench.analysis.comparison import compare, compare_scaffolds
from judgementbench.analysis.contrasts import all_gaps, contrast, gap, mean_gap, mean_of, minus
from judgementbench.analysis.leaderboard import leaderboard
from judgementbench.core.records import Entry
from judgementbench.report.verdict import verdict
from tests.support.planted import Planted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

A, B, C = (Entry(model, "plain") for model in "abc")


@pytest.fixture
def world():
    return Planted(items=30)


def test_a_judge_gains_nothing_in_a_comparison_by_skipping_its_worst_items(world):
    scores = world.judge(1.5)
    results = world.results({"a@plain": world.without_worst(scores, 3), "b@plain": scores})
    assert results.cells([A]).mean() > results.cells([B]).mean() + 0.05
    found = compare(results, [A], [B])
    assert (found.difference, found.verdict, found.rescored_tasks) == (pytest.approx(0), "too close to call", 10)
    assert "On 10 tasks they scored different items" in verdict(found, leaderboard(results))


def test_both_sides_are_scored_as_if_neither_had_the_others_missing_items(world):
    first, second = world.judge(1), world.judge(2)
    first[:4, 0], second[2:6, 5:7] = np.nan, np.nan
    found = gap(world.results({"a@plain": first, "b@plain": second}), A, B)
    alike = world.results({"a@plain": first + 0 * second, "b@plain": second + 0 * first})
    assert found.cells == pytest.approx(alike.cells([A, B]))
    assert (found.rescored_tasks, gap(alike, A, B).rescored_tasks) == (6, 0)


def test_each_repeat_is_set_against_each_of_the_others(world):
    repeats, other = [world.judge(1), world.judge(1)], world.judge(2)
    repeats[0][:, 0], repeats[1][:, 1] = np.nan, np.nan
    alone = [gap(world.results({"a@plain": repeat, "b@plain": other}), A, B).by_task for repeat in repeats]
    together = gap(world.results({"a@plain": repeats, "b@plain": other}), A, B)
    assert together.by_task == pytest.approx(np.mean(alone, axis=0))


def test_a_third_entrys_missing_items_and_tasks_change_no_other_gap(world):
    judges = {"a@plain": world.without_worst(world.judge(1), 2), "b@plain": world.judge(1)}
    before = gap(world.results(judges), A, B).by_task
    judges["c@plain"] = world.without_worst(world.judge(1), 3)
    judges["c@plain"][:3] = np.nan
    results = world.results(judges)
    gaps = all_gaps(results, [A, B, C])
    assert gap(results, A, B).by_task == pytest.approx(before)
    assert gaps[0, 1] == pytest.approx(before)
    assert np.isnan(gaps[2, 0, :3]).all()
    assert gaps[2, 0, 3:] == pytest.approx(gap(results, C, A).by_task)


def test_a_gap_between_groups_is_the_mean_of_the_gaps_between_their_members(world):
    results = world.results({f"{model}@plain": world.without_worst(world.judge(1), 2) for model in "abc"})
    groups = contrast(results, minus(mean_of([A, B]), mean_of([C])))
    assert groups.by_task == pytest.approx((gap(results, A, C).by_task + gap(results, B, C).by_task) / 2)


def test_a_mean_gap_weighs_each_model_equally_on_the_tasks_that_it_has(world):
    judges = {f"{model}@{name}": world.without_worst(world.judge(1), 1) for model in "ab" for name in ("new", "plain")}
    judges["b@new"][:4] = np.nan
    results, pairs = world.results(judges), [(Entry("a", "new"), A), (Entry("b", "new"), B)]
    found, alone = mean_gap(results, pairs).measurement, [gap(results, *pair).measurement for pair in pairs]
    assert (found.value, found.tasks) == (pytest.approx((alone[0].value + alone[1].value) / 2), 10)
    assert mean_gap(results, pairs[1:]).measurement.error == pytest.approx(alone[1].error)


@pytest.mark.parametrize("tasks_by_model", [[slice(8), slice(3)], [slice(4), slice(2, 6), slice(4, 8)]])
def test_a_mean_gap_keeps_its_coverage_when_models_lack_tasks(tasks_by_model):
    models = "abc"[: len(tasks_by_model)]
    world, pairs = Planted(tasks=8), [(Entry(model, "new"), Entry(model, "plain")) for model in models]
    results, signs = world.results({str(entry): world.judge(1) for pair in pairs for entry in pair}), []
    for _ in range(500):
        cells = np.full(results.scores.shape, np.nan)
        for model, tasks in enumerate(tasks_by_model):
            cells[2 * model : 2 * model + 2, tasks] = world.rng.normal(size=(2, 8))[:, tasks]
        results.scores.loc[:] = cells
        signs.append(mean_gap(results, pairs).measurement.interval().sign)
    assert 0.06 <= np.mean(np.abs(signs)) <= 0.13


def test_models_with_one_task_each_give_no_interval(world):
    judges = {f"{model}@{name}": world.judge(1) for model in "ab" for name in ("new", "plain")}
    judges["a@new"][1:] = judges["b@new"][:-1] = np.nan
    assert compare_scaffolds(world.results(judges), "new", "plain").low is None
