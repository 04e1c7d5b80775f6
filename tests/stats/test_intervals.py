import numpy as np
import pytest

from judgementbench.stats.intervals import mean_interval, verdict
from tests.support.cases import each_case


@each_case("statistics", "comparisons")
def test_a_comparison_is_as_worked_out(case):
    gap = mean_interval(np.subtract(case["a"], case["b"]))
    assert [gap.value, gap.low, gap.high] == pytest.approx([case["difference"], case["low"], case["high"]], abs=1e-6)
    assert verdict(gap) == case["verdict"]


@pytest.mark.parametrize("differences", [[0.3], [0.0, 0.0, 0.0], [1e-16, 1e-16, 1e-16]])
def test_one_task_or_no_difference_decides_nothing(differences):
    assert verdict(mean_interval(np.array(differences))) == "too close to call"
