"""Gathering every cell from the journal, imported scores and the controls. No gold is needed for that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from judgementbench.cells.cell import Cell, CellCost, State
from judgementbench.cells.controls import control_scores
from judgementbench.core.config import Config
from judgementbench.core.kinds import Purpose
from judgementbench.core.records import Entry, Task
from judgementbench.providers.charges import Charge, charge_for
from judgementbench.providers.prices import Prices
from judgementbench.scaffolds import Replay, ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.imported_scores import load_imported_scores
from judgementbench.store.journal import Journal, ModelDetails, open_journals


def cells_of(vault: Vault, library: ScaffoldLibrary, task: Task, journals: Iterable[Journal]) -> list[Cell]:
    """One task's cells, from the given logbooks and from imported scores."""
    return with_recorded(vault, task, run_cells(vault.workspace.config, library, task, journals))


def run_cells(config: Config, library: ScaffoldLibrary, task: Task, journals: Iterable[Journal]) -> list[Cell]:
    return [cell for journal in journals for cell, _ in _replayed(config, library, task, journal)]


def with_recorded(vault: Vault, task: Task, cells: Iterable[Cell]) -> list[Cell]:
    """One cell for each entry and repeat, out of these and the imported scores."""
    candidates = [*cells, *_recorded_cells(vault, task)]
    # A cell can come from several places. One that was run here and answered is never masked by an import.
    best: dict[tuple[Entry, int], Cell] = {}
    for cell in sorted(candidates, key=_precedence):
        best.setdefault((cell.entry, cell.repeat), cell)
    return [best[key] for key in sorted(best)]


def _precedence(cell: Cell) -> tuple[bool, int]:
    return cell.is_imported or not cell.was_answered, list(State).index(cell.state)


def _recorded_cells(vault: Vault, task: Task) -> Iterator[Cell]:
    for recorded in load_imported_scores(vault, task.id).cells:
        cell = Cell(recorded.entry, task.id, recorded.repeat, is_imported=True)
        if not recorded.scores:
            yield replace(cell, state=State.MISSING, cause="imported as blank", was_answered=False)
        elif recorded.is_stale(task):
            yield replace(cell, state=State.STALE, cause="task edited since the scores were imported")
        else:
            yield replace(cell, scores=recorded.scores)


def replays_of(vault: Vault, task: Task) -> Iterator[tuple[Cell, Replay, Journal]]:
    """Each cell that a model was run on here and is not stale, with its replies played."""
    library = ScaffoldLibrary(vault.workspace)
    for journal in open_journals(vault, task.id):
        for cell, replay in _replayed(vault.workspace.config, library, task, journal):
            if replay:
                yield cell, replay, journal


def prices_for(config: Config, journal: Journal, name: str) -> Prices:
    # The name may have been given to another model since.
    return Prices(journal.model, config.about(name).prices if config.model(name).id == journal.model.id else None)


def spent_on(replay: Replay, journal: Journal, prices: Prices) -> CellCost:
    calls = {outcome.call.content: outcome.call for outcome in replay.history}.values()
    billed = [charge_for(attempt, prices) for call in calls for attempt in journal.attempts_at(call) if attempt.reply]
    total = sum(billed, Charge())
    if total.estimated_requests:
        # This is published as what a model costs, so it is not made up of estimates.
        return CellCost(1, len(billed), tokens=0, cost=None)
    return CellCost(1, len(billed), total.usage.input + total.usage.output, total.cost)


def _replayed(
    config: Config, library: ScaffoldLibrary, task: Task, journal: Journal
) -> Iterator[tuple[Cell, Replay | None]]:
    enrolled = defaultdict(list)
    for enrolment in journal.enrolments:
        if enrolment.entry.purpose is Purpose.JUDGING:
            enrolled[enrolment.entry, enrolment.repeat].append(enrolment)
    facts = next((visit.facts for visit in reversed(journal.visits) if visit.sends), ModelDetails())
    was_answered = any(attempt.reply and attempt.entry.purpose is Purpose.JUDGING for attempt in journal.attempts)
    for (entry, repeat), enrolments in enrolled.items():
        cell = Cell(entry, task.id, repeat, facts=facts, was_answered=was_answered or entry.is_control)
        if entry.is_control:
            yield replace(cell, scores=control_scores(entry.model, task, repeat)), None
        elif config.model(entry.model) != journal.model:
            yield replace(cell, state=State.STALE, cause="model's settings changed"), None
        elif entry.scaffold not in library:
            yield replace(cell, state=State.STALE, cause="scaffold file is gone"), None
        else:
            replay = Replay(library.get(entry.scaffold), task, repeat, journal.replies_to)
            played = cell.played(replay, journal)
            if played.state == State.MISSING and all(
                each.plan_fingerprint != replay.plan_fingerprint for each in enrolments
            ):
                edited = "scaffold" if enrolments[-1].task_fingerprint == task.fingerprint else "task"
                yield replace(cell, state=State.STALE, cause=f"{edited} edited"), None
            else:
                yield replace(played, spent=spent_on(replay, journal, prices_for(config, journal, entry.model))), replay
