"""The line to one model: the run's only retry policy, and the causes that stop a model."""

import asyncio
import random
import time
from dataclasses import dataclass, field, replace
from typing import Protocol

from judgementbench.config import Limits
from judgementbench.journal import Facts
from judgementbench.phrases import money
from judgementbench.providers.prices import total_cost
from judgementbench.records import Cause, Fault, Reply, Request, Usage
from judgementbench.runner.budget import Budget
from judgementbench.runner.estimate import Rates
from judgementbench.runner.job import Judge
from judgementbench.runner.throttle import Throttle, wait_for

MAX_BACKOFF = 60
MAX_RETRY_AFTER = 600
MAX_ABANDONED_IN_A_ROW = 8
MAX_REJECTED_TASKS = 4

_REMEDIES = {
    Cause.WRONG_KEY: "Check the provider's key in the environment or in .env.",
    Cause.UNKNOWN_MODEL: "Check its name, and that your key has access to it.",
    Cause.QUOTA: "Add credit or wait for the quota to renew, then run again.",
    Cause.REJECTED: "Check its settings in judgementbench.toml.",
}


class Client(Protocol):
    facts: Facts

    async def ask(self, request: Request) -> Reply | Fault: ...

    async def close(self) -> None: ...


class Clerk(Protocol):
    """Keeps the record of one ask."""

    async def sending(self) -> None: ...

    def note(self, result: Reply | Fault, *, retry: int, seconds: float) -> None: ...

    async def seal(self) -> None: ...


class Watcher:
    """Told what happens during a run. This one ignores it."""

    def call_settled(self, model: str) -> None:
        """A call needs no more asking."""

    def warn(self, message: str) -> None:
        """Something that the user should know now."""


@dataclass
class Tally:
    """What one model used in this run."""

    model: str
    replies: int = 0
    faults: int = 0
    usage: Usage = field(default_factory=Usage)
    cost: float | None = 0.0
    stopped: str | None = None


class Line:
    def __init__(
        self,
        judge: Judge,
        client: Client,
        *,
        limits: Limits,
        budget: Budget,
        rates: Rates,
        served_before: str | None,
        watcher: Watcher,
    ) -> None:
        self.client = client
        self.tally = Tally(judge.name)
        self.under_way = asyncio.Semaphore(2 * judge.concurrency)
        """Held by a call from its first request to its last, so that backing off starts no more."""
        self._judge = judge
        self._limits = limits
        self._budget = budget
        self._rates = rates
        self._watcher = watcher
        self._served = {served_before} if served_before else set()
        self._throttle = Throttle(judge.concurrency)
        self._stopped = asyncio.Event()
        self._refused_extras: set[str] = set()
        self._rejected_tasks: set[str] = set()
        self._abandoned_in_a_row = 0

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()

    def stop(self, reason: str) -> None:
        """Send nothing more. Requests in flight are paid for, so they are left to finish."""
        self.tally.stopped = self.tally.stopped or reason
        self._stopped.set()
        self._throttle.resume()

    async def send(self, request: Request, clerk: Clerk) -> bool:
        """Try until there is a reply, within bounds. False if there is none."""
        retry = 0
        while True:
            request = replace(
                request,
                enforce_schema=request.enforce_schema and "schema" not in self._refused_extras,
                logprobs=request.logprobs and "logprobs" not in self._refused_extras,
            )
            result = await self._send_once(request, clerk, retry)
            if not isinstance(result, Fault):
                return result is not None
            if extra := self._extra_to_blame(request, result):
                self._refused_extras.add(extra)
            elif self._gives_up(result, retry, request.call.draw.task):
                return False
            else:
                backoff = min(MAX_BACKOFF, self._limits.backoff * 2**retry)
                await wait_for(self._stopped, random.uniform(backoff / 2, backoff))
            retry += 1

    async def _send_once(self, request: Request, clerk: Clerk, retry: int) -> Reply | Fault | None:
        async with self._throttle.slot():
            if self.is_stopped:
                return None
            estimate = self._judge.tariff.cost(self._rates.usage(request.size)) or 0
            if not await self._budget.hold(self._judge.name, estimate):
                self._halt(f"its next call, at {money(estimate)} or more, could pass --max-cost. To go on, allow more.")
                return None
            charge = None
            try:
                if self.is_stopped:
                    return None
                await clerk.sending()
                sent_at = time.monotonic()
                result: Reply | Fault = Fault(Cause.ABANDONED)
                try:
                    result = await self.client.ask(request)
                finally:
                    clerk.note(result, retry=retry, seconds=time.monotonic() - sent_at)
                if isinstance(result, Fault):
                    self._note_fault(result, sent_at)
                # The provider may finish, and bill, a request that was given up for taking too long.
                charge = None if isinstance(result, Fault) and result.cause != Cause.TIMEOUT else estimate
                await clerk.seal()
                if isinstance(result, Reply) and (cost := self._note_reply(result)) is not None:
                    charge = cost
                return result
            finally:
                self._budget.settle(self._judge.name, estimate, charge)

    def _note_reply(self, reply: Reply) -> float | None:
        self._throttle.widen()
        self._abandoned_in_a_row = 0
        cost = self._judge.tariff.cost_of(reply)
        self.tally.replies += 1
        self.tally.usage += reply.usage or Usage()
        self.tally.cost = total_cost([self.tally.cost, cost])
        if reply.served_model and reply.served_model not in self._served:
            if self._served:
                self._watcher.warn(
                    f"{self._judge.name} is now answered by {reply.served_model}, and was answered by "
                    f"{', '.join(sorted(self._served))} before. Its scores will mix them."
                )
            self._served.add(reply.served_model)
        return cost

    def _note_fault(self, fault: Fault, sent_at: float) -> None:
        self.tally.faults += 1
        if fault.cause == Cause.RATE_LIMIT:
            self._throttle.narrow(sent_at)
        if fault.retry_after and not self.is_stopped:
            self._throttle.pause(fault.retry_after)

    def _extra_to_blame(self, request: Request, fault: Fault) -> str | None:
        """What to leave out of later requests, as a call can do without it and the provider may not offer it."""
        if fault.cause != Cause.REJECTED:
            return None
        # Once the model has answered, a rejection that does not name them is about something else.
        is_suspect = not self.tally.replies or "logprobs" in (fault.setting or "") or "logprobs" in self._refused_extras
        if request.logprobs and is_suspect:
            if "logprobs" not in self._refused_extras:
                self._watcher.warn(f"{self._judge.name} refused a request for log-probabilities. Asking without them.")
            return "logprobs"
        return "schema" if request.enforce_schema else None

    def _gives_up(self, fault: Fault, retry: int, task: str) -> bool:
        """Whether to abandon the call, stopping the model too if no other call would fare better."""
        if fault.cause == Cause.REJECTED and not self._rejects_everything(fault, task):
            return True
        if fault.cause in _REMEDIES:
            self._halt(f"{fault}. {_REMEDIES[fault.cause]}")
        elif (fault.retry_after or 0) > MAX_RETRY_AFTER:
            self._halt(f"{fault}, and the provider asks for a wait of {fault.retry_after:.0f} s. Run again then.")
        elif retry >= self._limits.retries:
            self._abandoned_in_a_row += 1
            if self._abandoned_in_a_row >= MAX_ABANDONED_IN_A_ROW:
                self._halt(f"{fault}, with no reply to {MAX_ABANDONED_IN_A_ROW} calls in a row. Run again later.")
            return True
        return self.is_stopped

    def _rejects_everything(self, fault: Fault, task: str) -> bool:
        """A rejection may be about one task, as a content filter's is, and must not bar the others."""
        self._rejected_tasks.add(task)
        is_widespread = len(self._rejected_tasks) >= MAX_REJECTED_TASKS and not self._served
        return not self.tally.replies and (fault.setting is not None or is_widespread)

    def _halt(self, reason: str) -> None:
        if not self.is_stopped:
            self._watcher.warn(f"Stopped {self._judge.name}: {reason}")
        self.stop(reason)
