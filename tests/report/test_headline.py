import numpy as np
import pytest

from judgementbench.analysis.leaderboard import leaderboard
from judgementbench.core.config import Config, ModelConfig
from judgementbench.core.records import Entry
from judgementbench.report import captions
from judgementbench.report.headline import headline
from tests.support.planted import Planted


@pytest.fixture
def world():
    return Planted(items=30)


def said(world, judges, scaffold=None):
    return headline(leaderboard(world.results(judges), scaffold))


def test_a_leader_that_beats_every_rival_is_ahead_of_all_others(world):
    judges = {"a@plain": world.judge(0.1), "b@plain": world.judge(2), "c@plain": world.judge(2)}
    assert said(world, judges).endswith("On 10 tasks, it is ahead of all others.")
    entries = leaderboard(world.results(judges | {"control/random@plain": world.judge(99)})).as_json()["entries"]
    found = [(entry["rank_low"], entry["rank_high"], entry["may_be_best"]) for entry in entries]
    assert found == [(1, 1, True), (2, 3, False), (2, 3, False), (None, None, False)]


def test_a_model_can_lead_under_the_shared_scaffold_while_its_own_scaffolds_tie(world):
    best = world.judge(0.1)
    judges = {"a@other": best, "a@plain": best, "b@plain": world.judge(2), "b@third": world.judge(2)}
    text = said(world, judges)
    assert "2 of the 4 entries may be best. Among the 2 models under plain, a leads with" in text
    assert text.endswith("and is ahead of the other.")
    assert said(world, judges, "plain").startswith("Under plain, a has the highest score")


def test_a_models_lead_is_qualified_where_the_table_still_lets_its_rival_be_best(world):
    results = world.results({name: world.judge(1) for name in ("a@plain", "b@plain", "a@x", "a@y")})
    wobble = np.resize([0.1, -0.1], 10)
    # b trails by 2.1 standard errors: enough for one test, and not for three.
    results.scores.loc[:] = 0.6
    results.scores.loc["b@plain"] = 0.53 + wobble
    assert headline(leaderboard(results)).endswith("ahead of the other, though not after correction for all 4 entries.")


def test_nothing_is_said_of_models_when_none_has_two_scaffolds_or_none_shares_one(world):
    for names in (("a@plain", "b@plain", "c@other"), ("a@plain", "a@other", "b@third")):
        assert "Among" not in said(world, {name: world.judge(1) for name in names})


def test_an_entry_that_leads_by_skipping_items_is_said_to_and_is_not_called_best(world):
    scores = world.judge(1.5)
    judges = {"skips@plain": world.without_worst(scores, 3), "honest@plain": 0.95 * scores + 0.05 * world.quality}
    board = leaderboard(world.results(judges))
    assert [(row.entry.model, row.notes.share_scored, row.may_be_best) for row in board.rows] == [
        ("skips", pytest.approx(0.9), False),
        ("honest", 1, True),
    ]
    assert "honest with plain is ahead of all others on the tasks and items that they share" in headline(board)
    assert headline(board).endswith("compared on shared ones: skips with plain (90% scored).")
    assert "scored 90% of items" in captions.remarks(board.rows[0])
    assert [captions.failures(row) for row in board.rows] == ["some items unscored", ""]


def test_an_incomplete_entry_is_named_only_if_the_claim_involves_it(world):
    best = world.judge(0.2)
    judges = {"a@plain": best.copy(), "b@plain": best, "c@plain": world.judge(3), "d@plain": world.judge(3)}
    judges["d@plain"][:4] = np.nan
    assert "Incomplete" not in said(world, judges)
    judges["a@plain"][:3] = np.nan
    assert said(world, judges).endswith("Incomplete, and compared on shared tasks: a with plain (7 of 10 tasks).")


def test_a_hollow_mark_is_called_adjusted_only_if_it_is(world):
    partial = world.judge(1)
    partial[:3] = np.nan
    for rivals, is_adjusted in ((["a@other"], False), (["b@plain", "c@plain"], True)):
        board = leaderboard(world.results({"a@plain": partial} | {name: world.judge(1) for name in rivals}))
        row = board.by_entry[Entry("a", "plain")]
        assert (row.score != pytest.approx(np.mean(list(row.by_task.values())))) == is_adjusted
        assert ("is adjusted for" in captions.dots_caption(board)) == is_adjusted


def test_gaps_that_shrink_a_view_are_still_shown_in_it(world):
    judges = {name: world.judge(1) for name in ("a@plain", "b@plain", "a@other", "b@other")}
    judges["b@other"][:3] = np.nan
    view = leaderboard(world.results(judges), "other")
    row = view.by_entry[Entry("b", "other")]
    assert (len(view.tasks), row.is_complete, list(row.gaps)) == (7, True, ["t0", "t1", "t2"])
    assert captions.failures(row) == "too few items scored (3 tasks)"
    assert headline(view).endswith("Left out of the scores: 3 tasks missing for b with other.")


def test_the_headline_counts_the_tasks_that_its_tests_rest_on(world):
    judges = {"a@engineered": world.judge(0.1), "a@plain": world.judge(2), "b@plain": world.judge(2)}
    judges["b@plain"][:4] = np.nan
    assert "On 6 to 10 shared tasks, it is ahead of all others." in said(world, judges)


def test_a_second_name_for_a_model_is_no_rival_in_the_lead_among_models(world):
    best, config = world.judge(0.1), Config(models={"again": ModelConfig(id="a")})
    judges = {"a@plain": best, "again@plain": best, "b@plain": world.judge(2), "b@other": world.judge(2)}
    text = headline(leaderboard(world.results(judges | {"c@other": world.judge(2)}, config)))
    assert "Among the 2 models (of 3) under plain, a leads" in text
    assert text.endswith("and is ahead of the other.")


def test_a_leader_that_lacks_tasks_does_not_hide_that_the_rest_were_tested_on_all(world):
    best = world.judge(0.5)
    judges = {"a@plain": best.copy(), "b@plain": best, "c@plain": best}
    judges["a@plain"][np.argsort(world.results(judges).scores.iloc[0].to_numpy())[:4]] = np.nan
    assert "On 6 to 10 shared tasks, 3 of the 3 entries may be best." in said(world, judges)
