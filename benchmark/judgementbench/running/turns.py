"""Decides when each model of a run works on each entry.

Under a cap the cheapest entries go first, so that the money ends in whole entries. A compound's models each make the
calls that are due for them, and then hand over. So no model waits for another while it holds its own lock.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from judgementbench.core.records import Entry
from judgementbench.running.budget import Budget
from judgementbench.running.estimate import EntryWork
from judgementbench.running.job import Job, Judge


class Share(NamedTuple):
    """One model's work on one entry."""

    entry: Entry
    judge: str


class Turns:
    """An entry starts once all cheaper ones have ended, or once what is left covers what they and it may need."""

    def __init__(
        self,
        job: Job,
        estimates: Sequence[EntryWork],
        budget: Budget,
        need: Callable[[EntryWork], float],
        due: Callable[[set[Entry]], Iterable[tuple[Share, str]]],
    ) -> None:
        """`due` gives the calls that some entries now lack, each by its share and its identity."""
        self._job = job
        self._budget = budget
        self._need = need
        self._due = due
        by_entry = defaultdict(list)
        for estimate in estimates:
            by_entry[estimate.entry].append(estimate)
        self._estimates = dict(sorted(by_entry.items(), key=lambda pair: sum(each.cost_alone for each in pair[1])))
        self._waiting = {Share(entry, judge.name) for entry in job.entries for judge in job.judges_of(entry)}
        self._started: set[Share] = set()
        self._paused: set[Share] = set()
        """The shares that are in batches, and keep their entry's place for its later rounds."""
        self._handed_over: set[tuple[Share, str]] = set()
        self._gone: set[str] = set()
        self._changed = asyncio.Event()

    def is_waiting(self, judge: Judge) -> bool:
        """Returns whether the judge has an entry that it has not started."""
        return bool(_of(judge, self._waiting))

    def expects_more(self, judge: Judge) -> bool:
        """Returns whether the judge has an entry to start, or one that another model may yet hand over."""
        with_others = {share.entry for share in self._unfinished if share.judge != judge.name}
        return self.is_waiting(judge) or not with_others.isdisjoint(self._job.entries_of(judge))

    def has_turn(self, judge: Judge) -> bool:
        return bool(_of(judge, self._admitted()))

    async def take(self, judge: Judge) -> Job | None:
        """Waits for the judge's turn, and returns the part of the job that it may start.

        Returns None if the judge has no more to start, or if that must wait for batches that the run does not wait for.
        """
        while not (shares := _of(judge, self._admitted())):
            is_moving = self._admitted() or self._started or (self._paused and self._job.wait)
            if not (is_moving and self.expects_more(judge)):
                return None
            self._changed.clear()
            await self._changed.wait()
        self._waiting -= shares
        self._started |= shares
        return self._job.only({share.entry for share in shares})

    def submitted(self, judge: Judge) -> None:
        """Notes that the judge's due calls are in batches."""
        self._hand_over(judge)
        started = _of(judge, self._started)
        self._paused |= {share for share in started if self._estimates[share.entry][0].has_later_rounds}
        self._started -= started
        self._changed.set()

    def finish(self, judge: Judge) -> None:
        """Notes that the judge has done what it can for the entries that it started."""
        self._hand_over(judge)
        self._started -= _of(judge, self._started)
        self._paused -= _of(judge, self._paused)
        self._changed.set()

    def leave(self, judge: Judge) -> None:
        """Notes that the judge will start nothing more in this run."""
        self._gone.add(judge.name)
        for shares in (self._waiting, self._started, *([self._paused] if self._job.wait else [])):
            shares -= _of(judge, shares)
        self._changed.set()

    def _hand_over(self, judge: Judge) -> None:
        """Gives a turn to each model of the judge's entries for which a call has newly come due.

        That may be the judge itself, if its turn began before another model's replies were in.
        """
        entries = {share.entry for share in _of(judge, self._started | self._paused)}
        if shared := {entry for entry in entries if len(self._job.judges_of(entry)) > 1}:
            due = {(share, call) for share, call in self._due(shared) if share.judge not in self._gone}
            self._waiting |= {share for share, _ in due - self._handed_over}
            self._handed_over |= due

    @property
    def _unfinished(self) -> set[Share]:
        return self._waiting | self._started | self._paused

    def _admitted(self) -> set[Share]:
        """Returns the waiting shares that may start."""
        unfinished, admitted, needed = {share.entry for share in self._unfinished}, set[Entry](), 0.0
        for entry in filter(unfinished.__contains__, self._estimates):
            needed += sum(map(self._need, self._estimates[entry])) if self._budget.is_capped else 0
            if admitted and needed > max(self._budget.left, 0):
                break
            admitted.add(entry)
        return {share for share in self._waiting if share.entry in admitted}


def _of(judge: Judge, shares: Iterable[Share]) -> set[Share]:
    return {share for share in shares if share.judge == judge.name}
