"""What the user says about their files."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from judgementbench.core.records import Task
from judgementbench.tables.layout import READERS

HEADER_WITHIN = 20


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    renamed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Our names for each of theirs: two for a column that serves twice."""
    ignored: Sequence[str] = ()
    """Headings, in which * stands for anything."""
    missing: Sequence[str] = ()
    """What stands for a missing number, beside a blank."""
    raters: Sequence[str] = ()
    """The headings of the raters' columns, in which * stands for anything."""

    def columns(self, heading: str) -> list[str]:
        """Our names for a column: usually one, which is empty if the column is to be ignored."""
        name = normalised_heading(heading)
        is_ignored = any(matches(pattern, name) for pattern in self.ignored)
        return self._our_names.get(name, [""] if is_ignored else [name])

    def column(self, heading: str) -> str:
        return self.columns(heading)[0]

    def count_known_columns(self, row: Sequence[str]) -> int:
        return len(READERS.keys() & map(self.column, row))

    @cached_property
    def missing_numbers(self) -> set[float]:
        """So that 99 stands for 99.0 too."""
        return {float(code) for code in self.missing if re.fullmatch(r"-?\d+(\.\d+)?", code)}

    @cached_property
    def _our_names(self) -> dict[str, list[str]]:
        renamed = {normalised_heading(theirs): list(ours) for theirs, ours in self.renamed.items()}
        # A column that is renamed outright is read even if a pattern would ignore it.
        return renamed | {normalised_heading(heading): [""] for heading in self.ignored}


@dataclass(frozen=True)
class Known:
    """What a workspace and its user can say about the files."""

    tasks: Sequence[Task] = ()
    raters: Callable[[], Collection[str]] = tuple
    confirm_raters: Callable[[Sequence[str]], object] = lambda headings: False


def matches(pattern: str, heading: str) -> bool:
    parts = map(re.escape, normalised_heading(pattern).split("*"))
    return bool(re.fullmatch(".*".join(parts), normalised_heading(heading)))


def normalised_heading(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().strip('"').strip().lower())
