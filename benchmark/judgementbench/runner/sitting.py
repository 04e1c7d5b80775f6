"""One model's turn at one task."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

from judgementbench.cells import Cell
from judgementbench.journal import Attempt, Enrolment, Facts, Logbook, Visit
from judgementbench.records import Call, Entry, Fault, Reply, Task
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.line import Line, Watcher
from judgementbench.scaffolds.replay import Ask, Replay


class Sitting:
    """Plays each cell round by round. It knows nothing of what any scaffold's calls mean."""

    def __init__(self, job: Job, judge: Judge, task: Task, logbook: Logbook, watcher: Watcher) -> None:
        self.logbook = logbook
        self._judge = judge
        self._task = task
        self._watcher = watcher
        self._tried: set[str] = set()
        self._unanswered: set[str] = set()
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._writing = asyncio.Lock()
        self._replays = job.replays(judge, task, logbook, self._tried)
        known = set(logbook.enrolments)
        asked = (Enrolment(*cell, task.fingerprint, each.plan_fingerprint) for cell, each in self._replays.items())
        self._new_enrolments = tuple(enrolment for enrolment in asked if enrolment not in known)
        self._has_signed_in = False

    async def play(self, line: Line) -> None:
        async with asyncio.TaskGroup() as cells:
            for (entry, _), replay in self._replays.items():
                cells.create_task(self._play_cell(line, entry, replay))

    def cells(self) -> list[Cell]:
        return [
            cell if entry.is_control else cell.played(replay, self.logbook).without_scores(self._task)
            for (entry, repeat), replay in self._replays.items()
            for cell in [Cell(entry, self._task.id, repeat)]
        ]

    def sign_in(self, *, sends: bool, facts: Facts) -> None:
        """Note this sitting's visit, once, unless it would say nothing new."""
        if not self._has_signed_in and (sends or self._new_enrolments):
            self.logbook.add(Visit(self._new_enrolments, sends, facts))
        self._has_signed_in = True

    async def seal(self) -> None:
        """Return once all that is noted so far is on the disk. Records that wait together share a file."""
        async with self._writing:
            if self.logbook.unsealed:
                # In a thread, as waiting for the disk would stall every other request.
                await asyncio.to_thread(self.logbook.seal)

    async def _play_cell(self, line: Line, entry: Entry, replay: Replay) -> None:
        while due := replay.advance():
            async with asyncio.TaskGroup() as calls:
                settled = [calls.create_task(self._settle(line, entry, replay, ask.request.call)) for ask in due]
            if not all(each.result() for each in settled):
                return

    async def _settle(self, line: Line, entry: Entry, replay: Replay, call: Call) -> bool:
        """Ask and re-ask until the call is settled. False if it got no reply."""
        identity = call.identity(self._judge.model)
        # Cells that plan the same call take turns, so that the later finds the reply already there.
        async with self._turns[identity]:
            if identity in self._unanswered:
                return False
            async with line.under_way:
                is_first = identity not in self._tried
                while isinstance(ask := replay.examine(call), Ask):
                    self._tried.add(identity)
                    if not await line.send(ask.request, _Clerk(self, line.client.facts, replay, ask, entry)):
                        self._unanswered.add(identity)
                        return False
            if is_first:
                self._watcher.call_settled(self._judge.name)
            return True


@dataclass(frozen=True)
class _Clerk:
    sitting: Sitting
    facts: Facts
    replay: Replay
    ask: Ask
    entry: Entry

    async def sending(self) -> None:
        self.sitting.sign_in(sends=True, facts=self.facts)
        if any(isinstance(record, Visit) for record in self.sitting.logbook.unsealed):
            await self.sitting.seal()

    async def received(self, result: Reply | Fault, *, retry: int, seconds: float) -> None:
        reply, fault = (result, None) if isinstance(result, Reply) else (None, result)
        request, logbook = self.ask.request, self.sitting.logbook
        complete = reply is not None and self.replay.read(request.call, reply).problem is None
        identity = request.call.identity(logbook.model)
        logbook.add(
            Attempt(identity, self.ask.number, retry, self.entry, request.size, seconds, reply, fault, complete)
        )
        await self.sitting.seal()
