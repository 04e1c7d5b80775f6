"""Which parts of access each file needs. That is told from its path, so it is known without opening it."""

from pathlib import Path
from typing import Literal

from judgementbench.core.workspace import file_stem

Part = Literal["tasks", "gold", "holdout"]
PARTS: tuple[Part, ...] = ("tasks", "gold", "holdout")
CACHE = "runs/cache"
STUDY_FOLDER = "runs/studies"


def holdout_marker(root: Path, task: str) -> Path:
    """An empty file that says a task is held out, to those who cannot open the task."""
    return _marker(root, file_stem(task))


def needs(root: Path, bundle: Path) -> set[Part]:
    parts: set[Part] = {"tasks"}
    if bundle.parent in (root / "gold", root / STUDY_FOLDER):
        parts.add("gold")
    if _marker(root, stem_of(root, bundle)).exists():
        parts.add("holdout")
    return parts


def stem_of(root: Path, bundle: Path) -> str:
    """The file stem of the task that a bundle is about, if it is about one."""
    if bundle.parent.parent == root / "runs" / "journal":
        return bundle.parent.name
    is_per_task = bundle.parent.name in ("tasks", "gold", "recorded") or bundle.is_relative_to(root / CACHE)
    return bundle.stem if is_per_task else ""


def bundle_paths(root: Path) -> list[Path]:
    """All but the cache, which is deleted and not sealed again when access changes."""
    paths = (path for folder in ("tasks", "gold", "runs") for path in (root / folder).rglob("[!.]*.age"))
    return sorted(path for path in paths if not path.is_relative_to(root / CACHE))


def _marker(root: Path, stem: str) -> Path:
    return root / "tasks" / f"{stem}.holdout"
