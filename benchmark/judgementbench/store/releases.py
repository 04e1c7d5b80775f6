"""Releases: the benchmark as it stood at one time. No file of one is ever changed.

Each has a folder, `runs/releases/ID`, so that two people's releases merge in git:

    release.age         its settings and scaffolds, and the ids of its tasks and lessons
    tasks/TASK.age      a task as it was, with the ids of its gold records
    cells/TASK/*.age    item scores; see `cells/released.py`
    added/RANDOM.age    models that were run on it later
"""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pydantic import JsonValue

from judgementbench.core.errors import InputError, suggestion, warn
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry, Split, Task
from judgementbench.core.workspace import file_stem
from judgementbench.store import Envelope, Format, Vault
from judgementbench.store.access import RELEASE_FOLDER
from judgementbench.store.task_names import task_stem

IF_LOST = "with it the rest of that release's folder"


@dataclass(frozen=True)
class Release:
    id: str
    name: str
    time: datetime
    by: str
    previous: str | None
    """The id of the latest release when it was made."""
    version: str
    """As a publication of its dev tasks has."""
    splits: dict[str, Split]
    """By task."""
    entries: tuple[Entry, ...]
    """Those that had scores."""
    settings: dict[str, JsonValue] = field(repr=False)
    """`judgementbench.toml`. Its `models` are those that had been run, whether or not the file named them."""
    scaffolds: dict[str, str] = field(repr=False)
    """The text of each file."""
    lessons: dict[str, str] = field(default_factory=dict)
    """By name, the id of each lesson. Version 1 has none."""


@dataclass(frozen=True)
class ReleasedTask:
    task: Task
    gold_records: tuple[str, ...]


@dataclass(frozen=True)
class Addition:
    time: datetime
    by: str
    entries: tuple[Entry, ...]
    public: tuple[Entry, ...]
    """Those of `entries` that were in the suite then, and so stay in the release's publication if they leave it."""
    models: dict[str, JsonValue] = field(repr=False)
    """Their tables of `judgementbench.toml`."""


RELEASE = Format("release", 2, Release, if_lost=IF_LOST)
RELEASED_TASK = Format("released-task", 1, ReleasedTask, if_lost=IF_LOST)
ADDITION = Format("release-addition", 1, Addition, if_lost="run its models on the release again, which is free")


def new_id(name: str, tasks: Iterable[str]) -> str:
    """It names the release's folder, and so leaves out a name that holds the id of one of these tasks."""
    stem = "release" if any(task.casefold() in name.casefold() for task in tasks) else file_stem(name)
    return f"{stem}-{secrets.token_hex(4)}"


def folder_of(vault: Vault, release: Release) -> Path:
    return vault.workspace.root / RELEASE_FOLDER / release.id


def task_path(vault: Vault, release: Release, task: str) -> Path:
    return folder_of(vault, release) / "tasks" / f"{task_stem(vault, task)}.age"


def cells_path(vault: Vault, release: Release, task: str) -> Path:
    """That of the cells which it was made with. Those added later lie beside it."""
    return folder_of(vault, release) / "cells" / task_stem(vault, task) / "released.age"


def lacking_files(vault: Vault, release: Release) -> list[str]:
    paths = (path(vault, release, task) for task in release.splits for path in (task_path, cells_path))
    return [str(path) for path in paths if not path.exists()]


def release_files(vault: Vault, pattern: str) -> list[Path]:
    """Those of every release that match, and that the user may open."""
    paths = (vault.workspace.root / RELEASE_FOLDER).glob(f"*/{pattern}.age")
    return sorted(path for path in paths if not path.name.startswith(".") and vault.may_open(path))


def load_releases(vault: Vault) -> dict[str, Release]:
    """By name, oldest first. If two clones used one name, the later release goes by its id."""
    releases = [vault.open(path, RELEASE) for path in release_files(vault, "release")]
    by_name: dict[str, Release] = {}
    for release in sorted(releases, key=lambda release: (release.time, release.id)):
        by_name[release.id if release.name in by_name else release.name] = release
    return by_name


def find_release(vault: Vault, name: str) -> Release:
    releases = load_releases(vault)
    if name not in releases:
        raise InputError(f'There is no release "{name}".{suggestion(name, releases)} See `jb release list`.')
    if others := [release.id for release in releases.values() if release.name == name][1:]:
        warn(
            f'two clones each made a release "{name}". This is the earlier, by {releases[name].by}. For the other, '
            f"write {listed(others)}."
        )
    return releases[name]


def load_additions(vault: Vault, release: Release) -> list[Addition]:
    """Oldest first."""
    additions = [vault.open(path, ADDITION) for path in (folder_of(vault, release) / "added").glob("[!.]*.age")]
    return sorted(additions, key=lambda addition: addition.time)


def released_wordings(vault: Vault) -> list[Task]:
    """Every task as any release holds it. A text that has since been dropped is still private."""
    tasks = (vault.open(path, RELEASED_TASK).task for path in release_files(vault, "tasks/*"))
    return list({(task.id, task.fingerprint): task for task in tasks}.values())


def pack_release(vault: Vault, release: Release, tasks: Iterable[ReleasedTask]) -> dict[Path, Envelope]:
    bundles = {task_path(vault, release, held.task.id): RELEASED_TASK.encode(held) for held in tasks}
    return bundles | {folder_of(vault, release) / "release.age": RELEASE.encode(release)}


def pack_addition(vault: Vault, release: Release, addition: Addition) -> dict[Path, Envelope]:
    return {folder_of(vault, release) / "added" / f"{secrets.token_hex(8)}.age": ADDITION.encode(addition)}
