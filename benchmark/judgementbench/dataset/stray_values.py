"""Stopping an import at a grade, a gold or a score that stands apart from its scale."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import ceil, floor

from judgementbench import tables
from judgementbench.core.errors import AmbiguousInputError
from judgementbench.core.records import Entry
from judgementbench.store.gold import Gold
from judgementbench.store.imported_scores import ImportedScores
from judgementbench.tables import Row, Table
from judgementbench.tables.strays import strays_among

_COLUMNS = {tables.GRADES: "grade", tables.GOLD: "gold", tables.JUDGES: "score"}
_MOST_CODES = 10


def refuse_strays(
    rows: Mapping[Table, Sequence[Row]],
    gold_of: Callable[[str], Gold],
    scores_of: Callable[[str], ImportedScores],
    scale: tuple[float, float] | None,
) -> None:
    """People's numbers are taken together, and so are each entry's, with those that are stored for the same tasks."""
    given: defaultdict[Entry | None, list[tuple[Row, str]]] = defaultdict(list)
    for table, column in _COLUMNS.items():
        for row in rows[table]:
            if row.cells.get(column) is not None:
                given[Entry(row["model"], row["scaffold"]) if table is tables.JUDGES else None].append((row, column))
    strays: list[tuple[Row, str]] = []
    for entry, cells in given.items():
        numbers = [row[column] for row, column in cells]
        if scale:
            apart = {number for number in numbers if not scale[0] <= number <= scale[1]}
        else:
            tasks = {row["task"] for row, _ in cells}
            stored = [number for task in tasks for number in _stored(task, entry, gold_of, scores_of)]
            # One that is stored was accepted before.
            apart = strays_among([*numbers, *stored]) - set(stored)
        strays += [(row, column) for row, column in cells if row[column] in apart]
    if strays:
        every_number = [row[column] for cells in given.values() for row, column in cells]
        raise _question(strays, (floor(min(every_number)), ceil(max(every_number))), scale)


def _stored(
    task: str, entry: Entry | None, gold_of: Callable[[str], Gold], scores_of: Callable[[str], ImportedScores]
) -> list[float]:
    if entry:
        return [score for cell in scores_of(task).cells if cell.entry == entry for score in cell.scores.values()]
    gold = gold_of(task)
    return [*gold.all_grades, *(settled.gold for settled in gold.settled.values() if settled.gold is not None)]


def _question(
    strays: Sequence[tuple[Row, str]], whole_range: tuple[int, int], scale: tuple[float, float] | None
) -> AmbiguousInputError:
    row, column = strays[0]
    rater = f' by "{row["rater"]}"' if column == "grade" else ""
    reason = f"is outside --scale {scale[0]:g} {scale[1]:g}" if scale else "stands apart from the others"
    codes = sorted({row[column] for row, column in strays})
    meanings = {"If they are right": ["--scale", *map(str, whole_range)]}
    if len(codes) <= _MOST_CODES:
        missing = [word for code in codes for word in ("--missing", f"{code:.15g}")]
        meanings = {'If they stand for "no value"': missing} | meanings
    return AmbiguousInputError(
        f"{row.place}: {column} {row[column]:g}{rater} {reason}. Values like that: {len(strays):,}. Correct any slip, "
        "or use --missing or --scale.",
        meanings,
    )
