"""The stored history of scaffolds: every version that was run."""

import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.workspace import file_stem
from judgementbench.store.vault import Format, RecordFolder, Vault


@dataclass(frozen=True)
class ScaffoldVersion:
    """A scaffold as it was when it was run. With a task, it gives the same calls for ever."""

    name: str
    fingerprint: str
    text: str = field(repr=False)
    rubric: str = field(repr=False)
    """The workspace's rubric, if the scaffold shows it."""
    lesson: str | None
    """The id of the lesson that it shows."""
    tasks: tuple[str, ...]
    """The tasks that it was run on. None at all if it was only kept by a restore."""
    time: datetime
    by: str
    stages: dict[str, str] = field(default_factory=dict)
    """For a compound, the fingerprint of the version of each file that its stages ran. Version 1 has none."""


VERSIONS = RecordFolder(
    "runs/scaffolds", Format("scaffold-version", 2, ScaffoldVersion, if_lost="go on without that version"), "*/[!.]*"
)


def load_versions(vault: Vault, name: str) -> list[ScaffoldVersion]:
    """Returns a scaffold's versions, latest first, each as it was last used and with every task that it was run on."""
    records = VERSIONS.load(vault, f"{file_stem(name)}/[!.]*")
    versions: dict[str, ScaffoldVersion] = {}
    for record in sorted(records, key=lambda record: record.time, reverse=True):
        latest = versions.get(record.fingerprint, record)
        versions[record.fingerprint] = replace(latest, tasks=tuple(sorted({*latest.tasks, *record.tasks})))
    return list(versions.values())


def save_version(vault: Vault, version: ScaffoldVersion) -> None:
    """Records a version as the latest, unless it says nothing new."""
    versions = []
    # A file that will not open, as after a merge from before this key was added, must not stop a run.
    with suppress(JudgementBenchError):
        versions = load_versions(vault, version.name)
    if versions:
        latest = versions[0]
        is_same = (latest.fingerprint, latest.text) == (version.fingerprint, version.text)
        if is_same and set(version.tasks) <= set(latest.tasks):
            return
        # The latest may come from a machine whose clock ran ahead.
        version = replace(version, time=max(version.time, latest.time + timedelta.resolution))
    _write(vault, version)


def add_tasks(vault: Vault, version: ScaffoldVersion, tasks: Collection[str]) -> None:
    """Records that an earlier version was run on these tasks too. It keeps its time, and so its number."""
    if new := sorted(set(tasks) - set(version.tasks)):
        _write(vault, replace(version, tasks=tuple(new)))


def _write(vault: Vault, version: ScaffoldVersion) -> None:
    vault.seal(VERSIONS.pack(vault, version, f"{file_stem(version.name)}/{secrets.token_hex(8)}"))
