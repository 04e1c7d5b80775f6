"""Telling a model's own names from those of other models that start alike."""

import re

_SNAPSHOT = r"(?:[-@:._](?:\d{2,}|v\d+(?::\d+)?|latest|preview|exp))*"
"""What a provider adds to a name for one version of that model, such as a date."""


def is_snapshot_suffix(suffix: str) -> bool:
    return re.fullmatch(_SNAPSHOT, suffix) is not None


def is_same_model(first: str, second: str) -> bool:
    """Apart from case, any organisation or folder before the name, and a date or version after one of the two."""
    shorter, longer = sorted((name.rstrip("/").rpartition("/")[2].lower() for name in (first, second)), key=len)
    return longer.startswith(shorter) and is_snapshot_suffix(longer.removeprefix(shorter))
