"""What the built-in kinds share: their calls are filled in from templates."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import Field, PrivateAttr

from judgementbench.core.kinds import Purpose
from judgementbench.core.records import Call, Draw, Task
from judgementbench.scaffolds.guidance import NAMES, Guidance
from judgementbench.scaffolds.prompts import check_template, names_in, render
from judgementbench.scaffolds.protocol import Kind, Planner, Scaffold
from judgementbench.store.lessons import DEFAULT_NAME, NAME_PATTERN


class Templated(Kind):
    """These settings are not `Kind`'s, as a plug-in may have its own of the same names."""

    prompt: str
    system: str | None = None
    """Sent with every call, as its system prompt."""
    lesson: str = Field(default=DEFAULT_NAME, pattern=f"^{NAME_PATTERN}$")
    """The name or id of the lesson that `examples` and `learned_rubric` come from."""
    _guidance: Guidance = PrivateAttr(default=Guidance())

    @property
    def guidance(self) -> Guidance:
        return self._guidance

    @property
    def templates(self) -> list[str]:
        return [self.prompt, self.system or ""]

    @property
    def guidance_names(self) -> list[str]:
        """Those that its templates use."""
        return [name for name in NAMES if any(name in names_in(template) for template in self.templates)]

    def with_guidance(self, guidance: Guidance) -> Self:
        guided = self.model_copy()
        guided._guidance = guidance
        return guided

    def unmet_need(self, task: Task) -> str | None:
        return self._guidance.unmet_need(task)

    def _check_template(self, template: str, required: Sequence[str], optional: Sequence[str] = ()) -> None:
        check_template(template, required=required, optional=(*optional, *NAMES))

    def _check_system(self, optional: Sequence[str] = ()) -> None:
        if self.system is not None:
            try:
                self._check_template(self.system, (), ("prompt", *optional))
            except ValueError as error:
                raise ValueError(f"in system, {error}") from None

    def _call(
        self,
        template: str,
        task: Task,
        draw: Draw,
        shown: tuple[str, ...],
        values: Mapping[str, Any],
        **details: Any,
    ) -> Call:
        """`details` are further fields of the call."""
        values = {**values, **self._guidance.values(task)}
        system = render(self.system, task, shown, **values).strip() if self.system else ""
        prompt, grades_shown = render(template, task, shown, **values), self._guidance.grades_shown(task)
        return Call(draw, prompt, shown, system=system, grades_shown=grades_shown, **details)


def guidance_of(kind: Kind) -> Guidance:
    return kind.guidance if isinstance(kind, Templated) else Guidance()


def shows_grades(planner: Planner) -> bool:
    """Whether its calls hold examples or a drafted rubric. A probe's or a ranking's scaffold may, as any other."""
    if isinstance(planner, Scaffold):
        return guidance_of(planner.kind).lesson is not None
    return Purpose.of(planner.name) is Purpose.LEARNING
