"""Measures the noise ceiling: how well raters agree among themselves, and so how well a judge could agree with them.

The reliability of a panel follows Spearman (1910) and Brown (1910).
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import comb, sqrt
from statistics import fmean, median_high

import numpy as np
from scipy.optimize import brentq

from judgementbench.stats.metrics import MIN_ITEMS, Array, Metric, is_constant

MAX_SPLITS = 200

_SHARE_OF_A_WHOLE_PANEL = 0.8


def split_half(grades: Array, metric: Metric, rng: np.random.Generator) -> float | None:
    """Returns the mean agreement between two halves of one task's raters; None if no split can be scored.

    `grades` has shape (raters, items), with NaN where a rater skipped an item.
    """
    agreements = []
    for half in _halves(len(grades), rng):
        first, second = item_means(grades[half]), item_means(np.delete(grades, half, axis=0))
        both = ~np.isnan(first + second)
        if both.sum() >= MIN_ITEMS and not is_constant(first[both]) and not is_constant(second[both]):
            agreements.append(float(metric(first[both], second[both])))
    return fmean(agreements) if agreements else None


def panel_size(grades: Array) -> int:
    """Returns the number of a task's raters, or of a typical item's if the items were shared out among them."""
    counts = (~np.isnan(grades)).sum(axis=0)
    typical = median_high(counts[counts > 0].tolist() or [0])
    return int(typical) if typical <= _SHARE_OF_A_WHOLE_PANEL * len(grades) else len(grades)


def panel_reliability(single: float, raters: int) -> float:
    """Returns the reliability of the mean of `raters` people, each of reliability `single`."""
    return raters * single / (1 + (raters - 1) * single)


def single_rater_reliability(split_half: float, panels: Sequence[int]) -> float | None:
    """Returns the one reliability that explains a mean split-half over tasks with these numbers of raters."""
    if split_half <= 0:
        return None

    def excess(single: float) -> float:
        halves = (panel_reliability(single, k // 2) * panel_reliability(single, k - k // 2) for k in panels)
        return fmean(map(sqrt, halves)) - split_half

    return float(brentq(excess, 0, 1))


def perfect_judge(single: float, panels: Sequence[int]) -> float:
    """Returns what a judge who knew each item's true quality would score against the whole panels."""
    return fmean(sqrt(panel_reliability(single, raters)) for raters in panels)


def disattenuated(score: float, perfect: float) -> float | None:
    """Returns a score as it would be against noiseless gold, or None if it reaches the perfect judge's."""
    return score / perfect if score < perfect else None


def worth_in_raters(disattenuated: float, single: float) -> float | None:
    """Returns the size of the panel that tracks true quality as well as a judge does."""
    if disattenuated <= 0 or single >= 1:
        return None
    return disattenuated**2 * (1 - single) / (single * (1 - disattenuated**2))


def _halves(raters: int, rng: np.random.Generator) -> Iterator[list[int]]:
    """Returns one side of each distinct split, or of `MAX_SPLITS` random ones if there are more."""
    if raters < 2:
        return
    size, is_even = raters // 2, raters % 2 == 0
    splits = comb(raters, size) // 2 if is_even else comb(raters, size)
    if splits > MAX_SPLITS:
        for _ in range(MAX_SPLITS):
            yield rng.permutation(raters)[:size].tolist()
        return
    for half in combinations(range(raters), size):
        # Equal halves would give each split twice, so keep the side that has rater 0.
        if not is_even or 0 in half:
            yield list(half)


def item_means(grades: Array) -> Array:
    """Returns each item's mean grade, or NaN if none of these raters graded it."""
    counts = (~np.isnan(grades)).sum(axis=0)
    return np.asarray(np.nansum(grades, axis=0) / np.where(counts, counts, np.nan))
