"""The other side of an export: putting its calls to a model, with a run's retries and cap, and no workspace."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from judgementbench.core.config import Config, ModelConfig, validate
from judgementbench.core.errors import InputError, WriteError
from judgementbench.core.records import Cause, Entry, Fault, Reply, Request, Usage
from judgementbench.providers.call_files.calls import request_in, settings_in
from judgementbench.providers.call_files.lines import content_of, read_lines
from judgementbench.providers.charges import Rates
from judgementbench.runner.budget import Budget
from judgementbench.runner.deferred.answer_file import AnswerFile
from judgementbench.runner.deferred.request_ids import DispatchId
from judgementbench.runner.estimate import EntryWork, estimate_entry
from judgementbench.runner.event_loop import INTERRUPTED, STOPPING, run_to_end
from judgementbench.runner.job import Judge, judges_named
from judgementbench.runner.model_queue import Client, ModelQueue, RunListener
from judgementbench.runner.served_models import ServedModels
from judgementbench.store.journal import Attempt
from judgementbench.store.keys import Identity, identity_path
from judgementbench.store.lab_exchange import AGE_HEADER, LabCall, open_calls

_SCAFFOLD = "(exported)"
"""The file does not say which scaffolds its calls are of."""


@dataclass(frozen=True)
class ExportedCall:
    source: LabCall
    request: Request

    @property
    def id(self) -> str:
        return str(self.source.line["custom_id"])


def read_calls(path: Path) -> list[ExportedCall]:
    """From a sealed export or a plain one. Nothing is asked of a file that is damaged."""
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
    """With the settings that the calls carry, unless `config` gives the model others."""
    carried = settings_in(calls[0].source.line["body"]) if calls else {}
    about = validate(ModelConfig, carried | config.about(name).model_dump(exclude_unset=True), source)
    (judge,) = judges_named(config.model_copy(update={"models": {name: about}}), [name])
    if not judge.is_remote or judge.is_offline:
        raise InputError(f"{name} cannot answer a file. Name a model that this machine can call, such as ollama/NAME.")
    return judge


def estimate_calls(judge: Judge, calls: Sequence[ExportedCall]) -> EntryWork:
    sizes = Counter(call.request.size for call in calls)
    return estimate_entry(Entry(judge.name, _SCAFFOLD), judge, sizes, Rates())


class Answering:
    def __init__(
        self,
        judge: Judge,
        client: Client,
        calls: Sequence[ExportedCall],
        out: AnswerFile,
        config: Config,
        listener: RunListener,
        *,
        max_cost: float | None,
        concurrency: int | None,
    ) -> None:
        self.is_interrupted = False
        self.estimate = estimate_calls(judge, calls)
        self._concurrency = concurrency or judge.about.concurrency or config.run.concurrency
        self.queue = ModelQueue(
            judge,
            client,
            limits=config.run,
            budget=Budget(max_cost),
            served=ServedModels(judge.model, config),
            estimates=[self.estimate],
            concurrency=self._concurrency,
            listener=listener,
        )
        self._calls = calls
        self._out = out
        self._listener = listener

    def finish(self) -> None:
        """Block until it ends. What a full disk left in memory is then in `out.unwritten`."""
        run_to_end(self._answer_all(), self._wind_down)

    def _wind_down(self) -> None:
        self.is_interrupted = True
        self.queue.stop(INTERRUPTED)
        self._listener.notify(STOPPING)

    async def _answer_all(self) -> None:
        waiting = iter(self._calls)
        try:
            # Twice as many as may be in flight, as some will be waiting to be tried again.
            await asyncio.gather(*(self._answer(waiting) for _ in range(2 * self._concurrency)))
        finally:
            await self.queue.client.close()

    async def _answer(self, waiting: Iterator[ExportedCall]) -> None:
        while not self.queue.is_stopped and (call := next(waiting, None)):
            recorder = _AnswerRecorder(self.estimate.entry, call, self._out, self.queue)
            if await self.queue.send(call.request, recorder):
                self.queue.report_settled()
            elif recorder.rejection and not self.queue.is_stopped:
                # The owner must learn of this fault alone, or would export for ever a re-ask that no model takes.
                self._out.add(call.source, recorder.rejection)
                await recorder.seal()


@dataclass
class _AnswerRecorder:
    entry: Entry
    call: ExportedCall
    out: AnswerFile
    queue: ModelQueue
    rejection: Fault | None = None

    async def before_sending(self, *, retry: int, expected: Usage) -> None:
        """The owner recorded that the task was sent."""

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
            self.entry,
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
