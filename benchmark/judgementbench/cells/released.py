"""The cells that a release holds.

They are stored, and not replayed from the journal, so that a release's numbers survive later retries, new prices and
a better reader of replies. That makes the fields of `Cell` a stored format.
"""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from judgementbench.cells.cell import NOT_RUN, Cell, State
from judgementbench.core.records import Entry
from judgementbench.store import Envelope, Format, Vault
from judgementbench.store.journal import now
from judgementbench.store.releases import IF_LOST, Release, cells_path


@dataclass(frozen=True)
class ReleasedCells:
    time: datetime
    cells: tuple[Cell, ...]


RELEASED_CELLS = Format("released-cells", 3, ReleasedCells, if_lost=IF_LOST)


def load_released_cells(vault: Vault, release: Release, task: str) -> list[Cell]:
    """One for each entry and repeat. A cell that is done is never replaced."""
    first = cells_path(vault, release, task)
    later = [vault.open(path, RELEASED_CELLS) for path in first.parent.glob("[!.]*.age") if path != first]
    held: dict[tuple[Entry, int], Cell] = {}
    for file in (vault.open(first, RELEASED_CELLS), *sorted(later, key=lambda file: file.time)):
        held |= {(cell.entry, cell.repeat): cell for cell in worth_adding(held.values(), file.cells)}
    return [held[key] for key in sorted(held)]


def worth_adding(held: Iterable[Cell], cells: Iterable[Cell]) -> list[Cell]:
    """Those of `cells` that are new, or that differ from one that is not done."""
    by_key = {(cell.entry, cell.repeat): cell for cell in held}
    return [
        cell
        for cell in map(_as_released, cells)
        if (old := by_key.get((cell.entry, cell.repeat))) is None or (old.state != State.DONE and old != cell)
    ]


def pack_cells(
    vault: Vault, release: Release, task: str, cells: Sequence[Cell], *, are_added: bool = False
) -> dict[Path, Envelope]:
    first = cells_path(vault, release, task)
    path = first.with_stem(secrets.token_hex(8)) if are_added else first
    return {path: RELEASED_CELLS.encode(ReleasedCells(now(), tuple(map(_as_released, cells))))}


def _as_released(cell: Cell) -> Cell:
    """Nothing that arrives later changes a release, so there a pending cell is missing."""
    return replace(cell, state=State.MISSING, cause=NOT_RUN) if cell.state == State.PENDING else cell
