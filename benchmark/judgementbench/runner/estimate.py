"""What a job's missing calls will take, worked out without a key, a tokenizer or the network."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from judgementbench.journal import Logbook
from judgementbench.records import Entry, Request, Usage
from judgementbench.runner.job import Job, Judge
from judgementbench.scaffolds import Outcome
from judgementbench.vault import Vault

BYTES_PER_TOKEN = 4
ASSUMED_OUTPUT_PER_ITEM = 150


@dataclass(frozen=True)
class Rates:
    """The tokens that a request draws, for its size."""

    input_per_byte: float = 1 / BYTES_PER_TOKEN
    output_per_item: float = ASSUMED_OUTPUT_PER_ITEM
    measured: bool = False

    def usage(self, size: Size) -> Usage:
        return Usage(input=round(size.bytes * self.input_per_byte), output=round(size.items * self.output_per_item))


@dataclass(frozen=True)
class Size:
    bytes: int
    items: int

    @classmethod
    def of(cls, request: Request) -> Size:
        return cls(sum(len(turn.encode()) for turn in request.turns), len(request.call.shown))


@dataclass(frozen=True)
class Estimate:
    """The calls that one entry lacks. A call that entries share is counted for the first."""

    entry: Entry
    calls: int
    usage: Usage
    cost: float | None
    rates: Rates
    served_before: str | None
    """The model that gave this judge's latest reply."""


def estimate(vault: Vault, job: Job) -> list[Estimate]:
    """One estimate per entry. It foresees neither re-asks nor the later rounds of a scaffold."""
    return [each for judge in job.judges for each in _estimate_judge(vault, job, judge)]


def _estimate_judge(vault: Vault, job: Job, judge: Judge) -> Iterable[Estimate]:
    due: dict[Entry, Counter[Size]] = {entry: Counter() for entry in job.entries if entry.model in judge.names}
    past: defaultdict[Entry, Counter[str]] = defaultdict(Counter)
    served = []
    for task in () if judge.is_control else job.tasks:
        logbook = Logbook.open(vault, task.id, judge.model)
        answered = [(each.time, each.reply.served_model) for each in logbook.attempts if each.reply]
        served += [pair for pair in answered if pair[1]][-1:]
        counted = set()
        for (entry, _), replay in job.replays(judge, task, logbook).items():
            for ask in replay.advance():
                if (identity := ask.request.call.identity(judge.model)) not in counted:
                    counted.add(identity)
                    due[entry][Size.of(ask.request)] += 1
            for outcome in replay.history:
                past[entry].update(_measures(outcome))
    for entry, sizes in due.items():
        rates = _rates(past[entry] or sum(past.values(), Counter()))
        costs = [judge.tariff.cost(rates.usage(size)) for size in sizes]
        yield Estimate(
            entry,
            sizes.total(),
            sum(map(rates.usage, sizes.elements()), Usage()),
            None if None in costs else sum((cost or 0) * n for cost, n in zip(costs, sizes.values(), strict=True)),
            rates,
            max(served)[1] if served else None,
        )


def _measures(outcome: Outcome) -> dict[str, int]:
    call, usage = outcome.call, outcome.reply.usage
    if usage is None:
        return {}
    return {
        "bytes": len(call.prompt.encode()),
        "items": len(call.shown),
        "in": usage.input,
        "out": usage.output,
    }


def _rates(totals: Counter[str]) -> Rates:
    if not totals["items"]:
        return Rates()
    return Rates(totals["in"] / totals["bytes"], totals["out"] / totals["items"], measured=True)
