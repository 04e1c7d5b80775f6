"""Estimates rank correlation with gold that is known only as intervals of ranks, by a censored normal likelihood."""

from math import asin, pi, sqrt

import numpy as np
from scipy import optimize, special, stats

from judgementbench.stats.intervals import LEVEL, Interval
from judgementbench.stats.metrics import Array, is_constant

_MAX_RHO = 1 - 1e-6


def normal_bands(ranks: Array) -> Array:
    """Turns intervals of ranks, 1 being best, into lower and upper normal quantiles. Both have shape (items, 2)."""
    total = max(len(ranks), float(ranks.max()))
    return np.asarray(special.ndtri(1 - np.column_stack([ranks[:, 1], ranks[:, 0] - 1]) / total))


def band_centres(bands: Array) -> Array:
    """Returns the median of each band, which stands in for gold where a single number is needed."""
    return np.asarray(special.ndtri(special.ndtr(bands).mean(axis=1)))


def censored_spearman(bands: Array, scores: Array) -> Interval:
    """Returns Spearman's correlation as it would be with exact ranks, with a profile-likelihood interval."""
    if is_constant(scores):
        return Interval(0.0, None, None)
    normal = special.ndtri((stats.rankdata(scores) - 0.5) / len(scores))

    def deviance(rho: float) -> float:
        ends = (bands - rho * normal[:, None]) / sqrt(1 - rho**2)
        # Far out in the upper tail the mass is lost to rounding, so such a band is mirrored.
        low, high = special.log_ndtr(np.where(ends[:, :1] > 0, -ends[:, ::-1], ends)).T
        return float(-2 * np.sum(high + np.log1p(-np.exp(low - high))))

    best = optimize.minimize_scalar(deviance, bounds=(-_MAX_RHO, _MAX_RHO), method="bounded", options={"xatol": 1e-8})
    limit = best.fun + stats.chi2.ppf(LEVEL, 1)

    def interval_end(bound: float) -> float:
        if deviance(bound) > limit:
            return float(optimize.brentq(lambda rho: deviance(rho) - limit, float(best.x), bound))
        return bound

    low, high = interval_end(-_MAX_RHO), interval_end(_MAX_RHO)
    return Interval(_as_spearman(float(best.x)), _as_spearman(low), _as_spearman(high))


def _as_spearman(rho: float) -> float:
    """Returns Spearman's correlation of two normal variables whose Pearson correlation is `rho`."""
    return 6 / pi * asin(rho / 2)
