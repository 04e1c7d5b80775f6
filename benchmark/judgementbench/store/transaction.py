"""Changes to tasks, gold and keys. Each is all or nothing, even if the process is killed."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from judgementbench.core import staging
from judgementbench.core.records import Split, Task
from judgementbench.core.workspace import Workspace
from judgementbench.store.access import cache_paths, needs, stem_of
from judgementbench.store.keys import KEYS_FILE, KeyList
from judgementbench.store.task_names import holdout_marker, look_again, pack_new_key, task_stem
from judgementbench.store.vault import Envelope, Vault

_LOCK = "edit"


class Transaction:
    """Reads see none of it until it is committed. Set keys and splits first, as they decide who may open the rest."""

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self._root = vault.workspace.root
        self._files = staging.StagedFiles(self._root)
        self._keys = vault.keys
        self._splits: dict[str, Split] = {}

    def __contains__(self, path: Path) -> bool:
        """Whether it writes or deletes the file."""
        return path in self._files

    def set_keys(self, keys: KeyList) -> None:
        self._keys = keys
        self._files.write(self._root / KEYS_FILE, keys.encode())

    def set_split(self, task: Task) -> None:
        self.vault.require(["holdout"], f'put task "{task.id}" in the {task.split} split')
        self._splits[task_stem(self.vault, task.id)] = task.split
        marker = holdout_marker(self.vault, task.id)
        if task.split == "holdout":
            self._files.write(marker, b"")
        else:
            self._files.delete(marker)

    def seal(self, bundles: Mapping[Path, Envelope]) -> None:
        for path, envelope in bundles.items():
            parts = needs(self._root, path, self._splits.get(stem_of(self._root, path)))
            self.vault.require(parts, f"change {path}")
            self._files.write(path, self.vault.encrypt(envelope, self._keys.with_access(parts)))

    def reseal(self, paths: Iterable[Path]) -> None:
        """Seal files again to those who may now open them, unless this transaction has already replaced them."""
        for path in paths:
            # A run may have compacted it away.
            with suppress(FileNotFoundError):
                if path not in self:
                    self.seal({path: self.vault.decrypt(path)})

    def move(self, old: Path, new: Path, sealed: bytes) -> None:
        self._files.write(new, sealed)
        self._files.delete(old)

    def delete(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self._files.delete(path)

    def commit(self) -> None:
        self.seal(pack_new_key(self.vault, self.__contains__))
        # The cache is listed last, as reading cells during the transaction adds to it.
        if self._splits or self._root / KEYS_FILE in self:
            self.delete(cache_paths(self._root))
        self._files.commit()


@contextmanager
def transaction(vault: Vault) -> Iterator[Transaction]:
    """Waits for any other, and commits when the block ends without an error."""
    root = vault.workspace.root
    with vault.workspace.lock(_LOCK):
        staging.recover(root)
        look_again(vault)
        change = Transaction(vault)
        try:
            yield change
            change.commit()
        finally:
            staging.recover(root)


def recover(workspace: Workspace) -> None:
    """Finish or discard a transaction that was killed. One that is still being prepared is left alone."""
    if staging.is_pending(workspace.root):
        with suppress(Timeout), workspace.lock(_LOCK).acquire(blocking=staging.is_committed(workspace.root)):
            staging.recover(workspace.root)
