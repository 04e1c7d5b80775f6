"""Keeping plain text and providers' keys out of the next `git add -A`."""

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from judgementbench.core.errors import InputError
from judgementbench.core.files import PARTIAL_SUFFIX, write_files
from judgementbench.core.workspace import nearest_root
from judgementbench.store.git import Repository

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


def protect_workspace(root: Path) -> None:
    """Add to its `.gitignore` and `.gitattributes` the lines that they lack."""
    for name, lines in _WORKSPACE_LINES.items():
        _add_lines(root / name, lines)


def write_plain_text(contents: Mapping[Path, bytes]) -> None:
    """Write private text to files that only their owner can read, and that git ignores."""
    keep_out_of_git(contents)
    write_files(contents, mode=0o600)


def keep_out_of_git(paths: Collection[Path]) -> None:
    """Have git ignore files that are about to be written, if they are in a repository or a workspace."""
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
    """For a publication's files, of which a workspace would ignore the tables."""
    if nearest_root(folder.resolve()):
        _add_lines(folder / ".gitignore", [f"!/{name}" for name in names if matches(name, _DATA_FILES)])


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _add_lines(path: Path, lines: list[str]) -> None:
    present = path.read_bytes().splitlines() if path.exists() else []
    if lacking := [line.encode() for line in lines if line.encode() not in present]:
        write_files({path: b"\n".join([*present, *lacking, b""])})
