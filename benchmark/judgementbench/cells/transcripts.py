"""A cell's calls, with what was read from each. It holds no text: the journal has that, under the attempt's id."""

from dataclasses import dataclass

from judgementbench.cells.cell import Cell, State
from judgementbench.cells.from_journal import TaskReplayer
from judgementbench.core.records import Draw, Entry, Observation
from judgementbench.scaffolds import Kind, Outcome, Replay
from judgementbench.scaffolds.protocol import score_by_pass
from judgementbench.store.journal import Journal


@dataclass(frozen=True)
class AnsweredCall:
    draw: Draw
    shown: tuple[str, ...]
    observations: tuple[Observation, ...]
    step: str = ""
    identity: str = ""
    attempt: str = ""
    """The id of the attempt whose reply counts."""


@dataclass(frozen=True)
class Transcript:
    entry: Entry
    repeat: int
    state: State
    calls: tuple[AnsweredCall, ...]
    """Those of its finished rounds."""
    round_ends: tuple[int, ...]
    """The number of calls after each round."""

    @property
    def observations(self) -> list[Observation]:
        return [observation for call in self.calls for observation in call.observations]

    def score_passes(self, kind: Kind, *, first: int | None = None) -> list[dict[str, float]]:
        """From all its calls, or from only the `first` so many."""
        return score_by_pass(kind, ((call.draw, call.observations) for call in self.calls[:first]))


def transcribe(replayer: TaskReplayer, journal: Journal) -> list[Transcript]:
    """For each cell that is not stale or a control's."""
    return [transcript_of(cell, replay, journal) for cell, replay in replayer.cells(journal) if replay]


def transcript_of(cell: Cell, replay: Replay, journal: Journal) -> Transcript:
    calls = tuple(_answered(outcome, journal) for outcome in replay.history)
    return Transcript(cell.entry, cell.repeat, cell.state, calls, tuple(replay.round_ends))


def _answered(outcome: Outcome, journal: Journal) -> AnsweredCall:
    call = outcome.call
    counted = next(attempt for attempt in journal.attempts_at(call) if attempt.reply is outcome.reply)
    return AnsweredCall(call.draw, call.shown, outcome.reading.observations, call.step, counted.call, counted.id)
