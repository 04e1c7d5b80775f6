"""Fits regressions against gold: a feature's effect on a judge's scores, and the weights that join several scores.

Plain regression on noisy gold leaves some quality unexplained, and credits it to any feature that goes with
quality. Taking gold's noise out of its variance removes that bias (Fuller, 1987).
"""

import numpy as np
from scipy import special
from scipy.optimize import nnls

from judgementbench.stats.metrics import Array, standardised

_ROUNDING = 1e-9

_RIDGE = 1e-6


def effect_moments(scores: Array, feature: Array, gold: Array, gold_noise: Array) -> Array:
    """Returns what `effect` needs of one task, of shape (6,). `gold_noise` is each gold value's error variance."""
    y, q, f = standardised(scores), standardised(gold), feature - feature.mean()
    return np.array([q @ q - gold_noise.sum() / (gold.var() or np.inf), q @ f, f @ f, q @ y, f @ y, y @ y])


def effect(moments: Array) -> float:
    """Returns a feature's effect, in standard deviations of the scores for each unit. `moments` is (tasks, 6).

    NaN if the feature never varies apart from quality, or gold is all noise.
    """
    qq, qf, ff, qy, fy, _ = moments.sum(axis=0)
    determinant = qq * ff - qf**2
    return float((qq * fy - qf * qy) / determinant) if determinant > _ROUNDING else np.nan


def effect_if_gold_is_noisiest(moments: Array) -> float:
    """Returns the effect if all disagreement were gold's error. The truth lies between this and `effect`."""
    _, qf, ff, qy, fy, yy = moments.sum(axis=0)
    determinant = qy * ff - qf * fy
    return float((qy * fy - qf * yy) / determinant) if determinant > _ROUNDING else np.nan


def without_floor_or_top(scores: Array) -> Array:
    """Returns `scores`, of shape (items,), as a scale with neither a floor nor a top would have them."""
    return -without_floor(-without_floor(scores))


def without_floor(scores: Array) -> Array:
    """Returns `scores`, of shape (items,), with those tied for lowest put where a scale with no floor would put them.

    A floor bends the scale, so that a feature of good items seems to earn more than their quality. The tied scores
    take the mean of the normal tail that fits the rest, by regression on order statistics (Helsel, 2012).
    """
    ordered = np.sort(scores)
    tied = int(np.sum(ordered == ordered[0]))
    if tied < 2 or len(np.unique(ordered[tied:])) < 2:
        return scores
    normal = special.ndtri((np.arange(len(scores)) + 0.5) / len(scores))
    slope, level = np.polyfit(normal[tied:], ordered[tied:], 1)
    return np.where(scores == ordered[0], min(ordered[0], level + slope * normal[:tied].mean()), scores)


def noise_of_means(grades: Array) -> Array:
    """Returns the error variance of each item's mean, from `grades` of shape (raters, items). One rater gives 0."""
    graded = ~np.isnan(grades)
    counts = graded.sum(axis=0)
    if not (shared := counts > 1).any():
        return np.zeros(grades.shape[1])
    centred = grades - np.nansum(grades, axis=1, keepdims=True) / np.maximum(graded.sum(axis=1, keepdims=True), 1)
    within = np.nanvar(centred[:, shared], axis=0, ddof=1).mean()
    return np.asarray(within * (counts > 0) / np.maximum(counts, 1))


def moments(parts: Array, gold: Array) -> Array:
    """Returns what `fit_weights` needs of one task. From shape (parts, items), it gives (parts, parts + 1)."""
    centred = parts - parts.mean(axis=1, keepdims=True)
    return np.asarray(centred @ np.vstack([centred, standardised(gold)]).T / len(gold))


def fit_weights(summed_moments: Array) -> Array:
    """Fits weights that sum to 1, by non-negative least squares. They are equal if no part follows gold at all."""
    gram, target = summed_moments[:, :-1], summed_moments[:, -1]
    root = np.linalg.cholesky(gram + _RIDGE * (np.trace(gram) or 1) * np.eye(len(gram)))
    weights = nnls(root.T, np.linalg.solve(root, target))[0]
    return np.asarray(weights / weights.sum()) if weights.sum() > 1e-9 else np.full(len(gram), 1 / len(gram))
