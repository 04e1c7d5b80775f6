"""Lessons: graded examples from the dev tasks, and rubrics drafted from them.

Each time that a lesson is made it gets a new file, `runs/lessons/NAME-NUMBER-RANDOM.age`, and the latest counts.
The earlier ones stay, for the releases and the scaffold versions that use them.
"""

import re
import secrets
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from judgementbench.core.hashing import digest
from judgementbench.store.keys import LESSON_FOLDER
from judgementbench.store.task_names import holdout_marker
from judgementbench.store.vault import Format, Vault

DEFAULT_NAME = "main"
NAME_PATTERN = r"[a-z0-9][a-z0-9_-]*"
"""The pattern of a lesson's name, which an id matches too."""
MAX_NAME_LENGTH = 40
_ID = re.compile(rf"({NAME_PATTERN})-(\d+)-[0-9a-f]{{8}}")


@dataclass(frozen=True)
class Example:
    item: str
    text: str = field(repr=False)
    grade: float | None = field(repr=False)
    """The item's gold, or None if its task's gold is only ranks."""
    ranks: tuple[int, int] = field(repr=False)
    """The best and the worst place that it may hold in its task. They differ in a tie."""
    flawed: bool = field(default=False, repr=False)
    comments: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class ExampleSet:
    """One task's examples."""

    task: str
    prompt: str = field(repr=False)
    graded: int
    """How many of the task's items were graded."""
    examples: tuple[Example, ...]
    """The examples, in an order such that the first few, however many, are spread over the range."""


@dataclass(frozen=True)
class DraftedRubric:
    fold: tuple[str, ...]
    """The tasks that were left out, and that it is for. Empty for the rubric that is for all other tasks."""
    sources: tuple[ExampleSet, ...]
    """What its drafter was shown."""
    text: str = field(repr=False)


@dataclass(frozen=True)
class Lesson:
    id: str
    name: str
    time: datetime
    by: str
    size: int
    """How many examples a judge is shown. It holds more, to stand in for those that are left out."""
    sets: tuple[ExampleSet, ...]
    drafter: str | None = None
    drafts: tuple[DraftedRubric, ...] = ()

    @property
    def all_sets(self) -> list[ExampleSet]:
        return [*self.sets, *(source for draft in self.drafts for source in draft.sources)]

    @property
    def tasks(self) -> list[str]:
        """The tasks whose grades the lesson holds."""
        return sorted({example_set.task for example_set in self.all_sets})

    @cached_property
    def examples_fingerprint(self) -> str:
        return digest(self.size, list(map(asdict, self.sets)))

    @cached_property
    def drafts_fingerprint(self) -> str:
        return digest(list(map(asdict, self.drafts)))


LESSON = Format("lesson", 1, Lesson, if_lost="make the lesson again with `jb learn`")


def is_lesson_name(name: str) -> bool:
    return bool(re.fullmatch(NAME_PATTERN, name)) and len(name) <= MAX_NAME_LENGTH and not _ID.fullmatch(name)


def lesson_paths(vault: Vault) -> list[Path]:
    """Returns the lessons' files, oldest first. They can be listed without gold access."""
    paths = (vault.workspace.root / LESSON_FOLDER).glob("*.age")
    numbered = ((int(match[2]), path) for path in paths if (match := _ID.fullmatch(path.stem)))
    return [path for _, path in sorted(numbered)]


def current_lesson_ids(vault: Vault) -> dict[str, str]:
    """Returns the id of each lesson, by name: the latest, or the one that a release froze."""
    if vault.release:
        return vault.release.lessons
    return {path.stem.rsplit("-", 2)[0]: path.stem for path in lesson_paths(vault)}


def find_lesson(vault: Vault, name_or_id: str) -> Lesson | None:
    lesson_id = name_or_id if _ID.fullmatch(name_or_id) else current_lesson_ids(vault).get(name_or_id)
    if lesson_id is None:
        return None
    if not (path := lesson_path(vault, lesson_id)).exists():
        raise LESSON.unreadable(path, "is missing")
    return vault.open(path, LESSON)


def load_lessons(vault: Vault) -> list[Lesson]:
    """Returns every lesson that was ever made, if the user has gold access."""
    return [vault.open(path, LESSON) for path in lesson_paths(vault) if vault.may_open(path)]


def held_out_tasks(vault: Vault, lesson: Lesson) -> list[str]:
    """Returns a lesson's tasks that are in the holdout. No command moves one there, but a merge of two clones can."""
    return [task for task in lesson.tasks if holdout_marker(vault, task).exists()]


def next_lesson_id(vault: Vault, name: str) -> str:
    latest = _ID.fullmatch(current_lesson_ids(vault).get(name, ""))
    return f"{name}-{int(latest[2]) + 1 if latest else 1}-{secrets.token_hex(4)}"


def save_lesson(vault: Vault, lesson: Lesson) -> None:
    vault.seal({lesson_path(vault, lesson.id): LESSON.encode(lesson)})


def lesson_path(vault: Vault, lesson_id: str) -> Path:
    return vault.workspace.root / LESSON_FOLDER / f"{lesson_id}.age"
