"""The results of workflows, and the one way in which they become JSON or are shown as tables."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from enum import Enum
from html import escape
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 40
_TEXT_LIMITS: dict[str, Any] = {"max_rows": _MOST_ROWS, "line_width": 120, "max_colwidth": 60}

JsonObject = dict[str, Any]
FieldMetadata = Mapping[str, Callable[[str, Any], JsonObject]]

# As a dataclass field's metadata, each says what the field's name and value add to the JSON object.
NOT_IN_JSON: FieldMetadata = {"json": lambda name, value: {}}

JSON_AS_TEXT: FieldMetadata = {"json": lambda name, value: {name: None if value is None else str(value)}}

JSON_IF_PRESENT: FieldMetadata = {"json": lambda name, value: {} if value is None else {name: _json_value(value)}}

JSON_INLINE: FieldMetadata = {"json": lambda name, value: {} if value is None else _json_value(value)}
JSON_AS_TOKENS: FieldMetadata = {
    "json": lambda name, usage: {f"{kind}_tokens": count for kind, count in json_fields(usage).items()}
}


class Result:
    """A workflow's result, which is a dataclass. It prints as tables, without the fields that have `repr=False`."""

    def __init_subclass__(cls) -> None:
        # @dataclass writes a __repr__ for any class that has none of its own.
        if "__repr__" not in vars(cls):
            cls.__repr__ = Result.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        tables, values = _shown_parts(self)
        blocks = [f"{name}:\n{table.to_string(**_TEXT_LIMITS)}\n" for name, table in tables.items()]
        return "\n".join([*blocks, *(f"{name}: {value}" for name, value in values.items())]).rstrip()

    def _repr_html_(self) -> str:
        tables, values = _shown_parts(self)
        blocks = [f"<b>{name}</b>{table.to_html(max_rows=_MOST_ROWS)}" for name, table in tables.items()]
        return "\n".join([*blocks, *(f"<div><b>{name}</b> {escape(value)}</div>" for name, value in values.items())])

    def as_json(self) -> JsonObject:
        """Returns what the command prints with --json."""
        return json_fields(self)


def json_fields(record: Any) -> JsonObject:
    """Returns a dataclass's fields, as plain values."""
    plain: JsonObject = {}
    for field in fields(record):
        value = getattr(record, field.name)
        convert = field.metadata.get("json")
        plain |= convert(field.name, value) if convert else {field.name: _json_value(value)}
    return plain


def _json_value(value: object) -> Any:
    if hasattr(value, "as_json"):
        return value.as_json()
    if is_dataclass(value):
        return json_fields(value)
    if isinstance(value, Mapping):
        return {str(key): _json_value(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(member) for member in value]
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, Path | Enum) else value


def _shown_parts(result: Result) -> tuple[dict[str, "pd.DataFrame"], dict[str, str]]:
    """Returns, by name, a table for each field that is a list of records, and the text of each other field."""
    import pandas as pd

    tables, values = {}, {}
    for name, value in _shown_fields(result).items():
        if isinstance(value, list | tuple) and value and _is_record(value[0]):
            rows = [_shown_fields(row) for row in value]
            columns = [column for column in dict.fromkeys(chain(*rows)) if any(row.get(column) for row in rows)]
            tables[name] = pd.DataFrame([{column: _cell(row.get(column)) for column in columns} for row in rows])
        elif value is not None:
            values[name] = _cell(value) or "none"
    return tables, values


def _is_record(value: object) -> bool:
    """Returns whether a value is a dataclass with no text of its own, such as an entry has."""
    return is_dataclass(value) and type(value).__str__ is object.__str__


def _shown_fields(record: Any) -> dict[str, object]:
    """Returns the fields that may be printed, with those of any record inside it as `outer.inner`."""
    shown: dict[str, object] = {}
    for field in (field for field in fields(record) if field.repr and field.metadata != NOT_IN_JSON):
        if _is_record(value := getattr(record, field.name)):
            prefix = "" if field.metadata == JSON_INLINE else f"{field.name}."
            shown |= {prefix + name: part for name, part in _shown_fields(value).items()}
        else:
            shown[field.name] = value
    return shown


def _cell(value: object) -> str:
    if _is_record(value):
        value = _shown_fields(value)
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_cell(member)}" for key, member in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(_cell, value)).replace(".; ", ". ")
    return "" if value is None else str(round(value, 4) if isinstance(value, float) else value)
