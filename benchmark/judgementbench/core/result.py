"""The results of workflows, and the one way in which they become JSON."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Any

# Metadata for a dataclass field.
NOT_IN_JSON = {"json": "never"}
JSON_IF_PRESENT = {"json": "unless it is None"}
JSON_INLINE = {"json": "its own fields in its place"}


class Result:
    """A frozen dataclass. The command line's tables and its JSON are both made from one."""

    def as_json(self) -> dict[str, Any]:
        """What the command prints with --json."""
        return json_fields(self)


def json_fields(record: Any) -> dict[str, Any]:
    """A dataclass's fields, as plain values."""
    plain: dict[str, Any] = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if field.metadata == JSON_INLINE:
            plain |= _json_value(value)
        elif field.metadata != NOT_IN_JSON and not (field.metadata == JSON_IF_PRESENT and value is None):
            plain[field.name] = _json_value(value)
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
