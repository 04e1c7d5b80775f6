import re
from itertools import permutations

import pytest

from judgementbench.core.records import Item, Task
from judgementbench.stats.pairwise import METHODS
from tests.support.playing import (
    built_in,
    first_calls,
    ladder,
    picks_the_better,
    picks_the_first,
    play,
    scores_of,
    shown_in,
)


def test_pairwise_asks_every_pair_in_both_orders():
    replay = play(built_in("pairwise"), ladder(5), picks_the_better)
    assert sorted(shown_in(replay)) == list(permutations("01234", 2))


def test_in_a_large_task_each_item_meets_only_so_many_rivals():
    shown = [call.shown for call in first_calls(built_in("pairwise", matches=4), ladder(30))]
    assert len(set(shown)) == len(shown) == 30 * 4
    assert {pair[::-1] for pair in shown} == set(shown)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_recovers_a_consistent_judges_order(method):
    scores = scores_of(play(built_in("pairwise", method=method), ladder(7), picks_the_better))
    assert sorted(scores, key=scores.get) == list("0123456")


@pytest.mark.parametrize("method", METHODS)
def test_a_judge_that_always_picks_the_first_tells_nothing_apart(method):
    assert len(set(scores_of(play(built_in("pairwise", method=method), ladder(5), picks_the_first)).values())) == 1


def test_an_item_with_no_readable_choice_has_no_score():
    def judge(call):
        return "No idea." if "2" in call.shown else picks_the_better(call)

    for name in ("pairwise", "tournament"):
        assert set(scores_of(play(built_in(name), ladder(5), judge))) == set("0134")


def test_interleaving_shows_paragraphs_in_turn_and_loses_none():
    task = Task("t", "?", items=(Item("a", "a1\n\na2\n \na3"), Item("b", "b1\nb1\n\nb2")))
    call = next(each for each in first_calls(built_in("pairwise", interleave=True), task) if each.shown[0] == "a")
    assert re.findall(r'<answer id="(\d)" part="(\d)">(.*?)</answer>', call.prompt, re.DOTALL) == [
        ("1", "1", "a1"),
        ("2", "1", "b1\nb1"),
        ("1", "2", "a2"),
        ("2", "2", "b2"),
        ("1", "3", "a3"),
    ]


def test_interleaving_leaves_items_of_one_paragraph_alone():
    assert first_calls(built_in("pairwise", interleave=True), ladder(3)) == first_calls(built_in("pairwise"), ladder(3))


@pytest.mark.parametrize(("size", "pairs"), [(1, 0), (2, 1), (3, 3), (6, 15), (21, 63)])
def test_a_tournament_spends_its_budget_and_asks_no_pair_twice(size, pairs):
    scaffold = built_in("tournament", pairs_per_item=3, patience=99)
    shown = shown_in(play(scaffold, ladder(size), picks_the_better))
    assert len(set(shown)) == len(shown) == scaffold.kind.most_calls(ladder(size)) == 2 * pairs
    assert {pair[::-1] for pair in shown} == set(shown)


def test_a_tournament_finds_the_order_from_near_pairs_and_stops_once_it_is_settled():
    replay = play(built_in("tournament", pairs_per_item=99), ladder(24), picks_the_better)
    scores, shown = scores_of(replay), shown_in(replay)
    assert len(shown) < 24 * 23 / 2
    assert sorted(scores, key=scores.get) == list(map(str, range(24)))
    later = [abs(int(a) - int(b)) for a, b in shown[len(shown) // 2 :]]
    assert sum(later) / len(later) < 25 / 3 / 2, "half the mean distance of random pairs"


def test_focus_turns_the_calls_towards_the_best_items():
    def share_of_the_top(focus):
        shown = shown_in(play(built_in("tournament", focus=focus, pairs_per_item=4), ladder(30), picks_the_better))
        return sum(int(first) >= 15 for first, _ in shown) / len(shown)

    assert share_of_the_top(1) > share_of_the_top(0) + 0.05


def test_a_tournament_stops_when_a_whole_round_is_unusable():
    replay = play(built_in("tournament"), ladder(20), lambda call: "No idea.")
    assert (len(replay.round_ends), scores_of(replay)) == (1, {})


def test_changing_the_method_costs_no_call_and_nor_does_a_tournament_after_pairwise(space, server):
    space.run("--scaffold", "pairwise", "--task", "t1")
    space.run("--scaffold", "tournament", "--task", "t1")
    before = space.json("leaderboard")["entries"]
    for name, method in (("pairwise", "pkpd"), ("tournament", "wins")):
        path = space.root / "scaffolds" / f"{name}.toml"
        path.write_text(path.read_text().replace('= "bradley-terry"', f'= "{method}"'))
        space.run("--scaffold", name, "--task", "t1")
    after = space.json("leaderboard")["entries"]
    assert len(server.seen) == 6 * 5
    assert len(after) == 2
    assert {each["score"] for each in before}.isdisjoint(each["score"] for each in after)


def test_a_tournament_picks_the_same_pairs_under_every_method():
    runs = (
        play(built_in("tournament", method=each, pairs_per_item=3), ladder(12), picks_the_better) for each in METHODS
    )
    assert len({tuple(shown_in(replay)) for replay in runs}) == 1
