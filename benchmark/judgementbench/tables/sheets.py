"""Reading users' files as sheets of typed rows. A file is known by its columns, and may hold more than one table.

Columns that a sheet implies and does not have are added: the task from its name, and item ids from the answers.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from unicodedata import normalize

from judgementbench.core.arguments import DataFrame
from judgementbench.core.errors import InputError, suggestion, warn
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import counted
from judgementbench.tables import columns
from judgementbench.tables.columns import (
    GRADES,
    ITEMS,
    READERS,
    RETURNED,
    TABLES,
    TASKS,
    Known,
    ReadOptions,
    Table,
    matches,
    normalised_heading,
    quoted,
)
from judgementbench.tables.file_formats import SUFFIXES, Grid, NotRowsError, cell_at, read_grids
from judgementbench.tables.wide_sheets import (
    Items,
    as_grades,
    rater_columns,
    refuse_summary_rows,
    with_confirmed_raters,
)


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    number: int
    cells: dict[str, Any] = field(repr=False)
    """The values by column. A blank cell is None, and a column that the file lacks is absent."""

    def __getitem__(self, column: str) -> Any:
        return self.cells[column]

    def pick(self, columns: Iterable[str]) -> dict[str, Any]:
        """Returns the row's cells in those of `columns` that the file has."""
        return {column: self.cells[column] for column in columns if column in self.cells}

    @property
    def place(self) -> str:
        return f"{self.source}, row {self.number}" if self.number else self.source

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")


@dataclass(frozen=True)
class Sheet:
    """Rows, and what was understood of them. `tables` is empty for an unrelated sheet that was skipped."""

    source: str
    tables: tuple[Table, ...] = ()
    rows: Sequence[Row] = ()
    notes: tuple[str, ...] = ()
    raters: tuple[str, ...] = ()
    """The headings of its raters' columns, if it has one for each."""
    has_made_ids: bool = False
    """Whether its item ids were made from the text, for want of a column."""
    other_headings: tuple[str, ...] = ()
    """The headings of its other columns, if it has raters' columns."""

    def describe(self) -> str:
        if not self.tables:
            return f"{self.source}: passed over, as it has no task column."
        contents = f"{counted(len(self.rows), 'row')} of {' and '.join(table.name for table in self.tables)}"
        return f"{self.source}: {'; '.join([contents, *self.notes])}."


def read_paths(
    paths: Iterable[Path | DataFrame], options: ReadOptions | None = None, known: Known | None = None
) -> list[Sheet]:
    """Reads each file, and every table directly inside each folder."""
    options, known = options or ReadOptions(), known or Known()
    by_path = [_grids_by_file(path, options) for path in paths]
    as_saved = [grid for by_file in by_path for grids in by_file.values() for grid in grids]
    _check_named_columns(options, as_saved)
    task_ids = {task.id for task in known.tasks}
    task_ids.update(task for grid in as_saved if "task" in grid.header for task in grid.cells_under("task"))
    found = [
        (number, file, with_item_ids(grid))
        for number, by_file in enumerate(by_path)
        for file, workbook in by_file.items()
        for grid in with_tasks_from_sheet_names(workbook, task_ids)
    ]
    items = _items_in([grid for _, _, grid in found], known)
    for _, _, grid in found:
        refuse_summary_rows(grid)
    found = [(number, file, as_grades(grid, items, options)) for number, file, grid in found]
    options = with_confirmed_raters([grid for _, _, grid in found], options, known)
    # Unrelated grids are skipped, unless a path has no other: then reading them says what they lack.
    with_a_table = {number for number, file, grid in found if _is_relevant(file, grid)}
    sheets = []
    for number, file, grid in found:
        is_skipped = number in with_a_table and not _is_relevant(file, grid)
        sheets += [Sheet(grid.source)] if is_skipped else _read_grid(grid, options, known)
    _refuse_unmatched(options.raters, sheets)
    return sheets


def with_tasks_from_sheet_names(workbook: Sequence[Grid], tasks: Collection[str]) -> list[Grid]:
    """Returns the grids with a task column made from each sheet's name, if the workbook has a sheet for each task.

    It has if one sheet is named after one of `tasks`, or if several each have a prompt.
    """
    candidates = [grid for grid in workbook if may_be_a_task_sheet(grid)]
    all_have_prompts = len(candidates) > 1 and all("prompt" in grid.header for grid in candidates)
    if not all_have_prompts and not any(_sheet_name(grid) in tasks for grid in candidates):
        return list(workbook)
    return [_with_task_column(grid) if grid in candidates else grid for grid in workbook]


def _with_task_column(grid: Grid) -> Grid:
    return grid.with_column("task", [_sheet_name(grid)] * len(grid.rows), "the sheet's name is the task")


def _sheet_name(grid: Grid) -> str:
    return str(grid.sheet).strip()


def may_be_a_task_sheet(grid: Grid) -> bool:
    """Returns whether a grid is a workbook's sheet of items that has no task column."""
    return bool(grid.sheet and "task" not in grid.header and {"item", "text"} & {*grid.header})


def with_item_ids(grid: Grid) -> Grid:
    """Returns the grid with item ids, if they are all that it lacks.

    An id comes from the task and the text, so it survives sorting the rows.
    Where a row is a whole item, rows that give the same answer and differ otherwise are different items.
    """
    if "item" in grid.header or not {"task", "text"} <= {*grid.header}:
        return grid
    tasks, texts = grid.cells_under("task"), grid.cells_under("text")
    ids = [
        f"a{digest(task, normalize('NFC', text).splitlines())[:10]}" for task, text in zip(tasks, texts, strict=True)
    ]
    if not {"rater", "model"} & {*grid.header}:
        contents = [tuple(cells) for _, cells in grid.rows]
    elif "generator" in grid.header:
        contents = [(generator,) for generator in grid.cells_under("generator")]
    else:
        contents = [()] * len(ids)
    numbers: defaultdict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    for item, content in sorted(set(zip(ids, contents, strict=True))):
        numbers[item][content] = len(numbers[item]) + 1
    numbered = []
    for item, content in zip(ids, contents, strict=True):
        number = numbers[item][content]
        numbered.append(item if number == 1 else f"{item}-{number}")
    grid = grid.with_column("item", numbered, "it has no item column, so ids were made from the text")
    return replace(grid, has_made_ids=True)


def unnumbered(generated_id: str) -> str:
    """Returns the id of the first item with the same text."""
    return generated_id.partition("-")[0]


def _items_in(grids: Sequence[Grid], known: Known) -> Items:
    """Returns the items of the workspace and of this import. One with no id of its own goes by its text."""
    texts = {(task.id, item.id): item.text for task in known.tasks for item in task.items}
    prompts = {task.id: task.prompt for task in known.tasks}
    stored = {(task, text) for (task, _), text in texts.items()}
    for grid in grids:
        if not TASKS.lacks(grid.header):
            prompts.update(zip(*map(grid.cells_under, ("task", "prompt")), strict=True))
        if not ITEMS.lacks(grid.header):
            for task, item, text in zip(*map(grid.cells_under, ("task", "item", "text")), strict=True):
                if not (grid.has_made_ids and (task, text) in stored):
                    texts[task, item] = text
    return Items(texts, prompts)


def _is_relevant(file: Path, grid: Grid) -> bool:
    is_named_after_a_table = grid.source == str(file) and any(file.stem.lower() == table.name for table in TABLES)
    return "task" in grid.header or not RETURNED.lacks(grid.header) or is_named_after_a_table


def _grids_by_file(path: Path | DataFrame, options: ReadOptions) -> dict[Path, list[Grid]]:
    if not isinstance(path, Path):
        return {Path(): read_grids(path, options)}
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


def _check_named_columns(options: ReadOptions, grids: Sequence[Grid]) -> None:
    headings = {normalised_heading(heading) for grid in grids for heading in grid.headings}
    for pattern in options.ignored:
        if headings and not any(matches(pattern, heading) for heading in headings):
            raise InputError(f'--ignore-column "{pattern}" matches no column.')
    for theirs, ours in options.renamed.items():
        if headings and normalised_heading(theirs) not in headings:
            raise InputError(f"--column {ours[0]}={quoted(theirs)} matches no column.{suggestion(theirs, headings)}")


def _refuse_unmatched(patterns: Collection[str], sheets: Sequence[Sheet]) -> None:
    for pattern in patterns:
        if not any(matches(pattern, rater) for sheet in sheets for rater in sheet.raters):
            raise InputError(
                f'--rater-column "{pattern}" matches no column of grades in a sheet with a column for each rater.'
            )


def _read_grid(grid: Grid, options: ReadOptions, known: Known) -> list[Sheet]:
    tables = tuple(table for table in (*TABLES, RETURNED) if not table.lacks(grid.header))
    raters = rater_columns(grid, options, known)
    if not tables and not raters:
        raise InputError(f"{grid.source} is none of the five tables: {_what_it_lacks(grid)}.")
    used = {column for table in tables for column in table.columns if column in grid.header}
    if raters:
        used |= {"task", "item"}
    ignored = [name for index, name in enumerate(grid.header) if name and name not in used and index not in raters]
    refuse_doubtful_columns(grid, tables, used | {grid.header[index] for index in raters}, ignored)
    if RETURNED not in tables:
        _refuse_ignoring_content(grid, ignored, (ITEMS,) if raters else (ITEMS, GRADES))
    notes = list(grid.notes)
    if ignored:
        notes.append(f"ignored the columns {', '.join(map(quoted, ignored))}")
    _warn_of_lists(grid, ignored)
    never_blank = {"task", "item", "prompt", "text", *(column for table in tables for column in table.key)}
    rows = list(typed_rows(grid, used, never_blank, options))
    sheets = [Sheet(grid.source, tables, rows, tuple(notes), has_made_ids=grid.has_made_ids)] if tables else []
    if raters:
        raters_note = f"one column for each of the raters {', '.join(map(quoted, raters.values()))}"
        sheets.append(
            Sheet(
                grid.source,
                tables=(GRADES,),
                rows=list(_grade_rows(grid, rows, raters, options)),
                notes=(raters_note,) if tables else (raters_note, *notes),
                raters=tuple(raters.values()),
                has_made_ids=grid.has_made_ids,
                other_headings=tuple(heading for index, heading in enumerate(grid.headings) if index not in raters),
            )
        )
    return sheets


def _warn_of_lists(grid: Grid, ignored: Sequence[str]) -> None:
    for name in ignored:
        cells = [cell for cell in grid.cells_under(name) if cell]
        if cells and all(map(columns.is_list, cells)):
            warn(f"{grid.source}: the column {quoted(name)} holds lists, and is ignored. {columns.UNPACK_LISTS}.")


def _refuse_ignoring_content(grid: Grid, ignored: Sequence[str], tables: Sequence[Table]) -> None:
    """Raises InputError if answers or grades, which the user came to import, would be ignored for want of an id."""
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
        if close_matches := get_close_matches(column, unused_optional, n=1, cutoff=0.8):
            near = close_matches[0]
            raise InputError(
                f'{grid.source}: is the column {quoted(column)} meant to be "{near}"? '
                f"Add --column {near}={column} or --ignore-column {column}."
            )


def typed_rows(grid: Grid, used: set[str], never_blank: set[str], options: ReadOptions) -> Iterator[Row]:
    width = max(index for index, heading in enumerate(grid.headings, 1) if heading)
    columns = [(index, column) for index, column in enumerate(grid.header) if column in used]
    for number, cells in grid.rows:
        row = Row(grid.source, number, {})
        if any(cells[width:]):
            raise row.error("it has more cells than the header. Put quotation marks around a cell that holds a comma.")
        for index, column in columns:
            row.cells[column] = _parse_cell(row, column, cell_at(cells, index), options)
            if row[column] is None and column in never_blank:
                raise row.error(f"{column} is blank. Fill it in on every row, or delete the row.")
        yield row


def _grade_rows(grid: Grid, rows: Sequence[Row], raters: dict[int, str], options: ReadOptions) -> Iterator[Row]:
    for row, (_, cells) in zip(rows, grid.rows, strict=True):
        for index, heading in raters.items():
            rater = _parse_cell(row, "rater", heading, options)
            grade = _parse_cell(row, "grade", cell_at(cells, index), options)
            yield Row(row.source, row.number, row.pick(["task", "item"]) | {"rater": rater, "grade": grade})


def _parse_cell(row: Row, column: str, cell: str, options: ReadOptions) -> object:
    reader = READERS[column]
    if not cell or (reader is columns.number and cell in options.missing):
        return None
    try:
        return None if (value := reader(cell)) in options.missing_numbers and reader is columns.number else value
    except ValueError as error:
        subject = f"{column} {quoted(cell)}" if len(cell) <= 8 else column
        raise row.error(f"{subject} {error}.") from None


def _what_it_lacks(grid: Grid) -> str:
    """Returns why a grid is no table, without quoting the file, whose first row may be a task's text."""
    remedy = "If your columns have other names, add --column OURS=THEIRS"
    if may_be_a_task_sheet(grid):
        remedy = f"If each sheet is named after a task, import the tasks' prompts before or with it. {remedy}"
    if "rater" in grid.header:
        remedy = f"If it is a survey, head its columns with items' ids or texts, and import those items. {remedy}"
    if grid.header and any(columns.is_list(cell) for _, cells in grid.rows[:1] for cell in cells):
        remedy = f"Its cells hold lists, which are not read. {columns.UNPACK_LISTS}. {remedy}"
    if not grid.header:
        needs = "; ".join(f"{table.name} needs {', '.join(table.lacks([]))}" for table in TABLES)
        return f"no row near its top names the columns of one ({needs}). {remedy}"
    name = Path(grid.source).stem.lower()
    nearest = max(TABLES, key=lambda table: (table.name in name, len({*table.columns} & {*grid.header})))
    return f"as {nearest.file_name} it lacks the column {' and the column '.join(nearest.lacks(grid.header))}. {remedy}"
