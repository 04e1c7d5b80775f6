"""Answers a file of exported calls by putting them to a model, with a run's retries and cap, and no workspace.

This module loads inspect-ai, so import it only to answer calls.
"""

from __future__ import annotations

import asyncio
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from judgementbench.core.arguments import Concurrency, Dollars, ExistingPath, PathLike, checked
from judgementbench.core.config import Config, ModelConfig, validate
from judgementbench.core.errors import InputError, WriteError
from judgementbench.core.files import write_error
from judgementbench.core.hashing import digest
from judgementbench.core.hooks import Estimate, Hooks, hooks_or_defaults, require_consent
from judgementbench.core.records import Cause, Entry, Fault, Model, Reply, Request, Usage
from judgementbench.core.results import NOT_IN_JSON, Result
from judgementbench.core.workspace import Workspace, nearest_root
from judgementbench.providers.call_bodies import request_in, result_line, settings_in
from judgementbench.providers.call_files import content_of, encode_line, read_lines
from judgementbench.providers.prices import Charge, Rates
from judgementbench.running.budget import Budget
from judgementbench.running.connection import (
    INTERRUPTED,
    ONE_RUN,
    STOPPING,
    check_dropped_settings,
    connect_to_send,
    run_to_end,
)
from judgementbench.running.deferred import DispatchId
from judgementbench.running.estimate import EntryWork, estimate_entry
from judgementbench.running.job import Judge, judges_named
from judgementbench.running.live_requests import ModelQueue, ModelTotals
from judgementbench.running.served_models import ServedModels
from judgementbench.store.exports import AGE_HEADER, LabCall, open_calls, seal_answer
from judgementbench.store.git import keep_out_of_git
from judgementbench.store.journal_records import Attempt
from judgementbench.store.keys import Identity, identity_path

_LINE_START = b'{"custom_id": "jb-'

_SCAFFOLD = "(exported)"
"""The scaffold's name in an estimate, as the file does not say which scaffolds its calls are of."""


@dataclass(frozen=True)
class AnsweredCalls(Result):
    out: Path
    calls: int
    missing: int
    """The calls that `out` holds no reply to."""
    cost: float | None
    estimated_cost: float | None
    models: Sequence[ModelTotals]
    sealed: bool
    charge: Charge = field(repr=False, metadata=NOT_IN_JSON)


class AnswerFile:
    """The file that answers an export. It is only added to, so it is also the record of what is done."""

    def __init__(self, path: Path, model: Model) -> None:
        self.path = path
        self.unwritten: list[bytes] = []
        # A digest, as the file may travel by mail, and the model's name may be confidential.
        self._answered_by = digest(model.fingerprint)[:12]

    def answered(self) -> set[str]:
        """Returns the ids of the requests that have a reply. Raises InputError unless the file is this model's."""
        if not self.path.exists() or _LINE_START.startswith(self._head()):
            return set()
        lines = [line for _, line in read_lines(self.path) if line] if content_of(self.path) == "results" else None
        if lines is None or any("answered_by" not in line for line in lines):
            raise InputError(f"{self.path} exists, and is not from `jb calls answer`. Choose another --out.")
        if any(line["answered_by"] != self._answered_by for line in lines):
            raise InputError(
                f"{self.path} holds the replies of another model, or other settings. Choose another --out."
            )
        return {line["custom_id"] for line in lines if line.get("has_reply")}

    def add(self, call: LabCall, result: Reply | Fault) -> None:
        """Adds a result, which is only in memory until `flush` succeeds."""
        request_id = call.line["custom_id"]
        line = result_line(request_id, result)
        visible = {"custom_id": request_id, "answered_by": self._answered_by, "has_reply": isinstance(result, Reply)}
        self.unwritten.append(encode_line(visible | (seal_answer(line, call.reply_to) if call.reply_to else line)))

    def flush(self) -> None:
        """Writes what was added, making the file if need be. A line that a kill or a full disk cut is taken out."""
        try:
            with open(self.path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.seek(max(0, file.tell() - 1))
                if file.read(1) not in (b"", b"\n"):
                    file.seek(0)
                    whole, _, last = file.read().rpartition(b"\n")
                    if _is_json(last):
                        file.write(b"\n")
                    else:
                        file.truncate(len(whole) + bool(whole))
                file.writelines(self.unwritten)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise write_error(self.path, error) from None
        self.unwritten.clear()

    def _head(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(len(_LINE_START) + 1)


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class ExportedCall:
    source: LabCall
    request: Request

    @property
    def id(self) -> str:
        return str(self.source.line["custom_id"])


def read_calls(path: Path) -> list[ExportedCall]:
    """Returns the calls of a sealed export or a plain one. Raises InputError if any line is damaged."""
    with path.open("rb") as file:
        head = file.read(len(AGE_HEADER))
    if head == AGE_HEADER:
        numbered = list(enumerate(open_calls(path, Identity.load(identity_path())), 1))
    elif not head or content_of(path) == "calls":
        numbered = [(number, LabCall(line or {}, None)) for number, line in read_lines(path)]
    else:
        raise InputError(f"{path} is not from `jb calls export`.")
    calls = {}
    for number, call in numbered:
        try:
            if not (dispatch := DispatchId.of_request(str(call.line.get("custom_id")))):
                raise ValueError
            calls[call.line["custom_id"]] = ExportedCall(call, request_in(call.line, str(dispatch)))
        except ValueError:
            raise InputError(f"{path}, line {number}: this is not a whole call. Ask for the file again.") from None
    return list(calls.values())


def judge_for(calls: Sequence[ExportedCall], name: str, config: Config, source: Path) -> Judge:
    """Returns the judge called `name`, with the settings that the calls carry, unless `config` gives it others."""
    carried = settings_in(calls[0].source.line["body"]) if calls else {}
    about = validate(ModelConfig, carried | config.about(name).model_dump(exclude_unset=True), source)
    (judge,) = judges_named(config.model_copy(update={"models": {name: about}}), [name])
    if not judge.is_called_from_here:
        raise InputError(f"{name} cannot answer a file. Name a model that this machine can call, such as ollama/NAME.")
    return judge


def estimate_calls(judge: Judge, calls: Sequence[ExportedCall]) -> EntryWork:
    sizes = Counter(call.request.size for call in calls)
    return estimate_entry(Entry(judge.name, _SCAFFOLD), judge, sizes, Rates())


@dataclass
class _AnswerRecorder:
    called: Entry
    call: ExportedCall
    out: AnswerFile
    queue: ModelQueue
    rejection: Fault | None = None

    async def before_sending(self, *, retry: int, expected: Usage) -> None:
        """Records nothing, as the owner recorded that the task was sent."""

    def record(
        self, result: Reply | Fault, *, retry: int, seconds: float, expected: Usage, from_another_model: bool
    ) -> Attempt:
        reply, fault = (result, None) if isinstance(result, Reply) else (None, result)
        self.rejection = fault if fault and fault.cause == Cause.REJECTED else None
        if reply:
            self.out.add(self.call.source, reply)
        request = self.call.request
        return Attempt(
            self.call.id,
            request.call.draw,
            "",
            (),
            1,
            retry,
            self.called,
            request.size,
            seconds,
            reply,
            fault,
            expected=expected,
        )

    async def seal(self) -> None:
        try:
            if self.out.unwritten:
                self.out.flush()
        except WriteError:
            # To raise it would cancel requests that are paid for. The caller tries again, and then reports it.
            self.queue.stop("its replies could not be written.")


class PreparedAnswers:
    """A file of calls, checked but not yet answered. It is used as a `PreparedRun` is."""

    def __init__(self, file: Path, model: str, out: Path, hooks: Hooks) -> None:
        here = Path.cwd()
        self._workspace = Workspace.at(root) if (root := nearest_root(here)) else Workspace(here, Config())
        self._hooks = hooks
        self._calls = read_calls(file)
        self._judge = judge_for(self._calls, model, self._workspace.config, file)
        self._out = AnswerFile(out, self._judge.model)

    def __repr__(self) -> str:
        return "<PreparedAnswers: call .estimate() or .run()>"

    @checked
    def estimate(self, *, max_cost: Dollars | None = None) -> Estimate:
        """Returns what `run` would take, worked out with no network. `max_cost` only checks for a price."""
        return Estimate.of([estimate_calls(self._judge, self._missing(max_cost))])

    @checked
    def run(self, *, max_cost: Dollars | None = None, concurrency: Concurrency | None = None) -> AnsweredCalls:
        """Asks the calls that the file of answers has no reply to, adding each reply as it arrives."""
        with ONE_RUN, _only_writer(self._out.path):
            # An earlier run of this object may hold replies that the disk refused.
            if self._out.unwritten:
                self._out.flush()
            missing = self._missing(max_cost)
            totals = [self._answer(missing, max_cost, concurrency)] if missing else []
        charge = sum((model.charge for model in totals), Charge())
        return AnsweredCalls(
            self._out.path,
            calls=len(self._calls),
            missing=len(self._missing(None)),
            cost=charge.cost,
            estimated_cost=charge.estimated_cost,
            models=totals,
            sealed=any(call.source.reply_to for call in self._calls),
            charge=charge,
        )

    def _missing(self, max_cost: float | None) -> list[ExportedCall]:
        if max_cost is not None:
            self._judge.require_price()
        answered = self._out.answered() if self._calls else set()
        return [call for call in self._calls if call.id not in answered]

    def _answer(self, calls: Sequence[ExportedCall], max_cost: float | None, concurrency: int | None) -> ModelTotals:
        hooks, judge, config = self._hooks, self._judge, self._workspace.config
        try:
            client = connect_to_send(self._workspace, judge, hooks.notify, is_capped=max_cost is not None)
        except InputError as error:
            raise InputError(f"Cannot run {judge.name}: {error}") from None
        # The settings are those of whoever exported the calls, and a lab cannot change them.
        check_dropped_settings(judge, client.dropped_settings, hooks.notify, was_asked=True)
        work = estimate_calls(judge, calls)
        queue = ModelQueue(
            judge,
            client,
            limits=config.run,
            budget=Budget(max_cost),
            served=ServedModels(judge.model, config),
            estimates=[work],
            concurrency=concurrency,
            hooks=hooks,
        )
        estimate = Estimate.of([work])
        require_consent(hooks.confirm_calls(estimate))
        if not any(call.source.reply_to for call in calls):
            keep_out_of_git([self._out.path])
        # Nothing is paid for until the file is known to take it.
        self._out.flush()
        try:
            with hooks.running(estimate):
                is_interrupted = run_to_end(self._ask_all(queue, work.entry, calls), partial(self._wind_down, queue))
        finally:
            self._write_the_rest()
        if is_interrupted:
            hooks.interrupted()
        return queue.totals

    def _wind_down(self, queue: ModelQueue) -> None:
        queue.stop(INTERRUPTED)
        self._hooks.notify(STOPPING)

    async def _ask_all(self, queue: ModelQueue, entry: Entry, calls: Sequence[ExportedCall]) -> None:
        waiting = iter(calls)
        try:
            # Twice as many as may be in flight, as some will be waiting to be tried again.
            await asyncio.gather(*(self._ask_in_turn(queue, entry, waiting) for _ in range(2 * queue.concurrency)))
        finally:
            await queue.client.close()

    async def _ask_in_turn(self, queue: ModelQueue, entry: Entry, waiting: Iterator[ExportedCall]) -> None:
        while not queue.is_stopped and (call := next(waiting, None)):
            recorder = _AnswerRecorder(entry, call, self._out, queue)
            if await queue.send(call.request, recorder):
                queue.report_settled()
            elif recorder.rejection and not queue.is_stopped:
                # The owner must learn of this fault alone, or would export for ever a re-ask that no model takes.
                self._out.add(call.source, recorder.rejection)
                await recorder.seal()

    def _write_the_rest(self) -> None:
        while self._out.unwritten:
            try:
                self._out.flush()
            except WriteError as error:
                self._hooks.sealing_failed(error, len(self._out.unwritten))


@contextmanager
def _only_writer(out: Path) -> Iterator[None]:
    if not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent}.")
    try:
        lock = FileLock(out.with_name(f".{out.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another process is adding to {out}. Wait for it, so that no call is paid for twice."
        ) from None
    with lock:
        yield


@checked
def prepare_calls_answer(
    file: ExistingPath, model: str, out: PathLike, *, hooks: Hooks | None = None
) -> PreparedAnswers:
    """Prepares the calls of an export that `out` has no reply to. If the export is sealed, so is `out`, to its sender.

    It needs no workspace. A judgementbench.toml in or above the current folder gives the model's prices and settings.
    """
    if not (path := Path(file)).is_file():
        raise InputError(f"{path} is not a file.")
    return PreparedAnswers(path, model, Path(out), hooks_or_defaults(hooks))
