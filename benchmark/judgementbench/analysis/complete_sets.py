"""For a question that needs every entry on every task: setting aside the entries that would cut the tasks short."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from judgementbench.analysis.entry_sets import under_common_scaffold
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry
from judgementbench.stats.ranks import most_complete


@dataclass(frozen=True)
class CompleteSet:
    entries: Sequence[Entry]
    set_aside: Mapping[Entry, int]
    """Each with the number of tasks that it has."""
    remarks: Sequence[str]
    """Sentences that name what is missing."""


def complete_models(results: Results, entries: Iterable[Entry]) -> CompleteSet:
    """One entry for each model, under the scaffold that most of them share."""
    return complete_set(results, [[entry] for entry in under_common_scaffold(results, entries)], least=2)


def complete_set(results: Results, groups: Sequence[Sequence[Entry]], least: int) -> CompleteSet:
    """The groups that lack no task which another has. A group, such as a model's two scaffolds, is never split.

    If that leaves fewer than `least`, or under a quarter, the most complete stay, with the tasks that they share.
    """
    entries = [entry for group in groups for entry in group]
    is_scored = ~np.isnan(results.cells(entries))
    is_scored = is_scored[:, is_scored.any(axis=0)]
    present, total = dict(zip(entries, is_scored, strict=True)), is_scored.shape[1]
    has_task = np.array([np.all([present[entry] for entry in group], axis=0) for group in groups], bool)
    is_kept, shared = most_complete(has_task.reshape(len(groups), total), least)
    kept = [entry for group in compress(groups, is_kept) for entry in group]
    counts = {entry: int(row.sum()) for entry, row in present.items()}
    set_aside = {entry: count for entry, count in counts.items() if entry not in kept and count < total}
    remarks = []
    if set_aside:
        names = [f"{results.name_of(entry)} ({count} of {total} tasks)" for entry, count in set_aside.items()]
        remarks.append(f"Set aside as incomplete: {listed(names)}.")
    if left_out := total - int(shared.sum()):
        lacking = [results.name_of(entry) for entry in kept if counts[entry] < total]
        remarks.append(f"Left out: {counted(left_out, 'task')} missing for {listed(lacking)}.")
    return CompleteSet(kept, set_aside, remarks)
