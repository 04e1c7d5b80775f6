import pytest

from judgementbench.core.phrases import percent_down, span


@pytest.mark.parametrize(
    ("low", "high", "written"),
    [(-0.044, -0.0004, "-0.0440 to -0.0004"), (-0.044, 0.0004, "-0.044 to 0.000"), (1e-16, 0.1, "0.000 to 0.100")],
)
def test_an_interval_that_excludes_zero_is_not_rounded_onto_it(low, high, written):
    assert span(low, high, 3) == written


def test_nearly_all_is_never_written_as_all():
    assert list(map(percent_down, (0.9999, 0.9, 1))) == ["99.9%", "90%", "100%"]
