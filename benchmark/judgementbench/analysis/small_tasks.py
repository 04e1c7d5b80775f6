"""Noticing when one small task supplies much of the noise. Every task weighs the same, however few its items."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, percent
from judgementbench.stats.metrics import Array

_MIN_SHARE = 0.1


def small_task_remark(results: Results, tasks: Sequence[str], residuals: Array) -> str | None:
    """`residuals` has shape (entries, tasks), with NaN for a gap.

    Some task always has the largest share by luck. So this takes one with under half the usual items, and at least
    twice an even share.
    """
    squares = np.nansum(residuals**2, axis=0)
    if not squares.any():
        return None
    shares = dict(zip(tasks, (squares / squares.sum()).tolist(), strict=True))
    usual = median(results.item_counts[task] for task in tasks)
    small = [task for task in tasks if 2 * results.item_counts[task] < usual]
    task = max(small, key=shares.__getitem__, default=None)
    if task is None or shares[task] < max(_MIN_SHARE, 2 / len(tasks)):
        return None
    return (
        f'One task, "{task}", has only {counted(results.item_counts[task], "item")}, and supplies '
        f"{percent(shares[task])} of the variance behind the intervals."
    )
