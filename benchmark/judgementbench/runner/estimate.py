"""What a job's missing calls will take, worked out without a key, a tokenizer or the network."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from judgementbench.core.estimates import EntryEstimate, total_cost
from judgementbench.core.kinds import ModelKind, Purpose
from judgementbench.core.records import Entry, Model, Request, Size, Task, Usage
from judgementbench.core.result import NOT_IN_JSON
from judgementbench.providers.charges import Rates, credible_usage, is_whole
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.prompt_cache import cache_key
from judgementbench.runner.served_models import ServedModels
from judgementbench.scaffolds import Replay
from judgementbench.store import Vault
from judgementbench.store.journal import Attempt, Journal, attempts_by


@dataclass(frozen=True, kw_only=True)
class EntryWork(EntryEstimate):
    """An entry's estimate, with what a run needs to order its calls and to hold them to a cap."""

    rates: Rates = field(metadata=NOT_IN_JSON)
    calls_alone: int = field(default=0, metadata=NOT_IN_JSON)
    cost_alone: float = field(default=0.0, metadata=NOT_IN_JSON)
    """With `calls_alone`, what it would take to finish if no other entry were run."""
    served: ServedModels | None = field(default=None, repr=False, metadata=NOT_IN_JSON)
    """Who has answered for its model, if it has calls to make."""
    has_later_rounds: bool = field(default=False, metadata=NOT_IN_JSON)
    system_prompts: Counter[int] = field(default_factory=Counter, repr=False, metadata=NOT_IN_JSON)
    """How many of the calls have each system prompt that is long enough to cache, by `cache_key`."""


def estimate_judge(vault: Vault, job: Job, judge: Judge, tasks: Sequence[Task]) -> Iterator[EntryWork]:
    """One estimate per entry. It foresees no re-ask or cache hit, and takes later rounds at their bound."""
    due = {entry: Counter[Size]() for entry in job.entries_of(judge)}
    alone = {entry: Counter[Size]() for entry in due}
    system_prompts = {entry: Counter[int]() for entry in due}
    in_rounds, newcomer = set[Entry](), None
    if not judge.is_control:
        for task in tasks:
            journal = Journal.open(vault, task.id, judge.model)
            replays = job.replays(judge, task, journal)
            for entry, request, count, is_due in _due_calls(replays, journal, waits=job.wait):
                alone[entry][size := request.size] += count
                if reply := journal.set_aside(request.call):
                    newcomer = reply.served_model
                if is_due:
                    due[entry][size] += count
                    if (key := cache_key(request.call)) is not None:
                        system_prompts[entry][key] += count
            in_rounds.update(entry for (entry, _), replay in replays.items() if replay.later_calls)
    history = History(vault, judge.model, is_wanted=any(due.values()))
    history.served.newcomer = history.served.newcomer or newcomer
    for entry, sizes in due.items():
        estimate_of = partial(estimate_entry, entry, judge, rates=history.rates(entry), batch=job.is_batched(judge))
        estimate = estimate_of(sizes)
        by_itself = estimate if alone[entry] == sizes else estimate_of(alone[entry])
        yield replace(
            estimate,
            calls_alone=by_itself.calls,
            cost_alone=by_itself.cost or 0,
            has_later_rounds=entry in in_rounds,
            served=history.served if estimate.calls else None,
            system_prompts=system_prompts[entry],
        )


def estimate_entry(entry: Entry, judge: Judge, sizes: Counter[Size], rates: Rates, *, batch: bool = False) -> EntryWork:
    cost_of = judge.prices.batch_cost if batch else judge.prices.cost
    prices = {size: cost_of(rates.usage(size)) for size in sizes}
    usage = sum(map(rates.usage, sizes.elements()), Usage())
    cost = total_cost(prices[size] for size in sizes.elements())
    return EntryWork(
        entry,
        sizes.total(),
        usage,
        cost,
        batch,
        rates.measured,
        rates=rates,
        is_billed=judge.model.kind is not ModelKind.SIMULATED,
    )


def _due_calls(
    replays: Mapping[tuple[Entry, int], Replay], journal: Journal, *, waits: bool
) -> Iterator[tuple[Entry, Request, int, bool]]:
    """Each request, with the number of calls that it stands for, and whether this run would make them for it.

    `replays` are one judge's on one task.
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
            yield entry, ask.request, 1, content not in counted
            counted.add(content)
        if replay.later_calls:
            yield entry, asks[0].request, replay.later_calls, bool(unsent or waits)


class History:
    """What a model's earlier replies, on any task, say about its next."""

    def __init__(self, vault: Vault, model: Model, *, is_wanted: bool = True) -> None:
        """Unless it `is_wanted`, no journal is read."""
        self.served = ServedModels.none_yet(vault, model)
        self._longest_reply = 0
        self._judging = Counter[str]()
        self._by_scaffold: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for attempt in attempts_by(vault, model) if is_wanted else ():
            self._learn(attempt)

    def _learn(self, attempt: Attempt) -> None:
        reply, size = attempt.reply, attempt.size
        self.served.learn(attempt)
        if is_whole(usage := credible_usage(attempt), reply) and attempt.ask == 1:
            self._longest_reply = max(self._longest_reply, usage.output)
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
        per_byte, per_item = totals["input"] / totals["bytes"], totals["output"] / totals["items"]
        return Rates(per_byte, per_item, measured=True, longest_reply=self._longest_reply)
