"""What a template may tell a judge of the raters' taste."""

from collections.abc import Collection

from judgementbench.core.records import Task
from judgementbench.scaffolds.prompts import escape

RUBRIC = "rubric"
NAMES = (RUBRIC,)


class Guidance:
    """For one scaffold. It holds only what that scaffold's templates use."""

    def __init__(self, names: Collection[str] = (), rubric: str = "") -> None:
        self._names = names
        self.rubric = rubric if RUBRIC in names else ""
        """The workspace's."""

    @property
    def sources(self) -> list[str]:
        """What decides its text, apart from the task."""
        return [self.rubric] if self.rubric else []

    def unmet_need(self, task: Task) -> str | None:
        if RUBRIC in self._names and not (task.rubric or self.rubric):
            return "it needs a rubric: set `rubric` in judgementbench.toml"
        return None

    def values(self, task: Task) -> dict[str, str]:
        return {RUBRIC: escape(task.rubric or self.rubric)} if self._names else {}
