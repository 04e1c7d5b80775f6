"""JSON schemas of valid replies, written out because providers drop the constraints of derived ones."""

from typing import Any


def object_of(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def whole_number(low: int, high: int) -> dict[str, Any]:
    """Local servers enforce a range only on whole numbers, and would otherwise let 45 through."""
    return {"type": "integer", "minimum": low, "maximum": high}
