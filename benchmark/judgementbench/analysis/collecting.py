"""Gathering every cell from the journal, imported scores and the controls. No gold is needed for that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from judgementbench.analysis.controls import control_scores
from judgementbench.cells import Cell, State
from judgementbench.config import Config
from judgementbench.journal import Enrolment, Facts, Logbook, logbooks
from judgementbench.recorded import load_recorded
from judgementbench.records import GENERATION, Entry, Task
from judgementbench.scaffolds import Library, Replay
from judgementbench.vault import Vault


def collect_cells(vault: Vault, tasks: Iterable[Task]) -> list[Cell]:
    """Each cell that was ever asked for or imported, as things stand now."""
    library = Library(vault.workspace)
    return [cell for task in tasks for cell in cells_of(vault, library, task, logbooks(vault, task.id))]


def cells_of(vault: Vault, library: Library, task: Task, books: Iterable[Logbook]) -> list[Cell]:
    """One task's cells, from the given logbooks and from imported scores."""
    candidates = [cell for book in books for cell in _run_cells(vault.workspace.config, library, task, book)]
    candidates += _recorded_cells(vault, task)
    # A cell can come from several places. One that was run here and answered is never masked by an import.
    best: dict[tuple[Entry, int], Cell] = {}
    for cell in sorted(candidates, key=_precedence):
        best.setdefault((cell.entry, cell.repeat), cell)
    return [best[key] for key in sorted(best)]


def _precedence(cell: Cell) -> tuple[bool, int]:
    return cell.is_recorded or not cell.was_answered, list(State).index(cell.state)


def _recorded_cells(vault: Vault, task: Task) -> Iterator[Cell]:
    for recorded in load_recorded(vault, task.id).cells:
        cell = Cell(recorded.entry, task.id, recorded.repeat, is_recorded=True)
        if not recorded.scores:
            yield replace(cell, state=State.MISSING, cause="imported as blank", was_answered=False)
        elif recorded.is_stale(task):
            yield replace(cell, state=State.STALE, cause="task edited since the scores were imported")
        else:
            yield replace(cell, scores=recorded.scores)


def _run_cells(config: Config, library: Library, task: Task, book: Logbook) -> Iterator[Cell]:
    enrolled = defaultdict(list)
    for enrolment in book.enrolments:
        if enrolment.entry.scaffold != GENERATION:
            enrolled[enrolment.entry, enrolment.repeat].append(enrolment)
    facts = next((visit.facts for visit in reversed(book.visits) if visit.sends), Facts())
    was_answered = any(attempt.reply and attempt.shown for attempt in book.attempts)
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
    replay = Replay(library.get(cell.entry.scaffold), task, cell.repeat, book.replies_to)
    played = cell.played(replay, book)
    if played.state == State.MISSING and all(each.plan_fingerprint != replay.plan_fingerprint for each in enrolments):
        edited = "scaffold" if enrolments[-1].task_fingerprint == task.fingerprint else "task"
        return replace(cell, state=State.STALE, cause=f"{edited} edited")
    return played
