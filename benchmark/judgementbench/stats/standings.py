"""Entries' scores with task-demeaned intervals.

A task that is hard for every model says nothing about which is better, so each task's level, as the
other models show it, is removed before the interval is taken.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.stats.metrics import Array


@dataclass(frozen=True)
class Standing:
    score: Interval
    tasks: int
    bounds: tuple[float, float]
    """The mean with every missing cell at −1, and at +1."""
    relative: bool
    """False when other models did not cover its tasks, so that the interval is on the absolute score."""


def shared_tasks(cells: Array, models: Sequence[str | None]) -> NDArray[np.bool_]:
    """Which tasks make up a view: those that two of its models have, or all that its only model has.

    `cells` has shape (entries, tasks), with NaN for a missing cell. `models` names each entry's
    model, or is None for an entry that sets no task level, such as a control. Returns shape (tasks,).
    """
    present = ~np.isnan(cells)
    by_model = [present[[model == name for model in models]].any(axis=0) for name in set(models) - {None}]
    if not by_model:
        return np.asarray(present.any(axis=0))
    return np.asarray(np.sum(by_model, axis=0) >= min(2, len(by_model)))


def standings(
    cells: Array, models: Sequence[str | None], members: Mapping[int, Collection[str]] | None = None
) -> list[Standing]:
    """Each entry's standing. The arguments are as for `shared_tasks`, cut down to those tasks.

    Every entry must have at least one cell. `members` gives, by row, the models that a blend is made of.
    """
    members = members or {}
    models_by_row = [frozenset([model, *members.get(row, ())]) for row, model in enumerate(models)]
    levels = {names: _levels_without(names, cells, models) for names in set(models_by_row)}
    return [_standing(row, levels[names]) for row, names in zip(cells, models_by_row, strict=True)]


def task_levels(cells: Array, weights: Array) -> Array:
    """The task effects, of shape (tasks,), in the weighted least-squares fit `cell ≈ entry + task`.

    `cells` has shape (entries, tasks) and `weights` shape (entries,). The effects are fixed only up
    to a common constant, which no standing depends on.
    """
    weight = weights[:, None] * ~np.isnan(cells)
    values = np.nan_to_num(cells)
    share = weight / weight.sum(axis=0)
    # Substituting the task effects into the normal equations leaves a system in the entries alone.
    system = np.diag(weight.sum(axis=1)) - weight @ share.T
    residuals = (weight * (values - (share * values).sum(axis=0))).sum(axis=1)
    entry_effects = np.linalg.lstsq(system, residuals, rcond=1e-10)[0]
    return np.asarray((share * (values - entry_effects[:, None])).sum(axis=0))


def _levels_without(excluded: Collection[str | None], cells: Array, models: Sequence[str | None]) -> Array | None:
    others = [row for row, name in enumerate(models) if name is not None and name not in excluded]
    # A blend's members may be the only models that have some task.
    if not others or np.isnan(cells[others]).all(axis=0).any():
        return None
    entry_counts = Counter(models)
    return task_levels(cells[others], np.array([1 / entry_counts[models[row]] for row in others]))


def _standing(row: Array, levels: Array | None) -> Standing:
    present = ~np.isnan(row)
    adjusted = row if levels is None else row - levels + levels.mean()
    low, high = (float(np.where(present, row, extreme).mean()) for extreme in (-1, 1))
    if not present.all():
        # No adjustment for hard tasks can take a mean past what it could be.
        mean = adjusted[present].mean()
        adjusted = adjusted + (np.clip(mean, low, high) - mean)
    return Standing(mean_interval(adjusted[present]), int(present.sum()), (low, high), levels is not None)
