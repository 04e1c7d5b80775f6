"""Registered studies: a claim and its test, frozen before the calls are made."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from judgementbench.analysis.contrasts import Weights, mean_of, minus
from judgementbench.analysis.graded_task import GoldVector
from judgementbench.cells.cell import CellCost, State
from judgementbench.cells.reader import CellReader
from judgementbench.core.config import EntryName, Section, read_toml, validate
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.hashing import digest
from judgementbench.core.records import Entry, MetricName, Split, Task
from judgementbench.core.workspace import file_stem
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.scaffolds.versions import earlier_version_fault
from judgementbench.stats.contrasts import slope_weights
from judgementbench.stats.intervals import Interval
from judgementbench.store import BundleFolder, Format, Vault
from judgementbench.store.access import STUDY_FOLDER
from judgementbench.store.gold import load_gold
from judgementbench.store.holdout_looks import count_looks
from judgementbench.store.journal import now
from judgementbench.store.tasks import Selection, load_tasks
from judgementbench.store.transaction import transaction

StudyVerdict = Literal["supported", "refuted", "undecided"]

_PUBLIC_PLAN = {
    "claim", "changes", "held_fixed", "measure", "entries", "versus", "gain_over", "positions", "refuted_if",
    "threshold", "metric", "repeats", "split",
}  # fmt: skip


class StudyPlan(Section):
    """A study file."""

    version: Literal[1] = 1
    claim: str = Field(min_length=1)
    changes: str = Field(min_length=1)
    held_fixed: str = Field(min_length=1)
    measure: Literal["mean", "gap", "trend"]
    entries: tuple[EntryName, ...] = Field(min_length=1)
    versus: tuple[EntryName, ...] = ()
    gain_over: str | None = Field(default=None, min_length=1)
    """A scaffold. With one, an entry counts by its gain over the same model under that scaffold."""
    positions: tuple[float, ...] = ()
    refuted_if: Literal["below", "above"]
    threshold: float
    metric: MetricName = "compressed"
    repeats: int = Field(default=1, ge=1)
    split: Split = "dev"
    tasks: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _fits_its_measure(self) -> Self:
        if bool(self.versus) != (self.measure == "gap"):
            raise ValueError("a gap needs versus, and no other measure takes it")
        named = _parsed(self.entries + self.versus)
        if len(set(named)) < len(named):
            raise ValueError("name each entry once")
        if self.gain_over and self.measure == "trend":
            raise ValueError("gain_over is for a mean or a gap")
        if any(entry.scaffold == self.gain_over for entry in named):
            raise ValueError("gain_over is the scaffold that gains are measured from, so name no entry under it")
        if self.positions and (self.measure != "trend" or len(self.positions) != len(self.entries)):
            raise ValueError("positions is for a trend, with one number for each entry")
        if self.measure == "trend" and len(set(self.positions or self.entries)) < 2:
            raise ValueError("a trend needs two different positions or more")
        return self

    @property
    def members(self) -> list[Entry]:
        """The entries that are named, and those that their gains are over."""
        return list(self.weights)

    @property
    def weights(self) -> Weights:
        """What is counted is the sum of the members' scores under these."""
        entries = _parsed(self.entries)
        if self.measure == "trend":
            slope = slope_weights(np.array(self.positions or range(len(entries)), dtype=float))
            return dict(zip(entries, slope.tolist(), strict=True))
        return minus(mean_of(entries, self.gain_over), mean_of(_parsed(self.versus), self.gain_over))


def _parsed(names: Sequence[str]) -> list[Entry]:
    return list(map(Entry.parse, names))


@dataclass(frozen=True)
class Fingerprints:
    tasks: dict[str, str]
    gold: dict[str, str]
    scaffolds: dict[str, str]
    models: dict[str, str]
    compression: str


@dataclass(frozen=True)
class Evaluation:
    """It names no task, so that it can be published."""

    time: datetime
    verdict: StudyVerdict
    estimate: Interval | None
    tasks: int
    bounds: tuple[float, float]
    """With every missing cell at its worst, and at its best."""
    level: Interval | None
    """The entries' mean score, for a trend."""
    level_bounds: tuple[float, float] | None
    missing_cells: int
    deviations: tuple[str, ...]
    earlier_replies: int
    compute: dict[str, CellCost]
    looks: int = 0
    """At the study's holdout tasks, up to and with this one."""
    rescored_tasks: int = 0
    """Only an earlier release scored entries again on the items that they shared. This is on how many tasks."""


@dataclass(frozen=True)
class Study:
    name: str
    plan: StudyPlan = field(repr=False)
    time: datetime
    fingerprints: Fingerprints
    earlier_cells: int
    earlier_looks: int
    evaluations: tuple[Evaluation, ...] = ()
    shown_grades: tuple[Entry, ...] = ()
    """The entries that used a lesson when it was registered, or in any evaluation."""

    @property
    def registration(self) -> dict[str, Any]:
        """All that was registered, in a form that may be published. Seals are posted, so no release may change it."""
        return {
            "name": self.name,
            "time": self.time.isoformat(),
            "plan": self.plan.model_dump(mode="json", include=_PUBLIC_PLAN, exclude_none=True),
            "tasks": len(self.fingerprints.tasks),
            "earlier_cells": self.earlier_cells,
            "earlier_looks": self.earlier_looks,
            "private": digest(asdict(self.fingerprints)),
        }

    @property
    def seal(self) -> str:
        return digest(self.registration)

    @property
    def verdict(self) -> str | None:
        """That of the last evaluation."""
        return self.evaluations[-1].verdict if self.evaluations else None


STUDIES = BundleFolder(
    STUDY_FOLDER,
    Format("study", 3, Study, if_lost="register the study again"),
    lambda study: study.name,
    lambda vault, name: file_stem(name),
)


def register(vault: Vault, path: Path) -> Study:
    """The study is named after its file. Registering the same plan again changes nothing."""
    plan = validate(StudyPlan, read_toml(path), path)
    with transaction(vault) as change:
        if old := STUDIES.get(vault, path.stem):
            if old.plan != plan:
                raise InputError(
                    f'"{old.name}" is registered with another plan, which cannot change. Use a new file name.'
                )
            return old
        for task in load_tasks(vault, Selection(plan.tasks, "all")) if plan.tasks else ():
            if task.split != plan.split:
                raise InputError(f'{path}: task "{task.id}" is in the {task.split} split, and split is "{plan.split}".')
        selected = load_tasks(vault, Selection(plan.tasks, plan.split))
        tasks = [task for task in selected if not GoldVector.of(task, load_gold(vault, task.id)).problem]
        if len(tasks) < 2:
            raise InputError(f"{path}: a study needs two {plan.split} tasks or more that have gold.")
        reader, members = CellReader(vault), entries_to_run(vault, plan)
        cells = [cell for task_cells in reader.cells(tasks).values() for cell in task_cells]
        imported = {cell.entry for cell in cells if cell.is_imported}
        run_here = [entry for entry in members if entry not in imported]
        for entry in run_here:
            reader.library.get(entry.scaffold)
        if fault := earlier_version_fault(reader.library, (entry.scaffold for entry in run_here), "a study"):
            raise InputError(f"{path}: {fault}")
        study = Study(
            path.stem,
            plan,
            now(),
            fingerprints(vault, plan, tasks),
            sum(cell.entry in members and cell.state == State.DONE for cell in cells),
            count_looks(vault, tasks),
            shown_grades=tuple(entry for entry in run_here if reader.library.uses_lesson(entry.scaffold)),
        )
        change.seal(STUDIES.pack(vault, study))
    return study


def load_studies(vault: Vault) -> list[Study]:
    return [STUDIES.open(vault, path) for path in STUDIES.paths(vault)]


def load_study(vault: Vault, name: str) -> Study:
    if study := STUDIES.get(vault, name):
        return study
    hint = suggestion(name, (known.name for known in load_studies(vault)))
    raise InputError(f'There is no study "{name}".{hint} See `jb study list`.')


def entries_to_run(vault: Vault, plan: StudyPlan) -> list[Entry]:
    """With each blend replaced by its members."""
    blends = vault.workspace.config.blend_entries
    return list(
        dict.fromkeys(
            member for entry in plan.members for member in (blends[entry].entries if entry in blends else [entry])
        )
    )


def fingerprints(vault: Vault, plan: StudyPlan, tasks: list[Task]) -> Fingerprints:
    config, library, entries = vault.workspace.config, ScaffoldLibrary.of(vault), entries_to_run(vault, plan)
    blends = {
        entry.model: digest(blend.model_dump())
        for entry, blend in config.blend_entries.items()
        if entry in plan.members
    }
    return Fingerprints(
        {task.id: task.fingerprint for task in tasks},
        {task.id: GoldVector.of(task, load_gold(vault, task.id)).fingerprint for task in tasks},
        {entry.scaffold: known for entry in entries if (known := library.fingerprint(entry.scaffold))},
        {entry.model: config.model(entry.model).fingerprint for entry in entries} | blends,
        digest(config.compression.model_dump()),
    )
