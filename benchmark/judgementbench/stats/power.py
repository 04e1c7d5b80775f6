"""The power of the paired t test, if a task's difference has the standard deviation `spread`."""

from bisect import bisect_left
from functools import cache

from scipy import stats
from scipy.optimize import brentq

from judgementbench.stats.intervals import POWER, ROUNDING, critical_t

MAX_TASKS = 100_000


def detectable_gap(tasks: int, spread: float) -> float:
    """The smallest true gap that this many tasks, two or more, would show 80% of the time."""
    return _errors_needed(tasks) * spread / float(tasks**0.5)


def tasks_needed(gap: float, spread: float) -> int | None:
    """The fewest that would show `gap`. None when the spread is 0, or when more than `MAX_TASKS` are needed."""
    if spread < ROUNDING:
        return None
    needed = bisect_left(range(MAX_TASKS + 1), True, lo=2, key=lambda tasks: detectable_gap(tasks, spread) <= abs(gap))
    return needed if needed <= MAX_TASKS else None


@cache
def _errors_needed(tasks: int) -> float:
    """That gap, in standard errors."""
    return float(brentq(lambda errors: stats.nct.sf(critical_t(tasks), tasks - 1, errors) - POWER, 0, 20))
