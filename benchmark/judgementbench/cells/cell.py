"""A cell: one entry on one task, once. It has item scores, or a reason why not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from judgementbench.core.records import Entry, Task, Usage
from judgementbench.scaffolds import Outcome, Replay
from judgementbench.scaffolds.protocol import averaged, score_facets
from judgementbench.store.journal import Journal, ModelDetails

MIN_COVERAGE = 0.9
NOT_RUN = "not run yet"


class State(StrEnum):
    DONE = "done"
    MISSING = "missing"
    """Some call has no reply yet. `jb run` makes it."""
    FAILED = "failed"
    """Too many replies stayed unusable. Only `--retry-failed` asks again."""
    STALE = "stale"
    """It was run, but with a task, a scaffold or settings that have since changed."""


@dataclass(frozen=True)
class ReplySummary:
    """A summary of the replies that count for some cells."""

    count: int = 0
    usage: Usage = field(default_factory=Usage)
    reasoned: int = 0
    incomplete: int = 0
    served_models: frozenset[str] = frozenset()

    @classmethod
    def of(cls, outcome: Outcome) -> ReplySummary:
        reply, usage = outcome.reply, outcome.reply.usage or Usage()
        return cls(
            count=1,
            usage=usage,
            reasoned=int(bool(usage.reasoning or reply.reasoning)),
            incomplete=int(outcome.reading.problem is not None),
            served_models=frozenset(filter(None, [reply.served_model])),
        )

    def __add__(self, other: ReplySummary) -> ReplySummary:
        return ReplySummary(
            self.count + other.count,
            self.usage + other.usage,
            self.reasoned + other.reasoned,
            self.incomplete + other.incomplete,
            self.served_models | other.served_models,
        )


@dataclass(frozen=True)
class CellCost:
    """What some cells would take to make by themselves: re-asks count, and so do calls shared with other entries."""

    cells: int = 0
    replies: int = 0
    tokens: int = 0
    """0 if any reply's usage was not reported."""
    cost: float | None = 0.0

    @property
    def are_tokens_known(self) -> bool:
        return bool(self.tokens) or not self.replies

    def __add__(self, other: CellCost) -> CellCost:
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        tokens = self.tokens + other.tokens if self.are_tokens_known and other.are_tokens_known else 0
        return CellCost(self.cells + other.cells, self.replies + other.replies, tokens, cost)


@dataclass(frozen=True)
class Cell:
    entry: Entry
    task: str
    repeat: int
    state: State = State.DONE
    cause: str | None = None
    """Why it is not done, or why it is done but lacks some items."""
    scores: Mapping[str, float] = field(default_factory=dict, repr=False)
    """Empty unless it is done."""
    passes: tuple[Mapping[str, float], ...] = field(default=(), repr=False)
    """The scores from each pass, if there were several."""
    facets: Mapping[str, Mapping[str, float]] = field(default_factory=dict, repr=False)
    """The scores for each facet, if their weights are to be fitted."""
    spent: CellCost | None = None
    """None unless it was run here."""
    replies: ReplySummary = field(default_factory=ReplySummary)
    facts: ModelDetails = field(default_factory=ModelDetails)
    was_answered: bool = True
    """False if its model has never replied about this task, as when a model's name was mistyped."""
    is_imported: bool = False

    def played(self, replay: Replay, journal: Journal) -> Cell:
        """This cell with what its replies amount to."""
        if due := replay.advance():
            last_attempts = (attempt for ask in due for attempt in journal.attempts_at(ask.request.call)[-1:])
            cause = _commonest(str(attempt.fault) for attempt in last_attempts if attempt.fault)
            return replace(self, state=State.MISSING, cause=cause or NOT_RUN)
        history = replay.history
        cause = _commonest(each.reply.shortfall for each in history if each.reading.problem)
        cell = replace(self, cause=cause, replies=sum(map(ReplySummary.of, history), ReplySummary()))
        yielding = sum(bool(each.reading.observations) or each.reading.problem is None for each in history)
        if not covers(yielding, len(history)):
            return replace(cell, state=State.FAILED)
        passes = replay.scaffold.score_passes(history)
        facets = score_facets(history) if replay.scaffold.kind.is_fitted else {}
        return replace(cell, scores=averaged(passes), passes=tuple(passes) if passes[1:] else (), facets=facets)

    def without_scores(self, task: Task) -> Cell:
        """Its state as far as can be told without gold: by its coverage of all the task's items."""
        bare = replace(self, scores={}, passes=(), facets={})
        if self.state == State.DONE and not covers(len(self.scores), len(task.items)):
            return replace(bare, state=State.FAILED, cause=self.cause or "too few items scored")
        return bare


def covers(part: int, whole: int) -> bool:
    return part >= MIN_COVERAGE * whole - 1e-9


def not_run(known: Iterable[Cell], entries: Iterable[Entry], tasks: Sequence[Task], repeats: int) -> list[Cell]:
    """A missing cell for each one that should exist and is not among those `known`."""
    keys = {(cell.entry, cell.task, cell.repeat) for cell in known}
    return [
        Cell(entry, task.id, repeat, State.MISSING, NOT_RUN)
        for entry in entries
        for task in tasks
        for repeat in range(1, repeats + 1)
        if (entry, task.id, repeat) not in keys
    ]


def _commonest(causes: Iterable[str]) -> str | None:
    return next((cause for cause, _ in Counter(causes).most_common(1)), None)
