"""Each entry's own 90% range of ranks: the marginal rank sets of Mogstad, Romano, Shaikh and Wilhelm (2024)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from judgementbench.stats.intervals import LEVEL, ROUNDING
from judgementbench.stats.metrics import Array


@dataclass(frozen=True)
class RankRange:
    low: int
    high: int
    """1 is the best rank."""

    def __str__(self) -> str:
        return str(self.low) if self.low == self.high else f"{self.low}–{self.high}"

    @property
    def may_be_best(self) -> bool:
        return self.low == 1


@dataclass(frozen=True)
class Ranks:
    ranges: list[RankRange]
    winner: int | None
    """The entry that is ahead of every other, if there is one and it has a rival."""
    is_ahead: NDArray[np.bool_]
    """Shape (entries, entries): whether both entries' ranges rest on the row being ahead of the column."""


def ranks(gaps: Array) -> Ranks:
    """`gaps` has shape (entries, entries, tasks): the row's score minus the column's, or NaN if either is missing."""
    count = len(gaps)
    signs, p_values = paired_tests(gaps)
    decided = np.zeros((count, count), bool)
    for entry in range(count):
        rivals = np.arange(count) != entry
        decided[entry, rivals] = holm(p_values[entry, rivals])
    beats, is_beaten = decided & (signs > 0), decided & (signs < 0)
    low, high, is_ahead = 1 + is_beaten.sum(axis=1), count - beats.sum(axis=1), beats & is_beaten.T
    # A claim to be ahead of all fails if any one test does, so those tests need no correction.
    wins = (signs > 0) & (p_values < 1 - LEVEL)
    winner = next((entry for entry in range(count) if count > 1 and wins[entry].sum() == count - 1), None)
    if winner is not None:
        low[wins[winner]] = np.maximum(low[wins[winner]], 2)
        high[winner], is_ahead[winner] = 1, wins[winner]
    return Ranks(list(map(RankRange, low.tolist(), high.tolist())), winner, is_ahead)


def paired_tests(gaps: Array) -> tuple[Array, Array]:
    """The sign of the mean over the last axis, and its two-sided t test's p value, which is 1 for under two tasks."""
    shared = (~np.isnan(gaps)).sum(axis=-1)
    n = np.maximum(shared, 2)
    mean = np.nansum(gaps, axis=-1) / n
    error = np.sqrt(np.nansum((gaps - mean[..., None]) ** 2, axis=-1) / (n - 1) / n)
    is_testable = (shared > 1) & (np.abs(mean) > ROUNDING)
    p_values = 2 * stats.t.sf(np.abs(mean) / np.maximum(error, ROUNDING**2), n - 1)
    return np.where(is_testable, np.sign(mean), 0), np.where(is_testable, p_values, 1)


def holm(p_values: Array) -> NDArray[np.bool_]:
    """Which of the tests, of shape (tests,), reject. The chance of any false rejection is 10% at most (Holm, 1979)."""
    order = np.argsort(p_values)
    rejected = np.zeros(len(order), bool)
    rejected[order] = np.logical_and.accumulate(p_values[order] * np.arange(len(order), 0, -1) < 1 - LEVEL)
    return rejected
