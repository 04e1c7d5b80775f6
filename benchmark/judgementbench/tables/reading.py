"""Files to typed rows. A file is known by its columns, and may hold more than one table."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from judgementbench.core.errors import InputError, warn
from judgementbench.tables import values
from judgementbench.tables.grades import off_the_scale
from judgementbench.tables.grid import SUFFIXES, Grid, read_grids
from judgementbench.tables.implied import (
    lacks_only_item_ids,
    may_be_a_task_sheet,
    with_item_ids,
    with_tasks_from_sheet_names,
)
from judgementbench.tables.json_rows import NotRowsError
from judgementbench.tables.layout import GRADES, ITEMS, NEVER_BLANK, READERS, RETURNED, TABLES, Table
from judgementbench.tables.options import ReadOptions
from judgementbench.tables.raters import hints_at_a_lone_rater, matches, rater_columns
from judgementbench.tables.values import quoted


@dataclass(frozen=True, slots=True)
class Row:
    source: str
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
        return f"{self.source}, row {self.number}" if self.number else self.source

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")


@dataclass(frozen=True)
class Sheet:
    """Rows, and what was understood of them. It holds no table if it lay among ours and is none."""

    source: str
    tables: tuple[Table, ...] = ()
    rows: Sequence[Row] = ()
    notes: tuple[str, ...] = ()
    raters: tuple[str, ...] = ()
    """The headings of its raters' columns, if it has one for each."""
    has_made_ids: bool = False
    """Whether its item ids were made from the text, for want of a column."""
    other_headings: tuple[str, ...] = ()
    """Beside its raters' columns, those of the rest."""

    def describe(self) -> str:
        if not self.tables:
            return f"{self.source}: passed over, as it has no task column."
        found = f"{len(self.rows):,} rows of {' and '.join(table.name for table in self.tables)}"
        return f"{self.source}: {'; '.join([found, *self.notes])}."


def read_paths(paths: Iterable[Path], options: ReadOptions | None = None, tasks: Collection[str] = ()) -> list[Sheet]:
    """Read each file, and every table directly inside each folder. A sheet may be named after one of `tasks`."""
    options, sheets = options or ReadOptions(), []
    by_path = [_grids_by_file(path, options) for path in paths]
    every = [grid for by_file in by_path for grids in by_file.values() for grid in grids]
    named = {task for grid in every if "task" in grid.header for task in grid.cells_under("task")}
    for by_file in by_path:
        grids = [
            (file, grid)
            for file, in_file in by_file.items()
            for grid in with_tasks_from_sheet_names(in_file, named | {*tasks})
        ]
        ours = [
            grid
            for file, grid in grids
            if "task" in grid.header or not RETURNED.lacks(grid.header) or _is_named_as_ours(file, grid)
        ]
        for _, grid in grids:
            is_ours = not ours or any(grid is each for each in ours)
            sheets += _read_grid(grid, options) if is_ours else [Sheet(grid.source)]
    _refuse_unmatched(options.raters, sheets)
    return sheets


def _grids_by_file(path: Path, options: ReadOptions) -> dict[Path, list[Grid]]:
    if not path.is_dir():
        return {path: read_grids(path, options)}
    by_file = {}
    for file in sorted(path.glob("[!.~]*")):
        if file.suffix.lower() in SUFFIXES and file.is_file():
            try:
                grids = read_grids(file, options)
            except NotRowsError:
                if file.suffix.lower() != ".json":
                    raise
                grids = []
            # All sorts of programs leave JSON in a folder.
            if file.suffix.lower() == ".json" and not any(map(_may_be_a_table, grids)):
                warn(f"{file} is not a JSON array of a table's rows, and was passed over.")
            else:
                by_file[file] = grids
    if not by_file:
        raise InputError(f"{path} holds no table. Those read are: {', '.join(SUFFIXES)}.")
    return by_file


def _may_be_a_table(grid: Grid) -> bool:
    return bool({"item", "text", "prompt"} & {*grid.header})


def _refuse_unmatched(patterns: Sequence[str], sheets: Sequence[Sheet]) -> None:
    for pattern in patterns:
        if not any(matches(pattern, rater) for sheet in sheets for rater in sheet.raters):
            raise InputError(
                f'--rater-column "{pattern}" matches no column of grades in a sheet with a column for each rater.'
            )


def _is_named_as_ours(file: Path, grid: Grid) -> bool:
    return grid.source == str(file) and any(file.stem.lower() == table.name for table in TABLES)


def _read_grid(grid: Grid, options: ReadOptions) -> list[Sheet]:
    if has_made_ids := lacks_only_item_ids(grid):
        grid = with_item_ids(grid)
    tables = tuple(table for table in (*TABLES, RETURNED) if not table.lacks(grid.header))
    raters = {index: grid.headings[index] for index in rater_columns(grid, options)}
    if not tables and not raters:
        raise InputError(f"{grid.source} is none of the five tables: {_what_it_lacks(grid)}.")
    used = {column for table in tables for column in table.columns if column in grid.header}
    used |= {"task", "item"} if raters else set()
    ignored = [name for index, name in enumerate(grid.header) if name and name not in used and index not in raters]
    refuse_doubtful_columns(grid, tables, used | {grid.header[index] for index in raters}, ignored)
    if RETURNED not in tables:
        _refuse_dropping(grid, ignored, (ITEMS,) if raters else (ITEMS, GRADES))
    notes = list(grid.notes)
    notes += [f"ignored the columns {', '.join(map(quoted, ignored))}"] if ignored else []
    _warn_of_lists(grid, ignored)
    notes += [] if raters else hints_at_a_lone_rater(grid, options)
    filled = {"task", "item", *NEVER_BLANK, *(column for table in tables for column in table.key)}
    rows = list(typed_rows(grid, used, filled, options))
    sheets = [Sheet(grid.source, tables, rows, tuple(notes), has_made_ids=has_made_ids)] if tables else []
    if raters:
        named = f"one column for each of the raters {', '.join(map(quoted, raters.values()))}"
        grades = list(_by_rater(grid, rows, raters, options))
        said = (named,) if tables else (named, *notes)
        others = tuple(heading for index, heading in enumerate(grid.headings) if index not in raters)
        sheets.append(Sheet(grid.source, (GRADES,), grades, said, tuple(raters.values()), has_made_ids, others))
    graded = [row for row in sheets[-1].rows if row.cells.get("grade") is not None]
    if stray := off_the_scale([row["grade"] for row in graded], options.scale):
        row = graded[stray[0]]
        column = f" It is in the column {quoted(row['rater'])}." if raters else ""
        raise row.error(f"grade {row['grade']:g} {stray[1]}.{column}")
    return sheets


def _warn_of_lists(grid: Grid, ignored: Sequence[str]) -> None:
    for name in ignored:
        cells = [cell for cell in grid.cells_under(name) if cell]
        if cells and all(map(values.is_list, cells)):
            warn(f"{grid.source}: the column {quoted(name)} holds lists, and is ignored. {values.UNPACK_LISTS}.")


def _refuse_dropping(grid: Grid, ignored: Sequence[str], tables: Sequence[Table]) -> None:
    """Answers or grades are what the user came to import, so they are never passed over for want of an id."""
    for table in tables:
        if (content := table.required[0]) in ignored:
            raise InputError(
                f"{grid.source} has a {content} column, but lacks the column {' and '.join(table.lacks(grid.header))}. "
                "Name yours with --column OURS=THEIRS, or pass over that one with --ignore-column."
            )


def refuse_doubtful_columns(grid: Grid, tables: Sequence[Table], used: set[str], ignored: Sequence[str]) -> None:
    for column, count in Counter(grid.header).items():
        if count > 1 and column in used:
            raise InputError(f"{grid.source} has {count} columns named {quoted(column)}. Keep one.")
    # Passing over a misspelt "split" would put holdout tasks among the others.
    unused_optional = [column for table in tables for column in table.optional if column not in used]
    for column in ignored:
        for near in get_close_matches(column, unused_optional, n=1, cutoff=0.8):
            raise InputError(
                f'{grid.source}: is the column {quoted(column)} meant to be "{near}"? '
                f"Add --column {near}={column} or --ignore-column {column}."
            )


def typed_rows(grid: Grid, used: set[str], filled: set[str], options: ReadOptions) -> Iterator[Row]:
    width = max(index for index, heading in enumerate(grid.headings, 1) if heading)
    columns = [(index, column) for index, column in enumerate(grid.header) if column in used]
    for number, cells in grid.rows:
        row = Row(grid.source, number, {})
        if any(cells[width:]):
            raise row.error("it has more cells than the header. Put quotation marks around a cell that holds a comma.")
        for index, column in columns:
            row.cells[column] = _typed(row, column, "".join(cells[index : index + 1]), options)
            if row[column] is None and column in filled:
                raise row.error(f"{column} is blank. Fill it in on every row, or delete the row.")
        yield row


def _by_rater(grid: Grid, rows: Sequence[Row], raters: dict[int, str], options: ReadOptions) -> Iterator[Row]:
    for row, (_, cells) in zip(rows, grid.rows, strict=True):
        for index, heading in raters.items():
            rater = _typed(row, "rater", heading, options)
            grade = _typed(row, "grade", "".join(cells[index : index + 1]), options)
            yield Row(row.source, row.number, row.pick(["task", "item"]) | {"rater": rater, "grade": grade})


def _typed(row: Row, column: str, cell: str, options: ReadOptions) -> object:
    reader = READERS[column]
    if not cell or (reader is values.number and cell in options.missing):
        return None
    try:
        return reader(cell)
    except ValueError as error:
        raise row.error(f"{column}{f' {quoted(cell)}' if len(cell) <= 8 else ''} {error}.") from None


def _what_it_lacks(grid: Grid) -> str:
    """Said without quoting the file, whose first row may be a task's text."""
    remedy = "If your columns have other names, add --column OURS=THEIRS"
    if may_be_a_task_sheet(grid):
        remedy = f"If each sheet is named after a task, import the tasks' prompts before or with it. {remedy}"
    if any(values.is_list(cell) for _, cells in grid.rows[:1] for cell in cells):
        remedy = f"Its cells hold lists, which are not read. {values.UNPACK_LISTS}. {remedy}"
    if not grid.header:
        needs = "; ".join(f"{table.name} needs {', '.join(table.lacks([]))}" for table in TABLES)
        return f"no row near its top names the columns of one ({needs}). {remedy}"
    name = Path(grid.source).stem.lower()
    nearest = max(TABLES, key=lambda table: (table.name in name, len({*table.columns} & {*grid.header})))
    return f"as {nearest.file_name} it lacks the column {' and the column '.join(nearest.lacks(grid.header))}. {remedy}"
