"""Works out the power of the paired t test, and how it depends on a task's items and raters.

`spread` is the standard deviation of a difference on one task. Its square is modelled as `a + c / items`.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from math import copysign, exp, log, sqrt

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from judgementbench.stats.intervals import POWER, ROUNDING, Interval, Measurement, critical_t, leave_one_out
from judgementbench.stats.metrics import Array, agreement, pearson

MAX_TASKS = 100_000

MIN_TASKS = 4


def detectable_gap(tasks: int, spread: float) -> float:
    """Returns the smallest true gap that this many tasks, two or more, would show 80% of the time."""
    return _errors_needed(tasks) * spread / float(tasks**0.5)


def tasks_needed(gap: float, spread: float) -> int | None:
    """Returns the fewest tasks that would show `gap`, or None if the spread is 0 or `MAX_TASKS` are too few."""
    if spread < ROUNDING:
        return None
    needed = bisect_left(range(MAX_TASKS + 1), True, lo=2, key=lambda tasks: detectable_gap(tasks, spread) <= abs(gap))
    return needed if needed <= MAX_TASKS else None


@cache
def _errors_needed(tasks: int) -> float:
    """Returns the detectable gap, in standard errors."""
    return float(brentq(lambda errors: stats.nct.sf(critical_t(tasks), tasks - 1, errors) - POWER, 0, 20))


@dataclass(frozen=True)
class NoiseModel:
    log_variance: Interval
    """Of the difference between two entries on one task, as the tasks are now."""
    share_from_items: Interval | None = None
    """The part of that variance which is `c / items`. The rest, `a`, would stay with endless items."""
    error_correlation: float = 0
    """Between the errors of those two estimates."""

    @classmethod
    def fit(cls, gaps: Array, cells: Array, halves: Array) -> "NoiseModel":
        """Fits the model, with jackknife intervals. It needs four tasks, and gaps that vary with any one left out.

        `gaps` has shape (tasks, pairs), and gives the variance. `cells`, of shape (tasks, entries), and `halves`, of
        shape (tasks, splits, 2, entries), give the items' share, if four tasks have halves that are not NaN. Those are
        the scores on two disjoint halves of a task's items. Their residuals share only `a`, which is their covariance.
        """
        log_variances = leave_one_out(_log_variance, gaps)
        log_variance = Measurement.from_replicates(_log_variance(gaps), log_variances).interval()
        if (~np.isnan(halves[:, 0, 0, 0])).sum() < MIN_TASKS:
            return cls(log_variance)
        shares = leave_one_out(_share_from_items, cells, halves)
        share = Measurement.from_replicates(_share_from_items(cells, halves), shares).interval()
        return cls(
            log_variance, Interval(*np.clip(_ends(share), 0, 1).tolist()), agreement(pearson, log_variances, shares)
        )

    def spread(self, item_noise: float = 1) -> Interval:
        """Returns a difference's standard deviation, if the variance from items were `item_noise` times what it is."""
        shares = _ends(self.share_from_items or Interval(0))
        log_factor, *log_ends = (log(1 - share + share * item_noise) for share in shares)
        log_variance, low, _ = _ends(self.log_variance)
        own, correlation = log_variance - low, self.error_correlation * copysign(1, item_noise - 1)
        # The share's interval is cut at 0 and 1, so each side of it adds a margin of its own.
        margins = (abs(end - log_factor) for end in sorted(log_ends))
        below, above = (sqrt(abs(own**2 + added**2 + 2 * correlation * own * added)) for added in margins)
        return Interval(*(exp((log_variance + log_factor + step) / 2) for step in (0, -below, above)))


def pair_variance(cells: Array) -> float:
    """Returns the variance over tasks of two entries' difference, averaged over pairs. Shape (tasks, entries)."""
    return _pair_covariance(cells, cells)


def item_noise_with_better_gold(widening: float, score: float, between_judges: float) -> float:
    """Returns the factor on the variance from items, in today's units, if every score grew `widening` times.

    More raters do that. It widens true gaps, and also shrinks the variance of a difference between two correlations
    that share a variable, which is in proportion to `2 − score² · (3 − between_judges)` (Pearson and Filon, 1898).
    """

    def variance(correlation: float) -> float:
        # Two judges cannot both agree with gold more than their agreement with each other allows.
        return max(2 - min(correlation**2, (1 + between_judges) / 2) * (3 - between_judges), 1e-9)

    return variance(widening * score) / variance(score) / widening**2


def _log_variance(gaps: Array) -> float:
    return log(gaps.var(axis=0, ddof=1).mean())


def _share_from_items(cells: Array, halves: Array) -> float:
    halves = halves[~np.isnan(halves[:, 0, 0, 0])]
    return 1 - _pair_covariance(halves[:, :, 0], halves[:, :, 1]) / max(pair_variance(cells), ROUNDING)


def _pair_covariance(first: Array, second: Array) -> float:
    """Returns the covariance of paired differences. Both are (tasks, ..., entries), averaged over the middle."""
    tasks, entries = len(first), first.shape[-1]
    products = _residuals(first) * _residuals(second)
    return float(2 * products.sum(axis=(0, -1)).mean() / ((tasks - 1) * (entries - 1)))


def _residuals(cells: Array) -> Array:
    within_task = cells - cells.mean(axis=-1, keepdims=True)
    return np.asarray(within_task - within_task.mean(axis=0))


def _ends(interval: Interval) -> list[float]:
    return [interval.value if end is None else end for end in (interval.value, interval.low, interval.high)]
