import numpy as np
import pytest

from judgementbench.stats.panels import linked_groups, panel_means
from tests.support.panels import DESIGNS, perfect_judges_scores, share_of_a_real_gap_kept, shared_out

NAN = np.nan


@pytest.mark.slow
@pytest.mark.parametrize(("design", "score"), [*zip(DESIGNS, (0.89, 0.88, 0.86, 0.85), strict=True)])
def test_a_perfect_judge_loses_little_to_who_graded_what(design, score):
    assert perfect_judges_scores(design, 200)[1] == pytest.approx(score, abs=0.015)


def test_a_real_gap_between_old_and_new_items_survives_overlapping_raters():
    assert share_of_a_real_gap_kept((0, 1), (1, 2), 200) >= 0.8


def test_an_item_that_every_rater_graded_has_its_plain_mean():
    assert panel_means(np.array([[1, 4, 9, 2], [2, 6, 7, NAN]]))[:3].tolist() == [1.5, 5, 8]


def test_groups_with_no_item_in_common_are_not_adjusted_against_each_other():
    grades = np.array([[1, 3, NAN, NAN], [NAN, NAN, 8, 9], [2, 4, NAN, NAN]])
    assert [raters.tolist() for raters, _ in linked_groups(grades)] == [[True, False, True], [False, True, False]]
    assert panel_means(grades).tolist() == [1.5, 3.5, 8, 9]


def test_gold_follows_a_change_of_scale_or_order_and_survives_equal_grades():
    _, grades = shared_out(np.random.default_rng(0), "generosity")
    assert panel_means(10 * grades[::-1, ::-1] - 3)[::-1] == pytest.approx(10 * panel_means(grades) - 3)
    assert panel_means(0 * grades + 4) == pytest.approx(4)
