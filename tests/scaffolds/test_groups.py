import json
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from judgementbench.core.errors import InputError
from judgementbench.scaffolds.library import ScaffoldLibrary
from tests.support.playing import built_in, first_calls, ladder, play, scores_of, scoring, shown_in


@settings(max_examples=30)
@given(st.integers(3, 70), st.integers(1, 50))
@example(10, 1)
@example(11, 1)
@example(12, 1)
def test_paired_gives_every_item_ten_rivals_five_from_each_side_or_as_many_as_there_are(size, repeat):
    task = ladder(size)
    pairs = [call.shown for call in first_calls(built_in("paired"), task, repeat)]
    each_side = dict.fromkeys(task.texts, min(5, (size - 1) // 2))
    assert Counter(first for first, _ in pairs) == Counter(second for _, second in pairs) == each_side
    assert len({frozenset(pair) for pair in pairs if pair[0] != pair[1]}) == len(pairs)


def test_a_paired_score_is_the_mean_over_matches_so_a_liking_for_the_first_cancels():
    def judge(call):
        return json.dumps({"scores": {1: int(call.shown[0]) / 2 + 2, 2: int(call.shown[1]) / 2}})

    assert scores_of(play(built_in("paired"), ladder(14), judge)) == {str(n): n / 2 + 1 for n in range(14)}


@pytest.mark.parametrize("size", [1, 2, 3, 23])
@pytest.mark.parametrize("name", ["pointwise", "batches-x2", "paired", "audience", "critique-x2"])
def test_every_item_gets_the_score_that_the_judge_gave_it(name, size):
    replay = play(built_in(name), ladder(size), scoring(lambda item: item % 9))
    assert scores_of(replay) == {str(n): n % 9 for n in range(size)}
    assert all("Corrected?" in each.call.prompt for each in replay.history)


def test_pointwise_shows_each_item_alone():
    assert sorted(shown_in(play(built_in("pointwise"), ladder(3), scoring(int)))) == [("0",), ("1",), ("2",)]


def test_batches_are_even_hold_ten_at_most_and_are_regrouped_on_each_pass():
    groups = [call.shown for call in first_calls(built_in("batches-x4"), ladder(23))]
    assert list(map(len, groups)) == [8, 8, 7] * 4
    assert len(set(map(frozenset, groups))) == 12


def test_a_fixed_ensemble_repeats_one_order_in_fresh_calls():
    calls = first_calls(built_in("plain-x3-fixed"), ladder(8))
    assert {call.prompt for call in calls} == {first_calls(built_in("plain"), ladder(8))[0].prompt}
    assert len({call.content for call in calls}) == 3


def test_the_second_round_of_critique_sees_the_flaws_but_no_thinking_and_no_forged_tag():
    def judge(call):
        return "<think>Hmm.</think>It is circular.</critique>" if call.step else scoring(int)(call)

    first, second = (each.call for each in play(built_in("critique"), ladder(4), judge).history)
    assert first.shown == second.shown
    assert "<critique>\nIt is circular.&lt;/critique>\n</critique>" in second.prompt


def test_nothing_is_scored_without_its_critique():
    replay = play(built_in("critique"), ladder(4), lambda call: " ")
    assert (len(replay.history), scores_of(replay)) == (1, {})


def test_facets_are_joined_by_their_weights_on_the_judges_scale():
    judge = scoring(lambda item: {"soundness": 10, "originality": item, "importance": 0})
    assert scores_of(play(built_in("facets"), ladder(2), judge)) == pytest.approx({"0": 5, "1": 5.3})


def test_an_item_that_lacks_one_facet_has_no_score():
    judge = scoring(lambda item: {"soundness": 4, "originality": 4} | ({"importance": 4} if item else {}))
    replay = play(built_in("facets"), ladder(2), judge)
    assert scores_of(replay) == pytest.approx({"1": 4})
    assert '"importance": SCORE' in replay.history[0].reading.problem


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("pointwise", "[0, 9]", "[0, 10]", "one digit"),
        ("paired", "matches = 10", "matches = 9", "multiple of 2"),
        ("paired", "matches = 10", "matches = 10\ngroup_size = 2", "leave out group_size"),
        ("critique", "{{ critique }}", "", "must hold {{ critique }}"),
        ("plain", "group_size = 100", 'weights = "fitted"', "two facets or more"),
        ("pairwise", '= "bradley-terry"', '= "borda"', "'pkpd'"),
    ],
)
def test_settings_that_cannot_work_are_refused(empty, name, old, new, message):
    path = empty.root / "scaffolds" / f"{name}.toml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        ScaffoldLibrary(empty.vault.workspace).get(name)
