"""The calls behind an entry's score of one item. All of it is private."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from judgementbench.analysis.mentions import Passage, passages
from judgementbench.cells.cell import Cell, State
from judgementbench.core.records import Observation
from judgementbench.scaffolds import Outcome, Replay


@dataclass(frozen=True)
class ItemCall:
    """A call that showed the item, with the reply that counted."""

    number: int
    count: int
    """How many of the entry's calls showed the item, over all its repeats."""
    item: str
    outcome: Outcome = field(repr=False)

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
    def reasoning(self) -> list[Passage]:
        return passages(self.outcome.reply.reasoning, self.position, self.shown)

    @cached_property
    def reply(self) -> list[Passage]:
        return passages(self.outcome.reply.text, self.position, self.shown)

    @property
    def mentions(self) -> int:
        return sum(passage.is_mention for passage in (*self.reasoning, *self.reply))


def calls_behind(item: str, cells: Sequence[tuple[Cell, Replay]]) -> list[ItemCall]:
    """`cells` are one entry's on the item's task, by repeat."""
    done = [replay for cell, replay in cells if cell.state == State.DONE]
    outcomes = [outcome for replay in done for outcome in replay.history if item in outcome.call.shown]
    return [ItemCall(number, len(outcomes), item, outcome) for number, outcome in enumerate(outcomes, 1)]


def most_telling(calls: Sequence[ItemCall]) -> ItemCall | None:
    """The first of those that mention the item most."""
    return max(calls, key=lambda call: call.mentions, default=None)
