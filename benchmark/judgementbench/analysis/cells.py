"""Every cell's item scores, or the reason it has none. No gold is needed to get this far."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from judgementbench.analysis.controls import control_scores
from judgementbench.config import Config
from judgementbench.journal import Enrolment, Facts, Logbook, logbooks
from judgementbench.recorded import load_recorded
from judgementbench.records import Entry, Stop, Task, Usage
from judgementbench.scaffolds import Library, Outcome, Replay
from judgementbench.vault import Vault

MIN_COVERAGE = 0.9


class State(StrEnum):
    DONE = "done"
    MISSING = "missing"
    """Some call has no reply yet. `jb run` makes it."""
    FAILED = "failed"
    """Too many replies stayed unusable. Only `--retry-failed` asks again."""
    STALE = "stale"
    """It was run, but with a task, a scaffold or settings that have since changed."""


@dataclass(frozen=True)
class Replies:
    """A summary of the replies that count for some cells."""

    count: int = 0
    usage: Usage = field(default_factory=Usage)
    reasoned: int = 0
    incomplete: int = 0
    served_models: frozenset[str] = frozenset()

    def __add__(self, other: Replies) -> Replies:
        return Replies(
            self.count + other.count,
            self.usage + other.usage,
            self.reasoned + other.reasoned,
            self.incomplete + other.incomplete,
            self.served_models | other.served_models,
        )


@dataclass(frozen=True)
class Cell:
    entry: Entry
    task: str
    repeat: int
    state: State = State.DONE
    cause: str | None = None
    """Why it is not done, or why it is done but lacks some items."""
    scores: Mapping[str, float] = field(default_factory=dict, repr=False)
    """Empty unless it is done."""
    replies: Replies = field(default_factory=Replies)
    facts: Facts = field(default_factory=Facts)
    was_answered: bool = True
    """False if its model has never replied about this task, as when a model's name was mistyped."""
    is_recorded: bool = False


def covers(scored: int, total: int) -> bool:
    return scored >= MIN_COVERAGE * total - 1e-9


def collect_cells(vault: Vault, tasks: Iterable[Task]) -> list[Cell]:
    """Each cell that was ever asked for or imported, as things stand now."""
    library = Library(vault.workspace)
    return [cell for task in tasks for cell in cells_of(vault, library, task, logbooks(vault, task.id))]


def cells_of(vault: Vault, library: Library, task: Task, books: Iterable[Logbook]) -> list[Cell]:
    """One task's cells, from the given logbooks and from imported scores."""
    candidates = [cell for book in books for cell in _run_cells(vault.workspace.config, library, task, book)]
    candidates += _recorded_cells(vault, task)
    # A cell can come from several places: earlier settings, or an import. Take the first that is best.
    best: dict[tuple[Entry, int], Cell] = {}
    for cell in sorted(candidates, key=lambda cell: list(State).index(cell.state)):
        best.setdefault((cell.entry, cell.repeat), cell)
    return [best[key] for key in sorted(best)]


def _recorded_cells(vault: Vault, task: Task) -> Iterator[Cell]:
    for recorded in load_recorded(vault, task.id).cells:
        cell = Cell(recorded.entry, task.id, recorded.repeat, is_recorded=True)
        if recorded.is_stale(task):
            yield replace(cell, state=State.STALE, cause="task edited since the scores were imported")
        else:
            yield replace(cell, scores=recorded.scores)


def _run_cells(config: Config, library: Library, task: Task, book: Logbook) -> Iterator[Cell]:
    enrolled = defaultdict(list)
    for enrolment in book.enrolments:
        enrolled[enrolment.entry, enrolment.repeat].append(enrolment)
    facts = next((visit.facts for visit in reversed(book.visits) if visit.sends), Facts())
    was_answered = any(attempt.reply for attempt in book.attempts)
    for (entry, repeat), enrolments in enrolled.items():
        cell = Cell(entry, task.id, repeat, facts=facts, was_answered=was_answered or entry.is_control)
        if entry.is_control:
            yield replace(cell, scores=control_scores(entry.model, task, repeat))
        elif config.model(entry.model) != book.model:
            yield replace(cell, state=State.STALE, cause="model's settings changed")
        elif entry.scaffold not in library:
            yield replace(cell, state=State.STALE, cause="scaffold file is gone")
        else:
            yield _replayed(cell, library, task, book, enrolments)


def _replayed(cell: Cell, library: Library, task: Task, book: Logbook, enrolments: Sequence[Enrolment]) -> Cell:
    scaffold = library.get(cell.entry.scaffold)
    replay = Replay(scaffold, task, cell.repeat, book.replies_to)
    if due := replay.advance():
        if all(each.plan_fingerprint != replay.plan_fingerprint for each in enrolments):
            edited = "scaffold" if enrolments[-1].task_fingerprint == task.fingerprint else "task"
            return replace(cell, state=State.STALE, cause=f"{edited} edited")
        last_attempts = [attempt for ask in due for attempt in book.attempts_at(ask.request.call)[-1:]]
        faults = [str(attempt.fault) for attempt in last_attempts if attempt.fault]
        return replace(cell, state=State.MISSING, cause=_commonest(faults) or "not run yet")
    history = replay.history
    cause = _commonest([_problem(outcome) for outcome in history if outcome.reading.problem])
    cell = replace(cell, cause=cause, replies=sum(map(_summary, history), Replies()))
    yielding = sum(bool(each.reading.observations) or each.reading.problem is None for each in history)
    if not covers(yielding, len(history)):
        return replace(cell, state=State.FAILED)
    return replace(cell, scores=scaffold.score(history))


def _problem(outcome: Outcome) -> str:
    return "unreadable" if outcome.reply.stop == Stop.FINISHED else str(outcome.reply.stop)


def _summary(outcome: Outcome) -> Replies:
    reply = outcome.reply
    usage = reply.usage or Usage()
    served = frozenset([reply.served_model] if reply.served_model else [])
    return Replies(
        1, usage, int(bool(usage.reasoning or reply.reasoning)), int(outcome.reading.problem is not None), served
    )


def _commonest(causes: Sequence[str]) -> str | None:
    return Counter(causes).most_common(1)[0][0] if causes else None
