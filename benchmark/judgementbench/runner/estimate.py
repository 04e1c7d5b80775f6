"""What a job's missing calls will take, worked out without a key, a tokenizer or the network."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from judgementbench.core.kinds import Purpose
from judgementbench.core.records import Entry, Size, Usage
from judgementbench.providers.charges import Rates, credible_usage, is_whole
from judgementbench.providers.prices import total_cost
from judgementbench.runner.job import Job, Judge
from judgementbench.store import Vault
from judgementbench.store.journal import Attempt, Journal, attempts_by


@dataclass(frozen=True)
class CostEstimate:
    """The calls that one entry lacks. A call that entries share is counted for the first."""

    entry: Entry
    calls: int
    usage: Usage
    cost: float | None
    rates: Rates
    served_before: str | None
    """The model that gave this judge's latest reply."""


def estimate(vault: Vault, job: Job) -> list[CostEstimate]:
    """One estimate per entry. It foresees no re-ask, and takes a scaffold's later rounds at their bound."""
    return [each for judge in job.judges for each in _estimate_judge(vault, job, judge)]


def _estimate_judge(vault: Vault, job: Job, judge: Judge) -> Iterator[CostEstimate]:
    due = _due(vault, job, judge)
    past = _Past()
    for attempt in attempts_by(vault, judge.model) if any(due.values()) else ():
        past.learn(attempt)
    for entry, sizes in due.items():
        rates = past.rates(entry)
        prices = {size: judge.prices.cost(rates.usage(size)) for size in sizes}
        usage = sum(map(rates.usage, sizes.elements()), Usage())
        cost = total_cost(prices[size] for size in sizes.elements())
        yield CostEstimate(entry, sizes.total(), usage, cost, rates, past.served[1] if past.served else None)


def _due(vault: Vault, job: Job, judge: Judge) -> dict[Entry, Counter[Size]]:
    due = {entry: Counter[Size]() for entry in job.entries if entry.model in judge.names}
    for task in () if judge.is_control else job.tasks:
        firsts: dict[str, tuple[Entry, Size]] = {}
        for (entry, _), replay in job.replays(judge, task, Journal.open(vault, task.id, judge.model)).items():
            asks = replay.advance()
            for ask in asks:
                firsts.setdefault(ask.request.call.identity(judge.model), (entry, ask.request.size))
            if replay.later_calls:
                due[entry][asks[0].request.size] += replay.later_calls
        for entry, size in firsts.values():
            due[entry][size] += 1
    return due


class _Past:
    """What a model's earlier replies, on any task, say about its next."""

    def __init__(self) -> None:
        self.served: tuple[datetime, str] | None = None
        self._judging = Counter[str]()
        self._by_scaffold: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def learn(self, attempt: Attempt) -> None:
        reply, size = attempt.reply, attempt.size
        if reply and reply.served_model and (self.served is None or attempt.time > self.served[0]):
            self.served = attempt.time, reply.served_model
        if is_whole(usage := credible_usage(attempt), reply) and attempt.ask == 1:
            used = {"bytes": size.bytes, "items": size.items, "input": usage.input, "output": usage.output}
            self._by_scaffold[attempt.entry.scaffold].update(used)
            self._judging.update(used if attempt.entry.purpose is Purpose.JUDGING else {})

    def rates(self, entry: Entry) -> Rates:
        """One way of judging says something of another, but nothing of writing answers."""
        totals = self._by_scaffold[entry.scaffold]
        if not totals and entry.purpose is not Purpose.GENERATION:
            totals = self._judging
        if not totals["items"]:
            return Rates()
        return Rates(totals["input"] / totals["bytes"], totals["output"] / totals["items"], measured=True)
