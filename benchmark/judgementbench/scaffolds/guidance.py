"""What a template may tell a judge of the raters' taste."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from judgementbench.core.records import Call, Draw, GradesShown, Task
from judgementbench.scaffolds.examples import items_in, render_examples
from judgementbench.scaffolds.lessons import NoLesson
from judgementbench.scaffolds.out_of_sample import OutOfSample
from judgementbench.scaffolds.prompts import check_template, escape, render
from judgementbench.store.lessons import Lesson

RUBRIC = "rubric"
EXAMPLES = "examples"
LEARNED_RUBRIC = "learned_rubric"
NAMES = (RUBRIC, EXAMPLES, LEARNED_RUBRIC)


class Guidance:
    """For one scaffold. It holds only what that scaffold's templates use."""

    def __init__(self, names: Collection[str] = (), rubric: str = "", lesson: Lesson | NoLesson | None = None) -> None:
        self.names = names
        self.rubric = rubric if RUBRIC in names else ""
        """The workspace's."""
        self.lesson = (lesson or NoLesson()) if uses_lesson(names) else None
        self._by_task: dict[tuple[str, str], OutOfSample] = {}

    @property
    def sources(self) -> dict[str, str]:
        """By name, what decides its text apart from the task. A lesson that is made again as it was gives the same."""
        sources = {RUBRIC: self.rubric} if self.rubric else {}
        if isinstance(self.lesson, Lesson):
            parts = {EXAMPLES: self.lesson.examples_fingerprint, LEARNED_RUBRIC: self.lesson.drafts_fingerprint}
            sources |= {name: fingerprint for name, fingerprint in parts.items() if name in self.names}
        return sources

    def differences(self, other: "Guidance") -> list[str]:
        """Which of "rubric" and "lesson" both use, but have different ones of."""
        names = [
            name for name in self.names if name in other.names and self.sources.get(name) != other.sources.get(name)
        ]
        return list(dict.fromkeys("rubric" if name == RUBRIC else "lesson" for name in names))

    def unmet_need(self, task: Task) -> str | None:
        if RUBRIC in self.names and not (task.rubric or self.rubric):
            return "it needs a rubric: set `rubric` in judgementbench.toml"
        if not isinstance(self.lesson, Lesson):
            return self.lesson.reason if self.lesson else None
        if EXAMPLES in self.names and not self._for(self.lesson, task).examples:
            return "its lesson has no example from another task that is unlike this one's items"
        if LEARNED_RUBRIC in self.names and not self.lesson.drafts:
            return "its lesson has no drafted rubric: make it with `jb learn --model MODEL`"
        if LEARNED_RUBRIC in self.names and not self._for(self.lesson, task).draft:
            return "its lesson has no rubric that was drafted without these items: run `jb learn --model MODEL` again"
        return None

    def values(self, task: Task) -> dict[str, str]:
        values = dict.fromkeys(self.names, "")
        if RUBRIC in self.names:
            values[RUBRIC] = escape(task.rubric or self.rubric)
        if isinstance(self.lesson, Lesson):
            allowed = self._for(self.lesson, task)
            if EXAMPLES in self.names:
                values[EXAMPLES] = render_examples(allowed.examples)
            if LEARNED_RUBRIC in self.names and allowed.draft:
                values[LEARNED_RUBRIC] = escape(allowed.draft.text)
        return values

    def call(
        self,
        template: str,
        system: str | None,
        task: Task,
        draw: Draw,
        shown: tuple[str, ...],
        values: Mapping[str, Any],
        **details: Any,
    ) -> Call:
        """Fills in a prompt and a system prompt with `values` and this guidance. `details` are fields of the call."""
        values = {**values, **self.values(task)}
        system = render(system, task, shown, **values).strip() if system else ""
        prompt = render(template, task, shown, **values)
        return Call(draw, prompt, shown, system=system, grades_shown=self.grades_shown(task), **details)

    def grades_shown(self, task: Task) -> GradesShown | None:
        if not isinstance(self.lesson, Lesson):
            return None
        examples = self._for(self.lesson, task).examples if EXAMPLES in self.names else ()
        return GradesShown(self.lesson.name, items_in(examples), drafted_rubric=LEARNED_RUBRIC in self.names)

    def _for(self, lesson: Lesson, task: Task) -> OutOfSample:
        return self._by_task.setdefault((task.id, task.fingerprint), OutOfSample(lesson, task))


def uses_lesson(names: Collection[str]) -> bool:
    return EXAMPLES in names or LEARNED_RUBRIC in names


def check_prompts(prompt: str, system: str | None, required: Sequence[str], optional: Sequence[str] = ()) -> None:
    """Raises ValueError unless the prompt has the `required` names, and neither template has an unknown one."""
    check_template(prompt, required=required, optional=(*optional, *NAMES))
    try:
        check_template(system or "", required=(), optional=("prompt", *optional, *NAMES))
    except ValueError as error:
        raise ValueError(f"in system, {error}") from None
