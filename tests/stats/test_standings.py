import numpy as np
import pytest

from judgementbench.stats.standings import shared_tasks, standings, task_levels
from tests.support.cases import each_case


@each_case("statistics", "leaderboards")
def test_standings_are_as_worked_out(case):
    names = list(case["cells"])
    found = standings(np.array(list(case["cells"].values()), float), [name.split("@")[0] for name in names])
    for expected in case["entries"]:
        standing = found[names.index(f"{expected['model']}@{expected['scaffold']}")]
        assert [standing.score.value, standing.score.low, standing.score.high, standing.tasks, *standing.bounds] == (
            pytest.approx(
                [*(expected[key] for key in ("score", "low", "high", "tasks")), *expected["bounds"]], abs=1e-6
            )
        )


def coverage(tasks, missing, trials=1500):
    """How often an interval holds a model's true lead over the others, placed at the others' level."""
    rng = np.random.default_rng(tasks)
    skill = np.array([0.62, 0.55, 0.5, 0.41, 0.3])
    hits = []
    for _ in range(trials):
        full = skill[:, None] + rng.normal(0, 0.15, tasks) + rng.normal(0, 0.07, (len(skill), tasks))
        cells = np.where(rng.random(full.shape) < missing, np.nan, full)
        if (~np.isnan(cells)).sum(axis=0).min() < 2:
            continue
        for model, standing in enumerate(standings(cells, list("abcde"))):
            truth = skill[model] - np.delete(skill, model).mean() + np.delete(full, model, axis=0).mean()
            hits.append(standing.score.low <= truth <= standing.score.high)
    return np.mean(hits)


@pytest.mark.slow
@pytest.mark.parametrize(("tasks", "missing"), [(3, 0), (5, 0), (8, 0), (20, 0), (20, 0.25)])
def test_intervals_cover_the_true_relative_standing_nine_times_in_ten(tasks, missing):
    assert 0.88 <= coverage(tasks, missing) <= 0.92


def test_task_levels_equal_a_plain_weighted_regression():
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((6, 9)) < 0.2, np.nan, rng.random((6, 9)))
    weights = np.array([1, 0.5, 0.5, 1 / 3, 1 / 3, 1 / 3])
    rows, columns = np.nonzero(~np.isnan(cells))
    root = np.sqrt(weights[rows])
    design = np.hstack([np.eye(6)[rows], np.eye(9)[columns]]) * root[:, None]
    expected = np.linalg.lstsq(design, cells[rows, columns] * root)[0][6:]
    found = task_levels(cells, weights)
    assert found - found.mean() == pytest.approx(expected - expected.mean())


def test_a_control_moves_nobodys_interval():
    cells = np.array([[0.6, 0.3, 0.5], [0.5, 0.1, 0.6], [-0.4, 0.4, 0.0]])
    assert standings(cells, ["a", "b", None])[:2] == standings(cells[:2], ["a", "b"])


def test_one_task_gives_no_interval():
    assert standings(np.array([[0.6], [0.5]]), ["a", "b"])[0].score.low is None


def test_a_task_needs_two_models_and_two_scaffolds_of_one_do_not_do():
    cells = np.array([[1, 1], [1, 1], [1, np.nan], [1, 1]])
    assert shared_tasks(cells, ["a", "a", "b", None]).tolist() == [True, False]


def test_a_blend_whose_members_alone_have_a_task_gets_an_absolute_interval():
    cells = np.array([[0.2, 0.4, 0.6], [0.3, 0.3, 0.5], [0.1, 0.2, np.nan], [0.3, 0.4, 0.8]])
    blend = standings(cells, ["a", "b", "c", None], {3: ["a", "b"]})[3]
    assert (blend.score.value, blend.relative) == (pytest.approx(0.5), False)


def test_an_adjustment_for_hard_tasks_never_takes_a_score_past_its_bounds():
    cells = np.array([[0.99, 0.97, 0.98, np.nan], [0.2, 0.3, 0.2, 0.9], [0.1, 0.2, 0.3, 0.9]])
    skipping = standings(cells, ["a", "b", "c"])[0]
    assert skipping.score.value == pytest.approx(skipping.bounds[1])
