"""A vault for a process that stays open and must write no cache."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from judgementbench.core.workspace import Workspace
from judgementbench.store.vault import Vault


@dataclass(frozen=True)
class CacheMemory:
    """It outlasts any one vault."""

    files: dict[Path, Any] = field(default_factory=dict)
    """What each file of the cache would hold."""
    parsed: dict[tuple[str, str, str], tuple[str, list[Any]]] = field(default_factory=dict)
    """By view, task and model, the key of that part and its records."""


class InMemoryVault(Vault):
    def __init__(self, workspace: Workspace, memory: CacheMemory) -> None:
        super().__init__(workspace)
        self.memory = memory
