"""How many requests one model may have in flight."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress


class Throttle:
    """A first-come limit on requests in flight, which halves under rate limits and grows back with each reply."""

    def __init__(self, most: int) -> None:
        self.limit = float(most)
        self._most = most
        self._in_flight = 0
        self._halved_at = self._paused_until = float("-inf")
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._queue:
            while (pause := self._paused_until - time.monotonic()) > 0 or self._in_flight >= int(self.limit):
                self._changed.clear()
                await wait_for(self._changed, pause if pause > 0 else None)
            self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._changed.set()

    def increase(self) -> None:
        self.limit = min(self._most, self.limit + self.limit**-0.5)

    def decrease(self, sent_at: float) -> None:
        """React, from inside its slot, to a rate limit on a request sent at that monotonic time."""
        # A burst of refusals is one signal. What is still in flight shows what the server will take.
        if sent_at > self._halved_at:
            self._halved_at = time.monotonic()
            self.limit /= 2
        self.limit = max(1, min(self.limit, self._in_flight))

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def resume(self) -> None:
        self._paused_until = float("-inf")
        self._changed.set()


async def wait_for(event: asyncio.Event, seconds: float | None) -> None:
    """Until the event is set or the time has passed, whichever is first."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
