"""Measures weighted sums of entries' scores, such as a gap or a gain, so that each has one interval everywhere."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgementbench.core.records import Entry
from judgementbench.scoring.results import Results
from judgementbench.stats.intervals import Measurement, effective_tasks, pseudo_values
from judgementbench.stats.metrics import Array

Weights = Mapping[Entry, float]


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of entries' scores, task by task."""

    weights: Weights
    tasks: Sequence[str]
    cells: Array
    """The entries' scores, of shape (entries, tasks), in the order of `weights`."""
    effective_tasks: int
    """How many tasks the interval's width rests on. It is fewer than `tasks` if some entries lack some of them."""

    @property
    def by_task(self) -> Array:
        return self.under(self.weights)

    @property
    def measurement(self) -> Measurement:
        """The mean over tasks, with its error. There must be at least one task."""
        return replace(Measurement.mean_of(self.by_task), tasks=self.effective_tasks)

    def under(self, weights: Weights) -> Array:
        """Returns another weighted sum of the same cells, such as one side of a gap, in shape (tasks,)."""
        return np.asarray([weights.get(entry, 0) for entry in self.weights] @ self.cells)


def contrast(results: Results, weights: Weights) -> Contrast:
    """Returns the weighted sum of the entries' scores, over the tasks that every entry has."""
    cells = results.cells(list(weights))
    used = np.flatnonzero(~np.isnan(cells).any(axis=0))
    tasks = [results.tasks[task] for task in used]
    return Contrast(weights, tasks, cells[:, used], len(tasks))


def gap(results: Results, a: Entry, b: Entry) -> Contrast:
    return contrast(results, {a: 1, b: -1})


def mean_gap(results: Results, pairs: Sequence[tuple[Entry, Entry]]) -> Contrast:
    """Returns the mean of several models' gaps, each between two of its entries, over the tasks that the two share."""
    shares = model_shares(results, [a for a, _ in pairs])
    weights = minus(shares, {b: shares[a] for a, b in pairs})
    sides = results.cells(list(weights)).reshape(2, len(pairs), -1)
    # A task that one entry of a pair lacks counts for neither.
    cells = np.vstack(list(np.where(np.isnan(sides).any(axis=0), np.nan, sides)))
    used = np.flatnonzero(~np.isnan(cells).all(axis=0))
    tasks = [results.tasks[task] for task in used]
    first, second = np.split(cells[:, used], 2)
    filled = pseudo_values(cells[:, used])
    return Contrast(weights, tasks, filled, effective_tasks((first - second) * np.array([*shares.values()])[:, None]))


def model_shares(results: Results, entries: Sequence[Entry]) -> dict[Entry, float]:
    """Returns the weights of the mean over models. The efforts of one model share its weight."""
    models = {entry: results.cards[entry.model].model_id for entry in entries}
    counts = Counter(models.values())
    return {entry: 1 / (len(counts) * counts[model]) for entry, model in models.items()}


def mean_of(entries: Sequence[Entry], gain_over: str | None = None) -> Weights:
    """Returns the weights of the entries' mean score, or of their mean gain over the scaffold `gain_over`."""
    weights: defaultdict[Entry, float] = defaultdict(float)
    for entry in entries:
        weights[entry] += 1 / len(entries)
        if gain_over:
            weights[Entry(entry.model, gain_over)] -= 1 / len(entries)
    return dict(weights)


def minus(first: Weights, second: Weights) -> dict[Entry, float]:
    return {entry: first.get(entry, 0) - second.get(entry, 0) for entry in (*first, *second)}
