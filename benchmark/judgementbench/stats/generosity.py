"""How much higher some raters grade than others, when they did not all see the same items.

A grade is its task's mean, plus its rater's offset, plus its item's random quality, plus noise. This is fitted by
generalised least squares, as a random-effects panel model (Fuller and Battese, 1973). So raters are compared both on
the items that they share and on the rest, and a rater who was sent the best items is not taken for generous.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, lsqr
from scipy.special import fdtrc

from judgementbench.stats.metrics import Array

Indices = NDArray[np.intp]

_RELIABILITIES = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97)
_NO_ERROR = 1e-12


@dataclass(frozen=True)
class _Fit:
    coefficients: Array
    squared_error: float
    log_likelihood: float
    rank: int


class Generosity:
    def __init__(self, grades: Array, raters: Indices, items: Indices, tasks: Indices) -> None:
        """All have shape (grades,). Indices count from 0 with no gaps, and no item is in two tasks."""
        self._grades, self._raters, self._items, self._tasks = grades, raters, items, tasks
        fits = {reliability: self._fit(raters, reliability) for reliability in _RELIABILITIES}
        self._reliability = max(fits, key=lambda reliability: fits[reliability].log_likelihood)
        self._full = fits[self._reliability]

    @property
    def offsets(self) -> Array:
        """Shape (raters,). Only the differences between the raters of one task have a meaning."""
        return self._full.coefficients[: self._raters.max() + 1]

    def p_value(self, group: Sequence[int]) -> float:
        """Of the F test that these raters' offsets are equal, whatever the others' are."""
        merged = np.where(np.isin(self._raters, group), group[0], self._raters)
        alike = self._fit(merged, self._reliability)
        tested, spare = self._full.rank - alike.rank, len(self._grades) - self._full.rank
        if tested < 1 or spare < 1:
            return 1.0
        gain = max(alike.squared_error - self._full.squared_error, 0)
        return float(fdtrc(tested, spare, gain / tested / (self._full.squared_error / spare)))

    def _fit(self, raters: Indices, reliability: float) -> _Fit:
        design = sparse.hstack([_indicators(raters), _indicators(self._tasks)], format="csr")
        counts = np.bincount(self._items)
        inflation = 1 + counts * reliability / (1 - reliability)
        shrinkage = (1 - inflation**-0.5) / counts

        def whiten(values: Array) -> Array:
            return np.asarray(values - (shrinkage * np.bincount(self._items, values))[self._items])

        whitened = LinearOperator(
            design.shape, matvec=lambda x: whiten(design @ x), rmatvec=lambda y: design.T @ whiten(y), dtype=float
        )
        coefficients, _, _, error_norm, *_ = lsqr(whitened, whiten(self._grades))
        squared_error = max(error_norm**2, _NO_ERROR)
        log_likelihood = -len(self._grades) * np.log(squared_error) / 2 - np.log(inflation).sum() / 2
        # In each connected set of raters and tasks, a constant can move from the raters to the tasks.
        rank = design.shape[1] - connected_components(design.T @ design, directed=False)[0]
        return _Fit(coefficients, squared_error, log_likelihood, rank)


def _indicators(indices: Indices) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(indices)), (np.arange(len(indices)), indices)))
