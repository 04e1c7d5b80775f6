"""The one protocol of everything that makes calls: a generator that yields rounds of questions, and is sent outcomes.

A judge runs another with `yield from`, and several side by side with `together`. Passes, panels and stages are built
from those two. All of it is pure: no I/O, retries or costs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, TypeVar

from judgementbench.core.records import Call, Observation, Reply, StagePart, Task

MIN_COVERAGE = 0.9
ANY_MODEL = ""
"""Stands for the entry's model, where a scaffold is looked at apart from any entry."""

T = TypeVar("T")


@dataclass(frozen=True)
class Reading:
    """What one reply yields."""

    observations: tuple[Observation, ...] = ()
    problem: str | None = None
    """What is lacking, in words for the judge; None if the reply is complete."""
    texts: tuple[str, ...] = field(default=(), repr=False)
    """What it wrote, if the call asks for writing."""

    @property
    def results(self) -> int:
        """How much the reply gives of what was asked. If no reply to a call is complete, the fullest is used."""
        return len(self.observations) + len(self.texts)


@dataclass(frozen=True)
class Outcome:
    """A call, with the reply that counts for it."""

    call: Call
    reply: Reply = field(repr=False)
    reading: Reading
    earlier_replies: tuple[Reply, ...] = field(default=(), repr=False)
    """The replies that led to a re-ask. They often hold the reasons, where the last has bare scores."""


Reader = Callable[[Call, Reply], Reading]


class Question(NamedTuple):
    call: Call
    read: Reader


@dataclass(frozen=True)
class Round:
    """Questions that can be asked at once. There is at least one."""

    questions: Sequence[Question]
    later_calls: Callable[[], Sequence[Call]] = tuple
    """Gives a stand-in for each call that may follow this round, for estimates."""

    @property
    def calls(self) -> list[Call]:
        return [question.call for question in self.questions]


Rounds = Generator[Round, Sequence[Outcome], T]
"""A judge at work. For each round it is sent the outcomes, in the order of the questions."""


@dataclass(frozen=True)
class StageScores:
    scores: Mapping[str, float] = field(repr=False)
    kept: frozenset[str] = field(repr=False)
    """The items that went on to the next stage, or that the last one scored."""


@dataclass(frozen=True)
class Judged:
    """What a scaffold made of a task."""

    outcomes: Sequence[Outcome] = field(default=(), repr=False)
    """The outcomes that it ended on, which a later stage may be shown."""
    scores: Mapping[str, float] = field(default_factory=dict, repr=False)
    passes: Sequence[Mapping[str, float]] = field(default=(), repr=False)
    facets: Mapping[str, Mapping[str, float]] = field(default_factory=dict, repr=False)
    """The scores for each facet, if their weights are to be fitted."""
    stages: Sequence[StageScores] = ()
    has_failed: bool = False


@dataclass(frozen=True)
class Scaffold(ABC):
    """A way of asking: which calls to make, and what their replies come to."""

    name: str

    @abstractmethod
    def rounds(self, task: Task, repeat: int, model: str, earlier: Sequence[Outcome] = ()) -> Rounds[Judged]:
        """Judges a task for the entry of `model`. `earlier` is what the stage before said, if there is one.

        It must ask the same for the same outcomes, for ever: a cell is found in the journal by judging it again.
        """

    @property
    def shows_grades(self) -> bool:
        """Whether its calls hold graded examples, or a rubric that was drafted from them."""
        return False

    def unmet_need(self, task: Task) -> str | None:
        """Returns why it cannot judge a task, if it cannot. Publications may show that, so it names no task."""
        return None

    def parts(self, model: str) -> list[StagePart]:
        """Returns the parts of the entry of `model`, if this is a compound."""
        return []

    def uses(self, model: str) -> bool:
        """Returns whether a model takes part in its own entry. It does not if every stage names some other."""
        return not (parts := self.parts(model)) or any(part.model == model for part in parts)


@dataclass(frozen=True)
class Writing(Scaffold):
    """Calls that ask for new text, such as answers or rubrics. The text is in their outcomes' readings."""

    calls: Sequence[Call]
    read: Reader

    @property
    def shows_grades(self) -> bool:
        return any(call.shown_grades for call in self.calls)

    def rounds(self, task: Task, repeat: int, model: str, earlier: Sequence[Outcome] = ()) -> Rounds[Judged]:
        outcomes = yield Round([Question(call, self.read) for call in self.calls])
        return Judged(outcomes, has_failed=not are_usable(outcomes))


def resume(judge: Rounds[T], outcomes: Sequence[Outcome] | None = None) -> Round | T:
    """Starts a judge, or sends it its last round's outcomes. Returns its next round, or else its result."""
    try:
        return next(judge) if outcomes is None else judge.send(outcomes)
    except StopIteration as end:
        result: T = end.value
        return result


def together(judges: Sequence[Rounds[T]]) -> Rounds[list[T]]:
    """Runs judges side by side, each round holding the next of every one, and returns their results."""
    states = list(map(resume, judges))
    while rounds := {index: state for index, state in enumerate(states) if isinstance(state, Round)}:
        outcomes = iter((yield _joined(list(rounds.values()))))
        for index, asked in rounds.items():
            states[index] = resume(judges[index], list(islice(outcomes, len(asked.questions))))
    return [state for state in states if not isinstance(state, Round)]


def _joined(rounds: Sequence[Round]) -> Round:
    return Round(
        [question for each in rounds for question in each.questions],
        lambda: [call for each in rounds for call in each.later_calls()],
    )


def relayed(judge: Rounds[T], change: Callable[[Round], Round]) -> Rounds[T]:
    """Runs a judge with each of its rounds changed."""
    state = resume(judge)
    while isinstance(state, Round):
        state = resume(judge, (yield change(state)))
    return state


def foreseen(judge: Rounds[T]) -> list[Call]:
    """Returns a judge's first round of calls, and a stand-in for each that may follow."""
    first = resume(judge)
    return [*first.calls, *first.later_calls()] if isinstance(first, Round) else []


def covers(part: int, whole: int) -> bool:
    return part >= MIN_COVERAGE * whole - 1e-9


def are_usable(outcomes: Sequence[Outcome]) -> bool:
    """Returns whether enough of the calls yielded something."""
    useless = sum(outcome.reading.problem is not None and not outcome.reading.results for outcome in outcomes)
    return covers(len(outcomes) - useless, len(outcomes))


def observations_in(history: Iterable[Outcome]) -> list[Observation]:
    return [observation for outcome in history for observation in outcome.reading.observations]
