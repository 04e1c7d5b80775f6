"""Reading files of answers that belong to no task, and files of numbers about items."""

import re
from collections.abc import Sequence
from pathlib import Path

from judgementbench.core.arguments import DataFrame
from judgementbench.core.errors import InputError
from judgementbench.core.records import Item
from judgementbench.tables import columns
from judgementbench.tables.columns import ReadOptions
from judgementbench.tables.delimited import decode_file
from judgementbench.tables.file_formats import SUFFIXES, Grid, name_of, read_grids
from judgementbench.tables.sheets import Row, refuse_doubtful_columns, typed_rows

_LIST_MARKER = re.compile(r"(?:\(?\d{1,3}[.)]|[-*\u2022\u2013])\s+(?=\S)")
_PLAIN_TEXT = ("", ".txt", ".text", ".md")


def read_texts(path: Path, encoding: str | None = None) -> list[str]:
    """Returns a text file's answers: separated by blank lines, or else one to a line."""
    if path.suffix.lower() not in _PLAIN_TEXT:
        raise InputError(f"{path}: save the answers as .txt, or as a CSV, TSV, xlsx or JSON table.")
    text = "\n".join(decode_file(path, encoding)[0].strip().splitlines())
    paragraphs = re.split(r"\n\s*\n", text)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    has_blank_lines = len(paragraphs) > 1
    # Wrapped prose has lines that start in mid-sentence. A list with a stray blank line has none.
    if has_blank_lines and len(lines) > 2 * len(paragraphs) and not any(line[0].islower() for line in lines):
        raise InputError(
            f"{path} could hold {len(lines)} answers, one to a line, or {len(paragraphs)} separated by blank lines. "
            "For the first, delete the blank lines. For the second, use a table."
        )
    answers = paragraphs if has_blank_lines else lines
    try:
        texts = [columns.text(answer.strip()) for answer in answers]
    except ValueError as error:
        raise InputError(f"{path}: an answer {error}.") from None
    if not texts:
        raise InputError(f"{path} is blank.")
    return texts


def without_list_markers(texts: Sequence[str]) -> Sequence[str]:
    """Removes the numbers or bullets that all the texts have, which would show a judge which share a source."""
    if len(texts) > 1 and all(map(_LIST_MARKER.match, texts)):
        return [_LIST_MARKER.sub("", text, count=1) for text in texts]
    return texts


def read_answers(path: Path | DataFrame, options: ReadOptions) -> list[Item]:
    """Reads a text file, or a table with the columns text, [item] and [author]. An id defaults to the row's number."""
    if isinstance(path, Path) and path.suffix.lower() not in SUFFIXES:
        return [
            Item(str(number), text)
            for number, text in enumerate(without_list_markers(read_texts(path, options.encoding)), 1)
        ]
    options = ReadOptions(options.encoding, {"author": ["generator"], **options.renamed})
    grid = _grid_with(path, options, "text")
    used = {"text", "item", "generator"} & {*grid.header}
    refuse_doubtful_columns(grid, (), used, ())
    items: dict[str, Item] = {}
    for row in typed_rows(grid, used, {"text", "item"}, options):
        item = Item(row.cells.get("item", str(row.number)), row["text"], row.cells.get("generator"))
        if item.id in items:
            raise row.error(f"item {columns.quoted(item.id)} is there twice.")
        items[item.id] = item
    return list(items.values())


def read_features(path: Path) -> list[Row]:
    """Returns rows of task, item and any other columns, each of numbers or of yes and no. A blank is left out."""
    options = ReadOptions()
    grid = _grid_with(path, options, "task", "item")
    names = {index: name for index, name in enumerate(grid.header) if name not in ("task", "item", "")}
    if not names:
        raise InputError(f"{path} has no column beside task and item.")
    refuse_doubtful_columns(grid, (), {*grid.header} - {""}, ())
    rows = list(typed_rows(grid, {"task", "item"}, {"task", "item"}, options))
    for row, (_, cells) in zip(rows, grid.rows, strict=True):
        for index, cell in enumerate(cells):
            if cell and index in names:
                row.cells[names[index]] = _feature(row, names[index], cell)
    return rows


def _feature(row: Row, name: str, cell: str) -> float:
    try:
        return float(columns.flag(cell)) if cell.isalpha() else columns.number(cell)
    except ValueError:
        raise row.error(f"{columns.quoted(name)} must be a number, yes or no, or blank if it is unknown.") from None


def _grid_with(path: Path | DataFrame, options: ReadOptions, *columns: str) -> Grid:
    grids = [grid for grid in read_grids(path, options) if {*columns} <= {*grid.header}]
    if len(grids) != 1 or not grids[0].rows:
        hint = " If yours has another name, add --column text=NAME." if "text" in columns else ""
        raise InputError(
            f"{name_of(path)} must hold one table, with rows under a header that has: {', '.join(columns)}.{hint}"
        )
    return grids[0]
