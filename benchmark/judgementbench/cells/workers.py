"""Doing a job for many tasks on every core."""

import gc
import logging
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, suppress

from judgementbench.core.records import Task

_IDLE_SECONDS = 10
"""After this a worker exits, even if its parent was killed."""
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"}
"""The second keeps a new process from importing the user's own files, such as a select.py in the current folder."""


@contextmanager
def in_workers(job: Callable[[Task], None], tasks: Sequence[Task]) -> Iterator[Callable[[Task], bool]]:
    """Start `job` on each task. Gives a function that waits for one task, and says whether its job succeeded.

    Workers only save time. Where one fails or none can start, the caller does the job, and meets any error itself.
    """
    started: dict[str, Future[None]] = {}
    with ExitStack() as cleanup:
        # A daemon process may have no children, and some systems have no semaphores.
        with suppress(AssertionError, OSError, RuntimeError):
            if pool := _pool(len(tasks)):
                cleanup.callback(pool.shutdown)
                for task in tasks:
                    started[task.id] = pool.submit(job, task)
                    cleanup.callback(started[task.id].cancel)
        yield lambda task: task.id in started and started[task.id].exception() is None


def _pool(jobs: int) -> Executor | None:
    """None if one process would do as well."""
    if jobs < 2:
        return None
    # Unlike multiprocessing, loky neither forks nor runs the user's script again in each worker.
    import loky

    count = min(loky.cpu_count(), jobs)
    if count < 2:
        return None
    # loky starts helper processes of its own, which only inherit the environment.
    lacking = {name: value for name, value in _ENVIRONMENT.items() if name not in os.environ}
    os.environ.update(lacking)
    try:
        pool: Executor = loky.ProcessPoolExecutor(
            count, timeout=_IDLE_SECONDS, initializer=_prepare_worker, env=_ENVIRONMENT
        )
        # The first job starts every process that is still to start.
        pool.submit(os.getpid)
    finally:
        for name in lacking:
            del os.environ[name]
    return pool


def _prepare_worker() -> None:
    # Ctrl-C is for the parent, which lets the jobs under way finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A library's warning or log line may quote the value that caused it.
    logging.disable()
    warnings.simplefilter("ignore")
    gc.set_threshold(100_000, 50)
