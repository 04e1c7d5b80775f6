"""Agreement between two sets of numbers given to the same items."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Array = NDArray[np.float64]
Metric = Callable[[Array, Array], float]
"""Takes two arrays of shape (items,), neither constant and neither holding NaN."""

MIN_ITEMS = 3


def is_constant(values: Array) -> bool:
    """Whether the values differ by no more than the rounding error of a mean."""
    return bool(np.ptp(values) <= 1e-12 * np.max(np.abs(values)))


def agreement(metric: Metric, gold: Array, scores: Array) -> float:
    """`metric` on two arrays of shape (items,), or 0 if either side tells no items apart."""
    return 0.0 if is_constant(gold) or is_constant(scores) else metric(gold, scores)


def pearson(x: Array, y: Array) -> float:
    return float(np.clip(np.mean(_standardised(x) * _standardised(y)), -1, 1))


def spearman(x: Array, y: Array) -> float:
    return pearson(stats.rankdata(x), stats.rankdata(y))


def kendall(x: Array, y: Array) -> float:
    """Tau-b, which allows for ties."""
    return float(stats.kendalltau(x, y).statistic)


@dataclass(frozen=True)
class Compressed:
    """Pearson correlation after each side's low end is flattened by a softplus curve."""

    knee: float = 0.0
    softness: float = 0.5
    anchor: Literal["mean", "median", "raw"] = "mean"

    def __call__(self, x: Array, y: Array) -> float:
        # A knee far above every value flattens a side entirely.
        return agreement(pearson, self.compress(x), self.compress(y))

    def compress(self, values: Array) -> Array:
        return self.softness * np.logaddexp(0, (self._anchored(values) - self.knee) / self.softness)

    def _anchored(self, values: Array) -> Array:
        if self.anchor == "raw":
            return values
        standard = _standardised(values)
        if self.anchor == "mean":
            return standard
        centred = standard - np.median(standard)
        upper_spread = float(np.sqrt(2 * np.mean(np.maximum(centred, 0) ** 2)))
        return centred / (upper_spread or 1.0)


UNCOMPRESSED: dict[str, Metric] = {"pearson": pearson, "spearman": spearman, "kendall": kendall}


def _standardised(values: Array) -> Array:
    # Scaling first keeps the squares of very large or very small values within range.
    scaled: Array = values / np.max(np.abs(values))
    return (scaled - float(scaled.mean())) / float(scaled.std())
