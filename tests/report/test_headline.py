import pytest

from judgementbench.analysis.leaderboard import leaderboard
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
    assert text.endswith("and is ahead of the rest.")
    assert said(world, judges, "plain").startswith("Under plain, a has the highest score")


def test_nothing_is_said_of_models_when_none_has_two_scaffolds_or_none_shares_one(world):
    for names in (("a@plain", "b@plain", "c@other"), ("a@plain", "a@other", "b@third")):
        assert "Among" not in said(world, {name: world.judge(1) for name in names})
