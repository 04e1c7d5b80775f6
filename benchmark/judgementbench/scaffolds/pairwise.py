"""The kind `pairwise`: a forced choice between two items, asked in both orders."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from judgementbench.core.hashing import shuffled
from judgementbench.core.records import Call, Draw, Observation, Reply, Task
from judgementbench.scaffolds.guidance import check_prompts
from judgementbench.scaffolds.logprobs import expected_digit
from judgementbench.scaffolds.orders import balanced_pairs
from judgementbench.scaffolds.protocol import Kind, Outcome, Reading, win_chances
from judgementbench.scaffolds.replies import read_winner
from judgementbench.scaffolds.schemas import object_of
from judgementbench.stats.coupling import METHODS, Comparisons

_SCHEMA = object_of({"winner": {"type": "string", "enum": ["1", "2"]}})
_PROBLEM = 'I could not read your choice. Reply with nothing but {"winner": "ID"}, where ID is 1 or 2.'


class ForcedChoice(Kind):
    """How a pair is asked and how the answers are joined. A subclass chooses the pairs."""

    prompt: str
    system: str | None = None
    method: Literal["bradley-terry", "pkpd", "elo", "wins"] = "bradley-terry"
    logprobs: bool = True
    interleave: bool = False

    @model_validator(mode="after")
    def _has_sound_templates(self) -> Self:
        check_prompts(self.prompt, self.system, ("prompt", "answers"))
        return self

    @property
    def templates(self) -> list[str]:
        return [self.prompt, self.system or ""]

    @property
    def gives_chances(self) -> bool:
        return True

    def read(self, task: Task, call: Call, reply: Reply) -> Reading:
        winner = read_winner(reply.text, [task.texts[item] for item in call.shown], reply.acceptance)
        if winner is None:
            return Reading(problem=_PROBLEM)
        first, second = call.shown
        # The chance that the first wins: 1 where the digit is surely 1, and 0 where it is surely 2.
        chance = 2 - expected_digit(reply.tail, winner, 1, 2)
        return Reading((Observation(first, 1, chance, second), Observation(second, 2, 1 - chance, first)))

    def score(self, observations: Sequence[Observation]) -> dict[str, float]:
        items = sorted({observation.item for observation in observations})
        ratings = METHODS[self.method](comparisons_of(observations, items)).tolist() if items else []
        # Rounded, so that a judge that tells nothing apart is not ranked by the solver's rounding errors.
        return {item: round(rating, 7) for item, rating in zip(items, ratings, strict=True)}

    def _both_orders(self, task: Task, draw: Draw, pairs: Iterable[tuple[str, str]], step: str = "") -> list[Call]:
        values = {"interleave": self.interleave}
        return [
            self.guidance.call(
                self.prompt, self.system, task, draw, shown, values, schema=_SCHEMA, step=step, logprobs=self.logprobs
            )
            for first, second in pairs
            for shown in ((first, second), (second, first))
        ]


class Pairwise(ForcedChoice):
    matches: int = Field(default=40, ge=2, multiple_of=2)
    """The most rivals for one item. In a task small enough, all pairs are asked."""

    def plan(self, task: Task, draw: Draw, history: Sequence[Outcome]) -> list[Call]:
        if history:
            return []
        if len(task.items) <= self.matches + 1:
            return self._both_orders(task, draw, combinations(shuffled(task.texts, task.id), 2))
        return self._both_orders(task, draw, balanced_pairs(task.texts, draw, self.matches))


def comparisons_of(observations: Iterable[Observation], items: Sequence[str]) -> Comparisons:
    """One for each pair, with its two orders averaged, and with items numbered by their place in `items`."""
    index_of = {item: index for index, item in enumerate(items)}
    chances = win_chances(observations)
    first = np.array([index_of[item] for item, _ in chances], dtype=np.intp)
    second = np.array([index_of[item] for _, item in chances], dtype=np.intp)
    return Comparisons(len(items), first, second, np.array(list(chances.values()), dtype=float))
