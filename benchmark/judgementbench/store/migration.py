"""Renaming the files that earlier releases named for their tasks' ids.

No bundle is opened, so any member can do it for all, and every clone makes the same files.
"""

import re
import shutil
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.files import PARTIAL_SUFFIX
from judgementbench.core.hashing import digest
from judgementbench.store.git import merge_conflicts
from judgementbench.store.keys import CACHE, is_append_only
from judgementbench.store.task_names import hidden_stem, shows_id
from judgementbench.store.transaction import transaction
from judgementbench.store.vault import ARMOR_BEGIN, Vault

KEPT_SUFFIX = "-v1.age"

_FILES = ("tasks/*.age", "tasks/*.holdout", "gold/*.age", "runs/recorded/*.age", "runs/releases/*/tasks/*.age")
_FOLDERS = ("gold/*/", "runs/journal/*/", "runs/releases/*/cells/*/")
_LEFT_BY_KILLS = tuple(f"{folder}/.*{PARTIAL_SUFFIX}" for folder in ("tasks", "gold", "runs/recorded"))


def kept_name(path: Path) -> str:
    """Returns a version 1 gold file's name among its task's records. It holds the id, which resealing would change."""
    return digest(path.read_bytes().hex())[:16] + KEPT_SUFFIX if path.parent.name == "gold" else path.name


def has_old_names(root: Path) -> bool:
    """Returns whether any path shows a task's id, as one also does after a merge with an unmigrated clone."""
    return bool(_showing_ids(root, *_FILES, *_FOLDERS))


def has_new_names(root: Path) -> bool:
    return any(not shows_id(path.stem) for path in root.glob("tasks/[!.]*.age"))


def hide_task_ids(vault: Vault) -> None:
    """Renames all the files that show tasks' ids, or none. It may be killed and repeated."""
    root = vault.workspace.root
    if conflicts := merge_conflicts(vault):
        raise JudgementBenchError("\n".join(conflicts))
    with transaction(vault) as change:
        # First, as nothing would come back for it after a kill.
        shutil.rmtree(root / CACHE, ignore_errors=True)
        for old, new in _moves(root):
            content = old.read_bytes()
            if is_append_only(root, new) and new.suffix == ".age":
                content = _armored(content)
            elif new.exists() and new.read_bytes() != content:
                raise JudgementBenchError(
                    f"{old} and {new} are two versions of one file, as when a colleague changed it before upgrading. "
                    "Delete one of them, and make its change again."
                )
            change.move(old, new, content)
        change.delete(path for pattern in _LEFT_BY_KILLS for path in root.glob(pattern))
    for folder in _showing_ids(root, *_FOLDERS):
        # A run of an earlier release may just have added a reply, which the next command moves.
        if not any(_files_in(folder)):
            shutil.rmtree(folder, ignore_errors=True)


def _showing_ids(root: Path, *patterns: str) -> list[Path]:
    return sorted(path for pattern in patterns for path in root.glob(pattern) if shows_id(path.stem))


def _moves(root: Path) -> Iterator[tuple[Path, Path]]:
    for path in _showing_ids(root, *_FILES):
        new = path.with_stem(hidden_stem(path.stem))
        yield path, new.with_suffix("") / kept_name(path) if path.parent == root / "gold" else new
    for folder in _showing_ids(root, *_FOLDERS):
        for path in _files_in(folder):
            yield path, folder.with_name(hidden_stem(folder.name)) / path.relative_to(folder)


def _files_in(folder: Path) -> list[Path]:
    """Returns the files under a folder, less the hidden ones that interrupted writes or other programs leave."""
    return [path for path in folder.rglob("[!.]*") if path.is_file()]


def _armored(sealed: bytes) -> bytes:
    """Returns the same age file in its text form, which git does not take for the old one renamed.

    A rename would conflict with every clone that has replaced the file, as each run does, or has added one beside it.
    """
    if sealed.startswith(ARMOR_BEGIN):
        return sealed
    lines = re.findall(rb".{1,64}", b64encode(sealed))
    return b"\n".join([ARMOR_BEGIN, *lines, ARMOR_BEGIN.replace(b"BEGIN", b"END"), b""])
