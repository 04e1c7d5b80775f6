"""Reading the git repository around a workspace, and keeping plain text and providers' keys out of it.

git is only ever asked questions. The only changes made for it are lines in `.gitignore` and `.gitattributes`.
"""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.files import PARTIAL_SUFFIX, write_files
from judgementbench.core.workspace import nearest_root

_SUBMODULE = "160000"

ENV_FILES = (".env*", "*.env", "*.env.*")
_DATA_FILES = ("*.csv", "*.tsv", "*.xlsx", "*.jsonl", "*.eval")
"""Exports, and also what no command writes: the tables to import, and the results of exported calls."""
_WORKSPACE_LINES = {
    ".gitignore": [
        "/reports/*",
        ".locks/",
        f"*{PARTIAL_SUFFIX}",
        *ENV_FILES,
        *_DATA_FILES,
    ],
    # Converting line ends, as git may on Windows, would damage a bundle.
    ".gitattributes": ["*.age binary"],
}


@dataclass(frozen=True)
class Conflict:
    """The ids of a file's content on each side of a merge. A side that lacks the file has None."""

    path: Path
    base: str | None
    ours: str | None
    theirs: str | None


@dataclass(frozen=True)
class Repository:
    root: Path
    """The workspace, which may be a folder inside the repository."""

    @classmethod
    def around(cls, root: Path) -> Self | None:
        folders = (root.resolve(), *root.resolve().parents)
        return cls(root) if any((folder / ".git").exists() for folder in folders) else None

    def staged(self) -> Iterator[tuple[str, str]]:
        """Yields the name and content id of what the next commit would hold of the workspace, or change elsewhere."""
        changed = set(self._git("diff", "--cached", "-z", "--name-only", "--diff-filter=d").split(b"\0"))
        own = set(self._git("ls-files", "-z", "--full-name").split(b"\0"))
        for name, mode, blob, _ in self._index("--full-name", "--stage", ":/"):
            if (name in own or name in changed) and mode != _SUBMODULE:
                yield os.fsdecode(name), blob

    def tracks(self, path: Path) -> bool:
        return bool(self._git("--literal-pathspecs", "ls-files", "--", str(path)))

    def conflicts(self) -> list[Conflict]:
        stages: defaultdict[Path, dict[str, str]] = defaultdict(dict)
        for name, _, blob, stage in self._index("--unmerged"):
            stages[self.root / os.fsdecode(name)][stage] = blob
        return [Conflict(path, blobs.get("1"), blobs.get("2"), blobs.get("3")) for path, blobs in stages.items()]

    @property
    def is_merging(self) -> bool:
        folder = Path(os.fsdecode(self._git("rev-parse", "--absolute-git-dir").strip()))
        return any((folder / name).exists() for name in ("MERGE_HEAD", "rebase-merge", "rebase-apply"))

    def merge_base_blob(self, name: str) -> str | None:
        """Returns the id of a file's content where the two sides of a merge parted, if it was there."""
        with suppress(JudgementBenchError):
            base = self._git("merge-base", "HEAD", "MERGE_HEAD").decode().strip()
            return self._git("rev-parse", f"{base}:./{name}").decode().strip()
        return None

    def content(self, blob: str) -> bytes:
        return self._git("cat-file", "blob", blob)

    def _index(self, *options: str) -> Iterator[tuple[bytes, str, str, str]]:
        for line in filter(None, self._git("ls-files", "-z", *options).split(b"\0")):
            details, _, name = line.partition(b"\t")
            mode, blob, stage = details.decode().split()
            yield name, mode, blob, stage

    def _git(self, *arguments: str) -> bytes:
        try:
            done = subprocess.run(["git", "-C", str(self.root), *arguments], capture_output=True, check=False)
        except FileNotFoundError:
            raise JudgementBenchError(
                f"{self.root} is in a git repository, whose index cannot be searched without git. Put git on PATH."
            ) from None
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise JudgementBenchError(f"git's index could not be searched. git said: {reason}")
        return done.stdout


def protect_workspace(root: Path) -> None:
    """Adds to a workspace's `.gitignore` and `.gitattributes` the lines that they lack."""
    for name, lines in _WORKSPACE_LINES.items():
        _add_lines(root / name, lines)


def write_plain_text(contents: Mapping[Path, bytes]) -> None:
    """Writes private text to files that only their owner can read, and that git ignores."""
    keep_out_of_git(contents)
    write_files(contents, mode=0o600)


def keep_out_of_git(paths: Collection[Path]) -> None:
    """Has git ignore files that are about to be written, if they are in a repository or a workspace."""
    files = [path.resolve() for path in paths]
    for file in files:
        if file.exists() and (repository := Repository.around(file.parent)) and repository.tracks(file):
            raise InputError(
                f"git tracks {file}, and would commit its plain text. Write to another place, or first run: "
                f"git rm --cached {file}"
            )
    for file in files:
        root = nearest_root(file.parent)
        if root and matches(file.name, _DATA_FILES):
            protect_workspace(root)
        elif root or Repository.around(file.parent):
            # A log's name holds its model's.
            line = "*.eval" if file.suffix == ".eval" else "/" + re.sub(r"([][*?\\ ])", r"\\\1", file.name)
            _add_lines(file.with_name(".gitignore"), [line])


def let_into_git(folder: Path, names: Iterable[str]) -> None:
    """Has git accept a publication's tables, which a workspace would otherwise ignore."""
    if nearest_root(folder.resolve()):
        _add_lines(folder / ".gitignore", [f"!/{name}" for name in names if matches(name, _DATA_FILES)])


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _add_lines(path: Path, lines: list[str]) -> None:
    present = path.read_bytes().splitlines() if path.exists() else []
    if lacking := [line.encode() for line in lines if line.encode() not in present]:
        write_files({path: b"\n".join([*present, *lacking, b""])})
