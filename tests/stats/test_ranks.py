from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats

from judgementbench.stats.intervals import mean_interval
from judgementbench.stats.standings import holm, paired_tests, ranks


def gaps_of(cells):
    return cells[:, None] - cells


def with_p_values(p_values, tasks=10):
    """Cells in which the first entry leads each rival with this p value."""
    noise = stats.zscore(np.arange(tasks), ddof=1)
    return -np.array([np.zeros(tasks), *(noise + stats.t.isf(p / 2, tasks - 1) / tasks**0.5 for p in p_values)])


def test_holm_relaxes_step_by_step_and_stops_at_the_first_failure():
    assert holm(np.array([0.09, 0.02, 0.04])).tolist() == [True, True, True]
    assert holm(np.array([0.07, 0.02, 0.06])).tolist() == [False, True, False]


def test_a_leader_that_wins_every_uncorrected_test_is_the_best_outright():
    found = ranks(with_p_values([0.09, 0.09, 0.09]))
    assert (found.leader, list(map(astuple, found.ranges))) == (0, [(1, 1), (2, 4), (2, 4), (2, 4)])
    assert found.is_ahead[0, 1:].all()


def test_an_entry_that_is_too_close_to_the_leader_may_be_best_and_one_behind_its_rivals_is_not():
    found = ranks(with_p_values([0.11, 0.001]))
    assert ([rank.low for rank in found.ranges], found.against_leader.tolist()) == ([1, 1, 3], [0, 0, -1])


def test_who_may_be_best_agrees_with_a_plain_working_of_the_method():
    rng, decided_by_weights = np.random.default_rng(0), set()
    for _ in range(40):
        cells = rng.normal(np.linspace(0, 0.6, 7)[:, None], 1, (7, 9)) + rng.normal(0, 3, 9)
        leader, centred = cells.mean(axis=1).argmax(), cells - cells.mean(axis=0)
        is_close = [not mean_interval(cells[leader] - row).sign for row in cells]
        expected = list(is_close)
        for entry in np.flatnonzero(~np.array(is_close)) if sum(is_close) > 1 else ():
            rivals, gaps = np.delete(centred, entry, axis=0), []
            for task in range(9):
                weights = np.exp(3 / centred.var(axis=1, ddof=1).mean() ** 0.5 * np.delete(rivals, task, 1).mean(1))
                gaps.append(weights @ rivals[:, task] / weights.sum() - centred[entry, task])
            expected[entry] = stats.ttest_1samp(gaps, 0, alternative="greater").pvalue >= 0.1
            decided_by_weights.add(expected[entry])
        assert [rank.may_be_best for rank in ranks(cells).ranges] == expected
    assert decided_by_weights == {True, False}


@pytest.mark.parametrize("cells", [np.ones((1, 4)), np.ones((3, 4)), np.array([[0.1], [0.9]])])
def test_no_rival_exact_ties_or_one_task_decide_nothing(cells):
    assert list(map(astuple, ranks(cells).ranges)) == [(1, len(cells))] * len(cells)


def test_a_pairs_test_agrees_with_its_interval_whatever_is_missing():
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((12, 6)) < 0.3, np.nan, rng.normal(np.arange(12)[:, None] / 3, 1, (12, 6)))
    gaps = gaps_of(cells).reshape(-1, 6)
    signs, p_values = paired_tests(gaps)
    expected = [mean_interval(row[~np.isnan(row)]).sign if (~np.isnan(row)).any() else 0 for row in gaps]
    assert (signs * (p_values < 0.1)).tolist() == expected


def test_a_tied_entry_may_be_best_nine_times_in_ten():
    draws = np.random.default_rng(0).normal(size=(300, 6, 8))
    held = [rank.may_be_best for cells in draws for rank in ranks(cells).ranges]
    assert 0.88 <= np.mean(held) <= 0.95
