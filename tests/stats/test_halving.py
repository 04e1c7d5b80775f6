import numpy as np
import pytest

from judgementbench.stats.halving import best_first, going_on, round_sizes


@pytest.mark.parametrize(
    ("entries", "tasks", "sizes"),
    [(16, 24, [3, 6, 12, 24]), (8, 24, [4, 10, 24]), (2, 24, [24]), (3, 8, [3, 8]), (9, 3, [3, 3, 3, 3])],
)
def test_rounds_grow_to_every_task(entries, tasks, sizes):
    assert round_sizes(entries, tasks) == sizes


@pytest.mark.parametrize("entries", range(2, 70))
def test_the_last_round_has_two_entries(entries):
    left = entries
    for _ in round_sizes(entries, 30)[:-1]:
        left = going_on(left)
    assert left == 2


def test_failing_on_a_hard_task_earns_nothing():
    cells = np.array([[0.9, np.nan, np.nan], [0.8, 0.1, np.nan], [0.75, 0.3, np.nan]])
    assert best_first(cells) == [2, 1, 0]
