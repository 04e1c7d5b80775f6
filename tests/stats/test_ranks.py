from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats

from judgementbench.stats.intervals import mean_interval
from judgementbench.stats.ranks import holm, paired_tests, ranks


def gaps_of(cells):
    return cells[:, None] - cells


def with_p_values(p_values, tasks=10):
    """Gaps in which the first entry leads each rival with this p value, and the rivals tie."""
    noise = stats.zscore(np.arange(tasks), ddof=1)
    gaps = np.zeros((len(p_values) + 1, len(p_values) + 1, tasks))
    gaps[0, 1:] = noise + stats.t.isf(np.array(p_values) / 2, tasks - 1)[:, None] / tasks**0.5
    return gaps - gaps.transpose(1, 0, 2)


def test_holm_relaxes_step_by_step_and_stops_at_the_first_failure():
    assert holm(np.array([0.09, 0.02, 0.04])).tolist() == [True, True, True]
    assert holm(np.array([0.07, 0.02, 0.06])).tolist() == [False, True, False]


def test_an_entry_that_wins_every_uncorrected_test_is_the_best_outright():
    found = ranks(with_p_values([0.09, 0.09, 0.09]))
    assert (found.winner, list(map(astuple, found.ranges))) == (0, [(1, 1), (2, 4), (2, 4), (2, 4)])
    assert found.is_ahead[0, 1:].all()


def test_each_range_is_corrected_for_that_entrys_own_tests():
    found = ranks(with_p_values([0.03, 0.04, 0.11]))
    assert (found.winner, list(map(astuple, found.ranges))) == (None, [(1, 2), (2, 4), (1, 4), (1, 4)])
    # The third entry may be best, so nothing is said to be ahead of it.
    assert np.argwhere(found.is_ahead).tolist() == [[0, 1]]


@pytest.mark.parametrize("cells", [np.zeros((0, 4)), np.ones((1, 4)), np.ones((3, 4)), np.array([[0.1], [0.9]])])
def test_no_rival_exact_ties_or_one_task_decide_nothing(cells):
    found = ranks(gaps_of(cells))
    assert (found.winner, list(map(astuple, found.ranges))) == (None, [(1, len(cells))] * len(cells))


def test_a_pairs_test_agrees_with_its_interval_whatever_is_missing():
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((12, 6)) < 0.3, np.nan, rng.normal(np.arange(12)[:, None] / 3, 1, (12, 6)))
    gaps = gaps_of(cells).reshape(-1, 6)
    signs, p_values = paired_tests(gaps)
    expected = [mean_interval(row[~np.isnan(row)]).sign if (~np.isnan(row)).any() else 0 for row in gaps]
    assert (signs * (p_values < 0.1)).tolist() == expected


def test_the_ranges_of_tied_entries_hold_every_rank_nine_times_in_ten():
    draws = np.random.default_rng(0).normal(size=(300, 6, 8))
    held = [astuple(rank) == (1, 6) for cells in draws for rank in ranks(gaps_of(cells)).ranges]
    assert 0.88 <= np.mean(held) <= 0.95
