"""The mean grade that a whole panel would have given, when its raters did not all grade every item.

Grades have shape (raters, items), with NaN for a missing one. Every rater and every item has at least one.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

MIN_GROUP_ITEMS = 3
"""Fewer say nothing of a group's level or scale."""

_PRIOR_ITEMS = 2
_ITERATIONS = 40
_LEAST_NOISE = 1e-3


def panel_means(grades: Array) -> Array:
    """Each item's mean over its group of raters, with a missing grade filled in from that rater's habits."""
    means = np.empty(grades.shape[1])
    for raters, items in linked_groups(grades):
        own = grades[np.ix_(raters, items)]
        means[items] = (np.where(np.isnan(own), _fitted(own), own) if np.isnan(own).any() else own).mean(axis=0)
    return means


def linked_groups(grades: Array) -> Iterator[tuple[Mask, Mask]]:
    """The raters and the items of each group that shares no item with the rest."""
    is_graded, is_left = ~np.isnan(grades), np.ones(len(grades), bool)
    while is_left.any():
        raters = np.arange(len(grades)) == is_left.argmax()
        while (linked := is_graded[:, is_graded[raters].any(axis=0)].any(axis=1)).sum() > raters.sum():
            raters = linked
        is_left &= ~raters
        yield raters, is_graded[raters].any(axis=0)


def aligned_groups(grades: Array) -> Array:
    """The grades, with each group's items given the mean and the spread of the largest group's."""
    means, aligned = panel_means(grades), grades.copy()
    groups = [items for _, items in linked_groups(grades) if items.sum() >= MIN_GROUP_ITEMS]
    if groups:
        target = means[max(groups, key=np.count_nonzero)]
        for items in groups:
            stretch = target.std() / means[items].std() if np.ptp(target) and np.ptp(means[items]) else 1
            aligned[:, items] = target.mean() + stretch * (grades[:, items] - means[items].mean())
    return aligned


def _fitted(grades: Array) -> Array:
    """Fit `grade = level[rater] + slope[rater] × quality[item] + noise` by EM, with quality standard normal.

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
