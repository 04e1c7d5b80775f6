import numpy as np
import pytest

from judgementbench.core.records import Entry
from judgementbench.scoring import captions
from judgementbench.scoring.captions import headline
from judgementbench.scoring.view import view_of as leaderboard
from tests.support.planted import Planted


@pytest.fixture
def world():
    return Planted(items=30)


def said(world, judges, scaffold=None):
    return headline(leaderboard(world.results(judges), scaffold))


def test_a_leader_that_beats_every_rival_is_ahead_of_all_others(world):
    judges = {"a@plain": world.judge(0.1), "b@plain": world.judge(2), "c@plain": world.judge(2)}
    assert said(world, judges) == "a with plain leads, with 0.93 on 10 tasks. It is ahead of all others."
    entries = leaderboard(world.results(judges | {"control/random@plain": world.judge(99)})).as_json()["entries"]
    found = [(entry["rank_low"], entry["rank_high"], entry["may_be_best"]) for entry in entries]
    assert found == [(1, 1, True), (2, 3, False), (2, 3, False), (None, None, False)]


def test_the_rivals_that_are_too_close_to_call_are_named(world):
    best = world.judge(0.1)
    judges = {"a@plain": best, "b@other": best, "b@plain": best, "c@plain": world.judge(2)}
    assert said(world, judges).endswith("tasks. b with other and b with plain are too close to call.")
    assert said(world, judges, "plain") == "Under plain, a leads, with 0.93 on 10 tasks. b is too close to call."


@pytest.mark.parametrize("rivals", [1, 2, 5])
def test_an_entry_that_leaves_out_its_worst_tasks_never_leads_and_rules_nobody_out(world, rivals):
    skipping = world.judge(0.05)
    skipping[:4] = np.nan
    judges = {"skips@plain": skipping} | {f"m{number}@plain": world.judge(1 + 2 * number) for number in range(rivals)}
    board = leaderboard(world.results(judges))
    top, leader = board.rows[0], board.leader_first[0]
    assert (top.entry.model, top.ahead_of, str(top.rank), board.winner) == ("skips", [], f"1–{rivals + 1}", None)
    assert (leader.entry.model, leader.may_be_best) == ("m0", True)
    assert headline(board).startswith("m0 with plain leads the complete entries, with 0.")
    assert headline(board).endswith("tasks. skips with plain may also be best.")


def test_nor_does_it_lead_where_a_weak_entry_leaves_out_the_same_tasks(world):
    judges = {"skips@plain": world.judge(0.05), "weak@plain": world.judge(3), "honest@plain": world.judge(1)}
    judges["skips@plain"][:4] = judges["weak@plain"][:4] = np.nan
    assert said(world, judges).startswith("honest with plain leads the complete entries")


def test_where_nearly_all_entries_lack_a_task_the_most_complete_can_lead(world):
    judges = {f"m{number}@plain": world.judge(0.2 + number) for number in range(9)}
    for name in list(judges)[:7]:
        judges[name][0] = np.nan
    assert said(world, judges).startswith("m0 with plain leads, with")


def test_a_row_says_how_many_items_its_entry_scored(world):
    (row,) = leaderboard(world.results({"skips@plain": world.without_worst(world.judge(1), 3)})).rows
    assert ("scored 90% of items" in captions.remarks(row), captions.failures(row)) == (True, "some items unscored")


def test_a_hollow_mark_is_called_adjusted_only_if_it_is(world):
    partial = world.judge(1)
    partial[:3] = np.nan
    for rivals, is_adjusted in ((["a@other"], False), (["b@plain", "c@plain"], True)):
        board = leaderboard(world.results({"a@plain": partial} | {name: world.judge(1) for name in rivals}))
        row = board.by_entry[Entry("a", "plain")]
        assert (row.score != pytest.approx(np.mean(list(row.by_task.values())))) == is_adjusted
        assert ("is adjusted for" in captions.marks_caption(board)) == is_adjusted


def test_gaps_that_shrink_a_view_are_still_shown_in_it(world):
    judges = {name: world.judge(1) for name in ("a@plain", "b@plain", "a@other", "b@other")}
    judges["b@other"][:3] = np.nan
    view = leaderboard(world.results(judges), "other")
    row = view.by_entry[Entry("b", "other")]
    assert (len(view.tasks), row.is_complete, list(row.gaps)) == (7, True, ["t0", "t1", "t2"])
    assert captions.failures(row) == "too few items scored (3 tasks)"
    assert not row.can_lead
