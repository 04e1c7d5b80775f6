import numpy as np
import pytest

from judgementbench.stats.intervals import mean_interval, tasks_needed, verdict
from tests.support.cases import each_case


@each_case("statistics", "comparisons")
def test_a_comparison_is_as_worked_out(case):
    gap = mean_interval(np.subtract(case["a"], case["b"]))
    assert [gap.value, gap.low, gap.high] == pytest.approx([case["difference"], case["low"], case["high"]], abs=1e-6)
    assert verdict(gap) == case["verdict"]


@pytest.mark.parametrize("differences", [[0.3], [0.0, 0.0, 0.0], [1e-16, 1e-16, 1e-16]])
def test_one_task_or_no_difference_decides_nothing(differences):
    assert verdict(mean_interval(np.array(differences))) == "too close to call"


def test_the_tasks_needed_do_give_eighty_percent_power():
    gap, spread = 0.038, 0.071
    draws = np.random.default_rng(1).normal(gap, spread, (2000, tasks_needed(gap, spread)))
    assert 0.78 <= np.mean([verdict(mean_interval(draw)) == "a ahead" for draw in draws]) <= 0.84


def test_no_number_of_tasks_shows_a_gap_of_nothing():
    assert tasks_needed(0, 0.1) is tasks_needed(0, 0) is None
