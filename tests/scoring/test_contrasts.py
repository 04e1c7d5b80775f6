import numpy as np
import pytest

from judgementbench.core.records import Entry
from judgementbench.scoring.comparison import compare_entries as compare
from judgementbench.scoring.comparison import compare_scaffolds
from judgementbench.scoring.contrasts import contrast, gap, mean_gap, mean_of, minus
from tests.support.planted import Planted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

A, B, C = (Entry(model, "plain") for model in "abc")


@pytest.fixture
def world():
    return Planted(items=30)


def test_a_skipped_item_counts_as_the_judges_median_in_its_score_and_in_a_comparison(world):
    skipping = world.without_worst(world.judge(1.5), 3)
    middling = np.where(np.isnan(skipping), np.nanmedian(skipping, axis=1, keepdims=True), skipping)
    results = world.results({"a@plain": skipping, "b@plain": middling})
    assert results.cells([A]) == pytest.approx(results.cells([B]))
    assert compare(results, [A], [B]).difference == pytest.approx(0)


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
