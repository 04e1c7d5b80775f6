"""The benchmark at one time, a release or now, in the form in which two are compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from judgementbench.analysis.graded_task import EntryFilter, GoldVector, GradedTask
from judgementbench.analysis.loading import GradedTaskLoader
from judgementbench.core.config import Config
from judgementbench.core.records import Entry
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.gold import load_gold
from judgementbench.store.tasks import Selection, load_tasks


@dataclass(frozen=True)
class Snapshot:
    config: Config
    dev: Sequence[GradedTask]
    """With their cells as they were run, before any blend or fitted weight."""
    holdout: Sequence[GradedTask]
    """With no cells, since to see their scores would be a look."""
    entries: Sequence[Entry]
    scaffolds: Mapping[str, str | None]
    """The fingerprint of each that an entry has."""
    in_suite: set[Entry]
    """The entries that are no drafts."""

    @classmethod
    def of(cls, vault: Vault, purpose: str | None, *, public: EntryFilter | None = None) -> Self:
        """With `public`, it holds only the dev tasks, and the entries that pass."""
        config, library = vault.workspace.config, ScaffoldLibrary.of(vault)
        tasks = load_tasks(vault, Selection(split="dev" if public else "all"))
        dev = GradedTaskLoader(vault).unblended([task for task in tasks if task.split == "dev"], purpose)
        if public:
            dev = [graded.with_only(public) for graded in dev]
            config = config.with_only(public)
        held_out = [(task, load_gold(vault, task.id)) for task in tasks if task.split == "holdout"]
        entries = sorted({cell.entry for graded in dev for cell in graded.usable})
        return cls(
            config,
            dev,
            [GradedTask(task, gold, GoldVector.of(task, gold), ()) for task, gold in held_out],
            entries,
            {entry.scaffold: library.fingerprint(entry.scaffold) for entry in entries},
            set(filter(public or config.includes, entries)),
        )

    @property
    def tasks(self) -> dict[str, GradedTask]:
        return {graded.task.id: graded for graded in (*self.dev, *self.holdout)}
