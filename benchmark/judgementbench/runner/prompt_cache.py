"""Which requests ask the provider to cache their system prompt. It is no part of a call's identity."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from judgementbench.core.records import Call, Reply, Request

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
        self._answered: set[int] = set()
        self._reads = self._rewrites = 0

    @asynccontextmanager
    async def turn_of(self, request: Request) -> AsyncIterator[None]:
        """Entered when the request may go. The first with its prompt goes alone, or all would pay to write it."""
        if (key := self._key_of(request)) is None:
            yield
            return
        if key in self._written:
            await self._written[key].wait()
        written = self._written.setdefault(key, asyncio.Event())
        try:
            yield
        finally:
            written.set()

    def for_sending(self, request: Request) -> Request:
        """With a breakpoint, if that pays. It is called once the request has its place among those in flight."""
        if (key := self._key_of(request)) is None:
            return request
        if not self._written[key].is_set():
            asyncio.get_running_loop().call_later(MAX_WAIT, self._written[key].set)
        return replace(request, cache_system=True)

    def note_reply(self, request: Request, reply: Reply) -> None:
        """Stops caching if prompts are mostly written again, as when they expire between slow replies."""
        if (key := self._key_of(request)) is None or reply.usage is None:
            return
        self._reads += reply.usage.cached > 0
        self._rewrites += reply.usage.cache_write > 0 and key in self._answered
        self._answered.add(key)
        if self._rewrites > self._reads + 1:
            self._shared.clear()

    def _key_of(self, request: Request) -> int | None:
        key = cache_key(request.call) if self._shared else None
        return key if key in self._shared else None
