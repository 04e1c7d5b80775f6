"""What a job's missing calls will take, worked out without a key, a tokenizer or the network."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from judgementbench.core.kinds import ModelKind, Purpose
from judgementbench.core.records import Entry, Request, Size, Task, Usage
from judgementbench.core.result import JSON_AS_TOKENS, JSON_INLINE, NOT_IN_JSON, JsonObject, json_fields
from judgementbench.providers.charges import Rates, credible_usage, is_whole
from judgementbench.providers.prices import total_cost
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.prompt_cache import cache_key
from judgementbench.scaffolds import Replay
from judgementbench.store import Vault
from judgementbench.store.journal import Attempt, Journal, attempts_by


@dataclass(frozen=True)
class EntryEstimate:
    """The calls that one entry lacks. A call that entries share is counted for the first."""

    entry: Entry = field(metadata=JSON_INLINE)
    calls: int
    usage: Usage = field(metadata=JSON_AS_TOKENS)
    cost: float | None
    rates: Rates = field(metadata=NOT_IN_JSON)
    batch: bool = False
    """Whether the cost is at batch prices."""
    served_before: str | None = field(default=None, metadata=NOT_IN_JSON)
    """The model that gave this judge's latest reply."""
    system_prompts: Counter[int] = field(default_factory=Counter, repr=False, metadata=NOT_IN_JSON)
    """How many of the calls have each that is long enough to cache, by `cache_key`."""
    is_billed: bool = field(default=True, metadata=NOT_IN_JSON)
    """False for a simulated judge, whose prices, if it was given any, are invented."""

    @property
    def measured(self) -> bool:
        """Whether the tokens come from earlier replies, and are not assumed."""
        return self.rates.measured

    def as_json(self) -> JsonObject:
        return json_fields(self) | {"measured": self.measured}


def estimate_judge(vault: Vault, job: Job, judge: Judge, tasks: Sequence[Task]) -> Iterator[EntryEstimate]:
    """One estimate per entry. It foresees no re-ask or cache hit, and takes later rounds at their bound."""
    due = {entry: Counter[Size]() for entry in job.entries_of(judge)}
    system_prompts = {entry: Counter[int]() for entry in due}
    if not judge.is_control:
        for task in tasks:
            journal = Journal.open(vault, task.id, judge.model)
            for entry, request, count in _due_calls(job.replays(judge, task, journal), journal, waits=job.wait):
                due[entry][request.size] += count
                if (key := cache_key(request.call)) is not None:
                    system_prompts[entry][key] += count
    history = History(attempts_by(vault, judge.model) if any(due.values()) else ())
    for entry, sizes in due.items():
        estimate = estimate_entry(entry, judge, sizes, history.rates(entry), batch=job.is_batched(judge))
        served_before = history.served[1] if history.served else None
        yield replace(estimate, served_before=served_before, system_prompts=system_prompts[entry])


def estimate_entry(
    entry: Entry, judge: Judge, sizes: Counter[Size], rates: Rates, *, batch: bool = False
) -> EntryEstimate:
    cost_of = judge.prices.batch_cost if batch else judge.prices.cost
    prices = {size: cost_of(rates.usage(size)) for size in sizes}
    usage = sum(map(rates.usage, sizes.elements()), Usage())
    cost = total_cost(prices[size] for size in sizes.elements())
    return EntryEstimate(
        entry, sizes.total(), usage, cost, rates, batch, is_billed=judge.model.kind is not ModelKind.SIMULATED
    )


def _due_calls(
    replays: Mapping[tuple[Entry, int], Replay], journal: Journal, *, waits: bool
) -> Iterator[tuple[Entry, Request, int]]:
    """Each request with the number of calls that it stands for. `replays` are one judge's on one task.

    A pending call is paid for already, and only a run that `waits` for it reaches the rounds that follow.
    """
    counted = set()
    for (entry, _), replay in replays.items():
        asks = replay.advance()
        unsent = [ask for ask in asks if not journal.pending(ask.request.call)]
        for ask in unsent:
            call = ask.request.call
            # What `call.content` is a digest of, which is slower to work out than to compare.
            content = call.system, call.prompt, call.draw, call.logprobs
            if content not in counted:
                counted.add(content)
                yield entry, ask.request, 1
        if replay.later_calls and (unsent or waits):
            yield entry, asks[0].request, replay.later_calls


class History:
    """What a model's earlier replies, on any task, say about its next."""

    def __init__(self, attempts: Iterable[Attempt]) -> None:
        self.served: tuple[datetime, str] | None = None
        self._judging = Counter[str]()
        self._by_scaffold: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for attempt in attempts:
            self._learn(attempt)

    def _learn(self, attempt: Attempt) -> None:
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
        if not totals and entry.purpose not in (Purpose.GENERATION, Purpose.LEARNING):
            totals = self._judging
        if not totals["items"]:
            return Rates()
        return Rates(totals["input"] / totals["bytes"], totals["output"] / totals["items"], measured=True)
