"""Prepares and makes calls. Every workflow that spends goes through `PreparedRun`, and so takes the same steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

from judgementbench.core.arguments import Concurrency, Dollars, Efforts, Names, Repeats, SomeNames, checked
from judgementbench.core.config import Config
from judgementbench.core.errors import InputError, WriteError
from judgementbench.core.hooks import Estimate, Hooks, require_consent
from judgementbench.core.phrases import listed
from judgementbench.core.records import CellStatus, Entry, SplitChoice, State
from judgementbench.core.results import NOT_IN_JSON, Result
from judgementbench.core.workspace import Workspace
from judgementbench.providers.prices import Charge
from judgementbench.running.batches import collect_for, tell_of_batching, tell_of_pending
from judgementbench.running.budget import JobCap
from judgementbench.running.connection import ONE_RUN
from judgementbench.running.estimate import Backlog, find_backlog
from judgementbench.running.job import Job
from judgementbench.running.job_choice import judging_job
from judgementbench.running.live_requests import ModelTotals
from judgementbench.running.release_runs import ReleaseRun
from judgementbench.running.run import Run
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.store.batches import CappedJob
from judgementbench.store.journal_records import now
from judgementbench.store.lessons import current_lesson_ids
from judgementbench.store.releases import open_for_running
from judgementbench.store.session import Session, named_release, open_vault
from judgementbench.store.tasks import TASKS
from judgementbench.store.vault import Vault

T = TypeVar("T")

_unsealed_runs: dict[Path, Run] = {}
"""By workspace, a run that holds replies which the disk refused."""


@dataclass(frozen=True)
class RunResult(Result):
    cells: dict[State, int]
    cost: float | None
    estimated_cost: float | None
    """The part of `cost` that is for requests whose usage was not reported."""
    models: Sequence[ModelTotals]
    unfinished: Sequence[CellStatus]
    all_cells: Sequence[CellStatus] = field(repr=False, metadata=NOT_IN_JSON)
    charge: Charge = field(repr=False, metadata=NOT_IN_JSON)
    is_cap_reached: bool = field(default=False, repr=False, metadata=NOT_IN_JSON)

    @classmethod
    def of(
        cls, cells: Sequence[CellStatus], totals: Iterable[ModelTotals], *, is_cap_reached: bool = False
    ) -> RunResult:
        by_model: dict[str, ModelTotals] = {}
        for part in totals:
            by_model[part.model] = by_model[part.model] + part if part.model in by_model else part
        states, charge = (
            Counter(cell.state for cell in cells),
            sum((each.charge for each in by_model.values()), Charge()),
        )
        return cls(
            cells={state: states[state] for state in State},
            cost=charge.cost,
            estimated_cost=charge.estimated_cost,
            models=list(by_model.values()),
            unfinished=[cell for cell in cells if cell.state != State.DONE],
            all_cells=cells,
            charge=charge,
            is_cap_reached=is_cap_reached,
        )


class PreparedRun(Generic[T]):
    """Work that needs calls, checked but not begun. It is refused if its tasks, a scaffold or a setting changes."""

    def __init__(
        self,
        session: Session,
        vault: Vault,
        jobs: Sequence[Job],
        result: Callable[[RunResult], T],
        *,
        stale: Callable[[], Sequence[CellStatus]] = tuple,
        before_calls: Callable[[], object] = lambda: None,
        skipped: Sequence[CellStatus] = (),
    ) -> None:
        """`stale` gives the cells that `result` will make stale. `before_calls` runs once the user has agreed.

        `skipped` are cells that were asked for, but that no job is to make.
        """
        self._skipped = skipped
        self._hooks = session.hooks
        self._vault = vault
        self._jobs = jobs
        self._result = result
        self._stale = stale
        self._before_calls = before_calls
        self._task_files = {TASKS.path(vault, task.id) for job in jobs for task in job.tasks}
        self._cap: CappedJob | None = None
        self._confirm: Callable[[Estimate], bool | None] = session.hooks.confirm_calls
        self._prepared_from = self._sources(vault.live.workspace)
        for job in jobs:
            tell_of_unmet_needs(job, session.hooks)
            _tell_of_grades(job, session.hooks)

    def __repr__(self) -> str:
        return "<PreparedRun: call .estimate() or .run()>"

    def only(
        self,
        job: Job,
        *,
        cap: CappedJob | None,
        confirm: Callable[[Estimate], bool | None],
        before_calls: Callable[[], object],
    ) -> PreparedRun[T]:
        """Returns one job of this work, for a workflow that runs it piece by piece, under one `cap` and one consent."""
        piece = copy(self)
        piece._jobs, piece._cap, piece._confirm, piece._before_calls = [job], cap, confirm, before_calls
        return piece

    @checked
    def estimate(self, *, max_cost: Dollars | None = None, retry_failed: bool = False) -> Estimate:
        """Returns what `run` would take, worked out with no key or network. `max_cost` only checks for prices."""
        self.check(max_cost)
        tell_of_pending(self._vault, self._jobs, self._hooks)
        if stale := self._stale():
            self._hooks.notify(
                f"This would make cells stale, and running them again is not counted here: {len(stale):,}."
            )
        return Estimate.of([entry for backlog in self._backlogs(retry_failed) for entry in backlog.estimates])

    @checked
    def run(
        self, *, max_cost: Dollars | None = None, concurrency: Concurrency | None = None, retry_failed: bool = False
    ) -> T:
        """Makes the missing calls, sealing each reply as it arrives. It blocks, and works inside an event loop."""
        hooks, root = self._hooks, self._vault.workspace.root.resolve()
        with ExitStack() as locks:
            with ONE_RUN:
                _seal_the_rest(root, hooks)
                self.check(max_cost)
                started, collected = now(), collect_for(self._vault, self._jobs, hooks)
                backlogs = self._backlogs(retry_failed)
                cap = JobCap(self._vault, backlogs, started, locks)
                budget = cap.budget_of(self._cap) if self._cap else cap.budget(max_cost, hooks.notify)
                run = Run(self._vault, backlogs, hooks, budget=budget, concurrency=concurrency, collected=collected)
            estimate = Estimate.of(run.estimates)
            if stale := self._stale():
                require_consent(hooks.confirm_stale(stale))
            if estimate.calls:
                require_consent(self._confirm(estimate))
            self._before_calls()
            if self._jobs:
                cap.begin()
                _finish(run, estimate, root, hooks)
                cap.end(run.cells, budget)
        return self._result(RunResult.of([*run.cells, *self._skipped], run.totals, is_cap_reached=budget.is_reached))

    def check(self, max_cost: float | None) -> None:
        """Raises InputError if the work is out of date, or if a cap lacks a price."""
        if self._sources(Workspace.at(self._vault.workspace.root)) != self._prepared_from:
            raise InputError(
                "A task, a scaffold, a lesson or a setting has changed since this run was prepared. Prepare it again."
            )
        if max_cost is not None:
            for job in self._jobs:
                job.require_prices()

    def _backlogs(self, retry_failed: bool) -> list[Backlog]:
        return [
            find_backlog(self._vault, replace(job, retry_failed=retry_failed or job.retry_failed)) for job in self._jobs
        ]

    def _sources(self, workspace: Workspace) -> object:
        """Returns all that decides which calls are made, and who may be sent them."""
        sealed_tasks = {path: path.read_bytes() for path in self._task_files if path.exists()}
        lessons = current_lesson_ids(self._vault)
        return workspace.config.model_dump(), ScaffoldLibrary(workspace).file_contents(), sealed_tasks, lessons


@checked
def prepare_run(
    session: Session,
    /,
    models: SomeNames | None = None,
    scaffolds: SomeNames | None = None,
    *,
    efforts: Efforts = (),
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    repeats: Repeats | None = None,
    release: str | None = None,
    batch: bool = False,
    wait: bool = False,
) -> PreparedRun[RunResult]:
    """Prepares the calls that these models, under these scaffolds, still lack.

    If there is a suite, `models`, `scaffolds` and `repeats` each default to its own. A model may be given with its
    scaffold, as `MODEL@SCAFFOLD`. Each of `efforts` makes a model of its own, such as `MODEL+high`. With `release`, the
    tasks, scaffolds and suite are that release's, and the entries are added to it.

    With `batch`, calls go to the providers' batch services, and the run ends with them pending, unless it is to `wait`.
    A later run collects them.
    """
    require_batch_to_wait(batch=batch, wait=wait)
    vault = open_vault(session)
    if release is not None:
        vault = open_for_running(vault, named_release(vault, release))
    job, skipped = judging_job(session, vault, models, scaffolds, tasks, split, repeats, efforts)
    job = replace(job, batch=batch, wait=wait)
    if batch:
        tell_of_batching(job, session.hooks)
    if vault.release is None:
        if earlier := list(filter(ScaffoldLibrary.of(vault).is_earlier, job.scaffolds)):
            session.hooks.notify(
                f"An earlier version is a draft, and is shown only where it is named: {listed(earlier)}."
            )
        tell_of_drafts(vault.workspace.config, job.entries, session.hooks)
        return PreparedRun(session, vault, [job], lambda result: result, skipped=skipped)

    adding = ReleaseRun(session, vault, vault.release, job, split)
    return PreparedRun(session, vault, adding.jobs, adding.keep, skipped=[*skipped, *adding.held])


def require_batch_to_wait(*, batch: bool, wait: bool) -> None:
    if wait and not batch:
        raise InputError("--wait is for batches. Add --batch, or leave it out.")


def tell_of_drafts(config: Config, entries: Iterable[Entry], hooks: Hooks) -> None:
    drafts = [entry for entry in entries if not config.includes(entry)]
    by_stages = {entry: models for entry in drafts if (models := config.draft_stages(entry))}
    if outside := [entry for entry in drafts if entry not in by_stages]:
        hooks.notify(f"Outside the suite, and so drafts: {listed(outside)}.")
    for entry, models in by_stages.items():
        hooks.notify(f"{entry} is a draft, as the suite has no entry of {listed(models)}, which its stages use.")


def tell_of_unmet_needs(job: Job, hooks: Hooks) -> None:
    for sentence in job.unmet_needs:
        hooks.notify(f"Warning: {sentence}")


def _tell_of_grades(job: Job, hooks: Hooks) -> None:
    providers = sorted({judge.model.provider for judge in job.showing_grades.judges if judge.is_called_from_here})
    if providers:
        hooks.notify(f"{job.calls_showing_grades} reveal dev tasks' grades to {listed(providers)}.")


def _finish(run: Run, estimate: Estimate, root: Path, hooks: Hooks) -> None:
    with ONE_RUN:
        # Another thread may have run while the user was being asked.
        _seal_the_rest(root, hooks)
        _unsealed_runs[root] = run
        try:
            with hooks.running(estimate):
                run.finish()
        finally:
            _seal_the_rest(root, hooks)
    if run.error:
        raise run.error
    if run.is_interrupted:
        hooks.interrupted()


def _seal_the_rest(root: Path, hooks: Hooks) -> None:
    """Seals what the workspace's last run still holds in memory, for as long as the hooks ask for another try."""
    while run := _unsealed_runs.get(root):
        try:
            run.seal_the_rest()
            del _unsealed_runs[root]
        except WriteError as error:
            if not run.unsealed:
                raise
            hooks.sealing_failed(error, run.unsealed)
