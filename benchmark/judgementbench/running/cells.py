"""Works out cells from a journal's replies. A cell is one entry on one task, once: item scores, or why there are none.

Nothing here is cached, so commands go through `CellReader`. The controls are scored here too. They need no model, and
show what a score is worth.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from judgementbench.core.config import Config
from judgementbench.core.hashing import uniform
from judgementbench.core.records import Call, CellStatus, Entry, Item, State, Task, Usage
from judgementbench.providers.prices import Charge, Prices, charge_for
from judgementbench.scaffolds.kind import Outcome, Scaffold, averaged, score_facets
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.replay import Replay, RoundByWording, plan_round
from judgementbench.store.journal import Journal
from judgementbench.store.journal_records import Attempt, CellRequest, ModelDetails, Route

READER_VERSION = 7
"""Raise this whenever the same journal would give other cells, usage or transcripts, so that caches are rebuilt.

tests/running/test_reader_version.py fails until it is raised.
"""

MIN_COVERAGE = 0.9
NOT_RUN = "not run yet"
ANOTHER_MODEL = "answered by another model"
BROKEN_SCAFFOLD = "scaffold cannot be loaded"

NO_EFFORT = ""
UNNAMED_EFFORT = "unnamed"
"""The effort of a request whose thinking was set by a budget of tokens or a switch."""
RECORDING_PROVIDERS = ("openai", "openai-api", "anthropic", "google", "ollama", "openrouter")
"""The providers whose requests are known to show any effort among the settings that a reply keeps."""

_NAMED = re.compile(r"(reasoning_)?effort|thinking_?level", re.IGNORECASE)
_UNNAMED = re.compile(r"\w*budget\w*|type|enabled|reasoning_tokens", re.IGNORECASE)

_SCORERS: dict[str, Callable[[Task, Item, int], float]] = {
    "control/length": lambda task, item, repeat: len(item.text),
    "control/random": lambda task, item, repeat: uniform("control", task.id, item.id, repeat),
}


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

    def __add__(self, other: CellCost) -> CellCost:
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        tokens = self.tokens + other.tokens if self.are_tokens_known and other.are_tokens_known else 0
        return CellCost(self.cells + other.cells, self.replies + other.replies, tokens, cost)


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
    details: ModelDetails = field(default_factory=ModelDetails)
    was_answered: bool = True
    """False if its model has never replied about this task, as when a model's name was mistyped."""
    is_imported: bool = False
    is_request_current: bool = False
    """Whether the journal holds a request for it as it is now planned."""
    saw_grades: bool = False
    """Whether its judge was shown other tasks' grades, or a rubric drafted from them."""

    def status(self, task: Task) -> CellStatus:
        """Returns the cell's state as far as can be told without gold: by its coverage of all the task's items."""
        if self.state == State.DONE and not covers(len(self.scores), len(task.items)):
            return CellStatus(self.entry, self.task, self.repeat, State.FAILED, self.cause or "too few items scored")
        return CellStatus(self.entry, self.task, self.repeat, self.state, self.cause)


def covers(part: int, whole: int) -> bool:
    return part >= MIN_COVERAGE * whole - 1e-9


def not_run(
    known: Iterable[CellStatus], entries: Iterable[Entry], tasks: Sequence[Task], repeats: int
) -> list[CellStatus]:
    """Returns a missing cell for each one that should exist and is not among those `known`."""
    keys = {(cell.entry, cell.task, cell.repeat) for cell in known}
    return [
        CellStatus(entry, task.id, repeat, State.MISSING, NOT_RUN)
        for entry in entries
        for task in tasks
        for repeat in range(1, repeats + 1)
        if (entry, task.id, repeat) not in keys
    ]


def control_scores(control: str, task: Task, repeat: int) -> dict[str, float]:
    """Returns a control's item scores, which are the same under every scaffold, as a control reads no prompt."""
    return {item.id: _SCORERS[control](task, item, repeat) for item in task.items}


class TaskReplayer:
    """The replayer of any model's journal for one task."""

    def __init__(self, config: Config, library: ScaffoldLibrary, task: Task) -> None:
        self._config = config
        self._model = cache(config.model)
        self._library = library
        self._fault = cache(library.fault)
        self._uses_lesson = cache(library.uses_lesson)
        self._current_name = cache(library.current_name)
        self._is_listed = cache(self._check_listed)
        self._task = task
        self._charges: dict[tuple[str, str, Route | None], Charge] = {}
        self._first_round = cache(self._plan_first_round)

    def cells(self, journal: Journal, only: Entry | None = None) -> Iterator[tuple[Cell, Replay | None]]:
        """Yields each requested cell, or `only` one entry's, with its replay unless it is stale or a control's.

        It leaves out the cells of a deleted scaffold or an earlier version, and those that the user's key is not for.
        """
        requests = defaultdict(list)
        for request in journal.cell_requests:
            entry = request.entry
            if not entry.is_side_job and self._is_listed(entry.scaffold) and only in (None, entry):
                requests[entry, request.repeat].append(request)
        return self._cells_of(requests, journal)

    def earlier_cells(self, journal: Journal, version: str) -> Iterator[tuple[Cell, Replay | None]]:
        """Yields the cells of `NAME~N` that were run, whatever that version was called at the time."""
        requests, name = defaultdict(list), self._current_name(version)
        for request in journal.cell_requests:
            if self._current_name(request.entry.scaffold) == name and not request.entry.is_control:
                requests[Entry(request.entry.model, version), request.repeat].append(request)
        return (pair for pair in self._cells_of(requests, journal) if pair[0].state != State.STALE)

    def current_entry(self, entry: Entry) -> Entry:
        """Returns the entry that usage counts under: NAME for `NAME~1`, whose meaning shifts with each edit."""
        return replace(entry, scaffold=self._current_name(entry.scaffold))

    def charge(self, journal: Journal, name: str, attempt: Attempt) -> Charge:
        """Returns an attempt's charge at the prices of `name`. It is kept, as a listed price is slow to look up."""
        if (key := (name, attempt.id, attempt.route)) not in self._charges:
            # The name may have been given to another model since.
            given = self._config.about(name).prices if self._model(name).id == journal.model.id else None
            self._charges[key] = charge_for(attempt, Prices(journal.model, given))
        return self._charges[key]

    def _cells_of(
        self, requests: Mapping[tuple[Entry, int], Sequence[CellRequest]], journal: Journal
    ) -> Iterator[tuple[Cell, Replay | None]]:
        details = journal.details
        has_replied = any(attempt.reply and not attempt.entry.is_side_job for attempt in journal.attempts)
        for (entry, repeat), its_requests in requests.items():
            cell = Cell(entry, self._task.id, repeat, details=details, was_answered=has_replied or entry.is_control)
            yield self._replayed(cell, its_requests, journal)

    def _check_listed(self, scaffold: str) -> bool:
        library = self._library
        return library.is_pinned(scaffold) and not library.is_earlier(scaffold) and not library.is_locked(scaffold)

    def _replayed(self, cell: Cell, requests: Sequence[CellRequest], journal: Journal) -> tuple[Cell, Replay | None]:
        entry, task = cell.entry, self._task
        if entry.is_control:
            is_current = any(task.has_wording(request.task_fingerprint) for request in requests)
            return replace(
                cell, scores=control_scores(entry.model, task, cell.repeat), is_request_current=is_current
            ), None
        if self._model(entry.model) != journal.model:
            return replace(cell, state=State.STALE, cause="model's settings changed"), None
        if self._fault(entry.scaffold):
            return replace(cell, state=State.STALE, cause=BROKEN_SCAFFOLD), None
        scaffold = self._library.get(entry.scaffold)
        cell = replace(cell, saw_grades=self._uses_lesson(entry.scaffold))
        if need := scaffold.kind.unmet_need(task):
            return replace(cell, state=State.STALE, cause=need), None

        first_round = self._first_round(entry.scaffold, cell.repeat)
        replay = Replay(
            scaffold, task, cell.repeat, journal.replies_to, first_round=first_round, pending=journal.pending
        )
        replayed = with_replies(cell, replay, journal)
        same_plan = [request for request in requests if request.plan_fingerprint in replay.plan_fingerprints]
        if replayed.state in (State.MISSING, State.PENDING) and not same_plan:
            is_guided = self._library.guidance(entry.scaffold).names
            cause = "scaffold, rubric or lesson changed" if is_guided else "scaffold edited"
            if not task.has_wording(requests[-1].task_fingerprint):
                cause = "task edited"
            return replace(cell, state=State.STALE, cause=cause), None
        return replace(
            replayed,
            spent=cost_of(replay, journal, partial(self.charge, journal, entry.model)),
            is_request_current=any(task.has_wording(request.task_fingerprint) for request in same_plan),
        ), replay

    def _plan_first_round(self, scaffold: str, repeat: int) -> RoundByWording:
        return plan_round(self._library.get(scaffold), self._task, repeat, [])


def with_replies(cell: Cell, replay: Replay, journal: Journal) -> Cell:
    """Returns the cell with the state that its replies give it, and with item scores if it is a scaffold's."""
    if due := replay.advance():
        if awaited := _awaited(journal, (ask.request.call for ask in due)):
            return replace(cell, state=State.PENDING, cause=awaited)
        if any(journal.set_aside(ask.request.call) for ask in due):
            return replace(cell, state=State.MISSING, cause=ANOTHER_MODEL)
        last_attempts = (attempt for ask in due for attempt in journal.attempts_at(ask.request.call)[-1:])
        cause = _commonest(str(attempt.fault) for attempt in last_attempts if attempt.fault)
        return replace(cell, state=State.MISSING, cause=cause or NOT_RUN)
    cell = settled(cell, replay)
    incomplete = (outcome.call for outcome in replay.history if outcome.reading.problem is not None)
    if cell.state == State.FAILED and (retried := _awaited(journal, incomplete)):
        return replace(cell, state=State.PENDING, cause=retried)
    return cell


def settled(cell: Cell, replay: Replay) -> Cell:
    """Returns the cell as done or failed, once `replay` has no more to ask."""
    history, planner, replies = replay.history, replay.planner, ReplySummary.of(replay.history)
    incomplete = [outcome for outcome in history if outcome.reading.problem is not None]
    cause = _commonest(outcome.reply.shortfall for outcome in incomplete)
    useless = sum(not planner.count_results(outcome) for outcome in incomplete)
    if not covers(len(history) - useless, len(history)):
        return replace(cell, state=State.FAILED, cause=cause, replies=replies)
    if not isinstance(planner, Scaffold):
        return replace(cell, cause=cause, replies=replies)
    passes = planner.score_passes(history)
    return replace(
        cell,
        cause=cause,
        replies=replies,
        scores=averaged(passes),
        passes=tuple(passes) if len(passes) > 1 else (),
        facets=score_facets(history) if planner.kind.is_fitted else {},
    )


def cost_of(replay: Replay, journal: Journal, charge: Callable[[Attempt], Charge]) -> CellCost:
    calls = {outcome.call.content: outcome.call for outcome in replay.history}.values()
    # A judge must not look cheaper than another because it happened to be run in a batch.
    attempts = (attempt for call in calls for attempt in journal.attempts_at(call) if attempt.reply)
    billed = [charge(replace(attempt, route=None) if attempt.route else attempt) for attempt in attempts]
    total = sum(billed, Charge())
    if total.estimated_requests:
        # This is published as what a model costs, so it is not made up of estimates.
        return CellCost(1, len(billed), tokens=0, cost=None)
    return CellCost(1, len(billed), total.usage.input + total.usage.output, total.cost)


def _awaited(journal: Journal, calls: Iterable[Call]) -> str | None:
    """Returns where the results of these calls are to come from, if any is pending."""
    dispatch, _ = next(filter(None, map(journal.pending, calls)), (None, None))
    if dispatch is None:
        return None
    return f"in batch {dispatch.group}" if dispatch.route is Route.BATCH else "exported"


def _commonest(causes: Iterable[str]) -> str | None:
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
