"""Every pair of entries compared at once, corrected for the number of pairs (Holm, 1979)."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from judgementbench.stats.intervals import LEVEL, ROUNDING
from judgementbench.stats.metrics import Array


def who_beats(cells: Array) -> NDArray[np.bool_]:
    """Whether entry i is ahead of entry j in a paired t test, as a matrix of shape (entries, entries).

    `cells` has shape (entries, tasks), with NaN for a gap. The chance that any verdict is false is at most 10%.
    """
    first, second = np.triu_indices(len(cells), 1)
    gaps = cells[first] - cells[second]
    shared = (~np.isnan(gaps)).sum(axis=1)
    n = np.maximum(shared, 2)
    mean = np.nansum(gaps, axis=1) / n
    error = np.sqrt(np.nansum((gaps - mean[:, None]) ** 2, axis=1) / (n - 1) / n)
    is_testable = (shared > 1) & (np.abs(mean) > ROUNDING)
    decided = holm(np.where(is_testable, 2 * stats.t.sf(np.abs(mean) / np.maximum(error, ROUNDING**2), n - 1), 1))
    beats = np.zeros((len(cells), len(cells)), bool)
    beats[first, second], beats[second, first] = decided & (mean > 0), decided & (mean < 0)
    return beats


def holm(p_values: Array) -> NDArray[np.bool_]:
    """Which of the tests, of shape (tests,), reject."""
    order = np.argsort(p_values)
    rejected = np.zeros(len(order), bool)
    rejected[order] = np.logical_and.accumulate(p_values[order] * np.arange(len(order), 0, -1) < 1 - LEVEL)
    return rejected
