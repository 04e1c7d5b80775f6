"""A workspace: a folder with `judgementbench.toml` and the five data folders."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock

from judgementbench.core.config import Config, read_toml, validate
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import digest

CONFIG_FILE = "judgementbench.toml"
FOLDERS = ("tasks", "gold", "scaffolds", "runs", "reports")

_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


@dataclass(frozen=True)
class Workspace:
    root: Path
    config: Config

    @classmethod
    def at(cls, root: Path) -> Workspace:
        path = root / CONFIG_FILE
        if not path.is_file():
            raise InputError(f"{root} is not a workspace: it has no {CONFIG_FILE}. Make one with `jb init`.")
        return cls(root, validate(Config, read_toml(path), path))

    @classmethod
    def find(cls, named: Path | None) -> Workspace:
        """Returns the workspace named, or that in $JB_WORKSPACE, or else the nearest at or above this folder."""
        if root := named_root(named) or nearest_root(Path.cwd()):
            return cls.at(root)
        raise InputError("This folder is not in a workspace. Name one with `jb -C DIR`, or run `jb init`.")

    def lock(self, name: str) -> BaseFileLock:
        """Returns a lock between processes, which the system releases if its holder dies."""
        return FileLock(self.root / ".locks" / name)


def named_root(named: Path | None) -> Path | None:
    """Returns the folder named, or else the one in $JB_WORKSPACE."""
    chosen = named or os.environ.get("JB_WORKSPACE")
    return Path(chosen).expanduser() if chosen else None


def nearest_root(folder: Path) -> Path | None:
    """Returns the nearest workspace at or above `folder`."""
    return next((root for root in (folder, *folder.parents) if (root / CONFIG_FILE).is_file()), None)


def file_stem(name: str) -> str:
    """Returns a file name that shows `name`, distinct for distinct names even where the disk ignores case."""
    slug = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:60]
    return name if slug == name and not _WINDOWS_DEVICE.fullmatch(slug) else f"{slug}~{digest(name)[:12]}"


def is_file_stem(name: str) -> bool:
    """Returns whether `file_stem` could have given this name. No sync tool's name for a copy passes."""
    return re.fullmatch(r"[a-z0-9_~-]+", name) is not None


def shipped(folder: str) -> Path:
    """Returns a public data folder: at the top of a checkout, or inside an installed package."""
    package = Path(__file__).parents[1]
    installed = package / "_shipped"
    return (installed if installed.is_dir() else package.parents[1]) / folder
