"""Files to typed rows. A file is known by its columns, and may hold more than one table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from judgementbench.errors import InputError
from judgementbench.tables.grid import SUFFIXES, Grid, read_grid
from judgementbench.tables.layout import NEVER_BLANK, READERS, TABLES, Table
from judgementbench.tables.values import quoted


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    number: int
    cells: dict[str, Any] = field(repr=False)
    """By column. A blank cell is None, and a column that the file lacks is absent."""

    def __getitem__(self, column: str) -> Any:
        return self.cells[column]

    def pick(self, columns: Iterable[str]) -> dict[str, Any]:
        """Those of `columns` that the file has."""
        return {column: self.cells[column] for column in columns if column in self.cells}

    @property
    def place(self) -> str:
        return f"{self.path}, row {self.number}"

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")


@dataclass(frozen=True)
class Sheet:
    """What was understood of one file. It holds no table if it lay in a folder and is none of ours."""

    path: Path
    tables: tuple[Table, ...] = ()
    rows: Sequence[Row] = ()
    ignored_columns: tuple[str, ...] = ()
    encoding: str = "utf-8"

    def describe(self) -> str:
        if not self.tables:
            return f"{self.path}: passed over, as it has no task column."
        parts = [f"{len(self.rows):,} rows of {' and '.join(table.name for table in self.tables)}"]
        if self.encoding != "utf-8":
            parts.append(f"read as {self.encoding}")
        if self.ignored_columns:
            parts.append(f"ignored the columns {', '.join(map(quoted, self.ignored_columns))}")
        return f"{self.path}: {'; '.join(parts)}."


def read_paths(paths: Iterable[Path], encoding: str | None = None) -> list[Sheet]:
    """Read each file, and every table directly inside each folder."""
    sheets = []
    for path in paths:
        if path.is_dir():
            sheets += _read_folder(path, encoding)
        else:
            sheets.append(_read_file(path, read_grid(path, encoding)))
    return sheets


def _read_folder(folder: Path, encoding: str | None) -> list[Sheet]:
    sheets = []
    for path in sorted(folder.glob("[!.~]*")):
        if path.suffix.lower() in SUFFIXES and path.is_file():
            grid = read_grid(path, encoding)
            meant_for_us = "task" in grid.header or any(path.stem.lower() == table.name for table in TABLES)
            sheets.append(_read_file(path, grid) if meant_for_us else Sheet(path))
    if not any(sheet.tables for sheet in sheets):
        raise InputError(f"{folder} holds none of {', '.join(table.file_name for table in TABLES)}.")
    return sheets


def _read_file(path: Path, grid: Grid) -> Sheet:
    tables = tuple(table for table in TABLES if not table.lacks(grid.header))
    if not tables:
        raise InputError(f"{path} is none of the five tables: {_what_it_lacks(path, grid.header)}.")
    used = {column for table in tables for column in table.columns if column in grid.header}
    ignored = tuple(column for column in grid.header if column and column not in used)
    for column, count in Counter(grid.header).items():
        if count > 1 and column in used:
            raise InputError(f'{path} has {count} columns named "{column}". Keep one.')
    # Passing over a misspelt "split" would put holdout tasks among the others.
    unused_optional = [column for table in tables for column in table.optional if column not in used]
    for column in ignored:
        for near in get_close_matches(column, unused_optional, n=1, cutoff=0.8):
            raise InputError(f'{path}: is the column {quoted(column)} meant to be "{near}"? Rename it either way.')
    filled = {column for table in tables for column in table.key} | set(NEVER_BLANK)
    return Sheet(path, tables, list(_typed_rows(path, grid, used, filled)), ignored, grid.encoding)


def _typed_rows(path: Path, grid: Grid, used: set[str], filled: set[str]) -> Iterator[Row]:
    width = max(index for index, column in enumerate(grid.header, 1) if column)
    columns = [(index, column) for index, column in enumerate(grid.header) if column in used]
    for number, cells in grid.rows:
        row = Row(path, number, {})
        if any(cells[width:]):
            raise row.error("it has more cells than the header. Put quotation marks around a cell that holds a comma.")
        for index, column in columns:
            cell = cells[index] if index < len(cells) else ""
            if not cell and column in filled:
                raise row.error(f"{column} is blank.")
            try:
                row.cells[column] = READERS[column](cell) if cell else None
            except ValueError as error:
                shown = f" {quoted(cell)}" if len(cell) <= 8 else ""
                raise row.error(f"{column}{shown} {error}.") from None
        yield row


def _what_it_lacks(path: Path, header: Sequence[str]) -> str:
    """Said without quoting the file, whose first row may be a task's text."""
    if not header:
        needs = "; ".join(f"{table.name} needs {', '.join(table.lacks([]))}" for table in TABLES)
        return f"no row near its top names the columns of one ({needs})"
    nearest = max(TABLES, key=lambda table: (table.name in path.stem.lower(), len({*table.columns} & {*header})))
    return f"as {nearest.file_name} it lacks the column {' and the column '.join(nearest.lacks(header))}"
