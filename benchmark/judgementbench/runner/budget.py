"""The cap on what a run, or a batched job, may spend."""

import asyncio
import math
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import replace

from judgementbench.core.phrases import money
from judgementbench.core.records import Request, Usage
from judgementbench.core.workspace import CONFIG_FILE

CostOf = Callable[[Usage], float | None]


def most_usage(request: Request, max_tokens: int, cost_of: CostOf) -> Usage:
    """The dearest that a request can be billed as. A write to a cache costs more than plain input, or less."""
    plain = Usage(input=request.most_input, output=max_tokens)
    return max(plain, replace(plain, cache_write=plain.input), key=lambda usage: cost_of(usage) or 0)


class Budget:
    """A request is sent only if the most that it can cost still fits, beside the most that those under way can."""

    def __init__(self, cap: float | None, spent: float = 0, batches: Mapping[str, float] | None = None) -> None:
        """`spent` and `batches` are what earlier commands of a batched job have spent, and have set aside by batch."""
        self.waiting_models: set[str] = set()
        """Those whose batches this run still follows. One that ends makes room for others."""
        self.is_reached = False
        """Whether a model was stopped, or held back, for want of money."""
        self._cap = math.inf if cap is None else cap
        self._is_for_a_job = batches is not None
        self._spent = spent
        self._batches = dict(batches or {})
        self._holds: list[float] = []
        self._settled = asyncio.Event()

    @property
    def is_capped(self) -> bool:
        return self._cap < math.inf

    @property
    def left(self) -> float:
        """Before the live requests that are in flight."""
        return self._cap - self._spent - sum(self._batches.values())

    def commit(self, batch_id: str, most: float) -> bool:
        """Set money aside for a batched request, until its batch is collected. False if it does not fit."""
        if fits := self._fits(most):
            self._batches[batch_id] = self._batches.get(batch_id, 0) + most
        return fits

    def settle_batch(self, batch_id: str, cost: float) -> None:
        """Count what a batch really cost, if money was set aside for it."""
        if self._batches.pop(batch_id, None) is not None:
            self._spent += cost

    async def hold(self, most: float) -> bool:
        """Set money aside for a live request, waiting while others are in the way. False if it can never fit."""
        while not self._fits(most):
            if most > self.left:
                return False
            self._settled.clear()
            await self._settled.wait()
        self._holds.append(most)
        return True

    def settle(self, most: float, cost: float) -> None:
        self._holds.remove(most)
        self._spent += cost
        self._settled.set()

    def turn_away(self, model: str, most: Usage, cost_of: CostOf, longest_reply: int) -> str:
        """Notes that the cap is reached, and says what cap or token limit would let a request through."""
        self.is_reached = True
        cost, left = cost_of(most) or 0, max(self.left, 0)
        if self._batches and cost <= self._cap - self._spent:
            return (
                "the rest of --max-cost is set aside for the most that pending batches can cost. "
                "Repeat the command when they have ended, and what they did not use goes to the other calls."
            )
        reason = (
            f"its next call can cost up to {money(cost)}, with max_tokens at {most.output:,}, and {money(left)} of "
            "--max-cost is left."
        )
        # A later run starts from nothing, unless it continues a job.
        room = left if self._is_for_a_job else self._cap
        if cost <= room:
            return f"{reason} Run again to go on, under a new cap."
        needed = math.ceil(100 * (cost + (self._cap - self.left if self._is_for_a_job else 0))) / 100
        scope = " for the whole job" if self._is_for_a_job else ""
        # With room to spare, or only the next call would fit. No limit is offered that would cut replies off.
        fitting = bisect_right(
            range(1, most.output), room / 2, key=lambda limit: cost_of(replace(most, output=limit)) or 0
        )
        shorter = (
            f', or set max_tokens = {fitting} under [models."{model}"] in {CONFIG_FILE}'
            if fitting > longest_reply
            else ""
        )
        return f"{reason} To go on, allow at least --max-cost {needed:.2f}{scope}{shorter}."

    def _fits(self, most: float) -> bool:
        return most == 0 or most + sum(self._holds) <= self.left
