"""Creates and lists releases, and works out the benchmark's version.

Scores may be compared only between publications that share a version.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from judgementbench.core.arguments import checked
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry, State, Task
from judgementbench.core.results import Result
from judgementbench.releases.changes import ListedEdit, cosmetic_edits
from judgementbench.running.cell_reader import CellReader, pack_cells
from judgementbench.running.served_models import refuse_mixed_entries
from judgementbench.running.status import unfinished_in_suite
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.versions import warn_of_broken_scaffolds
from judgementbench.scoring.results import Results, load_results
from judgementbench.store.git import conflicted_copies, merge_conflicts
from judgementbench.store.gold_log import folders_with_lost_records, load_log
from judgementbench.store.journal_records import now
from judgementbench.store.keys import PARTS, RELEASE_FOLDER
from judgementbench.store.leaks import private_names_among
from judgementbench.store.lessons import current_lesson_ids
from judgementbench.store.releases import (
    RELEASED_TASK,
    ReleasedTask,
    frozen_settings,
    load_additions,
    load_releases,
    new_id,
    pack_release,
    task_path,
)
from judgementbench.store.session import Session, open_vault
from judgementbench.store.tasks import EVERY_TASK, Selection, load_tasks
from judgementbench.store.transaction import transaction
from judgementbench.store.vault import Release, Vault

_METHOD = 2
"""Raise this whenever a corrected statistic can move a score or a rank, which it does in earlier releases too."""

_LONGEST_NAME = 60


@dataclass(frozen=True)
class ListedRelease(Result):
    name: str
    time: datetime
    by: str
    version: str
    tasks: int
    holdout_tasks: int
    """How many of `tasks` are held out."""
    entries: int
    added_entries: Sequence[Entry]
    """The entries that were run on the release later."""
    cosmetic_edits: Sequence[ListedEdit]
    """The cosmetic edits since the release before."""


@dataclass(frozen=True)
class Releases(Result):
    releases: Sequence[ListedRelease]


def benchmark_version(results: Results, library: ScaffoldLibrary) -> str:
    """Returns a digest of the tasks, gold, metric, method and scaffolds that have scores, but not of the models."""
    scaffolds = {entry.scaffold for entry in results.scored_entries if not entry.is_blend}
    return digest(_METHOD, results.fingerprint, {name: library.fingerprint(name) for name in scaffolds})[:12]


def unmerged_work(vault: Vault) -> list[str]:
    """Returns a sentence for each sign that the workspace lacks some of a colleague's work."""
    lost = [
        f"{folder} lacks a record that a later one follows, so some grades may be missing. Restore it from git, or "
        "have its author commit it."
        for folder in folders_with_lost_records(vault)
    ]
    return [*merge_conflicts(vault), *conflicted_copies(vault.workspace.root), *lost]


def create_release(vault: Vault, name: str) -> Release:
    """Seals a release of every task that is not retired, with all its cells, drafts included."""
    vault.require(PARTS, "make a release")
    config, reader = vault.workspace.config, CellReader(vault)
    with transaction(vault) as change:
        earlier = load_releases(vault)
        if taken := next((other for other in earlier if other.casefold() == name.casefold()), None):
            raise InputError(f'There is already a release "{taken}", and a release never changes. Use another name.')
        if problems := unmerged_work(vault):
            raise InputError("\n".join(["No release was made, as it could lack some work.", *problems]))
        if not (tasks := load_tasks(vault, Selection(split="all"))):
            raise InputError("There is no task to release. See `jb import --help`.")
        cells = reader.cells(tasks)
        answered = [cell for task in tasks for cell in cells[task.id] if cell.was_answered]
        public = load_results(vault, Selection(), purpose="release", include=config.includes)
        library = reader.library
        release = Release(
            id=new_id(name, (task.id for task in load_tasks(vault, EVERY_TASK))),
            name=name,
            time=now(),
            by=vault.user_name,
            previous=next((other.id for other in reversed(earlier.values())), None),
            version=benchmark_version(public, library),
            splits={task.id: task.split for task in tasks},
            entries=tuple(sorted({cell.entry for cell in answered if cell.state == State.DONE})),
            settings=frozen_settings(config, {*(cell.entry for cell in answered), *config.blend_entries}),
            scaffolds={name: library.text(name) for name in library.names if not library.fault(name)},
            lessons=current_lesson_ids(vault),
        )
        change.seal(pack_release(vault, release, (_as_released(vault, task) for task in tasks)))
        for task in tasks:
            change.seal(pack_cells(vault, release, task.id, cells[task.id]))
    return release


def _as_released(vault: Vault, task: Task) -> ReleasedTask:
    return ReleasedTask(task, tuple(record.id for record in load_log(vault, task.id).records))


@checked
def release_create(session: Session, /, name: str) -> ListedRelease:
    """Freezes the tasks, gold, scaffolds, settings and scores as they are now. It needs full access."""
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
    """Returns the releases, oldest first."""
    vault = open_vault(session)
    releases = load_releases(vault)
    return Releases([_listed(vault, name, release, releases) for name, release in releases.items()])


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
    """Returns the release's tasks that the user may open."""
    paths = {task: task_path(vault, release, task) for task in release.splits}
    return {task: vault.open(path, RELEASED_TASK).task for task, path in paths.items() if vault.may_open(path)}
