"""The workspace as the workbench holds it: kept open, and read again when its files change."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path

import pandas as pd

from judgementbench.core.errors import InputError, JudgementBenchError
from judgementbench.core.hooks import Hooks
from judgementbench.core.records import Entry, Part, Split, Task
from judgementbench.core.workspace import CONFIG_FILE
from judgementbench.grading.discussion import AgendaItem, by_priority
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.status import WorkspaceStatus, status
from judgementbench.scoring.blends import Blender
from judgementbench.scoring.disagreements import JudgedItem, best_entries, judged_items, worst_first
from judgementbench.scoring.entry_sets import find_entry
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.scoring.results import Results, score_tasks, scored
from judgementbench.scoring.view import Leaderboard, view_of
from judgementbench.stats.metrics import Compressed
from judgementbench.store.gold import Gold
from judgementbench.store.gold_log import load_gold
from judgementbench.store.holdout_looks import FOLDER as LOOKS
from judgementbench.store.holdout_looks import HoldoutLook, load_looks, log_look
from judgementbench.store.keys import BUNDLE_FOLDERS, CACHE, KEYS_FILE, PARTS, has_holdout, identity_path
from judgementbench.store.session import Session, open_vault
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.store.vault import CacheMemory

Stamp = frozenset[tuple[str, int, int]]

_MOST_KEPT = 8


def stamp_of(root: Path) -> Stamp:
    """Returns the path, size and time of each file that scores or access depend on, without opening any."""
    skipped = {str(root / CACHE), str(root / LOOKS)}
    paths = [str(path) for path in (root / CONFIG_FILE, root / KEYS_FILE, identity_path())]
    for name in (*BUNDLE_FOLDERS, "scaffolds"):
        for folder, folders, files in os.walk(root / name):
            folders[:] = [inner for inner in folders if f"{folder}{os.sep}{inner}" not in skipped]
            paths += (f"{folder}{os.sep}{file}" for file in files if not file.startswith("."))
    stamp = set()
    for path in paths:
        with suppress(FileNotFoundError):
            stat = os.stat(path)  # noqa: PTH116 - a Path for each of many files is slow
            stamp.add((path, stat.st_size, stat.st_mtime_ns))
    return frozenset(stamp)


class NoAccessError(JudgementBenchError):
    """An error for a part of the workspace that the user's key was not given."""


class HoldoutClosedError(JudgementBenchError):
    """An error for a request that would be a look at the holdout, which the user has not asked for."""


class _KeptNotices(Hooks):
    def __init__(self) -> None:
        self.warnings: list[str] = []

    def notify(self, message: str) -> None:
        if message.startswith("Warning") and message not in self.warnings:
            self.warnings.append(message)


class OpenSplit:
    """One split of a workspace at one time. Each part is read when it is first wanted, and then kept."""

    def __init__(
        self, folder: Path, memory: CacheMemory, *, dev: OpenSplit | None = None, may_score: bool = True
    ) -> None:
        """Opens the dev split, or the holdout if given `dev` to fit weights on. The caller logs that look."""
        self.name: Split = "holdout" if dev else "dev"
        self._dev, self.may_score, self.notices = dev or self, may_score, _KeptNotices()
        self._session = Session(folder, self.notices, memory)
        self.vault = open_vault(self._session)
        self.vault.require(["tasks"], "open this workspace")
        self.reader = CellReader(self.vault)
        self.gold = cache(self._load_gold)
        self.disagreements = lru_cache(_MOST_KEPT)(self._disagreements)
        self._with_versions = lru_cache(_MOST_KEPT)(self._score_with_versions)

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
        return view_of(self.results)

    @cached_property
    def models(self) -> tuple[Entry, ...]:
        return best_entries(self.board)

    @cached_property
    def model_scores(self) -> pd.DataFrame:
        """The scores of each model's best entry, by task."""
        return self.results.scores.loc[list(map(str, self.models))]

    @cached_property
    def disputed(self) -> set[tuple[str, str]]:
        """The items that every model disputes, each as its task and its id."""
        items = self.disagreements(self.models)
        return {(judged.task, judged.item.id) for judged in items if judged.is_disputed_by_all}

    def entry(self, name: str) -> Entry:
        """Returns the entry of this name, whose scaffold may be an earlier version."""
        if "@" in name and self.reader.library.is_earlier((entry := Entry.parse(name)).scaffold):
            return entry
        return find_entry(self.results, name)

    def results_with(self, entries: Sequence[Entry]) -> Results:
        """Returns `results`, or the results of only these entries if one of them is an earlier version."""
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
        """Returns the entries' disagreements with gold over all the tasks, worst first."""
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
        """Returns the tasks with only these entries' cells, as they were run."""
        return [
            replace(
                graded, cells=[cell for entry in entries for cell, _ in self.reader.entry_replays(graded.task, entry)]
            )
            for graded in self.results.graded_tasks
        ]


class Workbench:
    def __init__(self, session: Session) -> None:
        self.folder = session.folder
        self._memory = CacheMemory()
        self._stamp: Stamp = frozenset()
        self._holdout: OpenSplit | None = None
        self._looked_at: set[str] = set()
        self._refresh()

    @property
    def has_holdout(self) -> bool:
        return has_holdout(self.folder)

    @property
    def is_holdout_open(self) -> bool:
        return self._holdout is not None

    @property
    def may_score_holdout(self) -> bool:
        return self._holdout is not None and self._holdout.may_score

    def dev(self) -> OpenSplit:
        self._refresh()
        return self._dev

    def holdout(self) -> OpenSplit:
        self._refresh()
        self._dev.require("holdout")
        if self._holdout is None:
            raise HoldoutClosedError("The holdout is closed.")
        if self._holdout.tasks.keys() - self._looked_at:
            self.close_holdout()
            raise HoldoutClosedError("The holdout is closed, as it has gained a task since you opened it.")
        return self._holdout

    def looks(self) -> list[HoldoutLook]:
        return load_looks(self.dev().vault)

    def open_holdout(self) -> None:
        """Opens the holdout as it is now, and logs one look. While that look lasts, it does nothing."""
        self.dev().require("holdout")
        if self.may_score_holdout:
            return
        holdout = OpenSplit(self.folder, self._memory, dev=self._dev)
        if not holdout.tasks:
            raise InputError("No task is held out.")
        log_look(holdout.vault, list(holdout.tasks.values()), "view")
        self._holdout, self._looked_at = holdout, set(holdout.tasks)

    def close_holdout(self) -> None:
        self._holdout = None

    def _refresh(self) -> None:
        if (stamp := stamp_of(self.folder)) == self._stamp:
            return
        self._dev = OpenSplit(self.folder, self._memory)
        self.access = set(filter(self._dev.vault.has, PARTS))
        if self._holdout:
            self._holdout = OpenSplit(self.folder, self._memory, dev=self._dev, may_score=False)
        self._stamp = stamp
