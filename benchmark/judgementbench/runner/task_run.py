"""One model's turn at one task."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from judgementbench.cells.cell import Cell
from judgementbench.core.records import Call, Entry, Fault, Reply, Task, Usage
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.model_queue import ModelQueue, RunListener
from judgementbench.scaffolds.replay import Ask, Replay
from judgementbench.store.journal import Attempt, CellRequest, Disclosure, Journal, ModelDetails

Guard = Callable[[], AbstractContextManager[None]]
"""Catches an error and stops the run. To let it rise would cancel requests that are already paid for."""


class TaskRun:
    """Plays each cell round by round. It knows nothing of what any scaffold's calls mean."""

    def __init__(
        self, job: Job, judge: Judge, task: Task, journal: Journal, listener: RunListener, guard: Guard
    ) -> None:
        self.journal = journal
        self.guard = guard
        self._judge = judge
        self._task = task
        self._listener = listener
        self._tried: set[str] = set()
        self._unanswered: set[str] = set()
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._writing = asyncio.Lock()
        self._replays = job.replays(judge, task, journal, self._tried)
        known = set(journal.enrolments)
        asked = (CellRequest(*cell, task.fingerprint, each.plan_fingerprint) for cell, each in self._replays.items())
        self._new_enrolments = tuple(enrolment for enrolment in asked if enrolment not in known)
        self._has_signed_in = False

    async def play(self, line: ModelQueue) -> None:
        async with asyncio.TaskGroup() as cells:
            for (entry, _), replay in self._replays.items():
                cells.create_task(self._play_cell(line, entry, replay))

    def cells(self) -> list[Cell]:
        return [
            cell if entry.is_control else cell.played(replay, self.journal).without_scores(self._task)
            for (entry, repeat), replay in self._replays.items()
            for cell in [Cell(entry, self._task.id, repeat)]
        ]

    def sign_in(self, *, sends: bool, facts: ModelDetails) -> None:
        """Note this sitting's visit, once, unless it would say nothing new."""
        if not self._has_signed_in and (sends or self._new_enrolments):
            self.journal.add(Disclosure(self._new_enrolments, sends, facts))
        self._has_signed_in = True

    async def seal(self) -> None:
        """Return once all that is noted so far is on the disk. Records that wait together share a file."""
        async with self._writing:
            if self.journal.unsealed:
                # In a thread, as waiting for the disk would stall every other request.
                await asyncio.to_thread(self.journal.seal)

    async def _play_cell(self, line: ModelQueue, entry: Entry, replay: Replay) -> None:
        with self.guard():
            while due := replay.advance():
                async with asyncio.TaskGroup() as calls:
                    settled = [calls.create_task(self._settle(line, entry, replay, ask.request.call)) for ask in due]
                if not all(each.result() for each in settled):
                    return

    async def _settle(self, line: ModelQueue, entry: Entry, replay: Replay, call: Call) -> bool:
        """Ask and re-ask until the call is settled. False if it got no reply."""
        identity = call.identity(self._judge.model)
        # Cells that plan the same call take turns, so that the later finds the reply already there.
        async with self._turns[identity], line.under_way:
            with self.guard():
                is_first = identity not in self._tried
                while identity not in self._unanswered and isinstance(ask := replay.examine(call), Ask):
                    self._tried.add(identity)
                    if not await line.send(ask.request, _AttemptRecorder(self, line.client.facts, replay, ask, entry)):
                        self._unanswered.add(identity)
                if identity not in self._unanswered:
                    if is_first:
                        self._listener.call_settled(self._judge.name)
                    return True
        return False


@dataclass(frozen=True)
class _AttemptRecorder:
    task_run: TaskRun
    facts: ModelDetails
    replay: Replay
    ask: Ask
    entry: Entry

    async def sending(self) -> None:
        self.task_run.sign_in(sends=True, facts=self.facts)
        if any(isinstance(record, Disclosure) for record in self.task_run.journal.unsealed):
            await self.task_run.seal()

    def note(self, result: Reply | Fault, *, retry: int, seconds: float, expected: Usage) -> Attempt:
        reply, fault = (result, None) if isinstance(result, Reply) else (None, result)
        call, journal = self.ask.request.call, self.task_run.journal
        complete = False
        # A reader that crashes must not cost the reply.
        with self.task_run.guard():
            complete = reply is not None and self.replay.read(call, reply).problem is None
        attempt = Attempt(
            call=call.identity(journal.model),
            draw=call.draw,
            step=call.step,
            shown=call.shown,
            ask=self.ask.number,
            retry=retry,
            entry=self.entry,
            size=self.ask.request.size,
            seconds=seconds,
            reply=reply,
            fault=fault,
            complete=complete,
            expected=expected,
        )
        journal.add(attempt)
        return attempt

    async def seal(self) -> None:
        await self.task_run.seal()
