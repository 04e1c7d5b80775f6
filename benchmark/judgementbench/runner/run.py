"""A run: some jobs in turn, under one cap. Each judge has a queue of its own, so that none holds up another."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from judgementbench.cells.cell import CellStatus
from judgementbench.core.errors import InputError
from judgementbench.core.records import Task
from judgementbench.providers.credentials import load_provider_keys
from judgementbench.providers.simulated import SimulatedClient
from judgementbench.runner.backlog import Backlog
from judgementbench.runner.budget import Budget
from judgementbench.runner.connecting import batch_notices, connect
from judgementbench.runner.deferred.batch_tally import BatchTally
from judgementbench.runner.estimate import EntryEstimate
from judgementbench.runner.event_loop import INTERRUPTED, STOPPING, run_to_end
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.model_lock import holding, model_lock
from judgementbench.runner.model_queue import ModelQueue, ModelTotals, RunListener
from judgementbench.runner.task_run import TaskRun
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.batches import open_batches
from judgementbench.store.journal import Attempt, Journal

if TYPE_CHECKING:
    from judgementbench.providers.client import ProviderClient
    from judgementbench.runner.deferred.batch_queue import BatchQueue

_DISK_THREADS = 2
"""Few, so that under load the replies that wait for one share a file."""
_STOPPING_BATCHES = "Stopping. What has been submitted stays pending, for a later run to collect."


class Run:
    def __init__(
        self,
        vault: Vault,
        backlogs: Sequence[Backlog],
        listener: RunListener,
        *,
        max_cost: float | None = None,
        concurrency: int | None = None,
        collected: Mapping[str, BatchTally] | None = None,
    ) -> None:
        """Connect each judge that has calls to make. Raises InputError if a job has no judge that can be run.

        `collected` is what has just been taken from batches, by the model's fingerprint.
        """
        vault.require(["tasks"], "run models in this workspace")
        self.error: Exception | None = None
        """What stopped the run early. The caller raises it, once the replies are safe."""
        self.is_interrupted = False
        self._is_stopped = False
        self._has_remote_judge = False
        self._vault = vault
        self._backlogs = backlogs
        self._listener = listener
        self._budget = Budget(math.inf if max_cost is None else max_cost)
        self._queues: dict[str, ModelQueue] = {}
        self._batch_queues: dict[str, BatchQueue] = {}
        self._collected = dict(collected or {})
        self._unreachable: dict[str, str] = {}
        self._open_journals: set[Journal] = set()
        self._cells = [list(backlog.finished) for backlog in backlogs]
        self._disk = ThreadPoolExecutor(_DISK_THREADS)
        self._connect(concurrency)

    @property
    def totals(self) -> list[ModelTotals]:
        """One for each model."""
        parts = [
            *(queue.totals for queue in self._queues.values()),
            *(tally.totals for tally in self._collected.values()),
            *(ModelTotals(name, stopped=reason) for name, reason in self._unreachable.items()),
        ]
        totals: dict[str, ModelTotals] = {}
        for part in parts:
            totals[part.model] = totals[part.model] + part if part.model in totals else part
        return list(totals.values())

    @property
    def estimates(self) -> list[EntryEstimate]:
        """For the judges that can be run."""
        judges = (judge for backlog in self._backlogs for judge in backlog.job.judges)
        left_out = {name for judge in judges if judge.name in self._unreachable for name in judge.names}
        return [row for backlog in self._backlogs for row in backlog.estimates if row.entry.model not in left_out]

    @property
    def cells(self) -> list[CellStatus]:
        """Every cell that was asked for."""
        cells = []
        for backlog, reached in zip(self._backlogs, self._cells, strict=True):
            cells += reached + backlog.job.not_run(reached)
        return sorted(cells, key=lambda cell: (cell.entry, cell.task, cell.repeat))

    @property
    def unsealed(self) -> int:
        """The replies that are only in memory."""
        records = (record for journal in self._open_journals for record in journal.unsealed)
        return sum(isinstance(record, Attempt) and record.reply is not None for record in records)

    def finish(self) -> None:
        """Block until the run ends. A signal stops it, and a further Ctrl-C gives up the replies in flight."""
        for backlog in self._backlogs:
            ScaffoldLibrary.of(self._vault).pin(backlog.job.scaffolds)
            backlog.job.keep_versions(self._vault)
        if self._has_remote_judge:
            # Another workspace's may have been loaded since this run connected.
            load_provider_keys(self._vault.workspace.root)
        with self._disk:
            run_to_end(self._run_jobs(), self._wind_down)

    def seal_the_rest(self) -> None:
        """Once the run has ended, seal what a full disk or a cancellation left in memory."""
        for journal in self._open_journals:
            if journal.unsealed:
                journal.seal()

    def _wind_down(self) -> None:
        self.is_interrupted = True
        self._stop(INTERRUPTED)
        self._listener.notify(_STOPPING_BATCHES if self._batch_queues and not self._queues else STOPPING)

    def _stop(self, reason: str) -> None:
        """Send nothing more, and let the requests in flight finish."""
        self._is_stopped = True
        for queue in self._every_queue():
            queue.stop(reason)

    def _every_queue(self) -> list[ModelQueue | BatchQueue]:
        return [*self._queues.values(), *self._batch_queues.values()]

    def _connect(self, concurrency: int | None) -> None:
        judges = {judge.name: (judge, backlog.job) for backlog in self._backlogs for judge in backlog.job.judges}
        all_estimates = [estimate for backlog in self._backlogs for estimate in backlog.estimates]
        for judge, job in judges.values():
            estimates = [estimate for estimate in all_estimates if estimate.entry.model in judge.names]
            has_calls = any(estimate.calls for estimate in estimates)
            batches = open_batches(self._vault, judge.model) if job.is_batched(judge) else []
            for batch in batches:
                self._budget.count_batch(batch.id, (batch.estimate or 0) if batch.is_pending else 0)
            try:
                if job.is_batched(judge) and (has_calls or (job.wait and batches)):
                    self._batch_queues[judge.name] = self._batch_queue(judge, estimates)
                elif has_calls:
                    self._queues[judge.name] = self._queue(judge, job, estimates, concurrency)
            except InputError as error:
                self._unreachable[judge.name] = str(error)
        problems = [f"Cannot run {name}: {reason}" for name, reason in self._unreachable.items()]
        for backlog in self._backlogs:
            if problems and all(judge.name in self._unreachable for judge in backlog.job.judges):
                raise InputError("\n".join(problems))
        for problem in problems:
            self._listener.notify(problem)

    def _queue(self, judge: Judge, job: Job, estimates: Sequence[EntryEstimate], concurrency: int | None) -> ModelQueue:
        if job.batch and judge.is_remote and not judge.is_offline:
            raise InputError(f"{judge.model.provider} has no batch service here. Run it without --batch.")
        limits = self._vault.workspace.config.run
        return ModelQueue(
            judge,
            self._real_client(judge) if judge.is_remote else SimulatedClient(self._vault, judge.model),
            limits=limits,
            budget=self._budget,
            estimates=estimates,
            concurrency=concurrency or judge.about.concurrency or limits.concurrency,
            listener=self._listener,
        )

    def _batch_queue(self, judge: Judge, estimates: Sequence[EntryEstimate]) -> BatchQueue:
        # inspect-ai is slow to load.
        from judgementbench.providers.batches.client import BatchClient
        from judgementbench.runner.deferred.batch_queue import BatchQueue

        client = BatchClient(judge.model, self._real_client(judge))
        for notice in batch_notices(judge, estimates, is_capped=self._budget.is_capped):
            self._listener.notify(notice)
        tally = self._collected.setdefault(judge.model.fingerprint, BatchTally(judge))
        return BatchQueue(self._vault, judge, client, tally, self._budget, self._listener)

    def _real_client(self, judge: Judge) -> ProviderClient:
        self._has_remote_judge = True
        return connect(self._vault.workspace, judge, self._listener.notify)

    async def _run_jobs(self) -> None:
        try:
            for backlog, cells in zip(self._backlogs, self._cells, strict=True):
                self._budget.start_job()
                async with asyncio.TaskGroup() as judges:
                    for judge in backlog.job.judges:
                        if backlog.open_tasks[judge.name] and judge.name not in self._unreachable:
                            judges.create_task(self._run_judge(backlog, judge, cells))
        finally:
            for queue in self._every_queue():
                await queue.client.close()

    async def _run_judge(self, backlog: Backlog, judge: Judge, cells: list[CellStatus]) -> None:
        job, queue, batches = backlog.job, self._queues.get(judge.name), self._batch_queues.get(judge.name)
        if batches:
            with self._guard():
                await batches.run(job, backlog.open_tasks[judge.name])
            # What follows then only reads where the cells stand, which is wanted even after an interruption.
            job = replace(job, retry_failed=False)
        elif self._is_stopped:
            return
        lock = model_lock(self._vault.workspace, judge.model)
        waiting = holding(lock, judge.name, self._listener.notify, lambda: self._is_stopped)
        async with waiting as is_locked, asyncio.TaskGroup() as task_runs:
            if not is_locked:
                return
            for task in backlog.open_tasks[judge.name]:
                if queue:
                    # Wait behind the calls that are queued already, so that few tasks are in memory at once.
                    async with queue.open_calls:
                        pass
                task_runs.create_task(self._run_task(job, judge, task, cells))
                await asyncio.sleep(0)

    async def _run_task(self, job: Job, judge: Judge, task: Task, cells: list[CellStatus]) -> None:
        with self._guard():
            journal = Journal.open(self._vault, task.id, judge.model)
            task_run = TaskRun(job, judge, task, journal, self._queues.get(judge.name), self._guard, self._disk)
            self._open_journals.add(journal)
            cells.extend(await task_run.run())
            await task_run.compact()
            self._open_journals.remove(journal)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = self.error or error
            self._stop("the run met an error.")
