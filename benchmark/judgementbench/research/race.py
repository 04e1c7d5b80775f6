"""The workflow of `jb run --race`, which finds the best of some entries without running them all on every task.

Each round is an ordinary run, of the entries that are left on some more dev tasks. Gold only decides who goes on.
"""

import shlex
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import product

import numpy as np

from judgementbench.core.arguments import Concurrency, Dollars, Efforts, Names, Repeats, SomeNames, checked
from judgementbench.core.errors import InputError
from judgementbench.core.hashing import digest, shuffled
from judgementbench.core.hooks import Estimate, total_cost
from judgementbench.core.phrases import counted, listed, money
from judgementbench.core.records import Entry, State, Task
from judgementbench.core.results import JSON_AS_TEXT, JSON_INLINE, NOT_IN_JSON, Result
from judgementbench.running.batches import tell_of_batching
from judgementbench.running.budget import most_for_one_call, spending
from judgementbench.running.estimate import EntryWork, find_backlog
from judgementbench.running.job import Job
from judgementbench.running.job_choice import judging_job
from judgementbench.running.prepared_run import PreparedRun, RunResult, require_batch_to_wait
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scoring.captions import with_interval
from judgementbench.scoring.graded_task import GoldVector
from judgementbench.scoring.results import load_results
from judgementbench.stats.halving import FINALISTS, MIN_TASKS, best_first, going_on, round_sizes
from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.stats.metrics import Array
from judgementbench.store.batches import CappedJob, CellKey
from judgementbench.store.gold_log import load_gold
from judgementbench.store.journal_records import now
from judgementbench.store.keys import has_holdout
from judgementbench.store.races import Race, load_races, save_race
from judgementbench.store.session import Session, open_vault
from judgementbench.store.tasks import Selection
from judgementbench.store.vault import Vault


@dataclass(frozen=True)
class RacedEntry:
    entry: Entry = field(metadata=JSON_AS_TEXT)
    tasks: int
    """How many tasks its last round had."""
    score: float | None
    """Its mean on those that it has. Scores from different rounds are on different tasks."""
    failed: int
    """On how many of them it has no score."""
    dropped_in: int | None
    """The round that dropped it, from 1. None for a finalist."""

    @classmethod
    def of(cls, entry: Entry, scores: Array, dropped_in: int | None) -> "RacedEntry":
        known = scores[~np.isnan(scores)]
        return cls(
            entry, len(scores), float(known.mean()) if known.size else None, len(scores) - len(known), dropped_in
        )

    @property
    def outcome(self) -> str:
        failures = f"; failed on {counted(self.failed, 'task')}" if self.failed else ""
        return ("finalist" if self.dropped_in is None else f"dropped in round {self.dropped_in}") + failures


@dataclass(frozen=True)
class RaceResult(Result):
    winner: Entry | None = field(metadata=JSON_AS_TEXT)
    """None until the race has ended."""
    entries: Sequence[RacedEntry]
    """The finalists, best first, and then those dropped, latest first."""
    rounds: Sequence[int]
    """How many tasks each round had, counting the earlier rounds'."""
    lead: Interval | None
    """The winner's score less the other finalist's, on the tasks that both have."""
    calls_saved: int
    cost_saved: float | None
    """With `calls_saved`, the estimate for running every entry on the tasks that it lacks."""
    confirm: str | None
    """The command that sets the finalists against each other on the holdout, if there is one."""
    summary: Sequence[str] = field(metadata=NOT_IN_JSON)
    run: RunResult = field(repr=False, metadata=JSON_INLINE)
    """What this command did."""


@dataclass(frozen=True)
class _Progress:
    """A race after some of its rounds."""

    left: Sequence[Entry]
    rounds: tuple[int, ...] = ()
    out: Sequence[RacedEntry] = ()
    lead: Interval | None = None

    @property
    def tasks_done(self) -> int:
        return self.rounds[-1] if self.rounds else 0


class PreparedRace:
    """A race, checked but not begun. It is used as a `PreparedRun` is, and `max_cost` is for all of it."""

    def __init__(self, session: Session, vault: Vault, job: Job) -> None:
        """The job's tasks are in the order that they are taken."""
        self._session = session
        self._vault = vault
        self._job = job
        self._whole = PreparedRun(session, vault, [job], lambda result: result)
        self._work = cache(self._find_work)
        self._is_confirmed = False

    def __repr__(self) -> str:
        return "<PreparedRace: call .estimate() or .run()>"

    @checked
    def estimate(self, *, max_cost: Dollars | None = None, retry_failed: bool = False) -> Estimate:
        """Returns what the rest of the race would take, if the dearest entries go on from each round."""
        race, progress = self._resumed(max_cost, retry_failed), _Progress(list(self._job.entries))
        for size in race.rounds[:-1]:
            progress = self._decided(progress, size)
        plan = self._plan(race, progress)
        self._tell_of_plan(progress, plan)
        return self._estimate(progress, plan)

    @checked
    def run(
        self, *, max_cost: Dollars | None = None, concurrency: Concurrency | None = None, retry_failed: bool = False
    ) -> RaceResult:
        """Runs round after round, until there is a winner, or some cell is missing or pending. Repeat it to go on."""
        race, progress = self._resumed(max_cost, retry_failed), _Progress(list(self._job.entries))
        self._is_confirmed = False
        runs: list[RunResult] = []
        while progress.left:
            plan = self._plan(race, progress)
            race = self._with_round(race, progress, plan[0])
            prepared = self._whole.only(
                self._round(progress.left, 0, plan[0]),
                cap=self._cap(race),
                confirm=partial(self._confirm, progress, plan),
                before_calls=partial(save_race, self._vault, race),
            )
            runs.append(prepared.run(concurrency=concurrency, retry_failed=retry_failed))
            self._work.cache_clear()
            if (size := self._tasks_finished(runs[-1], progress, plan[0])) is None:
                break
            race = self._with_round(race, progress, size)
            progress = self._decided(progress, size)
        if not progress.left:
            save_race(self._vault, replace(race, is_finished=True))
        return self._result(progress, _all_rounds(runs, has_ended=not progress.left))

    def _resumed(self, max_cost: float | None, retry_failed: bool) -> Race:
        """Returns this race as it stands, or as it takes over from the one before."""
        self._job = replace(self._job, retry_failed=retry_failed)
        self._work.cache_clear()
        race = _continuing(_new_race(self._vault, self._job, max_cost), load_races(self._vault).values())
        if max_cost is None and race.max_cost is not None:
            self._session.hooks.notify(f"This race keeps its cap of {money(race.max_cost)}. --max-cost changes it.")
        self._whole.check(race.max_cost)
        return race

    def _with_round(self, race: Race, progress: _Progress, size: int) -> Race:
        """Returns the race with a round begun. Its later rounds stand only if it has come this far as before."""
        rounds, dropped = (*progress.rounds, size), {row.entry for row in progress.out}
        if race.rounds[: len(rounds)] == rounds and dropped <= set(race.dropped):
            return race
        return replace(race, rounds=rounds, dropped=tuple(sorted(dropped)), is_finished=False)

    def _cap(self, race: Race) -> CappedJob | None:
        if race.max_cost is None:
            return None
        cells = product(race.payers, race.tasks, range(1, self._job.repeats + 1))
        since = tuple((CellKey(*payer, task, repeat), race.started) for payer, task, repeat in cells)
        return CappedJob(race.id, race.max_cost, since, frozenset(), self._job.shows_grades)

    def _plan(self, race: Race, progress: _Progress) -> list[int]:
        """Returns the sizes of the rounds that are left: any that were begun, then the longest that fit the cap."""
        begun, tasks = list(race.rounds[len(progress.rounds) :]), len(self._job.tasks)
        least = (begun or [progress.tasks_done])[-1]

        def plan_for(last: int) -> list[int]:
            later = round_sizes(len(self._job.entries), last)[len(progress.rounds) + len(begun) :]
            return [*begun, *(max(least, size) for size in later)]

        if (cap := self._cap(race)) is None or plan_for(tasks) == begun:
            return plan_for(tasks)
        spent, batches = spending(self._vault, cap)
        committed = spent + sum(batches.values())

        def needed(last: int) -> float:
            estimate = self._estimate(progress, plan_for(last))
            return committed + (estimate.cost or 0) + self._reserve if estimate.calls else 0

        lasts = range(max(least, min(MIN_TASKS, tasks)), tasks + 1)
        fitting = len(lasts) if needed(tasks) <= cap.max_cost else bisect_right(lasts, cap.max_cost, key=needed)
        if not fitting and not least:
            raise InputError(
                f"Even a race on {counted(lasts[0], 'task')} may need {money(needed(lasts[0]))}, of which "
                f"{money(self._reserve)} is room for the most that one call can cost. Nothing was sent. Raise "
                "--max-cost, or name fewer entries. If a model has no replies yet, one `--task` may lower its estimate."
            )
        return plan_for(lasts[max(fitting, 1) - 1])

    @cached_property
    def _reserve(self) -> float:
        """The money that must be left for a race's last call, as a cap reserves the most that each can cost."""
        return most_for_one_call(self._vault, self._job, self._work(frozenset(self._job.entries), 0, None))

    def _round(self, entries: Sequence[Entry] | frozenset[Entry], start: int, stop: int | None) -> Job:
        return replace(self._job.only(entries), tasks=self._job.tasks[start:stop])

    def _find_work(self, entries: frozenset[Entry], start: int, stop: int | None) -> Sequence[EntryWork]:
        return find_backlog(self._vault, self._round(entries, start, stop)).estimates

    def _estimate(self, progress: _Progress, plan: Sequence[int]) -> Estimate:
        dearness = dict.fromkeys(progress.left, (0.0, 0))
        for work in self._work(frozenset(progress.left), 0, None):
            cost, tokens = dearness[work.entry]
            dearness[work.entry] = cost + work.cost_alone, tokens + work.usage.input
        left, start = sorted(dearness, key=dearness.__getitem__, reverse=True), progress.tasks_done
        shares: list[EntryWork] = []
        for stop in plan:
            shares += self._work(frozenset(left), start, stop)
            left, start = left[: going_on(len(left))], stop
        return Estimate.of(shares)

    def _tell_of_plan(self, progress: _Progress, plan: Sequence[int]) -> None:
        left, rounds = len(progress.left), []
        for size in plan:
            rounds.append(f"{left} on {counted(size, 'task')}")
            left = going_on(left)
        cut = (
            f" The cap leaves out the other {counted(rest, 'task')}."
            if (rest := len(self._job.tasks) - plan[-1])
            else ""
        )
        replanned = ", and each round plans again with the money that is left" if cut else ""
        self._session.hooks.notify(
            f"Entries in each round: {', then '.join(rounds)}.{cut} The estimate has the dearest go on{replanned}."
        )

    def _confirm(self, progress: _Progress, plan: Sequence[int], _: Estimate) -> bool | None:
        """Asks for consent once, for all the rounds that are left."""
        if self._is_confirmed:
            self._session.hooks.notify(
                f"Round {len(progress.rounds) + 1}: {len(progress.left)} entries on {plan[0]} tasks."
            )
            return True
        self._is_confirmed = True
        self._work.cache_clear()
        self._tell_of_plan(progress, plan)
        return self._session.hooks.confirm_calls(self._estimate(progress, plan))

    def _tasks_finished(self, run: RunResult, progress: _Progress, size: int) -> int | None:
        """Returns how many tasks to decide a round on, or None if it must wait.

        A round that the cap cut short is decided on the first tasks, as far as every entry has them.
        """
        open_cells = [cell for cell in run.unfinished if cell.state != State.FAILED]
        if not open_cells:
            return size
        if not run.is_cap_reached or any(cell.state == State.PENDING for cell in open_cells):
            return None
        lacking = {cell.task for cell in open_cells}
        shared = next(place for place, task in enumerate(self._job.tasks) if task.id in lacking)
        return shared if shared >= max(MIN_TASKS, progress.tasks_done) else None

    def _decided(self, progress: _Progress, size: int) -> _Progress:
        """Returns the race after a round that has all its replies.

        An entry that was dropped, but has all of the last round's tasks from earlier runs, is back in that round.
        """
        rounds, is_final = (*progress.rounds, size), len(progress.left) == FINALISTS
        selection = Selection(tuple(task.id for task in self._job.tasks[:size]))
        versions = set(filter(ScaffoldLibrary.of(self._vault).is_earlier, self._job.scaffolds))
        results = load_results(
            self._vault, selection, purpose="race", include=self._job.entries.__contains__, versions=versions
        )
        back = [row.entry for row in progress.out if is_final and not np.isnan(results.cells([row.entry])).any()]
        left = [*progress.left, *back]
        if np.isnan(cells := results.cells(left)).all():
            raise InputError("No entry in the race has a score, so none can be dropped. See `jb status`.")
        order, kept = best_first(cells), 0 if is_final else going_on(len(left))
        out = [RacedEntry.of(left[row], cells[row], None if is_final else len(rounds)) for row in order[kept:]]
        out += (row for row in progress.out if row.entry not in back)
        return _Progress([left[row] for row in order[:kept]], rounds, out, _lead(cells[order]) if is_final else None)

    def _result(self, progress: _Progress, run: RunResult) -> RaceResult:
        if progress.left:
            waiting = (
                f"Round {len(progress.rounds) + 1} of the race is not finished. Repeat the command to go on, less any "
                "entry that cannot finish."
            )
            return RaceResult(None, progress.out, progress.rounds, None, 0, 0.0, None, [waiting], run)
        winner, runner_up = (row.entry for row in progress.out[:FINALISTS])
        rest = find_backlog(self._vault, replace(self._job, retry_failed=False)).estimates
        calls, cost = sum(work.calls for work in rest), total_cost(work.cost for work in rest)
        confirm = _confirming_command(winner, runner_up) if has_holdout(self._vault.workspace.root) else None
        saved = f", or about {money(cost)}" if cost else ""
        lead = _describe_lead(progress.lead, *progress.out[:FINALISTS])
        summary = [
            f"{winner} wins, on {counted(progress.tasks_done, 'task')}. {lead}",
            f"Saved against running every entry on every task: {counted(calls, 'call')}{saved}.",
            "Having been picked flatters the winner's score. "
            + (
                f"Confirm it on the holdout:\n{confirm}"
                if confirm
                else "There is no holdout, so confirm it on new tasks."
            ),
        ]
        if rest_of_tasks := len(self._job.tasks) - progress.tasks_done:
            summary.insert(
                1, f"The cap left out {counted(rest_of_tasks, 'task')}. A higher --max-cost goes on to them."
            )
        return RaceResult(winner, progress.out, progress.rounds, progress.lead, calls, cost, confirm, summary, run)


def _new_race(vault: Vault, job: Job, max_cost: float | None) -> Race:
    library = ScaffoldLibrary.of(vault)
    entries = [
        (str(each), job.judge(each.model).model.fingerprint, library.fingerprint(each.scaffold)) for each in job.entries
    ]
    race_id = digest(entries, [(task.id, task.fingerprint) for task in job.tasks], job.repeats)[:12]
    payers = {(judge.model.fingerprint, entry.scaffold) for entry in job.entries for judge in job.judges_of(entry)}
    return Race(
        race_id, tuple(job.entries), tuple(task.id for task in job.tasks), max_cost, tuple(sorted(payers)), now()
    )


def _continuing(new: Race, stored: Iterable[Race]) -> Race:
    """Returns a race as it goes on from the latest of the same entries, or from an unfinished one that shares any.

    A cap stays until another is given. What was spent counts, unless that race ended and something has changed since.
    """
    related = [
        race
        for race in stored
        if race.entries == new.entries or (not race.is_finished and {*race.entries} & {*new.entries})
    ]
    if not related:
        return new
    earlier = related[-1]
    new = replace(new, max_cost=earlier.max_cost if new.max_cost is None else new.max_cost)
    if (new.id, new.max_cost) == (earlier.id, earlier.max_cost):
        return earlier
    if earlier.is_finished and new.id != earlier.id:
        return new
    return replace(new, payers=tuple(sorted({*new.payers, *earlier.payers})), started=earlier.started)


def _all_rounds(runs: Sequence[RunResult], *, has_ended: bool) -> RunResult:
    """Adds up the rounds' runs. In a race that has ended, the cells that its cap cut off are no longer wanted."""
    cells = {cell.key: cell for run in runs for cell in run.all_cells}
    wanted = [cell for cell in cells.values() if not has_ended or cell.state != State.MISSING]
    return RunResult.of(wanted, (totals for run in runs for totals in run.models))


def _lead(finalists: Array) -> Interval | None:
    gaps = finalists[0] - finalists[1]
    return None if np.isnan(gaps).all() else mean_interval(gaps[~np.isnan(gaps)])


def _describe_lead(lead: Interval | None, winner: RacedEntry, runner_up: RacedEntry) -> str:
    if runner_up.failed > winner.failed:
        return f"{runner_up.entry} comes after it for having failed on more tasks, whatever its score on the rest."
    if lead is None or lead.low is None:
        return f"It shares too few tasks with {runner_up.entry} to test the gap."
    gap = with_interval(lead, 3)
    return f"Its lead over {runner_up.entry}, {gap}, {'excludes 0' if lead.sign else 'is too close to call'}."


def _confirming_command(winner: Entry, runner_up: Entry) -> str:
    run = ["jb", "run", "--model", str(winner), "--model", str(runner_up), "--split", "holdout"]
    return f"{shlex.join(run)} && {shlex.join(['jb', 'compare', str(winner), str(runner_up), '--split', 'holdout'])}"


@checked
def prepare_race(
    session: Session,
    /,
    models: SomeNames | None = None,
    scaffolds: SomeNames | None = None,
    *,
    efforts: Efforts = (),
    tasks: Names | None = None,
    repeats: Repeats | None = None,
    batch: bool = False,
    wait: bool = False,
) -> PreparedRace:
    """Prepares to find the best of the entries that `prepare_run` would run, controls aside, by sequential halving.

    It takes the dev tasks that have gold, and that every entry can judge.
    """
    require_batch_to_wait(batch=batch, wait=wait)
    vault = open_vault(session)
    vault.require(["gold"], "run a race, which drops entries by their scores")
    job, _ = judging_job(session, vault, models, scaffolds, tasks, "dev", repeats, efforts)
    entries = {entry: job.entries[entry] for entry in sorted(job.entries) if not entry.is_control}
    if len(entries) < FINALISTS:
        raise InputError("A race needs two entries or more, apart from controls. Repeat --model or --scaffold.")
    job = replace(job, entries=entries, batch=batch, wait=wait).only(entries)
    job = replace(job, tasks=_tasks_to_race(session, vault, job))
    offline = job.only({entry for entry in entries if any(judge.is_offline for judge in job.judges_of(entry))})
    if lacking := {work.entry for work in find_backlog(vault, offline).estimates if work.calls_alone}:
        names = listed(sorted(lacking))
        raise InputError(f"A race cannot call an offline model. Finish these first, or leave them out: {names}.")
    if batch:
        tell_of_batching(job, session.hooks)
    return PreparedRace(session, vault, job)


def _tasks_to_race(session: Session, vault: Vault, job: Job) -> tuple[Task, ...]:
    """Returns the tasks that can decide a race, in a random order that is the same for every race."""
    graded = [task for task in job.tasks if not GoldVector.of(task, load_gold(vault, task.id)).problem]
    usable = {task.id: task for task in graded if not any(each.unmet_need(task) for each in job.distinct_scaffolds)}
    if len(usable) < MIN_TASKS:
        needs = (
            f"A race needs {MIN_TASKS} dev tasks that have gold and that every entry can judge, and has {len(usable)}."
        )
        raise InputError(" ".join([needs, *job.unmet_needs]))
    if left_out := [task.id for task in job.tasks if task.id not in usable]:
        session.hooks.notify(f"Left out of the race, for want of gold or of what a scaffold needs: {listed(left_out)}.")
    return tuple(usable[task] for task in shuffled(usable, "race"))
