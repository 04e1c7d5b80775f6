"""Where every command gets its cells, usage and transcripts."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

from judgementbench.cells.cache import CachedView, JournalCache
from judgementbench.cells.cell import Cell, State
from judgementbench.cells.exchanges import BilledRequest, Exchange, exchanges_of
from judgementbench.cells.from_journal import TaskReplayer
from judgementbench.cells.imported import with_imported
from judgementbench.cells.memory_cache import MemoryCache
from judgementbench.cells.released import load_released_cells
from judgementbench.cells.summary import JournalSummary, summarise
from judgementbench.cells.transcripts import Transcript, transcribe
from judgementbench.core.records import Entry, Model, Reply, Task
from judgementbench.scaffolds import Replay, ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.in_memory import InMemoryVault
from judgementbench.store.journal import Attempt, Journal, file_prefix, open_journals
from judgementbench.store.release_vault import ReleaseVault

T = TypeVar("T")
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

    def _cache(self, view: CachedView[T]) -> JournalCache[T]:
        if isinstance(self._vault, InMemoryVault):
            return MemoryCache(self._vault, self.library, view)
        return JournalCache(self._vault, self.library, view)

    def cells(self, tasks: Sequence[Task]) -> dict[str, list[Cell]]:
        """By task, one cell for each entry and repeat, whether it was run here or imported."""
        if isinstance(self._vault, ReleaseVault):
            return {task.id: load_released_cells(self._vault, self._vault.release, task.id) for task in tasks}
        return {task.id: self.cells_in(task, summaries) for task, summaries in self.summaries(tasks)}

    def earlier_cells(self, task: Task, versions: Collection[str]) -> list[Cell]:
        """Those of some earlier versions of scaffolds. They are seldom wanted, and so not cached."""
        replayer = TaskReplayer(self._config, self.library, task)
        journals = open_journals(self._vault, task.id) if versions else ()
        return [cell for journal in journals for name in versions for cell, _ in replayer.earlier_cells(journal, name)]

    def cells_in(self, task: Task, summaries: Sequence[JournalSummary]) -> list[Cell]:
        return with_imported(self._vault, task, (cell for summary in summaries for cell in summary.cells))

    def summaries(
        self, tasks: Sequence[Task], models: Collection[Model] | None = None
    ) -> Iterator[tuple[Task, list[JournalSummary]]]:
        """Each task with the summary of every model's journal, or of only those of `models`."""
        prefixes = None if models is None else set(map(file_prefix, models))
        return zip(tasks, self._summaries.read(tasks, prefixes), strict=True)

    def transcripts(
        self, tasks: Sequence[Task], entries: Collection[Entry], *, only_done: bool = True
    ) -> dict[Entry, TranscriptsByTask]:
        """By entry and task, one for each repeat. A stale cell has none, nor has a control or an import."""
        by_entry: dict[Entry, TranscriptsByTask] = {entry: defaultdict(list) for entry in entries}
        prefixes = {file_prefix(self._config.model(entry.model)) for entry in entries}
        for task, by_model in zip(tasks, self._transcripts.read(tasks, prefixes), strict=True):
            for transcript in (transcript for transcripts in by_model for transcript in transcripts):
                if transcript.entry in by_entry and (transcript.state == State.DONE or not only_done):
                    by_entry[transcript.entry][task.id].append(transcript)
        return {entry: dict(by_task) for entry, by_task in by_entry.items()}

    def attempts(self, task: Task, model: str) -> dict[str, Attempt]:
        """By id, with their replies. They come from the journal, since the cache holds no text."""
        return {attempt.id: attempt for attempt in self._journal(task, model).attempts}

    def replies(self, task: Task, model: str) -> dict[str, Reply]:
        """By the id of the attempt."""
        return {name: attempt.reply for name, attempt in self.attempts(task, model).items() if attempt.reply}

    def entry_replays(self, task: Task, entry: Entry) -> list[tuple[Cell, Replay]]:
        """One entry's cells with their calls, replayed afresh, by repeat. Its scaffold may be an earlier version."""
        return self._own_replays(
            TaskReplayer(self._config, self.library, task), self._journal(task, entry.model), entry
        )

    def exchanges(self, task: Task, entry: Entry) -> list[Exchange]:
        """Those of an entry's calls as they are now planned, whichever entry paid for them."""
        replayer, journal = TaskReplayer(self._config, self.library, task), self._journal(task, entry.model)
        replays = self._own_replays(replayer, journal, entry)
        return [exchange for cell, replay in replays for exchange in exchanges_of(cell, replay, journal, replayer)]

    def paid_requests(self, task: Task, entry: Entry) -> list[BilledRequest]:
        """All that its usage counts, under any settings of its model and any version of its scaffold."""
        replayer = TaskReplayer(self._config, self.library, task)
        return [
            BilledRequest(attempt, replayer.charge(journal, entry.model, attempt))
            for journal in open_journals(self._vault, task.id)
            for attempt in journal.attempts
            if attempt.entry.model == entry.model and replayer.current_entry(attempt.entry) == entry
        ]

    def replays(self, task: Task) -> Iterator[tuple[Cell, Replay, Journal]]:
        """Each cell that has a transcript, replayed afresh. Only this gives the prompts, which are stored nowhere."""
        replayer = TaskReplayer(self._config, self.library, task)
        for journal in open_journals(self._vault, task.id):
            yield from ((cell, replay, journal) for cell, replay in replayer.cells(journal) if replay)

    def _journal(self, task: Task, model: str) -> Journal:
        return Journal.open(self._vault, task.id, self._config.model(model))

    def _own_replays(self, replayer: TaskReplayer, journal: Journal, entry: Entry) -> list[tuple[Cell, Replay]]:
        is_earlier = self.library.is_earlier(entry.scaffold)
        cells = replayer.earlier_cells(journal, entry.scaffold) if is_earlier else replayer.cells(journal, entry)
        own = [(cell, replay) for cell, replay in cells if replay and cell.entry == entry]
        return sorted(own, key=lambda pair: pair[0].repeat)
