"""Works out which cells of a job are finished and what the rest will take, with no key, tokenizer or network."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from judgementbench.core.hooks import EntryEstimate, total_cost
from judgementbench.core.names import ModelKind
from judgementbench.core.records import CellStatus, Entry, Model, Request, Size, StagePart, State, Task, Usage
from judgementbench.core.results import NOT_IN_JSON
from judgementbench.providers.prices import Rates, credible_usage, is_whole
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.cell_replay import CellReplay, TaskJournals
from judgementbench.running.cells import Cell
from judgementbench.running.job import Job, Judge, calling_parts
from judgementbench.running.request_options import cache_key
from judgementbench.running.served_models import ServedModels
from judgementbench.store.journal import attempts_by
from judgementbench.store.journal_records import Attempt
from judgementbench.store.vault import Vault


@dataclass(frozen=True, kw_only=True)
class EntryWork(EntryEstimate):
    """The estimate for an entry or a compound's part, with what a run needs to order its calls and keep to a cap."""

    judge: str = field(metadata=NOT_IN_JSON)
    """The name that the run knows the called model by."""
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
    open_tasks: Mapping[Entry, Sequence[Task]]
    """The tasks that each entry has not finished."""
    estimates: Sequence[EntryWork]

    def tasks_of(self, entries: Iterable[Entry]) -> list[Task]:
        """Returns the tasks that any of these entries has not finished."""
        unfinished = {task.id for entry in entries for task in self.open_tasks[entry]}
        return [task for task in self.job.tasks if task.id in unfinished]


def find_backlog(vault: Vault, job: Job) -> Backlog:
    """Returns a job's backlog. The cache says which tasks are finished, so only the others' journals are read."""
    known = _known_cells(vault, job)
    finished: list[CellStatus] = []
    open_tasks: dict[Entry, list[Task]] = {entry: [] for entry in job.entries}
    due = _DueCalls(job)
    for task in job.tasks:
        unfinished = set()
        for entry in job.entries:
            statuses = [known.get((entry, task.id, repeat)) for repeat in range(1, job.repeats + 1)]
            if all(statuses):
                finished += filter(None, statuses)
            else:
                open_tasks[entry].append(task)
                if not entry.is_control:
                    unfinished.add(entry)
        due.count(job.only(unfinished).replays(task, TaskJournals(vault, task.id)))
    return Backlog(job, finished, open_tasks, list(due.estimates(vault)))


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


@dataclass
class _Tally:
    """The calls of an entry, or of one part of it."""

    due: Counter[Size] = field(default_factory=Counter)
    alone: Counter[Size] = field(default_factory=Counter)
    """The calls that it would make if no other entry were run, and if none were pending."""
    system_prompts: Counter[int] = field(default_factory=Counter)
    writes: bool = False

    def add(self, request: Request, *, is_due: bool, times: int = 1) -> None:
        self.alone[size := request.size] += times
        self.writes |= bool(request.call.wanted)
        if is_due:
            self.due[size] += times
            if (key := cache_key(request.call)) is not None:
                self.system_prompts[key] += times


class _DueCalls:
    """A count of a job's calls, with later rounds at their bound. It foresees no re-ask, cache hit or tie at a cut."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._tallies: dict[tuple[Entry, StagePart | None], _Tally] = {
            (entry, part): _Tally()
            for entry, scaffold in job.entries.items()
            for part in calling_parts(entry, scaffold) or (None,)
        }
        self._in_rounds: set[Entry] = set()
        self._newcomers: dict[str, str | None] = {}
        """By judge, the name in a reply to a due call that another model gave."""

    def count(self, replays: Iterable[CellReplay]) -> None:
        """Counts the calls of some cells of one task.

        A pending call is paid for already, and only a run that waits for it reaches the rounds that follow.
        """
        counted = set()
        for replay in replays:
            requests = (ask.request for ask in replay.advance())
            unsent = [request for request in requests if not replay.journal_of(request.call).pending(request.call)]
            for request in unsent:
                call = request.call
                judge = self._job.judge(replay.model_of(call)).name
                # What the call's identity is a digest of, which is slower to work out than to compare.
                identity = judge, call.system, call.prompt, call.draw, call.logprobs
                self._tallies[replay.entry, call.part].add(request, is_due=identity not in counted)
                counted.add(identity)
                if reply := replay.journal_of(call).set_aside(call):
                    self._newcomers[judge] = reply.served_model
            for call, times in Counter(replay.later_calls()).items():
                self._in_rounds.add(replay.entry)
                is_due = bool(unsent or self._job.wait)
                self._tallies[replay.entry, call.part].add(Request(call, (call.prompt,)), is_due=is_due, times=times)

    def estimates(self, vault: Vault) -> Iterator[EntryWork]:
        job = self._job
        called = {job.judge(entry.at(part).model).name for (entry, part), tally in self._tallies.items() if tally.due}
        histories = {judge.name: History(vault, judge.model, is_wanted=judge.name in called) for judge in job.judges}
        for name, history in histories.items():
            history.served.newcomer = history.served.newcomer or self._newcomers.get(name)
        for (entry, part), tally in self._tallies.items():
            judge = job.judge(entry.at(part).model)
            history = histories[judge.name]
            rates = history.rates(entry.at(part), writes=tally.writes)
            estimate_of = partial(estimate_entry, entry, judge, rates=rates, batch=job.is_batched(judge))
            estimate = estimate_of(tally.due)
            by_itself = estimate if tally.alone == tally.due else estimate_of(tally.alone)
            yield replace(
                estimate,
                part=part,
                calls_alone=by_itself.calls,
                cost_alone=by_itself.cost or 0,
                has_later_rounds=entry in self._in_rounds,
                served=history.served if estimate.calls else None,
                system_prompts=tally.system_prompts,
            )


def estimate_entry(entry: Entry, judge: Judge, sizes: Counter[Size], rates: Rates, *, batch: bool = False) -> EntryWork:
    cost_of = judge.prices.batch_cost if batch else judge.prices.cost
    usages = {size: rates.usage(size) for size in sizes}
    if limit := judge.about.max_tokens:
        usages = {size: replace(each, output=min(each.output, limit)) for size, each in usages.items()}
    prices = {size: cost_of(each) for size, each in usages.items()}
    usage = sum(map(usages.__getitem__, sizes.elements()), Usage())
    cost = total_cost(prices[size] for size in sizes.elements())
    return EntryWork(
        entry,
        sizes.total(),
        usage,
        cost,
        batch,
        rates.measured,
        judge=judge.name,
        rates=rates,
        is_billed=judge.model.kind is not ModelKind.SIMULATED,
    )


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
            self._by_scaffold[attempt.entry.at(attempt.part).scaffold].update(used)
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
