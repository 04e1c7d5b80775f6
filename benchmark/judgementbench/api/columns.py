"""What a user says about the columns of their own tables."""

from collections.abc import Iterable, Mapping

from judgementbench.api.arguments import expecting
from judgementbench.core.errors import InputError
from judgementbench.tables.layout import READERS
from judgementbench.tables.options import normalised_heading

Columns = Mapping[str, str] | Iterable[tuple[str, str]]
"""Our name for a column, with the user's. As pairs, one of ours may have several of theirs."""


def renamed_columns(columns: Columns) -> dict[str, list[str]]:
    """Our names for each of theirs."""
    with expecting("columns", 'a mapping such as {"text": "Answer"}'):
        pairs = [
            (str(ours), str(theirs)) for ours, theirs in (columns.items() if isinstance(columns, Mapping) else columns)
        ]
    renamed: dict[str, list[str]] = {}
    for ours, theirs in dict.fromkeys(pairs):
        if ours not in (*READERS, "author") or not theirs:
            raise InputError(f"--column takes OURS=THEIRS, where OURS is one of: {', '.join(sorted(READERS))}.")
        renamed.setdefault(normalised_heading(theirs), []).append("generator" if ours == "author" else ours)
    return renamed
