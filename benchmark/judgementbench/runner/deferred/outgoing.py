"""One model's due asks on one task, and the records that must be sealed before they go out."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from judgementbench.cells.cell import Cell, State
from judgementbench.cells.from_journal import with_replies
from judgementbench.core.records import Call, Cause, Entry, GradesShown, Request, RequestOption, Task, Usage
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.recording import new_cell_requests
from judgementbench.runner.request_options import suspected
from judgementbench.store import Vault
from judgementbench.store.journal import DeferredRequest, Disclosure, Dispatch, Journal, ModelDetails


@dataclass(frozen=True)
class DueAsk:
    identity: str
    entry: Entry
    number: int
    request: Request


class Outgoing:
    def __init__(self, vault: Vault, job: Job, judge: Judge, task: Task, tried: Container[str] = ()) -> None:
        """No call whose identity is in `tried` is retried."""
        self.task = task
        self.journal = Journal.open(vault, task.id, judge.model)
        self._replays = job.replays(judge, task, self.journal, tried)
        self._grades_shown: dict[str, GradesShown] = {}
        """By the id of the request."""

    def due(self) -> Iterator[DueAsk]:
        """Pending ones too. A call that entries share comes once, for the first."""
        seen = set()
        for (entry, _), replay in self._replays.items():
            for ask in replay.advance():
                call = ask.request.call
                if (identity := self.journal.identity_of(call)) not in seen:
                    seen.add(identity)
                    yield DueAsk(identity, entry, ask.number, replace(ask.request, omitted=self._refused(call)))

    def failed_cells(self) -> int:
        cells = (
            with_replies(Cell(entry, self.task.id, repeat), replay, self.journal)
            for (entry, repeat), replay in self._replays.items()
        )
        return sum(cell.state == State.FAILED for cell in cells)

    def deferred(
        self, due: DueAsk, request_id: str, expected: Usage, added: frozenset[RequestOption] = frozenset()
    ) -> DeferredRequest:
        """`added` are the options that the client adds to every request."""
        call = due.request.call
        attempts = self.journal.attempts_at(call)
        if call.grades_shown:
            self._grades_shown[request_id] = call.grades_shown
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
            shows_grades=call.grades_shown is not None,
            least_input=due.request.least_input,
        )

    def seal(self, dispatch: Dispatch | None, details: ModelDetails, *, sends: bool) -> None:
        """Record the cells that were asked for, and whether the task is about to be sent."""
        if (new := new_cell_requests(self._replays, self.task, self.journal)) or sends:
            self.journal.add(Disclosure(new, sends, details))
        if dispatch:
            self.journal.add(dispatch)
            for grades in self._grades_in(dispatch):
                self.journal.add(Disclosure((), sends=True, facts=details, grades=grades))
        if self.journal.unsealed:
            self.journal.seal()

    def _grades_in(self, dispatch: Dispatch) -> list[GradesShown]:
        distinct = []
        for request in dispatch.requests:
            if (grades := self._grades_shown.get(request.id)) and grades not in distinct:
                distinct.append(grades)
        return distinct

    def _refused(self, call: Call) -> frozenset[RequestOption]:
        """A live run finds by trial what to leave out. Here each trial is a round, so all suspects go at once."""
        refused = frozenset[RequestOption]()
        for _, request in self.journal.deferred_at(call):
            for attempt in self.journal.results_of(request):
                if attempt.fault and attempt.fault.cause == Cause.OPTION_REJECTED:
                    refused |= suspected(request.options, attempt.fault)
        return refused
