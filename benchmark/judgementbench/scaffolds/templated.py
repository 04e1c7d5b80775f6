"""What the built-in kinds share: their calls are filled in from templates."""

from collections.abc import Mapping, Sequence
from typing import Any

from judgementbench.core.records import Call, Draw, Task
from judgementbench.scaffolds.prompts import check_template, render
from judgementbench.scaffolds.protocol import Kind


class Templated(Kind):
    """These settings are not `Kind`'s, as a plug-in may have its own of the same names."""

    prompt: str
    system: str | None = None
    """Sent with every call, as its system prompt."""

    def _check_template(self, template: str, required: Sequence[str], optional: Sequence[str] = ()) -> None:
        check_template(template, required=required, optional=optional)

    def _check_system(self, optional: Sequence[str] = ()) -> None:
        if self.system is not None:
            self._check_template(self.system, (), ("prompt", *optional))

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
        system = render(self.system, task, shown, **values).strip() if self.system else ""
        return Call(draw, render(template, task, shown, **values), shown, system=system, **details)
