"""The five tables, their columns and the reader of each column's cells, and a user's options for an import.

Each reader of a cell raises ValueError with the cause, in words for the user.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from judgementbench.core.errors import InputError
from judgementbench.core.records import ChangedText, GroupRuling, RaterRuling, Task

MAX_NAME = 200
MAX_TEXT = 100_000
UNPACK_LISTS = "Give each value a row of its own, or each rater a column"

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?", re.IGNORECASE)
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?(?!0)\d{1,3},\d{3}")
_LIST = re.compile(r"\[.*\]|\{.*\}|c?\(.*,.*\)|[\d.]+(?:(?:[;|] ?|, )[\d.]+)+|\d+(?:,\d){2,}", re.DOTALL)
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0b\uff0e\uff0c", "--+.,")
_YES, _NO = ("1", "1.0", "true", "yes", "y", "x"), ("0", "0.0", "false", "no", "n")

HEADER_WITHIN = 20

Columns = Mapping[str, str] | list[tuple[str, str]] | tuple[tuple[str, str], ...]
"""Our name for a column, with the user's. As pairs, one of ours may have several of theirs."""


def quoted(value: str) -> str:
    """Quotes a value for an error message. One that looks like prose is withheld, as it may be a task's text."""
    return f'"{value}"' if is_quotable(value) else f"(text of {len(value)} characters)"


def is_quotable(value: str) -> bool:
    return len(value) <= 40 and len(value.split()) <= 2 and value.isprintable()


def name(cell: str) -> str:
    """Reads an id, which is text: 007 is not 7, and NA is a name."""
    if len(cell) > MAX_NAME or any(unicodedata.category(character) == "Cc" for character in cell):
        raise ValueError(f"must be one line of at most {MAX_NAME} characters")
    return unicodedata.normalize("NFC", cell)


def text(cell: str) -> str:
    if len(cell) > MAX_TEXT:
        raise ValueError(f"is longer than the limit of {MAX_TEXT:,} characters")
    # Saving a file on another system must not reword an item, which would make its replies stale.
    return re.sub(r"\r\n?", "\n", cell)


def number(cell: str) -> float:
    """Reads a finite number, with a decimal point or a decimal comma."""
    written = cell.translate(_PLAIN_SIGNS)
    if is_list(written):
        raise ValueError(f"holds a list, where one number belongs. {UNPACK_LISTS}")
    if len(written) > 40 or not _NUMBER.fullmatch(written):
        raise ValueError("is not a number. Correct it, or if it stands for no value, add --missing with it")
    if _THOUSANDS_OR_DECIMAL.fullmatch(written):
        raise ValueError("could be thousands or a decimal. Write it without the comma, or with a point")
    return float(written.replace(",", "."))


def is_list(cell: str) -> bool:
    return bool(_LIST.fullmatch(cell))


def ordinal(cell: str) -> int:
    value = number(cell)
    if value < 1 or not value.is_integer():
        raise ValueError("must be a whole number, counting from 1")
    return int(value)


def flag(cell: str) -> bool:
    if cell.lower() not in _YES + _NO:
        raise ValueError("must be yes or no (or true or false, or 1 or 0)")
    return cell.lower() in _YES


def split(cell: str) -> str:
    if cell.lower() not in ("dev", "holdout"):
        raise ValueError("must be dev or holdout")
    return cell.lower()


READERS: dict[str, Callable[[str], object]] = {
    "task": name,
    "item": name,
    "rater": name,
    "model": name,
    "scaffold": name,
    "generator": name,
    "prompt": text,
    "corrected_prompt": text,
    "rubric": text,
    "text": text,
    "split": split,
    "grade": number,
    "gold": number,
    "score": number,
    "code": name,
    "comment": text,
    "flaw": flag,
    "severe": flag,
    "saw_grades": flag,
    "repeat": ordinal,
    "rank_low": ordinal,
    "rank_high": ordinal,
}


@dataclass(frozen=True)
class Table:
    name: str
    key: tuple[str, ...]
    """The columns that say what a row is about."""
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.key + self.required + self.optional

    @property
    def file_name(self) -> str:
        return f"{self.name}.csv"

    def lacks(self, header: Collection[str]) -> list[str]:
        """Returns the columns that `header` would need to be this table."""
        lacking = [column for column in self.key + self.required if column not in header]
        if not self.required and not any(column in header for column in self.optional):
            lacking.append(" or ".join(self.optional))
        return lacking


TASKS = Table("tasks", ("task",), ("prompt",), ("corrected_prompt", "split", "rubric"))
ITEMS = Table("items", ("task", "item"), ("text",), ("generator",))
GRADES = Table("grades", ("task", "item", "rater"), ("grade",), ("flaw", "comment"))
GOLD = Table("gold", ("task", "item"), (), ("gold", "severe", "rank_low", "rank_high"))
JUDGES = Table("judges", ("task", "item", "model", "scaffold", "repeat"), ("score",), ("saw_grades",))

TABLES = (TASKS, ITEMS, GRADES, GOLD, JUDGES)

RETURNED = Table("returned", ("code",), ("grade", "flaw"), ("comment",))
"""A rater's spreadsheet, in which a code stands for the task, the item and the rater."""


@dataclass(frozen=True)
class ReadOptions:
    """The user's instructions for reading their files."""

    encoding: str | None = None
    renamed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Our names for each of the user's columns: two for a column that serves twice."""
    ignored: Collection[str] = ()
    """The headings to pass over, in which * stands for anything."""
    missing: Collection[str] = ()
    """What stands for a missing number, beside a blank."""
    raters: Collection[str] = ()
    """The headings of the raters' columns, in which * stands for anything."""

    def columns(self, heading: str) -> list[str]:
        """Returns our names for a column: usually one, which is empty if the column is to be ignored."""
        name = normalised_heading(heading)
        is_ignored = any(matches(pattern, name) for pattern in self.ignored)
        return self._our_names.get(name, [""] if is_ignored else [name])

    def column(self, heading: str) -> str:
        return self.columns(heading)[0]

    def count_known_columns(self, row: Sequence[str]) -> int:
        return len(READERS.keys() & map(self.column, row))

    @cached_property
    def missing_numbers(self) -> set[float]:
        """The codes for a missing value as numbers, so that 99 stands for 99.0 too."""
        return {float(code) for code in self.missing if re.fullmatch(r"-?\d+(\.\d+)?", code)}

    @cached_property
    def _our_names(self) -> dict[str, list[str]]:
        renamed = {normalised_heading(theirs): list(ours) for theirs, ours in self.renamed.items()}
        # A column that is renamed outright is read even if a pattern would ignore it.
        return renamed | {normalised_heading(heading): [""] for heading in self.ignored}


@dataclass(frozen=True)
class Known:
    """The tasks and raters that a workspace has, and a way to ask its user about other raters."""

    tasks: Sequence[Task] = ()
    raters: Callable[[], Collection[str]] = tuple
    confirm_raters: Callable[[Sequence[str]], object] = lambda headings: False


def matches(pattern: str, heading: str) -> bool:
    parts = map(re.escape, normalised_heading(pattern).split("*"))
    return bool(re.fullmatch(".*".join(parts), normalised_heading(heading)))


def normalised_heading(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().strip('"').strip().lower())


@dataclass(frozen=True)
class Intent:
    """The user's word on what an import means. Where it matters and they have not said, the import stops and asks."""

    scale: tuple[float, float] | None = None
    """The range of every valid grade, gold and score."""
    keep_replies: bool = False
    revert: bool | None = None
    """Whether rows may undo earlier work, or are then passed over."""
    changed_text: ChangedText | None = None
    """Whether a changed text is the same answer in other words, or a new one."""
    rulings: Mapping[str, RaterRuling] = field(default_factory=dict)
    groups: GroupRuling | None = None
    """The ruling on groups of raters who share no item."""


def renamed_columns(columns: Columns) -> dict[str, list[str]]:
    """Returns our names for each of the user's columns."""
    pairs = columns.items() if isinstance(columns, Mapping) else columns
    renamed: dict[str, list[str]] = {}
    for ours, theirs in dict.fromkeys(pairs):
        if ours not in (*READERS, "author") or not theirs:
            raise InputError(f"--column takes OURS=THEIRS, where OURS is one of: {', '.join(sorted(READERS))}.")
        renamed.setdefault(normalised_heading(theirs), []).append("generator" if ours == "author" else ours)
    return renamed


def column_value(column: str, text: str) -> Any:
    """Reads an argument by the same rules as a cell of that column in a table."""
    try:
        if not text.strip():
            raise ValueError("is blank")
        return READERS[column](text.strip())
    except ValueError as error:
        raise InputError(f"The {column} {str(error).partition('. Correct')[0]}.") from None
