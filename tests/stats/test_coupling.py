from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit

from judgementbench.stats.pairwise import Comparisons, bradley_terry, elo, pkpd, win_shares

STRENGTHS = np.array([-1.2, -0.3, 0.1, 0.4, 1.0])


def games(items, *rows):
    first, second, share = map(np.array, zip(*rows, strict=True))
    return Comparisons(items, first, second, share.astype(float))


def exact(pairs):
    return games(5, *((a, b, expit(STRENGTHS[a] - STRENGTHS[b])) for a, b in pairs))


@pytest.mark.parametrize(
    ("method", "error"), [(lambda each: bradley_terry(each, prior=0), 1e-8), (pkpd, 1e-12), (elo, 0.01)]
)
def test_exact_chances_give_back_the_strengths_that_made_them(method, error):
    assert method(exact(combinations(range(5), 2))) == pytest.approx(STRENGTHS, abs=error)


def test_bradley_terry_needs_only_a_chain_where_counting_wins_is_misled():
    chain = exact([(0, 1), (1, 2), (2, 3), (3, 4)])
    assert bradley_terry(chain, prior=0) == pytest.approx(STRENGTHS, abs=1e-8)
    assert win_shares(chain)[1] > win_shares(chain)[3]


def test_bradley_terry_is_as_exact_on_hundreds_of_items():
    rng = np.random.default_rng(1)
    strengths, (first, second) = rng.normal(size=300), rng.integers(300, size=(2, 3000))
    found = bradley_terry(Comparisons(300, first, second, expit(strengths[first] - strengths[second])), prior=0)
    assert found == pytest.approx(strengths - strengths.mean(), abs=1e-6)


def test_three_wins_in_four_are_odds_of_three():
    played = games(2, (0, 1, 1), (0, 1, 1), (1, 0, 0), (1, 0, 1))
    assert -np.diff(bradley_terry(played, prior=0)) == pytest.approx(np.log(3))
    assert win_shares(played).tolist() == [0.75, 0.25]


@pytest.mark.parametrize("method", [bradley_terry, pkpd, elo])
def test_unbeaten_items_stay_finite_even_in_groups_that_never_met(method):
    ratings = method(games(5, (0, 1, 1), (1, 2, 1), (3, 4, 1)))
    assert 10 > ratings[0] > ratings[1] > ratings[2] > -10
    assert 10 > ratings[3] > ratings[4] > -10


def test_the_order_of_play_fades_from_elo():
    rng = np.random.default_rng(1)
    rows = [(a, b, rng.random()) for a, b in combinations(range(8), 2)]
    assert elo(games(8, *rows)) == pytest.approx(elo(games(8, *rows[::-1])), abs=0.03)
