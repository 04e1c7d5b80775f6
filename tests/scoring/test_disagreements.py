import numpy as np

from judgementbench.core.records import Entry
from judgementbench.scoring.disagreements import judged_items
from judgementbench.store.gold import Gold
from tests.support.planted import Planted

GOLD = [0, 1, 1.1, 1.2, 1.3, 8, 9, 10]


def judged(*judges):
    world = Planted(tasks=1, items=len(GOLD))
    world.golds = [Gold("t0", {"rater": world.by_item([GOLD])["t0"]})]
    results = world.results({f"m{n}@plain": np.array([scores]) for n, scores in enumerate(judges)})
    entries = [Entry(f"m{n}", "plain") for n in range(len(judges))]
    return judged_items(results.graded_tasks[0], entries)


def test_a_gap_at_the_same_rank_is_no_disagreement():
    found = judged([0, 7, 7.1, 7.2, 7.3, 8, 9, 10])
    assert max(abs(item.gap) for item in found) > 1
    assert {item.direction for item in found} == {None}


def test_the_worst_is_far_off_in_both_score_and_rank():
    # i01 and i04 are three ranks out by a hair. i05 and i00 change places.
    worst = judged([8, 1.3, 1.1, 1.2, 1, 0, 9, 10])[:2]
    assert {(item.item.id, item.direction, str(item.gold_place), str(item.place)) for item in worst} == {
        ("i00", "too high", "8th", "3rd"),
        ("i05", "too low", "3rd", "8th"),
    }


def test_an_item_is_disputed_by_the_models_that_scored_it_and_not_by_flat_ones():
    swapped, absent, flat = [10, *GOLD[1:-1], 0], [np.nan] * len(GOLD), [5] * len(GOLD)
    disputed = [item for item in judged(swapped, swapped, absent) if item.is_disputed_by_all]
    assert {(item.item.id, item.far_off) for item in disputed} == {("i00", 2), ("i07", 2)}
    for judges in ((swapped, GOLD), (swapped,), (flat, flat)):
        assert not any(item.is_disputed_by_all for item in judged(*judges))
