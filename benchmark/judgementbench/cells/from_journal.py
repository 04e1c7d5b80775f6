"""Working out cells from a journal's replies. Nothing here is cached: commands go through `CellReader`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from judgementbench.cells.cell import (
    ANOTHER_MODEL,
    BROKEN_SCAFFOLD,
    NOT_RUN,
    Cell,
    CellCost,
    ReplySummary,
    State,
    covers,
)
from judgementbench.cells.controls import control_scores
from judgementbench.core.config import Config
from judgementbench.core.kinds import Purpose
from judgementbench.core.records import Call, Entry, Task
from judgementbench.providers.charges import Charge, charge_for
from judgementbench.providers.prices import Prices
from judgementbench.scaffolds import Replay, Scaffold, ScaffoldLibrary
from judgementbench.scaffolds.protocol import averaged, score_facets
from judgementbench.scaffolds.replay import RoundByWording, plan_round
from judgementbench.store.journal import Attempt, CellRequest, Journal, Route

READER_VERSION = 7
"""Raise this whenever the same journal would give other cells, usage or transcripts, so that caches are rebuilt.

tests/cells/test_reader_version.py fails until it is raised.
"""


class TaskReplayer:
    """Replays any model's journal for one task."""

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
        """Each requested cell, or `only` one entry's, with its replay unless it is stale or a control's.

        Left out are those of a deleted scaffold or an earlier version, and those that the user's key is not for.
        """
        requests = defaultdict(list)
        for request in journal.cell_requests:
            entry = request.entry
            if entry.purpose is Purpose.JUDGING and self._is_listed(entry.scaffold) and only in (None, entry):
                requests[entry, request.repeat].append(request)
        return self._cells_of(requests, journal)

    def earlier_cells(self, journal: Journal, version: str) -> Iterator[tuple[Cell, Replay | None]]:
        """Those of `NAME~N` that were run, whatever that version was called at the time."""
        requests, name = defaultdict(list), self._current_name(version)
        for request in journal.cell_requests:
            if self._current_name(request.entry.scaffold) == name and not request.entry.is_control:
                requests[Entry(request.entry.model, version), request.repeat].append(request)
        return (pair for pair in self._cells_of(requests, journal) if pair[0].state != State.STALE)

    def current_entry(self, entry: Entry) -> Entry:
        """What `NAME~1` means shifts with each edit, so what it has used is counted under NAME."""
        return replace(entry, scaffold=self._current_name(entry.scaffold))

    def _cells_of(
        self, requests: Mapping[tuple[Entry, int], Sequence[CellRequest]], journal: Journal
    ) -> Iterator[tuple[Cell, Replay | None]]:
        details = journal.details
        has_replied = any(attempt.reply and attempt.entry.purpose is Purpose.JUDGING for attempt in journal.attempts)
        for (entry, repeat), its_requests in requests.items():
            cell = Cell(entry, self._task.id, repeat, details=details, was_answered=has_replied or entry.is_control)
            yield self._replayed(cell, its_requests, journal)

    def charge(self, journal: Journal, name: str, attempt: Attempt) -> Charge:
        """At the prices of the model called `name`. Each is wanted twice, and a listed price is slow to look up."""
        if (key := (name, attempt.id, attempt.route)) not in self._charges:
            self._charges[key] = charge_for(attempt, self._prices(journal, name))
        return self._charges[key]

    def _check_listed(self, scaffold: str) -> bool:
        library = self._library
        return library.is_pinned(scaffold) and not library.is_earlier(scaffold) and not library.is_locked(scaffold)

    def _prices(self, journal: Journal, name: str) -> Prices:
        # The name may have been given to another model since.
        return Prices(
            journal.model, self._config.about(name).prices if self._model(name).id == journal.model.id else None
        )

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
    """The cell with the state that its replies give it, and with item scores if it is a scaffold's."""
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
    """Done or failed, once `replay` has no more to ask."""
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
    """Where the results of these calls are to come from, if any is pending."""
    dispatch, _ = next(filter(None, map(journal.pending, calls)), (None, None))
    if dispatch is None:
        return None
    return f"in batch {dispatch.group}" if dispatch.route is Route.BATCH else "exported"


def _commonest(causes: Iterable[str]) -> str | None:
    return next((cause for cause, _ in Counter(causes).most_common(1)), None)
