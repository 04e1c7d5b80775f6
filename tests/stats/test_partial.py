import numpy as np
import pytest

from judgementbench.stats.regression import effect, effect_if_gold_is_noisiest, effect_moments, without_floor


def test_scores_at_a_floor_move_to_the_mean_of_what_it_hides():
    scores = np.random.default_rng(0).normal(size=5000)
    found, hidden = without_floor(np.maximum(scores, -0.5)), scores <= -0.5
    assert found[hidden] == pytest.approx(scores[hidden].mean(), abs=0.05)
    assert (found[~hidden] == scores[~hidden]).all()


@pytest.mark.parametrize("scores", [[1, 2, 3], [0, 0, 1, 1], [4, 4, 4]])
def test_scores_that_show_no_floor_or_no_spread_above_it_stay(scores):
    assert without_floor(np.array(scores, float)).tolist() == scores


def test_known_noise_gives_the_true_effect_and_unknown_noise_brackets_it():
    quality, own, *errors = np.random.default_rng(0).normal(size=(4, 50_000))
    feature, gold = quality + own, quality + 0.7 * errors[0]
    scores = quality + 0.2 * feature + 0.7 * errors[1]
    known, unknown = (effect_moments(scores, feature, gold, np.full(len(gold), each))[None] for each in (0.49, 0))
    true = 0.2 / scores.std()
    assert effect(known) == pytest.approx(true, abs=0.01)
    assert effect_if_gold_is_noisiest(unknown) + 0.1 < true < effect(unknown) - 0.1
