"""Finding the imported scores that do not count, so that the import can say why."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from judgementbench.cells.replaying import cells_of
from judgementbench.core.records import Entry, Task
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.journal import open_journals
from judgementbench.tables import Row


@dataclass(frozen=True)
class UnusedScores:
    """A cell whose imported scores are not the ones that count."""

    entry: Entry
    task: str
    repeat: int
    why: str


def unused_scores(vault: Vault, task: Task, rows: list[Row]) -> Iterator[UnusedScores]:
    """A run here outranks an import. Otherwise an export that came back would hide the run's going stale."""
    given: defaultdict[tuple[Entry, int], dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row["score"] is not None:
            given[Entry(row["model"], row["scaffold"]), row["repeat"]][row["item"]] = row["score"]
    for cell in cells_of(vault, ScaffoldLibrary(vault.workspace), task, open_journals(vault, task.id)):
        scores = given.get((cell.entry, cell.repeat), {})
        if any(not math.isclose(cell.scores.get(item, math.nan), score) for item, score in scores.items()):
            why = (
                "they are the same scores that went stale when the task was edited"
                if cell.is_imported
                else f"that entry was run here, and its own cell counts, which is {cell.state}"
            )
            yield UnusedScores(cell.entry, task.id, cell.repeat, why)
