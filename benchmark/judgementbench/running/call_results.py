"""Seals the results of exported calls. They may come in any order, in part, or twice."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from judgementbench.core.names import is_same_model
from judgementbench.core.phrases import listed
from judgementbench.core.records import Fault, Model, Reply
from judgementbench.core.results import NOT_IN_JSON
from judgementbench.providers.call_files import read_lines
from judgementbench.providers.prices import is_answer
from judgementbench.running.connection import model_lock
from judgementbench.running.deferred import DispatchId, Incoming
from judgementbench.running.served_models import ServedModels
from judgementbench.store.exports import ANSWER_VERSION, Line, find_export, open_answer
from judgementbench.store.journal import Journal, may_open_journal
from judgementbench.store.journal_records import Attempt, DeferredRequest, Dispatch
from judgementbench.store.vault import Vault

_UNKNOWN = "its custom_id is from no export of this workspace"
_NO_GOLD = "and your key has no gold access"


@dataclass(frozen=True)
class SkippedLine:
    file: Path
    line: int
    reason: str


@dataclass
class ImportedResults:
    replies: int = 0
    unusable: int = 0
    """The replies that did not settle their call."""
    faults: int = 0
    """Requests that failed, or whose prompts were turned away."""
    unchanged: int = 0
    """The results that were sealed before."""
    skipped: list[SkippedLine] = field(default_factory=list)
    causes: Counter[str] = field(default_factory=Counter, metadata=NOT_IN_JSON)
    """The faults, by cause."""
    other_names: set[tuple[str, str]] = field(default_factory=set, metadata=NOT_IN_JSON)
    """A model that was exported for, and the other name of the one that `jb calls answer` put its calls to."""
    other_models: dict[str, str] = field(default_factory=dict, metadata=NOT_IN_JSON)
    """By the name that the calls were for, how to go on from replies that another model gave."""

    def count(self, attempt: Attempt, model: Model) -> None:
        if attempt.reply and is_answer(attempt.reply):
            self.replies += 1
            self.unusable += attempt.complete is False
            if (served := attempt.reply.served_model) and not is_same_model(served, model.id):
                self.other_names.add((model.id, served))
        else:
            self.faults += 1
            self.causes[str(attempt.reply.stop if attempt.reply else attempt.fault)] += 1


@dataclass(frozen=True, slots=True)
class _ResultLine:
    file: Path
    number: int
    request: str
    content: Reply | Fault | str
    """The result, or a string if a lab has sealed it."""
    is_from_answer: bool
    """Whether `jb calls answer` wrote the line, for a model that was named there."""


def import_results(vault: Vault, paths: Sequence[Path], notify: Callable[[str], None]) -> ImportedResults:
    vault.require(["tasks"], "import results")
    report = ImportedResults()
    by_dispatch = _read(paths, report)
    incoming, export_of = Incoming(vault, notify), cache(partial(find_export, vault))
    for dispatch_id in list(by_dispatch):
        lines = by_dispatch.pop(dispatch_id)
        export = export_of(dispatch_id.group)
        if export is None or dispatch_id.place >= len(export.tasks):
            _skip(report, lines, _UNKNOWN)
        elif not may_open_journal(vault, export.tasks[dispatch_id.place]):
            _skip(report, lines, "it is about a holdout task, which your key cannot open")
        else:
            with model_lock(vault.workspace, export.model):
                journal = Journal.open(vault, export.tasks[dispatch_id.place], export.model)
                _seal(incoming, journal, dispatch_id, lines, report, has_gold=vault.has("gold"))
    report.skipped.sort(key=lambda skipped: (skipped.file, skipped.line))
    return report


def _read(paths: Sequence[Path], report: ImportedResults) -> dict[DispatchId, list[_ResultLine]]:
    by_dispatch = defaultdict(list)
    for path in paths:
        for number, line in read_lines(path):
            try:
                if line is None:
                    raise ValueError("it is not one whole JSON object with a custom_id")
                if not (dispatch_id := DispatchId.of_request(line["custom_id"])):
                    raise ValueError(_UNKNOWN)
                content = _content(line)
            except ValueError as problem:
                report.skipped.append(SkippedLine(path, number, str(problem)))
            else:
                by_dispatch[dispatch_id].append(
                    _ResultLine(path, number, line["custom_id"], content, "answered_by" in line)
                )
    return by_dispatch


def _content(line: Line) -> Reply | Fault | str:
    if not isinstance(sealed := line.get("sealed"), str):
        return _result(line)
    if line.get("version") != ANSWER_VERSION:
        raise ValueError("it is in a later format, for which JudgementBench must be upgraded")
    return sealed


def _seal(
    incoming: Incoming,
    journal: Journal,
    dispatch_id: DispatchId,
    lines: Sequence[_ResultLine],
    report: ImportedResults,
    *,
    has_gold: bool,
) -> None:
    dispatch = next((dispatch for dispatch in journal.dispatches if dispatch.id == str(dispatch_id)), None)
    if dispatch is None:
        # A lab's calls that show grades are recorded only where gold access is needed.
        _skip(report, lines, _UNKNOWN if has_gold else f"{_UNKNOWN}, or its call shows grades, {_NO_GOLD}")
        return
    requests = {request.id: request for request in dispatch.requests}
    usable: list[tuple[_ResultLine, DeferredRequest, Reply | Fault]] = []
    for line in lines:
        try:
            if line.request not in requests:
                raise ValueError(_UNKNOWN)
            if (request := requests[line.request]).shows_grades and not has_gold:
                raise ValueError(f"its call shows grades, {_NO_GOLD}")
            result, served = _opened(line, dispatch), incoming.served(journal.model)
            if isinstance(result, Reply) and not _is_own(served, result, line, request):
                name = request.entry.at(request.part).model
                expected = listed(sorted(served.counted)) if served.counted else f"the model of {name}"
                report.other_models[name] = served.how_to_go_on(name)
                raise ValueError(f"it was answered by {result.served_model}, and not by {expected}")
            usable.append((line, request, result))
        except ValueError as problem:
            _skip(report, [line], str(problem))
    added = incoming.seal(journal, dispatch.route, [(request, result) for _, request, result in usable])
    for attempt in added:
        report.count(attempt, journal.model)
    different = [line for line, request, result in usable if _is_another_reply(journal, request, result)]
    _skip(report, different, "its request has another reply already, which stands")
    report.unchanged += len(usable) - len(added) - len(different)


def _is_own(served: ServedModels, reply: Reply, line: _ResultLine, request: DeferredRequest) -> bool:
    """Returns whether a reply is its model's. The first must carry the name asked for, and later ones the first's."""
    name = reply.served_model
    # Whoever answers a stage's file may well take it for that of the entry's model, which the export named.
    was_named = line.is_from_answer and request.entry.at(request.part).model == request.entry.model
    is_vouched_for = served.counted or was_named or name in served.accepted
    if name and not is_vouched_for and not is_same_model(name, served.model.id):
        served.newcomer = name
        return False
    return served.admits(reply)


def _opened(line: _ResultLine, dispatch: Dispatch) -> Reply | Fault:
    if not isinstance(line.content, str):
        if dispatch.reply_key:
            # Whoever carried the answers has seen their ids, but only the lab has the key to seal one to.
            raise ValueError("its call went to a lab, and it is not sealed")
        return line.content
    inner = open_answer(line.content, dispatch.reply_key) if dispatch.reply_key else None
    if not isinstance(inner, dict) or inner.get("custom_id") != line.request:
        raise ValueError("what it holds is not the result of that request")
    return _result(inner)


def _result(line: Line) -> Reply | Fault:
    # inspect-ai is slow to load, and an import of tables does not need it.
    from judgementbench.providers.call_bodies import result_in

    return result_in(line)


def _is_another_reply(journal: Journal, request: DeferredRequest, result: Reply | Fault) -> bool:
    sealed = [attempt.reply.text for attempt in journal.results_of(request) if attempt.reply]
    return isinstance(result, Reply) and is_answer(result) and result.text not in sealed


def _skip(report: ImportedResults, lines: Sequence[_ResultLine], reason: str) -> None:
    report.skipped += (SkippedLine(line.file, line.number, reason) for line in lines)
