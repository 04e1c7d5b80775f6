"""How many requests one model may have in flight."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress


class Throttle:
    """A first-come gate whose width halves under rate limits and grows back with each reply."""

    def __init__(self, ceiling: int) -> None:
        self.width = float(ceiling)
        self._ceiling = ceiling
        self._in_flight = 0
        self._halved_at = self._paused_until = float("-inf")
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._queue:
            while (pause := self._paused_until - time.monotonic()) > 0 or self._in_flight >= int(self.width):
                self._changed.clear()
                await wait_for(self._changed, pause if pause > 0 else None)
            self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._changed.set()

    def widen(self) -> None:
        self.width = min(self._ceiling, self.width + self.width**-0.5)

    def narrow(self, sent_at: float) -> None:
        """React, from inside its slot, to a rate limit on a request sent at that monotonic time."""
        # A burst of refusals is one signal. What is still in flight shows what the server will take.
        if sent_at > self._halved_at:
            self._halved_at = time.monotonic()
            self.width /= 2
        self.width = max(1, min(self.width, self._in_flight))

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
