"""A clock that skips the time in which a run only waits: on timeouts, backoff and the server's latency."""

import asyncio
import selectors
import time

from tests.support.server import DEADLINE


class Clock:
    """Real time plus what has been skipped. Give tests waits of many seconds, so that real time hardly counts."""

    def __init__(self):
        self.skipped = 0
        self._real = time.monotonic

    def monotonic(self):
        return self._real() + self.skipped

    def new_event_loop(self):
        self._loop = _Loop(self)
        return self._loop

    async def delay(self, request, seconds):
        """Stands in for `Server.delay`. It sleeps on the run's loop, so that one loop orders all the timers."""
        port = request.transport.get_extra_info("peername")[1]
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._loop.delay(port, seconds), self._loop))


class _Loop(asyncio.SelectorEventLoop):
    """Knows whether it waits for anything but timers. The server must close each connection after one request."""

    def __init__(self, clock):
        super().__init__(_Selector(clock, self))
        self._sockets = set()
        self._delayed_ports = set()
        self._thread_jobs = set()

    def waits_only_for_timers(self):
        self._sockets = {sock for sock in self._sockets if sock.fileno() != -1}
        return not self._thread_jobs and all(sock.getsockname()[1] in self._delayed_ports for sock in self._sockets)

    async def delay(self, port, seconds):
        self._delayed_ports.add(port)
        try:
            await asyncio.sleep(seconds)
        finally:
            self._delayed_ports.discard(port)

    async def sock_connect(self, sock, address):
        self._sockets.add(sock)
        await super().sock_connect(sock, address)

    def run_in_executor(self, *arguments):
        return self._track(super().run_in_executor(*arguments))

    async def shutdown_default_executor(self, *arguments):
        # From Python 3.13 this has a timer, which must not be skipped.
        await self._track(self.create_task(super().shutdown_default_executor(*arguments)))

    def _track(self, job):
        self._thread_jobs.add(job)
        job.add_done_callback(self._thread_jobs.remove)
        return job


class _Selector(selectors.DefaultSelector):
    def __init__(self, clock, loop):
        super().__init__()
        self._clock, self._loop = clock, loop

    def select(self, timeout=None):
        """`timeout` is the time to the loop's next timer."""
        if (events := super().select(0)) or timeout == 0:
            return events
        if timeout and self._loop.waits_only_for_timers():
            self._clock.skipped += timeout
            return []
        wait = min(timeout or DEADLINE, DEADLINE)
        events = super().select(wait)
        assert events or wait < DEADLINE, "the run is stuck"
        return events
