"""JSON text as numbered rows: an array of objects, or one object to a line."""

import io
import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from judgementbench.core.errors import InputError
from judgementbench.tables.layout import READERS
from judgementbench.tables.options import ReadOptions
from judgementbench.tables.values import quoted

_FLATTEN = "Flatten it to one object for each answer or grade, with the task repeated in each"


class NotRowsError(InputError):
    """The file is JSON of some other shape, or no JSON at all."""


def json_rows(path: Path, text: str, options: ReadOptions, max_columns: int) -> Iterator[tuple[int, list[str]]]:
    """Row 0 is the header, which holds every key that any object has."""
    records = _records(path, text)
    keys = list(dict.fromkeys(key for record in records.values() for key in record))[:max_columns]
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
            yield number, [_cell_text(record.get(key)) for key in keys]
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
    """Numbers stay as they were written, since an id is text."""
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


def _cell_text(value: object) -> str:
    # Encoding refuses half of a surrogate pair, which JSON can spell and no file can store.
    return "" if value is None else str(value).encode().decode().strip()
