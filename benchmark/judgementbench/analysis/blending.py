"""Cells made from other scores: blends of entries, and facets under fitted weights.

Weights are fitted on dev tasks alone, and never on the task being scored.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from judgementbench.analysis.graded_task import GradedTask
from judgementbench.cells.cell import Cell, CellCost, ReplySummary, State
from judgementbench.core.config import Blend, Config
from judgementbench.core.records import Entry
from judgementbench.stats.metrics import MIN_ITEMS, Array, standardised
from judgementbench.stats.weights import fit_weights, moments

Parts = Mapping[str, Mapping[str, float]]
"""Scores by facet or member, then by item."""

NOTHING_TO_FIT = "no other dev task to fit its weights on"


class Blender:
    def __init__(self, config: Config, dev: Callable[[], Sequence[GradedTask]]) -> None:
        """`dev` gives every dev task, with its cells as they were run. It is called only if something is fitted."""
        self._blends = config.blend_entries
        self._dev = cache(dev)
        self._moments: dict[Entry, dict[str, Array]] = {}

    def completed(self, task: str, cells: Sequence[Cell]) -> list[Cell]:
        """A task's cells with facets weighed, and with a cell for each blend."""
        weighed = [self._joined(cell, cell.facets) if cell.facets else cell for cell in cells]
        return weighed + [
            self._blended(Cell(entry, task, repeat), blend, members)
            for entry, blend in self._blends.items()
            for repeat, members in _members_by_repeat(blend, weighed).items()
        ]

    def fitted(self, entry: Entry) -> dict[str, float] | None:
        """The weights of an entry's facets or members from every dev task, if they are fitted and can be."""
        if blend := self._blends.get(entry):
            names = list(blend.members) * (blend.weights == "fitted")
        else:
            names = next((list(cell.facets) for each in self._dev() for cell in each.cells_of(entry)), [])
        weights = self._weights(entry, names) if names else None
        return None if weights is None else dict(zip(names, weights.tolist(), strict=True))

    def _weights(self, entry: Entry, names: Sequence[str], *, without: str | None = None) -> Array | None:
        """For `names`, the entry's facets or members. None if no dev task but `without` has them."""
        if entry in self._blends and self._blends[entry].weights == "equal":
            return np.full(len(names), 1 / len(names))
        if entry not in self._moments:
            found = {
                each.task.id: self._moments_on(each, entry, names) for each in self._dev() if not each.gold.problem
            }
            self._moments[entry] = {task: np.mean(each, axis=0) for task, each in found.items() if each}
        others = [each for task, each in self._moments[entry].items() if task != without]
        return fit_weights(np.sum(others, axis=0)) if others else None

    def _blended(self, cell: Cell, blend: Blend, members: Sequence[Cell]) -> Cell:
        if lacking := set(blend.entries) - {member.entry for member in members}:
            return replace(cell, state=State.MISSING, cause=f"its member {min(lacking)} has no scores")
        # A member that was imported has no known cost, and so neither has the blend.
        spent = [member.spent for member in members if not member.entry.is_control]
        total = None if None in spent else replace(sum(filter(None, spent), CellCost()), cells=1)
        replies = sum((member.replies for member in members), ReplySummary())
        return self._joined(
            replace(cell, spent=total, replies=replace(replies, served_models=frozenset())), _standardised(members)
        )

    def _joined(self, cell: Cell, parts: Parts) -> Cell:
        weights = self._weights(cell.entry, list(parts), without=cell.task)
        if weights is None:
            return replace(cell, state=State.MISSING, cause=NOTHING_TO_FIT, scores={}, passes=())
        items = sorted(set.intersection(*map(set, parts.values())))
        scores = weights @ np.array([[part[item] for item in items] for part in parts.values()])
        return replace(cell, scores=dict(zip(items, scores.tolist(), strict=True)), passes=())

    def _moments_on(self, graded: GradedTask, entry: Entry, names: Sequence[str]) -> list[Array]:
        """One for each repeat."""
        if blend := self._blends.get(entry):
            repeats: list[Parts] = list(map(_standardised, _members_by_repeat(blend, graded.cells).values()))
        else:
            repeats = [cell.facets for cell in graded.cells_of(entry)]
        found = []
        for parts in repeats:
            aligned = graded.gold.align(parts.get(name, {}) for name in names)
            if (present := ~np.isnan(aligned).any(axis=0)).sum() >= MIN_ITEMS:
                found.append(moments(aligned[:, present], graded.gold.values[present]))
        return found


def _members_by_repeat(blend: Blend, cells: Sequence[Cell]) -> dict[int, list[Cell]]:
    entries = blend.entries
    done = [cell for cell in cells if cell.entry in entries and cell.scores]
    return {
        repeat: sorted((cell for cell in done if cell.repeat == repeat), key=lambda cell: entries.index(cell.entry))
        for repeat in sorted({1, *(cell.repeat for cell in done)})
    }


def _standardised(members: Sequence[Cell]) -> Parts:
    return {
        str(cell.entry): dict(
            zip(cell.scores, standardised(np.array([*cell.scores.values()], dtype=float)).tolist(), strict=True)
        )
        for cell in members
    }
