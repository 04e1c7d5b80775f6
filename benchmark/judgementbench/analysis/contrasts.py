"""Every gap, gain and slope between entries is worked out here, so that it has one interval wherever it is shown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgementbench.analysis.graded_task import Mask
from judgementbench.analysis.results import Results
from judgementbench.core.records import Entry
from judgementbench.stats.contrasts import effective_tasks, pseudo_values
from judgementbench.stats.intervals import ROUNDING, Measurement
from judgementbench.stats.metrics import Array

Weights = Mapping[Entry, float]


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of entries' scores, task by task."""

    weights: Weights
    tasks: Sequence[str]
    cells: Array
    """Shape (entries, tasks), in the order of `weights`. Each is scored on the items that its rivals scored too."""
    rescored_tasks: int
    """On how many tasks those were not all of its items."""
    effective_tasks: int
    """What the interval's width rests on. It is fewer than `tasks` if some entries lack some of them."""

    @property
    def by_task(self) -> Array:
        return self.under(self.weights)

    @property
    def measurement(self) -> Measurement:
        """There must be a task."""
        return replace(Measurement.mean_of(self.by_task), tasks=self.effective_tasks)

    def under(self, weights: Weights) -> Array:
        """Another sum of the same cells, such as one side of a gap. Shape (tasks,)."""
        return np.asarray([weights.get(entry, 0) for entry in self.weights] @ self.cells)


def contrast(results: Results, weights: Weights) -> Contrast:
    """Over the tasks that every entry has."""
    cells, is_rescored = _against_rivals(results, weights)
    used = np.flatnonzero(~np.isnan(cells).any(axis=0))
    tasks = [results.tasks[task] for task in used]
    return Contrast(weights, tasks, cells[:, used], int(is_rescored[used].sum()), len(tasks))


def gap(results: Results, a: Entry, b: Entry) -> Contrast:
    return contrast(results, {a: 1, b: -1})


def mean_gap(results: Results, pairs: Sequence[tuple[Entry, Entry]]) -> Contrast:
    """The mean of several models' gaps, each between two of its entries and over the tasks that those two share."""
    weights = minus(mean_of([a for a, _ in pairs]), mean_of([b for _, b in pairs]))
    cells, is_rescored = _against_rivals(results, weights)
    used = np.flatnonzero(~np.isnan(cells).all(axis=0))
    tasks = [results.tasks[task] for task in used]
    first, second = np.split(cells[:, used], 2)
    filled = pseudo_values(cells[:, used])
    return Contrast(weights, tasks, filled, int(is_rescored[used].sum()), effective_tasks(first - second))


def all_gaps(results: Results, entries: Sequence[Entry]) -> Array:
    """`gap` for every pair at once. Shape (entries, entries, tasks), with NaN where either lacks the task."""
    scores, _ = _pair_scores(results, entries)
    return np.asarray(scores - scores.transpose(1, 0, 2))


def mean_of(entries: Sequence[Entry], gain_over: str | None = None) -> Weights:
    """The entries' mean score, or their mean gain over the same models under the scaffold `gain_over`."""
    weights: defaultdict[Entry, float] = defaultdict(float)
    for entry in entries:
        weights[entry] += 1 / len(entries)
        if gain_over:
            weights[Entry(entry.model, gain_over)] -= 1 / len(entries)
    return dict(weights)


def minus(first: Weights, second: Weights) -> dict[Entry, float]:
    return {entry: first.get(entry, 0) - second.get(entry, 0) for entry in (*first, *second)}


def _pair_scores(results: Results, entries: Sequence[Entry]) -> tuple[Array, Mask]:
    """The row's score against the column, and whether that took rescoring. Each has shape (entries, entries, tasks)."""
    cells = results.cells(entries)
    rescored = results.shared_items.among(entries, results.tasks)
    scores = np.where(np.isnan(rescored), cells[:, None], rescored)
    return np.where(np.isnan(cells), np.nan, scores), ~np.isnan(rescored)


def _against_rivals(results: Results, weights: Weights) -> tuple[Array, Mask]:
    """Each entry's mean score against its rivals, of shape (entries, tasks), and whether each task took rescoring."""
    shares = _rival_shares(weights)[:, :, None]
    scores, is_rescored = _pair_scores(results, list(weights))
    cells = np.where(shares > 0, shares * scores, 0).sum(axis=1)
    return cells, np.asarray((shares * is_rescored).any(axis=(0, 1)))


def _rival_shares(weights: Weights) -> Array:
    """Shape (entries, entries), with rows that sum to 1.

    An entry's rivals are those of the other sign: only its own model's, if the contrast is made of gains within models.
    That is read from the weights, so that equal weights give one result however they were asked for.
    Pairs are used, and not the items that all entries share, as few of those may be left among many entries.
    """
    totals: defaultdict[str, float] = defaultdict(float)
    for entry, weight in weights.items():
        totals[entry.model] += weight
    values, models = np.array(list(weights.values())), np.array([entry.model for entry in weights])
    shares = np.abs(values) * (np.outer(values, values) < 0)
    if all(abs(total) < ROUNDING for total in totals.values()):
        shares *= models[:, None] == models
    # An entry with no rival, as in a plain mean, keeps its own score.
    shares = shares + np.diag(~shares.any(axis=1))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
