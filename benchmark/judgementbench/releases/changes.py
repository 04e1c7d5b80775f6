"""`jb release diff`: says what differs between two snapshots of the benchmark, and why each score moved.

A difference names tasks, and holds no text. A change of score is split into tasks, gold, prompts and metric. The first
snapshot is turned into the second one cause at a time, and scored after each step, so the parts add up to the
whole. Gold, prompts and metric are changed, in that order, on the cells that both have. Going from all of the first's
cells to the shared ones, and from those to all of the second's, is the part of the tasks.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from judgementbench.core.arguments import checked
from judgementbench.core.config import Config
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Entry, Split, Task
from judgementbench.core.results import JSON_INLINE, NOT_IN_JSON, Result
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.versions import warn_of_broken_scaffolds
from judgementbench.scoring.blends import Blender
from judgementbench.scoring.graded_task import EntryFilter, GoldVector, GradedTask
from judgementbench.scoring.results import GradedTaskLoader, score_tasks
from judgementbench.scoring.view import LeaderboardRow, view_of
from judgementbench.stats.intervals import ROUNDING
from judgementbench.store.gold_log import load_gold
from judgementbench.store.session import Session, as_released, open_vault
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.store.vault import Vault

NO_CHANGES = "No task, gold, scaffold, metric or entry has changed."
_MOST_NAMED = 12

_PARTS = (
    "Each change is split by making one kind of change at a time. Tasks: tasks added, removed or edited, scores gained "
    "or lost, further repeats, and the other models that an incomplete entry is adjusted against. Gold: changed "
    "grades. Prompts: other replies on the same tasks, after an edit to a scaffold or to a model's settings, or on "
    "asking again. Metric: the compression. The parts add up to the change. They are not tests, and new replies differ "
    "by chance too."
)
_INSEPARABLE = (
    "A task was both edited and regraded, so the parts of tasks and gold cannot be separated. Their sum is under Tasks."
)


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


@dataclass(frozen=True)
class ScoreChange:
    entry: Entry = field(metadata=JSON_INLINE)
    label: str
    simulated: bool
    draft: bool
    before: float
    after: float
    change: float
    tasks: float
    gold: float | None
    """The part of gold, or None if it cannot be separated from the part of the tasks, which then includes it."""
    prompts: float
    metric: float
    saw_grades: bool = False

    def rounded(self, digits: int) -> Self:
        """Rounds the figures so that the parts still add up to the change, as they must in a printed table."""
        steps = accumulate((self.before, self.tasks, self.gold or 0, self.prompts))
        totals = [round(total, digits) for total in (*steps, self.after)]
        tasks, gold, prompts, metric = (later - earlier for earlier, later in pairwise(totals))
        before, after = totals[0], totals[-1]
        return replace(
            self,
            before=before,
            after=after,
            change=after - before,
            tasks=tasks,
            gold=None if self.gold is None else gold,
            prompts=prompts,
            metric=metric,
        )


def score_changes(a: Snapshot, b: Snapshot, metric: str = "compressed") -> list[ScoreChange]:
    """Returns the change of each entry that both snapshots rank on their dev tasks, the second's best first."""
    olds, news = _on_shared_cells(a.dev, b.dev)
    regraded = [replace(old, grades=new.grades, gold=new.gold) for old, new in zip(olds, news, strict=True)]
    old_metric = b.config.model_copy(update={"compression": a.config.compression})
    first, last = _rows(a.config, a.dev, metric), _rows(b.config, b.dev, metric)
    steps = [
        _rows(config, graded_tasks, metric)
        for config, graded_tasks in ((a.config, olds), (a.config, regraded), (old_metric, news), (b.config, news))
    ]
    earlier = {graded.task.id: graded for graded in a.dev}
    is_mixed = any(was_regraded_with_an_edit(earlier[new.task.id], new) for new in b.dev if new.task.id in earlier)
    changes = []
    for entry, row in last.items():
        if entry in first:
            before = first[entry].score
            # An entry with too few shared cells to be ranked has, in effect, been scored on other tasks.
            scores = [step[entry].score for step in steps] if all(entry in step for step in steps) else [before] * 4
            parts = (
                (scores[0] - before) + (row.score - scores[-1]),
                *(later - earlier for earlier, later in pairwise(scores)),
            )
            tasks, gold, prompts, by_metric, change = (_without_noise(part) for part in (*parts, row.score - before))
            about = row.card.label, row.card.is_simulated, row.notes.is_draft
            figures = before, row.score, change, tasks, gold, prompts, by_metric
            changes.append(ScoreChange(entry, *about, *figures, saw_grades=row.notes.saw_grades))
    return [replace(part, tasks=part.tasks + (part.gold or 0), gold=None) for part in changes] if is_mixed else changes


def _without_noise(difference: float) -> float:
    return difference if abs(difference) > ROUNDING else 0.0


def _on_shared_cells(a: Sequence[GradedTask], b: Sequence[GradedTask]) -> tuple[list[GradedTask], list[GradedTask]]:
    """Returns the tasks that both sides can score and that a judge saw alike, with the cells that count in both."""
    olds, news, by_id = [], [], {graded.task.id: graded for graded in a}
    for new in b:
        old = by_id.get(new.task.id)
        if old and is_same_task(old.task, new.task) and not (old.gold.problem or new.gold.problem):
            earlier = {(cell.entry, cell.repeat): cell for cell in old.usable}
            shared = [cell for cell in new.usable if (cell.entry, cell.repeat) in earlier]
            # A control has no prompt. Only a cosmetic edit moves its scores, and that is a change to the task.
            as_before = [cell if cell.entry.is_control else earlier[cell.entry, cell.repeat] for cell in shared]
            olds.append(replace(old, cells=as_before))
            news.append(replace(new, cells=shared))
    return olds, news


def _rows(config: Config, graded_tasks: Sequence[GradedTask], metric: str) -> dict[Entry, LeaderboardRow]:
    blended = Blender(config, lambda: graded_tasks).complete(graded_tasks)
    return {row.entry: row for row in view_of(score_tasks(config, blended, metric)).rows}


def parts_caption(scores: Sequence[ScoreChange]) -> str:
    return f"{_INSEPARABLE} {_PARTS}" if any(score.gold is None for score in scores) else _PARTS


@dataclass(frozen=True)
class ReleaseDiff(Result):
    a: str
    b: str | None
    """The second release, or None for the workspace as it is now."""
    changes: Changes = field(metadata=JSON_INLINE)
    entries: Sequence[ScoreChange]
    """The entries that both sides rank, with their dev scores."""
    summary: Sequence[str] = field(metadata=NOT_IN_JSON)
    caption: str = field(repr=False, metadata=NOT_IN_JSON)


@checked
def release_diff(session: Session, /, a: str, b: str | None = None) -> ReleaseDiff:
    """Says what changed from one release to another, or to now, and each cause's part in each dev score's change."""
    vault = open_vault(session)
    vaults = as_released(vault, a), as_released(vault, b)
    before, after = (Snapshot.of(side, "release diff") for side in vaults)
    if b is None:
        warn_of_broken_scaffolds(session, ScaffoldLibrary.of(vault), before.scaffolds)
    changes, scores = changes_between(before, after), score_changes(before, after)
    return ReleaseDiff(a, b, changes, scores, describe_changes(changes) or [NO_CHANGES], parts_caption(scores))
