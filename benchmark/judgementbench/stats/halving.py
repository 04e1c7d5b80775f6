"""Sequential halving (Karnin, Koren and Somekh, 2013): the rounds of a race, and who goes on from each."""

from math import ceil, log2, sqrt

import numpy as np

from judgementbench.stats.metrics import Array

MIN_TASKS = 3
FINALISTS = 2


def round_sizes(entries: int, tasks: int) -> list[int]:
    """Returns how many tasks each round takes in, counting the earlier rounds'. The last has all, and two entries.

    They grow geometrically, from fewer the more entries there are: 3, 6, 12 and 24 for 16 entries, and 4, 10 and 24
    for 8.
    """
    halvings = ceil(log2(entries / FINALISTS))
    first = min(tasks, max(MIN_TASKS, tasks / (2 * sqrt(entries))))
    return [*(round(first * (tasks / first) ** (done / halvings)) for done in range(halvings)), tasks]


def going_on(entries: int) -> int:
    """Returns how many of a round's entries are not dropped."""
    return ceil(entries / 2)


def best_first(cells: Array) -> list[int]:
    """Returns the rows of `cells`, of shape (entries, tasks), in order of their mean score.

    An entry with gaps, which are NaN, may have failed on its worst tasks. So it comes after any with fewer.
    """
    gaps, totals = np.isnan(cells).sum(axis=1), np.nansum(cells, axis=1).round(12)
    return sorted(range(len(cells)), key=lambda row: (gaps[row], -totals[row]))
