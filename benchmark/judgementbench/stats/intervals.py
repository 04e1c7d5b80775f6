"""Student t intervals over tasks, and the paired comparison built on them."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Literal

from scipy import stats

from judgementbench.stats.metrics import Array

LEVEL = 0.90
POWER = 0.80
MAX_TASKS = 100_000
_ROUNDING = 1e-12

Verdict = Literal["a ahead", "b ahead", "too close to call"]


@dataclass(frozen=True)
class Estimate:
    """A mean with its 90% interval, which a single value does not have."""

    value: float
    low: float | None
    high: float | None


def mean_interval(values: Array, level: float = LEVEL) -> Estimate:
    """The mean of `values`, of shape (tasks,)."""
    mean, n = float(values.mean()), len(values)
    if n < 2:
        return Estimate(mean, None, None)
    margin = _critical_t(n, level) * float(values.std(ddof=1)) / n**0.5
    return Estimate(mean, mean - margin, mean + margin)


def verdict(difference: Estimate) -> Verdict:
    """What the interval on the paired differences a − b supports."""
    if difference.low is not None and difference.low > _ROUNDING:
        return "a ahead"
    if difference.high is not None and difference.high < -_ROUNDING:
        return "b ahead"
    return "too close to call"


def tasks_needed(differences: Array) -> int | None:
    """The tasks that would show a gap like that in `differences`, of shape (tasks,), 80% of the time.

    None when their spread is unknown, or when no number of tasks up to `MAX_TASKS` would do.
    """
    spread = float(differences.std(ddof=1)) if len(differences) > 1 else 0.0
    if spread < _ROUNDING:
        return None
    effect = abs(float(differences.mean())) / spread

    def is_enough(n: int) -> bool:
        return bool(stats.nct.sf(_critical_t(n), n - 1, min(effect * n**0.5, 30)) >= POWER)

    needed = bisect_left(range(MAX_TASKS + 1), True, lo=2, key=is_enough)
    return needed if needed <= MAX_TASKS else None


def _critical_t(n: int, level: float = LEVEL) -> float:
    return float(stats.t.ppf((1 + level) / 2, n - 1))
