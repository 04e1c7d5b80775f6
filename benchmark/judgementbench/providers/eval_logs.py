"""Writes an entry's requests and replies as an Inspect `.eval` log, for `inspect view` and `read_eval_log`.

The records are inspect-ai's own, but the archive is put together here, in memory. `write_eval_log`
spools through the temporary folder, and compresses with zstd, which `jb check` cannot search.
"""

import io
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from inspect_ai.log import EvalConfig, EvalDataset, EvalError, EvalLog, EvalResults, EvalSample, EvalSpec, EvalStats
from inspect_ai.model import (
    ChatCompletionChoice,
    ChatMessageAssistant,
    Content,
    ContentReasoning,
    ContentText,
    ModelOutput,
    ModelUsage,
    StopReason,
)
from pydantic import BaseModel

from judgementbench.core import __version__
from judgementbench.core.hashing import digest
from judgementbench.core.records import Entry, Model, Reply, Request, Stop, Usage
from judgementbench.providers.requests import messages_of
from judgementbench.store.journal_records import Attempt

_STOP_REASONS: dict[Stop, StopReason] = {
    Stop.FINISHED: "stop",
    Stop.CUT_OFF: "max_tokens",
    Stop.REFUSED: "content_filter",
    Stop.OVERFLOW: "model_length",
}


class EvalArchive:
    """One entry's log. Samples are compressed as they come, so that a large export fits in memory."""

    def __init__(self, entry: Entry, model: Model) -> None:
        self._entry = entry
        self._model = model
        self._content = io.BytesIO()
        self._zip = zipfile.ZipFile(self._content, "w", zipfile.ZIP_DEFLATED)
        self._summaries: list[str] = []
        self._ids: set[str] = set()
        self._times: list[datetime] = []
        self._usage = defaultdict[str, Usage](Usage)
        self._repeats = 1
        self._answered = 0

    def __len__(self) -> int:
        return len(self._summaries)

    def add(self, sample_id: str, request: Request, attempt: Attempt, metadata: Mapping[str, object]) -> None:
        """Adds one request and what came of it as a sample, whose epoch is the repeat."""
        model = self._entry.at(request.call.part).model
        sample = _sample(model, sample_id, request, attempt, metadata)
        self._zip.writestr(f"samples/{sample.id}_epoch_{sample.epoch}.json", _json(sample))
        self._summaries.append(_json(sample.summary()))
        self._ids.add(sample_id)
        self._times += [_start_of(attempt), attempt.time]
        self._repeats = max(self._repeats, sample.epoch)
        if attempt.reply:
            self._answered += 1
            self._usage[model] += attempt.reply.usage or Usage()

    def finish(self) -> bytes:
        """Returns the file's content. There must be at least one sample."""
        with self._zip:
            self._zip.writestr("summaries.json", f"[{','.join(self._summaries)}]")
            self._zip.writestr("header.json", _json(self._header()))
        return self._content.getvalue()

    def _header(self) -> EvalLog:
        started, completed = min(self._times).isoformat(), max(self._times).isoformat()
        # The viewer takes logs with the same task id for retries of one another, and shows only the last.
        identity = digest(str(self._entry), started)
        spec = EvalSpec(
            eval_id=identity,
            run_id=identity,
            task_id=identity,
            created=started,
            task=self._entry.scaffold,
            model=self._entry.model,
            dataset=EvalDataset(name="JudgementBench", samples=len(self._ids), sample_ids=sorted(self._ids)),
            config=EvalConfig(epochs=self._repeats),
            packages={"judgementbench": __version__},
            metadata={"entry": str(self._entry), "model_id": self._model.id, "settings": self._model.settings},
        )
        usage = {model: _usage(used) for model, used in self._usage.items()}
        return EvalLog(
            status="success",
            eval=spec,
            results=EvalResults(total_samples=len(self), completed_samples=self._answered),
            stats=EvalStats(started_at=started, completed_at=completed, model_usage=usage),
        )


def _sample(
    model: str, sample_id: str, request: Request, attempt: Attempt, metadata: Mapping[str, object]
) -> EvalSample:
    output = _output(model, attempt.reply) if attempt.reply else ModelOutput(model=model)
    return EvalSample(
        id=sample_id,
        epoch=attempt.draw.repeat,
        input=request.turns[0],
        target="",
        messages=[*messages_of(request), *(choice.message for choice in output.choices)],
        output=output,
        metadata=dict(metadata),
        model_usage={model: output.usage} if output.usage else {},
        started_at=_start_of(attempt).isoformat(),
        completed_at=attempt.time.isoformat(),
        total_time=attempt.seconds,
        working_time=attempt.seconds,
        uuid=attempt.id,
        error=EvalError(message=str(attempt.fault), traceback="", traceback_ansi="") if attempt.fault else None,
    )


def _output(model: str, reply: Reply) -> ModelOutput:
    served = reply.served_model or model
    reasoning: list[Content] = [ContentReasoning(reasoning=reply.reasoning)] if reply.reasoning else []
    message = ChatMessageAssistant(content=[*reasoning, ContentText(text=reply.text)], model=served, source="generate")
    return ModelOutput(
        model=served,
        choices=[ChatCompletionChoice(message=message, stop_reason=_STOP_REASONS.get(reply.stop, "unknown"))],
        usage=_usage(reply.usage) if reply.usage else None,
    )


def _usage(usage: Usage) -> ModelUsage:
    """Returns the usage as Inspect counts it, with cached tokens apart from the input."""
    return ModelUsage(
        input_tokens=usage.input - usage.cached - usage.cache_write,
        input_tokens_cache_read=usage.cached or None,
        input_tokens_cache_write=usage.cache_write or None,
        output_tokens=usage.output,
        reasoning_tokens=usage.reasoning or None,
        total_tokens=usage.input + usage.output,
    )


def _start_of(attempt: Attempt) -> datetime:
    return attempt.time - timedelta(seconds=attempt.seconds)


def _json(record: BaseModel) -> str:
    return record.model_dump_json(exclude_none=True)
