"""A feature's effect on a judge's scores with quality held fixed, where gold measures quality with noise.

Plain regression on noisy gold leaves some quality unexplained, and credits it to any feature that goes with
quality. Taking gold's noise out of its variance removes that bias (Fuller, 1987).

Weights that join several scores of each item so as to follow gold, by non-negative least squares.
"""

import numpy as np
from scipy import special
from scipy.optimize import nnls

from judgementbench.stats.metrics import Array, standardised

_ROUNDING = 1e-9

_RIDGE = 1e-6


def effect_moments(scores: Array, feature: Array, gold: Array, gold_noise: Array) -> Array:
    """What `effect` needs of one task, of shape (6,). `gold_noise` is the variance of each gold value's error."""
    y, q, f = standardised(scores), standardised(gold), feature - feature.mean()
    return np.array([q @ q - gold_noise.sum() / (gold.var() or np.inf), q @ f, f @ f, q @ y, f @ y, y @ y])


def effect(moments: Array) -> float:
    """In standard deviations of the scores for each unit of the feature. `moments` has shape (tasks, 6).

    NaN if the feature never varies apart from quality, or gold is all noise.
    """
    qq, qf, ff, qy, fy, _ = moments.sum(axis=0)
    determinant = qq * ff - qf**2
    return float((qq * fy - qf * qy) / determinant) if determinant > _ROUNDING else np.nan


def effect_if_gold_is_noisiest(moments: Array) -> float:
    """As `effect`, if all disagreement were gold's error. With gold's noise unknown, the truth lies between the two."""
    _, qf, ff, qy, fy, yy = moments.sum(axis=0)
    determinant = qy * ff - qf * fy
    return float((qy * fy - qf * yy) / determinant) if determinant > _ROUNDING else np.nan


def without_floor_or_top(scores: Array) -> Array:
    """`scores`, of shape (items,), as a scale with neither a floor nor a top would have them."""
    return -without_floor(-without_floor(scores))


def without_floor(scores: Array) -> Array:
    """`scores`, of shape (items,), with those tied for lowest put where a scale with no floor would put them.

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
    """The error variance of each item's mean grade, from `grades` of shape (raters, items). 0 with one rater."""
    graded = ~np.isnan(grades)
    counts = graded.sum(axis=0)
    if not (shared := counts > 1).any():
        return np.zeros(grades.shape[1])
    centred = grades - np.nansum(grades, axis=1, keepdims=True) / np.maximum(graded.sum(axis=1, keepdims=True), 1)
    within = np.nanvar(centred[:, shared], axis=0, ddof=1).mean()
    return np.asarray(within * (counts > 0) / np.maximum(counts, 1))


def moments(parts: Array, gold: Array) -> Array:
    """All that a fit needs of one task. `parts` has shape (parts, items); the result, (parts, parts + 1)."""
    centred = parts - parts.mean(axis=1, keepdims=True)
    return np.asarray(centred @ np.vstack([centred, standardised(gold)]).T / len(gold))


def fit_weights(summed_moments: Array) -> Array:
    """Weights of shape (parts,) that sum to 1. They are equal if no part follows gold at all."""
    gram, target = summed_moments[:, :-1], summed_moments[:, -1]
    root = np.linalg.cholesky(gram + _RIDGE * (np.trace(gram) or 1) * np.eye(len(gram)))
    weights = nnls(root.T, np.linalg.solve(root, target))[0]
    return np.asarray(weights / weights.sum()) if weights.sum() > 1e-9 else np.full(len(gram), 1 / len(gram))
