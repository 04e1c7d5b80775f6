"""The interface of a kind, which makes one pass over a task, and the scaffold that averages a kind's passes."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from math import fsum
from typing import Literal, Self, TypeVar

from pydantic import Field, PrivateAttr

from judgementbench.core.config import Section
from judgementbench.core.records import Call, Draw, Observation, Reply, Task
from judgementbench.scaffolds.guidance import EARLIER, NAMES, Guidance
from judgementbench.scaffolds.prompts import names_in
from judgementbench.scaffolds.rounds import (
    Judged,
    Outcome,
    Question,
    Reading,
    Round,
    Rounds,
    Scaffold,
    are_usable,
    observations_in,
    together,
)

MAX_PASSES = 100

K = TypeVar("K")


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


@dataclass(frozen=True)
class SimpleScaffold(Scaffold):
    """A kind, run for one or more independent passes whose scores are averaged."""

    kind: Kind
    first_rounds: dict[tuple[str, Draw], Sequence[Call]] | None = field(default=None, compare=False, repr=False)
    """If given, it keeps each pass's first round, which is the same for every model."""

    @property
    def leaves(self) -> list["SimpleScaffold"]:
        return [self]

    @property
    def shows_earlier(self) -> bool:
        """Whether a template shows what the stage before said."""
        return any(EARLIER in names_in(template) for template in self.kind.guided_templates)

    @property
    def shows_grades(self) -> bool:
        return self.kind.bound_guidance.lesson is not None

    def unmet_need(self, task: Task) -> str | None:
        return self.kind.unmet_need(task)

    def rounds(self, task: Task, repeat: int, model: str, earlier: Sequence[Outcome] = ()) -> Rounds[Judged]:
        draws = (Draw(task.id, repeat, number) for number in range(1, self.kind.passes + 1))
        by_pass = yield from together([self._one_pass(task, draw, earlier) for draw in draws])
        history = list(chain.from_iterable(by_pass))
        if not are_usable(history):
            return Judged(history, has_failed=True)
        passes = self._score_passes(history)
        return Judged(history, averaged(passes), passes, score_facets(history) if self.kind.is_fitted else {})

    def score(self, history: Sequence[Outcome]) -> dict[str, float]:
        return averaged(self._score_passes(history))

    def _one_pass(self, task: Task, draw: Draw, earlier: Sequence[Outcome]) -> Rounds[list[Outcome]]:
        kind, history = self.kind, list[Outcome]()
        if earlier and self.shows_earlier:
            kind = kind.with_guidance(kind.bound_guidance.after(earlier))
        read = partial(kind.read, task)
        calls = self._first_round(kind, task, draw)
        while calls:
            later_calls = partial(_later_calls, kind, task, calls[0], len(history) + len(calls))
            history += yield Round([Question(call, read) for call in calls], later_calls)
            calls = _plan(kind, task, draw, list(history))
        return history

    def _first_round(self, kind: Kind, task: Task, draw: Draw) -> Sequence[Call]:
        if self.first_rounds is None:
            return _plan(kind, task, draw, [])
        if (key := (task.fingerprint, draw)) not in self.first_rounds:
            self.first_rounds[key] = _plan(kind, task, draw, [])
        return self.first_rounds[key]

    def _score_passes(self, history: Sequence[Outcome]) -> list[dict[str, float]]:
        return score_by_pass(self.kind, ((outcome.call.draw, outcome.reading.observations) for outcome in history))


def _plan(kind: Kind, task: Task, draw: Draw, history: Sequence[Outcome]) -> Sequence[Call]:
    if kind.wording == "corrected" and task.corrected_prompt:
        task = replace(task, prompt=task.corrected_prompt)
    if kind.fixed_order:
        return [replace(call, draw=draw) for call in kind.plan(task, replace(draw, pass_=1), history)]
    return list(kind.plan(task, draw, history))


def _later_calls(kind: Kind, task: Task, stand_in: Call, so_far: int) -> list[Call]:
    return [stand_in] * ((kind.most_calls(task) or 0) - so_far)


def score_by_pass(kind: Kind, calls: Iterable[tuple[Draw, Sequence[Observation]]]) -> list[dict[str, float]]:
    """Returns the item scores of each pass, from what each call yielded."""
    by_pass: defaultdict[int, list[Observation]] = defaultdict(list)
    for draw, observations in calls:
        by_pass[draw.pass_] += observations
    return [kind.score(observations) for _, observations in sorted(by_pass.items())]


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
