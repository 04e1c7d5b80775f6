"""Chooses the entries that a question is asked of: those that a user names, or a set with no missing tasks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry
from judgementbench.scoring.results import Results
from judgementbench.stats.standings import most_complete

_MIN_TASKS = 3


@dataclass(frozen=True)
class CompleteSet:
    entries: Sequence[Entry]
    set_aside: Mapping[Entry, int]
    """The entries that lack tasks, each with the number of tasks that it has."""
    remarks: Sequence[str]
    """Sentences that name what is missing."""


def find_entry(results: Results, name: str) -> Entry:
    """Returns the entry written `MODEL@SCAFFOLD`. A model's name will do if the model has only one entry."""
    matches = _matches(results, name)
    if len(matches) > 1:
        raise InputError(f'"{name}" could be {" or ".join(map(str, matches))}. Say which.')
    if not matches:
        names = map(str, results.entries)
        raise InputError(f'There is no entry "{name}".{suggestion(name, names)} See `jb leaderboard`.')
    return matches[0]


def is_scaffold(results: Results, name: str) -> bool:
    """Says whether a name means a scaffold. A model of the same name comes first."""
    return not _matches(results, name) and any(entry.scaffold == name for entry in results.entries)


def check_scaffold(results: Results, name: str) -> None:
    scaffolds = {entry.scaffold for entry in results.entries}
    if name not in scaffolds:
        raise InputError(f'No entry uses the scaffold "{name}".{suggestion(name, scaffolds)} See `jb status`.')


def two_scaffolds(results: Results, names: Sequence[str]) -> tuple[str, str]:
    """Returns two different scaffolds' names, or raises InputError. At least one of `names` must be a scaffold's."""
    if len(names) != 2 or any(_matches(results, name) for name in names):
        raise InputError("A scaffold goes with one other scaffold. Name two, or only entries, written MODEL@SCAFFOLD.")
    for name in names:
        check_scaffold(results, name)
    if names[0] == names[1]:
        raise InputError(f"{names[0]} is named twice. Name different scaffolds.")
    return names[0], names[1]


def _matches(results: Results, name: str) -> list[Entry]:
    """Returns the entries of this name, or else those of its efforts."""
    exact = [entry for entry in results.entries if name in (str(entry), entry.model)]
    return exact or [
        entry
        for entry in results.entries
        if results.config.stands_for(name.removesuffix(f"@{entry.scaffold}"), entry.model)
    ]


def with_both(results: Results, entries: Iterable[Entry], a: str, b: str) -> list[tuple[Entry, Entry]]:
    """Returns the entries under the scaffolds `a` and `b`, for each model that has both.

    A model needs three tasks under both, or as many as any model has, since fewer say little about its gap's noise.
    """
    known = set(entries)
    firsts = sorted(entry for entry in known if entry.scaffold == a and Entry(entry.model, b) in known)
    pairs = [(entry, Entry(entry.model, b)) for entry in _distinct(results, firsts)]
    shared = {pair: int((~np.isnan(results.cells(pair).sum(axis=0))).sum()) for pair in pairs}
    needed = min(_MIN_TASKS, max([1, *shared.values()]))
    return [pair for pair in pairs if shared[pair] >= needed]


def complete_models(results: Results, entries: Iterable[Entry], *, with_efforts: bool) -> CompleteSet:
    """Returns one entry for each model, under the scaffold that most share, so that none is picked for its score.

    `with_efforts` keeps an entry for each of a model's settings, for a caller that averages them.
    """
    distinct = _distinct(results, (entry for entry in entries if not results.notes[entry].other_models))
    counts = Counter(name for _, name in {(results.cards[each.model].model_id, each.scaffold) for each in distinct})
    common = min(counts, key=lambda name: (-counts[name], name != "plain", name), default=None)
    chosen = [entry for entry in distinct if entry.scaffold == common]
    return complete_set(
        results, [[entry] for entry in (chosen if with_efforts else one_setting_each(results, chosen))], 2
    )


def one_setting_each(results: Results, entries: Iterable[Entry]) -> list[Entry]:
    """Keeps one entry of each model, so that its efforts do not pass for several: the most complete, then by name."""
    given, counts = list(entries), results.scores.count(axis="columns")
    first: dict[str, Entry] = {}
    for entry in sorted(given, key=lambda entry: (-counts[str(entry)], entry)):
        first.setdefault(results.cards[entry.model].model_id, entry)
    return [entry for entry in given if entry in first.values()]


def complete_set(results: Results, groups: Sequence[Sequence[Entry]], least: int) -> CompleteSet:
    """Keeps the groups that lack no task which another has. A group, such as a model's two scaffolds, is never split.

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


def _distinct(results: Results, entries: Iterable[Entry]) -> list[Entry]:
    """Drops controls, blends, and any second name for a model with the same settings, as it shares every reply."""
    first: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        if not entry.is_control and not entry.is_blend:
            first.setdefault((results.cards[entry.model].fingerprint, entry.scaffold), entry)
    return list(first.values())
