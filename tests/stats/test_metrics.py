import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from judgementbench.stats.metrics import UNCOMPRESSED, Compressed, agreement, agreements, is_constant, kendall
from tests.support.cases import each_case

METRICS = {"compressed": Compressed(), **UNCOMPRESSED}
GOLD = np.array([1.0, 2, 2, 4, 5, 6, 8, 9])


@each_case("statistics", "cell_scores")
@pytest.mark.parametrize("name", METRICS)
def test_a_cell_scores_as_worked_out(case, name):
    gold, judge = np.array(case["gold"], float), np.array(case["judge"], float)
    assert agreement(METRICS[name], gold, judge) == pytest.approx(case[name], abs=1e-6)


@pytest.mark.parametrize("anchor", ["mean", "median"])
@pytest.mark.parametrize("scale", [1e-200, 0.01, 1e200])
def test_a_judges_scale_does_not_matter(anchor, scale):
    assert Compressed(anchor=anchor)(GOLD, (GOLD + 3) * scale) == pytest.approx(1)


def test_the_raw_anchor_charges_a_generous_judge():
    assert Compressed(knee=5, anchor="raw")(GOLD, GOLD + 4) < 0.97


def test_the_median_anchor_forgives_harshness_at_the_bottom():
    gold = np.linspace(0, 10, 21)
    harsh = np.where(gold < 2, gold - 20, gold)
    assert Compressed(anchor="median")(gold, harsh) > 0.99 > 0.9 > Compressed()(gold, harsh)


def test_the_median_anchor_copes_when_most_scores_tie_at_the_top():
    assert 0 < Compressed(anchor="median")(GOLD, np.array([1.0, 2, 9, 9, 9, 9, 9, 9])) < 1


def test_means_that_differ_only_by_rounding_are_constant():
    assert is_constant(np.array([0.1 + 0.2, 0.3, 0.3]))


@given(
    st.lists(st.tuples(st.integers(-50, 50), st.integers(0, 10)), min_size=3, max_size=30),
    st.sampled_from(list(METRICS)),
)
def test_agreement_is_symmetric_and_between_minus_one_and_one(pairs, name):
    x, y = np.array(pairs, float).T
    assert -1 <= agreement(METRICS[name], x, y) <= 1
    assert agreement(METRICS[name], x, y) == pytest.approx(agreement(METRICS[name], y, x))


@pytest.mark.parametrize("name", METRICS)
def test_rows_score_together_as_they_do_alone(name):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 4, (30, len(GOLD))).astype(float)
    rows[0] = 2
    alone = [agreement(METRICS[name], GOLD, row) for row in rows]
    assert agreements(METRICS[name], GOLD, rows) == pytest.approx(alone)


def test_kendalls_tau_is_scipys_with_ties_on_both_sides():
    rows = np.random.default_rng(0).integers(0, 5, (20, len(GOLD))).astype(float)
    assert kendall(GOLD, rows) == pytest.approx([stats.kendalltau(GOLD, row).statistic for row in rows])
