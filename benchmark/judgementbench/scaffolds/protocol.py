"""What every scaffold is. All of it is pure: no I/O, retries, threads or costs."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal

from pydantic import Field

from judgementbench.config import Section
from judgementbench.records import Call, Draw, Observation, Reply, Task

MAX_PASSES = 100


@dataclass(frozen=True)
class Reading:
    """What one reply yields."""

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

    @abstractmethod
    def plan(self, task: Task, draw: Draw, history: Sequence[Outcome]) -> Sequence[Call]:
        """The next round of calls, given the outcomes of all earlier rounds; none when done.

        It must give the same calls for the same arguments, for ever: a cell is found again in the
        journal by planning it again.
        """

    @abstractmethod
    def read(self, task: Task, call: Call, reply: Reply) -> Reading:
        """Turn a finished reply into observations."""

    @abstractmethod
    def score(self, observations: Sequence[Observation]) -> dict[str, float]:
        """One score per item, higher being better. An item with nothing to go on is left out."""


@dataclass(frozen=True)
class Scaffold:
    """A named kind, run for one or more independent passes whose scores are averaged."""

    name: str
    kind: Kind

    def plan(self, task: Task, repeat: int, history: Sequence[Outcome]) -> list[Call]:
        """The next round of calls of every pass; none when the cell is done."""
        if self.kind.wording == "corrected" and task.corrected_prompt:
            task = replace(task, prompt=task.corrected_prompt)
        by_pass = _by_pass(history)
        return [
            call
            for number in range(1, self.kind.passes + 1)
            for call in self.kind.plan(task, Draw(task.id, repeat, number), by_pass[number])
        ]

    def score(self, history: Sequence[Outcome]) -> dict[str, float]:
        passes = (
            self.kind.score([each for outcome in outcomes for each in outcome.reading.observations])
            for outcomes in _by_pass(history).values()
        )
        return mean_by_item(pair for scores in passes for pair in scores.items())


def mean_by_item(values: Iterable[tuple[str, float]]) -> dict[str, float]:
    by_item = defaultdict(list)
    for item, value in values:
        by_item[item].append(value)
    return {item: fmean(each) for item, each in by_item.items()}


def _by_pass(history: Sequence[Outcome]) -> defaultdict[int, list[Outcome]]:
    by_pass = defaultdict(list)
    for outcome in history:
        by_pass[outcome.call.draw.pass_].append(outcome)
    return by_pass
