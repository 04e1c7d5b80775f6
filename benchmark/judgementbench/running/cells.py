"""A cell, which is one entry on one task, once: item scores, or why there are none, and what they took to make."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from judgementbench.core.records import CellStatus, Entry, StagePart, State, Task, Usage
from judgementbench.scaffolds.replay import Replay
from judgementbench.scaffolds.rounds import Outcome, covers
from judgementbench.store.journal_records import ModelDetails

READER_VERSION = 9
"""Raise this whenever the same journal would give other cells, usage or transcripts, so that caches are rebuilt.

tests/running/test_reader_version.py fails until it is raised.
"""

NOT_RUN = "not run yet"
TOO_FEW_ITEMS = "too few items scored"
ANOTHER_MODEL = "answered by another model"
BROKEN_SCAFFOLD = "scaffold cannot be loaded"

NO_EFFORT = ""
UNNAMED_EFFORT = "unnamed"
"""The effort of a request whose thinking was set by a budget of tokens or a switch."""
RECORDING_PROVIDERS = ("openai", "openai-api", "anthropic", "google", "ollama", "openrouter")
"""The providers whose requests are known to show any effort among the settings that a reply keeps."""

_NAMED = re.compile(r"(reasoning_)?effort|thinking_?level", re.IGNORECASE)
_UNNAMED = re.compile(r"\w*budget\w*|type|enabled|reasoning_tokens", re.IGNORECASE)


@dataclass(frozen=True)
class ReplySummary:
    """A summary of the replies that count for some cells."""

    count: int = 0
    usage: Usage = field(default_factory=Usage)
    reasoned: int = 0
    incomplete: int = 0
    served_models: frozenset[str] = frozenset()
    efforts: frozenset[str] = frozenset()
    """The reasoning efforts, as `effort_in` gives them."""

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
    """The tokens in and out, or 0 if any reply's usage was not reported."""
    cost: float | None = 0.0

    @property
    def are_tokens_known(self) -> bool:
        return bool(self.tokens) or not self.replies

    @property
    def tokens_per_cell(self) -> float | None:
        return self.tokens / self.cells if self.tokens else None

    @property
    def cost_per_cell(self) -> float | None:
        return self.cost / self.cells if self.cells and self.cost is not None else None

    def __add__(self, other: CellCost) -> CellCost:
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        tokens = self.tokens + other.tokens if self.are_tokens_known and other.are_tokens_known else 0
        return CellCost(self.cells + other.cells, self.replies + other.replies, tokens, cost)


@dataclass(frozen=True)
class CellPart:
    """One part's share of a compound's cell."""

    part: StagePart
    spent: CellCost
    served_models: frozenset[str]


@dataclass(frozen=True)
class Cell:
    """One entry on one task, once. Releases store cells, so a field keeps its name, and a new one needs a default."""

    entry: Entry
    task: str
    repeat: int
    state: State = State.DONE
    cause: str | None = None
    """Why the cell is not done, or why it is done but lacks some items."""
    scores: Mapping[str, float] = field(default_factory=dict, repr=False)
    """The score of each item. It is empty unless the cell is done."""
    passes: tuple[Mapping[str, float], ...] = field(default=(), repr=False)
    """The scores from each pass, if there were several."""
    facets: Mapping[str, Mapping[str, float]] = field(default_factory=dict, repr=False)
    """The scores for each facet, if their weights are to be fitted."""
    spent: CellCost | None = None
    """What the cell took to make. None unless it was run here."""
    replies: ReplySummary = field(default_factory=ReplySummary)
    """All its replies, but the names and efforts of only its entry's own model."""
    details: ModelDetails = field(default_factory=ModelDetails)
    was_answered: bool = True
    """False if its model has never replied about this task, as when a model's name was mistyped."""
    is_imported: bool = False
    is_request_current: bool = False
    """Whether the journal holds a request for it as it is now planned."""
    saw_grades: bool = False
    """Whether its judge was shown other tasks' grades, or a rubric drafted from them."""
    parts: tuple[CellPart, ...] = ()
    """The parts, if its scaffold is a compound."""

    def status(self, task: Task) -> CellStatus:
        """Returns the cell's state as far as can be told without gold: by its coverage of all the task's items."""
        if self.state == State.DONE and not covers(len(self.scores), len(task.items)):
            return CellStatus(self.entry, self.task, self.repeat, State.FAILED, self.cause or TOO_FEW_ITEMS)
        return CellStatus(self.entry, self.task, self.repeat, self.state, self.cause)


def not_run(
    known: Iterable[CellStatus], entries: Iterable[Entry], tasks: Sequence[Task], repeats: int
) -> list[CellStatus]:
    """Returns a missing cell for each one that should exist and is not among those `known`."""
    keys = {cell.key for cell in known}
    return [
        CellStatus(entry, task.id, repeat, State.MISSING, NOT_RUN)
        for entry in entries
        for task in tasks
        for repeat in range(1, repeats + 1)
        if (entry, task.id, repeat) not in keys
    ]


def still_dropped(dropped: Mapping[Entry, Collection[str]], cells: Mapping[str, Sequence[Cell]]) -> list[Entry]:
    """Returns the entries that a race dropped, and that have not since been run on the rest of its tasks.

    `dropped` gives the tasks of each entry's race, and `cells` are by task.
    """
    asked = {(cell.entry, task) for task, its in cells.items() for cell in its if cell.entry in dropped}
    return sorted(
        entry for entry, tasks in dropped.items() if any(task in cells and (entry, task) not in asked for task in tasks)
    )


def settled(cell: Cell, replay: Replay) -> Cell:
    """Returns the cell as done or failed, once `replay` has no more to ask."""
    history, judged = replay.history, replay.judged
    replies = ReplySummary.of(history)
    if any(outcome.call.part for outcome in history):
        own = ReplySummary.of([each for each in history if cell.entry.at(each.call.part).model == cell.entry.model])
        replies = replace(replies, served_models=own.served_models, efforts=own.efforts)
    cause = commonest(outcome.reply.shortfall for outcome in history if outcome.reading.problem is not None)
    if judged is None or judged.has_failed:
        return replace(cell, state=State.FAILED, cause=cause or TOO_FEW_ITEMS, replies=replies)
    passes = tuple(judged.passes) if len(judged.passes) > 1 else ()
    return replace(cell, cause=cause, replies=replies, scores=judged.scores, passes=passes, facets=judged.facets)


def commonest(causes: Iterable[str]) -> str | None:
    return next((cause for cause, _ in Counter(causes).most_common(1)), None)


def effort_in(sent: Mapping[str, Any]) -> str:
    """Returns the reasoning effort that a reply's `sent` shows. inspect-ai lowers or drops one that a model lacks."""
    if not sent:
        return NO_EFFORT
    settings = list(_leaves(sent))
    if named := [str(value).lower() for name, value in settings if _NAMED.fullmatch(name)]:
        return named[0]
    has_budget = isinstance(sent.get("reasoning"), Mapping) and "max_tokens" in sent["reasoning"]
    return UNNAMED_EFFORT if has_budget or any(_UNNAMED.fullmatch(name) for name, _ in settings) else NO_EFFORT


def _leaves(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if not isinstance(value, Mapping):
            yield name, value
        # Anthropic puts a response's schema beside the effort.
        elif name != "format":
            yield from _leaves(value)
