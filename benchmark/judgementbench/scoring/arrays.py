"""The statistics of the Python API, for a user's own arrays. NaN marks a missing value throughout."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from judgementbench.core.arguments import checked
from judgementbench.core.config import Compression, Config, validate
from judgementbench.core.errors import InputError
from judgementbench.core.records import MetricName
from judgementbench.scaffolds.rounds import MIN_COVERAGE, covers
from judgementbench.scoring.results import metric_named
from judgementbench.stats import pairwise
from judgementbench.stats import standings as relative
from judgementbench.stats.ceiling import split_half
from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.stats.metrics import MIN_ITEMS, Array, Compressed, Metric, agreement, is_constant, with_medians

Anchor = Literal["mean", "median", "raw"]


def score(
    gold: ArrayLike,
    scores: ArrayLike,
    *,
    metric: MetricName = "compressed",
    knee: float = Compressed.knee,
    softness: float = Compressed.softness,
    anchor: Anchor = Compressed.anchor,
) -> float:
    """Returns a judge's agreement with gold on one task, or 0 if it tells no items apart. Both have shape (items,)."""
    truth, given = _aligned(gold, scores)
    truth, given = truth[~np.isnan(truth)], given[~np.isnan(truth)]
    scored = int((~np.isnan(given)).sum())
    if scored < MIN_ITEMS or is_constant(truth):
        raise InputError(f"A score needs {MIN_ITEMS} items that have both numbers, and gold that differs among them.")
    if not covers(scored, len(truth)):
        raise InputError(f"The scores cover under {MIN_COVERAGE:.0%} of the items with gold, so the cell has no score.")
    return agreement(_metric(metric, knee, softness, anchor), truth, with_medians(given))


def noise_ceiling(
    grades: ArrayLike,
    *,
    metric: MetricName = "compressed",
    knee: float = Compressed.knee,
    softness: float = Compressed.softness,
    anchor: Anchor = Compressed.anchor,
    seed: int = 0,
) -> float | None:
    """Returns the split-half agreement of `grades`, of shape (raters, items), or None if no split can be scored."""
    with _expecting("seed", "a whole number, 0 or more"):
        rng = np.random.default_rng(seed)
    return split_half(_array(grades, 2), _metric(metric, knee, softness, anchor), rng)


def standings(task_scores: ArrayLike, *, models: Sequence[str | None] | None = None) -> pd.DataFrame:
    """Returns each row's score with its task-demeaned 90% interval. `task_scores` has shape (entries, tasks).

    `models` names each row's model, or is None for a control. By default every row is a model of its own.
    Tasks that only one of several models has are left out, and a row with no other task gets NaN.
    """
    cells = _array(task_scores, 2)
    with _expecting("models", "a name or None for each row"):
        names = [str(row) for row in range(len(cells))] if models is None else list(models)
        hash(tuple(names))
    if len(names) != len(cells):
        raise InputError(f"models has {len(names)} names for {len(cells)} rows.")
    cells = cells[:, relative.shared_tasks(cells, names)]
    rows = np.flatnonzero(~np.isnan(cells).all(axis=1))
    by_row = relative.standings(cells[rows], [names[row] for row in rows])
    table = pd.DataFrame(
        [(standing.score.value, standing.score.low, standing.score.high) for standing in by_row],
        index=rows,
        columns=["score", "low", "high"],
        dtype=float,
    ).reindex(range(len(cells)))
    table["tasks"] = (~np.isnan(cells)).sum(axis=1)
    return table.set_axis(task_scores.index) if isinstance(task_scores, pd.DataFrame) else table


def paired_difference(a: ArrayLike, b: ArrayLike) -> Interval:
    """Returns the mean of a − b over the tasks that both have, with its 90% interval. Both have shape (tasks,)."""
    gaps = np.subtract(*_aligned(a, b))
    if np.isnan(gaps).all():
        raise InputError("a and b have no task in common.")
    return mean_interval(gaps[~np.isnan(gaps)])


def bradley_terry(first: Sequence[Hashable], second: Sequence[Hashable], share: ArrayLike) -> "pd.Series[float]":
    """Returns each item's log-strength, best first. `share` is how much of each win, from 0 to 1, went to `first`."""
    shares = _array(share, 1)
    with _expecting("first and second", "sequences of item names"):
        is_aligned = len(first) == len(second) == len(shares) > 0
        numbers, items = pd.Series([*first, *second]).factorize(use_na_sentinel=False)
    if not is_aligned or not ((shares >= 0) & (shares <= 1)).all():
        raise InputError("Give first, second and share one value for each comparison, with each share from 0 to 1.")
    ratings = pairwise.bradley_terry(
        pairwise.Comparisons(len(items), numbers[: len(shares)], numbers[len(shares) :], shares)
    )
    return pd.Series(ratings, index=items).sort_values(ascending=False, kind="stable")


@checked
def _metric(metric: MetricName, knee: float, softness: float, anchor: Anchor) -> Metric:
    settings = validate(Compression, {"knee": knee, "softness": softness, "anchor": anchor}, "The metric")
    return metric_named(metric, Config(compression=settings))


def _array(values: ArrayLike, dimensions: int) -> Array:
    with _expecting("An array", "all numbers, in rows of one length, with NaN for a missing one"):
        if isinstance(values, list | tuple) and values and all(isinstance(row, pd.Series) for row in values):
            values = pd.concat(cast("list[pd.Series[float]]", values), axis=1).T
        array: Array = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    if array.ndim != dimensions:
        raise InputError(f"Expected a {dimensions}-dimensional array; its shape is {array.shape}.")
    if np.isinf(array).any():
        raise InputError("Expected finite numbers, with NaN for a missing one.")
    return array


def _aligned(a: ArrayLike, b: ArrayLike) -> tuple[Array, Array]:
    if isinstance(a, pd.Series) and isinstance(b, pd.Series):
        a, b = a.align(b)
    first, second = _array(a, 1), _array(b, 1)
    if len(first) != len(second):
        raise InputError(f"The two arrays differ in length: {len(first)} and {len(second)}.")
    return first, second


@contextmanager
def _expecting(argument: str, expected: str) -> Iterator[None]:
    """Turns an error in converting an array into an InputError that does not quote it."""
    try:
        yield
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{argument} must be {expected}.") from None
