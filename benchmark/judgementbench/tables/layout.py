"""The five tables and their columns."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from judgementbench.tables import values

READERS: dict[str, Callable[[str], object]] = {
    "task": values.name,
    "item": values.name,
    "rater": values.name,
    "model": values.name,
    "scaffold": values.name,
    "generator": values.name,
    "prompt": values.text,
    "corrected_prompt": values.text,
    "rubric": values.text,
    "text": values.text,
    "split": values.split,
    "grade": values.number,
    "gold": values.number,
    "score": values.number,
    "code": values.name,
    "comment": values.text,
    "flaw": values.flag,
    "severe": values.flag,
    "saw_grades": values.flag,
    "repeat": values.ordinal,
    "rank_low": values.ordinal,
    "rank_high": values.ordinal,
}

NEVER_BLANK = ("prompt", "text")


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
        """The columns that `header` would need to be this table."""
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
