"""The log of looks at the holdout split. Each look at its scores spends a little of its worth."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from judgementbench.core.records import Task
from judgementbench.store.journal_records import now
from judgementbench.store.task_names import is_held_out
from judgementbench.store.vault import Envelope, Format, RecordFolder, Vault

FOLDER = "runs/looks"


@dataclass(frozen=True)
class HoldoutLook:
    time: datetime
    by: str
    purpose: str
    tasks: tuple[str, ...]


LOOKS = RecordFolder(FOLDER, Format("look", 1, HoldoutLook, if_lost="count one more look at the holdout than is shown"))


def log_look(vault: Vault, tasks: Sequence[Task], purpose: str) -> None:
    """Records that the holdout tasks among `tasks` are about to be scored."""
    if held_out := [task.id for task in tasks if is_held_out(vault, task)]:
        vault.seal(pack_look(vault, held_out, purpose))


def pack_look(vault: Vault, tasks: Sequence[str], purpose: str) -> dict[Path, Envelope]:
    """Returns what to seal to record a look at these tasks."""
    return LOOKS.pack(vault, HoldoutLook(now(), vault.user_name, purpose, tuple(tasks)))


def count_looks(vault: Vault, tasks: Sequence[Task]) -> int:
    """Returns the number of looks that took in any of `tasks`."""
    ids = {task.id for task in tasks}
    return sum(not ids.isdisjoint(look.tasks) for look in load_looks(vault))


def load_looks(vault: Vault) -> list[HoldoutLook]:
    """Returns every look, oldest first."""
    return sorted(LOOKS.load(vault), key=lambda look: look.time)
