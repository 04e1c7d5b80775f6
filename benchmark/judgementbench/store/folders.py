"""A folder that holds one bundle for each task."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.workspace import is_file_stem
from judgementbench.store.task_names import task_stem
from judgementbench.store.vault import Envelope, Format, Vault

T = TypeVar("T")


@dataclass(frozen=True)
class BundleFolder(Generic[T]):
    folder: str
    format: Format[T]
    task_of: Callable[[T], str]
    stem_of: Callable[[Vault, str], str] = task_stem

    def path(self, vault: Vault, task: str) -> Path:
        return vault.workspace.root / self.folder / f"{self.stem_of(vault, task)}.age"

    def paths(self, vault: Vault) -> list[Path]:
        """Those that the user may open."""
        # Hidden files are other programs' litter, such as the "._" files of macOS.
        return sorted(filter(vault.may_open, (vault.workspace.root / self.folder).glob("[!.]*.age")))

    def get(self, vault: Vault, task: str) -> T | None:
        path = self.path(vault, task)
        return self.open(vault, path) if path.exists() else None

    def open(self, vault: Vault, path: Path) -> T:
        record = vault.open(path, self.format)
        proper = self.path(vault, self.task_of(record))
        if not is_file_stem(path.stem):
            raise JudgementBenchError(
                f"{path} looks like a conflicted copy of {proper.name}. `jb check` says what to do."
            )
        if proper != path and proper.exists() and self.stem_of is task_stem:
            raise JudgementBenchError(
                f"{path} and {proper} are about one task, as when two clones each added it. Delete the first. "
                "`jb check` then says where its grades and replies belong."
            )
        if proper != path:
            raise self.format.unreadable(path, f"holds what belongs in {proper.name}")
        return record

    def pack(self, vault: Vault, record: T) -> dict[Path, Envelope]:
        """What to seal to store `record`."""
        return {self.path(vault, self.task_of(record)): self.format.encode(record)}
