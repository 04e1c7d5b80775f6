"""Finding private things that lie in plain text, in a folder or in git's index."""

import io
import os
import re
import sys
import zipfile
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

from judgementbench.core.result import Result
from judgementbench.store.git import Repository
from judgementbench.store.gitignore import ENV_FILES, matches
from judgementbench.store.text_index import TextIndex
from judgementbench.store.vault import ARMOR_BEGIN
from judgementbench.tables.decoding import guess_encoding
from judgementbench.tables.delimited import find_header
from judgementbench.tables.options import ReadOptions

if sys.version_info < (3, 14):
    import zipfile_zstd  # noqa: F401 - it lets zipfile open Inspect's logs

MAX_BYTES = 50 * 2**20

_AGE_HEADER = b"age-encryption.org/v1\n"
_ENV_TEMPLATES = (".example", ".sample", ".template")
_SECRET_KEY = re.compile(r"AGE-SECRET-KEY-1[0-9A-Z]{58}")
_TOOL_FOLDERS = {".git", ".locks", "node_modules", "__pycache__", ".mypy_cache", ".ruff_cache", ".local-model"}


@dataclass
class CheckResult(Result):
    bundles: int = 0
    files: int = 0
    problems: list[str] = field(default_factory=list)
    not_scanned: list[str] = field(default_factory=list)


def scan_folder(root: Path, index: TextIndex, checked: CheckResult, skipped: Container[Path] = ()) -> None:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(
            name for name in subfolders if name not in _TOOL_FOLDERS and not Path(folder, name, "pyvenv.cfg").exists()
        )
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_file() and path not in skipped:
                _scan_file(path, index, checked)


def scan_git_index(root: Path, index: TextIndex, checked: CheckResult) -> None:
    repository = Repository.around(root)
    if repository is None:
        return
    for name, blob in repository.staged():
        if matches(Path(name).name, ENV_FILES) and not name.endswith(_ENV_TEMPLATES):
            checked.problems.append(f"{name} (in git's index) may hold providers' keys. Use `git rm --cached`.")
        if not name.endswith(".age"):
            _scan(f"{name} (in git's index)", repository.content(blob), index, checked, "Use `git rm --cached`.")


def _scan_file(path: Path, index: TextIndex, checked: CheckResult) -> None:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except PermissionError:
        # Windows locks a sheet that is open in Excel, the very file most likely to hold a task.
        checked.problems.append(f"{path} cannot be read. Close any program that has it open, or move it away.")
    else:
        _scan(str(path), content, index, checked)


def _scan(
    name: str, content: bytes, index: TextIndex, checked: CheckResult, remedy: str = "Move it away or delete it."
) -> None:
    if content.startswith((_AGE_HEADER, ARMOR_BEGIN)):
        return
    try:
        parts = _unzipped(content)
    except (zipfile.BadZipFile, RuntimeError, OverflowError):
        checked.not_scanned.append(name)
        return
    checked.files += 1
    found = []
    for part in parts:
        text = part.decode(guess_encoding(part), errors="replace")
        found += [f"text of {label}" for label in index.find_in(text)]
        found += ["a secret age key"] if _SECRET_KEY.search(text) else []
        header = set(find_header(text, ReadOptions())[1])
        if header >= {"task", "item"}:
            found += ["a table of grades"] if header & {"grade", "gold"} else []
            found += ["a table of items' scores"] if "score" in header else []
    if found:
        more = f", and {len(found) - 1:,} more" if len(found) > 1 else ""
        checked.problems.append(f"{name} holds {found[0]}{more}, in plain form. {remedy}")


def _unzipped(content: bytes) -> list[bytes]:
    """The members of an archive, as spreadsheets and documents are; or else the content itself."""
    if len(content) > MAX_BYTES:
        raise OverflowError
    if not content.startswith(b"PK\x03\x04"):
        return [content]
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise OverflowError
        return [archive.read(member) for member in archive.infolist()]
