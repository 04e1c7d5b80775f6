"""Splits the change in an entry's score between two snapshots into its causes: tasks, gold, prompts and metric.

The first snapshot is turned into the second one cause at a time, and scored after each step, so the parts add up to the
whole. Gold, prompts and metric are changed, in that order, on the cells that both have. Going from all of the first's
cells to the shared ones, and from those to all of the second's, is the part of the tasks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Self

from judgementbench.core.arguments import checked
from judgementbench.core.config import Config
from judgementbench.core.records import Entry
from judgementbench.core.results import JSON_INLINE, NOT_IN_JSON, Result
from judgementbench.releases.changes import (
    NO_CHANGES,
    Changes,
    Snapshot,
    changes_between,
    describe_changes,
    is_same_task,
    was_regraded_with_an_edit,
)
from judgementbench.scaffolds.catalogue import warn_of_broken_scaffolds
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scoring.blends import Blender
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.scoring.results import score_tasks
from judgementbench.scoring.view import LeaderboardRow, view_of
from judgementbench.stats.intervals import ROUNDING
from judgementbench.store.session import Session, as_released, open_vault

_PARTS = (
    "Each change is split by making one kind of change at a time. Tasks: tasks added, removed or edited, scores gained "
    "or lost, further repeats, and the other models that an incomplete entry is adjusted against. Gold: changed "
    "grades. Prompts: other replies on the same tasks, after an edit to a scaffold or to a model's settings, or on "
    "asking again. Metric: the compression. The parts add up to the change. They are not tests, and new replies differ "
    "by chance too."
)
_INSEPARABLE = (
    "A task was both edited and regraded, so the parts of tasks and gold cannot be separated. Their sum is under Tasks."
)


@dataclass(frozen=True)
class ScoreChange:
    entry: Entry = field(metadata=JSON_INLINE)
    label: str
    simulated: bool
    draft: bool
    before: float
    after: float
    change: float
    tasks: float
    gold: float | None
    """The part of gold, or None if it cannot be separated from the part of the tasks, which then includes it."""
    prompts: float
    metric: float
    saw_grades: bool = False

    def rounded(self, digits: int) -> Self:
        """Rounds the figures so that the parts still add up to the change, as they must in a printed table."""
        steps = accumulate((self.before, self.tasks, self.gold or 0, self.prompts))
        totals = [round(total, digits) for total in (*steps, self.after)]
        tasks, gold, prompts, metric = (later - earlier for earlier, later in pairwise(totals))
        before, after = totals[0], totals[-1]
        return replace(
            self,
            before=before,
            after=after,
            change=after - before,
            tasks=tasks,
            gold=None if self.gold is None else gold,
            prompts=prompts,
            metric=metric,
        )


def score_changes(a: Snapshot, b: Snapshot, metric: str = "compressed") -> list[ScoreChange]:
    """Returns the change of each entry that both snapshots rank on their dev tasks, the second's best first."""
    olds, news = _on_shared_cells(a.dev, b.dev)
    regraded = [replace(old, grades=new.grades, gold=new.gold) for old, new in zip(olds, news, strict=True)]
    old_metric = b.config.model_copy(update={"compression": a.config.compression})
    first, last = _rows(a.config, a.dev, metric), _rows(b.config, b.dev, metric)
    steps = [
        _rows(config, graded_tasks, metric)
        for config, graded_tasks in ((a.config, olds), (a.config, regraded), (old_metric, news), (b.config, news))
    ]
    earlier = {graded.task.id: graded for graded in a.dev}
    is_mixed = any(was_regraded_with_an_edit(earlier[new.task.id], new) for new in b.dev if new.task.id in earlier)
    changes = []
    for entry, row in last.items():
        if entry in first:
            before = first[entry].score
            # An entry with too few shared cells to be ranked has, in effect, been scored on other tasks.
            scores = [step[entry].score for step in steps] if all(entry in step for step in steps) else [before] * 4
            parts = (
                (scores[0] - before) + (row.score - scores[-1]),
                *(later - earlier for earlier, later in pairwise(scores)),
            )
            tasks, gold, prompts, by_metric, change = (_without_noise(part) for part in (*parts, row.score - before))
            about = row.card.label, row.card.is_simulated, row.notes.is_draft
            figures = before, row.score, change, tasks, gold, prompts, by_metric
            changes.append(ScoreChange(entry, *about, *figures, saw_grades=row.notes.saw_grades))
    return [replace(part, tasks=part.tasks + (part.gold or 0), gold=None) for part in changes] if is_mixed else changes


def _without_noise(difference: float) -> float:
    return difference if abs(difference) > ROUNDING else 0.0


def _on_shared_cells(a: Sequence[GradedTask], b: Sequence[GradedTask]) -> tuple[list[GradedTask], list[GradedTask]]:
    """Returns the tasks that both sides can score and that a judge saw alike, with the cells that count in both."""
    olds, news, by_id = [], [], {graded.task.id: graded for graded in a}
    for new in b:
        old = by_id.get(new.task.id)
        if old and is_same_task(old.task, new.task) and not (old.gold.problem or new.gold.problem):
            earlier = {(cell.entry, cell.repeat): cell for cell in old.usable}
            shared = [cell for cell in new.usable if (cell.entry, cell.repeat) in earlier]
            # A control has no prompt. Only a cosmetic edit moves its scores, and that is a change to the task.
            as_before = [cell if cell.entry.is_control else earlier[cell.entry, cell.repeat] for cell in shared]
            olds.append(replace(old, cells=as_before))
            news.append(replace(new, cells=shared))
    return olds, news


def _rows(config: Config, graded_tasks: Sequence[GradedTask], metric: str) -> dict[Entry, LeaderboardRow]:
    blended = Blender(config, lambda: graded_tasks).complete(graded_tasks)
    return {row.entry: row for row in view_of(score_tasks(config, blended, metric)).rows}


def parts_caption(scores: Sequence[ScoreChange]) -> str:
    return f"{_INSEPARABLE} {_PARTS}" if any(score.gold is None for score in scores) else _PARTS


@dataclass(frozen=True)
class ReleaseDiff(Result):
    a: str
    b: str | None
    """The second release, or None for the workspace as it is now."""
    changes: Changes = field(metadata=JSON_INLINE)
    entries: Sequence[ScoreChange]
    """The entries that both sides rank, with their dev scores."""
    summary: Sequence[str] = field(metadata=NOT_IN_JSON)
    caption: str = field(repr=False, metadata=NOT_IN_JSON)


@checked
def release_diff(session: Session, /, a: str, b: str | None = None) -> ReleaseDiff:
    """Says what changed from one release to another, or to now, and each cause's part in each dev score's change."""
    vault = open_vault(session)
    vaults = as_released(vault, a), as_released(vault, b)
    before, after = (Snapshot.of(side, "release diff") for side in vaults)
    if b is None:
        warn_of_broken_scaffolds(session, ScaffoldLibrary.of(vault), before.scaffolds)
    changes, scores = changes_between(before, after), score_changes(before, after)
    return ReleaseDiff(a, b, changes, scores, describe_changes(changes) or [NO_CHANGES], parts_caption(scores))
