"""The results of workflows, and the one way in which they become JSON."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Any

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
    """A dataclass. The command line's tables and its JSON are both made from one."""

    def as_json(self) -> JsonObject:
        """What the command prints with --json."""
        return json_fields(self)


def json_fields(record: Any) -> JsonObject:
    """A dataclass's fields, as plain values."""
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
