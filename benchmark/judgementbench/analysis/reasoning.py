"""The calls behind an entry's score of one item. All of it is private."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from judgementbench.analysis.mentions import Passage, passages
from judgementbench.cells.exchanges import BilledRequest, Exchange
from judgementbench.core.records import Observation
from judgementbench.scaffolds import Outcome


@dataclass(frozen=True)
class Turn:
    """One request for a call, with the item's mentions marked in what came back."""

    request: BilledRequest
    reasoning: Sequence[Passage]
    reply: Sequence[Passage]
    is_counted: bool
    """Whether the scores were read from this reply."""


@dataclass(frozen=True)
class ItemCall:
    """A call that showed the item."""

    number: int
    count: int
    """How many of the entry's calls showed the item, over all its repeats."""
    item: str
    outcome: Outcome = field(repr=False)
    requests: Sequence[BilledRequest]

    @property
    def position(self) -> int:
        """The number by which the reply knows the item."""
        return self.outcome.call.shown.index(self.item) + 1

    @property
    def shown(self) -> int:
        return len(self.outcome.call.shown)

    @property
    def observations(self) -> list[Observation]:
        """What was read from the reply about the item."""
        return [observation for observation in self.outcome.reading.observations if observation.item == self.item]

    @cached_property
    def turns(self) -> list[Turn]:
        """The whole exchange, since a re-ask is often answered with bare scores, and the reasons came before."""
        return list(map(self._turn, self.requests))

    @property
    def mentions(self) -> int:
        return sum(passage.is_mention for turn in self.turns for passage in (*turn.reasoning, *turn.reply))

    def _turn(self, request: BilledRequest) -> Turn:
        if (reply := request.attempt.reply) is None:
            return Turn(request, (), (), is_counted=False)
        reasoning, text = (passages(part, self.position, self.shown) for part in (reply.reasoning, reply.text))
        return Turn(request, reasoning, text, is_counted=reply is self.outcome.reply)


def calls_behind(item: str, exchanges: Sequence[Exchange]) -> list[ItemCall]:
    """`exchanges` are one entry's on the item's task."""
    showing = [(each.outcome, each.requests) for each in exchanges if each.outcome and item in each.outcome.call.shown]
    return [ItemCall(number, len(showing), item, *call) for number, call in enumerate(showing, 1)]


def most_telling(calls: Sequence[ItemCall]) -> ItemCall | None:
    """The first of those that mention the item most."""
    return max(calls, key=lambda call: call.mentions, default=None)
