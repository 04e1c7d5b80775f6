"""Gives every command its cells, usage and transcripts, whether from journals, imported scores or a release.

Transcripts hold no text, and are cached. Exchanges and billed requests hold text, so they are not.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from judgementbench.core.records import Call, Draw, Entry, Model, Observation, Reply, State, Task
from judgementbench.providers.catalogue import listed_details
from judgementbench.providers.prices import Charge
from judgementbench.running.cache import CachedView, JournalCache, MemoryCache
from judgementbench.running.cell_replay import CellReplay, TaskReplayer
from judgementbench.running.cells import NOT_RUN, Cell
from judgementbench.running.usage import ItemsSent, JournalSummary, summarise
from judgementbench.scaffolds.kind import Kind, score_by_pass
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.rounds import Outcome
from judgementbench.store.journal import Journal, file_prefix, open_journals, side_job_ids
from judgementbench.store.journal_records import Attempt, now
from judgementbench.store.releases import IF_LOST, cells_path
from judgementbench.store.tasks import EVERY_TASK, load_imported_scores, load_tasks
from judgementbench.store.vault import Envelope, Format, Release, Vault

_STATES = list(State)

T = TypeVar("T")


@dataclass(frozen=True)
class AnsweredCall:
    draw: Draw
    shown: tuple[str, ...]
    observations: tuple[Observation, ...]
    step: str = ""
    identity: str = ""
    attempt: str = ""
    """The id of the attempt whose reply counts."""


@dataclass(frozen=True)
class Transcript:
    """A cell's calls, with what was read from each. Their text is in the journal, under each attempt's id."""

    entry: Entry
    repeat: int
    state: State
    calls: tuple[AnsweredCall, ...]
    """The calls of the cell's finished rounds."""
    round_ends: tuple[int, ...]
    """The number of calls after each round."""

    @property
    def observations(self) -> list[Observation]:
        return [observation for call in self.calls for observation in call.observations]

    def score_passes(self, kind: Kind, *, first: int | None = None) -> list[dict[str, float]]:
        """Returns each pass's item scores, from all the calls or from only the `first` so many."""
        return score_by_pass(kind, ((call.draw, call.observations) for call in self.calls[:first]))


def transcribe(replayer: TaskReplayer, journal: Journal) -> list[Transcript]:
    """Returns a transcript for each cell that is not stale or a control's."""
    transcripts = []
    for cell, replay in replayer.cells(journal):
        if replay:
            calls = tuple(_answered(outcome, replay) for outcome in replay.history)
            transcripts.append(Transcript(cell.entry, cell.repeat, cell.state, calls, tuple(replay.round_ends)))
    return transcripts


def _answered(outcome: Outcome, replay: CellReplay) -> AnsweredCall:
    call = outcome.call
    counted = next(attempt for attempt in replay.attempts_at(call) if attempt.reply is outcome.reply)
    return AnsweredCall(call.draw, call.shown, outcome.reading.observations, call.step, counted.call, counted.id)


@dataclass(frozen=True)
class BilledRequest:
    attempt: Attempt = field(repr=False)
    charge: Charge
    problem: str | None = field(default=None, repr=False)
    """What its reply lacks, as a re-ask says it, if its call is still planned."""


@dataclass(frozen=True)
class Exchange:
    """Every request that was made for one call, oldest first."""

    requests: Sequence[BilledRequest]
    outcome: Outcome | None = field(repr=False)
    """The reply that counted towards the cell's scores. None if the cell is not done."""


def exchanges_of(cell: Cell, replay: CellReplay) -> Iterator[Exchange]:
    def requests(call: Call) -> list[BilledRequest]:
        return [
            BilledRequest(
                attempt,
                replay.charge(call, attempt),
                replay.read(call, attempt.reply).problem if attempt.reply else None,
            )
            for attempt in replay.attempts_at(call)
        ]

    for outcome in replay.history:
        yield Exchange(requests(outcome.call), outcome if cell.state == State.DONE else None)
    yield from (Exchange(requests(call), None) for call in replay.unfinished_round)


def _precedence(cell: Cell) -> tuple[bool, int]:
    """Orders rival cells, best first. A cell that was run here and answered is never masked by an import."""
    return cell.is_imported or not cell.was_answered, _STATES.index(cell.state)


def _imported_cells(vault: Vault, task: Task) -> Iterator[Cell]:
    for imported in load_imported_scores(vault, task.id).cells:
        details = listed_details(vault.workspace.config.model_id(imported.entry.model))
        cell = Cell(
            imported.entry, task.id, imported.repeat, details=details, is_imported=True, saw_grades=imported.saw_grades
        )
        if not imported.scores:
            yield replace(cell, state=State.MISSING, cause="imported as blank", was_answered=False)
        elif imported.is_stale(task):
            yield replace(cell, state=State.STALE, cause="task edited since the scores were imported")
        else:
            yield replace(cell, scores=imported.scores)


@dataclass(frozen=True)
class ReleasedCells:
    """One file of the cells that a release holds, which makes the fields of `Cell` a stored format.

    They are stored, and not replayed from the journal, so that a release's numbers survive later retries, new prices
    and a better reader of replies.
    """

    time: datetime
    cells: tuple[Cell, ...]


RELEASED_CELLS = Format("released-cells", 4, ReleasedCells, if_lost=IF_LOST)


def load_released_cells(vault: Vault, release: Release, task: str) -> list[Cell]:
    """Returns a release's cells on a task, one for each entry and repeat. A cell that is done is never replaced."""
    first = cells_path(vault, release, task)
    later = [vault.open(path, RELEASED_CELLS) for path in first.parent.glob("[!.]*.age") if path != first]
    held: dict[tuple[Entry, int], Cell] = {}
    for file in (vault.open(first, RELEASED_CELLS), *sorted(later, key=lambda file: file.time)):
        held |= {(cell.entry, cell.repeat): cell for cell in worth_adding(held.values(), file.cells)}
    return [held[key] for key in sorted(held)]


def worth_adding(held: Iterable[Cell], cells: Iterable[Cell]) -> list[Cell]:
    """Returns the `cells` that are new, or that differ from a held one that is not done."""
    by_key = {(cell.entry, cell.repeat): cell for cell in held}
    return [
        cell
        for cell in map(_as_released, cells)
        if (old := by_key.get((cell.entry, cell.repeat))) is None or (old.state != State.DONE and old != cell)
    ]


def pack_cells(
    vault: Vault, release: Release, task: str, cells: Sequence[Cell], *, are_added: bool = False
) -> dict[Path, Envelope]:
    first = cells_path(vault, release, task)
    path = first.with_stem(secrets.token_hex(8)) if are_added else first
    return {path: RELEASED_CELLS.encode(ReleasedCells(now(), tuple(map(_as_released, cells))))}


def _as_released(cell: Cell) -> Cell:
    """Returns a pending cell as missing, since nothing that arrives later changes a release."""
    return replace(cell, state=State.MISSING, cause=NOT_RUN) if cell.state == State.PENDING else cell


TranscriptsByTask = dict[str, list[Transcript]]

_SUMMARIES = CachedView("", JournalSummary, summarise)
_TRANSCRIPTS = CachedView("transcripts", list[Transcript], transcribe)


class CellReader:
    def __init__(self, vault: Vault) -> None:
        self.library = ScaffoldLibrary.of(vault)
        self._vault = vault
        self._config = vault.workspace.config
        self._summaries = self._cache(_SUMMARIES)
        self._transcripts = self._cache(_TRANSCRIPTS)
        self._items_sent: dict[str, list[ItemsSent]] = {}

    def _cache(self, view: CachedView[T]) -> JournalCache[T]:
        if self._vault.memory:
            return MemoryCache(self._vault, self.library, view, self._vault.memory)
        return JournalCache(self._vault, self.library, view)

    def cells(self, tasks: Sequence[Task]) -> dict[str, list[Cell]]:
        """Returns, by task, one cell for each entry and repeat, whether it was run here or imported."""
        if self._vault.release:
            return {task.id: load_released_cells(self._vault, self._vault.release, task.id) for task in tasks}
        cells = {}
        for task, summaries in self.summaries(tasks):
            cells[task.id] = self.cells_in(task, summaries)
            self._items_sent[task.id] = [sent for summary in summaries for sent in summary.items_sent]
        return cells

    def items_sent(self, tasks: Sequence[Task]) -> list[ItemsSent]:
        """Returns which items the calls about these tasks have shown to whom. For a release, that is up to today."""
        if self._vault.release:
            ids, live = {task.id for task in tasks}, self._vault.live
            return CellReader(live).items_sent([task for task in load_tasks(live, EVERY_TASK) if task.id in ids])
        self.cells([task for task in tasks if task.id not in self._items_sent])
        return [sent for task in tasks for sent in self._items_sent[task.id]]

    def earlier_cells(self, task: Task, versions: Collection[str]) -> list[Cell]:
        """Returns the cells of some earlier versions of scaffolds. They are seldom wanted, and so not cached."""
        replayer = TaskReplayer(self._vault, self.library, task)
        journals = open_journals(self._vault, task.id) if versions else ()
        return [cell for journal in journals for name in versions for cell, _ in replayer.earlier_cells(journal, name)]

    def cells_in(self, task: Task, summaries: Sequence[JournalSummary]) -> list[Cell]:
        """Returns one cell for each entry and repeat, out of the summaries' cells and the imported scores."""
        run_here = [cell for summary in summaries for cell in summary.cells]
        best: dict[tuple[Entry, int], Cell] = {}
        for cell in sorted([*run_here, *_imported_cells(self._vault, task)], key=_precedence):
            best.setdefault((cell.entry, cell.repeat), cell)
        return [best[key] for key in sorted(best)]

    def summaries(
        self, tasks: Sequence[Task], models: Collection[Model] | None = None
    ) -> Iterator[tuple[Task, list[JournalSummary]]]:
        """Yields each task with the summary of every model's journal, or of only those of `models`."""
        prefixes = None if models is None else set(map(file_prefix, models))
        return zip(tasks, self._summaries.read(tasks, prefixes), strict=True)

    def transcripts(
        self, tasks: Sequence[Task], entries: Collection[Entry], *, only_done: bool = True
    ) -> dict[Entry, TranscriptsByTask]:
        """Returns, by entry and task, a transcript for each repeat. A stale cell, a control or an import has none."""
        by_entry: dict[Entry, TranscriptsByTask] = {entry: defaultdict(list) for entry in entries}
        prefixes = {file_prefix(self._config.model(entry.model)) for entry in entries}
        for task, by_model in zip(tasks, self._transcripts.read(tasks, prefixes), strict=True):
            for transcript in (transcript for transcripts in by_model for transcript in transcripts):
                if transcript.entry in by_entry and (transcript.state == State.DONE or not only_done):
                    by_entry[transcript.entry][task.id].append(transcript)
        return {entry: dict(by_task) for entry, by_task in by_entry.items()}

    def attempts(self, task: Task, entry: Entry) -> dict[str, Attempt]:
        """Returns the attempts of an entry's models, by id. They come from journals, since the cache holds no text."""
        journals = (self._journal(task, model) for model in self._config.models_of(entry))
        return {attempt.id: attempt for journal in journals for attempt in journal.attempts}

    def replies(self, task: Task, entry: Entry) -> dict[str, Reply]:
        """Returns the replies of an entry's models, by the id of the attempt."""
        return {name: attempt.reply for name, attempt in self.attempts(task, entry).items() if attempt.reply}

    def entry_replays(self, task: Task, entry: Entry) -> list[tuple[Cell, CellReplay]]:
        """Returns one entry's cells, replayed afresh, in order of repeat. Its scaffold may be an earlier version."""
        replayer, journal = TaskReplayer(self._vault, self.library, task), self._journal(task, entry.model)
        is_earlier = self.library.is_earlier(entry.scaffold)
        cells = replayer.earlier_cells(journal, entry.scaffold) if is_earlier else replayer.cells(journal, entry)
        own = [(cell, replay) for cell, replay in cells if replay and cell.entry == entry]
        return sorted(own, key=lambda pair: pair[0].repeat)

    def exchanges(self, task: Task, entry: Entry) -> list[Exchange]:
        """Returns the exchanges of an entry's calls as they are now planned, whichever entry paid for them."""
        return [exchange for pair in self.entry_replays(task, entry) for exchange in exchanges_of(*pair)]

    def paid_requests(self, task: Task, entry: Entry) -> list[BilledRequest]:
        """Returns all that an entry's usage counts, under any settings of its model and version of its scaffold."""
        replayer = TaskReplayer(self._vault, self.library, task)
        return [
            BilledRequest(attempt, replayer.journals_with(journal).paid_for(journal, attempt))
            for journal in open_journals(self._vault, task.id)
            for attempt in journal.attempts
            if attempt.entry.model == entry.model and replayer.current_entry(attempt.entry) == entry
        ]

    def replays(self, task: Task) -> Iterator[tuple[Cell, CellReplay]]:
        """Yields each cell that has a transcript, replayed afresh. Only this gives the prompts, as none is stored."""
        replayer = TaskReplayer(self._vault, self.library, task)
        for journal in open_journals(self._vault, task.id):
            yield from ((cell, replay) for cell, replay in replayer.cells(journal) if replay)

    def _journal(self, task: Task, model: str) -> Journal:
        return Journal.open(self._vault, task.id, self._config.model(model))


def side_jobs(vault: Vault, tasks: Sequence[Task]) -> list[Task]:
    """Returns stand-ins for the jobs that are none of `tasks`. A ranking or a lesson keeps replies as a task does."""
    return [Task(name, prompt="") for name in sorted(set(side_job_ids(vault)) - {task.id for task in tasks})]
