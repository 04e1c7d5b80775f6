"""Measures how consistent, discriminating and well calibrated a judge's choices between two items are."""

import numpy as np
from scipy import optimize, special, stats

from judgementbench.stats.metrics import Array

BINS = 10
_MAX_CHANCE = 1 - 1e-4


def cycles(wins: Array) -> tuple[int, int]:
    """Counts the triples that go round in a circle, and those that have all three pairs decided.

    `wins` has shape (items, items), with 1 where the row beat the column. Random choices make a quarter circular.
    """
    decided = wins + wins.T
    return round(np.trace(wins @ wins @ wins) / 3), round(np.trace(decided @ decided @ decided) / 6)


def pairwise_auc(margins: Array, labels: Array) -> float:
    """Returns the area under the ROC curve, with every pair counted both ways round. Arrays have shape (pairs,).

    A margin is positive where the judge favours the pair's first item. A label is 1 where that is the better, else 0.
    """
    towards_better = np.where(labels == 1, margins, -margins)
    ranks, n = stats.rankdata(np.concatenate([towards_better, -towards_better])), len(margins)
    return float((ranks[:n].sum() - n * (n + 1) / 2) / n**2)


def apply_temperature(chances: Array, temperature: float) -> Array:
    """Rescales the chances. A temperature above 1 makes them less sure (Guo et al., 2017)."""
    return np.asarray(special.expit(_logits(chances) / temperature))


def fit_temperature(chances: Array, labels: Array) -> float:
    """Returns the temperature, from 0.01 to 100, under which the labels are most likely."""
    towards_better = np.where(labels == 1, 1, -1) * _logits(chances)
    best = optimize.minimize_scalar(
        lambda log: np.logaddexp(0, -towards_better / np.exp(log)).mean(), bounds=(-4.6, 4.6), method="bounded"
    )
    return float(np.exp(best.x))


def calibration_error(chances: Array, labels: Array) -> float:
    """Returns the mean gap between stated and observed chance, over ten equal bins, with each pair both ways."""
    chances, labels = np.concatenate([chances, 1 - chances]), np.concatenate([labels, 1 - labels])
    bins = np.minimum((chances * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, chances - labels, BINS)).sum() / len(chances))


def _logits(chances: Array) -> Array:
    return np.asarray(special.logit(np.clip(chances, 1 - _MAX_CHANCE, _MAX_CHANCE)))
