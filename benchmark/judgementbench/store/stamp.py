"""Telling, without opening any file, whether a workspace has changed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.store.access import BUNDLE_FOLDERS, CACHE
from judgementbench.store.holdout_looks import FOLDER as LOOKS
from judgementbench.store.keys import KEYS_FILE, identity_path

Stamp = frozenset[tuple[str, int, int]]


def stamp_of(root: Path) -> Stamp:
    """The path, size and time of each file that scores or access depend on."""
    skipped = {str(root / CACHE), str(root / LOOKS)}
    paths = [str(path) for path in (root / CONFIG_FILE, root / KEYS_FILE, identity_path())]
    for name in (*BUNDLE_FOLDERS, "scaffolds"):
        for folder, folders, files in os.walk(root / name):
            folders[:] = [inner for inner in folders if f"{folder}{os.sep}{inner}" not in skipped]
            paths += (f"{folder}{os.sep}{file}" for file in files if not file.startswith("."))
    return frozenset(_statuses(paths))


def _statuses(paths: list[str]) -> Iterator[tuple[str, int, int]]:
    for path in paths:
        with suppress(FileNotFoundError):
            status = os.stat(path)  # noqa: PTH116 - a Path for each of many files is slow
            yield path, status.st_size, status.st_mtime_ns
