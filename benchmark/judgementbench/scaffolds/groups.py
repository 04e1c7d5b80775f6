"""The kind `groups`, which shows the items alone, in pairs or in lists, and asks for a score for each."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from judgementbench.core.records import Call, Draw, Observation, Reply, Task
from judgementbench.scaffolds.guidance import LessonName, check_prompts
from judgementbench.scaffolds.kind import Kind, mean_by_item
from judgementbench.scaffolds.prompts import (
    Order,
    balanced_pairs,
    deal,
    escape,
    object_of,
    order_items,
    whole_number,
    without_thinking,
)
from judgementbench.scaffolds.replies import expected_digit, read_scores
from judgementbench.scaffolds.rounds import Outcome, Reading
from judgementbench.store.lessons import DEFAULT_NAME

CRITIQUE = "critique"

_Facet = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z_]{0,39}$")]


class Groups(Kind):
    prompt: str
    system: str | None = None
    lesson: LessonName = DEFAULT_NAME
    critique_prompt: str | None = None
    """A first round, whose reply the second sees as `critique`."""
    order: Order = "balanced"
    group_size: int = Field(default=100, ge=1)
    matches: int | None = Field(default=None, ge=2, multiple_of=2)
    """How often each item is shown, if items are shown two at a time and not in lists."""
    scale: tuple[int, int] = (0, 10)
    logprobs: bool = False
    facets: dict[_Facet, Annotated[float, Field(gt=0)]] = Field(default={}, max_length=12)
    """The weight of each facet."""
    weights: Literal["fixed", "fitted"] = "fixed"

    @field_validator("scale")
    @classmethod
    def _rises(cls, scale: tuple[int, int]) -> tuple[int, int]:
        if scale[0] >= scale[1]:
            raise ValueError("write the lowest score first, as in [0, 10]")
        return scale

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        required, optional = ("prompt", "answers"), ("count", "low", "high", "facets")
        if self.critique_prompt:
            check_prompts(self.prompt, self.system, (*required, CRITIQUE), optional)
            check_prompts(self.critique_prompt, None, required, optional)
        else:
            check_prompts(self.prompt, self.system, required, optional)
        is_one_digit = self.group_size == 1 and not self.facets and 0 <= self.scale[0] < self.scale[1] <= 9
        if self.logprobs and (self.matches or not is_one_digit):
            raise ValueError("logprobs needs a reply of one digit: group_size = 1, a scale within [0, 9], no facets")
        if self.matches and self.model_fields_set & {"group_size", "order"}:
            raise ValueError("matches makes its own pairs, so leave out group_size and order")
        if self.weights == "fitted" and len(self.facets) < 2:
            raise ValueError("fitted weights need two facets or more")
        return self

    @property
    def guiding_lesson(self) -> str:
        return self.lesson

    @property
    def guided_templates(self) -> list[str]:
        return [self.prompt, self.system or "", self.critique_prompt or ""]

    @property
    def is_fitted(self) -> bool:
        return self.weights == "fitted"

    def plan(self, task: Task, draw: Draw, history: Sequence[Outcome]) -> list[Call]:
        if not history and self.critique_prompt:
            return [
                self.bound_guidance.call(
                    self.critique_prompt, self.system, task, draw, group, self._values(), step=CRITIQUE
                )
                for group in self._groups(task, draw)
            ]
        if not history:
            return [self._scoring(task, draw, group) for group in self._groups(task, draw)]
        if history[-1].call.step != CRITIQUE:
            return []
        return [
            self._scoring(task, draw, outcome.call.shown, without_thinking(outcome.reply.text))
            for outcome in history
            if outcome.reading.problem is None
        ]

    def most_calls(self, task: Task) -> int | None:
        return 2 * len(self._groups(task, Draw(task.id, 1, 1))) if self.critique_prompt else None

    def read(self, task: Task, call: Call, reply: Reply) -> Reading:
        if call.step == CRITIQUE:
            return Reading(problem=None if without_thinking(reply.text) else "Your last reply was empty.")
        texts = [task.texts[item] for item in call.shown]
        by_facet = {
            facet: read_scores(reply.text, texts, self.scale, facet, reply.acceptance)
            for facet in self.facets or [None]
        }
        # An item counts only if it has a score for every facet.
        lacking = {index for scores in by_facet.values() for index, score in enumerate(scores) if score is None}
        observations = []
        for index, item in enumerate(call.shown):
            rival = call.shown[1 - index] if len(call.shown) == 2 else None
            for facet, scores in by_facet.items():
                if (score := scores[index]) is not None and index not in lacking:
                    value = expected_digit(reply.tail, score, *self.scale) if self.logprobs else score
                    observations.append(Observation(item, index + 1, value, rival, facet))
        ids = [str(index + 1) for index in sorted(lacking)]
        return Reading(tuple(observations), self._problem(ids, len(texts)) if ids else None)

    def score(self, observations: Sequence[Observation]) -> dict[str, float]:
        total = sum(self.facets.values())
        relative = {facet: len(self.facets) * weight / total for facet, weight in self.facets.items()}
        return mean_by_item(
            (observation.item, observation.value * relative.get(observation.facet or "", 1))
            for observation in observations
        )

    def _groups(self, task: Task, draw: Draw) -> list[tuple[str, ...]]:
        if self.matches and len(task.items) > 1:
            return list(balanced_pairs(task.texts, draw, self.matches))
        ordered = order_items(task.texts, draw, self.order)
        return list(map(tuple, deal(ordered, ceil(len(ordered) / self.group_size))))

    def _scoring(self, task: Task, draw: Draw, group: tuple[str, ...], critique: str = "") -> Call:
        schema = _scores_schema(len(group), self.scale, tuple(self.facets))
        return self.bound_guidance.call(
            self.prompt, self.system, task, draw, group, self._values(critique), schema=schema, logprobs=self.logprobs
        )

    def _values(self, critique: str = "") -> dict[str, object]:
        low, high = self.scale
        return {"low": low, "high": high, "facets": list(self.facets), CRITIQUE: escape(critique)}

    def _problem(self, lacking: Sequence[str], count: int) -> str:
        item_form = "{" + ", ".join(f'"{facet}": SCORE' for facet in self.facets) + "}" if self.facets else "SCORE"
        return (
            f"I could not read {'every' if self.facets else 'one'} score from {self.scale[0]} to {self.scale[1]} for "
            f'these ids: {", ".join(lacking)}. Reply with JSON of the form {{"scores": {{"ID": {item_form}, ...}}}}, '
            f"holding every id from 1 to {count} once, and write nothing after it."
        )


@lru_cache
def _scores_schema(items: int, scale: tuple[int, int], facets: tuple[str, ...]) -> dict[str, Any]:
    score = whole_number(*scale)
    item_schema = object_of(dict.fromkeys(facets, score)) if facets else score
    return object_of({"scores": object_of({str(number): item_schema for number in range(1, items + 1)})})
