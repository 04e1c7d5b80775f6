"""Makes scores from other scores: blends of entries, and facets under fitted weights.

Weights are fitted on dev tasks alone, and never on the task being scored.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from judgementbench.core.config import Blend, Config
from judgementbench.core.records import Entry, State
from judgementbench.running.cells import Cell, CellCost, ReplySummary
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.stats.metrics import MIN_ITEMS, Array, standardised
from judgementbench.stats.regression import fit_weights, moments

Components = Mapping[str, Mapping[str, float]]
"""Scores by facet or by member, then by item."""


def weighted_sum(components: Components, weights: Mapping[str, float]) -> dict[str, float]:
    """Returns the weighted sum of the scores of each item that every component has."""
    items = sorted(set.intersection(*map(set, components.values())))
    table = np.array([[scores[item] for item in items] for scores in components.values()])
    return dict(zip(items, (np.array([weights[name] for name in components]) @ table).tolist(), strict=True))


def standardised_scores(scores: Mapping[str, float]) -> dict[str, float]:
    """Standardises one member's scores, since the members of a blend may use different scales."""
    return dict(zip(scores, standardised(np.array([*scores.values()], dtype=float)).tolist(), strict=True))


class Blender:
    def __init__(self, config: Config, dev_tasks: Callable[[], Sequence[GradedTask]]) -> None:
        """`dev_tasks` returns the dev tasks with their cells as run. It is called only if something is fitted."""
        self._blends = config.blend_entries
        self._dev_tasks = cache(dev_tasks)
        self._moments: dict[Entry, dict[str, Array]] = {}

    def complete(self, graded_tasks: Sequence[GradedTask]) -> list[GradedTask]:
        return [replace(graded, cells=self.completed(graded.task.id, graded.cells)) for graded in graded_tasks]

    def completed(self, task: str, cells: Sequence[Cell]) -> list[Cell]:
        """Returns a task's cells with their facets weighted, and with a cell for each blend."""
        weighted = [self._with_scores_from(cell.facets, cell) if cell.facets else cell for cell in cells]
        return weighted + [
            self._blended(Cell(entry, task, repeat), blend, members)
            for entry, blend in self._blends.items()
            for repeat, members in _members_by_repeat(blend, weighted).items()
        ]

    def fitted(self, entry: Entry) -> dict[str, float] | None:
        """Returns an entry's weights as fitted on every dev task, or None if they are not fitted or cannot be."""
        if blend := self._blends.get(entry):
            return self.weights(entry, blend.members) if blend.weights == "fitted" else None
        facets = next((list(cell.facets) for graded in self._dev_tasks() for cell in graded.cells_of(entry)), [])
        return self.weights(entry, facets) if facets else None

    def weights(self, entry: Entry, names: Sequence[str], *, without: str | None = None) -> dict[str, float] | None:
        """Returns the weights of the facets or members `names`, or None if no dev task but `without` has them."""
        if entry in self._blends and self._blends[entry].weights == "equal":
            return dict.fromkeys(names, 1 / len(names))
        if entry not in self._moments:
            self._moments[entry] = {
                graded.task.id: np.mean(by_repeat, axis=0)
                for graded in self._dev_tasks()
                if not graded.gold.problem and (by_repeat := self._moments_by_repeat(graded, entry, names))
            }
        others = [task_moments for task, task_moments in self._moments[entry].items() if task != without]
        if not others:
            return None
        return dict(zip(names, fit_weights(np.sum(others, axis=0)).tolist(), strict=True))

    def _blended(self, cell: Cell, blend: Blend, members: Sequence[Cell]) -> Cell:
        if lacking := set(blend.entries) - {member.entry for member in members}:
            return replace(cell, state=State.MISSING, cause=f"its member {min(lacking)} has no scores")
        # A member that was imported has no known cost, and so neither has the blend.
        costs = [member.spent for member in members if not member.entry.is_control]
        total = None if None in costs else replace(sum(filter(None, costs), CellCost()), cells=1)
        replies = replace(sum((member.replies for member in members), ReplySummary()), served_models=frozenset())
        cell = replace(cell, spent=total, replies=replies, saw_grades=any(member.saw_grades for member in members))
        return self._with_scores_from(_components(members), cell)

    def _with_scores_from(self, components: Components, cell: Cell) -> Cell:
        weights = self.weights(cell.entry, list(components), without=cell.task)
        if weights is None:
            cause = "no other dev task to fit its weights on"
            return replace(cell, state=State.MISSING, cause=cause, scores={}, passes=())
        return replace(cell, scores=weighted_sum(components, weights), passes=())

    def _moments_by_repeat(self, graded: GradedTask, entry: Entry, names: Sequence[str]) -> list[Array]:
        if blend := self._blends.get(entry):
            repeats = [_components(members) for members in _members_by_repeat(blend, graded.cells).values()]
        else:
            repeats = [cell.facets for cell in graded.cells_of(entry)]
        by_repeat = []
        for components in repeats:
            aligned = graded.gold.align(components.get(name, {}) for name in names)
            present = ~np.isnan(aligned).any(axis=0)
            if present.sum() >= MIN_ITEMS:
                by_repeat.append(moments(aligned[:, present], graded.gold.values[present]))
        return by_repeat


def _members_by_repeat(blend: Blend, cells: Sequence[Cell]) -> dict[int, list[Cell]]:
    entries = blend.entries
    done = [cell for cell in cells if cell.entry in entries and cell.scores]
    return {
        repeat: sorted((cell for cell in done if cell.repeat == repeat), key=lambda cell: entries.index(cell.entry))
        for repeat in sorted({1, *(cell.repeat for cell in done)})
    }


def _components(members: Sequence[Cell]) -> Components:
    return {str(cell.entry): standardised_scores(cell.scores) for cell in members}
