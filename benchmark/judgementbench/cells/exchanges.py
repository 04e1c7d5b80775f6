"""The requests behind an entry's calls, each with its reply and its charge. They hold text, so none is cached."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from judgementbench.cells.cell import Cell, State
from judgementbench.cells.from_journal import TaskReplayer
from judgementbench.core.records import Call
from judgementbench.providers.charges import Charge
from judgementbench.scaffolds import Outcome, Replay
from judgementbench.store.journal import Attempt, Journal


@dataclass(frozen=True)
class BilledRequest:
    attempt: Attempt = field(repr=False)
    charge: Charge
    problem: str | None = field(default=None, repr=False)
    """What its reply lacks, as a re-ask says it, if its call is still planned."""


@dataclass(frozen=True)
class Exchange:
    """Every request that was made for one call, oldest first."""

    requests: Sequence[BilledRequest]
    outcome: Outcome | None = field(repr=False)
    """The reply that counted towards the cell's scores. None if the cell is not done."""


def exchanges_of(cell: Cell, replay: Replay, journal: Journal, replayer: TaskReplayer) -> Iterator[Exchange]:
    def requests(call: Call) -> list[BilledRequest]:
        return [
            BilledRequest(
                attempt,
                replayer.charge(journal, cell.entry.model, attempt),
                replay.read(call, attempt.reply).problem if attempt.reply else None,
            )
            for attempt in journal.attempts_at(call)
        ]

    for outcome in replay.history:
        yield Exchange(requests(outcome.call), outcome if cell.state == State.DONE else None)
    yield from (Exchange(requests(call), None) for call in replay.unfinished_round)
