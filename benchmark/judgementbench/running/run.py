"""Runs some jobs in turn, under one cap. Each judge has a queue of its own, so that none holds up another."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from judgementbench.core.errors import InputError
from judgementbench.core.hooks import Hooks
from judgementbench.core.records import CellStatus, Entry, Task, Usage
from judgementbench.providers.batches import RETENTION
from judgementbench.providers.credentials import load_provider_keys
from judgementbench.providers.simulated import SimulatedClient
from judgementbench.running.budget import Budget
from judgementbench.running.cell_replay import CellReplay
from judgementbench.running.connection import (
    INTERRUPTED,
    STOPPING,
    check_dropped_settings,
    check_named_effort,
    connect_to_send,
    holding,
    model_lock,
    run_to_end,
)
from judgementbench.running.deferred import BatchTally
from judgementbench.running.estimate import Backlog, EntryWork
from judgementbench.running.job import Job, Judge
from judgementbench.running.live_requests import ModelQueue, ModelTotals
from judgementbench.running.served_models import ServedModels
from judgementbench.running.task_run import TaskRun
from judgementbench.running.turns import Share, Turns
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.store.batches import open_batches
from judgementbench.store.journal import Journal, has_journal
from judgementbench.store.journal_records import Attempt
from judgementbench.store.vault import Vault

if TYPE_CHECKING:
    from judgementbench.providers.client import ProviderClient
    from judgementbench.running.batch_queue import BatchQueue

_DISK_THREADS = 2
"""The threads that write journals. They are few, so that under load the replies that wait for one share a file."""
_STOPPING_BATCHES = "Stopping. What has been submitted stays pending, for a later run to collect."

_Cells = dict[tuple[Entry, str, int], CellStatus]


class Run:
    def __init__(
        self,
        vault: Vault,
        backlogs: Sequence[Backlog],
        hooks: Hooks,
        *,
        budget: Budget,
        concurrency: int | None,
        collected: Mapping[str, BatchTally],
    ) -> None:
        """Connects each judge that has calls to make. Raises InputError if a job has no judge that can be run.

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
        self._hooks = hooks
        self._budget = budget
        self._queues: dict[str, ModelQueue] = {}
        self._batch_queues: dict[str, BatchQueue] = {}
        self._collected = dict(collected)
        self._unreachable: dict[str, str] = {}
        self._open_journals: set[Journal] = set()
        self._cells: list[_Cells] = [_by_key(backlog.finished) for backlog in backlogs]
        self._disk = ThreadPoolExecutor(_DISK_THREADS)
        self._connect(concurrency)

    @property
    def totals(self) -> list[ModelTotals]:
        """What the models have used. One may come more than once."""
        return [
            *(queue.totals for queue in self._queues.values()),
            *(tally.totals for tally in self._collected.values()),
            *(ModelTotals(name, stopped=reason) for name, reason in self._unreachable.items()),
        ]

    @property
    def estimates(self) -> list[EntryWork]:
        """The estimates for the judges that can be run."""
        return [row for backlog in self._backlogs for row in backlog.estimates if row.judge not in self._unreachable]

    @property
    def cells(self) -> list[CellStatus]:
        """Every cell that was asked for."""
        cells = []
        for backlog, reached in zip(self._backlogs, self._cells, strict=True):
            cells += [*reached.values(), *backlog.job.not_run(reached.values())]
        return sorted(cells, key=lambda cell: cell.key)

    @property
    def unsealed(self) -> int:
        """The number of replies that are only in memory."""
        records = (record for journal in self._open_journals for record in journal.unsealed)
        return sum(isinstance(record, Attempt) and record.reply is not None for record in records)

    def finish(self) -> None:
        """Blocks until the run ends. A signal stops it, and a further Ctrl-C gives up the replies in flight."""
        for backlog in self._backlogs:
            ScaffoldLibrary.of(self._vault).pin(backlog.job.scaffolds)
            backlog.job.keep_versions(self._vault)
        if self._has_remote_judge:
            # Another workspace's may have been loaded since this run connected.
            load_provider_keys(self._vault.workspace.root)
        with self._disk:
            self.is_interrupted = run_to_end(self._run_jobs(), self._wind_down)

    def seal_the_rest(self) -> None:
        """Seals what a full disk or a cancellation left in memory, once the run has ended."""
        for journal in self._open_journals:
            if journal.unsealed:
                journal.seal()

    def _wind_down(self) -> None:
        self._stop(INTERRUPTED)
        self._hooks.notify(_STOPPING_BATCHES if self._batch_queues and not self._queues else STOPPING)

    def _stop(self, reason: str) -> None:
        """Stops sending, and lets the requests in flight finish."""
        self._is_stopped = True
        for queue in self._every_queue():
            queue.stop(reason)

    def _every_queue(self) -> list[ModelQueue | BatchQueue]:
        return [*self._queues.values(), *self._batch_queues.values()]

    def _connect(self, concurrency: int | None) -> None:
        judges = {judge.name: (judge, backlog.job) for backlog in self._backlogs for judge in backlog.job.judges}
        all_estimates = [estimate for backlog in self._backlogs for estimate in backlog.estimates]
        for judge, job in judges.values():
            estimates = [estimate for estimate in all_estimates if estimate.judge == judge.name]
            has_calls = any(estimate.calls for estimate in estimates)
            batches = open_batches(self._vault, judge.model) if job.is_batched(judge) else []
            served = next((estimate.served for estimate in estimates if estimate.served), None)
            try:
                if served and judge.is_offline:
                    raise InputError(f"its calls are answered elsewhere. Use `{_export_command(job, judge)}`.")
                if served and served.newcomer and not job.retry_failed:
                    raise InputError(served.describe_change(judge.name))
                if job.is_batched(judge) and (has_calls or (job.wait and batches)):
                    self._batch_queues[judge.name] = self._batch_queue(judge, estimates)
                elif served:
                    self._queues[judge.name] = self._queue(judge, job, estimates, served, concurrency)
            except InputError as error:
                self._unreachable[judge.name] = str(error)
        problems = [f"Cannot run {name}: {reason}" for name, reason in self._unreachable.items()]
        for backlog in self._backlogs:
            if problems and all(judge.name in self._unreachable for judge in backlog.job.judges):
                raise InputError("\n".join(problems))
        for problem in problems:
            self._hooks.notify(problem)

    def _queue(
        self, judge: Judge, job: Job, estimates: Sequence[EntryWork], served: ServedModels, concurrency: int | None
    ) -> ModelQueue:
        if job.batch and judge.is_called_from_here:
            raise InputError(f"{judge.model.provider} has no batch service here. Run it without --batch.")
        return ModelQueue(
            judge,
            self._real_client(judge) if judge.is_remote else SimulatedClient(self._vault, judge.model),
            limits=self._vault.workspace.config.run,
            budget=self._budget,
            estimates=estimates,
            served=served,
            concurrency=concurrency,
            hooks=self._hooks,
        )

    def _batch_queue(self, judge: Judge, estimates: Sequence[EntryWork]) -> BatchQueue:
        # inspect-ai is slow to load.
        from judgementbench.providers.batches.client import BatchClient
        from judgementbench.running.batch_queue import BatchQueue

        client = BatchClient(judge.model, self._real_client(judge))
        if any(estimate.calls for estimate in estimates):
            retention = RETENTION[judge.model.provider]
            self._hooks.notify(f"{judge.name}'s batches are deleted at the provider once collected. {retention}")
        tally = self._collected.setdefault(judge.model.fingerprint, BatchTally(judge))
        return BatchQueue(self._vault, judge, client, tally, self._budget, self._hooks.notify)

    def _real_client(self, judge: Judge) -> ProviderClient:
        self._has_remote_judge = True
        notify = self._hooks.notify
        client = connect_to_send(self._vault.workspace, judge, notify, is_capped=self._budget.is_capped)
        was_asked = has_journal(self._vault, judge.model)
        if not was_asked:
            check_named_effort(self._vault, judge, client)
        check_dropped_settings(judge, client.dropped_settings, notify, was_asked=was_asked)
        return client

    async def _run_jobs(self) -> None:
        try:
            for backlog, cells in zip(self._backlogs, self._cells, strict=True):
                turns = Turns(
                    backlog.job,
                    backlog.estimates,
                    self._budget,
                    partial(self._need, backlog.job),
                    partial(self._due, backlog),
                )
                async with asyncio.TaskGroup() as judges:
                    for judge in backlog.job.judges:
                        if backlog.tasks_of(backlog.job.entries_of(judge)) and judge.name not in self._unreachable:
                            judges.create_task(self._run_judge(backlog, judge, turns, cells))
                        else:
                            turns.leave(judge)
                # Another model's replies, or another entry's, may have moved these since their own model saw them.
                compounds = {entry for entry, scaffold in backlog.job.entries.items() if scaffold.parts(entry.model)}
                with self._guard():
                    cells |= _by_key(each.cell().status(each.task) for each in self._as_stored(backlog, compounds))
        finally:
            for queue in self._every_queue():
                await queue.client.close()

    def _as_stored(self, backlog: Backlog, entries: set[Entry]) -> Iterator[CellReplay]:
        return replace(backlog.job.only(entries), tasks=tuple(backlog.tasks_of(entries))).as_stored(self._vault)

    def _due(self, backlog: Backlog, entries: set[Entry]) -> Iterator[tuple[Share, str]]:
        with self._guard():
            for replay in self._as_stored(backlog, entries):
                for call in (ask.request.call for ask in replay.advance()):
                    judge = backlog.job.judge(replay.model_of(call))
                    if not replay.journal_of(call).pending(call):
                        yield Share(replay.entry, judge.name), call.identity(judge.model)

    def _need(self, job: Job, estimate: EntryWork) -> float:
        """Returns what an entry may well cost: its estimate, and per call its model's longest reply, or else limit."""
        name = estimate.judge
        if (queue := self._queues.get(name) or self._batch_queues.get(name)) is None:
            return 0
        in_this_run = queue.longest_reply.output if isinstance(queue, ModelQueue) else 0
        reply = Usage(output=max(estimate.rates.longest_reply, in_this_run) or queue.client.max_tokens or 0)
        prices = job.judge(name).prices
        per_call = prices.batch_cost(reply) if estimate.batch else prices.cost(reply)
        return estimate.cost_alone + estimate.calls_alone * (per_call or 0)

    async def _run_judge(self, backlog: Backlog, judge: Judge, turns: Turns, cells: _Cells) -> None:
        job, tasks = backlog.job, backlog.tasks_of(backlog.job.entries_of(judge))
        try:
            if batches := self._batch_queues.get(judge.name):
                with self._guard():
                    await batches.run(job, tasks, turns)
                turns.leave(judge)
                # This only reads where the cells stand, which is wanted even after an interruption.
                await self._run_tasks(replace(job, retry_failed=False), judge, tasks, cells)
            elif not self._is_stopped:
                while part := await turns.take(judge):
                    await self._run_tasks(part, judge, backlog.tasks_of(part.entries), cells)
                    turns.finish(judge)
        finally:
            turns.leave(judge)

    async def _run_tasks(self, job: Job, judge: Judge, tasks: Sequence[Task], cells: _Cells) -> None:
        queue = self._queues.get(judge.name)
        lock = model_lock(self._vault.workspace, judge.model)
        waiting = holding(lock, judge.name, self._hooks.notify, lambda: self._is_stopped)
        async with waiting as is_locked, asyncio.TaskGroup() as task_runs:
            if not is_locked:
                return
            for task in tasks:
                if queue:
                    # Wait behind the calls that are queued already, so that few tasks are in memory at once.
                    async with queue.open_calls:
                        pass
                task_runs.create_task(self._run_task(job, judge, task, cells))
                await asyncio.sleep(0)

    async def _run_task(self, job: Job, judge: Judge, task: Task, cells: _Cells) -> None:
        with self._guard():
            task_run = TaskRun(self._vault, job, judge, task, self._queues.get(judge.name), self._guard, self._disk)
            self._open_journals.add(task_run.journal)
            cells.update(_by_key(await task_run.run()))
            await task_run.writer.compact()
            self._open_journals.remove(task_run.journal)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = self.error or error
            self._stop("the run met an error.")


def _by_key(cells: Iterable[CellStatus]) -> _Cells:
    return {cell.key: cell for cell in cells}


def _export_command(job: Job, judge: Judge) -> str:
    """Returns the command that exports an offline model's calls. A stage's are exported under its entry's model."""
    entries = job.entries_of(judge)
    own = [entry.scaffold for entry in entries if entry.model == entries[0].model and entry.scaffold in job.scaffolds]
    options = (word for scaffold in own for word in ("--scaffold", scaffold))
    return shlex.join(["jb", "calls", "export", "FILE", "--model", entries[0].model, *options])
