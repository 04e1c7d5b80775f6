"""What the user says about their files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from judgementbench.tables.layout import READERS

HEADER_WITHIN = 20


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    renamed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Our names for each of theirs: two for a column that serves twice."""
    ignored: Sequence[str] = ()
    missing: Sequence[str] = ()
    """What stands for a missing number, beside a blank."""
    scale: tuple[float, float] | None = None
    raters: Sequence[str] = ()
    """The headings of the raters' columns, in which * stands for anything."""

    def columns(self, heading: str) -> list[str]:
        """Our names for a column: usually one, which is empty if the column is to be ignored."""
        name = normalised_heading(heading)
        return self._our_names.get(name, [name])

    def column(self, heading: str) -> str:
        return self.columns(heading)[0]

    def count_known_columns(self, row: Sequence[str]) -> int:
        return len(READERS.keys() & map(self.column, row))

    @cached_property
    def _our_names(self) -> dict[str, list[str]]:
        renamed = {normalised_heading(theirs): list(ours) for theirs, ours in self.renamed.items()}
        return renamed | {normalised_heading(heading): [""] for heading in self.ignored}


def normalised_heading(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().strip('"').strip().lower())
