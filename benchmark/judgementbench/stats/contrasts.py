"""Weighted sums of entries' scores: a mean, a gap between groups, or the slope of a trend."""

import numpy as np

from judgementbench.stats.metrics import Array


def slope_weights(positions: Array) -> Array:
    """The weights, of shape (points,), that give the least-squares slope against `positions`."""
    centred = positions - positions.mean()
    return np.asarray(centred / (centred @ centred))


def pseudo_values(cells: Array) -> Array:
    """`cells`, of shape (entries, tasks), with no NaN left, so that a t interval over tasks can be taken on a sum.

    Each row keeps its mean, and that mean keeps the standard error that it has over the row's own tasks.
    """
    means, counts = np.nanmean(cells, axis=1, keepdims=True), (~np.isnan(cells)).sum(axis=1, keepdims=True)
    tasks = cells.shape[1]
    scale = np.sqrt(tasks * max(tasks - 1, 1) / (counts * np.maximum(counts - 1, 1)))
    return np.asarray(means + scale * np.nan_to_num(cells - means))


def effective_tasks(gaps: Array) -> int:
    """One more than the degrees of freedom of the mean of the rows' means (Satterthwaite, 1946).

    `gaps` has shape (rows, tasks), with NaN for a missing one. A row with a single task allows no interval.
    """
    counts = (~np.isnan(gaps)).sum(axis=1)
    if counts.min() < 2:
        return 1
    variances = np.nanvar(gaps, axis=1, ddof=1) / counts
    if counts.min() == gaps.shape[1] or not variances.any():
        return int(counts.min())
    return min(1 + int(variances.sum() ** 2 / (variances**2 / (counts - 1)).sum() + 1e-9), gaps.shape[1])


def contrast_bounds(weights: Array, cells: Array) -> tuple[float, float]:
    """The least and the greatest that the sum's mean over all tasks could be, with each gap between −1 and 1."""
    centre = float(weights @ np.nan_to_num(cells).mean(axis=1))
    margin = float(np.abs(weights) @ np.isnan(cells).mean(axis=1))
    return centre - margin, centre + margin
