"""Which pairs to compare next: those that would most shrink the variance of the ratings that matter."""

import numpy as np
from scipy.special import expit

from judgementbench.stats.coupling import Array, Comparisons, information


def best_pairs(
    comparisons: Comparisons, ratings: Array, asked: list[tuple[int, int]], count: int, focus: float
) -> list[tuple[int, int]]:
    """Up to `count` pairs that are not in `asked`, with no item in two.

    `focus`, from 0 to 1, weighs the gains towards the items that seem good, as the compressed metric does.
    """
    covariance: Array = np.asarray(np.linalg.inv(information(comparisons, ratings).toarray()))
    matters: Array = 1 - focus + focus * expit(2 * ratings / (float(ratings.std()) or 1.0))
    chance = expit(ratings[:, None] - ratings)
    weight: Array = chance * (1 - chance)
    gains = weight * _of_differences((covariance * matters) @ covariance) / (1 + weight * _of_differences(covariance))
    gains[np.tril_indices(len(gains))] = 0
    for first, second in asked:
        gains[first, second] = gains[second, first] = 0
    # Rounded, so that equal gains go by index on every machine and not by the last bit: the choice is paid for.
    gains = np.asarray(np.round(gains / (gains.max() or 1.0), 5))
    chosen: list[tuple[int, int]] = []
    while len(chosen) < count and gains.max() > 0:
        first, second = divmod(int(gains.argmax()), len(gains))
        chosen.append((first, second))
        gains[[first, second], :] = gains[:, [first, second]] = 0
    return chosen


def _of_differences(matrix: Array) -> Array:
    """The quadratic form of `matrix` at e[i] − e[j], for every i and j."""
    diagonal = np.diag(matrix)
    return np.asarray(diagonal[:, None] + diagonal - 2 * matrix)
