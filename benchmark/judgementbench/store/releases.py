"""Stored releases, the workspace as it stood at one, and the numbers that stand for tasks in publications.

No file of a release is ever changed. Each has a folder, `runs/releases/ID`, so that two people's releases merge in git:

    release.age         its settings and scaffolds, and the ids of its tasks and lessons
    tasks/TASK.age      a task as it was, with the ids of its gold records
    cells/TASK/*.age    item scores; see `running/cell_reader.py`
    added/RANDOM.age    models that were run on it later
"""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import JsonValue

from judgementbench.core.config import Config, ModelConfig, validate
from judgementbench.core.errors import InputError, JudgementBenchError, suggestion, warn
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry, Task
from judgementbench.core.workspace import file_stem
from judgementbench.store.exports import own_offline_models
from judgementbench.store.journal_records import now
from judgementbench.store.keys import RELEASE_FOLDER
from judgementbench.store.scaffold_files import ScaffoldFiles
from judgementbench.store.task_names import task_stem
from judgementbench.store.vault import Envelope, Format, RecordFolder, Release, Vault

IF_LOST = "with it the rest of that release's folder"

_PERMISSIONS = ("retired", "data_collection")
_HOW_TO_CALL = ("prices", "base_url", "max_tokens", "concurrency")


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
    """Returns an id for a release. It names a folder, so it leaves out a name that holds the id of one of `tasks`."""
    stem = "release" if any(task.casefold() in name.casefold() for task in tasks) else file_stem(name)
    return f"{stem}-{secrets.token_hex(4)}"


def folder_of(vault: Vault, release: Release) -> Path:
    return vault.workspace.root / RELEASE_FOLDER / release.id


def task_path(vault: Vault, release: Release, task: str) -> Path:
    return folder_of(vault, release) / "tasks" / f"{task_stem(vault, task)}.age"


def cells_path(vault: Vault, release: Release, task: str) -> Path:
    """Returns the path of a task's cells as the release was made. Cells that were added later lie beside it."""
    return folder_of(vault, release) / "cells" / task_stem(vault, task) / "released.age"


def lacking_files(vault: Vault, release: Release) -> list[str]:
    paths = (path(vault, release, task) for task in release.splits for path in (task_path, cells_path))
    return [str(path) for path in paths if not path.exists()]


def release_files(vault: Vault, pattern: str) -> list[Path]:
    """Returns the files of every release that match a pattern, and that the user may open."""
    paths = (vault.workspace.root / RELEASE_FOLDER).glob(f"*/{pattern}.age")
    return sorted(path for path in paths if not path.name.startswith(".") and vault.may_open(path))


def load_releases(vault: Vault) -> dict[str, Release]:
    """Returns the releases by name, oldest first. If two clones used one name, the later release goes by its id."""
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


_opened_tasks: WeakKeyDictionary[Vault, dict[str, ReleasedTask]] = WeakKeyDictionary()


def released_tasks(vault: Vault, release: Release) -> dict[str, ReleasedTask]:
    """Returns the tasks of the release that a vault shows, which are opened once for that vault.

    A key without holdout access gets none of the holdout. Dev scores need every dev task.
    """
    if vault not in _opened_tasks:
        if lacking := lacking_files(vault, release):
            raise JudgementBenchError(f'Release "{release.name}" lacks {lacking[0]}. `jb check` says what to do.')
        readable = (task for task, split in release.splits.items() if split == "dev" or vault.has("holdout"))
        _opened_tasks[vault] = {task: vault.open(task_path(vault, release, task), RELEASED_TASK) for task in readable}
    return _opened_tasks[vault]


def load_additions(vault: Vault, release: Release) -> list[Addition]:
    """Returns the additions to a release, oldest first."""
    additions = [vault.open(path, ADDITION) for path in (folder_of(vault, release) / "added").glob("[!.]*.age")]
    return sorted(additions, key=lambda addition: addition.time)


def released_wordings(vault: Vault) -> list[Task]:
    """Returns every task as any release holds it. A text that has since been dropped is still private."""
    tasks = (vault.open(path, RELEASED_TASK).task for path in release_files(vault, "tasks/*"))
    return list({(task.id, task.fingerprint): task for task in tasks}.values())


def pack_release(vault: Vault, release: Release, tasks: Iterable[ReleasedTask]) -> dict[Path, Envelope]:
    bundles = {task_path(vault, release, held.task.id): RELEASED_TASK.encode(held) for held in tasks}
    return bundles | {folder_of(vault, release) / "release.age": RELEASE.encode(release)}


def pack_addition(vault: Vault, release: Release, addition: Addition) -> dict[Path, Envelope]:
    return {folder_of(vault, release) / "added" / f"{secrets.token_hex(8)}.age": ADDITION.encode(addition)}


class _ScoringConfig(Config):
    public: frozenset[Entry]
    """The entries with scores that are no drafts. After additions, no list of models and scaffolds gives them."""
    added: frozenset[Entry]

    def includes(self, entry: Entry, models: Collection[str] = (), scaffolds: Collection[str] = ()) -> bool:
        if not models and not scaffolds:
            return entry in self.public or (entry not in self.added and super().includes(entry))
        singles = self.suite.single_entries if self.suite else ()
        paired = [other for other in self.public if other == entry or other not in singles]
        models = models or {model for other in paired for model in self.models_of(other)}
        scaffolds = scaffolds or {other.scaffold for other in paired}
        return bool(models and scaffolds) and super().includes(entry, models, scaffolds)


def frozen_settings(config: Config, entries: Iterable[Entry]) -> dict[str, Any]:
    """Returns the value of `Release.settings`. The metric is written in full, so that no later default can move it."""
    return config.model_dump(mode="json", exclude_unset=True) | {
        "compression": config.compression.model_dump(mode="json"),
        "models": model_tables(config, entries),
    }


def model_tables(config: Config, entries: Iterable[Entry]) -> dict[str, Any]:
    models = {name for entry in entries for name in config.models_of(entry)}
    models |= {config.effort_name(name).base for name in models}
    return {name: config.about(name).model_dump(mode="json", exclude_unset=True) for name in sorted(models)}


def open_for_scoring(live: Vault, release: Release) -> Vault:
    """Returns the workspace as it stood at a release, with the entries that were added to it since."""
    additions = load_additions(live, release)
    frozen = _frozen_config(live, release, additions)
    public = set(filter(frozen.includes, (*release.entries, *frozen.blend_entries)))
    for addition in additions:
        public.update(addition.public, public_additions(live, release, frozen, addition.entries))
    settings = {name: getattr(frozen, name) for name in frozen.model_fields_set}
    added = frozenset(entry for addition in additions for entry in addition.entries)
    config = _ScoringConfig(**settings, public=frozenset(public), added=added)
    return live.at_release(
        release, _with_scaffolds_of(live, release, config.with_own_offline_models(frozen.own_offline_models))
    )


def open_for_running(live: Vault, release: Release) -> Vault:
    """Returns a release to run on. What shapes a reply is as it was, but permissions and prices are today's."""
    today = live.workspace.config
    frozen, models = _frozen_config(live, release, load_additions(live, release)), dict(today.models)
    for name, about in frozen.models.items():
        # The name may have been given to another model since, with an address and prices of its own.
        settings = _PERMISSIONS + _HOW_TO_CALL if today.model_id(name) == frozen.model_id(name) else _PERMISSIONS
        models[name] = about.model_copy(update={setting: getattr(today.about(name), setting) for setting in settings})
    todays = {name: getattr(today, name) for name in ("allowed_providers", "google", "run")}
    return live.at_release(release, frozen.model_copy(update={"models": models, **todays}))


def under_todays_suite(live: Vault, release: Release) -> Config:
    """Returns a release's settings with today's suite, which says what is public if the release had none."""
    frozen = _frozen_config(live, release, load_additions(live, release))
    return frozen.model_copy(update={"suite": live.workspace.config.suite})


def public_additions(live: Vault, release: Release, frozen: Config, added: Iterable[Entry]) -> list[Entry]:
    """Returns those of the entries that were added to a release that may be published.

    Their models must be in today's suite, and their scaffolds in the release's, or in today's if the release had none.
    """
    today = _with_scaffolds_of(live, release, live.workspace.config)
    if not frozen.suite:
        return list(filter(today.includes, added))
    scaffolds = frozen.suite.all_scaffolds
    in_suite = (entry for entry in added if today.suite and today.includes(entry, scaffolds=scaffolds))
    return [entry for entry in in_suite if entry.scaffold in frozen.suite.scaffolds or today.includes(entry)]


def _frozen_config(live: Vault, release: Release, additions: Sequence[Addition]) -> Config:
    source = f'release "{release.name}"'
    config = validate(Config, release.settings, source)
    tables: dict[str, Any] = {name: table for added in reversed(additions) for name, table in added.models.items()}
    models = {name: validate(ModelConfig, table, source) for name, table in tables.items()} | config.models
    config = _with_scaffolds_of(live, release, config.model_copy(update={"models": models}))
    return config.with_own_offline_models(own_offline_models(live, before=release.time))


def _with_scaffolds_of(live: Vault, release: Release, config: Config) -> Config:
    return config.with_stage_models(ScaffoldFiles(live.workspace.root, release.scaffolds).stage_models)


@dataclass(frozen=True)
class Numbering:
    """The numbers that one publication gave to tasks. A task keeps its number for good."""

    time: datetime
    numbers: dict[str, int]


NUMBERINGS = RecordFolder(
    "runs/numbers", Format("numbers", 1, Numbering, if_lost="expect its tasks to get new numbers in public")
)


def load_numbers(vault: Vault) -> dict[str, int]:
    """Returns each task's number. Where two clones gave out one number, or numbered one task, the earlier stands."""
    numbers: dict[str, int] = {}
    for numbering in sorted(NUMBERINGS.load(vault), key=lambda numbering: numbering.time):
        taken = set(numbers.values())
        numbers = {task: number for task, number in numbering.numbers.items() if number not in taken} | numbers
    return numbers


def next_numbers(known: Mapping[str, int], tasks: Sequence[str]) -> dict[str, int]:
    """Returns new numbers for the `tasks` that have none, in their order."""
    new = (task for task in tasks if task not in known)
    return {task: number for number, task in enumerate(new, max(known.values(), default=0) + 1)}


def save_numbers(vault: Vault, numbers: Mapping[str, int]) -> None:
    vault.seal(NUMBERINGS.pack(vault, Numbering(now(), dict(numbers))))
