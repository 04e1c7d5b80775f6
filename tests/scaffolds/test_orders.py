from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from judgementbench.core.records import Draw
from judgementbench.scaffolds.prompts import order_items

ITEMS = [f"i{number}" for number in range(20)]


@given(st.integers(0, 60), st.integers(1, 9), st.sampled_from(["balanced", "independent"]))
def test_an_order_holds_each_item_once_however_they_were_stored(count, pass_, order):
    items = [str(number) for number in range(count)]
    found = order_items(items, Draw("t", 1, pass_), order)
    assert sorted(found) == sorted(items)
    assert found == order_items(reversed(items), Draw("t", 1, pass_), order)


def test_in_four_passes_each_item_visits_each_quarter_once():
    for first in (1, 5):
        orders = [order_items(ITEMS, Draw("t", 1, first + turn), "balanced") for turn in range(4)]
        for item in ITEMS:
            assert sorted(order.index(item) // 5 for order in orders) == [0, 1, 2, 3]


def test_tasks_repeats_and_passes_all_get_different_orders():
    draws = [Draw(task, repeat, pass_) for task in "ab" for repeat in (1, 2) for pass_ in range(1, 9)]
    assert len({tuple(order_items(ITEMS, draw, "balanced")) for draw in draws}) == len(draws)


def test_each_balanced_order_is_uniformly_random_even_with_uneven_blocks():
    counts = Counter(tuple(order_items("abcde", Draw("t", repeat, 2), "balanced")) for repeat in range(3000))
    assert len(counts) == 120
    assert chisquare(list(counts.values())).pvalue > 0.01
