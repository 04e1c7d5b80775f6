"""Checks an import's rows for stray numbers, for undoing earlier work, and for scores that will not count."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from math import ceil, floor, isclose, nan
from statistics import median_low

from judgementbench.core.errors import AmbiguousInputError, warn
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import counted
from judgementbench.core.records import Entry, Task
from judgementbench.core.results import JSON_INLINE
from judgementbench.grading.settlement import known_grades
from judgementbench.running.cells import Cell
from judgementbench.store.gold import Gold
from judgementbench.store.gold_log import GoldLog
from judgementbench.store.gold_records import Key, Kind, Value, values_of
from judgementbench.store.tasks import ImportedScores
from judgementbench.tables.columns import GOLD, GRADES, ITEMS, JUDGES, TASKS, Table
from judgementbench.tables.sheets import Row
from judgementbench.tables.stray_numbers import USUAL_TOP, strays_among

GivenNumber = tuple[Row, str]
"""A row, and the column of its number."""
Rows = Mapping[Table, Sequence[Row]]
Revert = tuple[Sequence[str], str]
"""The columns of a row that undo something, or none if the whole row does; and what that is."""
CellKey = tuple[str, Entry, int]

_COLUMNS = {GRADES: "grade", GOLD: "gold", JUDGES: "score"}
_MOST_CODES = 10
_GOLD_KINDS: dict[Table, tuple[Kind, ...]] = {
    GRADES: ("grade", "flaw", "comment"),
    GOLD: ("gold", "severe", "ranks"),
}
_MIN_SLIPPED = 5
_RANKS = ("rank_low", "rank_high")


def refuse_strays(
    rows: Rows,
    gold_of: Callable[[str], Gold],
    scores_of: Callable[[str], ImportedScores],
    scale: tuple[float, float] | None,
) -> None:
    """Raises if a grade, a gold or a score stands apart from its scale.

    A value is set against those given or stored by the same side, people or one entry, in tasks of a like scale.
    """
    given: defaultdict[tuple[Entry | None, str], list[GivenNumber]] = defaultdict(list)
    for table, column in _COLUMNS.items():
        for row in rows[table]:
            if row.cells.get(column) is not None:
                entry = Entry(row["model"], row["scaffold"]) if table is JUDGES else None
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
        raise _stray_question(strays, _values(chain.from_iterable(given.values())), scale)


def _values(numbers: Iterable[GivenNumber]) -> list[float]:
    return [row[column] for row, column in numbers]


def _stored(
    task: str, entry: Entry | None, gold_of: Callable[[str], Gold], scores_of: Callable[[str], ImportedScores]
) -> list[float]:
    if entry:
        return [score for cell in scores_of(task).cells if cell.entry == entry for score in cell.scores.values()]
    return known_grades(gold_of(task))


def _stray_question(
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


class Reverts:
    """The check for rows that would undo work: they blank a value, or bring back what was replaced or withdrawn.

    `given_at` says when raters gave the values in their saves. `new_answers` are items that start afresh.
    """

    def __init__(
        self,
        tasks: Mapping[str, Task],
        log_of: Callable[[str], GoldLog],
        scores_of: Callable[[str], ImportedScores],
        given_at: Mapping[str, Mapping[Key, int]],
        new_answers: Collection[tuple[str, str]],
    ) -> None:
        self._tasks, self._log_of, self._given_at, self._new_answers = tasks, log_of, given_at, new_answers
        self._values = cache(lambda task: values_of(log_of(task).as_given))
        self._cells = cache(lambda task: {(task, cell.entry, cell.repeat): cell for cell in scores_of(task).cells})

    def resolved(self, rows: Rows, revert: bool | None) -> dict[Table, list[Row]]:
        """Returns the rows to import: all if `revert`, or if it is False, without what undoes work. None asks."""
        kept: dict[Table, list[Row]] = {table: [] for table in rows}
        undoing: list[tuple[Row, str]] = []
        returning = {(row["task"], row["item"]) for row in rows[ITEMS] if revert or self._reuses_an_id(row)}
        old_cells, slipped = self._cells_as_they_were(rows[JUDGES]), self._slipped(rows[GRADES])
        for table, its_rows in rows.items():
            for row in its_rows:
                if self._is_about_a_dropped_item(row) and (row["task"], row["item"]) not in returning:
                    undoing += [(row, "it brings back a dropped item")] if table is ITEMS else []
                    continue
                found = [] if revert else list(self._reverts_in(table, row, old_cells, slipped))
                undoing += [(row, what) for _, what in found[:1]]
                if all(columns for columns, _ in found):
                    left_out = {column for columns, _ in found for column in columns}
                    kept[table].append(replace(row, cells=row.pick(row.cells.keys() - left_out)) if found else row)
        if undoing and revert is None:
            raise _revert_question(undoing)
        if undoing:
            warn(f"passed over what would undo earlier work in {counted(len(undoing), 'row')}.")
        return kept

    def _is_about_a_dropped_item(self, row: Row) -> bool:
        task, item = self._tasks.get(row["task"]), row.cells.get("item")
        if task is None or item is None or item in task.texts:
            return False
        # Earlier releases kept no list of dropped items, only their grades.
        return task.has_dropped(item) or item in self._log_of(task.id).items

    def _reuses_an_id(self, row: Row) -> bool:
        """Returns whether the row gives a dropped item's id to another text."""
        task, item = self._tasks.get(row["task"]), row["item"]
        return task is not None and task.has_dropped(item) and not task.once_had(f"item {item}", row["text"])

    def _cells_as_they_were(self, rows: Sequence[Row]) -> set[CellKey]:
        """Returns the imported cells whose rows give a set of scores that has been replaced."""
        given: defaultdict[CellKey, dict[str, float]] = defaultdict(dict)
        for row in rows:
            if row["score"] is not None and row["task"] in self._tasks and not self._is_about_a_dropped_item(row):
                given[_cell_of(row)][row["item"]] = row["score"]
        stored = ((key, self._cells(key[0]).get(key)) for key in given)
        return {
            key for key, cell in stored if cell and cell.scores != given[key] and digest(given[key]) in cell.replaced
        }

    def _slipped(self, rows: Sequence[Row]) -> set[tuple[str, str]]:
        """Returns each task and rater whose rows hold the stored grades, but mostly on other items."""
        pairs: defaultdict[tuple[str, str], list[tuple[Value, Value]]] = defaultdict(list)
        for row in rows:
            if row["task"] in self._tasks and row.cells.get("grade") is not None:
                stored = self._values(row["task"]).get(Key("grade", row["rater"], row["item"]))
                if stored is not None and (row["task"], row["item"]) not in self._new_answers:
                    pairs[row["task"], row["rater"]].append((stored, row["grade"]))
        return {
            key
            for key, grades in pairs.items()
            if sum(old != new for old, new in grades) > max(_MIN_SLIPPED, len(grades) / 2)
            if (Counter(new for _, new in grades) - Counter(old for old, _ in grades)).total() <= 1
        }

    def _reverts_in(
        self, table: Table, row: Row, old_cells: Collection[CellKey], slipped: Collection[tuple[str, str]]
    ) -> Iterator[Revert]:
        if (task := self._tasks.get(row["task"])) is None:
            return
        if table is TASKS:
            for column, text in row.pick(["prompt", "corrected_prompt", "rubric"]).items():
                if text != getattr(task, column) and (text is None or task.once_had(column, text)):
                    yield [column], f"it brings back an earlier {column}" if text else f"its blank removes a {column}"
            if (task.split, row.cells.get("split")) == ("holdout", "dev"):
                yield ["split"], "it moves a task out of the holdout"
        elif table is ITEMS:
            if task.texts.get(row["item"]) != row["text"] and task.once_had(f"item {row['item']}", row["text"]):
                yield ["text"], "it brings back an item's earlier text"
        elif table is JUDGES:
            cell = self._cells(task.id).get(_cell_of(row))
            if _cell_of(row) in old_cells:
                yield [], "it brings back scores that were replaced"
            elif row["score"] is None and cell and row["item"] in cell.scores and not cell.is_stale(task):
                yield [], "its blank withdraws a score"
        elif table is GRADES and (task.id, row["rater"]) in slipped:
            yield [], "it moves a rater's grades to other items, as when a column slips or is sorted alone"
        elif table in _GOLD_KINDS and (task.id, row["item"]) not in self._new_answers:
            yield from self._reverts_of_gold(table, row)

    def _reverts_of_gold(self, table: Table, row: Row) -> Iterator[Revert]:
        task, rater = row["task"], row["rater"] if table is GRADES else ""
        log = self._log_of(task)
        for kind in _GOLD_KINDS[table]:
            columns, key = _RANKS if kind == "ranks" else (kind,), Key(kind, rater, row["item"])
            if not (given := tuple(row.pick(columns).values())):
                continue
            value: Value = given if kind == "ranks" and any(given) else given[0]
            stored = self._values(task).get(key)
            if value == stored or (kind == "flaw" and not (value or stored)):
                continue
            if rater in log.withdrawn_raters:
                yield [], f'it brings back the withdrawn rater "{rater}"'
            elif self._given_at.get(task, {}).get(key, 0) > log.given_at.get(key, 0):
                continue  # The rater's own newer edit.
            elif value is None:
                yield columns, f"its blank withdraws a {kind if rater else 'settled value'}"
            elif log.has_replaced(key, value):
                yield columns, f"it brings back a {kind if rater else 'settled value'} that was changed or withdrawn"


def _cell_of(row: Row) -> CellKey:
    return row["task"], Entry(row["model"], row["scaffold"]), row["repeat"]


def _revert_question(undoing: Sequence[tuple[Row, str]]) -> AmbiguousInputError:
    by_cause: dict[str, list[Row]] = {}
    for row, what in undoing:
        by_cause.setdefault(what, []).append(row)
    causes = (
        f"{rows[0].place}: {what}{f' (and {len(rows) - 1:,} more like it)' if rows[1:] else ''}."
        for what, rows in by_cause.items()
    )
    return AmbiguousInputError(
        "\n".join(["This import would undo earlier work, as an older copy of a file does.", *causes]),
        {"To import the rest, and leave that work": ["--no-revert"], "To undo it": ["--revert"]},
    )


@dataclass(frozen=True)
class UnusedScores:
    """A cell whose imported scores are not the ones that count."""

    entry: Entry = field(metadata=JSON_INLINE)
    task: str
    repeat: int
    why: str


def unused_scores(cells: Sequence[Cell], rows: Sequence[Row]) -> Iterator[UnusedScores]:
    """Yields the cells in which the rows' scores do not count, with the reason.

    A run here outranks an import. Otherwise an export that came back would hide the run's going stale.
    """
    given: defaultdict[tuple[Entry, int], dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row["score"] is not None:
            given[Entry(row["model"], row["scaffold"]), row["repeat"]][row["item"]] = row["score"]
    for cell in cells:
        scores = given.get((cell.entry, cell.repeat), {})
        if any(not isclose(cell.scores.get(item, nan), score) for item, score in scores.items()):
            why = (
                "they are the same scores that went stale when the task was edited"
                if cell.is_imported
                else f"that entry was run here, and its own cell counts, which is {cell.state}"
            )
            yield UnusedScores(cell.entry, cell.task, cell.repeat, why)
