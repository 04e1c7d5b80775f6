"""Giving each rater a part of the items, and what that does to gold."""

from collections import Counter
from itertools import combinations
from statistics import fmean

import pytest

from judgementbench.grading.assignment import Sharing, assign
from judgementbench.grading.generosity import generosity_gaps
from judgementbench.store.gold import load_gold
from tests.support.panels import NOISE_SD, QUALITY_SD, Panel
from tests.support.rater import add_answers

GRADES = "task,item,rater,grade"


def spread(counts):
    return max(counts := list(counts)) - min(counts)


def send(space, raters, *options, status=0):
    """Gives the command's result, and the items of task t1 in each rater's last packet."""
    result = space.jb(
        "gold", "packet", *(f"--rater={rater}" for rater in raters), "--spreadsheet", *options, status=status
    )
    packets = load_gold(space.vault, "t1").packets
    return result, {packet.rater: {slip.item for slip in packet.slips.values()} for packet in packets}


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
    assert send(empty, "bd", "--per-item", 2)[1] == first | {"d": first["c"]}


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


def test_a_generous_rater_of_some_items_is_warned_of_until_all_have_graded_all(empty):
    panel = Panel(0, 4).grade("abcd", Sharing(per_item=2), {"a": 2, "b": -1})
    assert "a grades about" in panel.import_into(empty).err
    gaps = empty.json("gold", "status")["generosity"]
    assert [(gap["generous"], gap["strict"]) for gap in gaps] == [("a", "b")] * 4
    assert fmean(gap["gap"] for gap in gaps) == pytest.approx(3, abs=0.5)
    assert "plain mean misleads" in send(empty, "e", "--best", 3)[0].err
    assert "generosity" not in panel.grade("abcd", Sharing(), {"a": 2, "b": -1}).import_into(empty).err


def test_raters_with_no_item_in_common_are_compared_too():
    assert generosity_gaps(Panel(0, 4).grade("ab", Sharing(per_item=1), {"b": 2}).graded)[0].generous == "b"


def test_neither_chance_nor_being_sent_the_best_items_passes_for_generosity():
    shared = [Panel(seed, 1).grade("abcd", Sharing(per_item=2)) for seed in range(30)]
    best = [Panel(seed, 4).grade("a", Sharing()).grade("b", Sharing(best=5)) for seed in range(10)]
    assert sum(bool(generosity_gaps(panel.graded)) for panel in shared + best) <= 1


@pytest.mark.parametrize("design", ["shared", "best"])
def test_the_ceiling_gives_one_raters_reliability_however_the_items_were_sent(empty, design):
    panel = Panel(0, 12, items=40)
    if design == "shared":
        panel.grade("abcdef", Sharing(per_item=2))
    else:
        panel.grade("ab", Sharing()).grade("c", Sharing(best=6))
    panel.import_into(empty)
    ceiling = empty.json("leaderboard", "--metric", "pearson")["ceiling"]
    rounding = 1 / 12
    truth = QUALITY_SD**2 / (QUALITY_SD**2 + NOISE_SD**2 + rounding)
    assert ceiling["single_rater_reliability"] == pytest.approx(truth, abs=0.05)
