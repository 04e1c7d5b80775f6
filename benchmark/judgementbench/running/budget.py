"""Holds a run, or a whole batched job, to its cap.

A batched job's cap holds across the commands that collect and continue it. A command continues a job if it asks for any
of its unfinished cells, and what the job has spent is read from the journals.
"""

import asyncio
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime

from filelock import Timeout

from judgementbench.core.errors import InputError
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import money
from judgementbench.core.records import TEMPLATE_TOKENS, CellStatus, Entry, Request, State, Task, Usage
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.providers.prices import Prices, charge_for
from judgementbench.running.connection import reply_limit
from judgementbench.running.estimate import Backlog, EntryWork
from judgementbench.running.job import Job
from judgementbench.store.batches import CappedJob, CellKey, load_capped_jobs, save_capped_job
from judgementbench.store.journal import PREFIX_LENGTH, Journal, may_open_journal, open_journals
from judgementbench.store.journal_records import Attempt, DeferredRequest
from judgementbench.store.vault import Vault

CostOf = Callable[[Usage], float | None]


def most_usage(request: Request, max_tokens: int, cost_of: CostOf) -> Usage:
    """Returns the dearest usage that a request can be billed as. A cache write may cost more than input, or less."""
    plain = Usage(input=request.most_input, output=max_tokens)
    return max(plain, replace(plain, cache_write=plain.input), key=lambda usage: cost_of(usage) or 0)


class Budget:
    """The money under a cap. A request goes only if the most it can cost fits beside the most that others still can."""

    def __init__(self, cap: float | None, spent: float = 0, batches: Mapping[str, float] | None = None) -> None:
        """`spent` and `batches` are what earlier commands of a batched job have spent, and have set aside by batch."""
        self.waiting_models: set[str] = set()
        """The models whose batches this run still follows. A batch that ends makes room for others."""
        self.is_reached = False
        """Whether a model was stopped, or held back, for want of money."""
        self._cap = math.inf if cap is None else cap
        self._is_for_a_job = batches is not None
        self._spent = spent
        self._batches = dict(batches or {})
        self._holds: list[float] = []
        self._settled = asyncio.Event()

    @property
    def is_capped(self) -> bool:
        return self._cap < math.inf

    @property
    def left(self) -> float:
        """The money that is left, before the live requests that are in flight."""
        return self._cap - self._spent - sum(self._batches.values())

    def commit(self, batch_id: str, most: float) -> bool:
        """Sets money aside for a batched request, until its batch is collected. Returns False if it does not fit."""
        if fits := self._fits(most):
            self._batches[batch_id] = self._batches.get(batch_id, 0) + most
        return fits

    def settle_batch(self, batch_id: str, cost: float) -> None:
        """Counts what a batch really cost, if money was set aside for it."""
        if self._batches.pop(batch_id, None) is not None:
            self._spent += cost

    async def hold(self, most: float) -> bool:
        """Sets money aside for a live request, waiting while others are in the way. Returns False if it never fits."""
        while not self._fits(most):
            if most > self.left:
                return False
            self._settled.clear()
            await self._settled.wait()
        self._holds.append(most)
        return True

    def settle(self, most: float, cost: float) -> None:
        self._holds.remove(most)
        self._spent += cost
        self._settled.set()

    def turn_away(self, model: str, most: Usage, cost_of: CostOf, longest_reply: int) -> str:
        """Notes that the cap is reached, and says what cap or token limit would let a request through."""
        self.is_reached = True
        cost, left = cost_of(most) or 0, max(self.left, 0)
        if self._batches and cost <= self._cap - self._spent:
            return (
                "the rest of --max-cost is set aside for the most that pending batches can cost. "
                "Repeat the command when they have ended, and what they did not use goes to the other calls."
            )
        reason = (
            f"its next call can cost up to {money(cost)}, with max_tokens at {most.output:,}, and {money(left)} of "
            "--max-cost is left."
        )
        # A later run starts from nothing, unless it continues a job.
        room = left if self._is_for_a_job else self._cap
        if cost <= room:
            return f"{reason} Run again to go on, under a new cap."
        needed = math.ceil(100 * (cost + (self._cap - self.left if self._is_for_a_job else 0))) / 100
        scope = " for the whole job" if self._is_for_a_job else ""
        # With room to spare, or only the next call would fit. No limit is offered that would cut replies off.
        fitting = bisect_right(
            range(1, most.output), room / 2, key=lambda limit: cost_of(replace(most, output=limit)) or 0
        )
        shorter = (
            f', or set max_tokens = {fitting} under [models."{model}"] in {CONFIG_FILE}'
            if fitting > longest_reply
            else ""
        )
        return f"{reason} To go on, allow at least --max-cost {needed:.2f}{scope}{shorter}."

    def _fits(self, most: float) -> bool:
        return most == 0 or most + sum(self._holds) <= self.left


class JobCap:
    """One command's part in a batched job that has a cap."""

    def __init__(self, vault: Vault, backlogs: Sequence[Backlog], started: datetime, locks: ExitStack) -> None:
        """`started` is from before the command collected any batch. The job's lock is held in `locks`."""
        self._locks = locks
        self._vault = vault
        self._backlogs = backlogs
        self._started = started
        self._models = {
            name: judge.model.fingerprint for each in backlogs for judge in each.job.judges for name in judge.names
        }
        self._retries = any(each.job.retry_failed for each in backlogs)
        self._job: CappedJob | None = None
        self._absorbed: list[CappedJob] = []

    def budget(self, max_cost: float | None, notify: Callable[[str], None]) -> Budget:
        """Returns this command's budget, and locks any job that it is part of. `max_cost` replaces that job's cap."""
        stored = load_capped_jobs(self._vault)
        is_capped_batch = max_cost is not None and any(each.job.batch for each in self._backlogs)
        if not stored and not is_capped_batch:
            return Budget(max_cost)
        wanted, known = self._wanted(), [cell for each in self._backlogs for cell in each.finished]
        jobs = [self._without(job, self._finished(known, with_failed=not job.retries)) for job in stored]
        continued = [job for job in jobs if job.unfinished & wanted]
        if not continued and not (is_capped_batch and wanted):
            return Budget(max_cost)
        if max_cost is None and len(continued) > 1:
            return self._budget_for_collecting(continued)
        self._job = self._joined(continued, wanted, continued[0].max_cost if max_cost is None else max_cost)
        self._absorbed = continued[1:]
        for job in (self._job, *self._absorbed):
            self._lock(job)
        for backlog in self._backlogs:
            backlog.job.require_prices()
        spent, batches = spending(self._vault, self._job)
        if continued:
            pending = ", apart from its pending batches" if batches else ""
            notify(
                f"This continues a batched job, whose cap is {money(self._job.max_cost)} in all. It has spent "
                f"{money(spent)}{pending}."
            )
        return Budget(self._job.max_cost, spent, batches)

    def budget_of(self, job: CappedJob) -> Budget:
        """Returns what is left of a cap whose record the caller keeps, as a race does, and locks it."""
        self._lock(job)
        return Budget(job.max_cost, *spending(self._vault, job))

    def begin(self) -> None:
        """Seals the job's record. Call it before anything is sent."""
        if self._job:
            save_capped_job(self._vault, self._job)
            for job in self._absorbed:
                self._without(job, job.unfinished)

    def end(self, cells: Iterable[CellStatus], budget: Budget) -> None:
        """Records which cells are finished. A job ends with its last cell, or at once if it has spent nothing."""
        if job := self._job:
            # A cell whose retry did not fit looks like one whose retry failed.
            finished = self._finished(cells, with_failed=not job.retries or (self._retries and not budget.is_reached))
            spent, batches = spending(self._vault, job)
            self._without(job, finished if spent or batches else job.unfinished)

    def _wanted(self) -> frozenset[CellKey]:
        return frozenset(
            CellKey(self._models[entry.model], entry.scaffold, task.id, repeat)
            for backlog in self._backlogs
            for entry, scaffold in backlog.job.entries.items()
            for task in backlog.open_tasks[entry]
            if not scaffold.unmet_need(task)
            for repeat in range(1, backlog.job.repeats + 1)
        )

    def _finished(self, cells: Iterable[CellStatus], *, with_failed: bool) -> frozenset[CellKey]:
        return frozenset(
            CellKey(self._models[cell.entry.model], cell.entry.scaffold, cell.task, cell.repeat)
            for cell in cells
            if cell.state == State.DONE or (with_failed and cell.state == State.FAILED)
        )

    def _without(self, job: CappedJob, finished: frozenset[CellKey]) -> CappedJob:
        """Records that these cells are finished."""
        if job.unfinished & finished:
            save_capped_job(self._vault, job := replace(job, unfinished=job.unfinished - finished))
        return job

    def _joined(self, jobs: Sequence[CappedJob], wanted: frozenset[CellKey], max_cost: float) -> CappedJob:
        since = {key: self._started for each in self._backlogs for key in _paying_keys(each.job, each.open_tasks)}
        for key, time in (cell for job in jobs for cell in job.cells):
            since[key] = min(time, since.get(key, time))
        return CappedJob(
            # Two processes that start the same job then take the same lock.
            jobs[0].id if jobs else digest(sorted(wanted))[:12],
            max_cost,
            tuple(since.items()),
            wanted.union(*(job.unfinished for job in jobs)),
            any(job.shows_grades for job in jobs) or any(each.job.shows_grades for each in self._backlogs),
            any(job.retries for job in jobs) or self._retries,
        )

    def _budget_for_collecting(self, jobs: Sequence[CappedJob]) -> Budget:
        if any(each.job.wait or any(row.calls for row in each.estimates) for each in self._backlogs):
            total = sum(job.max_cost for job in jobs)
            raise InputError(
                f"These calls continue {len(jobs)} batched jobs, each with a cap of its own, so nothing was sent. "
                f"Repeat the command that began each, or give them one cap: --max-cost {total:g}"
            )
        return Budget(0)

    def _lock(self, job: CappedJob) -> None:
        try:
            self._locks.enter_context(self._vault.workspace.lock(f"job-{job.id}").acquire(blocking=False))
        except Timeout:
            raise InputError("Another run is spending this job's cap. Wait for it, or stop it.") from None


def _cost(attempt: Attempt, prices: Prices) -> float:
    """Returns a request's cost, or what was set aside for it if a tier with no known price served it."""
    cost = charge_for(attempt, prices).cost
    return (prices.cost(attempt.expected or Usage()) or 0) if cost is None else cost


def _key_of(journal: Journal, request: Attempt | DeferredRequest) -> CellKey:
    return CellKey(journal.model.fingerprint, request.entry.scaffold, journal.task, request.draw.repeat)


def _paying_keys(job: Job, tasks: Mapping[Entry, Sequence[Task]]) -> list[CellKey]:
    """Returns the keys under which these entries pay for their tasks. A compound has some for each of its models."""
    return [
        CellKey(judge.model.fingerprint, entry.scaffold, task.id, repeat)
        for entry in job.entries
        for judge in job.judges_of(entry)
        for task in tasks[entry]
        for repeat in range(1, job.repeats + 1)
    ]


def spending(vault: Vault, job: CappedJob) -> tuple[float, dict[str, float]]:
    """Returns what the job has spent, and by batch what it has set aside."""
    since, spent, batches = dict(job.cells), 0.0, defaultdict[str, float](float)
    if job.shows_grades:
        vault.require(["gold"], "count what this batched job has spent")
    for model, task in sorted({(key.model, key.task) for key in since}):
        if not may_open_journal(vault, task):
            vault.require(["holdout"], "count what this batched job has spent")
        for journal in open_journals(vault, task, model[:PREFIX_LENGTH]):
            for attempt in journal.attempts:
                if (start := since.get(_key_of(journal, attempt))) and attempt.time >= start:
                    spent += _cost(attempt, _prices(vault, journal, attempt))
            for batch_id, request in journal.pending_in_batches():
                if _key_of(journal, request) in since:
                    most = _prices(vault, journal, request).batch_cost(request.most) if request.most else None
                    # One that was submitted with no limit may take all that there is.
                    batches[batch_id] += job.max_cost if most is None else most
    return spent, batches


def _prices(vault: Vault, journal: Journal, request: Attempt | DeferredRequest) -> Prices:
    return Prices(journal.model, vault.workspace.config.about(request.entry.at(request.part).model).prices)


def most_for_one_call(vault: Vault, job: Job, estimates: Sequence[EntryWork]) -> float:
    """Returns about the most that a cap will reserve for one of a job's calls, if they are of their usual sizes."""
    limits = {judge.name: reply_limit(vault.workspace, judge) for judge in job.judges}
    costs = [0.0]
    for work in (work for work in estimates if work.calls):
        usual_bytes = work.usage.input / work.calls / work.rates.input_per_byte
        most = Usage(input=round(usual_bytes) + TEMPLATE_TOKENS, output=limits[work.judge])
        prices = job.judge(work.judge).prices
        costs.append((prices.batch_cost(most) if work.batch else prices.cost(most)) or 0)
    return max(costs)
