"""The order of a job's entries under a cap: the cheapest first, so that the money ends in whole entries."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from judgementbench.core.records import Entry
from judgementbench.runner.budget import Budget
from judgementbench.runner.estimate import EntryWork
from judgementbench.runner.job import Job, Judge


class Turns:
    """An entry starts once all cheaper ones have ended, or once what is left covers what they and it may need."""

    def __init__(
        self, job: Job, estimates: Sequence[EntryWork], budget: Budget, need: Callable[[EntryWork], float]
    ) -> None:
        self._job = job
        self._budget = budget
        self._need = need
        # A model's other names share its calls.
        names = {judge.name for judge in job.judges}
        own = (estimate for estimate in estimates if estimate.entry.model in names)
        self._unfinished = sorted(own, key=lambda estimate: estimate.cost_alone)
        self._waiting = {estimate.entry for estimate in self._unfinished}
        self._paused: set[Entry] = set()
        self._changed = asyncio.Event()

    def is_waiting(self, judge: Judge) -> bool:
        """Whether it has an entry that has not been started."""
        return any(entry.model == judge.name for entry in self._waiting)

    def has_turn(self, judge: Judge) -> bool:
        return any(entry.model == judge.name for entry in self._admitted())

    async def take(self, judge: Judge) -> Job | None:
        """Wait for the judge's turn, and return the part of the job that it may start.

        None if it has no more to start, or if that must wait for entries that are paused.
        """
        while not self.has_turn(judge):
            if not self.is_waiting(judge) or not (self._admitted() or self._under_way()):
                return None
            self._changed.clear()
            await self._changed.wait()
        entries = {entry for entry in self._admitted() if entry.model == judge.name}
        self._waiting -= entries
        scaffolds = {entry.scaffold for entry in entries}
        return replace(self._job, planners=tuple(each for each in self._job.planners if each.name in scaffolds))

    def submitted(self, judge: Judge) -> None:
        """Its entries are in batches. Those with later rounds are paused, and keep their place."""
        own = [each for each in self._under_way() if each.entry.model == judge.name]
        self._paused |= {each.entry for each in own if each.has_later_rounds}
        self._end(judge, keep=self._waiting | self._paused)

    def finish(self, judge: Judge) -> None:
        """The entries that it has started hold up no other."""
        self._end(judge, keep=self._waiting)

    def leave(self, judge: Judge) -> None:
        """It will start nothing more in this run."""
        self._waiting = {entry for entry in self._waiting if entry.model != judge.name}
        self._end(judge, keep=self._paused)

    def _end(self, judge: Judge, keep: set[Entry]) -> None:
        self._unfinished = [each for each in self._unfinished if each.entry.model != judge.name or each.entry in keep]
        self._changed.set()

    def _under_way(self) -> list[EntryWork]:
        idle = self._waiting | self._paused
        return [each for each in self._unfinished if each.entry not in idle]

    def _admitted(self) -> set[Entry]:
        """Those that are waiting, and may start."""
        entries, needed = set(), 0.0
        for place, estimate in enumerate(self._unfinished):
            needed += self._need(estimate) if self._budget.is_capped else 0
            if place and needed > max(self._budget.left, 0):
                break
            entries.add(estimate.entry)
        return entries & self._waiting
