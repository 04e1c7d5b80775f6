"""A run: every judge works through the tasks on a line of its own, so that none holds up another."""

import asyncio
import math
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import asynccontextmanager, contextmanager, suppress

from filelock import Timeout

from judgementbench.cells.cell import Cell, not_run
from judgementbench.core.errors import InputError
from judgementbench.core.records import Task
from judgementbench.providers.credentials import load_provider_keys
from judgementbench.providers.simulated import SimulatedClient
from judgementbench.runner.budget import Budget
from judgementbench.runner.estimate import CostEstimate
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.model_queue import Client, ModelQueue, ModelTotals, RunListener
from judgementbench.runner.notices import notices
from judgementbench.runner.task_run import TaskRun
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.journal import Attempt, Journal, ModelDetails

_POLL_SECONDS = 0.2


class Run:
    def __init__(self, vault: Vault, job: Job, estimates: Sequence[CostEstimate], listener: RunListener) -> None:
        """Connect each judge that has calls to make. Raises InputError if no judge can be run."""
        vault.require(["tasks"], "run models in this workspace")
        self.error: Exception | None = None
        """What stopped the run early. The caller raises it, once the replies are safe."""
        self._vault = vault
        self._job = job
        self._listener = listener
        self._lines: dict[str, ModelQueue] = {}
        self._unreachable: dict[str, str] = {}
        self._open_journals: set[Journal] = set()
        self._cells: list[Cell] = []
        self.is_interrupted = False
        self.is_stopped = False
        self._budget = budget = Budget(math.inf if job.max_cost is None else job.max_cost)
        for judge in job.judges:
            own = [each for each in estimates if each.entry.model in judge.names]
            if any(each.calls for each in own):
                self._connect(judge, own[0], budget)
        problems = [f"Cannot run {name}: {reason}" for name, reason in self._unreachable.items()]
        if len(problems) == len(job.judges):
            raise InputError("\n".join(problems))
        for problem in problems:
            listener.warn(problem)

    @property
    def tallies(self) -> list[ModelTotals]:
        unreachable = [ModelTotals(name, stopped=reason) for name, reason in self._unreachable.items()]
        return [line.tally for line in self._lines.values()] + unreachable

    @property
    def cells(self) -> list[Cell]:
        """The state of every cell that was asked for."""
        cells = self._cells + not_run(self._cells, self._job.entries, self._job.tasks, self._job.repeats)
        return sorted(cells, key=lambda cell: (cell.entry, cell.task, cell.repeat))

    @property
    def charged(self) -> float:
        """The dollars that count against a cap."""
        return self._budget.spent

    @property
    def unsealed(self) -> int:
        """The replies that are only in memory."""
        return sum(
            isinstance(each, Attempt) and bool(each.reply)
            for journal in self._open_journals
            for each in journal.unsealed
        )

    def finish(self) -> None:
        """Block until the run ends. A signal stops it, and a further Ctrl-C gives up the replies in flight.

        The event loop has a thread of its own, as the caller's thread may already run one.
        """
        ScaffoldLibrary(self._vault.workspace).pin()
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        loop = runner.get_loop()
        work = loop.create_task(self._complete())

        def drive() -> None:
            with runner, suppress(asyncio.CancelledError):
                loop.run_until_complete(work)

        def interrupt(number: int, _: object = None) -> None:
            with suppress(RuntimeError):  # The loop has closed: there is nothing left to stop.
                loop.call_soon_threadsafe(self._interrupt, work, number)

        with _on_signals(interrupt), ThreadPoolExecutor(1) as thread:
            driven = thread.submit(drive)
            try:
                # Windows delivers Ctrl-C only between waits.
                while wait([driven], _POLL_SECONDS).not_done:
                    pass
            except BaseException:
                interrupt(signal.SIGTERM)
                raise
        driven.result()

    def seal_remains(self) -> None:
        """Once the run has ended, seal what a full disk or a cancellation left in memory."""
        for journal in self._open_journals:
            if journal.unsealed:
                journal.seal()

    def _interrupt(self, work: asyncio.Task[None], number: int) -> None:
        if not self.is_interrupted:
            self.is_interrupted = True
            self._stop("interrupted. Run again to go on.")
            self._listener.warn(
                "Stopping. Waiting for the replies that are already paid for; Ctrl-C again gives them up."
            )
        elif number == signal.SIGINT:
            work.cancel()

    async def _complete(self) -> None:
        try:
            async with asyncio.TaskGroup() as judges:
                for judge in self._job.judges:
                    if judge.name not in self._unreachable:
                        judges.create_task(self._run_judge(judge))
        finally:
            for line in self._lines.values():
                await line.client.close()

    def _stop(self, reason: str) -> None:
        """Send nothing more, and let the requests in flight finish."""
        self.is_stopped = True
        for line in self._lines.values():
            line.stop(reason)

    def _connect(self, judge: Judge, estimate: CostEstimate, budget: Budget) -> None:
        try:
            client = self._client(judge)
        except InputError as error:
            self._unreachable[judge.name] = str(error)
            return
        self._lines[judge.name] = ModelQueue(
            judge,
            client,
            limits=self._vault.workspace.config.run,
            budget=budget,
            rates=estimate.rates,
            served_before=estimate.served_before,
            listener=self._listener,
        )

    def _client(self, judge: Judge) -> Client:
        if not judge.is_remote:
            return SimulatedClient(self._vault, judge.model)
        from judgementbench.providers.client import ProviderClient

        workspace = self._vault.workspace
        load_provider_keys(workspace.root)
        client = ProviderClient(judge.model, judge.about, timeout=workspace.config.run.timeout)
        for notice in notices(workspace.root, judge, client.url, client.dropped_settings):
            self._listener.warn(notice)
        return client

    async def _run_judge(self, judge: Judge) -> None:
        line = self._lines.get(judge.name)
        async with self._sole_use(judge) as is_ours, asyncio.TaskGroup() as task_runs:
            for task in self._job.tasks if is_ours else ():
                if line:
                    # Queue behind the calls already waiting, so that few tasks are in memory at once.
                    async with line.under_way:
                        pass
                task_runs.create_task(self._sit(judge, task, line))
                await asyncio.sleep(0)

    async def _sit(self, judge: Judge, task: Task, line: ModelQueue | None) -> None:
        with self._guard():
            journal = Journal.open(self._vault, task.id, judge.model)
            task_run = TaskRun(self._job, judge, task, journal, self._listener, self._guard)
            self._open_journals.add(journal)
            if line:
                await task_run.play(line)
            task_run.sign_in(sends=False, facts=line.client.facts if line else ModelDetails())
            self._cells += task_run.cells()
            await asyncio.to_thread(journal.compact)
            self._open_journals.remove(journal)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = self.error or error
            self._stop("the run met an error.")

    @asynccontextmanager
    async def _sole_use(self, judge: Judge) -> AsyncIterator[bool]:
        """Keep two runs from paying for the same calls. False if this one was stopped while it waited."""
        lock = self._vault.workspace.lock(f"run-{judge.model.fingerprint}")
        has_warned = False
        while not lock.is_locked and not self.is_stopped:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                if not has_warned:
                    self._listener.warn(f"Another run is using {judge.name} in this workspace. Waiting for it.")
                has_warned = True
                await asyncio.sleep(_POLL_SECONDS)
        try:
            yield lock.is_locked
        finally:
            lock.release()


@contextmanager
def _on_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Ctrl-C, and any request to end that would otherwise kill the process. One that `nohup` ignores stays ignored."""
    ending = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    wanted = [signal.SIGINT, *(each for each in ending if signal.getsignal(each) == signal.SIG_DFL)]
    is_main = threading.current_thread() is threading.main_thread()
    before = {each: signal.signal(each, handler) for each in wanted if is_main}
    try:
        yield
    finally:
        for each, earlier in before.items():
            signal.signal(each, earlier)
