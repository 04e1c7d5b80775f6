"""Measures what a judge's top picks are worth: how people grade them, beside one rater's picks and random ones."""

import numpy as np
from scipy.stats import rankdata

from judgementbench.stats.metrics import Array


def chance_of_top(values: Array, top: int) -> Array:
    """Returns each item's chance of being among the `top` highest of its row, if ties are broken at random.

    Items lie along the last axis. One with NaN is never picked, so a row must have `top` others.
    """
    descending = -np.nan_to_num(values, nan=-np.inf)
    first, last = rankdata(descending, "min", axis=-1), rankdata(descending, "max", axis=-1)
    return np.asarray(np.clip((top + 1 - first) / (last - first + 1), 0, 1))


def worth_beside_raters(grades: Array, scores: Array, top: int) -> Array | None:
    """Returns the mean grade of the judge's picks, of one rater's, and of random ones, on one task.

    Each rater takes a turn, in which only the others' grades count. All three pick from the items that this rater and
    another graded, which must be twice `top` or more. The result is None if no rater has so many.

    `grades` has shape (raters, items), with NaN where a rater skipped an item, and `scores` has shape (items,).
    """
    is_graded, given = ~np.isnan(grades), np.nan_to_num(grades)
    others = is_graded.sum(axis=0) - is_graded
    in_pool = is_graded & (others > 0)
    takes_turn = in_pool.sum(axis=1) >= 2 * top
    if not takes_turn.any():
        return None
    worth = ((given.sum(axis=0) - given) / np.maximum(others, 1))[takes_turn]
    pickers = (scores, grades, np.zeros_like(scores))
    picks = (chance_of_top(np.where(in_pool, values, np.nan)[takes_turn], top) for values in pickers)
    return np.array([np.mean((chances * worth).sum(axis=1) / top) for chances in picks])


def worth_alone(gold: Array, scores: Array, top: int) -> Array:
    """Returns the mean gold of the judge's picks, and of random ones. Both arrays have shape (items,)."""
    return np.array([chance_of_top(scores, top) @ gold / top, gold.mean()])
