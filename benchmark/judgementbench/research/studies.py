"""Registers a study, which freezes a claim and its test before the calls are made, and evaluates it as registered."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from judgementbench.core.config import EntryName, Section, read_toml, validate
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.hashing import digest
from judgementbench.core.phrases import counted
from judgementbench.core.records import Entry, MetricName, Split, State, Task
from judgementbench.core.workspace import file_stem
from judgementbench.running.cell_reader import CellReader
from judgementbench.running.cells import CellCost
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.versions import earlier_version_fault
from judgementbench.scoring.contrasts import Contrast, Weights, contrast, mean_of, minus
from judgementbench.scoring.graded_task import GoldVector, GradedTask
from judgementbench.scoring.results import GradedTaskLoader, Results, score_tasks
from judgementbench.stats.intervals import Interval, contrast_bounds, slope_weights
from judgementbench.stats.metrics import Array
from judgementbench.store.gold_log import load_gold
from judgementbench.store.holdout_looks import count_looks
from judgementbench.store.journal_records import now
from judgementbench.store.keys import STUDY_FOLDER
from judgementbench.store.tasks import EVERY_TASK, BundleFolder, Selection, load_tasks
from judgementbench.store.transaction import transaction
from judgementbench.store.vault import Format, Vault

StudyVerdict = Literal["supported", "refuted", "undecided"]

_PUBLIC_PLAN = {
    "claim", "changes", "held_fixed", "measure", "entries", "versus", "gain_over", "positions", "refuted_if",
    "threshold", "metric", "repeats", "split",
}  # fmt: skip


class StudyPlan(Section):
    """The contents of a study file."""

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
        """The weight of each member's score in the sum that is tested."""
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
    """One evaluation of a study. It names no task, so that it can be published."""

    time: datetime
    verdict: StudyVerdict
    estimate: Interval | None
    tasks: int
    bounds: tuple[float, float]
    """The estimate with every missing cell at its worst, and at its best."""
    level: Interval | None
    """The entries' mean score, for a trend."""
    level_bounds: tuple[float, float] | None
    missing_cells: int
    deviations: tuple[str, ...]
    earlier_replies: int
    compute: dict[str, CellCost]
    looks: int = 0
    """The looks at the study's holdout tasks, up to and with this one."""
    rescored_tasks: int = 0
    """The tasks on which entries were scored again on the items that they shared. Only older records have any."""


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
        """The verdict of the last evaluation."""
        return self.evaluations[-1].verdict if self.evaluations else None


STUDIES = BundleFolder(
    STUDY_FOLDER,
    Format("study", 3, Study, if_lost="register the study again"),
    lambda study: study.name,
    lambda vault, name: file_stem(name),
)


def register(vault: Vault, path: Path) -> Study:
    """Registers a study under the name of its file. Registering the same plan again changes nothing."""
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
    """Returns the plan's members, with each blend replaced by its own members."""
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


def evaluate(vault: Vault, name: str) -> Study:
    """Adds an evaluation to a study and seals it. Each is kept, as looking until it passes is a way to cheat."""
    with transaction(vault) as change:
        study = load_study(vault, name)
        if study.plan.split == "holdout":
            vault.require(["holdout"], "evaluate a study on the holdout")
        tasks = [task for task in load_tasks(vault, EVERY_TASK) if task.id in study.fingerprints.tasks]
        whole, members = GradedTaskLoader(vault).graded_tasks(tasks, f"study evaluate {study.name}"), study.plan.members
        shown = (cell.entry for graded in whole for cell in graded.usable if cell.saw_grades and cell.entry in members)
        study = replace(
            study,
            evaluations=(*study.evaluations, _evaluation(vault, study, whole)),
            shown_grades=tuple(sorted({*study.shown_grades, *shown})),
        )
        change.seal(STUDIES.pack(vault, study))
    return study


def verdict(plan: StudyPlan, estimate: Interval | None, bounds: tuple[float, float]) -> StudyVerdict:
    """Returns the verdict, which is decided only if the interval and both bounds lie on one side of the threshold."""
    if estimate is None or estimate.low is None or estimate.high is None:
        return "undecided"
    ends = (estimate.low, estimate.high, *bounds)
    side = "above" if min(ends) > plan.threshold else "below" if max(ends) < plan.threshold else None
    return "undecided" if side is None else "refuted" if side == plan.refuted_if else "supported"


def _evaluation(vault: Vault, study: Study, whole: Sequence[GradedTask]) -> Evaluation:
    plan, registered = study.plan, study.fingerprints.tasks
    tasks, members = [graded.task for graded in whole], plan.members
    graded_tasks = [
        replace(graded, cells=[cell for cell in graded.cells if cell.entry in members and cell.repeat <= plan.repeats])
        for graded in whole
    ]
    results = score_tasks(vault.workspace.config, graded_tasks, plan.metric)
    repeats = _by_repeat(results, plan, registered)
    counted_sum = contrast(results, plan.weights)
    estimate, bounds = _estimate(counted_sum), _bounds(counted_sum, repeats)
    level = level_bounds = None
    if plan.measure == "trend":
        mean = contrast(results, mean_of(members))
        level, level_bounds = _estimate(mean), _bounds(mean, repeats)
    deviations = list(_changes(vault, study, tasks))
    if extra := sum(cell.entry in members and cell.repeat > plan.repeats for graded in whole for cell in graded.usable):
        deviations.append(f"{counted(extra, 'cell')} beyond the registered repeats, not counted")
    if short := sum(
        len(scores) < plan.repeats for summary in results.notes.values() for scores in summary.repeats.values()
    ):
        deviations.append(f"{counted(short, 'score')} from fewer than the registered repeats")
    return Evaluation(
        now(),
        verdict(plan, estimate, bounds),
        estimate,
        len(counted_sum.tasks),
        bounds,
        level,
        level_bounds,
        int(np.isnan(repeats).sum()),
        tuple(deviations),
        _earlier_replies(vault, study, tasks),
        {str(entry): _spent(graded_tasks, entry) for entry in members},
        count_looks(vault, tasks),
    )


def _by_repeat(results: Results, plan: StudyPlan, tasks: Collection[str]) -> Array:
    """Returns the scores in shape (members, repeats, tasks), with NaN for each registered cell that has none."""
    table = np.full((len(plan.members), plan.repeats, len(tasks)), np.nan)
    for row, entry in enumerate(plan.members):
        repeats = results.notes[entry].repeats if entry in results.notes else {}
        for column, task in enumerate(tasks):
            scores = repeats.get(task, [])
            table[row, : len(scores), column] = scores
    return table


def _estimate(found: Contrast) -> Interval | None:
    return found.measurement.interval() if found.tasks else None


def _bounds(found: Contrast, repeats: Array) -> tuple[float, float]:
    """Returns a contrast over all the registered tasks, with every missing cell at its worst and at its best."""
    weights, (_, repeat_count, task_count) = np.array(list(found.weights.values())), repeats.shape
    return contrast_bounds(np.repeat(weights / repeat_count, repeat_count), repeats.reshape(-1, task_count))


def _spent(graded_tasks: Sequence[GradedTask], entry: Entry) -> CellCost:
    """Returns the cost of an entry's cells, failed ones included."""
    return sum(
        (cell.spent for graded in graded_tasks for cell in graded.cells if cell.entry == entry and cell.spent),
        CellCost(),
    )


def _changes(vault: Vault, study: Study, tasks: list[Task]) -> Iterator[str]:
    then, since = study.fingerprints, fingerprints(vault, study.plan, tasks)
    for what, old, new in (("text", then.tasks, since.tasks), ("gold", then.gold, since.gold)):
        if changed := sum(old[task] != new[task] for task in new):
            yield f"the {what} of {counted(changed, 'task')} changed"
    if gone := len(then.tasks) - len(tasks):
        yield f"{counted(gone, 'task')} removed"
    if moved := sum(task.split != study.plan.split for task in tasks):
        yield f"{counted(moved, 'task')} moved to the other split"
    for what, old, new in (("scaffold", then.scaffolds, since.scaffolds), ("model", then.models, since.models)):
        yield from (f"the {what} {name} changed" for name in old if old[name] != new.get(name))
    if then.compression != since.compression:
        yield "the compression settings changed"


def _earlier_replies(vault: Vault, study: Study, tasks: Sequence[Task]) -> int:
    """Counts the replies from before registration, even those that another entry paid for or that a merge brought."""
    reader, earlier = CellReader(vault), set[str]()
    for entry, by_task in reader.transcripts(tasks, entries_to_run(vault, study.plan), only_done=False).items():
        for task in tasks:
            if calls := {call.identity for transcript in by_task.get(task.id, ()) for call in transcript.calls}:
                attempts = (attempt for attempt in reader.attempts(task, entry).values() if attempt.call in calls)
                earlier.update(attempt.id for attempt in attempts if attempt.reply and attempt.time < study.time)
    return len(earlier)
