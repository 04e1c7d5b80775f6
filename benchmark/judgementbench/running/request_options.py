"""Decides which options a model's requests carry: prompt caching where it pays, and none that the model refuses.

Whether a request asks for its system prompt to be cached is no part of its call's identity.
"""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace

from judgementbench.core.records import UNNAMED_SETTING, Call, Cause, Fault, Reply, Request, RequestOption, Stop

MIN_BYTES = 2000
"""About 512 tokens, the least that any model caches. A model that needs more ignores the breakpoint, at no cost."""
MAX_WAIT = 20
"""The seconds after which the first request's prompt is taken to be in the cache, though its reply is still to come."""

_SETTINGS = {
    RequestOption.LOGPROBS: re.compile("logprobs"),
    RequestOption.SCHEMA: re.compile("format|schema"),
    RequestOption.NO_CACHE_WRITES: re.compile("prompt_cache"),
    RequestOption.CACHE_BREAKPOINT: re.compile("cache"),
    RequestOption.LONG_REPLIES: re.compile(r"max_\w*tokens"),
}
CONSEQUENCES = {
    RequestOption.LOGPROBS: "A verdict counts as certain, not by its probability.",
    RequestOption.SCHEMA: "More replies may stay unreadable.",
    RequestOption.NO_CACHE_WRITES: "Input may cost a quarter more.",
    RequestOption.CACHE_BREAKPOINT: "A shared system prompt is paid for in full each time.",
    RequestOption.LONG_REPLIES: "Long replies will be cut off: set max_tokens to the most that it takes.",
}


def cache_key(call: Call) -> int | None:
    """Returns a key that calls with one system prompt share within a process, or None if it is too short to cache."""
    return hash(call.system) if len(call.system.encode()) >= MIN_BYTES else None


class PromptCache:
    """One model's prompt caching in one run. A write costs a quarter more than input, so it pays only if it is read."""

    def __init__(self, due: Counter[int]) -> None:
        """`due` counts the calls to be made, by `cache_key`."""
        self._shared = {key for key, calls in due.items() if calls > 1}
        self._written: dict[int, asyncio.Event] = {}
        self._answered: set[int] = set()
        self._reads = self._rewrites = 0

    @asynccontextmanager
    async def turn_of(self, request: Request) -> AsyncIterator[None]:
        """Waits until the request may go. The first with its prompt goes alone, or all would pay to write it."""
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
        """Returns the request with a breakpoint, if that pays. Call it once the request has its place in flight."""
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


def describe_omission(option: RequestOption) -> str:
    return f"refused a request with {option}, which is now sent without. {CONSEQUENCES[option]}"


def suspected(present: frozenset[RequestOption], rejection: Fault) -> frozenset[RequestOption]:
    """Returns the options that a rejection may be about. One that names a setting of the user's is about none."""
    if rejection.setting in (None, UNNAMED_SETTING):
        return present
    return frozenset(option for option in present if _SETTINGS[option].search(rejection.setting or ""))


class OptionFallback:
    """The trials that find which options a model does not take.

    An option is left out only if the same request is rejected with it and then answered without it.
    """

    def __init__(self, added_by_client: frozenset[RequestOption], warn: Callable[[str], None]) -> None:
        self.refused: frozenset[RequestOption] = frozenset()
        """The options that are left out of every request for the rest of the run."""
        self._added_by_client = added_by_client
        self._warn = warn
        self._accepted: set[RequestOption] = set()
        self._warned_of: set[RequestOption] = set()

    def trials(self, request: Request, fault: Fault) -> Iterator[frozenset[RequestOption]]:
        """Yields the options to leave out in turn, after this fault. A rejected request is not billed."""
        present = request.options(self._added_by_client)
        if fault.cause == Cause.TOO_LARGE:
            suspects = present & {RequestOption.LONG_REPLIES}
        else:
            suspects = suspected(present, fault)
            if suspects and fault.setting in (None, UNNAMED_SETTING):
                yield frozenset()  # It may have been a passing one.
        yield from (frozenset([option]) for option in sorted(suspects))
        if suspects and len(present) > 1:
            yield present

    def note_answered(self, request: Request) -> None:
        self._accepted |= request.options(self._added_by_client)
        # One that the model has taken before was refused only for this request, such as a schema that is too large.
        self.refused |= request.omitted - self._accepted
        for option in sorted(request.omitted - self._warned_of):
            self._warned_of.add(option)
            self._warn(f"refused a request with {option}, and answered the same one without. {CONSEQUENCES[option]}")


class ReplyWarnings:
    """The warnings about a model's replies that its user should have at once. Each is given once."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._has_lacked_logprobs = False

    def check(self, reply: Reply, options: frozenset[RequestOption]) -> None:
        """Warns if a reply lacks what it was asked for. `options` are those that its request was sent with."""
        logprobs = RequestOption.LOGPROBS
        if logprobs in options and not reply.tail and reply.stop == Stop.FINISHED and not self._has_lacked_logprobs:
            self._has_lacked_logprobs = True
            self._warn(f"was asked for {logprobs}, and gave none. {CONSEQUENCES[logprobs]}")
