"""Finds and describes what differs between two snapshots of the benchmark. It names tasks, and holds no text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Self

import numpy as np

from judgementbench.core.config import Config
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry, Split, Task
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scoring.graded_task import EntryFilter, GoldVector, GradedTask
from judgementbench.scoring.results import GradedTaskLoader
from judgementbench.store.gold_log import load_gold
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.store.vault import Vault

NO_CHANGES = "No task, gold, scaffold, metric or entry has changed."
_MOST_NAMED = 12


@dataclass(frozen=True)
class Snapshot:
    """The benchmark at one time, a release or now, in the form in which two are compared."""

    config: Config
    dev: Sequence[GradedTask]
    """The dev tasks with their cells as they were run, before any blend or fitted weight."""
    holdout: Sequence[GradedTask]
    """The holdout tasks with no cells, since to see their scores would be a look."""
    entries: Sequence[Entry]
    scaffolds: Mapping[str, str | None]
    """The fingerprint of each scaffold that an entry has."""
    in_suite: set[Entry]
    """The entries that are no drafts."""

    @classmethod
    def of(cls, vault: Vault, purpose: str | None, *, public: EntryFilter | None = None) -> Self:
        """Takes a snapshot. With `public`, it holds only the dev tasks, and the entries that pass that filter."""
        config, library = vault.workspace.config, ScaffoldLibrary.of(vault)
        tasks = load_tasks(vault, Selection(split="dev" if public else "all"))
        dev = GradedTaskLoader(vault).unblended([task for task in tasks if task.split == "dev"], purpose)
        if public:
            dev = [graded.with_only(public) for graded in dev]
            config = config.with_only(public)
        held_out = [(task, load_gold(vault, task.id)) for task in tasks if task.split == "holdout"]
        entries = sorted({cell.entry for graded in dev for cell in graded.usable})
        return cls(
            config,
            dev,
            [GradedTask(task, gold, GoldVector.of(task, gold), ()) for task, gold in held_out],
            entries,
            {entry.scaffold: library.fingerprint(entry.scaffold) for entry in entries},
            set(filter(public or config.includes, entries)),
        )

    @property
    def tasks(self) -> dict[str, GradedTask]:
        return {graded.task.id: graded for graded in (*self.dev, *self.holdout)}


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
    """The tasks edited in more than cosmetic ways, or by taking a cosmetic edit back."""
    tasks_moved: dict[str, Split]
    """The split that each moved task went to."""
    cosmetic_edits: Sequence[ListedEdit]
    gold_changed: dict[str, int]
    """The number of items whose gold differs, by task."""
    scaffolds_edited: Sequence[str]
    models_changed: Sequence[str]
    """The models with other settings, and the blends with other members."""
    entries_added: Sequence[Entry]
    entries_removed: Sequence[Entry]
    metric_changed: bool
    entries_left_suite: Sequence[Entry] = ()
    entries_joined_suite: Sequence[Entry] = ()
    """Like `entries_left_suite`, only entries that have scores on both sides. With no suite, no entry is a draft."""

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
    """Says whether every reply to the old task still counts for the new."""
    return new.has_wording(old.fingerprint)


def cosmetic_edits(old: Task | None, new: Task) -> list[ListedEdit]:
    """Returns the cosmetic edits that only the new task has, oldest first."""
    before, after = set(old.cosmetic_edits if old else ()), set(new.cosmetic_edits)
    listed = [ListedEdit(new.id, edit.place, edit.time, edit.by) for edit in after - before]
    return sorted(listed, key=lambda edit: (edit.time, edit.place))


def was_regraded_with_an_edit(old: GradedTask, new: GradedTask) -> bool:
    """Says whether a judge would see the task differently, and the gold of an item that it kept has changed too."""
    return not is_same_task(old.task, new.task) and bool(_changed_items(old, new))


def _by_item(gold: GoldVector) -> dict[str, float]:
    return dict(zip(gold.items, np.round(gold.values, 9).tolist(), strict=True))


def _changed_items(old: GradedTask, new: GradedTask) -> int:
    """Counts the items whose gold differs, among those that both tasks have."""
    changed = {item for item, _ in _by_item(old.gold).items() ^ _by_item(new.gold).items()}
    return len(changed & old.task.texts.keys() & new.task.texts.keys())


def _changed_models(a: Snapshot, b: Snapshot) -> Iterator[str]:
    for model in {entry.model for entry in a.entries} & {entry.model for entry in b.entries}:
        if a.config.model(model) != b.config.model(model):
            yield model
    for name, blend in a.config.blends.items():
        if b.config.blends.get(name, blend) != blend:
            yield blend.entry(name).model


def describe_changes(changes: Changes) -> list[str]:
    lists = {
        "Tasks added": changes.tasks_added,
        "Tasks retired or removed": changes.tasks_removed,
        "Tasks edited": changes.tasks_edited,
        "Tasks moved": [f"{task} to {split}" for task, split in changes.tasks_moved.items()],
        "Cosmetic edits, which old replies still count for": [
            f"{edit.place} of {edit.task}" for edit in changes.cosmetic_edits
        ],
        "Gold changed": [f"{counted(count, 'item')} of {task}" for task, count in changes.gold_changed.items()],
        "Scaffolds edited, or given another rubric or lesson": changes.scaffolds_edited,
        "Models with other settings": changes.models_changed,
        "Entries added": _names(changes.entries_added),
        "Entries that no longer have scores": _names(changes.entries_removed),
        "Entries that are now drafts, outside the suite": _names(changes.entries_left_suite),
        "Drafts that have joined the suite": _names(changes.entries_joined_suite),
    }
    sentences = [f"{heading}: {listed(names, _MOST_NAMED)}." for heading, names in lists.items() if names]
    if changes.metric_changed:
        sentences.append("The metric's compression has changed.")
    return sentences


def _names(entries: Sequence[Entry]) -> list[str]:
    return [f"{entry} (simulated)" if entry.is_simulated else str(entry) for entry in entries]
