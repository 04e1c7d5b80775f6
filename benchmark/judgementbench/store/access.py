"""Which parts of access each file needs. That is told from its path, so it is known without opening it."""

from pathlib import Path
from typing import Literal

from judgementbench.core.records import Split

Part = Literal["tasks", "gold", "holdout"]
PARTS: tuple[Part, ...] = ("tasks", "gold", "holdout")
BUNDLE_FOLDERS = ("tasks", "gold", "runs")
CACHE = "runs/cache"
STUDY_FOLDER = "runs/studies"
RELEASE_FOLDER = "runs/releases"
LESSON_FOLDER = "runs/lessons"
TASKS_ONLY_CACHE = f"{CACHE}/tasks-only"
"""For keys without gold access. The rest of the cache is worked out from replies to lessons too."""
GOLD_SUFFIX = "-gold.age"
"""Ends the name of a journal file about calls that show grades."""
UNFINISHED_FLAG = "keys.unfinished"
"""A release that had no transactions left this file if it was interrupted while it changed access."""
_APPEND_ONLY = (
    "journal",
    "batches",
    "exports",
    "looks",
    "numbers",
    "releases",
    "lessons",
    "scaffolds",
    "names",
    "caps",
)


def marker_path(root: Path, stem: str) -> Path:
    """An empty file that says a task is held out, to those who cannot open the task."""
    return root / "tasks" / f"{stem}.holdout"


def has_holdout(root: Path) -> bool:
    return any((root / "tasks").glob("*.holdout"))


def needs(root: Path, bundle: Path, split: Split | None = None) -> set[Part]:
    """`split` is that of the bundle's task, if it is about to change."""
    parts: set[Part] = {"tasks"}
    if _needs_gold(root, bundle):
        parts.add("gold")
    if split == "holdout" or (split is None and marker_path(root, stem_of(root, bundle)).exists()):
        parts.add("holdout")
    return parts


def _needs_gold(root: Path, bundle: Path) -> bool:
    match _place(root, bundle):
        case ("gold", *_) | ("runs", "studies" | "lessons", _):
            return True
        case ("runs", "journal", _, name):
            return name.endswith(GOLD_SUFFIX)
        case ("runs", "cache", *_):
            return not bundle.is_relative_to(root / TASKS_ONLY_CACHE)
    return False


def stem_of(root: Path, bundle: Path) -> str:
    """The file stem of the task that a bundle is about, if it is about one."""
    match _place(root, bundle):
        case ("gold", stem, _) | ("runs", "journal", stem, _) | ("runs", "releases", _, "cells", stem, _):
            return stem
        case ("tasks" | "gold", _) | ("runs", "recorded" | "cache", *_) | ("runs", "releases", _, "tasks", _):
            return bundle.stem
    return ""


def is_append_only(root: Path, bundle: Path) -> bool:
    """Whether it is of a kind whose content never changes, so that any two copies hold the same."""
    match _place(root, bundle):
        case ("gold", _, _):
            return True
        case ("runs", folder, *_):
            return folder in _APPEND_ONLY
    return False


def bundle_paths(root: Path) -> list[Path]:
    """All but the cache, which is deleted and not sealed again when access changes."""
    paths = (path for folder in BUNDLE_FOLDERS for path in (root / folder).rglob("[!.]*.age"))
    return sorted(path for path in paths if not path.is_relative_to(root / CACHE))


def cache_paths(root: Path) -> list[Path]:
    return list((root / CACHE).rglob("*.age"))


def _place(root: Path, bundle: Path) -> tuple[str, ...]:
    return bundle.parts[len(root.parts) :]
