"""Atomic file writes: a crash, a kill or a full disk leaves the old content or the new."""

import os
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from judgementbench.core.errors import WriteError

PARTIAL_SUFFIX = ".partial"

# Windows will not replace a file while it is open, as it is for a moment to any reader or virus scanner.
_WAITS_FOR_READERS = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)


def write_files(contents: Mapping[Path, bytes], *, mode: int = 0o666) -> None:
    """Replaces each file atomically. No file is replaced until all have reached the disk."""
    staged = {path: path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}") for path in contents}
    try:
        for path, partial in staged.items():
            write_synced(partial, contents[path], mode)
        for path, partial in staged.items():
            replace_file(partial, path)
    except OSError as error:
        for partial in staged.values():
            with suppress(OSError):
                partial.unlink()
        raise write_error(path, error) from None
    for folder in {path.parent for path in contents}:
        sync_folder(folder)


def write_synced(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Makes a new file, and waits until it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_error(path: Path, error: OSError, outcome: str = "What was stored before is intact.") -> WriteError:
    return WriteError(
        f"Cannot write {path}: {error.strerror}. Check the free space and the folder's permissions, close any "
        f"program that has the file open, then repeat the command. {outcome}"
    )


def replace_file(new: Path, path: Path) -> None:
    for seconds in _WAITS_FOR_READERS:
        with suppress(PermissionError):
            new.replace(path)
            return
        time.sleep(seconds)
    new.replace(path)


def sync_folder(folder: Path) -> None:
    """Makes a rename survive a power cut, on the systems that let a folder be opened."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
