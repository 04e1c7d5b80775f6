"""The rows of an import that would undo work: they blank a value, or bring back what was replaced or withdrawn."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from judgementbench import tables
from judgementbench.core.errors import AmbiguousInputError, warn
from judgementbench.core.phrases import counted
from judgementbench.core.records import Entry, Task
from judgementbench.store.gold import GoldLog
from judgementbench.store.gold.records import Key, Kind, Value, values_of
from judgementbench.store.imported_scores import ImportedScores
from judgementbench.tables import Row, Table

Rows = Mapping[Table, Sequence[Row]]
Revert = tuple[Sequence[str], str]
"""The columns of a row that undo something, or none if the whole row does; and what that is."""

_GOLD_KINDS: dict[Table, tuple[Kind, ...]] = {
    tables.GRADES: ("grade", "flaw", "comment"),
    tables.GOLD: ("gold", "severe", "ranks"),
}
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
        self._scores = cache(lambda task: _fresh_scores(scores_of(task), tasks[task]))

    def resolved(self, rows: Rows, revert: bool | None) -> dict[Table, list[Row]]:
        """The rows to import: all if `revert`, or if it is False, without what undoes work. None asks."""
        kept: dict[Table, list[Row]] = {table: [] for table in rows}
        undoing: list[tuple[Row, str]] = []
        returning = {(row["task"], row["item"]) for row in rows[tables.ITEMS]} if revert else set()
        for table, its_rows in rows.items():
            for row in its_rows:
                if self._is_about_a_dropped_item(row) and (row["task"], row["item"]) not in returning:
                    undoing += [(row, "it brings back a dropped item")] if table is tables.ITEMS else []
                    continue
                found = [] if revert else list(self._reverts_in(table, row))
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
        return item in task.dropped or item in self._log_of(task.id).items

    def _reverts_in(self, table: Table, row: Row) -> Iterator[Revert]:
        if (task := self._tasks.get(row["task"])) is None:
            return
        if table is tables.TASKS:
            for column in ("corrected_prompt", "rubric"):
                if getattr(task, column) and not row.cells.get(column, True):
                    yield [column], f"its blank removes the task's {column}"
            if (task.split, row.cells.get("split")) == ("holdout", "dev"):
                yield ["split"], "it moves a task out of the holdout"
        elif table is tables.JUDGES:
            key = Entry(row["model"], row["scaffold"]), row["repeat"]
            if row["score"] is None and row["item"] in self._scores(task.id).get(key, ()):
                yield [], "its blank withdraws a score"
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


def _fresh_scores(imported: ImportedScores, task: Task) -> dict[tuple[Entry, int], Mapping[str, float]]:
    return {(cell.entry, cell.repeat): cell.scores for cell in imported.cells if not cell.is_stale(task)}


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
