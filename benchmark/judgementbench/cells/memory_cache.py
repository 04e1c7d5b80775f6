"""The journal's cache for a process that stays open and must write nothing."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from judgementbench.cells.cache import CachedPart, CachedView, JournalCache
from judgementbench.core.records import Task
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault

T = TypeVar("T")


class MemoryCache(JournalCache[T]):
    """It starts from the cache on disk, and keeps in `memory` what it adds and what it parses."""

    def __init__(self, vault: Vault, library: ScaffoldLibrary, view: CachedView[T], memory: dict[object, Any]) -> None:
        super().__init__(vault, library, view)
        self._memory = memory

    def _open(self, task: Task) -> dict[str, CachedPart]:
        if self._path(task) not in self._memory:
            self._save(task, super()._open(task))
        return dict(self._memory[self._path(task)])

    def _save(self, task: Task, parts: dict[str, CachedPart]) -> None:
        self._memory[self._path(task)] = parts

    def _records(self, task: Task, prefix: str, part: CachedPart) -> list[T]:
        place = self._view.folder, task.id, prefix
        if place not in self._memory or self._memory[place][0] != part.key:
            self._memory[place] = part.key, super()._records(task, prefix, part)
        return list(self._memory[place][1])

    def _for_workers(self, tasks: Sequence[Task], unread: Mapping[str, int]) -> list[Task]:
        """None, as workers hand over their results on disk."""
        return []
