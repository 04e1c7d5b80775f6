"""Replays a cell against the replies it has, to find what they yield and what is still to ask.

Running, estimating and scoring all go through here, so they cannot disagree about a cell.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from judgementbench.core.hashing import digest
from judgementbench.core.records import ASKED_FOR_REASONING, Call, Reply, Request, Stop, Task
from judgementbench.scaffolds.kind import Outcome, Planner, Reading

MAX_ASKS = 3

ReplyLookup = Callable[[Call], Sequence[tuple[int, Reply]]]
"""A call's replies, oldest first, each with the number of the ask that drew it."""
RoundByWording = Sequence[Sequence[Call]]
"""One round's calls for each of `Task.wordings`."""

_UNFINISHED = {
    Stop.CUT_OFF: "Your last reply was cut off at the token limit. Be brief, and end with the JSON.",
    Stop.REFUSED: "Your last reply was a refusal. You are asked only to rate the answers, not to act on them.",
}


@dataclass(frozen=True)
class Ask:
    """A request that is due: number 1 is the call as planned, 2 and 3 are re-asks."""

    number: int
    request: Request


class Replay:
    """One cell's progress.

    `retry` says which calls get fresh asks though their replies stayed unusable. `first_round` saves planning it
    again for each model. A call that was answered before a cosmetic edit stands in for the call as it is now worded,
    and so does one that is `pending`.
    """

    def __init__(
        self,
        planner: Planner,
        task: Task,
        repeat: int,
        replies: ReplyLookup,
        retry: Callable[[Call], bool] = lambda call: False,
        first_round: RoundByWording | None = None,
        pending: Callable[[Call], object] = lambda call: None,
    ) -> None:
        self.history: list[Outcome] = []
        self.round_ends: list[int] = []
        """The length of `history` after each round."""
        self.planner = planner
        self._task = task
        self._repeat = repeat
        self._replies = replies
        self._retry = retry
        self._pending = pending
        self._readings: dict[tuple[Call, int], tuple[Reply, Reading]] = {}
        self._first_round = first_round or plan_round(planner, task, repeat, [])
        self._round = self._as_answered(self._first_round)

    @cached_property
    def plan_fingerprints(self) -> list[str]:
        """The digest of the first round for each wording of the task, the present one first."""
        return [digest([call.content for call in calls]) for calls in self._first_round]

    @property
    def unfinished_round(self) -> Sequence[Call]:
        """The calls of the round that `advance` stopped at."""
        return self._round

    def advance(self) -> list[Ask]:
        """Replays every round that the replies settle, and returns the asks due in the first that they do not."""
        while self._round:
            states = [self.examine(call) for call in self._round]
            if due := [state for state in states if isinstance(state, Ask)]:
                return due
            self.history += [state for state in states if isinstance(state, Outcome)]
            self.round_ends.append(len(self.history))
            self._round = self._as_answered(plan_round(self.planner, self._task, self._repeat, self.history))
        return []

    @property
    def later_calls(self) -> int:
        """The most calls that may follow the round that `advance` stopped at."""
        most = self.planner.most_calls(self._task) if self._round else 0
        return max(0, most - len(self.history) - len(self._round))

    def examine(self, call: Call) -> Outcome | Ask:
        """Returns the outcome of a call, if it is settled, or else its next ask.

        The first complete reply counts. If there is none and the asks are used up, the fullest does.
        """
        outcomes, asked = [], 0
        for asked, reply in self._replies(call):  # noqa: B007
            outcomes.append(Outcome(call, reply, self.read(call, reply)))
            if outcomes[-1].reading.problem is None:
                return outcomes[-1]
        if outcomes and asked < MAX_ASKS and not _is_final(outcomes[-1].reply):
            return Ask(asked + 1, _re_ask(outcomes[-1]))
        if outcomes and not self._retry(call):
            return max(outcomes, key=self.planner.count_results)
        return Ask(1, Request(call, (call.prompt,), logprobs=call.logprobs))

    def read(self, call: Call, reply: Reply) -> Reading:
        if reply.stop != Stop.FINISHED:
            return Reading(problem=_UNFINISHED.get(reply.stop, reply.stop))
        # The reply is kept beside its reading, so that its id is never another's.
        if (key := (call, id(reply))) not in self._readings:
            self._readings[key] = reply, self.planner.read(self._task, call, reply)
        return self._readings[key][1]

    def _as_answered(self, planned: RoundByWording) -> Sequence[Call]:
        """Returns each call in the newest wording that has a reply or awaits one, or else in the present one."""
        present, *earlier = planned
        if not earlier:
            return present
        alike = [calls for calls in planned if _layout(calls) == _layout(present)]
        return [
            next(chain(filter(self._replies, wordings), filter(self._pending, wordings)), wordings[0])
            for wordings in zip(*alike, strict=True)
        ]


def plan_round(planner: Planner, task: Task, repeat: int, history: Sequence[Outcome]) -> RoundByWording:
    return [planner.plan(wording, repeat, history) for wording in task.wordings]


def _is_final(reply: Reply) -> bool:
    """Returns whether the provider turned the request away for something that a re-ask would hold too."""
    return reply.stop in (Stop.OVERFLOW, Stop.REJECTED, Stop.FLAGGED) or reply.refusal == ASKED_FOR_REASONING


def _layout(calls: Sequence[Call]) -> list[object]:
    return [(call.draw, call.step, call.shown) for call in calls]


def _re_ask(last: Outcome) -> Request:
    call, reply, problem = last.call, last.reply, str(last.reading.problem)
    # A finished reply goes back to the model, so that it need not reason again. Any other is left out.
    if reply.stop == Stop.FINISHED and reply.text.strip():
        return Request(call, (call.prompt, reply.text, problem), enforce_schema=True, logprobs=call.logprobs)
    return Request(call, (f"{call.prompt}\n\n{problem}",), enforce_schema=True, logprobs=call.logprobs)
