import numpy as np
import pytest
from scipy.special import expit

from judgementbench.stats.pairwise import apply_temperature, calibration_error, cycles, fit_temperature, pairwise_auc


def test_cycles_are_counted_among_the_triples_that_are_decided():
    wins = np.zeros((5, 5))
    for winner, loser in [(0, 1), (1, 2), (2, 0), (0, 3), (1, 3), (2, 3), (4, 0)]:
        wins[winner, loser] = 1
    assert cycles(wins) == (1, 4)


@pytest.mark.parametrize(
    ("margins", "auc"), [([1, -2, 3], 1), ([-1, 2, -3], 0), ([0, 0, 0], 0.5), ([-1, -2, 3], 8 / 9)]
)
def test_auc_on_known_margins(margins, auc):
    assert pairwise_auc(np.array(margins), np.array([1, 0, 1])) == pytest.approx(auc)


def test_calibration_error_weighs_each_bin_by_its_pairs():
    assert calibration_error(np.array([1, 0.9, 0.9, 0.2]), np.array([1, 1, 0, 1])) == pytest.approx((0.8 + 0.8) / 4)


def test_the_temperature_undoes_a_known_overconfidence():
    rng = np.random.default_rng(1)
    gaps = rng.normal(size=20_000)
    chances, labels = expit(2.5 * gaps), 1.0 * (rng.random(len(gaps)) < expit(gaps))
    temperature = fit_temperature(chances, labels)
    assert temperature == pytest.approx(2.5, abs=0.12)
    assert (
        calibration_error(apply_temperature(chances, temperature), labels)
        < 0.02
        < 0.1
        < calibration_error(chances, labels)
    )


def test_calibration_error_does_not_depend_on_which_item_of_a_pair_is_named_first():
    rng = np.random.default_rng(0)
    chances = rng.random(5000)
    labels = 1.0 * (rng.random(5000) < chances)
    better_first = np.where(labels == 1, chances, 1 - chances)
    assert calibration_error(better_first, np.ones(5000)) == pytest.approx(calibration_error(chances, labels))
