"""Replays a cell against the replies it has, to find what they yield and what is still to ask.

Running, estimating and scoring all go through here, so they cannot disagree about a cell.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from judgementbench.core.records import ASKED_FOR_REASONING, Call, Reply, Request, Stop, Task
from judgementbench.scaffolds.rounds import Judged, Outcome, Reader, Reading, Round, Rounds, Scaffold, resume

MAX_ASKS = 3

ReplyLookup = Callable[[Call], Sequence[tuple[int, Reply]]]
"""A call's replies, oldest first, each with the number of the ask that drew it."""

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

    `retry` says which calls get fresh asks though their replies stayed unusable. The scaffold judges each wording of
    the task, so a call that was answered before a cosmetic edit stands in for the call as it is now worded, and so does
    one that is `pending`.
    """

    def __init__(
        self,
        scaffold: Scaffold,
        task: Task,
        repeat: int,
        model: str,
        replies: ReplyLookup,
        retry: Callable[[Call], bool] = lambda call: False,
        pending: Callable[[Call], object] = lambda call: None,
    ) -> None:
        self.scaffold = scaffold
        self.history: list[Outcome] = []
        self.round_ends: list[int] = []
        """The length of `history` after each round."""
        self.judged: Judged | None = None
        """The scaffold's result, once there is no more to ask."""
        self.unfinished_round: Sequence[Call] = ()
        """The calls of the round that `advance` stopped at."""
        self.later_calls: Callable[[], Sequence[Call]] = tuple
        """Gives a stand-in for each call that may follow that round."""
        self._replies = replies
        self._retry = retry
        self._pending = pending
        self._readers: dict[Call, Reader] = {}
        self._readings: dict[tuple[Call, int], tuple[Reply, Reading]] = {}
        self._judges = [scaffold.rounds(wording, repeat, model) for wording in task.wordings]
        self.first_rounds = self._next_round(None)
        """The calls of the first round for each wording of the task, the present one first."""

    def advance(self) -> list[Ask]:
        """Replays every round that the replies settle, and returns the asks due in the first that they do not."""
        while self.unfinished_round:
            states = [self.examine(call) for call in self.unfinished_round]
            if due := [state for state in states if isinstance(state, Ask)]:
                return due
            outcomes = [state for state in states if isinstance(state, Outcome)]
            self.history += outcomes
            self.round_ends.append(len(self.history))
            self._next_round(outcomes)
        return []

    def examine(self, call: Call) -> Outcome | Ask:
        """Returns the outcome of a call, if it is settled, or else its next ask."""
        state = self.after(call, self._replies(call))
        if isinstance(state, Outcome) and state.reading.problem is not None and self._retry(call):
            return _first_ask(call)
        return state

    def after(self, call: Call, replies: Sequence[tuple[int, Reply]]) -> Outcome | Ask:
        """Returns where a call stands after these replies.

        The first complete reply counts. If there is none and the asks are used up, the fullest does.
        """
        # The reply that settled the call keeps its place, even if a better reader can now read an earlier one.
        first = next((index for index, (_, reply) in enumerate(replies) if reply.acceptance), 0)
        outcomes = []
        for index, (_, reply) in enumerate(replies[first:], first):
            outcomes.append(Outcome(call, reply, self.read(call, reply), tuple(each for _, each in replies[:index])))
            if outcomes[-1].reading.problem is None:
                return outcomes[-1]
        if not outcomes:
            return _first_ask(call)
        asked, last = replies[-1]
        if asked < MAX_ASKS and not _is_final(last):
            return Ask(asked + 1, _re_ask(outcomes[-1]))
        return max(outcomes, key=lambda outcome: outcome.reading.results)

    def read(self, call: Call, reply: Reply) -> Reading:
        """Reads a reply to one of the calls that have been planned so far."""
        if reply.stop != Stop.FINISHED:
            return Reading(problem=_UNFINISHED.get(reply.stop, reply.stop))
        # The reply is kept beside its reading, so that its id is never another's.
        if (key := (call, id(reply))) not in self._readings:
            self._readings[key] = reply, self._readers[call](call, reply)
        return self._readings[key][1]

    def _next_round(self, outcomes: Sequence[Outcome] | None) -> list[list[Call]]:
        """Takes every wording's judge to its next round, and returns their calls."""
        states = [resume(judge, outcomes) for judge in self._judges]
        planned = [state.calls if isinstance(state, Round) else [] for state in states]
        if isinstance(present := states[0], Round):
            self.unfinished_round, self.later_calls = self._as_answered(planned), present.later_calls
            self._readers.update(zip(self.unfinished_round, (read for _, read in present.questions), strict=True))
        else:
            self.unfinished_round, self.later_calls, self.judged = (), tuple, present
        return planned

    def _as_answered(self, planned: Sequence[Sequence[Call]]) -> Sequence[Call]:
        """Returns each call in the newest wording that has a reply or awaits one, or else in the present one.

        A wording whose round is laid out otherwise cannot be sent this one's outcomes, so its judge goes no further.
        """
        if len(planned) == 1:
            return planned[0]
        alike: dict[Rounds[Judged], Sequence[Call]] = {
            judge: calls
            for judge, calls in zip(self._judges, planned, strict=True)
            if _layout(calls) == _layout(planned[0])
        }
        self._judges = list(alike)
        return [
            next(chain(filter(self._replies, wordings), filter(self._pending, wordings)), wordings[0])
            for wordings in zip(*alike.values(), strict=True)
        ]


def _is_final(reply: Reply) -> bool:
    """Returns whether the provider turned the request away for something that a re-ask would hold too."""
    return reply.stop in (Stop.OVERFLOW, Stop.REJECTED, Stop.FLAGGED) or reply.refusal == ASKED_FOR_REASONING


def _layout(calls: Sequence[Call]) -> list[object]:
    return [(call.draw, call.step, call.shown, call.part) for call in calls]


def _first_ask(call: Call) -> Ask:
    return Ask(1, Request(call, (call.prompt,), logprobs=call.logprobs))


def _re_ask(last: Outcome) -> Request:
    call, reply, problem = last.call, last.reply, str(last.reading.problem)
    # A finished reply goes back to the model, so that it need not reason again. Any other is left out.
    if reply.stop == Stop.FINISHED and reply.text.strip():
        return Request(call, (call.prompt, reply.text, problem), enforce_schema=True, logprobs=call.logprobs)
    return Request(call, (f"{call.prompt}\n\n{problem}",), enforce_schema=True, logprobs=call.logprobs)
