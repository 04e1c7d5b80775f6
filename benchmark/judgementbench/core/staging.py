"""Changing many files as one, with a redo log.

New content is staged in `.pending/`. Writing the manifest there commits the change, and the files are then moved into
place. After a kill, `recover` finishes a change that has a manifest and discards one that has none.
"""

import errno
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ValidationError

from judgementbench.core.errors import JudgementBenchError, WriteError
from judgementbench.core.files import replace_file, sync_folder, write_error, write_files, write_synced

PENDING = ".pending"
_MANIFEST = "manifest.json"


def _inside_the_folder(name: str) -> str:
    if Path(name).anchor or any(folder.startswith(".") for folder in Path(name).parent.parts):
        raise ValueError("it leads out of the workspace, or into a hidden folder such as git's")
    return name


_RelativePath = Annotated[str, AfterValidator(_inside_the_folder)]


class _Manifest(BaseModel):
    version: Literal[1] = 1
    written: dict[_RelativePath, int] = {}
    """The number of each one's staged file."""
    deleted: list[_RelativePath] = []


class StagedFiles:
    """One change to the files under `root`. Only one may be under way, and `recover` must end it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._written: dict[Path, int] = {}
        self._deleted: set[Path] = set()
        self._count = 0

    def __contains__(self, path: Path) -> bool:
        return path in self._written or path in self._deleted

    def write(self, path: Path, content: bytes) -> None:
        self._count += 1
        try:
            if self._count == 1:
                write_synced(self._root / PENDING / ".gitignore", b"*\n")
            write_synced(self._root / PENDING / str(self._count), content)
        except OSError as error:
            raise write_error(path, error) from None
        self._written[path] = self._count

    def delete(self, path: Path) -> None:
        self._deleted.add(path)

    def commit(self) -> None:
        if not self._written and not self._deleted:
            return
        if not all((self._root / PENDING / str(number)).exists() for number in self._written.values()):
            raise WriteError(
                f"{self._root / PENDING} was removed meanwhile, so nothing was changed. Repeat the command."
            )
        for folder in {path.parent for path in self._written}:
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise write_error(folder, error) from None
        manifest = _Manifest(
            written={self._name(path): number for path, number in self._written.items()},
            deleted=sorted(map(self._name, self._deleted)),
        )
        sync_folder(self._root / PENDING)
        write_files({self._root / PENDING / _MANIFEST: manifest.model_dump_json().encode()})

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def is_pending(root: Path) -> bool:
    return (root / PENDING).exists()


def is_committed(root: Path) -> bool:
    return (root / PENDING / _MANIFEST).exists()


def recover(root: Path) -> None:
    """Apply the staged change if it was committed, and remove what is left of it. It may be killed and repeated."""
    if is_committed(root):
        _apply(root, _read_manifest(root / PENDING / _MANIFEST))
        (root / PENDING / _MANIFEST).unlink()
    with suppress(FileNotFoundError):
        shutil.rmtree(root / PENDING)


def _read_manifest(path: Path) -> _Manifest:
    try:
        return _Manifest.model_validate_json(path.read_bytes())
    except ValidationError:
        raise JudgementBenchError(
            f"{path} is damaged, or a newer JudgementBench wrote it. Upgrade. Failing that, delete {path.parent} and "
            "restore the workspace from git."
        ) from None


def _apply(root: Path, manifest: _Manifest) -> None:
    try:
        for name, number in manifest.written.items():
            if (staged := root / PENDING / str(number)).exists():
                _move(staged, root / name)
        for name in manifest.deleted:
            (root / name).unlink(missing_ok=True)
    except OSError as error:
        raise write_error(root / name, error, "The change is saved, and the next command finishes it.") from None
    for folder in {(root / name).parent for name in (*manifest.written, *manifest.deleted)}:
        sync_folder(folder)


def _move(staged: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        replace_file(staged, path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # A folder such as runs/ may be on another disk.
        write_files({path: staged.read_bytes()})
        staged.unlink()
