"""What differs between two snapshots of the benchmark. It names tasks and items, and holds no text."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from datetime import datetime

import numpy as np

from judgementbench.analysis.graded_task import GoldVector, GradedTask
from judgementbench.analysis.snapshot import Snapshot
from judgementbench.core.records import Entry, Split, Task


@dataclass(frozen=True)
class ListedEdit:
    """A cosmetic edit."""

    task: str
    place: str
    time: datetime
    by: str


@dataclass(frozen=True)
class Changes:
    tasks_added: Sequence[str]
    tasks_removed: Sequence[str]
    tasks_edited: Sequence[str]
    """In more than cosmetic ways, or by taking a cosmetic edit back."""
    tasks_moved: dict[str, Split]
    """With the split that each went to."""
    cosmetic_edits: Sequence[ListedEdit]
    gold_changed: dict[str, int]
    """The number of items whose gold differs, by task."""
    scaffolds_edited: Sequence[str]
    models_changed: Sequence[str]
    """Those with other settings or, for a blend, other members."""
    entries_added: Sequence[Entry]
    entries_removed: Sequence[Entry]
    metric_changed: bool
    entries_left_suite: Sequence[Entry] = ()
    entries_joined_suite: Sequence[Entry] = ()
    """Both are among the entries that have scores on each side. With no suite, an entry is no draft."""

    def __bool__(self) -> bool:
        return any(astuple(self))


def changes_between(a: Snapshot, b: Snapshot) -> Changes:
    before, after = a.tasks, b.tasks
    shared = [(before[task], after[task]) for task in sorted(before.keys() & after.keys())]
    gold_changed = {new.task.id: _changed_items(old, new) for old, new in shared}
    return Changes(
        tasks_added=sorted(after.keys() - before.keys()),
        tasks_removed=sorted(before.keys() - after.keys()),
        tasks_edited=[new.task.id for old, new in shared if not is_same_task(old.task, new.task)],
        tasks_moved={new.task.id: new.task.split for old, new in shared if old.task.split != new.task.split},
        cosmetic_edits=[edit for old, new in shared for edit in cosmetic_edits(old.task, new.task)],
        gold_changed={task: count for task, count in gold_changed.items() if count},
        scaffolds_edited=sorted(name for name in a.scaffolds if b.scaffolds.get(name) not in (None, a.scaffolds[name])),
        models_changed=sorted(set(_changed_models(a, b))),
        entries_added=sorted(set(b.entries) - set(a.entries)),
        entries_removed=sorted(set(a.entries) - set(b.entries)),
        metric_changed=a.config.compression != b.config.compression,
        entries_left_suite=sorted((a.in_suite - b.in_suite) & {*b.entries}),
        entries_joined_suite=sorted((b.in_suite - a.in_suite) & {*a.entries}),
    )


def is_same_task(old: Task, new: Task) -> bool:
    """Whether every reply to the old one still counts for the new."""
    return new.has_wording(old.fingerprint)


def cosmetic_edits(old: Task | None, new: Task) -> list[ListedEdit]:
    """Those that only the new one has, oldest first."""
    before, after = set(old.cosmetic_edits if old else ()), set(new.cosmetic_edits)
    listed = [ListedEdit(new.id, edit.place, edit.time, edit.by) for edit in after - before]
    return sorted(listed, key=lambda edit: (edit.time, edit.place))


def was_regraded_with_an_edit(old: GradedTask, new: GradedTask) -> bool:
    """Whether a judge would see the task differently, and the gold of an item that it kept has changed too."""
    return not is_same_task(old.task, new.task) and bool(_changed_items(old, new))


def _by_item(gold: GoldVector) -> dict[str, float]:
    return dict(zip(gold.items, np.round(gold.values, 9).tolist(), strict=True))


def _changed_items(old: GradedTask, new: GradedTask) -> int:
    """Among those that both have."""
    changed = {item for item, _ in _by_item(old.gold).items() ^ _by_item(new.gold).items()}
    return len(changed & old.task.texts.keys() & new.task.texts.keys())


def _changed_models(a: Snapshot, b: Snapshot) -> Iterator[str]:
    for model in {entry.model for entry in a.entries} & {entry.model for entry in b.entries}:
        if a.config.model(model) != b.config.model(model):
            yield model
    for name, blend in a.config.blends.items():
        if b.config.blends.get(name, blend) != blend:
            yield blend.entry(name).model
