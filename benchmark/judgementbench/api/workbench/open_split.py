"""One split of a workspace at one time. Each part is read when it is first wanted, and then kept."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path

import pandas as pd

from judgementbench.analysis.blending import Blender
from judgementbench.analysis.disagreements import JudgedItem, best_entries, judged_items, worst_first
from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.leaderboard import Leaderboard, leaderboard
from judgementbench.analysis.names import find_entry
from judgementbench.analysis.results import Results, score_tasks
from judgementbench.api.hooks import Hooks
from judgementbench.api.scoring import scored
from judgementbench.api.session import InMemorySession, open_vault
from judgementbench.api.status import WorkspaceStatus, status
from judgementbench.cells.reader import CellReader
from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.records import Entry, Split, Task
from judgementbench.grading.discussion import AgendaItem, by_priority
from judgementbench.stats.metrics import Compressed
from judgementbench.store.access import Part
from judgementbench.store.gold import Gold, load_gold
from judgementbench.store.in_memory import CacheMemory
from judgementbench.store.tasks import Selection, load_tasks

_MOST_KEPT = 8


class NoAccessError(JudgementBenchError):
    """The user's key was not given this part of the workspace."""


class HoldoutClosedError(JudgementBenchError):
    """Going on would be a look at the holdout, which the user has not asked for."""


class _KeptNotices(Hooks):
    def __init__(self) -> None:
        self.warnings: list[str] = []

    def notify(self, message: str) -> None:
        if message.startswith("Warning") and message not in self.warnings:
            self.warnings.append(message)


class OpenSplit:
    def __init__(
        self, folder: Path, memory: CacheMemory, *, dev: OpenSplit | None = None, may_score: bool = True
    ) -> None:
        """With `dev`, which weights are fitted on, this is the holdout. Whoever opens that logs the look."""
        self.name: Split = "holdout" if dev else "dev"
        self._dev, self.may_score, self._notices = dev or self, may_score, _KeptNotices()
        self._session = InMemorySession(folder, self._notices, memory)
        self.vault = open_vault(self._session)
        self.vault.require(["tasks"], "open this workspace")
        self.reader = CellReader(self.vault)
        self.gold = cache(self._load_gold)
        self.disagreements = lru_cache(_MOST_KEPT)(self._disagreements)
        self._with_versions = lru_cache(_MOST_KEPT)(self._score_with_versions)

    @property
    def warnings(self) -> Sequence[str]:
        return self._notices.warnings

    def require(self, part: Part) -> None:
        if not self.vault.has(part):
            raise NoAccessError(
                f"Your key has no {part} access. A member with full access can give it with `jb key add`."
            )

    @cached_property
    def tasks(self) -> dict[str, Task]:
        return {task.id: task for task in load_tasks(self.vault, Selection(split=self.name))}

    @cached_property
    def status(self) -> WorkspaceStatus:
        return status(self._session, split=self.name)

    @cached_property
    def by_priority(self) -> list[AgendaItem]:
        """Every item in the agenda's order, whether or not it is on the agenda."""
        compression = Compressed(**self.vault.workspace.config.compression.model_dump())
        return by_priority([(task, self.gold(task.id)) for task in self.tasks.values()], compression)

    @cached_property
    def results(self) -> Results:
        self.require("gold")
        if not self.may_score:
            raise HoldoutClosedError("The workspace has changed since you opened the holdout, so its scores may have.")
        return scored(self._session, self.vault, None, self.name, "compressed", purpose=None)

    @cached_property
    def board(self) -> Leaderboard:
        return leaderboard(self.results)

    @cached_property
    def models(self) -> tuple[Entry, ...]:
        return best_entries(self.board)

    @cached_property
    def model_scores(self) -> pd.DataFrame:
        """Each model's best entry, by task."""
        return self.results.scores.loc[list(map(str, self.models))]

    @cached_property
    def disputed(self) -> set[tuple[str, str]]:
        """The items that every model disputes, each as its task and its id."""
        items = self.disagreements(self.models)
        return {(judged.task, judged.item.id) for judged in items if judged.is_disputed_by_all}

    def entry(self, name: str) -> Entry:
        """Its scaffold may be an earlier version."""
        if "@" in name and self.reader.library.is_earlier((entry := Entry.parse(name)).scaffold):
            return entry
        return find_entry(self.results, name)

    def results_with(self, entries: Sequence[Entry]) -> Results:
        """`results`, or where an entry is an earlier version, those of only these entries."""
        is_known = all(entry in self.results.notes for entry in entries)
        return self.results if is_known else self._with_versions(tuple(entries))

    def require_scores(self, results: Results, entry: Entry) -> None:
        if entry not in results.scored_entries:
            words = ["jb", "run", "--model", entry.model, "--scaffold", entry.scaffold, "--split", self.name]
            raise InputError(f"{entry} has no scores on these tasks. `{shlex.join(words)}` gets them.")

    def graded(self, task: str, entries: Sequence[Entry] = ()) -> GradedTask:
        results = self.results_with(entries)
        if task in results.unscorable:
            raise InputError(f'Task "{task}" is not scored, as {results.unscorable[task]}.')
        if task not in results.tasks:
            raise InputError(f'Task "{task}" is not scored.')
        return results.graded_tasks[results.tasks.index(task)]

    def _load_gold(self, task: str) -> Gold:
        self.require("gold")
        return load_gold(self.vault, task)

    def _disagreements(self, entries: tuple[Entry, ...]) -> list[JudgedItem]:
        """Over all the tasks, worst first."""
        graded_tasks = self.results_with(entries).graded_tasks
        return worst_first([judged for graded in graded_tasks for judged in judged_items(graded, entries)])

    def _score_with_versions(self, entries: tuple[Entry, ...]) -> Results:
        versions = [entry for entry in entries if entry not in self.results.notes]
        if fault := next(filter(None, (self.reader.library.fault(entry.scaffold) for entry in versions)), None):
            raise InputError(fault)
        config = self.results.config
        blender = Blender(config.with_only(lambda _: False), lambda: self._dev._replayed(versions))
        graded_tasks = [
            replace(now, cells=[*(cell for cell in now.cells if cell.entry in entries), *earlier.cells])
            for now, earlier in zip(self.results.graded_tasks, blender.complete(self._replayed(versions)), strict=True)
        ]
        results = score_tasks(config, graded_tasks)
        for entry in versions:
            self.require_scores(results, entry)
            # Its name says what it is, and nothing is published from here.
            results.notes[entry].is_draft = False
        return results

    def _replayed(self, entries: Sequence[Entry]) -> list[GradedTask]:
        """The tasks with only these entries' cells, as they were run."""
        return [
            replace(
                graded, cells=[cell for entry in entries for cell, _ in self.reader.entry_replays(graded.task, entry)]
            )
            for graded in self.results.graded_tasks
        ]
