"""CSV and TSV text as numbered rows."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Literal

from judgementbench.core.errors import InputError
from judgementbench.tables.decoding import MAX_BYTES
from judgementbench.tables.formulas import unguard
from judgementbench.tables.options import HEADER_WITHIN, ReadOptions

_DELIMITERS = ",;\t|"
_REMEDY = 'Put quotation marks around that whole cell, and write each " inside it twice.'


def find_header(text: str, options: ReadOptions) -> tuple[str, list[str]]:
    """The delimiter under which a row near the top names most of our columns, and those names."""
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
    """Many programs write TSV with no quoting: each line is a row, and quotation marks are part of the text."""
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
    """Whether the lines that quotation marks made into one row look like several."""
    if len(lines) < 2 or width < 2:
        return False
    are_wide_enough = all(len(line.split(delimiter)) >= width for line in lines if line.strip())
    return are_wide_enough and (delimiter == "\t" or _repeats_first_cell(lines, delimiter))


def _repeats_first_cell(lines: Sequence[str], delimiter: str) -> bool:
    """Prose has commas enough for any row, but does not repeat the task's id at the start of a line."""
    first, *others = (line.partition(delimiter)[0] for line in lines)
    return first in others
