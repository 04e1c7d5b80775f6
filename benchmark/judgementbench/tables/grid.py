"""A file as a header and numbered rows of text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bs4.dammit import UnicodeDammit

from judgementbench.errors import InputError
from judgementbench.tables.formulas import unguard
from judgementbench.tables.layout import READERS

SUFFIXES = (".csv", ".tsv")
MAX_BYTES = 200 * 2**20
HEADER_WITHIN = 20

_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Grid:
    header: list[str]
    """Column names in lower case with underscores; empty if no row names any known column."""
    rows: Iterator[tuple[int, list[str]]]
    """The rows below the header that are not empty, numbered as a spreadsheet shows them."""
    encoding: str


@dataclass(frozen=True)
class Header:
    row: int = 0
    delimiter: str = ","
    columns: Sequence[str] = ()

    @property
    def known(self) -> int:
        return len(READERS.keys() & self.columns)


def read_grid(path: Path, encoding: str | None = None) -> Grid:
    text, encoding = _decoded(path, encoding)
    header = find_header(text)
    return Grid(list(header.columns), _rows(path, text, header.delimiter, header.row), encoding)


def find_header(text: str) -> Header:
    """The row near the top that names most of our columns, under the delimiter that shows most."""
    top = io.StringIO(text[: 2**16], newline="").readlines()
    candidates = (
        Header(number, delimiter, _column_names(row))
        for delimiter in _DELIMITERS
        for number, row in enumerate(islice(csv.reader(top, delimiter=delimiter), HEADER_WITHIN), 1)
    )
    return max([Header(), *candidates], key=lambda header: header.known)


def _decoded(path: Path, encoding: str | None) -> tuple[str, str]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB. Split it into several files.")
    data = path.read_bytes()
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
        except (UnicodeError, LookupError):
            raise InputError(f'{path} cannot be read as "{encoding}". Check --encoding.') from None
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def _rows(path: Path, text: str, delimiter: str, after: int) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            cells = [unguard(cell.strip()) for cell in row]
            if number > after and any(cells):
                yield number, cells
    except csv.Error:
        raise InputError(
            f"{path}, row {number + 1}: a quotation mark opens a cell and does not close it at the cell's end. "
            'Inside a quoted cell, write each " twice.'
        ) from None


def _column_names(row: Sequence[str]) -> list[str]:
    return [re.sub(r"[\s_-]+", "_", cell.strip().strip('"').strip().lower()) for cell in row]
