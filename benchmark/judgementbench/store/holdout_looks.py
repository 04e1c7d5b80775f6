"""The log of looks at the holdout split. Each look at its scores spends a little of its worth."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from judgementbench.core.records import Task
from judgementbench.store.journal_records import now
from judgementbench.store.task_names import is_held_out
from judgementbench.store.vault import Envelope, Format, Vault

FOLDER = "runs/looks"


@dataclass(frozen=True)
class HoldoutLook:
    time: datetime
    by: str
    purpose: str
    tasks: tuple[str, ...]


LOOK = Format("look", 1, HoldoutLook, if_lost="count one more look at the holdout than is shown")


def log_look(vault: Vault, tasks: Sequence[Task], purpose: str) -> None:
    """Note that the holdout tasks among `tasks` are about to be scored."""
    if held_out := [task.id for task in tasks if is_held_out(vault, task)]:
        vault.seal(pack_look(vault, held_out, purpose))


def pack_look(vault: Vault, tasks: Sequence[str], purpose: str) -> dict[Path, Envelope]:
    """A file each, so that logs merge in git."""
    look = HoldoutLook(now(), vault.user_name, purpose, tuple(tasks))
    return {vault.workspace.root / FOLDER / f"{secrets.token_hex(8)}.age": LOOK.encode(look)}


def count_looks(vault: Vault, tasks: Sequence[Task]) -> int:
    """Those that took in any of `tasks`."""
    ids = {task.id for task in tasks}
    return sum(not ids.isdisjoint(look.tasks) for look in load_looks(vault))


def look_paths(vault: Vault) -> list[Path]:
    return sorted((vault.workspace.root / FOLDER).glob("[!.]*.age"))


def load_looks(vault: Vault) -> list[HoldoutLook]:
    """Oldest first."""
    return sorted((vault.open(path, LOOK) for path in look_paths(vault)), key=lambda look: look.time)
