"""Which pairs to compare next: those that would most shrink the errors in the ratings that matter."""

import numpy as np
from scipy.special import expit

from judgementbench.stats.coupling import Array, Comparisons, information

_NEIGHBOUR_GAP = 0.1
"""The squared gap, in variances of the ratings, at which two items cease to be neighbours."""


def best_pairs(
    comparisons: Comparisons, ratings: Array, asked: list[tuple[int, int]], count: int, focus: float
) -> list[tuple[int, int]]:
    """Up to `count` pairs that are not in `asked`, best first, with no item in two.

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
    """A quadratic form in the ratings' errors, with trace 1, for what they cost the compressed score.

    Each error counts by the slope of the compression. Shifting or stretching all the ratings costs nothing.
    """
    slope = expit(2 * standard)
    free = np.column_stack([slope, slope * standard])
    return _with_unit_trace(slope[:, None] * (np.eye(len(slope)) - free @ np.linalg.pinv(free)) * slope)


def _loss_among_neighbours(standard: Array) -> Array:
    """The same for errors in the gaps between items that are near enough to change places."""
    nearness = np.exp(-((standard[:, None] - standard) ** 2) / _NEIGHBOUR_GAP)
    return _with_unit_trace(np.diag(nearness.sum(axis=1)) - nearness)


def _with_unit_trace(matrix: Array) -> Array:
    return matrix / (float(np.trace(matrix)) or 1.0)


def _pairwise_quadratic_form(matrix: Array) -> Array:
    """The quadratic form of `matrix` at e[i] − e[j], for every i and j."""
    diagonal = np.diag(matrix)
    return np.asarray(diagonal[:, None] + diagonal - 2 * matrix)
