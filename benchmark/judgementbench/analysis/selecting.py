"""Picking the preferred entry, with a score that the picking has not biased."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from judgementbench.analysis.leaderboard import leaderboard
from judgementbench.analysis.results import Results
from judgementbench.core.errors import InputError
from judgementbench.core.records import Entry
from judgementbench.core.result import JSON_AS_TEXT
from judgementbench.stats.intervals import Interval, mean_interval


@dataclass(frozen=True)
class SelectedEntry:
    entry: Entry = field(metadata=JSON_AS_TEXT)
    candidates: int
    tasks: int
    in_sample: Interval
    """Its lower end allows for the entry having been picked as the best."""
    out_of_sample: float
    """Each task scored by the entry that is best on the other tasks. The picks overlap, so it has no interval."""
    picks: Mapping[str, int]
    """How often each entry was that one."""
    holdout: Interval | None = None
    holdout_tasks: int = 0


def select(dev: Results, models: Collection[str] = (), holdout: Results | None = None) -> SelectedEntry:
    """Among the ranked entries, or those of `models`, on the dev tasks that all of them have."""
    entries = sorted(row.entry for row in leaderboard(dev).model_rows if not models or row.entry.model in models)
    if unknown := set(models) - {entry.model for entry in entries}:
        raise InputError(
            f"{min(unknown)} has no ranked entry. Name a model without its scaffold. See `jb leaderboard`."
        )
    cells = dev.cells(entries)
    cells = cells[:, ~np.isnan(cells).any(axis=0)]
    if not entries or cells.shape[1] < 2:
        raise InputError("Selecting needs entries that all have scores on two dev tasks or more. See `jb status`.")
    # For each task, the entry that is best on the other tasks.
    picks = (cells.sum(axis=1, keepdims=True) - cells).argmax(axis=0)
    best_index = int(cells.mean(axis=1).argmax())
    best, best_scores = entries[best_index], cells[best_index]
    held_out = holdout.cells([best])[0] if holdout else np.array([])
    held_out = held_out[~np.isnan(held_out)]
    return SelectedEntry(
        best,
        len(entries),
        cells.shape[1],
        replace(mean_interval(best_scores), low=mean_interval(best_scores, len(entries)).low),
        float(cells[picks, np.arange(len(picks))].mean()),
        dict(Counter(str(entries[pick]) for pick in picks).most_common()),
        mean_interval(held_out) if held_out.size else None,
        held_out.size,
    )
