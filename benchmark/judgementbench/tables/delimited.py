"""Decoding text files, reading CSV and TSV as numbered rows, and writing tables as CSV or xlsx.

What is written opens safely in a spreadsheet, with no text run as a formula, and `jb import` reads it back unchanged.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Literal

import chardet

from judgementbench.core.errors import InputError
from judgementbench.tables.columns import HEADER_WITHIN, ReadOptions

MAX_BYTES = 200 * 2**20
MAX_XLSX_CELL = 32_767

# With more single-byte encodings to choose from, short Western files are misread.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949"),
)

# Text that already starts with apostrophes gains one more, so that `guard` and `unguard` are exact inverses.
_FORMULA = re.compile(r"'*[=+\-@]")

_DELIMITERS = ",;\t|"
_REMEDY = 'Put quotation marks around that whole cell, and write each " inside it twice.'


def guess_encoding(data: bytes) -> str:
    guess = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    return guess["encoding"] or "utf-8"


def decode_file(path: Path, encoding: str | None) -> tuple[str, str]:
    """Returns a text file's content, and the encoding that it was read in."""
    refuse_if_large(path, path.stat().st_size)
    data = path.read_bytes()
    used = encoding or guess_encoding(data)
    try:
        return data.decode(used).removeprefix("\ufeff"), used
    except (UnicodeError, LookupError):
        raise InputError(f'{path} cannot be read as "{used}". Check --encoding, or save it as UTF-8.') from None


def refuse_if_large(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB. Split it into several files.")


def read_text(path: Path) -> str:
    """Returns the text of a file that a user wrote, in whatever encoding."""
    return decode_file(path, None)[0]


def guard(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def find_header(text: str, options: ReadOptions) -> tuple[str, list[str]]:
    """Returns the delimiter under which a row near the top names most of our columns, and those names."""
    top = _lines(text[: 2**16])
    candidates = [
        (delimiter, row)
        for delimiter in _DELIMITERS
        for row in islice(csv.reader(top, delimiter=delimiter), HEADER_WITHIN)
    ]
    delimiter, row = max(candidates, key=lambda pair: options.count_known_columns(pair[1]), default=(",", []))
    return delimiter, list(map(options.column, row))


def delimited_rows(path: Path, text: str, options: ReadOptions) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(MAX_BYTES)
    delimiter, header = find_header(text, options)
    lines = _lines(text)
    is_unquoted = delimiter == "\t" and _is_unquoted_tsv(lines, len(header))
    quoting: Literal[0, 3] = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    number = start = 0
    try:
        for number, row in enumerate(reader, 1):
            if _look_like_separate_rows(lines[start : reader.line_num], delimiter, len(header)):
                raise InputError(
                    f"{path}, row {number}: a quotation mark opens a cell that runs on to line {reader.line_num}, "
                    f"over what look like other rows. {_REMEDY} If the cell does run on, save the file as xlsx."
                )
            start = reader.line_num
            yield number, [unguard(cell.strip()) for cell in row]
    except csv.Error:
        raise InputError(
            f"{path}, row {number + 1}: a quotation mark opens a cell and does not close it at the cell's end. "
            + _REMEDY
        ) from None


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _is_unquoted_tsv(lines: Sequence[str], width: int) -> bool:
    """Returns whether each line is a row whose quotation marks are part of the text, as many programs write TSV."""
    filled = [line for line in lines if line.strip()]
    start = next((index for index, line in enumerate(filled) if line.count("\t") == width - 1), 0)
    rows = filled[start:]
    if width < 2 or any(line.count("\t") != width - 1 for line in rows):
        return False
    reader = csv.reader(rows, delimiter="\t", skipinitialspace=True, strict=True)
    try:
        ends = [reader.line_num for _ in reader]
    except csv.Error:
        return True
    return any(_repeats_first_cell(rows[start:end], "\t") for start, end in pairwise([0, *ends]))


def _look_like_separate_rows(lines: Sequence[str], delimiter: str, width: int) -> bool:
    """Returns whether the lines that quotation marks made into one row look like several."""
    if len(lines) < 2 or width < 2:
        return False
    are_wide_enough = all(len(line.split(delimiter)) >= width for line in lines if line.strip())
    return are_wide_enough and (delimiter == "\t" or _repeats_first_cell(lines, delimiter))


def _repeats_first_cell(lines: Sequence[str], delimiter: str) -> bool:
    """Returns whether a later line starts with the first one's cell, as rows of one task do and prose does not."""
    first, *others = (line.partition(delimiter)[0] for line in lines)
    return first in others


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Returns a table as CSV, in which None becomes a blank cell."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(header)
    writer.writerows([guard(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return out.getvalue().encode()


def to_xlsx(widths: Mapping[str, int], rows: Iterable[Sequence[str]], *, title: str) -> bytes:
    """Returns a sheet of wrapped text under a title, with a column for each of `widths`. No cell is a formula."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook()
    sheet = book.worksheets[0]
    for number, row in enumerate([[title], list(widths), *rows], 1):
        for column, text in enumerate(row, 1):
            if len(text) > MAX_XLSX_CELL:
                raise InputError(
                    f"A text of {len(text):,} characters would be cut short in a spreadsheet, whose cells hold "
                    f"{MAX_XLSX_CELL:,}. Shorten it, or leave out --spreadsheet."
                )
            cell = sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub("", text))
            cell.data_type = "s"
            cell.font, cell.alignment = Font(bold=number <= 2), Alignment(wrap_text=number > 1, vertical="top")
    for column, width in enumerate(widths.values(), 1):
        sheet.column_dimensions[get_column_letter(column)].width = width
    sheet.freeze_panes = "A3"
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()
