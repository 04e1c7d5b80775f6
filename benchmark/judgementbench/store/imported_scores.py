"""Scores recorded elsewhere and brought in through `judges.csv`."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from judgementbench.core.hashing import digest
from judgementbench.core.records import Entry, Task
from judgementbench.store import BundleFolder, Format, Vault


@dataclass(frozen=True)
class ImportedCell:
    entry: Entry
    repeat: int
    scores: dict[str, float] = field(repr=False)
    wording: str
    """The `text_digest` of the scored items when they were imported."""
    saw_grades: bool = False
    replaced: tuple[str, ...] = ()
    """A digest of each set of scores that it had before, so that an old table does not bring one back."""

    def is_stale(self, task: Task) -> bool:
        return all(self.wording != text_digest(wording, self.scores) for wording in task.wordings)


@dataclass(frozen=True)
class ImportedScores:
    task: str
    cells: tuple[ImportedCell, ...] = ()


IMPORTED_SCORES = BundleFolder(
    "runs/recorded",
    Format("recorded", 3, ImportedScores, if_lost="import its judges.csv again"),
    lambda recorded: recorded.task,
)


def text_digest(task: Task, items: Iterable[str]) -> str:
    """A digest of the original prompt and the text of `items`."""
    return digest(task.prompt, {item: task.texts.get(item) for item in items})


def load_imported_scores(vault: Vault, task: str) -> ImportedScores:
    return IMPORTED_SCORES.get(vault, task) or ImportedScores(task)
