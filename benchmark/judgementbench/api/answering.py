"""Answering a file of exported calls. It needs no workspace."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from judgementbench.api.arguments import check_range
from judgementbench.api.hooks import Hooks, require_consent
from judgementbench.api.running import ONE_RUN
from judgementbench.core.config import Config
from judgementbench.core.errors import InputError, WriteError
from judgementbench.core.estimates import Estimate
from judgementbench.core.result import NOT_IN_JSON, Result
from judgementbench.core.workspace import Workspace, nearest_root
from judgementbench.providers.charges import Charge
from judgementbench.runner import ModelTotals
from judgementbench.runner.connecting import connect_to_send
from judgementbench.runner.deferred.answer_file import AnswerFile
from judgementbench.runner.deferred.answering import Answering, ExportedCall, estimate_calls, judge_for, read_calls
from judgementbench.store.gitignore import keep_out_of_git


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


class PreparedAnswers:
    """As a `PreparedRun`, for a file of calls."""

    def __init__(self, file: Path, model: str, out: Path, hooks: Hooks) -> None:
        here = Path.cwd()
        self._workspace = Workspace.at(root) if (root := nearest_root(here)) else Workspace(here, Config())
        self._hooks = hooks
        self._calls = read_calls(file)
        self._judge = judge_for(self._calls, model, self._workspace.config, file)
        self._out = AnswerFile(out, self._judge.model)

    def __repr__(self) -> str:
        return "<PreparedAnswers: call .estimate() or .run()>"

    def estimate(self, *, max_cost: float | None = None) -> Estimate:
        """What `run` would take, worked out with no network. `max_cost` only checks for a price."""
        return Estimate.of([estimate_calls(self._judge, self._missing(max_cost))])

    def run(self, *, max_cost: float | None = None, concurrency: int | None = None) -> AnsweredCalls:
        """Ask the calls that the file of answers has no reply to, adding each reply as it arrives."""
        check_range("concurrency", concurrency, 1, 1000)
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
        check_range("max_cost", max_cost, 0, math.inf)
        if max_cost is not None:
            self._judge.require_price()
        answered = self._out.answered() if self._calls else set()
        return [call for call in self._calls if call.id not in answered]

    def _answer(self, calls: Sequence[ExportedCall], max_cost: float | None, concurrency: int | None) -> ModelTotals:
        hooks, judge = self._hooks, self._judge
        try:
            client = connect_to_send(self._workspace, judge, hooks.notify, is_capped=max_cost is not None)
        except InputError as error:
            raise InputError(f"Cannot run {judge.name}: {error}") from None
        answering = Answering(
            judge, client, calls, self._out, self._workspace.config, hooks, max_cost=max_cost, concurrency=concurrency
        )
        estimate = Estimate.of([answering.estimate])
        require_consent(hooks.confirm_calls(estimate))
        if not any(call.source.reply_to for call in calls):
            keep_out_of_git([self._out.path])
        # Nothing is paid for until the file is known to take it.
        self._out.flush()
        try:
            with hooks.running(estimate):
                answering.finish()
        finally:
            self._write_the_rest()
        if answering.is_interrupted:
            hooks.interrupted()
        return answering.queue.totals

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
