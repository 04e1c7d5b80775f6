"""Weights that join several scores of each item so as to follow gold, by non-negative least squares."""

import numpy as np
from scipy.optimize import nnls

from judgementbench.stats.metrics import Array, standardised

_RIDGE = 1e-6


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
