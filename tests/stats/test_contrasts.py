from itertools import product

import numpy as np
import pytest

from judgementbench.stats.intervals import contrast_bounds, slope_weights


@pytest.mark.parametrize("seed", range(12))
def test_trend_bounds_equal_a_search_over_the_missing_cells(seed):
    rng = np.random.default_rng(seed)
    positions, cells = rng.normal(size=4), rng.uniform(-1, 1, (4, 3))
    gaps = rng.choice(cells.size, seed % 6, replace=False)
    slopes = []
    for filling in product((-1, 0.3, 1), repeat=len(gaps)):
        cells.flat[gaps] = filling
        slopes.append(np.polyfit(positions, cells.mean(axis=1), 1)[0])
    cells.flat[gaps] = np.nan
    assert contrast_bounds(slope_weights(positions), cells) == pytest.approx((min(slopes), max(slopes)))


def test_eighteen_equal_steps_have_the_known_weights():
    steps = np.arange(1.0, 19)
    assert slope_weights(steps) == pytest.approx((2 * steps - 19) / 969)
