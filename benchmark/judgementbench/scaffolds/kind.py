"""The interface of every scaffold, and the averaging of its passes. All of it is pure: no I/O, retries or costs."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from math import fsum
from typing import Literal, Protocol, Self, TypeVar

from pydantic import Field, PrivateAttr

from judgementbench.core.config import Section
from judgementbench.core.records import Call, Draw, Observation, Reply, Task
from judgementbench.scaffolds.guidance import NAMES, Guidance
from judgementbench.scaffolds.prompts import names_in

MAX_PASSES = 100

K = TypeVar("K")


@dataclass(frozen=True)
class Reading:
    """The observations that one reply yields."""

    observations: tuple[Observation, ...] = ()
    problem: str | None = None
    """What is lacking, in words for the judge; None if the reply is complete."""


@dataclass(frozen=True)
class Outcome:
    """A call, with the reply that counts for it."""

    call: Call
    reply: Reply = field(repr=False)
    reading: Reading


class Kind(Section, ABC):
    """A method for one pass over a task. Its fields are the settings of a scaffold file."""

    version: Literal[1] = 1
    kind: str
    wording: Literal["original", "corrected"] = "original"
    passes: int = Field(default=1, ge=1, le=MAX_PASSES)
    fixed_order: bool = False
    """Whether every pass asks as the first does, which tells mere repetition from shuffling."""
    _guidance: Guidance = PrivateAttr(default=Guidance())

    @property
    def guiding_lesson(self) -> str | None:
        """The name or id of the lesson that its templates' `examples` and `learned_rubric` come from."""
        return None

    @property
    def guided_templates(self) -> list[str]:
        """The Jinja templates that its calls are made from. They decide what guidance it is given."""
        return []

    @property
    def bound_guidance(self) -> Guidance:
        return self._guidance

    @property
    def guidance_names(self) -> list[str]:
        return [name for name in NAMES if any(name in names_in(template) for template in self.guided_templates)]

    def with_guidance(self, guidance: Guidance) -> Self:
        guided = self.model_copy()
        guided._guidance = guidance
        return guided

    @property
    def is_fitted(self) -> bool:
        """Whether the weights of its facets are to be fitted to gold, in place of `score`."""
        return False

    @property
    def gives_chances(self) -> bool:
        """Whether an observation's value is the chance that the item beats its rival."""
        return False

    def unmet_need(self, task: Task) -> str | None:
        """Returns why the kind cannot judge a task, if it cannot. Publications may show that, so it names no task."""
        return self._guidance.unmet_need(task)

    def most_calls(self, task: Task) -> int | None:
        """Returns a bound on the calls of one pass, for estimates. A kind with one round need not give one."""
        return None

    @abstractmethod
    def plan(self, task: Task, draw: Draw, history: Sequence[Outcome]) -> Sequence[Call]:
        """Returns the next round of calls, given the outcomes of all earlier rounds; none when done.

        It must give the same calls for the same arguments, for ever: a cell is found again in the
        journal by planning it again.
        """

    @abstractmethod
    def read(self, task: Task, call: Call, reply: Reply) -> Reading:
        """Turns a finished reply into observations."""

    @abstractmethod
    def score(self, observations: Sequence[Observation]) -> dict[str, float]:
        """Returns one score per item, higher being better. An item with nothing to go on is left out."""


class Planner(Protocol):
    """What the runner needs of anything that makes calls: a scaffold, or a request for new answers."""

    @property
    def name(self) -> str: ...

    @property
    def shows_grades(self) -> bool:
        """Whether its calls hold graded examples, or a rubric that was drafted from them."""

    def plan(self, task: Task, repeat: int, history: Sequence[Outcome]) -> list[Call]:
        """Returns the next round of calls; none when it is done."""

    def read(self, task: Task, call: Call, reply: Reply) -> Reading: ...

    def count_results(self, outcome: Outcome) -> int:
        """Counts how much a reply gives of what was asked. If no reply to a call is complete, the fullest is used."""

    def most_calls(self, task: Task) -> int:
        """Returns a bound on the calls of all rounds, or 0 if there is only one round."""


@dataclass(frozen=True)
class Scaffold:
    """A named kind, run for one or more independent passes whose scores are averaged."""

    name: str
    kind: Kind

    @property
    def shows_grades(self) -> bool:
        return self.kind.bound_guidance.lesson is not None

    def plan(self, task: Task, repeat: int, history: Sequence[Outcome]) -> list[Call]:
        """Returns the next round of calls of every pass; none when the cell is done."""
        if self.kind.wording == "corrected" and task.corrected_prompt:
            task = replace(task, prompt=task.corrected_prompt)
        by_pass = defaultdict(list)
        for outcome in history:
            by_pass[outcome.call.draw.pass_].append(outcome)
        calls: list[Call] = []
        for number in range(1, self.kind.passes + 1):
            draw = Draw(task.id, repeat, number)
            if self.kind.fixed_order:
                calls += (
                    replace(call, draw=draw) for call in self.kind.plan(task, replace(draw, pass_=1), by_pass[number])
                )
            else:
                calls += self.kind.plan(task, draw, by_pass[number])
        return calls

    def read(self, task: Task, call: Call, reply: Reply) -> Reading:
        return self.kind.read(task, call, reply)

    def count_results(self, outcome: Outcome) -> int:
        return len(outcome.reading.observations)

    def most_calls(self, task: Task) -> int:
        return (self.kind.most_calls(task) or 0) * self.kind.passes

    def score(self, history: Sequence[Outcome]) -> dict[str, float]:
        return averaged(self.score_passes(history))

    def score_passes(self, history: Sequence[Outcome]) -> list[dict[str, float]]:
        return score_by_pass(self.kind, ((outcome.call.draw, outcome.reading.observations) for outcome in history))


def score_by_pass(kind: Kind, calls: Iterable[tuple[Draw, Sequence[Observation]]]) -> list[dict[str, float]]:
    """Returns the item scores of each pass, from what each call yielded."""
    by_pass: defaultdict[int, list[Observation]] = defaultdict(list)
    for draw, observations in calls:
        by_pass[draw.pass_] += observations
    return [kind.score(observations) for _, observations in sorted(by_pass.items())]


def observations_in(history: Iterable[Outcome]) -> list[Observation]:
    return [observation for outcome in history for observation in outcome.reading.observations]


def score_facets(history: Iterable[Outcome]) -> dict[str, dict[str, float]]:
    """Returns the mean scores by facet, then by item."""
    observations = observations_in(history)
    return {
        facet: mean_by_item((seen.item, seen.value) for seen in observations if seen.facet == facet)
        for facet in sorted({seen.facet for seen in observations if seen.facet})
    }


def win_chances(observations: Iterable[Observation]) -> dict[tuple[str, str], float]:
    """Returns, for each pair, the mean chance that the item with the lesser id won, whatever the order shown."""
    chances = mean_by_item(
        ((seen.item, seen.rival), seen.value) for seen in observations if seen.rival and seen.item < seen.rival
    )
    return dict(sorted(chances.items()))


def averaged(passes: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return mean_by_item(chain.from_iterable(scores.items() for scores in passes))


def mean_by_item(values: Iterable[tuple[K, float]]) -> dict[K, float]:
    pairs = list(values)
    only_values = {item: float(value) for item, value in pairs}
    if len(only_values) == len(pairs):
        return only_values
    by_item = defaultdict(list)
    for item, value in pairs:
        by_item[item].append(value)
    return {item: fsum(item_values) / len(item_values) for item, item_values in by_item.items()}
