"""Finding the imported scores that do not count, so that the import can say why."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from judgementbench.cells.cell import Cell
from judgementbench.core.records import Entry
from judgementbench.core.result import JSON_INLINE
from judgementbench.tables import Row


@dataclass(frozen=True)
class UnusedScores:
    """A cell whose imported scores are not the ones that count."""

    entry: Entry = field(metadata=JSON_INLINE)
    task: str
    repeat: int
    why: str


def unused_scores(cells: Sequence[Cell], rows: Sequence[Row]) -> Iterator[UnusedScores]:
    """A run here outranks an import. Otherwise an export that came back would hide the run's going stale."""
    given: defaultdict[tuple[Entry, int], dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row["score"] is not None:
            given[Entry(row["model"], row["scaffold"]), row["repeat"]][row["item"]] = row["score"]
    for cell in cells:
        scores = given.get((cell.entry, cell.repeat), {})
        if any(not math.isclose(cell.scores.get(item, math.nan), score) for item, score in scores.items()):
            why = (
                "they are the same scores that went stale when the task was edited"
                if cell.is_imported
                else f"that entry was run here, and its own cell counts, which is {cell.state}"
            )
            yield UnusedScores(cell.entry, cell.task, cell.repeat, why)
