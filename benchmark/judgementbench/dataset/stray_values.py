"""Stopping an import at a grade, a gold or a score that stands apart from its scale."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from math import ceil, floor
from statistics import median_low

from judgementbench import tables
from judgementbench.core.errors import AmbiguousInputError
from judgementbench.core.records import Entry
from judgementbench.store.gold import Gold
from judgementbench.store.imported_scores import ImportedScores
from judgementbench.tables import Row, Table
from judgementbench.tables.strays import USUAL_TOP, strays_among

GivenNumber = tuple[Row, str]
"""A row, and the column of its number."""

_COLUMNS = {tables.GRADES: "grade", tables.GOLD: "gold", tables.JUDGES: "score"}
_MOST_CODES = 10


def refuse_strays(
    rows: Mapping[Table, Sequence[Row]],
    gold_of: Callable[[str], Gold],
    scores_of: Callable[[str], ImportedScores],
    scale: tuple[float, float] | None,
) -> None:
    """A value is set against those given or stored by the same side, people or one entry, in tasks of a like scale."""
    given: defaultdict[tuple[Entry | None, str], list[GivenNumber]] = defaultdict(list)
    for table, column in _COLUMNS.items():
        for row in rows[table]:
            if row.cells.get(column) is not None:
                entry = Entry(row["model"], row["scaffold"]) if table is tables.JUDGES else None
                given[entry, row["task"]].append((row, column))
    pools: defaultdict[tuple[Entry | None, bool], tuple[list[GivenNumber], list[float]]] = defaultdict(lambda: ([], []))
    for (entry, task), numbers in given.items():
        stored = _stored(task, entry, gold_of, scores_of)
        pooled, pooled_stored = pools[entry, median_low([*_values(numbers), *stored]) > USUAL_TOP]
        pooled += numbers
        pooled_stored += stored
    strays: list[GivenNumber] = []
    for numbers, stored in pools.values():
        if scale:
            apart = {number for number in _values(numbers) if not scale[0] <= number <= scale[1]}
        else:
            # One that is stored was accepted before.
            apart = strays_among([*_values(numbers), *stored]) - set(stored)
        strays += [(row, column) for row, column in numbers if row[column] in apart]
    if strays:
        raise _question(strays, _values(chain.from_iterable(given.values())), scale)


def _values(numbers: Iterable[GivenNumber]) -> list[float]:
    return [row[column] for row, column in numbers]


def _stored(
    task: str, entry: Entry | None, gold_of: Callable[[str], Gold], scores_of: Callable[[str], ImportedScores]
) -> list[float]:
    if entry:
        return [score for cell in scores_of(task).cells if cell.entry == entry for score in cell.scores.values()]
    gold = gold_of(task)
    return [*gold.all_grades, *(settled.gold for settled in gold.settled.values() if settled.gold is not None)]


def _question(
    strays: Sequence[GivenNumber], every_number: Sequence[float], scale: tuple[float, float] | None
) -> AmbiguousInputError:
    row, column = strays[0]
    rater = f' by "{row["rater"]}"' if column == "grade" else ""
    reason = f"is outside --scale {scale[0]:g} {scale[1]:g}" if scale else "stands apart from the others"
    codes, meanings, remedy = set(_values(strays)), {}, "Correct any slip, or use --missing or --scale."
    if sum(number in codes for number in every_number) > len(strays):
        remedy += " --missing would also blank real values elsewhere in this import, so import those apart."
    elif len(codes) <= _MOST_CODES:
        meanings['If they stand for "no value"'] = [
            word for code in sorted(codes) for word in ("--missing", f"{code:.15g}")
        ]
    meanings["If they are right"] = ["--scale", str(floor(min(every_number))), str(ceil(max(every_number)))]
    return AmbiguousInputError(
        f"{row.place}: {column} {row[column]:g}{rater} {reason}. Values like that: {len(strays):,}. {remedy}", meanings
    )
