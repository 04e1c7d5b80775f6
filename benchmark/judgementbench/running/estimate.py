"""Works out which tasks each judge has finished and what the rest will take, with no key, tokenizer or network."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from judgementbench.core.hooks import EntryEstimate, total_cost
from judgementbench.core.names import ModelKind
from judgementbench.core.records import CellStatus, Entry, Model, Request, Size, State, Task, Usage
from judgementbench.core.results import NOT_IN_JSON
from judgementbench.providers.prices import Rates, credible_usage, is_whole
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.cells import Cell
from judgementbench.running.job import Job, Judge
from judgementbench.running.request_options import cache_key
from judgementbench.running.served_models import ServedModels
from judgementbench.scaffolds.replay import Replay
from judgementbench.store.journal import Journal, attempts_by
from judgementbench.store.journal_records import Attempt
from judgementbench.store.vault import Vault


@dataclass(frozen=True, kw_only=True)
class EntryWork(EntryEstimate):
    """An entry's estimate, with what a run needs to order its calls and to hold them to a cap."""

    rates: Rates = field(metadata=NOT_IN_JSON)
    calls_alone: int = field(default=0, metadata=NOT_IN_JSON)
    cost_alone: float = field(default=0.0, metadata=NOT_IN_JSON)
    """With `calls_alone`, what it would take to finish if no other entry were run."""
    served: ServedModels | None = field(default=None, repr=False, metadata=NOT_IN_JSON)
    """The names that its model has replied under, if it has calls to make."""
    has_later_rounds: bool = field(default=False, metadata=NOT_IN_JSON)
    system_prompts: Counter[int] = field(default_factory=Counter, repr=False, metadata=NOT_IN_JSON)
    """How many of the calls have each system prompt that is long enough to cache, by `cache_key`."""


@dataclass(frozen=True)
class Backlog:
    """Where a job stands before it is run."""

    job: Job
    finished: Sequence[CellStatus]
    """The cells of the tasks that their judge has finished."""
    open_tasks: Mapping[str, Sequence[Task]]
    """The tasks that are not finished, by the judge's name."""
    estimates: Sequence[EntryWork]


def find_backlog(vault: Vault, job: Job) -> Backlog:
    """Returns a job's backlog. The cache says which tasks are finished, so only the others' journals are read."""
    known = _known_cells(vault, job)
    finished: list[CellStatus] = []
    open_tasks = defaultdict(list)
    estimates: list[EntryWork] = []
    for judge in job.judges:
        wanted = [(entry, repeat) for entry in job.entries_of(judge) for repeat in range(1, job.repeats + 1)]
        for task in job.tasks:
            statuses = [known[key] for entry, repeat in wanted if (key := (entry, task.id, repeat)) in known]
            if len(statuses) == len(wanted):
                finished += statuses
            else:
                open_tasks[judge.name].append(task)
        estimates += estimate_judge(vault, job, judge, open_tasks[judge.name])
    return Backlog(job, finished, open_tasks, estimates)


def _known_cells(vault: Vault, job: Job) -> dict[tuple[Entry, str, int], CellStatus]:
    """Returns the cells for which a run would not make a call, record a request or compact a journal."""
    known = {}
    if not any(entry.is_side_job for entry in job.entries):
        for task, summaries in CellReader(vault).summaries(job.tasks, [judge.model for judge in job.judges]):
            for cell in (cell for summary in summaries if summary.is_compact for cell in summary.cells):
                if _is_finished(cell, job):
                    known[cell.entry, task.id, cell.repeat] = cell.status(task)
    return known


def _is_finished(cell: Cell, job: Job) -> bool:
    would_be_retried = job.retry_failed and cell.cause is not None
    return cell.is_request_current and cell.state in (State.DONE, State.FAILED) and not would_be_retried


def estimate_judge(vault: Vault, job: Job, judge: Judge, tasks: Sequence[Task]) -> Iterator[EntryWork]:
    """Yields an estimate for each entry. It foresees no re-ask or cache hit, and takes later rounds at their bound."""
    due = {entry: Counter[Size]() for entry in job.entries_of(judge)}
    alone = {entry: Counter[Size]() for entry in due}
    system_prompts = {entry: Counter[int]() for entry in due}
    in_rounds, newcomer = set[Entry](), None
    writers: set[Entry] = set()
    if not judge.is_control:
        for task in tasks:
            journal = Journal.open(vault, task.id, judge.model)
            replays = job.replays(judge, task, journal)
            for entry, request, count, is_due in _due_calls(replays, journal, waits=job.wait):
                alone[entry][size := request.size] += count
                if request.call.wanted:
                    writers.add(entry)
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
        rates = history.rates(entry, writes=entry in writers)
        estimate_of = partial(estimate_entry, entry, judge, rates=rates, batch=job.is_batched(judge))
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
    """Yields each request, with the number of calls that it stands for, and whether this run would make them for it.

    `replays` are one judge's on one task. A pending call is paid for already, and only a run that `waits` for it
    reaches the rounds that follow.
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
            self._judging.update(used if not attempt.entry.is_side_job else {})

    def rates(self, entry: Entry, *, writes: bool = False) -> Rates:
        """Returns an entry's own rates, or else those of the model's other judging, unless it `writes` new text."""
        totals = self._by_scaffold[entry.scaffold]
        if not totals and not writes:
            totals = self._judging
        if not totals["items"]:
            return Rates()
        per_byte, per_item = totals["input"] / totals["bytes"], totals["output"] / totals["items"]
        return Rates(per_byte, per_item, measured=True, longest_reply=self._longest_reply)
