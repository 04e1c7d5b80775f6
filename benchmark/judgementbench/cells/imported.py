"""Cells from scores that were made elsewhere, and which cell counts when there are several."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from judgementbench.cells.cell import Cell, State
from judgementbench.core.records import Entry, Task
from judgementbench.store import Vault
from judgementbench.store.imported_scores import load_imported_scores

_STATES = list(State)


def with_imported(vault: Vault, task: Task, cells: Iterable[Cell]) -> list[Cell]:
    """One cell for each entry and repeat, out of these and the imported scores."""
    best: dict[tuple[Entry, int], Cell] = {}
    for cell in sorted([*cells, *_imported_cells(vault, task)], key=_precedence):
        best.setdefault((cell.entry, cell.repeat), cell)
    return [best[key] for key in sorted(best)]


def _precedence(cell: Cell) -> tuple[bool, int]:
    """A cell that was run here and answered is never masked by an import."""
    return cell.is_imported or not cell.was_answered, _STATES.index(cell.state)


def _imported_cells(vault: Vault, task: Task) -> Iterator[Cell]:
    for imported in load_imported_scores(vault, task.id).cells:
        cell = Cell(imported.entry, task.id, imported.repeat, is_imported=True, saw_grades=imported.saw_grades)
        if not imported.scores:
            yield replace(cell, state=State.MISSING, cause="imported as blank", was_answered=False)
        elif imported.is_stale(task):
            yield replace(cell, state=State.STALE, cause="task edited since the scores were imported")
        else:
            yield replace(cell, scores=imported.scores)
