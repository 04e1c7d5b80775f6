"""A cell: one entry on one task, once. It has item scores, or a reason why not."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from judgementbench.core.records import Entry, Task, Usage
from judgementbench.core.result import JSON_INLINE
from judgementbench.providers.efforts import effort_in
from judgementbench.scaffolds import Outcome
from judgementbench.store.journal import ModelDetails

MIN_COVERAGE = 0.9
NOT_RUN = "not run yet"
ANOTHER_MODEL = "answered by another model"
BROKEN_SCAFFOLD = "scaffold cannot be loaded"


class State(StrEnum):
    DONE = "done"
    MISSING = "missing"
    """Some call has no reply yet. `jb run` makes it."""
    PENDING = "pending"
    """Some call is in a batch or an export, and its result is still to come."""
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
    efforts: frozenset[str] = frozenset()
    """As `effort_in` gives them."""

    @classmethod
    def of(cls, history: Sequence[Outcome]) -> ReplySummary:
        replies = [outcome.reply for outcome in history]
        return cls(
            count=len(replies),
            usage=sum((reply.usage for reply in replies if reply.usage), Usage()),
            reasoned=sum(bool(reply.reasoning or (reply.usage and reply.usage.reasoning)) for reply in replies),
            incomplete=sum(outcome.reading.problem is not None for outcome in history),
            served_models=frozenset(reply.served_model for reply in replies if reply.served_model),
            efforts=frozenset(effort_in(reply.sent) for reply in replies),
        )

    def __add__(self, other: ReplySummary) -> ReplySummary:
        return ReplySummary(
            self.count + other.count,
            self.usage + other.usage,
            self.reasoned + other.reasoned,
            self.incomplete + other.incomplete,
            self.served_models | other.served_models,
            self.efforts | other.efforts,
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
class CellStatus:
    entry: Entry = field(metadata=JSON_INLINE)
    task: str
    repeat: int
    state: State
    cause: str | None = None


@dataclass(frozen=True)
class Cell:
    """Releases store these, so a field keeps its name, and a new one needs a default."""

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
    details: ModelDetails = field(default_factory=ModelDetails)
    was_answered: bool = True
    """False if its model has never replied about this task, as when a model's name was mistyped."""
    is_imported: bool = False
    is_request_current: bool = False
    """Whether the journal holds a request for it as it is now planned."""
    saw_grades: bool = False
    """Whether its judge was shown other tasks' grades, or a rubric drafted from them."""

    def status(self, task: Task) -> CellStatus:
        """Its state as far as can be told without gold: by its coverage of all the task's items."""
        if self.state == State.DONE and not covers(len(self.scores), len(task.items)):
            return CellStatus(self.entry, self.task, self.repeat, State.FAILED, self.cause or "too few items scored")
        return CellStatus(self.entry, self.task, self.repeat, self.state, self.cause)


def covers(part: int, whole: int) -> bool:
    return part >= MIN_COVERAGE * whole - 1e-9


def not_run(
    known: Iterable[CellStatus], entries: Iterable[Entry], tasks: Sequence[Task], repeats: int
) -> list[CellStatus]:
    """A missing cell for each one that should exist and is not among those `known`."""
    keys = {(cell.entry, cell.task, cell.repeat) for cell in known}
    return [
        CellStatus(entry, task.id, repeat, State.MISSING, NOT_RUN)
        for entry in entries
        for task in tasks
        for repeat in range(1, repeats + 1)
        if (entry, task.id, repeat) not in keys
    ]
