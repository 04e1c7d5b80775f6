import numpy as np
import pytest

from judgementbench import InputError
from judgementbench.scoring.verdicts import compare_sides, verdict
from judgementbench.scoring.view import view_of as leaderboard
from judgementbench.stats.intervals import mean_interval
from tests.support.planted import Planted

SMALL, LARGE = ["s1@plain-x4", "s2@plain-x4"], ["l1@plain-x4", "l2@plain-x4"]


@pytest.fixture
def judges():
    """Small models' errors are fresh on each pass, and large ones' last."""
    world, judges = Planted(items=40), {}
    for model, lasting, fresh in (("s1", 0.3, 1.2), ("s2", 0.3, 1.2), ("l1", 0.7, 0.1), ("l2", 0.7, 0.1)):
        errors = world.judge(lasting) - world.quality
        passes = tuple(errors + world.judge(fresh) for _ in range(4))
        judges |= {f"{model}@plain": passes[0], f"{model}@plain-x4": passes}
    return judges | {"only@plain": world.judge(1), "only@other": world.judge(1)}


def scored(judges):
    return Planted(items=40).results(judges)


def gains(results, models):
    return np.mean([results.scores.loc[f"{m}@plain-x4"] - results.scores.loc[f"{m}@plain"] for m in models], axis=0)


def test_one_groups_gain_is_set_against_anothers_task_by_task(judges):
    results = scored(judges)
    found = compare_sides(results, SMALL, LARGE, "plain")
    small, large = gains(results, ["s1", "s2"]), gains(results, ["l1", "l2"])
    expected = mean_interval(small - large)
    assert (found.score_a, found.score_b) == pytest.approx((small.mean(), large.mean()))
    assert (found.difference, found.low, found.high) == pytest.approx((expected.value, expected.low, expected.high))
    assert "s1@plain-x4 + s2@plain-x4 has the higher gain over plain" in verdict(found, leaderboard(results))
    assert "jb plan" not in verdict(found, leaderboard(results))


def test_two_scaffolds_are_compared_across_the_models_that_have_both(judges):
    results = scored(
        judges | {"control/length@plain": judges["s1@plain"], "control/length@plain-x4": judges["s1@plain"]}
    )
    found = compare_sides(results, "plain-x4", "plain")
    as_groups = compare_sides(results, SMALL + LARGE, [name.removesuffix("-x4") for name in SMALL + LARGE])
    assert (found.difference, found.low) == pytest.approx((as_groups.difference, as_groups.low))
    assert [gap.model for gap in found.by_model] == ["l1", "l2", "s1", "s2"]
    assert found.by_model[2].low == compare_sides(results, "s1@plain-x4", "s1@plain").low


def test_an_incomplete_model_costs_the_others_no_task_and_an_unranked_one_is_left_out(judges):
    judges["s1@plain"], judges["s2@plain"] = judges["s1@plain"].copy(), judges["s2@plain"].copy()
    judges["s1@plain"][:3], judges["s2@plain"][:7] = np.nan, np.nan
    found = compare_sides(scored(judges), "plain-x4", "plain")
    assert (found.tasks, [gap.tasks for gap in found.by_model]) == (10, [10, 10, 7])
    assert found.difference == pytest.approx(np.mean([gap.difference for gap in found.by_model]))
    assert "s1@plain lacks 3" in found.warnings[0]
    assert found.warnings[1] == "Left out, as a blend, a second name or a model with too few tasks: s2."


@pytest.mark.parametrize(
    ("a", "b", "gain_over", "words"),
    [
        ("plain", "plain", None, "named twice"),
        ("plain", "plain-x5", None, 'Did you mean "plain-x4"?'),
        ("plain", "s1@plain", None, "A scaffold goes with one other scaffold"),
        (["plain", "other"], "plain-x4", None, "A scaffold goes with one other scaffold"),
        ("other", "plain-x4", None, "No model has scores under both"),
        ("other", "plain-x4", "plain", "Leave it out to compare two scaffolds"),
        (SMALL, LARGE, "plian", 'Did you mean "plain"?'),
        (SMALL, LARGE, "", "has no scores under"),
        (SMALL, "l1@plain", "plain", "l1@plain has no gain over plain"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(judges, a, b, gain_over, words):
    with pytest.raises(InputError) as error:
        compare_sides(scored(judges), a, b, gain_over)
    assert words in str(error.value)
