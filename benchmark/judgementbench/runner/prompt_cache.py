"""Which requests ask the provider to cache their system prompt. It is no part of a call's identity."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from judgementbench.core.records import Call, Request
from judgementbench.runner.throttle import wait_for

MIN_BYTES = 2000
"""About 512 tokens, the least that any model caches. A model that needs more ignores the breakpoint, at no cost."""
MAX_WAIT = 20
"""The seconds after which the first request's prompt is taken to be in the cache, though its reply is still to come."""


def cache_key(call: Call) -> int | None:
    """Equal, within one process, for calls with the same system prompt. None if that is too short to cache."""
    return hash(call.system) if len(call.system.encode()) >= MIN_BYTES else None


class PromptCache:
    """For one model in one run. A write costs a quarter more than plain input, and so pays only if it is read."""

    def __init__(self, due: Counter[int]) -> None:
        """`due` counts the calls to be made, by `cache_key`."""
        self._shared = {key for key, calls in due.items() if calls > 1}
        self._written: dict[int, asyncio.Event] = {}

    @asynccontextmanager
    async def turn_of(self, request: Request) -> AsyncIterator[Request]:
        """The request, to be sent now. The first with its prompt goes alone, or all would pay to write it."""
        key = cache_key(request.call) if self._shared else None
        if key is None or key not in self._shared:
            yield request
            return
        if written := self._written.get(key):
            await wait_for(written, MAX_WAIT)
        written = self._written.setdefault(key, asyncio.Event())
        try:
            yield replace(request, cache_system=True)
        finally:
            written.set()
