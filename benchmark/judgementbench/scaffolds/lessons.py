"""Finding the lesson that a scaffold names, or the reason why it cannot be used."""

from dataclasses import dataclass

from judgementbench.store import Vault
from judgementbench.store.lessons import DEFAULT_NAME, Lesson, find_lesson, held_out_tasks


@dataclass(frozen=True)
class NoLesson:
    reason: str = "it needs a lesson"


LOCKED = NoLesson("it shows grades, and your key has no gold access")


def usable_lesson(vault: Vault | None, name_or_id: str) -> Lesson | NoLesson:
    if vault is None:
        return NoLesson()
    if not vault.has("gold"):
        return LOCKED
    if (lesson := find_lesson(vault, name_or_id)) is None:
        return NoLesson(f"it needs a lesson: make one with `{_command(name_or_id)}`")
    if held_out_tasks(vault, lesson):
        return NoLesson(f"its lesson holds a task that is now in the holdout: run `{_command(lesson.name)}` again")
    return lesson


def _command(name: str) -> str:
    return "jb learn" if name == DEFAULT_NAME else f"jb learn {name}"
