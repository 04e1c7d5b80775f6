"""Estimates the mean grade that a whole panel would have given, when its raters did not all grade every item.

Grades have shape (raters, items), with NaN for a missing one. Every rater and every item has at least one.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

_MIN_GROUP_ITEMS = 3
"""Fewer say nothing of a group's level or scale."""

_OTHER_SCALE, _MIN_GRADES_FOR_A_SCALE = 1.8, 12
_PRIOR_ITEMS = 2
_ITERATIONS = 40
_LEAST_NOISE = 1e-3


def panel_means(grades: Array) -> Array:
    """Returns each item's mean over its group of raters, with a missing grade filled in from its rater's habits."""
    means = np.empty(grades.shape[1])
    for raters, items in linked_groups(grades):
        own = grades[np.ix_(raters, items)]
        means[items] = (np.where(np.isnan(own), _fitted(own), own) if np.isnan(own).any() else own).mean(axis=0)
    return means


def linked_groups(grades: Array) -> Iterator[tuple[Mask, Mask]]:
    """Returns the raters and the items of each group that shares no item with the rest."""
    is_graded, is_left = ~np.isnan(grades), np.ones(len(grades), bool)
    while is_left.any():
        raters = np.arange(len(grades)) == is_left.argmax()
        while (linked := is_graded[:, is_graded[raters].any(axis=0)].any(axis=1)).sum() > raters.sum():
            raters = linked
        is_left &= ~raters
        yield raters, is_graded[raters].any(axis=0)


def separate_groups(grades: Array) -> list[tuple[Mask, Array]]:
    """Returns each group of raters that cannot be compared with the rest, with its mean for each of its items.

    Such a group shares no item, or is on another scale and shares under half of its items.
    """
    groups = []
    for linked, _ in linked_groups(grades):
        for raters in _by_scale(grades, linked):
            if (items := ~np.isnan(grades[raters]).all(axis=0)).sum() >= _MIN_GROUP_ITEMS:
                groups.append((raters, items))
    return [(raters, panel_means(grades[np.ix_(raters, items)])) for raters, items in groups if len(groups) > 1]


def are_two_scales(lower: Array, upper: Array) -> bool:
    """Says whether two sets of grades seem to be on two scales, as when one stops at 5 and the other reaches 9."""
    return min(len(lower), len(upper)) >= _MIN_GRADES_FOR_A_SCALE and 0 < _OTHER_SCALE * lower.max() <= upper.max()


def aligned_groups(grades: Array) -> Array:
    """Returns the grades, with each separate group's items given the mean and the spread of the largest group's."""
    aligned, groups = grades.copy(), separate_groups(grades)
    for raters, means in groups:
        target = max((means for _, means in groups), key=len)
        stretch = target.std() / means.std() if np.ptp(target) and np.ptp(means) else 1
        aligned[raters] = target.mean() + stretch * (grades[raters] - means.mean())
    return aligned


def _by_scale(grades: Array, raters: Mask) -> list[Mask]:
    """Returns the raters as one group, or as two if those with the lowest tops share few items with the rest."""
    is_graded, tops = ~np.isnan(grades), np.nanmax(grades, axis=1)
    for low, high in pairwise(np.unique(tops[raters])):
        sides = [raters & (tops <= low), raters & (tops >= high)]
        if high >= _OTHER_SCALE * low and are_two_scales(*(grades[side][is_graded[side]] for side in sides)):
            first, second = (is_graded[side].any(axis=0) for side in sides)
            if 2 * (first & second).sum() < min(first.sum(), second.sum()):
                return sides
    return [raters]


def _fitted(grades: Array) -> Array:
    """Fits `grade = level[rater] + slope[rater] × quality[item] + noise` by EM, with quality standard normal.

    Each level and slope is shrunk towards the panel's mean, with the weight of two items.
    """
    centre, spread = np.nanmean(grades), np.nanstd(grades) or 1
    weight, values = (~np.isnan(grades)).astype(float), np.nan_to_num((grades - centre) / spread)
    counts, sums = weight.sum(axis=1), values.sum(axis=1)
    level, slope, noise = np.zeros(len(grades)), np.full(len(grades), 0.5**0.5), 0.5
    for _ in range(_ITERATIONS):
        variance = 1 / (1 + slope**2 @ weight / noise)
        quality = variance * (slope @ values - (slope * level) @ weight) / noise
        # Each rater's normal equations, [[a, b], [b, c]] @ [level, slope] = [u, v].
        a, b, c = counts + _PRIOR_ITEMS, weight @ quality, weight @ (quality**2 + variance) + _PRIOR_ITEMS
        u, v = sums + _PRIOR_ITEMS * level.mean(), values @ quality + _PRIOR_ITEMS * slope.mean()
        level, slope = (c * u - b * v) / (a * c - b**2), (a * v - b * u) / (a * c - b**2)
        fitted = level[:, None] + np.outer(slope, quality)
        errors = (weight * (values - fitted) ** 2).sum() + slope**2 @ weight @ variance
        noise = max(errors / counts.sum(), _LEAST_NOISE)
    return np.asarray(centre + spread * fitted)
