"""Writes a model's missing calls to a file: in plain text, or sealed to an outside lab."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from judgementbench.core.arguments import Names, PathLike, Repeats, SomeNames, checked
from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.files import write_error
from judgementbench.core.names import ModelKind
from judgementbench.core.phrases import counted
from judgementbench.core.records import Cause, Model, RequestOption, SplitChoice, Task
from judgementbench.core.results import Result
from judgementbench.providers.call_files import content_of, encode_line
from judgementbench.providers.prices import Rates
from judgementbench.running.cell_replay import TaskJournals
from judgementbench.running.connection import check_dropped_settings, model_lock
from judgementbench.running.deferred import DispatchId, Outgoing, new_group_id
from judgementbench.running.job import Job, Judge
from judgementbench.running.job_choice import judging_job
from judgementbench.running.prepared_run import tell_of_unmet_needs
from judgementbench.running.request_options import describe_omission
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.stages import Compound
from judgementbench.store.exports import Export, LabCall, ReplyKey, load_exports, open_calls, save_export, seal_calls
from judgementbench.store.git import keep_out_of_git
from judgementbench.store.journal import Journal, has_journal, may_open_journal
from judgementbench.store.journal_records import Attempt, DeferredRequest, Dispatch, ModelDetails, Route
from judgementbench.store.keys import read_public_key
from judgementbench.store.session import Session, open_vault
from judgementbench.store.vault import Vault

_KEY_ENDING = 8


@dataclass(frozen=True)
class ExportedCalls(Result):
    file: Path
    model: str
    """The model that is to answer them. For a compound, it may be a stage's."""
    calls: int
    re_asks: int
    repeated: int
    """The calls that an earlier export holds too, as their results have not been imported."""
    tasks: int
    rejected: int
    """The calls that were left out, as their requests were rejected. `retry_failed` takes them in."""
    failed_cells: int
    """The cells that failed, which only `retry_failed` gives further calls."""
    scaffolds: Sequence[str]
    sealed: bool
    other_models: Sequence[str] = ()
    """The other models of a compound that have calls due."""


class Exporter:
    """One export of the calls that a job has for one of its models."""

    def __init__(self, vault: Vault, job: Job, judge: Judge, lab: str | None) -> None:
        """`lab` is the public key to seal the file to, if any."""
        # inspect-ai is slow to load.
        from judgementbench.providers.call_bodies import CallWriter

        vault.require(["tasks"], "export calls")
        self.writer = CallWriter(judge.model, judge.about)
        self._vault = vault
        self._job = job
        self._judge = judge
        self._export = Export(new_group_id(), judge.model, tuple(task.id for task in job.tasks), vault.user_name, lab)
        self.omitted: set[RequestOption] = set()
        """The options that some of the calls written go without."""
        self._is_saved = False
        self._counts = dict.fromkeys(("calls", "re_asks", "repeated", "tasks", "rejected", "failed_cells"), 0)
        """The counts so far, by their names in `ExportedCalls`."""

    def write(self, path: Path) -> dict[str, int]:
        """Writes the file, and returns its counts."""
        self._check_replaceable(path)
        self._check_same_lab()
        if not self._export.lab:
            keep_out_of_git([path])
        with model_lock(self._vault.workspace, self._judge.model):
            try:
                # Opened first, so that nothing is recorded for a file that cannot be written.
                with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    calls = (call for place, task in enumerate(self._job.tasks) for call in self._calls(place, task))
                    if lab := self._export.lab:
                        seal_calls(calls, [lab, self._vault.identity.public_keys[0]], file)
                    else:
                        file.writelines(encode_line(call.line) for call in calls)
            except OSError as error:
                raise write_error(path, error) from None
        return self._counts

    def _check_replaceable(self, path: Path) -> None:
        """Refuses to replace any file but an export, which can be made again. Results hold paid replies."""
        if path.is_file() and path.stat().st_size and content_of(path) != "calls":
            try:
                open_calls(path, self._vault.identity)
            except JudgementBenchError:
                raise InputError(f"{path} exists, and is not an export of yours. Choose another name.") from None

    def _check_same_lab(self) -> None:
        """Refuses a lab if another gave replies that its calls may quote: in a re-ask, a later round or a stage."""
        if not self._export.lab:
            return
        quotes_stages = any(isinstance(each, Compound) and each.quotes_replies for each in self._job.distinct_scaffolds)
        for judge in self._job.judges if quotes_stages else [self._judge]:
            if other := self._other_lab_of(judge.model):
                raise InputError(
                    f"{judge.name} has replies from {_describe(other)}, which further calls may quote. Check --to, or "
                    "give another lab's model a name of its own, and no place in this one's stages."
                )

    def _other_lab_of(self, model: Model) -> str | None:
        others = {
            export.id: export
            for export in load_exports(self._vault)
            if export.model == model and export.lab not in (None, self._export.lab)
        }
        for task in sorted({task for export in others.values() for task in export.tasks}):
            # By the attempts, as a key without gold access may open one whose dispatch it cannot.
            attempts = Journal.open(self._vault, task, model).attempts if may_open_journal(self._vault, task) else []
            for request in (attempt.request for attempt in attempts if attempt.reply and attempt.request):
                if (dispatch := DispatchId.of_request(request)) and dispatch.group in others:
                    return others[dispatch.group].lab
        return None

    def _calls(self, place: int, task: Task) -> list[LabCall]:
        """Returns a task's due calls, once they are recorded in its journal.

        A call that an earlier export holds too keeps its id, so either file's results will do.
        """
        outgoing, lab = Outgoing(self._vault, self._job, self._judge, task), self._export.lab
        dispatch_id, key = DispatchId(self._export.id, place), ReplyKey.of() if lab else None
        calls: list[LabCall] = []
        new: list[DeferredRequest] = []
        for due in outgoing.due():
            pending = outgoing.journal.pending(due.request.call)
            was_rejected = _was_rejected(outgoing.journal.attempts_at(due.request.call))
            if was_rejected and not pending and not self._job.retry_failed:
                self._counts["rejected"] += 1
                continue
            if pending and pending[0].lab == lab:
                earlier, request = pending
                reply_to = earlier.reply_key and ReplyKey.of(earlier.reply_key).public
                self._counts["repeated"] += 1
            else:
                request = outgoing.deferred(due, dispatch_id.request_id(len(new)), Rates().usage(due.request.size))
                reply_to = key and key.public
                new.append(request)
            self.omitted |= due.request.omitted
            self._counts["re_asks"] += due.number > 1
            calls.append(LabCall(self.writer.line(request.id, due.request), reply_to))
        self._counts["calls"] += len(calls)
        self._counts["tasks"] += bool(calls)
        self._counts["failed_cells"] += 0 if self._job.retry_failed else outgoing.failed_cells()

        dispatch = None
        if new:
            self._save()
            dispatch = Dispatch(
                str(dispatch_id), Route.LAB if lab else Route.FILE, tuple(new), lab, key.secret if key else None
            )
        outgoing.seal(dispatch, ModelDetails(host=_describe(lab)), sends=bool(calls))
        return calls

    def _save(self) -> None:
        if not self._is_saved:
            save_export(self._vault, self._export)
            self._is_saved = True


def _describe(lab: str | None) -> str:
    return f"the lab whose key ends in {lab[-_KEY_ENDING:]}" if lab else "a plain-text export"


@checked
def calls_export(
    session: Session,
    /,
    file: PathLike,
    model: str,
    scaffolds: SomeNames | None = None,
    *,
    to: PathLike | None = None,
    tasks: Names | None = None,
    split: SplitChoice = "dev",
    repeats: Repeats | None = None,
    retry_failed: bool = False,
    with_grades: bool = False,
) -> ExportedCalls:
    """Writes the calls that a model named `offline/NAME` lacks, in OpenAI's batch format. `import_` takes results.

    The file is plain text, unless `to` gives a lab's public key, or a file that holds it. A scaffold that uses a lesson
    is refused without `with_grades`. A file is for one model, so a compound's offline models take turns, and a lab is
    sent only the calls of `model`.
    """
    path, vault = Path(file), open_vault(session)
    lab = None if to is None else read_public_key(os.fspath(to))
    if path.suffix.lower() == ".age" and not lab:
        raise InputError(f"{path} would be plain text, though its name says sealed. Add --to KEY, or rename it.")
    job, _ = judging_job(session, vault, [model], scaffolds, tasks, split, repeats)
    if lab or not any(judge.is_offline for judge in job.judges):
        require_offline(vault, job.judges[0].name)
    return export_job(session, vault, replace(job, retry_failed=retry_failed), path, lab, with_grades=with_grades)


def require_offline(vault: Vault, model: str) -> None:
    if vault.workspace.config.model(model).kind is not ModelKind.OFFLINE:
        raise InputError(
            f"Replies from elsewhere are kept apart from those obtained here. Name the model offline/{model}, with the "
            "name that its server knows it by."
        )


def export_job(
    session: Session, vault: Vault, job: Job, path: Path, lab: str | None, *, with_grades: bool
) -> ExportedCalls:
    """Writes the missing calls of one of a job's offline models, and tells the user what the file holds and lacks."""
    if job.shows_grades and not with_grades:
        raise InputError(
            f"{job.calls_showing_grades} reveal dev tasks' grades to whoever reads them, so nothing was written. To "
            "allow that, add --with-grades."
        )
    tell_of_unmet_needs(job, session.hooks)
    due = _due_models(vault, job)
    offline = [job.judges[0]] if lab else [judge for judge in (*due, *job.judges) if judge.is_offline]
    model, exporter = offline[0].name, Exporter(vault, job, offline[0], lab)
    was_asked = has_journal(vault, offline[0].model)
    check_dropped_settings(offline[0], exporter.writer.dropped_settings, session.hooks.notify, was_asked=was_asked)
    ScaffoldLibrary.of(vault).pin(job.scaffolds)
    counts = exporter.write(path)
    if job.judges[0].name != model:
        for task in job.tasks:
            Outgoing(vault, job, job.judges[0], task).seal(None, ModelDetails(), sends=False)
    result = ExportedCalls(
        path,
        model,
        **counts,
        scaffolds=job.scaffolds,
        sealed=lab is not None,
        other_models=[judge.name for judge in due if judge.name != model],
    )
    job.keep_versions(vault)
    for option in sorted(exporter.omitted):
        session.hooks.notify(f"{model} {describe_omission(option)}")
    for judge in (judge for judge in due if judge.name != model):
        step = "Export again" if judge.is_offline else "Use `jb run` with the same entries"
        if judge.is_offline and lab:
            step = "A lab is sent only its own model's calls, so export without --to"
        session.hooks.notify(f"A stage has calls due for {judge.name}, which this file does not hold. {step} for them.")
    if result.repeated:
        session.hooks.notify(
            f"Exported before, with no result imported yet: {counted(result.repeated, 'call')}. If those are being "
            "answered now, import their results and export again, so that they are not paid for twice."
        )
    if result.rejected:
        session.hooks.notify(
            f"Left out, as rejected before: {counted(result.rejected, 'call')}. To export them too, add --retry-failed."
        )
    if result.failed_cells:
        session.hooks.notify(
            f"Failed cells: {result.failed_cells:,}. `jb status` says why, and --retry-failed asks again."
        )
    if lab and vault.workspace.config.suite and model in vault.workspace.config.suite.all_models:
        session.hooks.notify(f"Warning: {model} is in the suite, so it is no draft, and will be published.")
    if result.calls and not lab:
        held = f"the prompts and items of {counted(result.tasks, 'task')}" if job.scaffolds else "prompts and items"
        grades = ", and grades" if job.shows_grades else ""
        session.hooks.notify(f"{path} is plain text, and holds {held}{grades}. Delete it and its results when done.")
    return result


def _due_models(vault: Vault, job: Job) -> list[Judge]:
    """Returns the models of a compound that have calls due. Those with any that was never sent come first."""
    ever_sent: dict[str, bool] = {}
    for task in job.tasks if len(job.judges) > 1 else ():
        for replay in job.replays(task, TaskJournals(vault, task.id)):
            for call in (ask.request.call for ask in replay.advance()):
                name, attempts = job.judge(replay.model_of(call)).name, replay.attempts_at(call)
                is_sent = replay.journal_of(call).pending(call) or (_was_rejected(attempts) and not job.retry_failed)
                ever_sent[name] = ever_sent.get(name, True) and bool(is_sent)
    return list(map(job.judge, sorted(ever_sent, key=ever_sent.__getitem__)))


def _was_rejected(attempts: Sequence[Attempt]) -> bool:
    return bool(attempts) and (fault := attempts[-1].fault) is not None and fault.cause == Cause.REJECTED
