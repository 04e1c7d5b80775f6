"""Writing a model's missing calls to a file: in plain text, or sealed to an outside lab."""

import os
from dataclasses import dataclass
from pathlib import Path

from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.files import write_error
from judgementbench.core.records import Cause, RequestOption, Task
from judgementbench.providers.call_files.calls import CallWriter
from judgementbench.providers.call_files.lines import content_of, encode_line
from judgementbench.providers.charges import Rates
from judgementbench.runner.deferred.outgoing import Outgoing
from judgementbench.runner.deferred.request_ids import DispatchId, new_group_id
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.model_lock import model_lock
from judgementbench.store import Vault
from judgementbench.store.exports import Export, load_exports, save_export
from judgementbench.store.gitignore import keep_out_of_git
from judgementbench.store.journal import DeferredRequest, Dispatch, Journal, ModelDetails, Route, may_open_journal
from judgementbench.store.lab_exchange import LabCall, ReplyKey, open_calls, seal_calls

_KEY_ENDING = 8


@dataclass
class ExportCounts:
    calls: int = 0
    re_asks: int = 0
    repeated: int = 0
    """Those that an earlier export holds too. They keep their ids, so either file's results will do."""
    tasks: int = 0
    rejected: int = 0
    """Those that were left out, as the same request would be rejected again."""
    failed_cells: int = 0


class Exporter:
    def __init__(self, vault: Vault, job: Job, judge: Judge, lab: str | None) -> None:
        """`lab` is the public key to seal the file to, if any."""
        vault.require(["tasks"], "export calls")
        self.writer = CallWriter(judge.model, judge.about)
        self._vault = vault
        self._job = job
        self._judge = judge
        self._export = Export(new_group_id(), judge.model, tuple(task.id for task in job.tasks), vault.user_name, lab)
        self.omitted: set[RequestOption] = set()
        """The options that some of the calls written go without."""
        self._is_saved = False
        self._counts = ExportCounts()

    def write(self, path: Path) -> ExportCounts:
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
        """Only an earlier export is, as it can be made again. A file of results holds paid replies."""
        if path.is_file() and path.stat().st_size and content_of(path) != "calls":
            try:
                open_calls(path, self._vault.identity)
            except JudgementBenchError:
                raise InputError(f"{path} exists, and is not an export of yours. Choose another name.") from None

    def _check_same_lab(self) -> None:
        """A re-ask or a later round quotes the model's replies, which no other lab may see."""
        if not self._export.lab:
            return
        model, allowed = self._judge.model, (None, self._export.lab)
        others = {
            export.id: export
            for export in load_exports(self._vault)
            if export.model == model and export.lab not in allowed
        }
        for task in sorted({task for export in others.values() for task in export.tasks}):
            # By the attempts, as a key without gold access may open one whose dispatch it cannot.
            attempts = Journal.open(self._vault, task, model).attempts if may_open_journal(self._vault, task) else []
            for request in (attempt.request for attempt in attempts if attempt.reply and attempt.request):
                if (dispatch := DispatchId.of_request(request)) and dispatch.group in others:
                    raise InputError(
                        f"{self._judge.name} has replies from {_describe(others[dispatch.group].lab)}, which further "
                        "calls may quote. Check --to, or give another lab's model a name of its own."
                    )

    def _calls(self, place: int, task: Task) -> list[LabCall]:
        """They are recorded in the journal by the time that they are returned."""
        outgoing, lab = Outgoing(self._vault, self._job, self._judge, task), self._export.lab
        dispatch_id, key = DispatchId(self._export.id, place), ReplyKey.of() if lab else None
        calls: list[LabCall] = []
        new: list[DeferredRequest] = []
        for due in outgoing.due():
            pending = outgoing.journal.pending(due.request.call)
            attempts = outgoing.journal.attempts_at(due.request.call)
            was_rejected = attempts and (fault := attempts[-1].fault) and fault.cause == Cause.REJECTED
            if was_rejected and not pending and not self._job.retry_failed:
                self._counts.rejected += 1
                continue
            if pending and pending[0].lab == lab:
                earlier, request = pending
                reply_to = earlier.reply_key and ReplyKey.of(earlier.reply_key).public
                self._counts.repeated += 1
            else:
                request = outgoing.deferred(due, dispatch_id.request_id(len(new)), Rates().usage(due.request.size))
                reply_to = key and key.public
                new.append(request)
            self.omitted |= due.request.omitted
            self._counts.re_asks += due.number > 1
            calls.append(LabCall(self.writer.line(request.id, due.request), reply_to))
        self._counts.calls += len(calls)
        self._counts.tasks += bool(calls)
        self._counts.failed_cells += 0 if self._job.retry_failed else outgoing.failed_cells()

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
