"""Defines the metrics: the agreement between two sets of numbers for the same items, which lie along the last axis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Metric = Callable[[Array, Array], Array]
"""Takes gold and scores that broadcast to shape (..., items), with no NaN and no constant row. Gives shape (...)."""

MIN_ITEMS = 3
SCORE_RANGE = (-1, 1)


def is_constant(values: Array) -> Mask:
    """Says whether a row's values differ by no more than the rounding error of a mean."""
    return np.asarray(np.ptp(values, axis=-1) <= 1e-12 * np.max(np.abs(values), axis=-1))


def agreement(metric: Metric, gold: Array, scores: Array) -> float:
    """Returns `metric` on two arrays of shape (items,), or 0 if either side tells no items apart."""
    return 0.0 if is_constant(gold) or is_constant(scores) else float(metric(gold, scores))


def agreements(metric: Metric, gold: Array, scores: Array) -> Array:
    """Returns `agreement` for each row of `scores`, of shape (rows, items)."""
    by_row, is_regular = np.zeros(len(scores)), ~is_constant(scores) & ~is_constant(gold)
    if is_regular.any():
        by_row[is_regular] = metric(gold, scores[is_regular])
    return by_row


def with_medians(scores: Array) -> Array:
    """Fills each NaN with its row's median, so that skipping an item earns no more than a middling score would."""
    is_missing = np.isnan(scores)
    return np.where(is_missing, np.nanmedian(scores, axis=-1, keepdims=True), scores) if is_missing.any() else scores


def standardised(values: Array) -> Array:
    """Returns each row with mean 0 and standard deviation 1, or all 0 if it is constant."""
    is_flat = is_constant(values)[..., None]
    # Scaling first keeps the squares of very large or very small values within range.
    scaled = values / np.where(is_flat, np.inf, np.max(np.abs(values), axis=-1, keepdims=True))
    centred = scaled - scaled.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.where(is_flat, 1, centred.std(axis=-1, keepdims=True)))


def pearson(gold: Array, scores: Array) -> Array:
    return np.asarray(np.clip(np.mean(standardised(gold) * standardised(scores), axis=-1), -1, 1))


def spearman(gold: Array, scores: Array) -> Array:
    return pearson(stats.rankdata(gold, axis=-1), stats.rankdata(scores, axis=-1))


def kendall(gold: Array, scores: Array) -> Array:
    """Returns tau-b, which allows for ties. It takes all rows at once, where scipy's takes a call for each."""
    concordance, gold_pairs, score_pairs = np.zeros((3, *np.broadcast_shapes(gold.shape, scores.shape)[:-1]))
    for distance in range(1, scores.shape[-1]):
        in_gold, in_scores = (np.sign(side[..., distance:] - side[..., :-distance]) for side in (gold, scores))
        concordance += np.einsum("...i,...i", in_gold, in_scores)
        gold_pairs += np.einsum("...i,...i", in_gold, in_gold)
        score_pairs += np.einsum("...i,...i", in_scores, in_scores)
    return np.asarray(concordance / np.sqrt(gold_pairs * score_pairs))


@dataclass(frozen=True)
class Compressed:
    """Pearson correlation after each side's low end is flattened by a softplus curve."""

    knee: float = 0.0
    softness: float = 0.5
    anchor: Literal["mean", "median", "raw"] = "mean"

    def __call__(self, gold: Array, scores: Array) -> Array:
        return pearson(self.compress(gold), self.compress(scores))

    def compress(self, values: Array) -> Array:
        return self.softness * np.logaddexp(0, (self._anchored(values) - self.knee) / self.softness)

    def _anchored(self, values: Array) -> Array:
        if self.anchor == "raw":
            return values
        standard = standardised(values)
        if self.anchor == "mean":
            return standard
        centred = standard - np.median(standard, axis=-1, keepdims=True)
        upper_spread = np.sqrt(2 * np.mean(np.maximum(centred, 0) ** 2, axis=-1, keepdims=True))
        return np.asarray(centred / np.where(upper_spread > 0, upper_spread, 1))


UNCOMPRESSED: dict[str, Metric] = {"pearson": pearson, "spearman": spearman, "kendall": kendall}
