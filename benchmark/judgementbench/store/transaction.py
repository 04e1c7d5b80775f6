"""Changes to tasks, gold and keys, each of which is all or nothing even if the process is killed.

New content is staged in `.pending/`. Writing the manifest there commits the change, and the files are then moved into
place. After a kill, `recover` finishes a change that has a manifest and discards one that has none.
"""

import errno
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

from filelock import Timeout
from pydantic import AfterValidator, BaseModel, ValidationError

from judgementbench.core.errors import JudgementBenchError, WriteError
from judgementbench.core.files import replace_file, sync_folder, write_error, write_files, write_synced
from judgementbench.core.records import Split, Task
from judgementbench.core.workspace import Workspace
from judgementbench.store.keys import KEYS_FILE, KeyList, cache_paths, needs, stem_of
from judgementbench.store.task_names import holdout_marker, look_again, pack_new_key, task_stem
from judgementbench.store.vault import Envelope, Vault

PENDING = ".pending"
_MANIFEST = "manifest.json"
_LOCK = "edit"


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


class Transaction:
    """One change to many files. Reads see none of it until it is committed.

    Set keys and splits first, as they decide who may open the rest.
    """

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self._root = vault.workspace.root
        self._keys = vault.keys
        self._splits: dict[str, Split] = {}
        self._written: dict[Path, int] = {}
        self._deleted: set[Path] = set()
        self._count = 0

    def __contains__(self, path: Path) -> bool:
        """Returns whether the change writes or deletes the file."""
        return path in self._written or path in self._deleted

    def set_keys(self, keys: KeyList) -> None:
        self._keys = keys
        self._write(self._root / KEYS_FILE, keys.encode())

    def set_split(self, task: Task) -> None:
        self.vault.require(["holdout"], f'put task "{task.id}" in the {task.split} split')
        self._splits[task_stem(self.vault, task.id)] = task.split
        marker = holdout_marker(self.vault, task.id)
        if task.split == "holdout":
            self._write(marker, b"")
        else:
            self._deleted.add(marker)

    def seal(self, bundles: Mapping[Path, Envelope]) -> None:
        for path, envelope in bundles.items():
            parts = needs(self._root, path, self._splits.get(stem_of(self._root, path)))
            self.vault.require(parts, f"change {path}")
            self._write(path, self.vault.encrypt(envelope, self._keys.with_access(parts)))

    def reseal(self, paths: Iterable[Path]) -> None:
        """Seals files again to those who may now open them, unless this transaction has already replaced them."""
        for path in paths:
            # A run may have compacted it away.
            with suppress(FileNotFoundError):
                if path not in self:
                    self.seal({path: self.vault.decrypt(path)})

    def move(self, old: Path, new: Path, sealed: bytes) -> None:
        self._write(new, sealed)
        self._deleted.add(old)

    def delete(self, paths: Iterable[Path]) -> None:
        self._deleted.update(paths)

    def commit(self) -> None:
        self.seal(pack_new_key(self.vault, self.__contains__))
        # The cache is listed last, as reading cells during the transaction adds to it.
        if self._splits or self._root / KEYS_FILE in self:
            self.delete(cache_paths(self._root))
        if self._written or self._deleted:
            self._write_manifest()

    def _write(self, path: Path, content: bytes) -> None:
        self._count += 1
        try:
            if self._count == 1:
                write_synced(self._root / PENDING / ".gitignore", b"*\n")
            write_synced(self._root / PENDING / str(self._count), content)
        except OSError as error:
            raise write_error(path, error) from None
        self._written[path] = self._count

    def _write_manifest(self) -> None:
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


@contextmanager
def transaction(vault: Vault) -> Iterator[Transaction]:
    """Starts a transaction once any other has ended, and commits it when the block ends without an error."""
    root = vault.workspace.root
    with vault.workspace.lock(_LOCK):
        recover_staged(root)
        look_again(vault)
        change = Transaction(vault)
        try:
            yield change
            change.commit()
        finally:
            recover_staged(root)


def recover(workspace: Workspace) -> None:
    """Finishes or discards a transaction that was killed. One that is still being prepared is left alone."""
    if (workspace.root / PENDING).exists():
        with suppress(Timeout), workspace.lock(_LOCK).acquire(blocking=is_committed(workspace.root)):
            recover_staged(workspace.root)


def is_committed(root: Path) -> bool:
    return (root / PENDING / _MANIFEST).exists()


def recover_staged(root: Path) -> None:
    """Applies the staged change if it was committed, and removes what is left of it. It may be killed and repeated."""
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
