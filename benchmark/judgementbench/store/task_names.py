"""The name that stands for a task in the paths of its files. It says nothing of the task's id.

It is a digest of the id and of a sealed key, so that a guess at an id cannot be tested against it. A task from before
there were keys has a digest of its id alone, which every clone works out alike, even for a task that it cannot open.
"""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from weakref import WeakKeyDictionary

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.hashing import digest
from judgementbench.core.names import is_side_job_id
from judgementbench.core.records import Task
from judgementbench.core.workspace import file_stem, is_file_stem
from judgementbench.store.keys import marker_path
from judgementbench.store.vault import Envelope, Format, RecordFolder, Vault

_HIDDEN_STEM = re.compile(r"task~[0-9a-f]{16}")
"""`file_stem`, which earlier releases named a task's files with, never gives this."""


@dataclass(frozen=True)
class NameKey:
    secret: str = field(repr=False)
    time: datetime


NAME_KEYS = RecordFolder(
    "runs/names",
    Format("name-key", 1, NameKey, if_lost="go on without it, as each task's file says which task it holds"),
)


@dataclass
class _Known:
    """The names and keys that one vault has found."""

    stems: dict[str, str] = field(default_factory=dict)
    keys: list[str] | None = None
    new_key: str = field(default_factory=lambda: secrets.token_hex(16))
    """The key to use if the workspace has none."""
    has_read_tasks: bool = False


_known: WeakKeyDictionary[Vault, _Known] = WeakKeyDictionary()


def task_stem(vault: Vault, task: str) -> str:
    """Returns the name that a task's files have, or will have."""
    known = _known.setdefault(vault.live, _Known())
    if task not in known.stems:
        known.stems[task] = _find_stem(vault, known, task)
    return known.stems[task]


def holdout_marker(vault: Vault, task: str) -> Path:
    return marker_path(vault.workspace.root, task_stem(vault, task))


def is_held_out(vault: Vault, task: Task) -> bool:
    """Returns whether a task is in the holdout. A release's dev task is, if it has been moved there since."""
    return task.split == "holdout" or holdout_marker(vault, task.id).exists()


def hidden_stem(plain_stem: str, key: str = "") -> str:
    """Returns the name to use in place of one that `file_stem` gave. A side job's holds no user's text, and is kept."""
    return plain_stem if is_side_job_id(plain_stem) else f"task~{digest(key, plain_stem)[:16]}"


def shows_id(stem: str) -> bool:
    return is_file_stem(stem) and not _HIDDEN_STEM.fullmatch(stem) and not is_side_job_id(stem)


def look_again(vault: Vault) -> None:
    """Forgets the names that were worked out, as another process may have added a task or a key since."""
    if known := _known.get(vault.live):
        _known[vault.live] = _Known(new_key=known.new_key)


def pack_new_key(vault: Vault, is_written: Callable[[Path], bool]) -> dict[Path, Envelope]:
    """Returns what to seal beside the first task that a workspace with no key names.

    Each key has a file of its own, so that two clones which both make one still merge. The oldest then counts.
    """
    root, known = vault.workspace.root, _known.get(vault.live, _Known())
    if known.keys == []:
        for task in known.stems:
            if is_written(root / "tasks" / f"{hidden_stem(file_stem(task), known.new_key)}.age"):
                return NAME_KEYS.pack(vault, NameKey(known.new_key, datetime.now(UTC)))
    return {}


def _find_stem(vault: Vault, known: _Known, task: str) -> str:
    root, plain = vault.workspace.root, file_stem(task)
    if known.keys is None:
        known.keys = [key.secret for key in sorted(_open_keys(vault), key=lambda key: key.time)]
    # The plain one is left only in a workspace that cannot be written, and so is not migrated.
    candidates = [*(hidden_stem(plain, key) for key in (*known.keys, known.new_key, "")), plain]
    for pattern in ("tasks/{}.age", "runs/journal/{}", "gold/{}"):
        if stem := next((stem for stem in candidates if (root / pattern.format(stem)).exists()), None):
            return stem
    # The key that named it may be lost.
    if not known.has_read_tasks:
        known.has_read_tasks = True
        known.stems = dict(_stems_in_task_files(vault)) | known.stems
    return known.stems.get(task, candidates[0])


def _open_keys(vault: Vault) -> Iterator[NameKey]:
    for path in NAME_KEYS.paths(vault):
        with suppress(JudgementBenchError):
            yield vault.open(path, NAME_KEYS.format)


def _stems_in_task_files(vault: Vault) -> Iterator[tuple[str, str]]:
    for path in sorted((vault.workspace.root / "tasks").glob("task~*.age")):
        with suppress(JudgementBenchError, LookupError, TypeError):
            if _HIDDEN_STEM.fullmatch(path.stem):
                yield str(vault.decrypt(path)["content"]["id"]), path.stem
