"""The kind `groups`: show the items in one or more lists, and ask for a score for each."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from pydantic import Field, field_validator

from judgementbench.records import Call, Draw, Observation, Reply, Task
from judgementbench.scaffolds.orders import Order, deal, order_items
from judgementbench.scaffolds.prompts import check_template, render
from judgementbench.scaffolds.protocol import Kind, Outcome, Reading, mean_by_item
from judgementbench.scaffolds.replies import read_scores


class Groups(Kind):
    prompt: str
    order: Order = "balanced"
    group_size: int = Field(default=100, ge=1)
    scale: tuple[int, int] = (0, 10)

    @field_validator("prompt")
    @classmethod
    def _is_a_template(cls, prompt: str) -> str:
        return check_template(prompt, required=("prompt", "answers"), optional=("count", "low", "high"))

    @field_validator("scale")
    @classmethod
    def _rises(cls, scale: tuple[int, int]) -> tuple[int, int]:
        if scale[0] >= scale[1]:
            raise ValueError("write the lowest score first, as in [0, 10]")
        return scale

    def plan(self, task: Task, draw: Draw, history: Sequence[Outcome]) -> list[Call]:
        if history:
            return []
        low, high = self.scale
        ordered = order_items(task.texts, draw, self.order)
        return [
            Call(
                draw,
                render(self.prompt, task, group, low=low, high=high),
                tuple(group),
                self._schema(len(group)),
            )
            for group in deal(ordered, ceil(len(ordered) / self.group_size))
        ]

    def read(self, task: Task, call: Call, reply: Reply) -> Reading:
        scores = read_scores(reply.text, [task.texts[item] for item in call.shown], self.scale)
        observations = tuple(
            Observation(item, position, score)
            for position, (item, score) in enumerate(zip(call.shown, scores, strict=True), 1)
            if score is not None
        )
        lacking = [str(position) for position, score in enumerate(scores, 1) if score is None]
        if not lacking:
            return Reading(observations)
        return Reading(
            observations,
            f"I could not read one score from {self.scale[0]} to {self.scale[1]} for these ids: "
            f'{", ".join(lacking)}. Reply with JSON of the form {{"scores": {{"ID": SCORE, ...}}}}, '
            f"holding every id from 1 to {len(scores)} once.",
        )

    def score(self, observations: Sequence[Observation]) -> dict[str, float]:
        return mean_by_item((each.item, each.value) for each in observations)

    def _schema(self, count: int) -> dict[str, Any]:
        # Local servers enforce a range only on whole numbers, and would otherwise let 45 through.
        score = {"type": "integer", "minimum": self.scale[0], "maximum": self.scale[1]}
        return _object_of({"scores": _object_of({str(number): score for number in range(1, count + 1)})})


def _object_of(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
