"""Reading a CSV, TSV, xlsx or JSON file, or a data frame, as grids: a header, and numbered rows of text."""

import io
import json
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from judgementbench.core.arguments import DataFrame
from judgementbench.core.errors import InputError
from judgementbench.tables import columns
from judgementbench.tables.columns import HEADER_WITHIN, READERS, ReadOptions, quoted
from judgementbench.tables.delimited import decode_file, delimited_rows, refuse_if_large

_FLATTEN = "Flatten it to one object for each answer or grade, with the task repeated in each"

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".xlsx", *_JSON_SUFFIXES)
MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]+(\d+)"')

Rows = Iterable[tuple[int, list[str]]]


class NotRowsError(InputError):
    """A file that is JSON of some other shape than rows, or no JSON at all."""


@dataclass(frozen=True)
class Grid:
    source: str
    """The file, and the sheet if it has several."""
    headings: list[str]
    """The headings as typed; empty if no row names any known column."""
    header: list[str]
    """The headings under our names."""
    rows: list[tuple[int, list[str]]] = field(repr=False)
    """The rows below the header that are not empty, numbered as in a spreadsheet. With no header, the first few."""
    notes: tuple[str, ...] = ()
    """How it was understood, where that was not plain."""
    sheet: str | None = None
    """Its name, if it is a sheet of a workbook."""
    has_made_ids: bool = False
    """Whether its item ids were made from the text, for want of a column."""

    def cells_in(self, index: int) -> list[str]:
        return [cell_at(cells, index) for _, cells in self.rows]

    def cells_under(self, name: str) -> list[str]:
        return self.cells_in(self.header.index(name))

    def numbers_in(self, index: int, missing: Collection[str] = ()) -> dict[int, float]:
        """Returns a column's numbers by row, or none if it is mostly text.

        Each distinct text counts once, as NA may fill most of a rater's column.
        """
        cells = {row: cell for row, cell in enumerate(self.cells_in(index)) if cell not in ("", *missing)}
        numbers = {}
        for row, cell in cells.items():
            with suppress(ValueError):
                numbers[row] = columns.number(cell)
        return numbers if len(numbers) >= len({cell for row, cell in cells.items() if row not in numbers}) else {}

    def with_column(self, name: str, cells: Iterable[str], note: str) -> "Grid":
        """Returns the grid with a new first column, so that a row with too many cells still has them at its end."""
        rows = [(number, [cell, *others]) for (number, others), cell in zip(self.rows, cells, strict=True)]
        headings, header = [name, *self.headings], [name, *self.header]
        return replace(self, headings=headings, header=header, rows=rows, notes=(*self.notes, note))


def cell_at(cells: Sequence[str], index: int) -> str:
    """Returns a row's cell, which is blank past the end of a short row."""
    return cells[index] if index < len(cells) else ""


def read_grids(path: Path | DataFrame, options: ReadOptions) -> list[Grid]:
    if not isinstance(path, Path):
        return [_grid(name_of(path), _frame_rows(path, options), options)]
    refuse_if_large(path, path.stat().st_size)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a format that cannot be read. Save it as xlsx or CSV.")
    if path.suffix.lower() == ".xlsx":
        return _workbook(path, options)
    text, encoding = decode_file(path, options.encoding)
    if text.count("\n") > 2 * MAX_ROWS:
        raise _too_many_rows(str(path))
    if path.suffix.lower() in _JSON_SUFFIXES:
        rows = _json_rows(path, text, options)
    else:
        rows = delimited_rows(path, text, options)
    notes = () if encoding.startswith("utf-8") or text.isascii() else (f"read as {encoding}, which --encoding changes",)
    grid = _grid(str(path), rows, options)
    return [replace(grid, notes=notes + grid.notes)]


def _grid(source: str, numbered: Rows, options: ReadOptions) -> Grid:
    rest = iter(numbered)
    top = list(islice(rest, HEADER_WITHIN))
    start, headings = max(top, key=lambda pair: options.count_known_columns(pair[1]), default=(0, []))
    if not options.count_known_columns(headings):
        return Grid(source, [], [], [(number, cells) for number, cells in top if any(cells)])
    if len(headings) > MAX_COLUMNS and any(headings[MAX_COLUMNS:]):
        raise InputError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns.")
    rows = []
    for number, cells in chain(top, rest):
        if number > MAX_ROWS:
            raise _too_many_rows(source)
        if number > start and any(cells):
            rows.append((number, cells))
    grid = original = Grid(source, headings, list(map(options.column, headings)), rows)
    for index, heading in enumerate(headings):
        first, *others = options.columns(heading)
        for name in others:
            grid = grid.with_column(name, original.cells_in(index), f"{quoted(heading)} is both {first} and {name}")
    return grid


def name_of(source: Path | DataFrame) -> str:
    """Returns what a message calls a source of tables."""
    return str(source) if isinstance(source, Path) else "the data frame"


def _frame_rows(frame: DataFrame, options: ReadOptions) -> Rows:
    """Yields the rows that a saved copy would have. An index counts as a column only if it has a name."""
    table = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame.columns])
    headings = [str(heading).strip() for heading in table.columns]
    yield 1, headings
    for number, row in enumerate(table.astype(object).where(table.notna(), None).itertuples(index=False), 2):
        place = f"{name_of(frame)}, row {number}"
        for heading, cell in zip(headings, row, strict=True):
            if isinstance(cell, Collection) and not isinstance(cell, str) and options.column(heading) in READERS:
                raise InputError(
                    f"{place}: {options.column(heading)} holds a {type(cell).__name__}, and not one value."
                )
        # One missing value makes pandas hold a column of whole numbers, such as ids, as floats.
        cells = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row)
        try:
            yield number, list(map(_value_text, cells))
        except UnicodeError:
            raise InputError(f"{place}: a cell holds half of a character, such as an emoji that was cut off.") from None


def _json_rows(path: Path, text: str, options: ReadOptions) -> Rows:
    """Yields the rows of an array of objects, or of JSON Lines. Row 0 is the header, with every object's keys."""
    records = _records(path, text)
    keys = list(dict.fromkeys(key for record in records.values() for key in record))[: MAX_COLUMNS + 1]
    # In JSON Lines such a key is ignored, like any other that is not ours.
    may_hold_the_answers = path.suffix.lower() == ".json" and not {"item", "text"} & {*map(options.column, keys)}
    yield 0, keys
    for number, record in records.items():
        for key, value in record.items():
            column = options.column(key) if isinstance(value, list | dict) else ""
            if column in READERS or (column and may_hold_the_answers and value):
                error_type = InputError if options.count_known_columns(keys) else NotRowsError
                name = column if column in READERS else quoted(key)
                raise error_type(
                    f"{path}, row {number}: {name} holds a list or an object, so this is nested JSON. "
                    f"{_FLATTEN}, or pass over that key with --ignore-column."
                )
        try:
            yield number, [_value_text(record.get(key)) for key in keys]
        except UnicodeError:
            raise InputError(f"{path}, row {number}: each row must be one JSON object of valid text.") from None


def _records(path: Path, text: str) -> dict[int, dict[str, Any]]:
    try:
        document = _parsed(path, text)
    except json.JSONDecodeError as error:
        if text.lstrip().startswith("[") or (path.suffix.lower() == ".json" and error.msg != "Extra data"):
            raise NotRowsError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
        return _json_lines(path, text)
    if isinstance(document, list) and all(isinstance(record, dict) for record in document):
        return dict(enumerate(document, 1))
    if not isinstance(document, dict):
        raise NotRowsError(f"{path} is JSON, but not an array of objects. Write each row as an object.")
    if path.suffix.lower() == ".json" and any(isinstance(value, list | dict) for value in document.values()):
        raise NotRowsError(
            f"{path} is nested JSON: one object that holds lists or objects. {_FLATTEN}, and save those as an array."
        )
    return {1: document}


def _json_lines(path: Path, text: str) -> dict[int, dict[str, Any]]:
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            records[number] = _parsed(path, line) if line.strip() else {}
        except json.JSONDecodeError:
            records[number] = None
        if not isinstance(records[number], dict):
            raise NotRowsError(f"{path}, row {number}: each line must be one JSON object of valid text.")
    return records


def _parsed(path: Path, text: str) -> Any:
    """Parses JSON. Numbers stay as they were written, since an id is text."""
    try:
        return json.loads(
            text, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=partial(_object, path)
        )
    except RecursionError:
        raise json.JSONDecodeError("Nested too deeply", text, 0) from None


def _object(path: Path, members: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(members)) < len(members):
        key, _ = Counter(key for key, _ in members).most_common(1)[0]
        raise InputError(f"{path}: an object has the key {quoted(key)} twice. Give each value an object of its own.")
    return record


def _value_text(value: object) -> str:
    # Encoding refuses half of a surrogate pair, which JSON can spell and no file can store.
    return "" if value is None else str(value).encode().decode().strip()


def _workbook(path: Path, options: ReadOptions) -> list[Grid]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            refuse_if_large(path, sum(member.file_size for member in archive.infolist()))
            sheets = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True).worksheets
            # openpyxl tells of merged cells only if it holds the whole workbook in memory. python-calamine tells
            # of them too, but reads an error such as #DIV/0! as a blank.
            merges = [_MERGED.findall(archive.read(vars(sheet)["_worksheet_path"])) for sheet in sheets]
        grids = []
        for sheet, merged in zip(sheets, merges, strict=True):
            # Some programs write a wrong size, which would cut the sheet short.
            sheet.reset_dimensions()
            rows = enumerate((list(map(_cell_text, row)) for row in sheet.iter_rows(values_only=True)), 1)
            source = f"{path}, sheet {sheet.title}" if len(sheets) > 1 else str(path)
            grids.append(replace(_grid(source, _filled_down(rows, merged, options), options), sheet=sheet.title))
    except InputError:
        raise
    except Exception:
        raise InputError(f"{path} is damaged, locked with a password, or not an xlsx file. Save it again.") from None
    return grids


def _filled_down(rows: Rows, merged: Iterable[tuple[bytes, bytes, bytes]], options: ReadOptions) -> Rows:
    """Yields the rows, with a cell that is merged down several of them repeated in each, unless it is a heading."""
    from openpyxl.utils import column_index_from_string

    merges_by_first_row = defaultdict(list)
    for letters, first, last in merged:
        merges_by_first_row[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))
    carried: dict[int, tuple[str, int]] = {}
    for number, cells in rows:
        if any(cells):
            for column, (value, last_row) in carried.items():
                if number <= last_row and column < len(cells):
                    cells[column] = value
        if number in merges_by_first_row and options.count_known_columns(cells) < 2:
            for column, last_row in merges_by_first_row[number]:
                carried[column] = cell_at(cells, column), last_row
        yield number, cells


def _cell_text(value: object) -> str:
    # A workbook stores a carriage return under this name.
    return "" if value is None else str(value).replace("_x000D_", "\r").strip()


def _too_many_rows(source: str) -> InputError:
    return InputError(f"{source} has more than the limit of {MAX_ROWS:,} rows. Split it into several files.")
