"""Seals the requests and results of deferred calls, which go out now and are answered later, to another process.

`Outgoing` seals each request in the journal before it leaves, and `Incoming` seals its result. Provider batches, files
and outside labs are routes between those two. Replay does the rest, so re-asks and later rounds need nothing more.
"""

import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from judgementbench.core.hashing import digest
from judgementbench.core.phrases import counted
from judgementbench.core.records import (
    Call,
    Cause,
    Entry,
    Fault,
    Model,
    Reply,
    Request,
    RequestOption,
    ShownGrades,
    State,
    Task,
    Usage,
)
from judgementbench.providers.prices import charge_for, is_answer, unless_truncated
from judgementbench.running.cell_replay import CellReplay, TaskJournals
from judgementbench.running.connection import model_lock
from judgementbench.running.job import Job, Judge
from judgementbench.running.live_requests import ModelTotals
from judgementbench.running.request_options import ReplyWarnings, suspected
from judgementbench.running.served_models import ServedModels
from judgementbench.running.task_run import new_cell_requests
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.replay import Replay
from judgementbench.store.batches import Batch
from judgementbench.store.journal import Journal, open_journals
from judgementbench.store.journal_records import Attempt, DeferredRequest, Disclosure, Dispatch, ModelDetails, Route
from judgementbench.store.tasks import EVERY_TASK, TASKS, load_tasks
from judgementbench.store.vault import Vault

_REQUEST_ID = re.compile(r"jb-([0-9a-f]{12})-(\d{1,9})-\d{1,9}")

Results = Sequence[tuple[DeferredRequest, Reply | Fault]]

ABANDONED = Fault(Cause.ABANDONED)
"""The fault of a request that was given up. It counts as billed."""


class DispatchId(NamedTuple):
    """The stem of the ids by which deferred requests are known outside: `jb-GROUP-PLACE-NUMBER`.

    The group is a batch or an export, and the place is the task's in that group's sealed list. So an id leads back to a
    journal, and says nothing to whoever holds it.
    """

    group: str
    place: int

    def __str__(self) -> str:
        return f"{self.group}-{self.place}"

    def request_id(self, number: int) -> str:
        return f"jb-{self}-{number}"

    @classmethod
    def of_request(cls, request_id: str) -> "DispatchId | None":
        match = _REQUEST_ID.fullmatch(request_id)
        return cls(match[1], int(match[2])) if match else None


def new_group_id() -> str:
    return secrets.token_hex(6)


@dataclass(frozen=True)
class DueAsk:
    identity: str
    entry: Entry
    number: int
    request: Request

    @property
    def called(self) -> Entry:
        return self.entry.at(self.request.call.part)


class Outgoing:
    """One model's due asks on one task, and the records that must be sealed before they go out."""

    def __init__(self, vault: Vault, job: Job, judge: Judge, task: Task, tried: Container[str] = ()) -> None:
        """No call whose identity is in `tried` is retried."""
        self.task = task
        journals = TaskJournals(vault, task.id)
        self.journal = journals.of(judge.name)
        self._judge = judge
        self._replays = job.replays(task, journals, judge, tried)
        self._shown_grades: dict[str, ShownGrades] = {}
        """The grades that each request shows, by its id."""

    def due(self) -> Iterator[DueAsk]:
        """Yields the due asks, pending ones included. A call that entries share comes once, for the first."""
        seen = set()
        for replay in self._replays:
            for ask in replay.due_in(self.journal):
                call = ask.request.call
                if (identity := self.journal.identity_of(call)) not in seen:
                    seen.add(identity)
                    yield DueAsk(identity, replay.entry, ask.number, replace(ask.request, omitted=self._refused(call)))

    def failed_cells(self) -> int:
        return sum(replay.cell().state == State.FAILED for replay in self._replays)

    def deferred(
        self, due: DueAsk, request_id: str, expected: Usage, added: frozenset[RequestOption] = frozenset()
    ) -> DeferredRequest:
        """Returns the record of a due ask. `added` are the options that the client adds to every request."""
        call = due.request.call
        attempts = self.journal.attempts_at(call)
        if call.shown_grades:
            self._shown_grades[request_id] = call.shown_grades
        return DeferredRequest(
            id=request_id,
            call=due.identity,
            draw=call.draw,
            step=call.step,
            shown=call.shown,
            ask=due.number,
            retry=len(list(takewhile(lambda attempt: attempt.fault, reversed(attempts)))),
            entry=due.entry,
            size=due.request.size,
            expected=expected,
            replies_before=sum(attempt.reply is not None for attempt in attempts),
            options=due.request.options(added),
            omitted=due.request.omitted,
            shows_grades=call.shown_grades is not None,
            least_input=due.request.least_input,
            part=call.part,
        )

    def seal(self, dispatch: Dispatch | None, details: ModelDetails, *, sends: bool) -> None:
        """Seals the cells that were asked for, whether the task is about to be sent, and any dispatch."""
        if (new := new_cell_requests(self._replays, self._judge, self.journal)) or sends:
            self.journal.add(Disclosure(new, sends, details))
        if dispatch:
            self.journal.add(dispatch)
            for grades in self._grades_in(dispatch):
                self.journal.add(Disclosure((), sends=True, facts=details, grades=grades))
        if self.journal.unsealed:
            self.journal.seal()

    def _grades_in(self, dispatch: Dispatch) -> list[ShownGrades]:
        distinct = []
        for request in dispatch.requests:
            if (grades := self._shown_grades.get(request.id)) and grades not in distinct:
                distinct.append(grades)
        return distinct

    def _refused(self, call: Call) -> frozenset[RequestOption]:
        """Returns the options to leave out of a call. Each trial would take a round, so all suspects go at once."""
        refused = frozenset[RequestOption]()
        for _, request in self.journal.deferred_at(call):
            for attempt in self.journal.results_of(request):
                if attempt.fault and attempt.fault.cause == Cause.OPTION_REJECTED:
                    refused |= suspected(request.options, attempt.fault)
        return refused


class Incoming:
    """The receiver of deferred requests' results. Each request takes one reply, however often that arrives."""

    def __init__(self, vault: Vault, notify: Callable[[str], None]) -> None:
        self._vault = vault
        self._library = ScaffoldLibrary.of(vault)
        self._notify = notify
        self._warnings: dict[str, ReplyWarnings] = {}
        self._served: dict[str, ServedModels] = {}
        """The names replied under. Like `_warnings`, they are kept by the model's fingerprint."""

    def seal(self, journal: Journal, route: Route, results: Results) -> list[Attempt]:
        """Seals these results, and returns the attempts that are new. They are on the disk when this returns."""
        if any(request.shows_grades for request, _ in results):
            self._vault.require(["gold"], "store the replies to calls that show grades")
        planned = self._planned(journal, results)
        added = []
        for request, result in results:
            if isinstance(result, Reply):
                result = unless_truncated(result, request.least_input)
            reply = result if isinstance(result, Reply) else None
            if all(_rank(reply) > _rank(earlier.reply) for earlier in journal.results_of(request)):
                attempt = _attempt(request, route, result, _is_complete(planned.get(request.call), result))
                if reply:
                    self._warnings_for(journal, request.entry.at(request.part).model).check(reply, request.options)
                    attempt = replace(attempt, from_another_model=not self.served(journal.model).admits(reply))
                added.append(attempt)
                journal.add(attempt)
        if added:
            journal.compact()
        return added

    def served(self, model: Model) -> ServedModels:
        if model.fingerprint not in self._served:
            self._served[model.fingerprint] = ServedModels.so_far(self._vault, model)
        return self._served[model.fingerprint]

    def _warnings_for(self, journal: Journal, name: str) -> ReplyWarnings:
        if (model := journal.model.fingerprint) not in self._warnings:
            self._warnings[model] = ReplyWarnings(lambda text: self._notify(f"{name} {text}"))
        return self._warnings[model]

    def _planned(self, journal: Journal, results: Results) -> dict[str, tuple[Replay, Call]]:
        """Returns, by identity, the calls that these requests' cells still plan."""
        planned: dict[str, tuple[Replay, Call]] = {}
        journals = TaskJournals(self._vault, journal.task, journal)
        for entry, repeat in {(request.entry, request.draw.repeat) for request, _ in results}:
            # A damaged task, or a scaffold that is gone or crashes, must not cost the replies.
            with suppress(Exception):
                if task := TASKS.get(self._vault, journal.task):
                    replay = CellReplay(entry, self._library.get(entry.scaffold), task, repeat, journals)
                    replay.advance()
                    calls = [*(outcome.call for outcome in replay.history), *replay.unfinished_round]
                    planned |= {replay.journal_of(call).identity_of(call): (replay, call) for call in calls}
        return planned


def _rank(reply: Reply | None) -> int:
    """Ranks a result. Only one better than any before is sealed, as when a file is run again on a mended server."""
    if reply is None:
        return 0
    return 2 if is_answer(reply) else 1


def _is_complete(planned: tuple[Replay, Call] | None, result: Reply | Fault) -> bool | None:
    if isinstance(result, Fault):
        return False
    if planned:
        replay, call = planned
        with suppress(Exception):
            return replay.read(call, result).problem is None
    return None


def _attempt(request: DeferredRequest, route: Route, result: Reply | Fault, complete: bool | None) -> Attempt:
    if isinstance(result, Fault) and result.cause == Cause.REJECTED and suspected(request.options, result):
        result = replace(result, cause=Cause.OPTION_REJECTED)
    # Two people who seal the same result make the same record, so that a merge counts it once.
    attempt_id = digest(request.id, _rank(result if isinstance(result, Reply) else None))[:16]
    return replace(request.attempt(route, result, attempt_id), complete=complete)


class BatchTally:
    """What one command has collected from one model's batches."""

    def __init__(self, judge: Judge) -> None:
        self.totals = ModelTotals(judge.name)
        self.faults: dict[str, list[Fault]] = {}
        """The faults of every call that has had a result, by identity."""
        self.model_change: str | None = None
        """What to tell the user, if another model gave some of the replies."""
        self._prices = judge.prices
        self._outcomes: defaultdict[str, Counter[Fault | None]] = defaultdict(Counter)
        self._costs: defaultdict[str, float] = defaultdict(float)

    def count(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            self.totals.replies += attempt.reply is not None
            self.totals.faults += attempt.fault is not None
            self.totals.charge += (charge := charge_for(attempt, self._prices))
            self.faults.setdefault(attempt.call, []).extend(filter(None, [attempt.fault]))
            if dispatch := DispatchId.of_request(attempt.request or ""):
                self._outcomes[dispatch.group][attempt.fault] += 1
                self._costs[dispatch.group] += charge.cost or 0

    def commonest_fault(self, batch: Batch) -> Fault | None:
        return next((fault for fault, _ in self._outcomes[batch.id].most_common() if fault), None)

    def cost(self, batch: Batch) -> float | None:
        """Returns what a batch cost, or None unless this command has sealed all of its results."""
        return self._costs[batch.id] if self._outcomes[batch.id].total() == batch.requests else None

    def only_fault(self, batch: Batch) -> Fault | None:
        """Returns the commonest fault of a batch that gave no reply at all."""
        return None if self._outcomes[batch.id][None] else self.commonest_fault(batch)

    def describe(self, batch: Batch) -> str:
        outcomes = self._outcomes[batch.id]
        causes = Counter(str(fault) for fault in outcomes.elements() if fault)
        failures = (f"{count:,} failed: {cause}" for cause, count in causes.most_common())
        return "; ".join([counted(outcomes[None], "reply", "replies"), *failures])


def abandon_requests(vault: Vault, batch_id: str, notify: Callable[[str], None]) -> None:
    """Gives up a batch's requests, so they can be asked again. It searches every journal, as records may be lost."""
    incoming, abandoned = Incoming(vault, notify), 0
    for task in load_tasks(vault, EVERY_TASK):
        for model in [journal.model for journal in open_journals(vault, task.id) if journal.unsettled(batch_id)]:
            with model_lock(vault.workspace, model):
                journal = Journal.open(vault, task.id, model)
                results = [(request, ABANDONED) for request in journal.unsettled(batch_id)]
                abandoned += len(incoming.seal(journal, Route.BATCH, results))
    notify(f"Abandoned in batch {batch_id}: {counted(abandoned, 'request')}. The provider may still bill them.")
