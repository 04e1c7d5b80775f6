"""How the variance of a paired difference on one task depends on its items and raters: `a + c / items`."""

from dataclasses import dataclass
from math import copysign, exp, log, sqrt

import numpy as np

from judgementbench.stats.intervals import Interval, Measurement
from judgementbench.stats.metrics import Array, agreement, pearson


@dataclass(frozen=True)
class NoiseModel:
    log_variance: Interval
    """Of the difference between two entries on one task, as the tasks are now."""
    share_from_items: Interval
    """The part of that variance which is `c / items`. The rest, `a`, would stay with endless items."""
    error_correlation: float
    """Between the errors of those two estimates."""

    @classmethod
    def fit(cls, cells: Array, halves: Array) -> "NoiseModel":
        """With jackknife intervals. It takes four tasks, and some variance with any one of them left out.

        `cells` has shape (tasks, entries). `halves` has shape (tasks, splits, 2, entries), and holds the scores on
        two disjoint halves of each task's items. Their residuals share only `a`, so that is their covariance.
        """
        whole = _log_variance_and_share(cells, halves)
        parts = [
            _log_variance_and_share(np.delete(cells, task, axis=0), np.delete(halves, task, axis=0))
            for task in range(len(cells))
        ]
        replicates = np.array(parts).T
        log_variance, share = map(Measurement.interval, map(Measurement.from_replicates, whole, replicates))
        return cls(log_variance, Interval(*np.clip(_ends(share), 0, 1).tolist()), agreement(pearson, *replicates))

    def spread(self, item_noise: float = 1) -> Interval:
        """A difference's standard deviation, if the variance from items were `item_noise` times what it is."""
        log_factor, *log_ends = (log(1 - share + share * item_noise) for share in _ends(self.share_from_items))
        log_variance, low, _ = _ends(self.log_variance)
        own, correlation = log_variance - low, self.error_correlation * copysign(1, item_noise - 1)
        # The share's interval is cut at 0 and 1, so each side of it adds a margin of its own.
        margins = (abs(end - log_factor) for end in sorted(log_ends))
        below, above = (sqrt(abs(own**2 + added**2 + 2 * correlation * own * added)) for added in margins)
        return Interval(*(exp((log_variance + log_factor + step) / 2) for step in (0, -below, above)))


def pair_variance(cells: Array) -> float:
    """The variance over tasks of the difference between two entries, averaged over pairs. Shape (tasks, entries)."""
    return _pair_covariance(cells, cells)


def item_noise_with_better_gold(widening: float, score: float, between_judges: float) -> float:
    """The factor on the variance from items, in today's units of score, if every score grew `widening` times.

    More raters do that. It widens true gaps, and also shrinks the variance of a difference between two correlations
    that share a variable, which is in proportion to `2 − score² · (3 − between_judges)` (Pearson and Filon, 1898).
    """

    def variance(correlation: float) -> float:
        # Two judges cannot both agree with gold more than their agreement with each other allows.
        return max(2 - min(correlation**2, (1 + between_judges) / 2) * (3 - between_judges), 1e-9)

    return variance(widening * score) / variance(score) / widening**2


def _log_variance_and_share(cells: Array, halves: Array) -> tuple[float, float]:
    variance = pair_variance(cells)
    return log(variance), 1 - _pair_covariance(halves[:, :, 0], halves[:, :, 1]) / variance


def _pair_covariance(first: Array, second: Array) -> float:
    """Both have shape (tasks, ..., entries), and any axes between are averaged over."""
    tasks, entries = len(first), first.shape[-1]
    products = _residuals(first) * _residuals(second)
    return float(2 * products.sum(axis=(0, -1)).mean() / ((tasks - 1) * (entries - 1)))


def _residuals(cells: Array) -> Array:
    within_task = cells - cells.mean(axis=-1, keepdims=True)
    return np.asarray(within_task - within_task.mean(axis=0))


def _ends(interval: Interval) -> list[float]:
    return [interval.value if end is None else end for end in (interval.value, interval.low, interval.high)]
