"""Freezing the benchmark, and saying what has changed since."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from judgementbench.analysis.attribution import ScoreChange, score_changes
from judgementbench.analysis.changes import Changes, ListedEdit, changes_between, cosmetic_edits
from judgementbench.analysis.snapshot import Snapshot
from judgementbench.api.arguments import check_name
from judgementbench.api.scaffolds import warn_of_broken_scaffolds
from judgementbench.api.session import Session, as_released, open_vault
from judgementbench.api.status import unfinished_in_suite
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry, Task
from judgementbench.core.result import JSON_INLINE, NOT_IN_JSON, Result
from judgementbench.dataset.releasing import create_release
from judgementbench.publish.scan import private_names_among
from judgementbench.report.changes import NO_CHANGES, describe_changes, parts_caption
from judgementbench.runner.served_models import refuse_mixed_entries
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.access import RELEASE_FOLDER
from judgementbench.store.releases import RELEASED_TASK, Release, load_additions, load_releases, task_path
from judgementbench.store.tasks import EVERY_TASK, Selection, load_tasks

_LONGEST_NAME = 60


@dataclass(frozen=True)
class ListedRelease(Result):
    name: str
    time: datetime
    by: str
    version: str
    tasks: int
    holdout_tasks: int
    """Among `tasks`."""
    entries: int
    added_entries: Sequence[Entry]
    """Those that were run on it later."""
    cosmetic_edits: Sequence[ListedEdit]
    """Since the release before."""


@dataclass(frozen=True)
class Releases(Result):
    releases: Sequence[ListedRelease]


@dataclass(frozen=True)
class ReleaseDiff(Result):
    a: str
    b: str | None
    """None for the workspace as it is now."""
    changes: Changes = field(metadata=JSON_INLINE)
    entries: Sequence[ScoreChange]
    """Those that both rank, with their dev scores."""
    summary: Sequence[str] = field(metadata=NOT_IN_JSON)
    caption: str = field(repr=False, metadata=NOT_IN_JSON)


def release_create(session: Session, /, name: str) -> ListedRelease:
    """Freeze the tasks, gold, scaffolds, settings and scores as they are now. It needs full access."""
    check_name("name", name)
    if not name or name != name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise InputError(f"A release's name must be one line of 1 to {_LONGEST_NAME} characters, with no space around.")
    vault = open_vault(session)
    refuse_mixed_entries(vault, load_tasks(vault, Selection(split="all")), vault.workspace.config.includes)
    release = create_release(vault, name)
    if private := private_names_among([name], vault, load_tasks(vault, EVERY_TASK)):
        session.hooks.notify(
            f"`jb publish` will refuse this name, which holds {listed(private.values())}. Unless that is chance, "
            f"delete {RELEASE_FOLDER}/{release.id} and use another."
        )
    library = ScaffoldLibrary.of(vault)
    warn_of_broken_scaffolds(session, library, library.names)
    if unfinished := unfinished_in_suite(vault):
        session.hooks.notify(
            f"Warning: a release keeps what is missing, and these lack cells: {listed(unfinished)}. To fill "
            "them, use `jb run` and make another."
        )
    return _listed(vault, name, release, load_releases(vault))


def release_list(session: Session, /) -> Releases:
    """The releases, oldest first."""
    vault = open_vault(session)
    releases = load_releases(vault)
    return Releases([_listed(vault, name, release, releases) for name, release in releases.items()])


def release_diff(session: Session, /, a: str, b: str | None = None) -> ReleaseDiff:
    """What changed from one release to another, or to now, and each cause's part in each change of a dev score."""
    check_name("a", a)
    vault = open_vault(session)
    vaults = as_released(vault, a), as_released(vault, b)
    before, after = (Snapshot.of(side, "release diff") for side in vaults)
    if b is None:
        library = ScaffoldLibrary.of(vault)
        warn_of_broken_scaffolds(session, library, before.scaffolds)
    changes, scores = changes_between(before, after), score_changes(before, after)
    return ReleaseDiff(a, b, changes, scores, describe_changes(changes) or [NO_CHANGES], parts_caption(scores))


def _listed(vault: Vault, name: str, release: Release, releases: dict[str, Release]) -> ListedRelease:
    previous = next((other for other in releases.values() if other.id == release.previous), None)
    edited = [task for task in _tasks(vault, release).values() if task.cosmetic_edits]
    earlier = _tasks(vault, previous) if previous and edited else {}
    return ListedRelease(
        name,
        release.time,
        release.by,
        release.version,
        tasks=len(release.splits),
        holdout_tasks=list(release.splits.values()).count("holdout"),
        entries=len(release.entries),
        added_entries=sorted({entry for addition in load_additions(vault, release) for entry in addition.entries}),
        cosmetic_edits=[edit for task in edited for edit in cosmetic_edits(earlier.get(task.id), task)],
    )


def _tasks(vault: Vault, release: Release) -> dict[str, Task]:
    """Those that the user may open."""
    paths = {task: task_path(vault, release, task) for task in release.splits}
    return {task: vault.open(path, RELEASED_TASK).task for task, path in paths.items() if vault.may_open(path)}
