"""How much higher some raters grade than others, when they did not all see the same items.

A grade is its task's mean, plus its rater's offset, plus its item's random quality, plus noise. This is fitted by
generalised least squares, as a random-effects panel model (Fuller and Battese, 1973). So raters are compared both on
the items that they share and on the rest, and a rater who was sent the best items is not taken for generous.
"""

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
class Generosity:
    offsets: Array
    """Shape (raters,). Only the differences between the raters of one task have a meaning."""
    p_value: float
    """Of the F test that those differences are all 0."""


def fit_generosity(grades: Array, raters: Indices, items: Indices, tasks: Indices) -> Generosity:
    """All have shape (grades,). Indices count from 0 with no gaps, and no item is in two tasks."""
    by_rater, by_item, by_task = map(_indicators, (raters, items, tasks))
    counts = np.bincount(items)

    def fit(design: sparse.csr_array, reliability: float) -> tuple[Array, float, float]:
        """The coefficients, the sum of squared errors, and the log likelihood."""
        inflation = 1 + counts * reliability / (1 - reliability)
        shrinkage = (1 - inflation**-0.5) / counts

        def whiten(values: Array) -> Array:
            return np.asarray(values - (shrinkage * (by_item.T @ values))[items])

        whitened = LinearOperator(
            design.shape, matvec=lambda x: whiten(design @ x), rmatvec=lambda y: design.T @ whiten(y), dtype=float
        )
        coefficients, _, _, error_norm, *_ = lsqr(whitened, whiten(grades))
        squares = max(error_norm**2, _NO_ERROR)
        return coefficients, squares, -len(grades) * np.log(squares) / 2 - np.log(inflation).sum() / 2

    full = sparse.hstack([by_rater, by_task], format="csr")
    fits = {reliability: fit(full, reliability) for reliability in _RELIABILITIES}
    reliability = max(fits, key=lambda value: fits[value][2])
    coefficients, squares, _ = fits[reliability]
    # Groups of raters with no task in common cannot be compared.
    compared = by_rater.shape[1] - connected_components(full.T @ full, directed=False)[0]
    spare = len(grades) - by_task.shape[1] - compared
    offsets = coefficients[: by_rater.shape[1]]
    if compared < 1 or spare < 1:
        return Generosity(offsets, 1.0)
    gain = max(fit(by_task, reliability)[1] - squares, 0)
    return Generosity(offsets, float(fdtrc(compared, spare, gain / compared / (squares / spare))))


def _indicators(indices: Indices) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(indices)), (np.arange(len(indices)), indices)))
