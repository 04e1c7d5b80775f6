"""A cap that holds for a whole batched job, across the commands that collect and continue it.

A command continues a job if it asks for any of its unfinished cells. What the job has spent is read from the journals.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime

from filelock import Timeout

from judgementbench.cells.cell import CellStatus, State
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import money
from judgementbench.core.records import Usage
from judgementbench.providers.charges import charge_for
from judgementbench.providers.prices import Prices
from judgementbench.runner.backlog import Backlog
from judgementbench.runner.budget import Budget
from judgementbench.store import Vault
from judgementbench.store.capped_jobs import CappedJob, CellKey, load_capped_jobs, save_capped_job
from judgementbench.store.journal import Attempt, DeferredRequest, Journal, may_open_journal, open_journals
from judgementbench.store.journal.files import PREFIX_LENGTH


class JobCap:
    """One command's part in a job."""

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
        """`max_cost` takes the place of the cap of a job that this command continues."""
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
        spent, batches = self._spending(self._job)
        if continued:
            pending = ", apart from its pending batches" if batches else ""
            notify(
                f"This continues a batched job, whose cap is {money(self._job.max_cost)} in all. It has spent "
                f"{money(spent)}{pending}."
            )
        return Budget(self._job.max_cost, spent, batches)

    def begin(self) -> None:
        """Before anything is sent."""
        if self._job:
            save_capped_job(self._vault, self._job)
            for job in self._absorbed:
                self._without(job, job.unfinished)

    def end(self, cells: Iterable[CellStatus], budget: Budget) -> None:
        """A job ends with its last cell. One that has spent nothing has not begun."""
        if job := self._job:
            # A cell whose retry did not fit looks like one whose retry failed.
            finished = self._finished(cells, with_failed=not job.retries or (self._retries and not budget.is_reached))
            spent, batches = self._spending(job)
            self._without(job, finished if spent or batches else job.unfinished)

    def _wanted(self) -> frozenset[CellKey]:
        return frozenset(
            CellKey(judge.model.fingerprint, planner.name, task.id, repeat)
            for backlog in self._backlogs
            for judge in backlog.job.judges
            for task in backlog.open_tasks[judge.name]
            for planner in backlog.job.planners_for(task)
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
        since = dict.fromkeys(wanted, self._started)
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
            raise InputError("Another run is spending this batched job's cap. Wait for it, or stop it.") from None

    def _spending(self, job: CappedJob) -> tuple[float, dict[str, float]]:
        """What is spent, and by batch what is set aside."""
        since, spent, batches = dict(job.cells), 0.0, defaultdict[str, float](float)
        if job.shows_grades:
            self._vault.require(["gold"], "count what this batched job has spent")
        for model, task in sorted({(key.model, key.task) for key in since}):
            if not may_open_journal(self._vault, task):
                self._vault.require(["holdout"], "count what this batched job has spent")
            for journal in open_journals(self._vault, task, model[:PREFIX_LENGTH]):
                for attempt in journal.attempts:
                    if (start := since.get(_key_of(journal, attempt))) and attempt.time >= start:
                        spent += _cost(attempt, self._prices(journal, attempt))
                for batch_id, request in journal.pending_in_batches():
                    if _key_of(journal, request) in since:
                        most = self._prices(journal, request).batch_cost(request.most) if request.most else None
                        # One that was submitted with no limit may take all that there is.
                        batches[batch_id] += job.max_cost if most is None else most
        return spent, batches

    def _prices(self, journal: Journal, request: Attempt | DeferredRequest) -> Prices:
        return Prices(journal.model, self._vault.workspace.config.about(request.entry.model).prices)


def _cost(attempt: Attempt, prices: Prices) -> float:
    """A request that was served by a tier with no known price counts as what was set aside for it."""
    cost = charge_for(attempt, prices).cost
    return (prices.cost(attempt.expected or Usage()) or 0) if cost is None else cost


def _key_of(journal: Journal, request: Attempt | DeferredRequest) -> CellKey:
    return CellKey(journal.model.fingerprint, request.entry.scaffold, journal.task, request.draw.repeat)
