"""Sends one model's live requests, with their throttle, their only retry policy, and the causes that stop a model."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from judgementbench.core.config import Limits
from judgementbench.core.hooks import Hooks
from judgementbench.core.names import ModelKind
from judgementbench.core.phrases import money
from judgementbench.core.records import Cause, Entry, Fault, Reply, Request, RequestOption, Stop, Usage
from judgementbench.core.results import JSON_INLINE
from judgementbench.providers.prices import Charge, charge_for
from judgementbench.running.budget import Budget, most_usage
from judgementbench.running.estimate import EntryWork
from judgementbench.running.job import Judge
from judgementbench.running.request_options import OptionFallback, PromptCache, ReplyWarnings
from judgementbench.running.served_models import ServedModels
from judgementbench.store.journal_records import Attempt, ModelDetails

MAX_BACKOFF = 60
MAX_RETRY_AFTER = 600
MAX_ABANDONED_IN_A_ROW = 8
MAX_REJECTED_TASKS = 4
MAX_TIMEOUT_RETRIES = 1
"""The retries after a timeout. A reply that was too slow once is likely to be again, and each try may be billed."""

_ROUNDING = 1e-9
_CAP_CANNOT_HOLD = (
    "a request that could cost {held} by its max_tokens and prices was billed {cost}, so no cap can hold for this "
    "model. Correct its prices in judgementbench.toml, or run it without --max-cost."
)
_REJECTIONS = (Cause.REJECTED, Cause.TOO_LARGE)
REMEDIES = {
    Cause.WRONG_KEY: "Check the provider's key in the environment or in .env.",
    Cause.UNKNOWN_MODEL: "Check its name, and that your key has access to it.",
    Cause.QUOTA: "Add credit or wait for the quota to renew, then run again.",
    Cause.REJECTED: "Check its settings in judgementbench.toml.",
    Cause.TOO_LARGE: "No wait would help. Ask the provider for a higher limit, or lower max_tokens or group_size.",
}
_REMEDIES_BY_SETTING = {
    "data_collection": "Every host of this model may keep prompts or train on them. To send your tasks all the same, "
    'set data_collection = "allow" for it in judgementbench.toml.',
    "max_price": "Every host of this model charges more than the price that --max-cost reckons with. Give it higher "
    "prices in judgementbench.toml.",
    "max_tokens": "Set max_tokens for it in judgementbench.toml, to the most that it takes.",
}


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
        """Lowers the limit, from inside its slot, after a rate limit on a request sent at that monotonic time."""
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


class Client(Protocol):
    details: ModelDetails
    options: frozenset[RequestOption]
    """The options that the client adds to every request."""
    max_tokens: int | None
    """The most tokens that a reply can have, if its requests say."""
    is_limit_a_guess: bool
    """Whether a cap has set that limit, for a model that may be able to write more."""
    takes_cache_breakpoints: bool
    """Whether its provider caches a prompt only when asked. Others cache by themselves, or not at all."""

    async def ask(self, request: Request) -> Reply | Fault: ...

    async def close(self) -> None: ...


class Recorder(Protocol):
    """The keeper of what comes of the attempts at one ask."""

    @property
    def called(self) -> Entry:
        """The model that is asked, with the scaffold that asks."""

    async def before_sending(self, *, retry: int, expected: Usage) -> None:
        """Returns once it is on the disk that the request may be billed."""

    def record(
        self, result: Reply | Fault, *, retry: int, seconds: float, expected: Usage, from_another_model: bool
    ) -> Attempt: ...

    async def seal(self) -> None:
        """Returns once all that was recorded is on the disk."""


@dataclass
class ModelTotals:
    """What one model used in this run."""

    model: str
    replies: int = 0
    faults: int = 0
    charge: Charge = field(default_factory=Charge, metadata=JSON_INLINE)
    stopped: str | None = None

    def __add__(self, other: "ModelTotals") -> "ModelTotals":
        replies, faults = self.replies + other.replies, self.faults + other.faults
        return ModelTotals(self.model, replies, faults, self.charge + other.charge, self.stopped or other.stopped)

    @property
    def is_simulated(self) -> bool:
        return ModelKind.of(self.model) is ModelKind.SIMULATED


class ModelQueue:
    def __init__(
        self,
        judge: Judge,
        client: Client,
        *,
        limits: Limits,
        budget: Budget,
        estimates: Sequence[EntryWork],
        served: ServedModels,
        concurrency: int | None,
        hooks: Hooks,
    ) -> None:
        self.client = client
        self.totals = ModelTotals(judge.name)
        self.concurrency = concurrency or judge.about.concurrency or limits.concurrency
        self.open_calls = asyncio.Semaphore(2 * self.concurrency)
        """The places that calls hold from their first request to their last, so that backing off starts no more."""
        self.tried: set[str] = set()
        """The identities of the calls that this run has asked."""
        self.unanswered: set[str] = set()
        """Those of them that got no reply, and that it does not ask again."""
        self._judge = judge
        self._limits = limits
        self._budget = budget
        self._rates = {estimate.called: estimate.rates for estimate in estimates}
        prompts = sum((estimate.system_prompts for estimate in estimates), Counter[int]())
        self._prompt_cache = PromptCache(prompts if client.takes_cache_breakpoints else Counter())
        self._hooks = hooks
        self._warnings = ReplyWarnings(self._warn)
        self._served = served
        self._throttle = Throttle(self.concurrency)
        self._stopped = asyncio.Event()
        self._fallback = OptionFallback(client.options, self._warn)
        self.longest_reply = Usage()
        self._has_timed_out = False
        self._rejected_tasks: set[str] = set()
        self._abandoned_in_a_row = 0

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()

    def stop(self, reason: str) -> None:
        """Stops sending. Requests in flight are paid for, so they are left to finish."""
        self.totals.stopped = self.totals.stopped or reason
        self._stopped.set()
        self._throttle.resume()

    def report_settled(self) -> None:
        self._hooks.call_settled(self._judge.name)

    async def send(self, request: Request, recorder: Recorder) -> bool:
        """Tries a request until there is a reply, within bounds. Returns False if there is none."""
        async with self._prompt_cache.turn_of(request):
            return await self._send_with_retries(request, recorder)

    async def _send_with_retries(self, request: Request, recorder: Recorder) -> bool:
        faults: list[Fault] = []
        trials: Iterator[frozenset[RequestOption]] | None = None
        on_trial = frozenset[RequestOption]()
        while True:
            async with self._throttle.slot():
                sent = self._prompt_cache.for_sending(replace(request, omitted=self._fallback.refused | on_trial))
                result = await self._send_once(sent, recorder, len(faults))
            if not isinstance(result, Fault):
                return result is not None
            faults.append(result)
            if result.cause in _REJECTIONS:
                trials = trials or self._fallback.trials(sent, result)
                if (trial := next(trials, None)) is not None:
                    on_trial = trial
                    continue
            if self._gives_up(faults, request.call.draw.task):
                return False
            backoff = min(MAX_BACKOFF, self._limits.backoff * 2 ** (len(faults) - 1))
            await wait_for(self._stopped, random.uniform(backoff / 2, backoff))

    async def _send_once(self, request: Request, recorder: Recorder, retry: int) -> Reply | Fault | None:
        if self.is_stopped:
            return None
        most = self._most_usage(request)
        held = (self._judge.prices.cost(most) or 0) if most and self._budget.is_capped else 0
        if most and not await self._budget.hold(held):
            longest = max(self.longest_reply.output, self._rates[recorder.called].longest_reply)
            self._stop_and_notify(self._budget.turn_away(self._judge.name, most, self._judge.prices.cost, longest))
            return None
        charge = Charge()
        result: Reply | Fault = Fault(Cause.ABANDONED)
        try:
            if self.is_stopped:
                return None
            await recorder.before_sending(retry=retry, expected=most or self._likely_usage(request, recorder))
            sent_at = time.monotonic()
            try:
                result = await self.client.ask(request)
            finally:
                is_own = isinstance(result, Fault) or self._served.admits(result)
                # Outside a cap, a reply that does not give its usage is known well enough by its length.
                at_most = most if self._budget.is_capped or isinstance(result, Fault) else None
                attempt = recorder.record(
                    result,
                    retry=retry,
                    seconds=time.monotonic() - sent_at,
                    expected=at_most or self._likely_usage(request, recorder),
                    from_another_model=not is_own,
                )
                charge = charge_for(attempt, self._judge.prices)
                self.totals.charge += charge
            if not is_own:
                self._stop_and_notify(self._served.describe_change(self._judge.name))
            if self._budget.is_capped and (charge.cost is None or charge.cost > held + _ROUNDING):
                self._stop_and_notify(_CAP_CANNOT_HOLD.format(cost=money(charge.cost), held=money(held)))
            if isinstance(result, Fault):
                self._note_fault(result, sent_at)
            await recorder.seal()
            if isinstance(result, Reply):
                self._note_reply(request, result)
                if not charge.estimated_requests and charge.usage.output > self.longest_reply.output:
                    self.longest_reply = charge.usage
            return result if is_own else None
        finally:
            if most:
                self._budget.settle(held, held if charge.cost is None else charge.cost)

    def _most_usage(self, request: Request) -> Usage | None:
        """Returns the most a request can use, if a cap or the user set a limit. A provider's own is far too high."""
        limit = self.client.max_tokens if self._budget.is_capped or self._judge.about.max_tokens else None
        return None if limit is None else most_usage(request, limit, self._judge.prices.cost)

    def _likely_usage(self, request: Request, recorder: Recorder) -> Usage:
        """Returns a request's estimate, or the longest reply so far if that is more."""
        return max(self._rates[recorder.called].usage(request.size), self.longest_reply, key=lambda usage: usage.output)

    def _note_reply(self, request: Request, reply: Reply) -> None:
        self._throttle.increase()
        self._prompt_cache.note_reply(request, reply)
        self._abandoned_in_a_row = 0
        self.totals.replies += 1
        if self.client.is_limit_a_guess and reply.stop == Stop.CUT_OFF and self._is_at_the_limit(reply):
            self._stop_and_notify(
                f"a reply was cut off at {self.client.max_tokens:,} tokens, the limit that --max-cost gives a model "
                "whose own is not known. Set a higher max_tokens for it in judgementbench.toml."
            )
        # A prompt that was turned away shows nothing about what the model takes.
        if reply.text or reply.usage:
            self._fallback.note_answered(request)
        # A simulated judge gives no log-probabilities, and is not expected to.
        self._warnings.check(reply, request.options(self.client.options) if self._judge.is_remote else frozenset())

    def _is_at_the_limit(self, reply: Reply) -> bool:
        return reply.usage is None or reply.usage.output >= (self.client.max_tokens or 0)

    def _note_fault(self, fault: Fault, sent_at: float) -> None:
        self.totals.faults += 1
        if fault.cause == Cause.RATE_LIMIT:
            self._throttle.decrease(sent_at)
        if fault.cause == Cause.TIMEOUT and not self._has_timed_out:
            self._has_timed_out = True
            self._warn(
                "timed out, which may be billed all the same. If it needs longer, raise timeout under [run] in "
                f"judgementbench.toml, now {self._limits.timeout:g} s."
            )
        if fault.retry_after and not self.is_stopped:
            self._throttle.pause(fault.retry_after)

    def _gives_up(self, faults: Sequence[Fault], task: str) -> bool:
        """Returns whether to abandon the call, and stops the model too if no other call would fare better."""
        fault = faults[-1]
        if fault.cause == Cause.REJECTED and not self._rejects_everything(fault, task):
            return True
        causes = [earlier.cause for earlier in faults if earlier.cause not in _REJECTIONS]
        if fault.cause in REMEDIES:
            remedy = _REMEDIES_BY_SETTING.get(fault.setting or "", REMEDIES[fault.cause])
            self._stop_and_notify(f"{fault}. {remedy}")
        elif (fault.retry_after or 0) > MAX_RETRY_AFTER:
            self._stop_and_notify(
                f"{fault}, and the provider asks for a wait of {fault.retry_after:.0f} s. Run again then."
            )
        elif len(causes) > self._limits.retries or causes.count(Cause.TIMEOUT) > MAX_TIMEOUT_RETRIES:
            self._abandon(fault)
            return True
        return self.is_stopped

    def _abandon(self, fault: Fault) -> None:
        self._abandoned_in_a_row += 1
        if self._abandoned_in_a_row >= MAX_ABANDONED_IN_A_ROW:
            self._stop_and_notify(
                f"{fault}, with no reply to {MAX_ABANDONED_IN_A_ROW} calls in a row. Run again later."
            )

    def _rejects_everything(self, fault: Fault, task: str) -> bool:
        """Returns whether a rejection bars every task. It may be about only one, as a content filter's is."""
        self._rejected_tasks.add(task)
        is_widespread = len(self._rejected_tasks) >= MAX_REJECTED_TASKS and not self._served.counted
        return not self.totals.replies and (fault.setting is not None or is_widespread)

    def _warn(self, message: str) -> None:
        self._hooks.notify(f"{self._judge.name} {message}")

    def _stop_and_notify(self, reason: str) -> None:
        if not self.is_stopped:
            self._hooks.notify(f"Stopped {self._judge.name}: {reason}")
        self.stop(reason)


async def wait_for(event: asyncio.Event, seconds: float | None) -> None:
    """Waits until the event is set or the time has passed, whichever is first."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
