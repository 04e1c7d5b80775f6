"""The rows of an import that would undo work: they blank a value, or bring back what was replaced or withdrawn."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from judgementbench import tables
from judgementbench.core.errors import AmbiguousInputError, warn
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import counted
from judgementbench.core.records import Entry, Task
from judgementbench.store.gold import GoldLog
from judgementbench.store.gold.records import Key, Kind, Value, values_of
from judgementbench.store.imported_scores import ImportedScores
from judgementbench.tables import Row, Table

Rows = Mapping[Table, Sequence[Row]]
Revert = tuple[Sequence[str], str]
"""The columns of a row that undo something, or none if the whole row does; and what that is."""
CellKey = tuple[str, Entry, int]

_GOLD_KINDS: dict[Table, tuple[Kind, ...]] = {
    tables.GRADES: ("grade", "flaw", "comment"),
    tables.GOLD: ("gold", "severe", "ranks"),
}
_MIN_SLIPPED = 5
_RANKS = ("rank_low", "rank_high")


class Reverts:
    def __init__(
        self,
        tasks: Mapping[str, Task],
        log_of: Callable[[str], GoldLog],
        scores_of: Callable[[str], ImportedScores],
        given_at: Mapping[str, Mapping[Key, int]],
        new_answers: Collection[tuple[str, str]],
    ) -> None:
        """`given_at` says when raters gave the values in their saves. `new_answers` are items that start afresh."""
        self._tasks, self._log_of, self._given_at, self._new_answers = tasks, log_of, given_at, new_answers
        self._values = cache(lambda task: values_of(log_of(task).as_given))
        self._cells = cache(lambda task: {(task, cell.entry, cell.repeat): cell for cell in scores_of(task).cells})

    def resolved(self, rows: Rows, revert: bool | None) -> dict[Table, list[Row]]:
        """The rows to import: all if `revert`, or if it is False, without what undoes work. None asks."""
        kept: dict[Table, list[Row]] = {table: [] for table in rows}
        undoing: list[tuple[Row, str]] = []
        returning = {(row["task"], row["item"]) for row in rows[tables.ITEMS] if revert or self._reuses_an_id(row)}
        old_cells, slipped = self._cells_as_they_were(rows[tables.JUDGES]), self._slipped(rows[tables.GRADES])
        for table, its_rows in rows.items():
            for row in its_rows:
                if self._is_about_a_dropped_item(row) and (row["task"], row["item"]) not in returning:
                    undoing += [(row, "it brings back a dropped item")] if table is tables.ITEMS else []
                    continue
                found = [] if revert else list(self._reverts_in(table, row, old_cells, slipped))
                undoing += [(row, what) for _, what in found[:1]]
                if all(columns for columns, _ in found):
                    left_out = {column for columns, _ in found for column in columns}
                    kept[table].append(replace(row, cells=row.pick(row.cells.keys() - left_out)) if found else row)
        if undoing and revert is None:
            raise _question(undoing)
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
        """Whether it gives a dropped item's id to another text."""
        task, item = self._tasks.get(row["task"]), row["item"]
        return task is not None and task.has_dropped(item) and not task.once_had(f"item {item}", row["text"])

    def _cells_as_they_were(self, rows: Sequence[Row]) -> set[CellKey]:
        """The imported cells whose rows give a set of scores that has been replaced."""
        given: defaultdict[CellKey, dict[str, float]] = defaultdict(dict)
        for row in rows:
            if row["score"] is not None and row["task"] in self._tasks and not self._is_about_a_dropped_item(row):
                given[_cell_of(row)][row["item"]] = row["score"]
        stored = ((key, self._cells(key[0]).get(key)) for key in given)
        return {
            key for key, cell in stored if cell and cell.scores != given[key] and digest(given[key]) in cell.replaced
        }

    def _slipped(self, rows: Sequence[Row]) -> set[tuple[str, str]]:
        """Each task and rater whose rows hold the stored grades, but mostly on other items."""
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
        if table is tables.TASKS:
            for column, text in row.pick(["prompt", "corrected_prompt", "rubric"]).items():
                if text != getattr(task, column) and (text is None or task.once_had(column, text)):
                    yield [column], f"it brings back an earlier {column}" if text else f"its blank removes a {column}"
            if (task.split, row.cells.get("split")) == ("holdout", "dev"):
                yield ["split"], "it moves a task out of the holdout"
        elif table is tables.ITEMS:
            if task.texts.get(row["item"]) != row["text"] and task.once_had(f"item {row['item']}", row["text"]):
                yield ["text"], "it brings back an item's earlier text"
        elif table is tables.JUDGES:
            cell = self._cells(task.id).get(_cell_of(row))
            if _cell_of(row) in old_cells:
                yield [], "it brings back scores that were replaced"
            elif row["score"] is None and cell and row["item"] in cell.scores and not cell.is_stale(task):
                yield [], "its blank withdraws a score"
        elif table is tables.GRADES and (task.id, row["rater"]) in slipped:
            yield [], "it moves a rater's grades to other items, as when a column slips or is sorted alone"
        elif table in _GOLD_KINDS and (task.id, row["item"]) not in self._new_answers:
            yield from self._reverts_of_gold(table, row)

    def _reverts_of_gold(self, table: Table, row: Row) -> Iterator[Revert]:
        task, rater = row["task"], row["rater"] if table is tables.GRADES else ""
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


def _question(undoing: Sequence[tuple[Row, str]]) -> AmbiguousInputError:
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
