"""Holding a registered study to what it said it would count."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from judgementbench.analysis.contrasts import Contrast, contrast, mean_of
from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.loading import GradedTaskLoader
from judgementbench.analysis.results import Results, score_tasks
from judgementbench.cells.cell import CellCost
from judgementbench.cells.reader import CellReader
from judgementbench.core.phrases import counted
from judgementbench.core.records import Entry, Task
from judgementbench.stats.contrasts import contrast_bounds
from judgementbench.stats.intervals import Interval
from judgementbench.stats.metrics import Array
from judgementbench.store import Vault
from judgementbench.store.holdout_looks import count_looks
from judgementbench.store.journal import now
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from judgementbench.store.transaction import transaction
from judgementbench.studies.registry import (
    STUDIES,
    Evaluation,
    Study,
    StudyPlan,
    StudyVerdict,
    entries_to_run,
    fingerprints,
    load_study,
)


def evaluate(vault: Vault, name: str) -> Study:
    """The study with one more evaluation. Each is kept, as looking until it passes is a way to cheat."""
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
    """Decided only if the interval, and both bounds over the missing cells, lie on one side of the threshold."""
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
    """Shape (members, repeats, tasks), with NaN for each registered cell that has no score."""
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
    """Over all the registered tasks."""
    weights, (_, repeat_count, task_count) = np.array(list(found.weights.values())), repeats.shape
    return contrast_bounds(np.repeat(weights / repeat_count, repeat_count), repeats.reshape(-1, task_count))


def _spent(graded_tasks: Sequence[GradedTask], entry: Entry) -> CellCost:
    """On failed cells too."""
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
    """Also those that another entry paid for, or that came in by a merge."""
    reader, earlier = CellReader(vault), set[str]()
    for entry, by_task in reader.transcripts(tasks, entries_to_run(vault, study.plan), only_done=False).items():
        for task in tasks:
            if calls := {call.identity for transcript in by_task.get(task.id, ()) for call in transcript.calls}:
                attempts = (attempt for attempt in reader.attempts(task, entry.model).values() if attempt.call in calls)
                earlier.update(attempt.id for attempt in attempts if attempt.reply and attempt.time < study.time)
    return len(earlier)
