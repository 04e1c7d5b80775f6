import numpy as np
import pytest
from scipy import stats

from judgementbench.stats.censored import censored_spearman, normal_bands
from tests.support.space import read_csv

ITEMS = 57


def contest(rng, rho=0.75):
    """Ranks known only as 1 to 5, 6 to 7, exactly, or 38 to 57; the scores; and the uncensored Spearman."""
    quality, scores = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], ITEMS).T
    ranks = np.column_stack([stats.rankdata(-quality)] * 2)
    for low, high in ((1, 5), (6, 7), (38, 57)):
        ranks[(low <= ranks[:, 0]) & (ranks[:, 0] <= high)] = low, high
    return ranks, scores, stats.spearmanr(quality, scores).statistic


@pytest.mark.parametrize("rho", [-0.4, 0.75])
def test_the_estimate_is_the_uncensored_spearman_on_average_and_its_interval_covers(rho):
    rng, truth = np.random.default_rng(1), 6 / np.pi * np.arcsin(rho / 2)
    contests = [contest(rng, rho) for _ in range(60)]
    found = [censored_spearman(normal_bands(ranks), scores) for ranks, scores, _ in contests]
    assert np.mean([each.value for each in found]) == pytest.approx(np.mean([each[2] for each in contests]), abs=0.02)
    assert 0.78 <= np.mean([each.low < truth < each.high for each in found]) < 0.99


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_perfect_reversed_and_flat_judges_get_the_ends_and_the_middle():
    ranks, _, _ = contest(np.random.default_rng(0))
    bands, best = normal_bands(ranks), -ranks[:, 0] + np.arange(ITEMS) / 1000
    found = [censored_spearman(bands, each).value for each in (best, -best, 0 * best)]
    assert found == pytest.approx([1, -1, 0], abs=0.001)


def test_rank_intervals_go_from_import_to_the_leaderboard_and_back_out(empty, tmp_path):
    ranks, scores, _ = contest(np.random.default_rng(0))
    gold = [("prize", f"i{k:02}", str(int(low)), str(int(high))) for k, (low, high) in enumerate(ranks)]
    empty.load("items.csv", "task,prompt,item,text", [("prize", "Why?", row[1], f"Entry {row[1]}.") for row in gold])
    empty.load("gold.csv", "task,item,rank_low,rank_high", gold)
    judged = [(*row[:2], "a", "plain", 1, score) for row, score in zip(gold, scores, strict=True)]
    empty.load("judges.csv", "task,item,model,scaffold,repeat,score", judged)
    (entry,), expected = empty.json("leaderboard")["entries"], censored_spearman(normal_bands(ranks), scores)
    assert entry["score"] == pytest.approx(expected.value)
    assert entry["censored"]["prize"] == pytest.approx(vars(expected))
    empty.jb("export", tmp_path / "out")
    rows = read_csv(tmp_path / "out" / "gold.csv")
    assert [(row["task"], row["item"], row["rank_low"], row["rank_high"]) for row in rows] == gold
    assert (
        "cannot be the greater"
        in empty.load("bad.csv", "task,item,rank_low,rank_high", [("prize", "i00", 9, 2)], status=2).err
    )
