"""Compound scaffolds, played in memory."""

import json
import random
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

from judgementbench.core.hashing import digest
from judgementbench.core.records import Item, Reply
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.replay import Replay
from judgementbench.scaffolds.rounds import foreseen
from tests.support.playing import ladder, play

SCREEN = {"scaffold": "plain", "model": "a/cheap", "keep": 3}
FINAL = {"scaffold": "plain"}


@pytest.fixture
def compound(empty):
    def written(*stages, suffix=""):
        empty.write_stages("mine", *stages)
        return ScaffoldLibrary(empty.vault.workspace).get(f"mine{suffix}")

    return written


def by_model(task, **scores):
    """Each model gives the item "Idea N." the Nth score of its list. None is left out."""

    def judge(call):
        own = scores[call.part.model.removeprefix("a/")]
        given = {place: own[int(task.texts[item][5:-1])] for place, item in enumerate(call.shown, 1)}
        return json.dumps({"scores": {place: score for place, score in given.items() if score is not None}})

    return judge


def judged(scaffold, task, **scores):
    return play(scaffold, task, by_model(task, **scores)).judged


def test_kept_items_stay_above_the_rest_and_the_joint_order_becomes_normal_scores(compound):
    result = judged(compound(SCREEN, FINAL), ladder(7), cheap=[1, 2, 2, 5, 8, 9, 10], judge=[9, 9, 9, 9, 1, 0, 0])
    ranks = np.array([1, 2.5, 2.5, 4, 7, 5.5, 5.5])
    assert list(result.scores.values()) == pytest.approx(stats.norm.ppf((ranks - 0.5) / 7))


def test_each_of_three_stages_orders_what_the_one_before_kept(compound):
    scaffold = compound({**SCREEN, "keep": 0.5}, {"scaffold": "plain", "model": "a/mid", "keep": 2}, FINAL)
    scores = judged(scaffold, ladder(8), cheap=range(8), mid=range(8, 0, -1), judge=range(8)).scores
    assert "".join(sorted(scores, key=scores.get)) == "01237645"


@pytest.mark.parametrize("seed", range(5))
def test_all_that_tie_at_the_cut_go_on_whatever_their_ids_and_order(compound, seed):
    rng, texts = random.Random(seed), [item.text for item in ladder(6).items]
    rng.shuffle(texts)
    task = replace(ladder(6), items=tuple(Item(str(rng.random()), text) for text in texts))
    result = judged(compound(SCREEN, FINAL), task, cheap=[1, 5, 5, 5, 7, 2], judge=range(6))
    assert sorted(task.texts[item][5] for item in result.stages[0].kept) == list("1234")


@pytest.mark.parametrize(("keep", "items", "kept"), [(0.33, 9, 3), (0.3, 10, 3), (0.01, 9, 2), (20, 9, 9)])
def test_a_share_is_rounded_up_and_no_fewer_than_two_go_on(compound, keep, items, kept):
    scaffold = compound({**SCREEN, "keep": keep}, FINAL)
    assert len(judged(scaffold, ladder(items), cheap=range(11), judge=range(11)).stages[0].kept) == kept
    assert [len(call.shown) for call in foreseen(scaffold.rounds(ladder(items), 1, "a/judge"))] == [items, kept]


def test_a_panel_averages_standardised_scores_so_that_no_scale_outweighs_another(compound):
    wide, narrow = np.array([0, 10, 4, 6]), np.array([5.3, 5, 5.1, 5.3])
    panel = compound({"scaffold": "plain", "models": ["a/judge", "a/other"]})
    scores = judged(panel, ladder(4), judge=wide.tolist(), other=narrow.tolist()).scores
    assert list(scores.values()) == pytest.approx((stats.zscore(wide) + stats.zscore(narrow)) / 2)


def test_a_panel_of_scaffolds_asks_all_its_first_rounds_at_once(compound):
    replay = play(compound({"scaffold": ["plain-x2", "critique"]}), task := ladder(4), by_model(task, judge=range(4)))
    assert replay.round_ends == [3, 4]


def test_a_control_can_screen_and_a_compound_can_be_a_stage(compound):
    scaffold = compound({"scaffold": "plain", "model": "control/random", "keep": 9}, {"scaffold": "shortlist"})
    replay = play(scaffold, task := ladder(11), by_model(task, judge=range(11)))
    assert [(each.call.part.stage, len(each.call.shown)) for each in replay.history] == [(2, 9)] * 2 + [(2, 3)] * 4
    assert len(set(replay.judged.scores.values())) == 11


def test_a_suffix_multiplies_the_passes_of_every_stage(compound):
    parts = compound(SCREEN, {"scaffold": "plain-x2"}, suffix="-x2").parts("a/judge")
    assert [str(part.entry) for part in parts] == ["a/cheap@plain-x2", "a/judge@plain-x4"]


def test_a_stage_that_fails_fails_the_cell_however_few_of_its_calls_or_items_that_is(compound):
    task, scaffold = ladder(40), compound({**SCREEN, "scaffold": "batches"}, FINAL)
    cheap = [number / 4 for number in range(40)]
    assert judged(scaffold, task, cheap=cheap, judge=[5] * 39 + [None]).has_failed
    after_no_screen = play(scaffold, task, by_model(task, cheap=[None] * 40))
    assert (after_no_screen.judged.has_failed, len(after_no_screen.round_ends)) == (True, 1)


def test_an_item_that_the_screen_skips_has_no_score(compound):
    scores = judged(compound(SCREEN, FINAL), ladder(11), cheap=[*range(10), None], judge=range(11)).scores
    assert sorted(scores, key=scores.get) == list("0123456789")


def remarking(call):
    remarks = [f"Answer {place} is item {item}." for place, item in enumerate(call.shown, 1)]
    scores = {place: int(item) for place, item in enumerate(call.shown, 1)}
    return "\n".join(["<think>Musing.</think>", *remarks, "</critique>", json.dumps({"scores": scores})])


@pytest.mark.parametrize(
    ("critic", "judge", "keyed"),
    [
        ({"scaffold": "plain-x4"}, "second-opinion-x4", 0),
        ({"scaffold": "plain"}, "second-opinion-x4", 3),
        ({"scaffold": "plain", "keep": 4}, "second-opinion", 1),
        ({"scaffold": "pointwise", "keep": 4}, "second-opinion", 4),
    ],
)
def test_an_earlier_stages_numbers_mean_the_same_or_are_translated(compound, critic, judge, keyed):
    history = play(compound({**critic, "model": "a/critic"}, {"scaffold": judge}), ladder(9), remarking).history
    later = [outcome.call for outcome in history if outcome.call.part.stage == 2]
    for call in later:
        understood = {}
        for said in re.findall(r"<critique>(.*?)</critique>", call.prompt, re.DOTALL):
            remarks = dict(re.findall(r"Answer (\d) is item (\d)", said))
            key = {theirs: here for here, theirs in re.findall(r"Answer (\d) above is number (\d)", said)} or {
                number: number for number in remarks
            }
            understood |= {int(here): remarks[theirs] for theirs, here in key.items()}
        assert understood == dict(enumerate(call.shown, 1))
        assert "Musing" not in call.prompt
    assert sum(call.prompt.count("<critique_key>") for call in later) == keyed


def test_what_a_later_stage_is_shown_never_changes(compound):
    """If this fails, an upgrade would make paid replies stale. Mend the code, not this value."""
    panel = {"scaffold": ["plain-x2", "batches"], "model": ["a/one", "a/two"], "keep": 0.5}
    history = play(compound(panel, {"scaffold": "second-opinion-x2"}), ladder(11), remarking).history
    assert digest([outcome.call.content for outcome in history[-2:]])[:12] == "b691db8e5bb3"


def test_a_later_stage_is_shown_the_reasons_that_came_before_a_re_ask(compound):
    scaffold, scores = (
        compound({"scaffold": "plain", "model": "a/critic"}, {"scaffold": "second-opinion"}),
        '{"scores": {"1": 3, "2": 4}}',
    )
    replies = cache(lambda call: [(1, Reply("Both are flimsy.")), (2, Reply(scores))] if call.part.stage == 1 else [])
    (ask,) = Replay(scaffold, ladder(2), 1, "a/judge", replies).advance()
    assert f"<critique>\nBoth are flimsy.\n{scores}\n</critique>" in ask.request.call.prompt


@pytest.mark.parametrize(
    ("stages", "cause"),
    [
        ([], "stage: Field required"),
        ([{**SCREEN, "keep": 1}, FINAL], "stage 1.keep: write a number of items"),
        ([{**SCREEN, "keep": 8.0}, FINAL], "stage 1.keep"),
        ([{**SCREEN, "keep": "33%"}, FINAL], "such as 0.33"),
        ([SCREEN, {"scaffold": "plain", "top": 3}], "stage 2.top: no such setting"),
        ([SCREEN], "the last stage has no next one"),
        ([SCREEN, SCREEN, FINAL], "less than the one before"),
        ([{"scaffold": "plain", "model": "control/length"}, {"scaffold": "second-opinion"}], "change nothing"),
        ([FINAL, FINAL], "stage 1 would be paid for and change nothing"),
        ([SCREEN, {"scaffold": "plian"}], 'mine.toml: there is no scaffold "plian". Did you mean "plain"?'),
        ([SCREEN, {"scaffold": "mine-x2"}], "it is a stage of itself"),
        ([SCREEN, {"scaffold": "plain~1"}], "that name shifts"),
        ([SCREEN, {"scaffold": "facets-fitted"}], "fitted to gold"),
        ([{**SCREEN, "model": "blend/duo"}, FINAL], "list its models in the stage"),
        ([{"scaffold": "plain", "model": [f"a/{number}" for number in range(101)]}], "The limit is 100"),
        ([SCREEN, {"scaffold": "rubric"}], "it needs a rubric"),
        ([{"scaffold": "plain", "model": ["a/one", "a/two"]}], "with --model a/one or --model a/two"),
    ],
)
def test_a_compound_that_could_not_work_is_refused_with_its_cause(space, stages, cause):
    space.write_stages("mine", *stages)
    assert cause in space.jb("run", "--model", "a/judge", "--scaffold", "mine", "--dry-run", status=2).err
