"""Giving each rater a part of the items."""

from collections import Counter
from itertools import combinations

import pytest

from judgementbench.grading.packets import Sharing, assign
from tests.support.panels import NOISE_SD, QUALITY_SD, Panel
from tests.support.rater import add_answers, send

GRADES = "task,item,rater,grade"


def spread(counts):
    return max(counts := list(counts)) - min(counts)


@pytest.mark.parametrize(("raters", "per_item"), [(3, 2), (4, 1), (5, 2), (6, 2), (7, 3), (8, 4), (12, 2)])
def test_each_item_gets_its_raters_and_loads_and_overlaps_are_even(raters, per_item):
    graded, names = Panel(0, 5, items=23).graded, [f"r{number}" for number in range(raters)]
    assigned = assign(graded, names, Sharing(per_item))
    for task, _ in graded:
        shares = [assigned[task.id, name] for name in names]
        assert Counter(item for share in shares for item in share) == dict.fromkeys(task.texts, per_item)
        assert spread(map(len, shares)) <= 1
        assert spread(len(a & b) for a, b in combinations(shares, 2)) <= 2
    whole = [{(task.id, item) for task, _ in graded for item in assigned[task.id, name]} for name in names]
    assert spread(map(len, whole)) <= 1
    assert spread(len(a & b) for a, b in combinations(whole, 2)) <= 2


def test_a_share_is_all_that_is_expected_and_moves_only_if_its_rater_is_left_out(empty):
    add_answers(empty, 1, 12)
    _, first = send(empty, "abc", "--per-item", 2)
    empty.load("g.csv", GRADES, [("t1", item, "a", 5) for item in first["a"]])
    assert [(row["items"], row["expected"]) for row in empty.json("gold", "status")["raters"]] == [(8, {"t1": 8})] * 3
    assert empty.jb("gold", "status").out.count("t1 (0/8)") == 2
    result, again = send(empty, "dcba", "--per-item", 2)
    assert (again, "No packet for a and d" in result.err) == (first, True)
    empty.load("g.csv", GRADES, [("t1", item, "b", 5) for item in sorted(first["b"])[1:]])
    result, replaced = send(empty, "bd", "--per-item", 2)
    assert (replaced["d"], "Nothing is new for b," in result.err) == (first["c"], True)


def test_a_further_grade_goes_to_the_unsettled_items_with_the_highest_gold(empty):
    add_answers(empty, 1, 8)
    assert "No item looks best yet" in send(empty, "c", "--best", 2, status=2)[0].err
    empty.load("g.csv", GRADES, [("t1", f"i{k}", "a", k) for k in range(1, 8)] + [("t1", "i6", "b", 6)])
    empty.jb("gold", "settle", "t1", "i7", "--gold", 7)
    result, sent = send(empty, "ab", "--best", 3)
    assert (sent, "have all graded 1 of the best" in result.err) == ({"b": {"i4", "i5"}}, True)
    _, sent = send(empty, "cd", "--best", 2, "--per-item", 3)
    assert Counter([*sent["c"], *sent["d"]]) == {"i6": 1, "i5": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--per-item", 5], "cannot bring 6 items"),
        (["--per-item", 2], "has 2 grades already"),
        (["--best", 0], "range"),
    ],
)
def test_a_share_that_cannot_be_made_changes_nothing(space, options, message):
    before = space.snapshot()
    assert message in send(space, "cd", *options, status=2)[0].err
    assert space.snapshot() == before


def test_being_sent_the_best_items_hides_no_unfinished_packet(empty):
    add_answers(empty, 1, 6)
    empty.load("g.csv", GRADES, [("t1", f"i{k}", "a", k) for k in range(1, 7)])
    send(empty, "b")
    send(empty, "bc", "--best", 4)
    assert {row["rater"]: row["items"] for row in empty.json("gold", "status")["raters"]} == {"a": 6, "b": 6, "c": 2}


def ceiling_of(space):
    return space.json("leaderboard", "--metric", "pearson")["ceiling"]


def test_the_ceiling_gives_one_raters_reliability_when_items_are_shared_out(empty):
    Panel(0, 12, items=40).grade("abcdef", Sharing(per_item=2)).import_into(empty)
    rounding = 1 / 12
    truth = QUALITY_SD**2 / (QUALITY_SD**2 + NOISE_SD**2 + rounding)
    assert ceiling_of(empty)["single_rater_reliability"] == pytest.approx(truth, abs=0.05)


@pytest.mark.parametrize("first", ["a", "ab"])
def test_grades_of_only_the_best_items_leave_the_ceiling_as_it_was_until_their_rater_has_them_all(empty, first):
    panel = Panel(0, 2).grade(first, Sharing())
    panel.import_into(empty)
    before = ceiling_of(empty)
    send(empty, "c", "--best", 8, "--scale", 0, 10)
    panel.grade("c", Sharing(best=8)).import_into(empty)
    assert ceiling_of(empty) == before
    send(empty, "c")
    panel.grade("c", Sharing()).import_into(empty)
    assert ceiling_of(empty) != before
