"""The numbers that stand for tasks in publications. A task keeps its number for good."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from judgementbench.store import Format, Vault
from judgementbench.store.journal import now

FOLDER = "runs/numbers"


@dataclass(frozen=True)
class Numbering:
    time: datetime
    numbers: dict[str, int]


NUMBERING = Format("numbers", 1, Numbering, if_lost="expect its tasks to get new numbers in public")


def numbering_paths(vault: Vault) -> list[Path]:
    return sorted((vault.workspace.root / FOLDER).glob("[!.]*.age"))


def load_numbers(vault: Vault) -> dict[str, int]:
    """Where two clones gave out the same number, or numbered the same task, the earlier stands."""
    numbers: dict[str, int] = {}
    numberings = [vault.open(path, NUMBERING) for path in numbering_paths(vault)]
    for numbering in sorted(numberings, key=lambda numbering: numbering.time):
        taken = set(numbers.values())
        numbers = {task: number for task, number in numbering.numbers.items() if number not in taken} | numbers
    return numbers


def next_numbers(known: Mapping[str, int], tasks: Sequence[str]) -> dict[str, int]:
    """For those of `tasks` that have none, in their order."""
    new = (task for task in tasks if task not in known)
    return {task: number for number, task in enumerate(new, max(known.values(), default=0) + 1)}


def save_numbers(vault: Vault, numbers: Mapping[str, int]) -> None:
    path = vault.workspace.root / FOLDER / f"{secrets.token_hex(8)}.age"
    vault.seal({path: NUMBERING.encode(Numbering(now(), dict(numbers)))})
