from statistics import fmean

import pytest

from judgementbench.grading.assignment import Sharing
from judgementbench.grading.generosity import generosity_gaps
from tests.support.panels import Panel
from tests.support.rater import send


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


def test_raters_who_are_alike_are_not_named_because_others_differ():
    def is_warned(seed):
        whole = Panel(seed, 5).grade("ab", Sharing(), {"a": 2}).graded
        shared = Panel(seed, 6).grade("cdefgh", Sharing(per_item=1)).graded[-1]
        return bool(generosity_gaps([*whole, shared]))

    assert sum(map(is_warned, range(20))) <= 2
