"""Works out cells from the replies in a task's journals. Nothing here is cached, so commands go through `CellReader`.

A cell is requested in the journal of its entry's model. A compound's replies are in the journal of each of its models.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from judgementbench.core.hashing import digest
from judgementbench.core.records import Call, Entry, StagePart, State, Task
from judgementbench.providers.prices import Charge, Prices, charge_for
from judgementbench.running.cells import (
    ANOTHER_MODEL,
    BROKEN_SCAFFOLD,
    NOT_RUN,
    Cell,
    CellCost,
    CellPart,
    commonest,
    settled,
)
from judgementbench.scaffolds.controls import control_scores
from judgementbench.scaffolds.kind import SimpleScaffold
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.replay import Ask, Replay
from judgementbench.scaffolds.rounds import Scaffold
from judgementbench.scaffolds.stages import Compound
from judgementbench.store.journal import Journal, open_journals
from judgementbench.store.journal_records import Attempt, CellRequest, Route
from judgementbench.store.vault import Vault


class TaskJournals:
    """One task's journals, each opened when a cell first needs it."""

    def __init__(self, vault: Vault, task: str, *opened: Journal) -> None:
        self.vault = vault
        self._task = task
        self._model = cache(vault.workspace.config.model)
        self._opened = {journal.model.fingerprint: journal for journal in opened}
        self._charges: dict[tuple[str, str, Route | None], Charge] = {}

    def of(self, name: str) -> Journal:
        """Returns the journal of the model that has this name at present."""
        model = self._model(name)
        if model.fingerprint not in self._opened:
            self._opened[model.fingerprint] = Journal.open(self.vault, self._task, model)
        return self._opened[model.fingerprint]

    def charge(self, journal: Journal, name: str, attempt: Attempt) -> Charge:
        """Returns an attempt's charge at the prices of `name`. It is kept, as a listed price is slow to look up."""
        if (key := (name, attempt.id, attempt.route)) not in self._charges:
            # The name may have been given to another model since.
            is_same = self._model(name).id == journal.model.id
            given = self.vault.workspace.config.about(name).prices if is_same else None
            self._charges[key] = charge_for(attempt, Prices(journal.model, given))
        return self._charges[key]

    def paid_for(self, journal: Journal, attempt: Attempt) -> Charge:
        """Returns an attempt's charge under the name that it was made by."""
        return self.charge(journal, attempt.entry.at(attempt.part).model, attempt)


class CellReplay(Replay):
    """One cell's progress, by what the journals of its models hold."""

    def __init__(
        self,
        entry: Entry,
        scaffold: Scaffold,
        task: Task,
        repeat: int,
        journals: TaskJournals,
        retry: Callable[[Call], bool] = lambda call: False,
    ) -> None:
        self.entry = entry
        self.task = task
        self.repeat = repeat
        self._journals = journals

        # These lookups must not refer to the replay, or a journal would stay in memory until a full collection.
        def journal_of(call: Call) -> Journal:
            return journals.of(entry.at(call.part).model)

        self.journal_of = journal_of
        super().__init__(
            scaffold,
            task,
            repeat,
            entry.model,
            lambda call: journal_of(call).replies_to(call),
            retry,
            lambda call: journal_of(call).pending(call),
        )

    def model_of(self, call: Call) -> str:
        """Returns the name of the model that a call is for."""
        return self.entry.at(call.part).model

    def due_in(self, journal: Journal) -> list[Ask]:
        """Advances, and returns the due asks that are for this journal's model."""
        return [ask for ask in self.advance() if self.journal_of(ask.request.call) is journal]

    def attempts_at(self, call: Call) -> Sequence[Attempt]:
        return self.journal_of(call).attempts_at(call)

    def charge(self, call: Call, attempt: Attempt) -> Charge:
        return self._journals.charge(self.journal_of(call), self.model_of(call), attempt)

    @property
    def plan_fingerprints(self) -> list[str]:
        """For each wording of the task, the present one first, a digest of what the cell sets out to ask."""
        # A compound's first round does not show an edit to a later stage.
        stages = [self.scaffold.fingerprint] if isinstance(self.scaffold, Compound) else []
        return [digest([call.content for call in calls], *stages) for calls in self.first_rounds]

    @property
    def request(self) -> CellRequest:
        return CellRequest(self.entry, self.repeat, self.task.fingerprint, self.plan_fingerprints[0])

    def cell(self, blank: Cell | None = None) -> Cell:
        """Returns the cell, or `blank` filled in, with the state and the item scores that its replies give it."""
        cell = blank or Cell(self.entry, self.task.id, self.repeat)
        if self.entry.is_control:
            return replace(cell, scores=control_scores(self.entry.model, self.task, self.repeat))
        if due := [ask.request.call for ask in self.advance()]:
            if awaited := self._awaited(due):
                return replace(cell, state=State.PENDING, cause=awaited)
            if any(self.journal_of(call).set_aside(call) for call in due):
                return replace(cell, state=State.MISSING, cause=ANOTHER_MODEL)
            last_attempts = (attempt for call in due for attempt in self.attempts_at(call)[-1:])
            cause = commonest(str(attempt.fault) for attempt in last_attempts if attempt.fault)
            return replace(cell, state=State.MISSING, cause=cause or NOT_RUN)
        cell = settled(cell, self)
        incomplete = (outcome.call for outcome in self.history if outcome.reading.problem is not None)
        if cell.state == State.FAILED and (retried := self._awaited(incomplete)):
            return replace(cell, state=State.PENDING, cause=retried)
        return cell

    def cost(self) -> CellCost:
        """Returns what the finished rounds would take to make by themselves."""
        return self._cost_of(self._distinct_calls())

    def parts(self) -> tuple[CellPart, ...]:
        """Returns each part's share of the finished rounds."""
        parts = self.scaffold.parts(self.entry.model)
        calls = self._distinct_calls() if parts else []
        return tuple(
            CellPart(part, self._cost_of([call for call in calls if call.part == part]), self._served_models(part))
            for part in parts
        )

    def _distinct_calls(self) -> list[Call]:
        calls: dict[str, Call] = {}
        for call in (outcome.call for outcome in self.history):
            calls.setdefault(self.journal_of(call).identity_of(call), call)
        return list(calls.values())

    def _cost_of(self, calls: Iterable[Call]) -> CellCost:
        # A judge must not look cheaper than another because it happened to be run in a batch.
        billed = [
            self.charge(call, replace(attempt, route=None) if attempt.route else attempt)
            for call in calls
            for attempt in self.attempts_at(call)
            if attempt.reply
        ]
        total = sum(billed, Charge())
        if total.estimated_requests:
            # This is published as what a model costs, so it is not made up of estimates.
            return CellCost(1, len(billed), tokens=0, cost=None)
        return CellCost(1, len(billed), total.usage.input + total.usage.output, total.cost)

    def _served_models(self, part: StagePart) -> frozenset[str]:
        return frozenset(filter(None, (each.reply.served_model for each in self.history if each.call.part == part)))

    def _awaited(self, calls: Iterable[Call]) -> str | None:
        """Returns where the results of these calls are to come from, if any is pending."""
        dispatch, _ = next(filter(None, (self.journal_of(call).pending(call) for call in calls)), (None, None))
        if dispatch is None:
            return None
        return f"in batch {dispatch.group}" if dispatch.route is Route.BATCH else "exported"


class TaskReplayer:
    """The replayer of any model's journal for one task."""

    def __init__(self, vault: Vault, library: ScaffoldLibrary, task: Task) -> None:
        self._vault = vault
        self._model = cache(vault.workspace.config.model)
        self._library = library
        self._fault = cache(library.fault)
        self._uses_lesson = cache(library.uses_lesson)
        self._current_name = cache(library.current_name)
        self._is_listed = cache(self._check_listed)
        self._scaffold = cache(self._keeping_first_rounds)
        self._task = task
        self._journals: tuple[Journal, TaskJournals] | None = None

    def journals_with(self, journal: Journal) -> TaskJournals:
        """Returns the task's journals, for the cells of this one. Only the latest are kept, to save memory."""
        if self._journals is None or self._journals[0] is not journal:
            self._journals = journal, TaskJournals(self._vault, self._task.id, journal)
        return self._journals[1]

    def cells(self, journal: Journal, only: Entry | None = None) -> Iterator[tuple[Cell, CellReplay | None]]:
        """Yields each requested cell, or `only` one entry's, with its replay unless it is stale or a control's.

        It leaves out the cells of a deleted scaffold or an earlier version, and those that the user's key is not for.
        """
        requests = defaultdict(list)
        for request in journal.cell_requests:
            entry = request.entry
            if not entry.is_side_job and self._is_listed(entry.scaffold) and only in (None, entry):
                requests[entry, request.repeat].append(request)
        return self._cells_of(requests, journal)

    def earlier_cells(self, journal: Journal, version: str) -> Iterator[tuple[Cell, CellReplay | None]]:
        """Yields the cells of `NAME~N` that were run, whatever that version was called at the time."""
        requests, name = defaultdict(list), self._current_name(version)
        for request in journal.cell_requests:
            if self._current_name(request.entry.scaffold) == name and not request.entry.is_control:
                requests[Entry(request.entry.model, version), request.repeat].append(request)
        return (pair for pair in self._cells_of(requests, journal) if pair[0].state != State.STALE)

    def current_entry(self, entry: Entry) -> Entry:
        """Returns the entry that usage counts under: NAME for `NAME~1`, whose meaning shifts with each edit."""
        return replace(entry, scaffold=self._current_name(entry.scaffold))

    def _cells_of(
        self, requests: Mapping[tuple[Entry, int], Sequence[CellRequest]], journal: Journal
    ) -> Iterator[tuple[Cell, CellReplay | None]]:
        details = journal.details
        has_replied = any(attempt.reply and not attempt.entry.is_side_job for attempt in journal.attempts)
        for (entry, repeat), its_requests in requests.items():
            cell = Cell(entry, self._task.id, repeat, details=details, was_answered=has_replied or entry.is_control)
            yield self._replayed(cell, its_requests, journal)

    def _check_listed(self, scaffold: str) -> bool:
        library = self._library
        return library.is_pinned(scaffold) and not library.is_earlier(scaffold) and not library.is_locked(scaffold)

    def _replayed(
        self, cell: Cell, requests: Sequence[CellRequest], journal: Journal
    ) -> tuple[Cell, CellReplay | None]:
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
        scaffold = self._scaffold(entry.scaffold)
        cell = replace(cell, saw_grades=self._uses_lesson(entry.scaffold))
        if need := scaffold.unmet_need(task):
            return replace(cell, state=State.STALE, cause=need), None
        if not scaffold.uses(entry.model):
            return replace(cell, state=State.STALE, cause="scaffold edited"), None

        replay = CellReplay(entry, scaffold, task, cell.repeat, self.journals_with(journal))
        replayed, plans = replay.cell(cell), replay.plan_fingerprints
        same_plan = [request for request in requests if request.plan_fingerprint in plans]
        if replayed.state in (State.MISSING, State.PENDING) and not same_plan:
            is_guided = self._library.is_guided(entry.scaffold)
            cause = "scaffold, rubric or lesson changed" if is_guided else "scaffold edited"
            if not task.has_wording(requests[-1].task_fingerprint):
                cause = "task edited"
            return replace(cell, state=State.STALE, cause=cause), None
        return replace(
            replayed,
            spent=replay.cost(),
            parts=replay.parts(),
            is_request_current=any(task.has_wording(request.task_fingerprint) for request in same_plan),
        ), replay

    def _keeping_first_rounds(self, name: str) -> Scaffold:
        scaffold = self._library.get(name)
        return replace(scaffold, first_rounds={}) if isinstance(scaffold, SimpleScaffold) else scaffold


def calls_built_on(vault: Vault, task: Task) -> set[str]:
    """Returns the identities of the calls from whose replies any finished cell has planned a later round."""
    replayer = TaskReplayer(vault, ScaffoldLibrary.of(vault), task)
    return {
        replay.journal_of(outcome.call).identity_of(outcome.call)
        for journal in open_journals(vault, task.id)
        for cell, replay in replayer.cells(journal)
        if replay and cell.state == State.DONE and len(replay.round_ends) > 1
        for outcome in replay.history[: replay.round_ends[-2]]
    }
