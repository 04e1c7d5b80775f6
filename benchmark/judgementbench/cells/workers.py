"""Doing a job for many tasks on every core."""

import gc
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress

from judgementbench.core.records import Task

_IDLE_SECONDS = 10
"""After this a worker exits, even if its parent was killed."""


@contextmanager
def in_workers(job: Callable[[Task], None], tasks: Sequence[Task]) -> Iterator[Callable[[Task], bool]]:
    """Start `job` on each task. Gives a function that waits for one task, and says whether its job succeeded.

    Workers only save time. Where one fails or none can start, the caller does the job, and meets any error itself.
    """
    started: dict[str, Future[None]] = {}
    with ExitStack() as cleanup:
        if len(tasks) > 1:
            # Unlike multiprocessing, loky neither forks nor runs the user's script again in each worker.
            import loky

            with suppress(OSError, AssertionError, NotImplementedError):
                count = min(loky.cpu_count(), len(tasks))
                if count > 1:
                    pool = loky.ProcessPoolExecutor(
                        count, timeout=_IDLE_SECONDS, initializer=_prepare_worker, env={"OMP_NUM_THREADS": "1"}
                    )
                    cleanup.callback(pool.shutdown)
                    cleanup.callback(lambda: [future.cancel() for future in started.values()])
                    started = {task.id: pool.submit(job, task) for task in tasks}
        yield lambda task: task.id in started and started[task.id].exception() is None


def _prepare_worker() -> None:
    # Ctrl-C is for the parent, which lets the jobs under way finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(100_000, 50)
