"""A file as one or more grids: a header, and numbered rows of text."""

import csv
import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from judgementbench.errors import InputError
from judgementbench.tables.decoding import MAX_BYTES, decoded, refuse_if_large
from judgementbench.tables.formulas import unguard
from judgementbench.tables.layout import READERS

SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson")
MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
HEADER_WITHIN = 20

_DELIMITERS = ",;\t|"
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]+(\d+)"')

Rows = Iterable[tuple[int, list[str]]]


@dataclass(frozen=True)
class Options:
    """What the user says about their files."""

    encoding: str | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Our name for each of theirs."""
    ignored: Sequence[str] = ()
    missing: Sequence[str] = ()
    """What stands for a missing number, beside a blank."""
    scale: tuple[float, float] | None = None

    def column(self, heading: str) -> str:
        """Our name for a column; empty if it is to be ignored."""
        name = _plain(heading)
        renamed = {_plain(theirs): ours for theirs, ours in self.renamed.items()}
        return "" if name in map(_plain, self.ignored) else renamed.get(name, name)

    def known(self, row: Sequence[str]) -> int:
        return len(READERS.keys() & map(self.column, row))


@dataclass(frozen=True)
class Grid:
    source: str
    """The file, and the sheet if it has several."""
    headings: list[str]
    """As typed; empty if no row names any known column."""
    header: list[str]
    """The same under our names."""
    rows: list[tuple[int, list[str]]] = field(repr=False)
    """Those below the header that are not empty, numbered as a spreadsheet shows them."""
    notes: tuple[str, ...] = ()
    """How it was understood, where that was not plain."""


def read_grids(path: Path, options: Options) -> list[Grid]:
    refuse_if_large(path, path.stat().st_size)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a format that cannot be read. Save it as xlsx or CSV.")
    if path.suffix.lower() == ".xlsx":
        return _workbook(path, options)
    text, encoding = decoded(path, options.encoding)
    if text.count("\n") > 2 * MAX_ROWS:
        raise _too_many_rows(str(path))
    is_json = path.suffix.lower() in (".jsonl", ".ndjson")
    rows = _json_lines(path, text, options) if is_json else _csv(path, text, find_header(text, options)[0])
    notes = () if encoding.startswith("utf-8") else (f"read as {encoding}",)
    return [replace(_grid(str(path), rows, options), notes=notes)]


def find_header(text: str, options: Options) -> tuple[str, list[str]]:
    """The delimiter under which a row near the top names most of our columns, and those names."""
    top = io.StringIO(text[: 2**16], newline="").readlines()
    rows = ((each, row) for each in _DELIMITERS for row in islice(csv.reader(top, delimiter=each), HEADER_WITHIN))
    delimiter, row = max(rows, key=lambda pair: options.known(pair[1]), default=(",", []))
    return delimiter, list(map(options.column, row))


def _grid(source: str, numbered: Rows, options: Options) -> Grid:
    rest = iter(numbered)
    top = list(islice(rest, HEADER_WITHIN))
    start, headings = max(top, key=lambda pair: options.known(pair[1]), default=(0, []))
    if not options.known(headings):
        return Grid(source, [], [], [])
    if len(headings) > MAX_COLUMNS and any(headings[MAX_COLUMNS:]):
        raise InputError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns.")
    rows = []
    for number, cells in chain(top, rest):
        if number > MAX_ROWS:
            raise _too_many_rows(source)
        if number > start and any(cells):
            rows.append((number, cells))
    return Grid(source, headings, list(map(options.column, headings)), rows)


def _csv(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            yield number, [unguard(cell.strip()) for cell in row]
    except csv.Error:
        raise InputError(
            f"{path}, row {number + 1}: a quotation mark opens a cell and does not close it at the cell's end. "
            'Inside a quoted cell, write each " twice.'
        ) from None


def _json_lines(path: Path, text: str, options: Options) -> Rows:
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            record = json.loads(line, parse_int=str, parse_float=str, parse_constant=str) if line.strip() else {}
            records[number] = {key: _cell(value).encode().decode() for key, value in record.items()}
        except (ValueError, AttributeError, RecursionError):
            raise InputError(f"{path}, row {number}: each line must be one JSON object of valid text.") from None
        for key, value in record.items():
            if isinstance(value, list | dict) and (column := options.column(key)) in READERS:
                raise InputError(f"{path}, row {number}: {column} holds a list or an object. Give each value a line.")
    keys = list(dict.fromkeys(key for record in records.values() for key in record))[: MAX_COLUMNS + 1]
    return chain([(0, keys)], ((number, [each.get(key, "") for key in keys]) for number, each in records.items()))


def _workbook(path: Path, options: Options) -> list[Grid]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            refuse_if_large(path, sum(member.file_size for member in archive.infolist()))
            sheets = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True).worksheets
            # openpyxl tells of merged cells only if it holds the whole workbook in memory.
            merges = [_MERGED.findall(archive.read(vars(sheet)["_worksheet_path"])) for sheet in sheets]
        grids = []
        for sheet, merged in zip(sheets, merges, strict=True):
            # Some programs write a wrong size, which would cut the sheet short.
            sheet.reset_dimensions()
            rows = enumerate((list(map(_cell, row)) for row in sheet.iter_rows(values_only=True)), 1)
            source = f"{path}, sheet {sheet.title}" if sheets[1:] else str(path)
            grids.append(_grid(source, _filled_down(rows, merged, options), options))
    except InputError:
        raise
    except Exception:
        raise InputError(f"{path} is damaged, locked with a password, or not an xlsx file. Save it again.") from None
    return grids


def _filled_down(rows: Rows, merged: Iterable[tuple[bytes, bytes, bytes]], options: Options) -> Rows:
    """A cell that is merged down several rows counts in each of them, unless it is a heading."""
    from openpyxl.utils import column_index_from_string

    starting = defaultdict(list)
    for letters, first, last in merged:
        starting[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))
    carried: dict[int, tuple[str, int]] = {}
    for number, cells in rows:
        for column, (value, until) in carried.items() if any(cells) else ():
            if number <= until and column < len(cells):
                cells[column] = value
        for column, until in starting[number] if number in starting and options.known(cells) < 2 else ():
            carried[column] = "".join(cells[column : column + 1]), until
        yield number, cells


def _cell(value: object) -> str:
    # A workbook stores a carriage return under this name.
    return "" if value is None else str(value).replace("_x000D_", "\r").strip()


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().strip('"').strip().lower())


def _too_many_rows(source: str) -> InputError:
    return InputError(f"{source} has more than the limit of {MAX_ROWS:,} rows. Split it into several files.")
