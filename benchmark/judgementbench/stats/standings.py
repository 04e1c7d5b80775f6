"""Gives each entry its score, task-demeaned interval and range of ranks, and says who leads and who may be best.

A task that is hard for every model says nothing about which is better, so each task's level, as the other models show
it, is removed before the interval is taken. Who may be best follows Zhang, Lee and Lei, "Winners with confidence". The
ranges are the marginal rank sets of Mogstad, Romano, Shaikh and Wilhelm (2024).
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from judgementbench.stats.intervals import LEVEL, ROUNDING, Interval, mean_interval
from judgementbench.stats.metrics import Array, Mask

_LEAST_SHARE_KEPT = 0.25


@dataclass(frozen=True)
class Standing:
    score: Interval
    tasks: int
    bounds: tuple[float, float]
    """The mean with every missing cell at −1, and at +1."""
    relative: bool
    """False when other models did not cover its tasks, so that the interval is on the absolute score."""


def shared_tasks(cells: Array, models: Sequence[str | None]) -> NDArray[np.bool_]:
    """Says which tasks make up a view: those that two of its models have, or all that its only model has.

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
    """Returns each entry's standing. The arguments are as for `shared_tasks`, cut down to those tasks.

    Every entry must have at least one cell. `members` gives, by row, the models that a blend or a compound is made of.
    """
    members = members or {}
    models_by_row = [frozenset([model, *members.get(row, ())]) for row, model in enumerate(models)]
    levels = {names: _levels_without(names, cells, models) for names in set(models_by_row)}
    return [_standing(row, levels[names]) for row, names in zip(cells, models_by_row, strict=True)]


def task_levels(cells: Array, weights: Array) -> Array:
    """Returns the task effects, of shape (tasks,), in the weighted least-squares fit `cell ≈ entry + task`.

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


@dataclass(frozen=True)
class RankRange:
    low: int
    high: int
    """1 is the best rank."""

    def __str__(self) -> str:
        return str(self.low) if self.low == self.high else f"{self.low}–{self.high}"

    @property
    def may_be_best(self) -> bool:
        return self.low == 1


@dataclass(frozen=True)
class Ranks:
    ranges: list[RankRange]
    leader: int
    can_lead: Mask
    """Shape (entries,): whether each is complete. One that lacks tasks may have lacked its worst."""
    against_leader: Array
    """Shape (entries,): 1 or −1 if the paired test puts it ahead of the leader or behind, else 0."""
    is_ahead: Mask
    """Shape (entries, entries): whether both entries' ranges rest on the row being ahead of the column."""


def ranks(cells: Array) -> Ranks:
    """Finds the leader and the ranges of ranks. `cells` has shape (entries, tasks), with NaN for a gap."""
    count = len(cells)
    can_lead, shared = most_complete(~np.isnan(cells), least=1)
    complete = cells[np.ix_(can_lead, shared)]
    leader = int(np.flatnonzero(can_lead)[complete.sum(axis=1).argmax()])
    signs, p_values = paired_tests(cells[:, None] - cells)
    against_leader = signs[:, leader] * (p_values[:, leader] < 1 - LEVEL)
    may_be_best = against_leader >= 0
    # A claim to be ahead of all fails if any one test does, so those tests need no correction.
    if may_be_best[can_lead].sum() > 1:
        may_be_best[can_lead] |= ~_behind_their_rivals(complete)

    decided = np.zeros((count, count), bool)
    for entry in range(count):
        rivals = np.arange(count) != entry
        decided[entry, rivals] = holm(p_values[entry, rivals])
    beats, is_beaten = decided & (signs > 0) & can_lead[:, None], decided & (signs < 0) & can_lead
    is_ahead = beats & is_beaten.T & ~may_be_best
    if may_be_best[can_lead].sum() == 1:
        beats[leader] = is_ahead[leader] = ~may_be_best
    low = np.where(may_be_best, 1, np.maximum(1 + is_beaten.sum(axis=1), 2))
    high = np.maximum(count - beats.sum(axis=1), low)
    return Ranks(list(map(RankRange, low.tolist(), high.tolist())), leader, can_lead, against_leader, is_ahead)


def most_complete(present: Mask, least: int) -> tuple[Mask, Mask]:
    """Picks the entries to keep, and the tasks that they all have. `present` has shape (entries, tasks).

    The complete entries are kept. If they are fewer than `least`, or under a quarter, the most complete make that up.
    """
    most_first = np.argsort(-present.sum(axis=1), kind="stable")
    shared = present[most_first[: max(least, ceil(_LEAST_SHARE_KEPT * len(present)))]].all(axis=0)
    return np.asarray((present >= shared).all(axis=1)), np.asarray(shared)


def _behind_their_rivals(cells: Array) -> Mask:
    """Tests each entry, one-sided, against a weighted mean of its rivals. `cells` is (entries, tasks), no NaN.

    A task's weights favour the rivals that do best on the other tasks, so they are independent of its own scores.
    """
    count, tasks = cells.shape
    if tasks < 2:
        return np.zeros(count, bool)
    centred = cells - cells.mean(axis=0)
    spread = max(float(centred.var(axis=1, ddof=1).mean()) ** 0.5, ROUNDING)
    logits = tasks**0.5 / spread * (centred.sum(axis=1, keepdims=True) - centred) / (tasks - 1)
    weights = special.softmax(np.where(np.eye(count, dtype=bool)[:, :, None], -np.inf, logits), axis=1)
    signs, p_values = paired_tests((weights * centred).sum(axis=1) - centred)
    return np.asarray((signs > 0) & (p_values / 2 < 1 - LEVEL))


def paired_tests(gaps: Array) -> tuple[Array, Array]:
    """Returns the sign of the mean over the last axis, and its two-sided p value, which is 1 for under two tasks."""
    shared = (~np.isnan(gaps)).sum(axis=-1)
    n = np.maximum(shared, 2)
    mean = np.nansum(gaps, axis=-1) / n
    error = np.sqrt(np.nansum((gaps - mean[..., None]) ** 2, axis=-1) / (n - 1) / n)
    is_testable = (shared > 1) & (np.abs(mean) > ROUNDING)
    p_values = 2 * stats.t.sf(np.abs(mean) / np.maximum(error, ROUNDING**2), n - 1)
    return np.where(is_testable, np.sign(mean), 0), np.where(is_testable, p_values, 1)


def holm(p_values: Array) -> Mask:
    """Says which tests reject, so that the chance of any false rejection is 10% at most (Holm, 1979)."""
    order = np.argsort(p_values)
    rejected = np.zeros(len(order), bool)
    rejected[order] = np.logical_and.accumulate(p_values[order] * np.arange(len(order), 0, -1) < 1 - LEVEL)
    return rejected
