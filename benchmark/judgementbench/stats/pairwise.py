"""Statistics of choices between two items: ratings from them, the pairs to ask next, and a judge's calibration.

Ratings other than `win_shares` are log-strengths.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import cg
from scipy.special import expit, logit

from judgementbench.stats.metrics import Array

Indices = NDArray[np.intp]

PRIOR = 0.03
"""The precision of a normal prior on each log-strength. It keeps an unbeaten item finite."""
_MAX_DENSE_ITEMS = 200
_MAX_SHARE = 0.98
_ELO_SWEEPS, _FIRST_K, _LAST_K = 30, 1.0, 0.02

_NEIGHBOUR_GAP = 0.1
"""The squared gap, in variances of the ratings, at which two items cease to be neighbours."""

BINS = 10
_MAX_CHANCE = 1 - 1e-4


@dataclass(frozen=True)
class Comparisons:
    """The outcomes of comparisons, in arrays of shape (comparisons,). Items count from 0, and each is in some."""

    items: int
    first: Indices
    second: Indices
    share: Array
    """The share of the win that went to `first`, from 0 to 1."""

    def total(self, to_first: Array, to_second: Array) -> Array:
        """Sums, for each item, what its comparisons give it."""
        return np.asarray(
            np.bincount(self.first, to_first, self.items) + np.bincount(self.second, to_second, self.items), float
        )

    def gaps(self, ratings: Array) -> Array:
        return ratings[self.first] - ratings[self.second]


def win_shares(comparisons: Comparisons) -> Array:
    """Returns each item's share of wins, however strong its rivals were. This is the baseline."""
    ones = np.ones(len(comparisons.share))
    return comparisons.total(comparisons.share, 1 - comparisons.share) / comparisons.total(ones, ones)


def bradley_terry(comparisons: Comparisons, prior: float = PRIOR) -> Array:
    """Returns the most probable log-strengths (Bradley and Terry, 1952), by Newton's method."""

    def loss(ratings: Array) -> float:
        gaps = comparisons.gaps(ratings)
        return float(np.sum(np.logaddexp(0, gaps) - comparisons.share * gaps) + prior * ratings @ ratings / 2)

    ratings = np.zeros(comparisons.items)
    for _ in range(100):
        residuals = comparisons.share - expit(comparisons.gaps(ratings))
        gradient = comparisons.total(residuals, -residuals) - prior * ratings
        if np.abs(gradient).max() < 1e-10:
            break
        step = _solve(information(comparisons, ratings, max(prior, 1e-9)), gradient)
        limit = loss(ratings) * (1 + 1e-12)
        while loss(ratings + step) > limit:
            step /= 2
        ratings = ratings + step
    return ratings - float(ratings.mean())


def _solve(matrix: "coo_array[np.float64]", vector: Array) -> Array:
    if len(vector) <= _MAX_DENSE_ITEMS:
        return np.asarray(np.linalg.solve(matrix.toarray(), vector))
    return np.asarray(cg(matrix.tocsr(), vector, rtol=1e-6, M=diags_array(1 / matrix.diagonal()))[0])


def information(comparisons: Comparisons, ratings: Array, prior: float = PRIOR) -> "coo_array[np.float64]":
    """Returns the inverse of the covariance of Bradley–Terry ratings, of shape (items, items)."""
    chance = expit(comparisons.gaps(ratings))
    weight = chance * (1 - chance)
    diagonal = np.arange(comparisons.items)
    rows = np.concatenate([comparisons.first, comparisons.second, diagonal])
    columns = np.concatenate([comparisons.second, comparisons.first, diagonal])
    return coo_array((np.concatenate([-weight, -weight, comparisons.total(weight, weight) + prior]), (rows, columns)))


def pkpd(comparisons: Comparisons) -> Array:
    """Rates items as Price, Knerr, Personnaz and Dreyfus (1995) do: p[i] ∝ 1 / (1 + the sum of the odds against i).

    The formula wants every pair. Where some are lacking, an item's sum is scaled up to all its rivals.
    """
    odds = np.exp(logit(np.clip(comparisons.share, 1 - _MAX_SHARE, _MAX_SHARE)))
    ones = np.ones(len(odds))
    mean_against = comparisons.total(1 / odds, odds) / comparisons.total(ones, ones)
    ratings = -np.log1p((comparisons.items - 1) * mean_against)
    return np.asarray(ratings - ratings.mean())


def elo(comparisons: Comparisons) -> Array:
    """Applies Elo's update to the comparisons in turn, many times, with a K that falls so that their order fades."""
    ratings = [0.0] * comparisons.items
    games = list(zip(comparisons.first.tolist(), comparisons.second.tolist(), comparisons.share.tolist(), strict=True))
    for k in np.geomspace(_FIRST_K, _LAST_K, _ELO_SWEEPS).tolist():
        for first, second, share in games:
            change = k * (share - float(expit(ratings[first] - ratings[second])))
            ratings[first] += change
            ratings[second] -= change
        games.reverse()
    return np.array(ratings)


METHODS: dict[str, Callable[[Comparisons], Array]] = {
    "bradley-terry": bradley_terry,
    "pkpd": pkpd,
    "elo": elo,
    "wins": win_shares,
}


def best_pairs(
    comparisons: Comparisons, ratings: Array, asked: list[tuple[int, int]], count: int, focus: float
) -> list[tuple[int, int]]:
    """Returns up to `count` new pairs, with no item in two, that would most shrink the errors that matter.

    At a `focus` of 0 what matters is the order of neighbours, all down the ranking. At 1 it is the ratings of the
    items that seem good, as in the compressed metric.
    """
    covariance: Array = np.asarray(np.linalg.inv(information(comparisons, ratings).toarray()))
    standard = ratings / (float(ratings.std()) or 1.0)
    loss = focus * _loss_at_the_top(standard) + (1 - focus) * _loss_among_neighbours(standard)
    chance = expit(ratings[:, None] - ratings)
    weight: Array = chance * (1 - chance)
    gains = (
        weight
        * _pairwise_quadratic_form(covariance @ loss @ covariance)
        / (1 + weight * _pairwise_quadratic_form(covariance))
    )
    is_unasked = ~np.tri(len(ratings), dtype=bool)
    for first, second in asked:
        is_unasked[first, second] = is_unasked[second, first] = False
    # Rounded, so that equal gains go by index on every machine: a different choice would mean new paid calls.
    order = np.argsort(-np.round(gains[is_unasked] / (gains.max() or 1.0), 5), kind="stable")
    firsts, seconds = np.nonzero(is_unasked)
    chosen: list[tuple[int, int]] = []
    is_taken = [False] * len(ratings)
    for first, second in zip(firsts[order], seconds[order], strict=True):
        if len(chosen) == count:
            break
        if not (is_taken[first] or is_taken[second]):
            chosen.append((int(first), int(second)))
            is_taken[first] = is_taken[second] = True
    return chosen


def _loss_at_the_top(standard: Array) -> Array:
    """Returns a quadratic form in the ratings' errors, with trace 1, for what they cost the compressed score.

    Each error counts by the slope of the compression. Shifting or stretching all the ratings costs nothing.
    """
    slope = expit(2 * standard)
    free = np.column_stack([slope, slope * standard])
    return _with_unit_trace(slope[:, None] * (np.eye(len(slope)) - free @ np.linalg.pinv(free)) * slope)


def _loss_among_neighbours(standard: Array) -> Array:
    """Returns such a form for errors in the gaps between items that are near enough to change places."""
    nearness = np.exp(-((standard[:, None] - standard) ** 2) / _NEIGHBOUR_GAP)
    return _with_unit_trace(np.diag(nearness.sum(axis=1)) - nearness)


def _with_unit_trace(matrix: Array) -> Array:
    return matrix / (float(np.trace(matrix)) or 1.0)


def _pairwise_quadratic_form(matrix: Array) -> Array:
    """Returns the quadratic form of `matrix` at e[i] − e[j], for every i and j."""
    diagonal = np.diag(matrix)
    return np.asarray(diagonal[:, None] + diagonal - 2 * matrix)


def cycles(wins: Array) -> tuple[int, int]:
    """Counts the triples that go round in a circle, and those that have all three pairs decided.

    `wins` has shape (items, items), with 1 where the row beat the column. Random choices make a quarter circular.
    """
    decided = wins + wins.T
    return round(np.trace(wins @ wins @ wins) / 3), round(np.trace(decided @ decided @ decided) / 6)


def pairwise_auc(margins: Array, labels: Array) -> float:
    """Returns the area under the ROC curve, with every pair counted both ways round. Arrays have shape (pairs,).

    A margin is positive where the judge favours the pair's first item. A label is 1 where that is the better, else 0.
    """
    towards_better = np.where(labels == 1, margins, -margins)
    ranks, n = stats.rankdata(np.concatenate([towards_better, -towards_better])), len(margins)
    return float((ranks[:n].sum() - n * (n + 1) / 2) / n**2)


def apply_temperature(chances: Array, temperature: float) -> Array:
    """Rescales the chances. A temperature above 1 makes them less sure (Guo et al., 2017)."""
    return np.asarray(special.expit(_logits(chances) / temperature))


def fit_temperature(chances: Array, labels: Array) -> float:
    """Returns the temperature, from 0.01 to 100, under which the labels are most likely."""
    towards_better = np.where(labels == 1, 1, -1) * _logits(chances)
    best = optimize.minimize_scalar(
        lambda log: np.logaddexp(0, -towards_better / np.exp(log)).mean(), bounds=(-4.6, 4.6), method="bounded"
    )
    return float(np.exp(best.x))


def calibration_error(chances: Array, labels: Array) -> float:
    """Returns the mean gap between stated and observed chance, over ten equal bins, with each pair both ways."""
    chances, labels = np.concatenate([chances, 1 - chances]), np.concatenate([labels, 1 - labels])
    bins = np.minimum((chances * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, chances - labels, BINS)).sum() / len(chances))


def _logits(chances: Array) -> Array:
    return np.asarray(special.logit(np.clip(chances, 1 - _MAX_CHANCE, _MAX_CHANCE)))
