"""The order of a job's entries under a cap: the cheapest first, so that the money ends in whole entries."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from judgementbench.core.records import Entry
from judgementbench.runner.budget import Budget
from judgementbench.runner.estimate import EntryEstimate
from judgementbench.runner.job import Job, Judge


class Turns:
    """An entry starts once all cheaper ones have ended, or once what is left covers what they and it may need."""

    def __init__(
        self, job: Job, estimates: Sequence[EntryEstimate], budget: Budget, need: Callable[[EntryEstimate], float]
    ) -> None:
        self._job = job
        self._budget = budget
        self._need = need
        # A model's other names share its calls.
        names = {judge.name for judge in job.judges}
        own = (estimate for estimate in estimates if estimate.entry.model in names)
        self._unfinished = sorted(own, key=lambda estimate: estimate.cost_alone)
        self._waiting = {estimate.entry for estimate in self._unfinished}
        self._changed = asyncio.Event()

    def is_waiting(self, judge: Judge) -> bool:
        """Whether it has an entry that has not been started."""
        return any(entry.model == judge.name for entry in self._waiting)

    def has_turn(self, judge: Judge) -> bool:
        return bool(self._admitted(judge))

    async def take(self, judge: Judge) -> Job:
        """Wait for the turn of a judge that `is_waiting`. Returns the part of the job that it may start."""
        while not (scaffolds := self._admitted(judge)):
            self._changed.clear()
            await self._changed.wait()
        self._waiting -= {Entry(judge.name, scaffold) for scaffold in scaffolds}
        return replace(self._job, planners=tuple(each for each in self._job.planners if each.name in scaffolds))

    def finish(self, judge: Judge) -> None:
        """The entries that it has started hold up no other."""
        self._unfinished = [
            estimate
            for estimate in self._unfinished
            if estimate.entry.model != judge.name or estimate.entry in self._waiting
        ]
        self._changed.set()

    def leave(self, judge: Judge) -> None:
        """It will start nothing more."""
        self._waiting = {entry for entry in self._waiting if entry.model != judge.name}
        self.finish(judge)

    def _admitted(self, judge: Judge) -> set[str]:
        scaffolds, needed = set(), 0.0
        for place, estimate in enumerate(self._unfinished):
            needed += self._need(estimate) if self._budget.is_capped else 0
            if place and needed > max(self._budget.left, 0):
                break
            if estimate.entry.model == judge.name and estimate.entry in self._waiting:
                scaffolds.add(estimate.entry.scaffold)
        return scaffolds
