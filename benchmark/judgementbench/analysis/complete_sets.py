"""For a question that needs every entry on every task: setting aside the entries that would cut the tasks short."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from judgementbench.analysis.entry_sets import under_common_scaffold
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry

_LEAST_SHARE_KEPT = 0.25


@dataclass(frozen=True)
class CompleteSet:
    entries: Sequence[Entry]
    set_aside: Mapping[Entry, int]
    """Each with the number of tasks that it has."""
    remark: str
    """Sentences to append to an answer, which name what was left out. Empty if nothing was."""


def complete_models(results: Results, entries: Iterable[Entry], tasks: Sequence[str]) -> CompleteSet:
    """One entry for each model, under the scaffold that most of them share."""
    return complete_set(results, [[entry] for entry in under_common_scaffold(results, entries)], tasks, least=2)


def complete_set(results: Results, groups: Sequence[Sequence[Entry]], tasks: Sequence[str], least: int) -> CompleteSet:
    """The groups that have all of `tasks`. A group, such as one model's two scaffolds, stays or goes whole.

    If that leaves fewer than `least`, or under a quarter, the most complete stay, with the tasks that they share.
    """
    entries = [entry for group in groups for entry in group]
    present = dict(zip(entries, ~np.isnan(results.on_tasks(tasks).cells(entries)), strict=True))
    has_task = [np.all([present[entry] for entry in group], axis=0) for group in groups]
    least_kept = max(least, ceil(_LEAST_SHARE_KEPT * len(groups)))
    shared = np.ones(len(tasks), bool)
    for row in sorted(has_task, key=np.count_nonzero, reverse=True)[:least_kept]:
        shared &= row
    kept = [entry for group, row in zip(groups, has_task, strict=True) if np.all(row >= shared) for entry in group]
    counts = {entry: int(row.sum()) for entry, row in present.items()}
    set_aside = {entry: count for entry, count in counts.items() if entry not in kept and count < len(tasks)}

    def name(entry: Entry) -> str:
        return results.cards[entry.model].with_scaffold(entry.scaffold)

    remark = ""
    if set_aside:
        names = [f"{name(entry)} ({count} of {len(tasks)} tasks)" for entry, count in set_aside.items()]
        remark += f" Set aside as incomplete: {listed(names)}."
    if left_out := len(tasks) - int(shared.sum()):
        lacking = [name(entry) for entry in kept if counts[entry] < len(tasks)]
        remark += f" Left out: {counted(left_out, 'task')} missing for {listed(lacking)}."
    return CompleteSet(kept, set_aside, remark)
