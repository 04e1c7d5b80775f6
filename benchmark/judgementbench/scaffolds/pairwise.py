"""The kinds `pairwise` and `tournament`, which ask for a forced choice between two items, in both orders."""

from collections.abc import Iterable, Sequence
from itertools import chain, combinations, groupby, pairwise
from math import ceil, comb
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from judgementbench.core.hashing import shuffled
from judgementbench.core.records import Call, Draw, Observation, Reply, Task
from judgementbench.scaffolds.guidance import LessonName, check_prompts
from judgementbench.scaffolds.kind import Kind, win_chances
from judgementbench.scaffolds.prompts import balanced_pairs, object_of
from judgementbench.scaffolds.replies import expected_digit, read_winner
from judgementbench.scaffolds.rounds import Outcome, Reading, observations_in
from judgementbench.stats.metrics import Array, agreement, kendall
from judgementbench.stats.pairwise import METHODS, Comparisons, best_pairs, bradley_terry
from judgementbench.store.lessons import DEFAULT_NAME

_SCHEMA = object_of({"winner": {"type": "string", "enum": ["1", "2"]}})
_PROBLEM = 'I could not read your choice. Reply with nothing but {"winner": "ID"}, where ID is 1 or 2.'


class ForcedChoice(Kind):
    """The base of the kinds that ask about pairs and join the answers into scores. A subclass chooses the pairs."""

    prompt: str
    system: str | None = None
    lesson: LessonName = DEFAULT_NAME
    method: Literal["bradley-terry", "pkpd", "elo", "wins"] = "bradley-terry"
    logprobs: bool = True
    interleave: bool = False

    @model_validator(mode="after")
    def _has_sound_templates(self) -> Self:
        check_prompts(self.prompt, self.system, ("prompt", "answers"))
        return self

    @property
    def guiding_lesson(self) -> str:
        return self.lesson

    @property
    def guided_templates(self) -> list[str]:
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
            self.bound_guidance.call(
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


class Tournament(ForcedChoice):
    """A kind that picks pairs round by round where they teach most, under a budget.

    Pairs are always picked by Bradley–Terry, so that changing `method` costs no call.
    """

    pairs_per_item: float = Field(default=6, ge=1)
    focus: float = Field(default=0.7, ge=0, le=1)
    stop_at: float = Field(default=0.98, gt=0, le=1)
    patience: int = Field(default=3, ge=1)

    def plan(self, task: Task, draw: Draw, history: Sequence[Outcome]) -> list[Call]:
        if not history:
            return self._both_orders(task, draw, balanced_pairs(task.texts, draw, 2), "round 1")
        rounds = [list(outcomes) for _, outcomes in groupby(history, lambda outcome: outcome.call.step)]
        pairs_left = self._budget(task) - len(history) // 2
        # A judge whose whole round was unusable would only be paid for more of the same.
        if pairs_left <= 0 or not observations_in(rounds[-1]):
            return []
        items = shuffled(task.texts, "ties", draw.task, draw.repeat, draw.pass_)
        ratings = _ratings(rounds, items)
        if self._has_converged(ratings, rounds, items):
            return []
        index_of = {item: index for index, item in enumerate(items)}
        chosen = best_pairs(
            comparisons_of(observations_in(history), items),
            ratings,
            [(index_of[outcome.call.shown[0]], index_of[outcome.call.shown[1]]) for outcome in history],
            min(pairs_left, ceil(len(items) / 3)),
            self.focus,
        )
        return self._both_orders(task, draw, [(items[i], items[j]) for i, j in chosen], f"round {len(rounds) + 1}")

    def most_calls(self, task: Task) -> int:
        return 2 * self._budget(task)

    def _has_converged(self, ratings: Array, rounds: Sequence[Sequence[Outcome]], items: Sequence[str]) -> bool:
        """Returns whether each of the last `patience` rounds left the ranking nearly as it was."""
        if len(rounds) <= self.patience:
            return False
        # Newest first and lazily, as the first change that is too large settles it.
        earlier = (_ratings(rounds[:-back], items) for back in range(1, self.patience + 1))
        steps = pairwise(chain([ratings], earlier))
        return all(agreement(kendall, newer, older) >= self.stop_at for newer, older in steps)

    def _budget(self, task: Task) -> int:
        return min(round(self.pairs_per_item * len(task.items)), comb(len(task.items), 2))


def comparisons_of(observations: Iterable[Observation], items: Sequence[str]) -> Comparisons:
    """Returns a comparison for each pair, with both orders averaged, and items numbered by their place in `items`."""
    index_of = {item: index for index, item in enumerate(items)}
    chances = win_chances(observations)
    first = np.array([index_of[item] for item, _ in chances], dtype=np.intp)
    second = np.array([index_of[item] for _, item in chances], dtype=np.intp)
    return Comparisons(len(items), first, second, np.array(list(chances.values()), dtype=float))


def _ratings(rounds: Sequence[Sequence[Outcome]], items: Sequence[str]) -> Array:
    observations = observations_in(chain(*rounds))
    # Rounded, so that ties are ties on every machine.
    return np.round(bradley_terry(comparisons_of(observations, items)), 6)
