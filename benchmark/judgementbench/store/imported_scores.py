"""Scores recorded elsewhere and brought in through `judges.csv`."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from judgementbench.core.hashing import digest
from judgementbench.core.records import Entry, Task
from judgementbench.store import Format, Shelf, Vault


@dataclass(frozen=True)
class RecordedCell:
    entry: Entry
    repeat: int
    scores: dict[str, float] = field(repr=False)
    wording: str
    """The `wording_of` the scored items when they were imported."""

    def is_stale(self, task: Task) -> bool:
        return self.wording != wording_of(task, self.scores)


@dataclass(frozen=True)
class Recorded:
    task: str
    cells: tuple[RecordedCell, ...] = ()


RECORDED = Shelf(
    "runs/recorded",
    Format("recorded", 1, Recorded, if_lost="import its judges.csv again"),
    lambda recorded: recorded.task,
)


def wording_of(task: Task, items: Iterable[str]) -> str:
    """A digest of the original prompt and the text of `items`."""
    return digest(task.prompt, {item: task.texts.get(item) for item in items})


def load_recorded(vault: Vault, task: str) -> Recorded:
    return RECORDED.get(vault, task) or Recorded(task)
