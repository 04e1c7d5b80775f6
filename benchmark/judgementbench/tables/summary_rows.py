"""A closing row of averages or totals, which would otherwise pass for an item or a rater."""

import re
from statistics import fmean

from judgementbench.core.errors import InputError
from judgementbench.tables.grid import Grid
from judgementbench.tables.layout import READERS
from judgementbench.tables.values import number

SUMMARY = re.compile(r"(?i)(grand |overall )?(average|avg|mean|median|total|sum)s?( (grade|score|rating)s?)?\W*")
_LEAST_ROWS = 3


def refuse_summary_rows(grid: Grid) -> None:
    """A row is one if it is named so, or if it closes the sheet or a task and holds its columns' means."""
    if not grid.rows or "model" in grid.header or not {"task", "rater"} & {*grid.header}:
        return
    # A panel's mean may be the only rater, and then it is on the first row too.
    names = {"task", "text" if grid.has_made_ids else "item", "rater"} & {*grid.header}
    labels = {name: cells for name in names if not SUMMARY.fullmatch((cells := grid.cells_under(name))[0])}
    numeric = (index for index, name in enumerate(grid.header) if name and READERS.get(name, number) is number)
    columns = list(map(grid.numbers_in, numeric))
    tasks = grid.cells_under("task") if "task" in grid.header else [""] * len(grid.rows)
    start, last_rows = 0, {task: row for row, task in enumerate(tasks)}
    for row, (row_number, _) in enumerate(grid.rows):
        filled, closes = [column for column in columns if row in column], last_rows[tasks[row]] == row
        # An answer or a task may go by one such word, so those count only in a closing row or a task of one row.
        counts = {"text": closes, "task": closes and start == row}
        named = (cells[row] for name, cells in labels.items() if counts.get(name, True))
        is_mean = closes and any(_holds_means(filled, first, row) for first in {0, start})
        if filled and row and (is_mean or any(map(SUMMARY.fullmatch, named))):
            raise InputError(
                f"{grid.source}, row {row_number}: this seems to sum up the rows above it. Delete it, and any like it."
            )
        start = row + 1 if closes else start


def _holds_means(columns: list[dict[int, float]], first: int, row: int) -> bool:
    """Whether each number is the mean of those above it, and one has a fraction that no such grade has."""
    has_a_fraction = False
    for column in columns:
        above = [column[earlier] for earlier in range(first, row) if earlier in column]
        if len(above) < _LEAST_ROWS or abs(fmean(above) - column[row]) > 0.051:
            return False
        has_a_fraction |= column[row] % 1 != 0 and all(grade % 1 == 0 for grade in above)
    return has_a_fraction
