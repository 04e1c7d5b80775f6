"""Lists and cancels batches, and gives a run what it needs of them: notices before spending, and ended batches."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from judgementbench.core.arguments import SomeNames, checked
from judgementbench.core.errors import InputError, JudgementBenchError, suggestion
from judgementbench.core.hooks import Hooks
from judgementbench.core.phrases import counted, listed
from judgementbench.core.records import Task
from judgementbench.core.results import Result
from judgementbench.running.connection import ONE_RUN
from judgementbench.running.deferred import BatchTally, abandon_requests
from judgementbench.running.job import Job
from judgementbench.scaffolds.rounds import ANY_MODEL, Round, Scaffold, resume
from judgementbench.store.batches import Batch, Stage, load_batches, open_batches
from judgementbench.store.journal import may_open_journal
from judgementbench.store.session import Session, open_vault
from judgementbench.store.vault import Vault

if TYPE_CHECKING:
    from judgementbench.running.batch_collection import BatchManager, Progress

BatchState = Literal["unconfirmed", "running", "cancelling", "ended", "unknown", "collected", "closed"]

_STATES: Mapping[Stage, BatchState] = {
    Stage.PLANNED: "unconfirmed",
    Stage.SUBMITTING: "unconfirmed",
    Stage.COLLECTED: "collected",
    Stage.CLOSED: "closed",
}


@dataclass(frozen=True)
class ListedBatch:
    id: str
    provider_id: str | None
    model: str
    scaffolds: Sequence[str]
    state: BatchState
    requests: int
    answered: int | None
    """The requests answered so far, if the provider says."""
    estimate: float | None
    submitted: datetime
    by: str
    problem: str | None


@dataclass(frozen=True)
class Batches(Result):
    batches: Sequence[ListedBatch]


def batch_list(session: Session, /) -> Batches:
    """Returns the batches that are not yet collected and deleted, with how far they are. It changes nothing."""
    vault = open_vault(session)
    batches, progress = open_batches(vault), {}
    if submitted := [batch for batch in batches if batch.stage == Stage.SUBMITTED]:
        with ONE_RUN:
            progress = {found.batch.id: found for found in _manager(vault, session.hooks).progress_of(submitted)}
    return Batches([_listed(batch, progress.get(batch.id)) for batch in batches])


@checked
def batch_cancel(session: Session, /, ids: SomeNames, *, abandon: bool = False) -> Batches:
    """Stops these batches, and collects the replies that they already have. Repeat it for any that is still running.

    `abandon` gives up whatever cannot be collected, so that those calls can be asked, and paid for, again.
    """
    vault = open_vault(session)
    vault.require(["tasks"], "cancel a batch")
    known = {name: batch for batch in load_batches(vault) for name in (batch.id, batch.remote_id) if name}
    for name in ids:
        # A batch whose record is lost can still be abandoned.
        if name not in known and not (abandon and re.fullmatch("[0-9a-f]{12}", name)):
            raise InputError(f'There is no batch "{name}".{suggestion(name, known)} See `jb batch list`.')
        if name in known and not all(may_open_journal(vault, task) for task in known[name].tasks):
            vault.require(["holdout"], f"cancel batch {name}")
    chosen = list(dict.fromkeys(known[name].id if name in known else name for name in ids))
    manager = _manager(vault, session.hooks)
    with ONE_RUN:
        found = manager.cancel([known[batch_id] for batch_id in chosen if batch_id in known])
        if abandon:
            found = [manager.abandon(progress.batch) if progress.problem else progress for progress in found]
    for batch_id in chosen:
        if batch_id not in known:
            abandon_requests(vault, batch_id, session.hooks.notify)
    if failed := [progress for progress in found if progress.problem and progress.batch.is_pending]:
        problems = (f"Batch {progress.batch.id} was not cancelled: {progress.problem}" for progress in failed)
        raise JudgementBenchError("\n".join(problems))
    return Batches([_listed(progress.batch, progress) for progress in found])


def _listed(batch: Batch, progress: Progress | None) -> ListedBatch:
    state: BatchState = "unknown"
    if batch.stage in _STATES:
        state = _STATES[batch.stage]
    elif progress and not progress.problem:
        state = "cancelling" if batch.was_cancelled else "running"
        if progress.has_ended:
            state = "ended"
    return ListedBatch(
        id=batch.id,
        provider_id=batch.remote_id,
        model=batch.name,
        scaffolds=batch.scaffolds,
        state=state,
        requests=batch.requests,
        answered=progress.succeeded if progress else None,
        estimate=batch.estimate,
        submitted=batch.created,
        by=batch.by,
        problem=progress.problem if progress else None,
    )


def tell_of_batching(job: Job, hooks: Hooks) -> None:
    called = [judge for judge in job.judges if judge.is_called_from_here]
    if lacking := [judge.name for judge in called if not judge.has_batch_service]:
        hooks.notify(
            f"Warning: only openai/, anthropic/ and google/ models have a batch service, so --batch will not call "
            f"{listed(lacking)}. Any estimate for them is for a run without it."
        )
    in_rounds = [each.name for each in job.distinct_scaffolds if any(_has_rounds(each, task) for task in job.tasks)]
    if in_rounds and len(lacking) < len(called):
        hooks.notify(
            f"Asking in several rounds: {listed(in_rounds)}. Each round is a batch of its own, which may take a day. "
            "A critique has 2, a compound at least one for each stage, and a tournament about 16."
        )


def _has_rounds(scaffold: Scaffold, task: Task) -> bool:
    first = resume(scaffold.rounds(task, 1, ANY_MODEL))
    return isinstance(first, Round) and bool(first.later_calls())


def tell_of_pending(vault: Vault, jobs: Sequence[Job], hooks: Hooks) -> None:
    models = [judge.model for job in jobs for judge in job.judges]
    if requests := sum(batch.requests for batch in open_batches(vault) if batch.is_pending and batch.model in models):
        hooks.notify(f"Pending in batches, and not in this estimate: {counted(requests, 'request')}.")


def collect_for(vault: Vault, jobs: Sequence[Job], hooks: Hooks) -> dict[str, BatchTally]:
    """Collects the ended batches of the jobs' models, and returns what they held, by the model's fingerprint.

    A batched run collects every model's, so that none is left behind when a model is retired or its settings change.
    """
    models = [judge.model for job in jobs for judge in job.judges]
    batches = [batch for batch in open_batches(vault) if batch.model in models or any(job.batch for job in jobs)]
    if not batches:
        return {}
    manager = _manager(vault, hooks)
    models_by_name = {name: judge.model for job in jobs for judge in job.judges for name in judge.names}
    for progress in manager.collect(batches):
        if progress.batch.stage != Stage.CLOSED:
            hooks.notify(str(progress))
        if (batch := progress.batch).is_pending and models_by_name.get(batch.name, batch.model) != batch.model:
            hooks.notify(
                f"Warning: batch {batch.id} has settings that {batch.name} no longer has, so its replies will not "
                f"count. To stop paying for it: jb batch cancel {batch.id}"
            )
    return {model: tally for model, tally in manager.tallies.items() if tally.faults}


def _manager(vault: Vault, hooks: Hooks) -> BatchManager:
    # inspect-ai is slow to load.
    from judgementbench.running.batch_collection import BatchManager

    return BatchManager(vault, hooks.notify)
