import numpy as np
import pytest

from judgementbench.stats.ceiling import (
    disattenuated,
    perfect_judge,
    single_rater_reliability,
    split_half,
    worth_in_raters,
)
from judgementbench.stats.metrics import Compressed, pearson
from tests.support.cases import each_case


@each_case("statistics", "ceilings")
def test_a_ceiling_is_as_worked_out(case):
    grades = np.array(case["grades_by_rater"], float)
    found = split_half(grades, Compressed(), np.random.default_rng(0))
    assert found == pytest.approx(case["split_half"], abs=1e-6)
    single = single_rater_reliability(found, [len(grades)])
    assert perfect_judge(single, [len(grades)]) == pytest.approx(case["perfect_judge"], abs=1e-6)


@each_case("statistics", "disattenuation")
def test_disattenuation_is_as_worked_out(case):
    single = case["single_rater_reliability"]
    found = disattenuated(case["score"], perfect_judge(single, [case["raters"]]))
    assert found == pytest.approx(case["disattenuated"], abs=1e-6)
    assert worth_in_raters(found, single) == pytest.approx(case["worth_raters"], abs=1e-5)


def test_the_perfect_judge_estimate_is_near_what_one_really_scores():
    rng = np.random.default_rng(2)
    quality = rng.normal(size=(40, 30))
    grades = quality[:, None] + rng.normal(0, 1.4, (40, 6, 30))
    half = np.mean([split_half(task, pearson, rng) for task in grades])
    truth = np.mean([pearson(true, task.mean(axis=0)) for true, task in zip(quality, grades, strict=True)])
    assert perfect_judge(single_rater_reliability(half, [6] * 40), [6] * 40) == pytest.approx(truth, abs=0.015)


@pytest.mark.parametrize(
    "grades",
    [[[1, 2, 3]], [[1, 2, 3], [5, 5, 5]], [[1, 2, 3, np.nan], [np.nan, 2, 3, 4]]],
    ids=["alone", "flat", "sparse"],
)
def test_there_is_no_ceiling_without_a_split_that_can_be_scored(grades):
    assert split_half(np.array(grades, float), pearson, np.random.default_rng(0)) is None


def test_nothing_is_estimated_at_the_edges():
    assert single_rater_reliability(-0.1, [4]) is None
    assert single_rater_reliability(1.0, [4]) == 1
    assert disattenuated(0.9, 0.9) is None
