"""Where a journal's files lie, and reading them."""

from __future__ import annotations

import os
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.kinds import is_side_job_id
from judgementbench.core.records import Model
from judgementbench.store import Vault
from judgementbench.store.access import GOLD_SUFFIX
from judgementbench.store.journal.records import JOURNAL_FILE, Attempt, JournalFile
from judgementbench.store.task_names import task_stem

FOLDER = "runs/journal"
PREFIX_LENGTH = 12


class FileCheck(NamedTuple):
    size: int
    crc: int


def file_paths(vault: Vault) -> list[Path]:
    return sorted(filter(vault.may_open, (vault.workspace.root / FOLDER).glob("*/[!.]*.age")))


def may_open_journal(vault: Vault, task: str) -> bool:
    return vault.may_open(task_folder(vault, task) / "any.age")


def side_job_ids(vault: Vault) -> list[str]:
    return sorted(path.name for path in (vault.workspace.root / FOLDER).glob("*") if is_side_job_id(path.name))


def _task_files(vault: Vault, task: str, prefix: str = "") -> list[Path]:
    """Those that the user's key is for, by name. Hidden files are left by interrupted writes, or by other programs."""
    folder = task_folder(vault, task)
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 - a Path for each of many files is slow
    names = [name for name in sorted(names) if name.startswith(prefix) and name.endswith(".age") and name[0] != "."]
    return [folder / name for name in names if not name.endswith(GOLD_SUFFIX) or vault.has("gold")]


def checksums_by_prefix(
    vault: Vault, task: str, prefixes: Collection[str] | None = None
) -> dict[str, dict[str, FileCheck]]:
    """By model and name, each of a task's files. None is decrypted."""
    checks: defaultdict[str, dict[str, FileCheck]] = defaultdict(dict)
    for path in _task_files(vault, task):
        prefix = path.stem[:PREFIX_LENGTH]
        if prefixes is None or prefix in prefixes:
            try:
                sealed = path.read_bytes()
            except FileNotFoundError:
                # Another process has just compacted it. The model must still be listed, and its files read.
                sealed = b""
            checks[prefix][path.name] = FileCheck(len(sealed), zlib.crc32(sealed))
    return dict(checks)


def attempts_by(vault: Vault, model: Model) -> Iterator[Attempt]:
    """A model's attempts on every task, in no order. One may come twice, or not at all during a compaction."""
    for path in filter(vault.may_open, (vault.workspace.root / FOLDER).glob(f"*/{file_prefix(model)}-*.age")):
        with suppress(FileNotFoundError):
            yield from open_file(vault, path).attempts


def open_file(vault: Vault, path: Path) -> JournalFile:
    file = vault.open(path, JOURNAL_FILE)
    if path.parent != (proper := task_folder(vault, file.task)):
        raise JudgementBenchError(f"{path} holds another task's replies. Move it to {proper}.")
    if not path.name.startswith(file_prefix(file.model)):
        raise JOURNAL_FILE.unreadable(path, "has been renamed, and holds another model's replies")
    return file


def file_prefix(model: Model) -> str:
    """Picks out a model's files without showing its name, which may be confidential."""
    return model.fingerprint[:PREFIX_LENGTH]


def task_folder(vault: Vault, task: str) -> Path:
    return vault.workspace.root / FOLDER / task_stem(vault, task)


def read_files(vault: Vault, task: str, prefix: str) -> dict[Path, JournalFile]:
    files: dict[Path, JournalFile] = {}
    # Another process may compact while this one reads, so list again until nothing is new.
    gone: set[Path] = set()
    while unread := sorted(set(_task_files(vault, task, prefix)) - files.keys() - gone):
        for path in unread:
            try:
                files[path] = open_file(vault, path)
            except FileNotFoundError:
                gone.add(path)
    return files
