"""The journal's cache for a process that stays open and must write nothing."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from judgementbench.cells.cache import CachedPart, CachedView, JournalCache
from judgementbench.core.records import Task
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store.in_memory import InMemoryVault

T = TypeVar("T")


class MemoryCache(JournalCache[T]):
    """It starts from the cache on disk, and keeps in the vault's memory what it adds and what it parses."""

    def __init__(self, vault: InMemoryVault, library: ScaffoldLibrary, view: CachedView[T]) -> None:
        super().__init__(vault, library, view)
        self._files, self._parsed = vault.memory.files, vault.memory.parsed

    def _open(self, task: Task) -> dict[str, CachedPart]:
        if self._path(task) not in self._files:
            self._save(task, super()._open(task))
        return dict(self._files[self._path(task)])

    def _save(self, task: Task, parts: dict[str, CachedPart]) -> None:
        self._files[self._path(task)] = parts

    def _records(self, task: Task, prefix: str, part: CachedPart) -> list[T]:
        place = self._view.folder, task.id, prefix
        if place not in self._parsed or self._parsed[place][0] != part.key:
            self._parsed[place] = part.key, super()._records(task, prefix, part)
        return self._parsed[place][1]

    def _for_workers(self, tasks: Sequence[Task], unread: Mapping[str, int]) -> list[Task]:
        """None, as workers hand over their results on disk."""
        return []
