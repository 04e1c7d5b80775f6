"""Makes one model's calls on one task, and writes its records to the journal.

A request is sealed before it is sent, and again with its result before it gives up its place.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from judgementbench.core.names import ModelKind
from judgementbench.core.records import (
    Call,
    Cause,
    CellStatus,
    Entry,
    Fault,
    Model,
    Reply,
    ShownGrades,
    Task,
    Usage,
)
from judgementbench.running.cell_replay import CellReplay, TaskJournals
from judgementbench.running.connection import refuse_free_tier
from judgementbench.running.job import Job, Judge, judges_named
from judgementbench.running.live_requests import ModelQueue
from judgementbench.scaffolds.replay import Ask
from judgementbench.store.journal import Journal
from judgementbench.store.journal_records import Attempt, CellRequest, Disclosure, ModelDetails, now
from judgementbench.store.vault import Vault

_GATHERING_SECONDS = 0.01
"""How long a request waits for others to share the file that records it."""

Guard = Callable[[], AbstractContextManager[None]]
"""A context that catches an error and stops the run. To let it rise would cancel requests that are paid for."""


def new_cell_requests(replays: Iterable[CellReplay], judge: Judge, journal: Journal) -> tuple[CellRequest, ...]:
    """Returns a request for each of a model's own cells that its journal holds none for, as the cell is now planned."""
    recorded = set(journal.cell_requests)
    requests = (replay.request for replay in replays if replay.entry.model in judge.names)
    return tuple(request for request in requests if request not in recorded)


class JournalWriter:
    """The writer of a run's records for one model on one task."""

    def __init__(
        self, journal: Journal, new_requests: tuple[CellRequest, ...], details: ModelDetails, disk: Executor
    ) -> None:
        """Writes go to the threads of `disk`, as waiting for them would stall every other request."""
        self.journal = journal
        self._disk = disk
        self._new_requests = new_requests
        self._details = details
        self._is_disclosed = False
        self._shown_grades: list[ShownGrades] = []
        self._writing = asyncio.Lock()

    def add_disclosure(self, *, sends: bool) -> None:
        """Records the cells asked for and whether the task is sent: once, and only if that says something new."""
        if not self._is_disclosed and (sends or self._new_requests):
            self.journal.add(Disclosure(self._new_requests, sends, self._details))
        self._is_disclosed = True

    def add_shown_grades(self, grades: ShownGrades | None) -> None:
        if grades and grades not in self._shown_grades:
            self._shown_grades.append(grades)
            self.journal.add(Disclosure((), sends=True, facts=self._details, grades=grades))

    async def seal(self) -> None:
        """Returns once all that has been added is on the disk. Records that wait together share a file."""
        async with self._writing:
            if self.journal.unsealed:
                await self._write()

    async def announce(self, attempt: Attempt) -> None:
        """Returns once the disk says that the task is being sent, and that this request may be billed."""
        if self.journal.model.kind is ModelKind.SIMULATED:
            return
        self.journal.announce(attempt)
        try:
            await asyncio.sleep(_GATHERING_SECONDS)
            async with self._writing:
                if self.journal.is_announcing(attempt):
                    await self._write()
        finally:
            self.journal.withdraw(attempt)

    async def _write(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._disk, self.journal.seal)

    async def compact(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._disk, self.journal.compact)


@dataclass
class AttemptRecorder:
    """The recorder of each attempt at one ask."""

    writer: JournalWriter
    replay: CellReplay
    ask: Ask
    guard: Guard
    _sent: Attempt = field(init=False)

    @property
    def called(self) -> Entry:
        return self.replay.entry.at(self.ask.request.call.part)

    async def before_sending(self, *, retry: int, expected: Usage) -> None:
        call, journal = self.ask.request.call, self.writer.journal
        self.writer.add_disclosure(sends=True)
        self.writer.add_shown_grades(call.shown_grades)
        self._sent = Attempt(
            call=journal.identity_of(call),
            draw=call.draw,
            step=call.step,
            shown=call.shown,
            ask=self.ask.number,
            retry=retry,
            entry=self.replay.entry,
            size=self.ask.request.size,
            seconds=0,
            fault=Fault(Cause.ABANDONED),
            expected=expected,
            shows_grades=call.shown_grades is not None,
            part=call.part,
        )
        await self.writer.announce(self._sent)

    async def seal(self) -> None:
        await self.writer.seal()

    def record(
        self, result: Reply | Fault, *, retry: int, seconds: float, expected: Usage, from_another_model: bool
    ) -> Attempt:
        reply, fault = (result, None) if isinstance(result, Reply) else (None, result)
        complete = False
        # A reader that crashes must not cost the reply.
        with self.guard():
            complete = reply is not None and self.replay.read(self.ask.request.call, reply).problem is None
        attempt = replace(
            self._sent,
            seconds=seconds,
            reply=reply,
            fault=fault,
            complete=complete,
            expected=expected,
            from_another_model=from_another_model,
            time=now(),
        )
        self.writer.journal.add(attempt)
        return attempt


class TaskRun:
    """One model's calls on one task, round by round, until its cells are done or wait for another model."""

    def __init__(
        self, vault: Vault, job: Job, judge: Judge, task: Task, queue: ModelQueue | None, guard: Guard, disk: Executor
    ) -> None:
        """There is no `queue` for a judge that has no call to make."""
        journals = TaskJournals(vault, task.id)
        self.journal = journals.of(judge.name)
        self._queue = queue
        self._guard = guard
        self._call_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._replays = job.replays(task, journals, judge, queue.tried if queue else ())
        new_requests = new_cell_requests(self._replays, judge, self.journal)
        self.writer = JournalWriter(self.journal, new_requests, queue.client.details if queue else ModelDetails(), disk)

    async def run(self) -> list[CellStatus]:
        if self._queue:
            async with asyncio.TaskGroup() as cells:
                for replay in self._replays:
                    cells.create_task(self._run_cell(self._queue, replay))
        self.writer.add_disclosure(sends=False)
        return [replay.cell().status(replay.task) for replay in self._replays]

    async def _run_cell(self, queue: ModelQueue, replay: CellReplay) -> None:
        with self._guard():
            while due := replay.due_in(self.journal):
                async with asyncio.TaskGroup() as calls:
                    settled = [calls.create_task(self._settle(queue, replay, ask.request.call)) for ask in due]
                if not all(call.result() for call in settled):
                    return

    async def _settle(self, queue: ModelQueue, replay: CellReplay, call: Call) -> bool:
        """Asks and re-asks until the call is settled. Returns False if it got no reply, or is pending in a batch."""
        identity = self.journal.identity_of(call)
        # Cells that plan the same call take turns, so that the later finds the reply already there.
        async with self._call_locks[identity], queue.open_calls:
            with self._guard():
                if self.journal.pending(call) and isinstance(replay.examine(call), Ask):
                    return False
                is_first = identity not in queue.tried
                while identity not in queue.unanswered and isinstance(ask := replay.examine(call), Ask):
                    queue.tried.add(identity)
                    if not await queue.send(ask.request, AttemptRecorder(self.writer, replay, ask, self._guard)):
                        queue.unanswered.add(identity)
                if identity not in queue.unanswered:
                    if is_first:
                        queue.report_settled()
                    return True
        return False


def before_sending_elsewhere(vault: Vault, task: Task, model: Model, host: str | None) -> None:
    """Refuses a provider that is not allowed, and records who is to see the task, for calls that Inspect makes."""
    judges_named(vault.workspace.config, [model.id])
    refuse_free_tier(vault.workspace.config, model, host)
    journal = Journal.open(vault, task.id, model)
    journal.add(Disclosure((), sends=True, facts=replace(journal.details, host=host)))
    journal.seal()
