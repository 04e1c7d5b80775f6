"""The results of workflows, and the one way in which they become JSON."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 40
_TEXT_LIMITS: dict[str, Any] = {"max_rows": _MOST_ROWS, "max_cols": 8, "max_colwidth": 60}

JsonObject = dict[str, Any]
FieldMetadata = Mapping[str, Callable[[str, Any], JsonObject]]

# As a dataclass field's metadata, each says what the field's name and value add to the JSON object.
NOT_IN_JSON: FieldMetadata = {"json": lambda name, value: {}}

JSON_AS_TEXT: FieldMetadata = {"json": lambda name, value: {name: None if value is None else str(value)}}

JSON_IF_PRESENT: FieldMetadata = {"json": lambda name, value: {} if value is None else {name: _json_value(value)}}

JSON_INLINE: FieldMetadata = {"json": lambda name, value: _json_value(value)}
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
        return "\n\n".join(table.to_string(**_TEXT_LIMITS) for table in _tables(self))

    def _repr_html_(self) -> str:
        return "\n".join(table.to_html(max_rows=_MOST_ROWS) for table in _tables(self))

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


def _tables(result: Result) -> Iterator["pd.DataFrame"]:
    """Yields a table for each field that is a list of records, then one of the other fields."""
    import pandas as pd

    others = {}
    for name, value in _shown_fields(result).items():
        if isinstance(value, list | tuple) and value and _is_record(value[0]):
            rows = [{column: _cell(cell) for column, cell in _shown_fields(row).items()} for row in value]
            table = pd.DataFrame(rows).loc[:, lambda frame: (frame != "").any()]
            yield table.rename_axis(columns=name)
        elif value is not None:
            others[name] = _cell(value)
    if others:
        yield pd.Series(others).to_frame(type(result).__name__)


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
        return "; ".join(map(_cell, value))
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
