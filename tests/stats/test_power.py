import numpy as np
import pytest

from judgementbench.stats.intervals import mean_interval, verdict
from judgementbench.stats.power import detectable_gap, tasks_needed


def test_the_tasks_needed_do_give_eighty_percent_power():
    gap, spread = 0.038, 0.071
    draws = np.random.default_rng(1).normal(gap, spread, (2000, tasks_needed(gap, spread)))
    assert 0.78 <= np.mean([verdict(mean_interval(draw)) == "a ahead" for draw in draws]) <= 0.84


def test_no_number_of_tasks_shows_a_gap_of_nothing():
    assert tasks_needed(0, 0.1) is tasks_needed(0, 0) is None


@pytest.mark.parametrize("tasks", [2, 8, 1000])
def test_the_gap_that_some_tasks_show_takes_just_those_tasks(tasks):
    gap = detectable_gap(tasks, 0.1)
    assert (tasks_needed(gap, 0.1), tasks_needed(0.9999 * gap, 0.1)) == (tasks, tasks + 1)
