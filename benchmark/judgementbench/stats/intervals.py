"""Takes Student t intervals over tasks: for a mean, a paired gap, or any weighted sum of entries' scores."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from scipy import stats

from judgementbench.stats.metrics import Array

LEVEL = 0.90
POWER = 0.80
ROUNDING = 1e-12

ComparisonVerdict = Literal["a ahead", "b ahead", "too close to call"]


@dataclass(frozen=True)
class Interval:
    """A value with its 90% interval, which a single task does not give."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def sign(self) -> int:
        """1 or −1 if the whole interval lies on that side of zero, else 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > ROUNDING) - (self.high < -ROUNDING)

    @property
    def reversed(self) -> "Interval":
        """The interval of the value's negative."""
        if self.low is None or self.high is None:
            return Interval(-self.value)
        return Interval(-self.value, -self.high, -self.low)

    def within(self, least: float, most: float) -> "Interval":
        """Returns the interval cut to the values that are possible, though never past its own value."""
        if self.low is None or self.high is None:
            return self
        return Interval(self.value, max(self.low, min(least, self.value)), min(self.high, max(most, self.value)))


@dataclass(frozen=True)
class CorrectedTest:
    """One of several tests. Its interval is always the plain one, and the correction decides only its sign."""

    interval: Interval
    sign: int
    """1 or −1 if the value differs from zero after correction, else 0."""
    detectable: float | None = None
    """The smallest true value that would get a sign 80% of the time."""

    @property
    def reversed(self) -> "CorrectedTest":
        return CorrectedTest(self.interval.reversed, -self.sign, self.detectable)

    def as_json(self) -> dict[str, Any]:
        return asdict(self.interval) | {"is_clear": bool(self.sign), "detectable": self.detectable}


@dataclass(frozen=True)
class Measurement:
    """A value with its standard error over tasks, from which an interval at any level follows."""

    value: float
    error: float
    tasks: int

    @classmethod
    def mean_of(cls, values: Array) -> "Measurement":
        """Measures the mean of `values`, of shape (tasks,)."""
        n = len(values)
        return cls(float(values.mean()), float(values.std(ddof=1)) / n**0.5 if n > 1 else np.inf, n)

    @classmethod
    def jackknife(cls, statistic: Callable[[Array], float], by_task: Array) -> "Measurement":
        """Measures a statistic that is no plain mean. `by_task` has shape (tasks, ...), with two tasks or more."""
        return cls.from_replicates(statistic(by_task), leave_one_out(statistic, by_task))

    @classmethod
    def from_replicates(cls, value: float, replicates: Array) -> "Measurement":
        """Measures a value from its `replicates`, of shape (tasks,), each of which leaves out one task."""
        return cls(value, float(jackknife_error(replicates)), len(replicates))

    def interval(self, among: int = 1) -> Interval:
        """Returns the interval, widened by Bonferroni's rule so that `among` of them all hold 90% of the time."""
        if self.tasks < 2 or not np.isfinite(self.error):
            return Interval(self.value)
        margin = critical_t(self.tasks, among) * self.error
        return Interval(self.value, self.value - margin, self.value + margin)

    def test(self, among: int = 1) -> CorrectedTest:
        """Tests the sign, so that the chance that any of `among` such tests gives a false one is 10% at most."""
        interval = self.interval()
        detectable = None if interval.low is None else self.detectable(among)
        return CorrectedTest(interval, self.interval(among).sign, detectable)

    def test_as_best_of(self, entries: int) -> CorrectedTest:
        """Tests an entry's lead. Being the best of many can only lift it, so a lead is corrected and a loss is not."""
        return self.test(entries if self.value > 0 else 1)

    def detectable(self, among: int = 1) -> float:
        """Returns the smallest true value that the interval would tell from zero 80% of the time."""
        return (critical_t(self.tasks, among) + float(stats.t.ppf(POWER, self.tasks - 1))) * self.error


def leave_one_out(statistic: Callable[..., float], *tables: Array) -> Array:
    """Returns the statistic with each task left out in turn. Tasks lie along each table's first axis."""
    parts = ([np.delete(table, task, axis=0) for table in tables] for task in range(len(tables[0])))
    return np.array([statistic(*part) for part in parts])


def jackknife_error(replicates: Array) -> Array:
    """Returns the standard error (Tukey, 1958) from a statistic with each group left out, along the first axis."""
    return np.asarray(replicates.std(axis=0) * (len(replicates) - 1) ** 0.5)


def mean_interval(values: Array, among: int = 1) -> Interval:
    """Returns the mean of `values`, of shape (tasks,)."""
    return Measurement.mean_of(values).interval(among)


def verdict(difference: Interval) -> ComparisonVerdict:
    """Returns what the interval on the paired differences a − b supports."""
    return "too close to call" if not difference.sign else "a ahead" if difference.sign > 0 else "b ahead"


@lru_cache(maxsize=1024)
def critical_t(n: int, among: int = 1) -> float:
    return float(stats.t.isf((1 - LEVEL) / (2 * among), n - 1))


def slope_weights(positions: Array) -> Array:
    """Returns the weights, of shape (points,), that give the least-squares slope against `positions`."""
    centred = positions - positions.mean()
    return np.asarray(centred / (centred @ centred))


def pseudo_values(cells: Array) -> Array:
    """Fills the gaps in `cells`, of shape (entries, tasks), so that a t interval over tasks can be taken on a sum.

    Each row keeps its mean, and that mean keeps the standard error that it has over the row's own tasks.
    """
    means, counts = np.nanmean(cells, axis=1, keepdims=True), (~np.isnan(cells)).sum(axis=1, keepdims=True)
    tasks = cells.shape[1]
    scale = np.sqrt(tasks * max(tasks - 1, 1) / (counts * np.maximum(counts - 1, 1)))
    return np.asarray(means + scale * np.nan_to_num(cells - means))


def effective_tasks(gaps: Array) -> int:
    """Returns one more than the degrees of freedom of the mean of the rows' means (Satterthwaite, 1946).

    `gaps` has shape (rows, tasks), with NaN for a missing one. A row with a single task allows no interval.
    """
    counts = (~np.isnan(gaps)).sum(axis=1)
    if counts.min() < 2:
        return 1
    variances = np.nanvar(gaps, axis=1, ddof=1) / counts
    if counts.min() == gaps.shape[1] or not variances.any():
        return int(counts.min())
    return min(1 + int(variances.sum() ** 2 / (variances**2 / (counts - 1)).sum() + 1e-9), gaps.shape[1])


def contrast_bounds(weights: Array, cells: Array) -> tuple[float, float]:
    """Returns the least and the greatest that the sum's mean could be, with each missing score from −1 to 1."""
    centre = float(weights @ np.nan_to_num(cells).mean(axis=1))
    margin = float(np.abs(weights) @ np.isnan(cells).mean(axis=1))
    return centre - margin, centre + margin
