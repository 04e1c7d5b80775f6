"""Weighted sums of entries' scores: a mean, a gap between groups, or the slope of a trend."""

import numpy as np

from judgementbench.stats.metrics import Array


def slope_weights(positions: Array) -> Array:
    """The weights, of shape (points,), that give the least-squares slope against `positions`."""
    centred = positions - positions.mean()
    return np.asarray(centred / (centred @ centred))


def pseudo_values(cells: Array) -> Array:
    """`cells`, of shape (entries, tasks), with no NaN left, so that a t interval over tasks can be taken on a sum.

    Each row keeps its mean, and that mean's standard error is still that of the tasks which the row has.
    """
    means = np.nanmean(cells, axis=1, keepdims=True)
    share_present = (~np.isnan(cells)).mean(axis=1, keepdims=True)
    return np.asarray(means + np.nan_to_num(cells - means) / share_present)


def contrast_bounds(weights: Array, cells: Array) -> tuple[float, float]:
    """The least and the greatest that the sum's mean over all tasks could be, with each gap between −1 and 1."""
    centre = float(weights @ np.nan_to_num(cells).mean(axis=1))
    margin = float(np.abs(weights) @ np.isnan(cells).mean(axis=1))
    return centre - margin, centre + margin
