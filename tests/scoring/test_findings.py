import json
import re
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from judgementbench.core.config import Config, ModelConfig
from judgementbench.report.figures import dots_figure
from judgementbench.report.style import Palette
from judgementbench.running.cells import CellCost
from judgementbench.scoring.captions import ceiling_caption
from judgementbench.scoring.comparison import compare_scaffolds
from judgementbench.scoring.findings import answer_questions as findings
from judgementbench.scoring.findings import best_ideas, cost, gains, progress, ranks
from judgementbench.scoring.findings import cost as passes
from judgementbench.scoring.findings import gains as strength
from judgementbench.scoring.findings import judge_errors as flaws
from judgementbench.scoring.findings import judge_errors as generators
from judgementbench.scoring.findings import progress as headroom
from judgementbench.scoring.findings import ranks as noise
from judgementbench.scoring.findings import ranks as robustness
from judgementbench.scoring.results import score_tasks
from judgementbench.scoring.view import view_of as leaderboard
from judgementbench.store.gold import Settlement
from tests.support.planted import Planted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def world():
    return Planted()


def ask(question, results):
    return question(results, leaderboard(results))


def dated(**families):
    """Each family's models come out a year apart."""
    return Config(
        models={
            name: ModelConfig(family=family, released=date(2020 + year, 1, 1))
            for family, names in families.items()
            for year, name in enumerate(names)
        }
    )


def test_ranks_leave_open_only_what_the_data_do(world):
    twin = world.judge(0.3)
    judges = {"a@plain": twin, "b@plain": twin, "c@plain": world.judge(4), "control/random@plain": world.judge(99)}
    found = ask(ranks.who_is_ahead, world.results(judges))
    assert found.numbers["ranks"] == {"a@plain": (1, 2), "b@plain": (1, 2), "c@plain": (3, 3)}
    assert found.answer.startswith("On 10 tasks, 2 of the 3 entries may be best. A typical gap to the leader is")


def test_every_entry_that_may_be_best_is_drawn(world):
    twin = world.judge(0.3)
    judges = {f"twin-{number}@plain": twin for number in range(15)} | {"poor@plain": world.judge(4)}
    found = ask(ranks.who_is_ahead, world.results(judges))
    assert "15 of the 16 entries may be best" in found.answer
    assert [point.estimate.low for point in found.points] == [1] * 15
    assert "The first 12 of the 16 entries are drawn, and any other that may be best." in found.caption


def test_progress_tells_a_rising_family_from_a_falling_one(world):
    good, fair, poor = (world.judge(each) for each in (0.2, 1, 3))
    judges = {f"{name}@plain": each for name, each in zip("abcxyz", (poor, fair, good, good, fair, poor), strict=True)}
    results = world.results(judges, dated(up="abc", down="xyz"))
    found, means = ask(progress.progress, results), results.scores.mean(axis="columns")
    assert found.numbers["slopes_per_year"]["up"]["value"] == pytest.approx((means.iloc[2] - means.iloc[0]) / 2, 0.01)
    for words in ("scores show no clear trend", "up line they rose by 0.", "down line they fell by 0."):
        assert words in found.answer


def test_progress_does_not_credit_a_model_with_a_scaffold_that_the_others_lack(world):
    same = world.judge(2)
    judges = {"a@plain": same, "b@plain": same, "b@engineered": world.judge(0.1)}
    assert "no clear trend" in ask(progress.progress, world.results(judges, dated(line="ab"))).answer


def test_progress_sets_an_incomplete_model_aside_and_keeps_every_task(world):
    judges = {f"{model}@plain": world.judge(noise) for model, noise in zip("abc", (3, 1, 0.3), strict=True)}
    before = ask(progress.progress, world.results(judges, dated(line="abcd")))
    judges["d@plain"] = world.judge(1)
    judges["d@plain"][:4] = np.nan
    after = ask(progress.progress, world.results(judges, dated(line="abcd")))
    assert (after.numbers, after.as_json()["set_aside"]) == (before.numbers, {"d@plain": 6})
    assert after.answer == f"{before.answer} Set aside as incomplete: d with plain (6 of 10 tasks)."
    assert after.answer.startswith("Across 3 models on 10 tasks")


def test_a_model_that_cannot_be_spared_cuts_the_tasks_and_is_named(world):
    judges = {"a@plain": world.judge(3), "b@plain": world.judge(1), "undated@plain": world.judge(1)}
    judges["b@plain"][:4] = np.nan
    found = ask(progress.progress, world.results(judges, dated(line="ab")))
    assert (found.tasks, [point.is_complete for point in found.points]) == (6, [False, True])
    assert found.answer.endswith("Left out: 4 tasks missing for b with plain.")
    assert "no release date or not under that scaffold: 1 model. A hollow dot lacks some tasks." in found.caption


def test_a_figure_that_cannot_draw_every_model_says_so():
    world = Planted(tasks=4)
    results = world.results({f"m{model}@plain": world.judge(1) for model in range(13)})
    for question in (headroom.headroom, best_ideas.top_five, flaws.severe_errors):
        found = ask(question, results)
        judges = [point for point in found.points if point.label != "One rater"]
        assert (len(judges), "The first 12 of the 13" in found.caption) == (12, True), found.key
    assert len(ask(headroom.headroom, results).numbers["entries"]) == 13


def test_no_drawn_interval_passes_what_a_score_can_be():
    world = Planted(tasks=3, rater_noise=0)
    results = world.results({"a@plain": world.quality, "b@plain": world.judge(9)}, dated(line="ab"))
    board = leaderboard(results)
    assert board.as_json()["entries"][0]["high"] > 1.05
    dot = dots_figure(board, Palette.of(results))["data"][0]
    assert dot["x"][0] + dot["error_x"]["array"][0] == pytest.approx(1)
    assert ask(progress.progress, results).points[0].estimate.high == pytest.approx(1)


def test_headroom_counts_a_judge_in_raters():
    world = Planted(tasks=6, items=1500, raters=4, rater_noise=1)
    graded_tasks = world.results({"a@plain": world.judge(1 / 3**0.5)}).graded_tasks
    found = ask(headroom.headroom, score_tasks(Config(), graded_tasks, "pearson"))
    assert found.numbers["entries"]["a@plain"]["worth_raters"] == pytest.approx(3, abs=0.4)
    assert re.search(
        r"scores 0\.\d+ \(.*\) above the agreement .* below a perfect judge.* raters together", found.answer
    )
    assert "less well than one rater" in ask(headroom.headroom, world.results({"a@plain": world.judge(3)})).answer


def test_the_top_five_are_all_found_by_a_perfect_judge_and_by_chance_by_a_flat_one():
    world = Planted(rater_noise=0)
    found = ask(best_ideas.top_five, world.results({"a@plain": world.quality, "b@plain": 0 * world.quality}))
    assert [point.estimate.value for point in found.points] == pytest.approx([5, 25 / 24])
    assert found.value.reference == pytest.approx(25 / 24)


def test_severe_errors_use_marks_where_there_are_some_and_else_the_bottom_of_gold():
    world = Planted(rater_noise=0)
    scores = world.quality.copy()
    judges = {"a@plain": scores, "b@plain": -scores}
    found = ask(flaws.severe_errors, world.results(judges))
    assert [point.estimate.value for point in found.points] == [0, 1, 0]
    assert "bottom fifth" in found.answer
    for gold in world.golds:
        gold.settled["i00"] = Settlement(severe=True)
    scores[:, 0] = 9
    assert (
        "a severely flawed idea to a reasonable one in 100%" in ask(flaws.severe_errors, world.results(judges)).answer
    )


def test_gold_itself_makes_no_severe_error_and_one_rater_is_set_against_the_others():
    world = Planted(raters=3, rater_noise=1)
    for gold, quality in zip(world.golds, world.quality, strict=True):
        # Flawed items are poor, but not the poorest.
        for item in np.argsort(quality)[4:9]:
            gold.settled[f"i{item:02}"] = Settlement(severe=True)
    itself = [list(gold.by_item(task).values()) for task, gold in zip(world.tasks, world.golds, strict=True)]
    found = ask(flaws.severe_errors, world.results({"a@plain": np.array(itself)}))
    assert found.points[0].estimate.value == 0
    assert 0.1 < found.numbers["one_rater"]["value"] < 0.3
    assert "One rater does so in" in found.answer


def test_several_efforts_of_one_model_count_once_in_the_slope(world):
    judges = {f"{name}@plain": world.judge(error) for name, error in zip("abc", (3, 0.5, 0.4), strict=True)}
    config = dated(line="abc")
    before = ask(progress.progress, world.results(judges, config))
    efforts = {f"c-{effort}": ModelConfig(id="c", reasoning_effort=effort) for effort in ("low", "high")}
    released = {"released": config.about("c").released, "family": "line"}
    config.models.update({name: about.model_copy(update=released) for name, about in efforts.items()})
    after = ask(
        progress.progress, world.results(judges | {f"{name}@plain": judges["c@plain"] for name in efforts}, config)
    )
    assert (after.answer, len(after.points)) == (before.answer, 5)


def test_no_finding_is_led_by_an_entry_that_lacks_tasks(world):
    skipping = world.judge(0.1)
    skipping[:3] = np.nan
    judges = {"skips@plain": skipping} | {"a@plain": world.judge(0.6), "b@plain": world.judge(2)}
    results = world.results(judges, spent={name: CellCost(1, 1, 100 * len(name)) for name in judges})
    for question in (headroom.headroom, best_ideas.top_five, flaws.severe_errors, robustness.robustness, cost.frontier):
        answer = ask(question, results).answer
        assert ("a with plain" in answer, "skips" in answer) == (True, False), answer


def test_a_perfect_judge_has_a_range_or_no_figure_where_raters_may_not_agree_at_all():
    for error, is_given in ((0.7, True), (5, False)):
        world = Planted(rater_noise=error, seed=1)
        results = world.results({"a@plain": world.judge(1)})
        ceiling = leaderboard(results).ceiling
        assert ceiling.split_half > 0
        assert ("perfect one would reach" in ceiling_caption(ceiling)) == is_given
        assert ("perfect judge" in ask(headroom.headroom, results).answer) == is_given
        if is_given:
            assert ceiling.perfect_judge_low < ceiling.perfect_judge < ceiling.perfect_judge_high < 1


def test_a_judge_that_cannot_be_told_from_chance_gets_the_difference_that_would_show(world):
    answer = ask(flaws.severe_errors, world.results({"a@plain": world.judge(999)})).answer
    assert re.search(r"cannot be told from chance\. It must differ from 50% by about \d+ points", answer)


def test_the_gain_from_wording_is_told_from_that_of_advice_on_the_corrected_tasks_alone(world):
    world.correct_wording(5)
    plain, advised = world.judge(0.2), world.judge(3)
    corrected = np.vstack([plain[:5], advised[5:]])
    results = world.results({"a@plain": plain, "a@engineered-original": advised, "a@engineered": corrected})
    found, scores = ask(gains.gains, results), results.scores
    expected = (scores.loc["a@engineered"] - scores.loc["a@engineered-original"]).iloc[:5].mean()
    assert found.numbers["overall"]["corrected wording"]["value"] == pytest.approx(expected)
    assert "On 5 of the 10 tasks" in compare_scaffolds(results, "engineered", "engineered-original").warnings[0]
    assert "advice alone lowers the score of a by 0." in found.answer
    assert "corrected wording raises the score of a, on the 5 tasks with a correction, by 0." in found.answer


def test_the_average_gain_survives_models_that_lack_different_tasks(world):
    judges = {
        f"{model}@{name}": world.judge(size) for model in "abc" for name, size in (("plain", 2), ("plain-x4", 0.5))
    }
    for start, model in enumerate("abc"):
        judges[f"{model}@plain"][start::3] = np.nan
    assert ask(gains.gains, world.results(judges)).answer.startswith(
        "Ensembling raises the average model's score by 0."
    )


def test_stronger_models_are_seen_to_gain_less(world):
    judges = {f"m{size}@plain": world.judge(size) for size in (0.3, 0.8, 1.5, 3)}
    judges |= {name.replace("plain", "engineered"): world.judge(0.3) for name in judges}
    found = ask(strength.gain_by_strength, world.results(judges))
    assert found.numbers["slopes"]["prompt engineering"]["value"] == pytest.approx(-1, abs=0.15)
    assert found.answer.startswith("Stronger models gain less from prompt engineering")


def test_luck_alone_does_not_make_stronger_models_gain_less(world):
    judges = {f"m{model}@{name}": world.judge(1) for model in range(20) for name in ("plain", "engineered")}
    found = ask(strength.gain_by_strength, world.results(judges))
    assert np.corrcoef([(point.x, point.estimate.value) for point in found.points], rowvar=False)[0, 1] < -0.5
    assert found.answer.startswith("The data cannot tell")


def test_the_frontier_leaves_out_an_entry_that_a_cheaper_one_outscores(world):
    judges = {"cheap@plain": world.judge(2), "waste@plain": world.judge(5), "best@plain": world.judge(0.2)}
    spent = {name: CellCost(1, 1, 100, price) for name, price in zip(judges, (1, 2, 3), strict=True)}
    found = ask(cost.frontier, world.results(judges, spent=spent))
    assert found.numbers["efficient"] == ["cheap@plain", "best@plain"]
    assert re.fullmatch(
        r"The best is best with plain, at .* for \$3\.00 a task, and is ahead of every cheaper entry\.", found.answer
    )


def test_the_best_is_set_against_the_cheapest_complete_entry_that_is_too_close_to_call(world):
    best = world.judge(0.3)
    # Each is as good as the best on all tasks but one.
    near, dearer = (np.vstack([best[:-1], world.judge(size)[-1:]]) for size in (2, 1))
    lacking = np.vstack([best[:6], np.full_like(best[6:], np.nan)])
    judges = {
        "poor@plain": world.judge(5),
        "gaps@plain": lacking,
        "near@plain": near,
        "dearer@plain": dearer,
        "best@plain": best,
    }
    spent = {name: CellCost(1, 1, 100, price) for price, name in enumerate(judges, 1)}
    found = ask(cost.frontier, world.results(judges, spent=spent))
    assert (found.numbers["best"], found.numbers["cheapest"]) == ("best@plain", "near@plain")
    assert re.search(r"too close to call against it is near with plain, at .* for \$3\.00", found.answer)


def test_a_scaffold_of_the_users_own_that_wins_is_stated_however_many_others_there_are(world):
    judges = {f"a@worse-{number}": world.judge(9) for number in range(8)}
    found = ask(gains.gains, world.results(judges | {"a@plain": world.judge(1), "a@Mine": world.judge(0.1)}))
    assert "sing Mine in place of plain raises the score of a by 0." in found.answer
    assert (len(found.points), found.answer.endswith("has 3 further steps.")) == (9, True)


def test_with_no_plain_each_group_of_scaffolds_has_the_baseline_that_most_of_its_models_have(world):
    names = ["a@z-shot", "b@z-shot", "a@few-shot", "c@top1", "c@top5", "d@alone"]
    found = ask(gains.gains, world.results({name: world.judge(1) for name in names}))
    assert {name: step["pairs"] for name, step in found.numbers["overall"].items()} == {
        "using few-shot in place of z-shot": [["a@few-shot", "a@z-shot"]],
        "using top5 in place of top1": [["c@top5", "c@top1"]],
    }


def test_an_ensemble_is_rescored_pass_by_pass(world):
    marks = tuple(world.judge(2) for _ in range(4))
    whole = world.results({"a@plain-x4": marks})
    found = ask(passes.ensemble_size, whole)
    ends = [each.scores.mean(axis=None) for each in (world.results({"a@plain": marks[0]}), whole)]
    assert [point.estimate.value for point in found.points[::3]] == pytest.approx(ends)
    assert found.answer.startswith("More passes clearly help in 1 of 1 ensemble")


def test_the_ensemble_that_is_said_to_gain_most_is_drawn_however_low_it_ranks(world):
    steady = {f"steady-{number}@plain-x4": (world.judge(0.2),) * 4 for number in range(13)}
    found = ask(passes.ensemble_size, world.results(steady | {"noisy@plain-x4": tuple(map(world.judge, [2] * 4))}))
    assert "noisy with plain-x4 gains the most" in found.answer
    assert "noisy@plain-x4" in {point.line for point in found.points}


def test_a_generator_that_is_judged_worse_is_named_and_a_rare_one_is_not_scored(world):
    task = world.tasks[0]
    world.tasks[0] = replace(task, items=(replace(task.items[0], generator="rare"), *task.items[1:]))
    found = ask(
        generators.generators, world.results({"a@plain": np.where(world.is_kin, world.judge(9), world.quality)})
    )
    assert "worse on answers by acme/kin-1" in found.answer
    assert [(point.estimate, point.note) for point in found.points if point.label == "rare"] == [
        (None, "too few to say")
    ]
    assert "may be chance" in ask(generators.generators, world.results({"a@plain": world.judge(1)})).answer


@pytest.mark.parametrize(("lasting", "fresh", "source"), [(1, 0.05, "interaction"), (0, 1, "run_to_run")])
def test_noise_is_traced_to_its_source(world, lasting, fresh, source):
    opinions = {f"{model}@plain": world.judge(lasting) - world.quality for model in "abcd"}
    judges = {name: [errors + world.judge(fresh) for _ in range(2)] for name, errors in opinions.items()}
    found = ask(noise.noise, world.results(judges)).numbers
    assert max(("interaction", "run_to_run"), key=found["variances"].get) == source
    assert (found["gain_from_doubling"]["repeats"] > 0.1) == (source == "run_to_run")


def test_a_lead_that_rests_on_one_task_is_not_robust(world):
    judges = {"a@plain": world.judge(0.3), "b@plain": world.quality.copy(), "c@plain": world.judge(5)}
    assert "The lead of b with plain holds" in ask(robustness.robustness, world.results(judges)).answer
    judges["b@plain"][0] *= -1
    found = ask(robustness.robustness, world.results(judges))
    assert found.numbers["leader_changes_under"] == ["1 of the 10 ways to drop one task"]


def _field(world, scores):
    judges = {f"{model}@{name}": scores(world) for model in "abcd" for name in ("plain", "engineered")}
    return world.results(judges, dated(line="abcd"))


def _gappy(world):
    return np.where(world.rng.random((len(world.tasks), 1)) < 0.4, np.nan, world.judge(1))


@pytest.mark.parametrize(
    ("size", "scores", "absent"),
    [
        ({"tasks": 2}, lambda world: world.judge(1), {"progress", "headroom", "gains", "noise", "robustness"}),
        ({"tasks": 5, "raters": 1}, lambda world: world.judge(1), {"headroom"}),
        ({"tasks": 5, "items": 3}, lambda world: world.judge(1), {"top_five", "generators"}),
        ({"tasks": 5}, lambda world: 0 * world.quality, {"noise", "gain_by_strength"}),
        ({"tasks": 5, "rater_noise": 0}, lambda world: world.quality, {"noise", "gain_by_strength"}),
        ({"tasks": 5, "rater_noise": 50}, lambda world: world.judge(1), {"cost"}),
        ({"tasks": 6}, _gappy, {"noise", "gain_by_strength"}),
    ],
    ids=["two tasks", "one rater", "three items", "flat", "perfect", "raters at odds", "gaps"],
)
def test_thin_data_loses_findings_and_garbles_none(size, scores, absent):
    found = findings(_field(Planted(**size), scores))
    assert found
    assert not absent & {each.key for each in found}
    for each in found:
        json.dumps(each.as_json(), allow_nan=False)
        assert each.points
        assert not re.search(r"\b(nan|inf|None)\b|–", each.answer + each.method)


def test_one_task_supports_no_finding_and_one_model_no_comparison(world):
    assert findings(_field(Planted(tasks=1), lambda world: world.judge(1))) == []
    keys = {each.key for each in findings(world.results({"a@plain": world.judge(1)}, dated(line="a")))}
    assert keys == {"headroom", "top_five", "severe_errors", "generators"}


def test_tasks_that_all_give_one_value_give_no_interval(world):
    results = world.results({"a@plain": [each.gold.values for each in world.results({}).graded_tasks] * np.ones(1)})
    found = flaws.severe_errors(results, leaderboard(results))
    assert "in 0% of such pairs on each of the tasks" in found.answer
    assert found.points[0].estimate.low is None


def test_progress_says_when_another_scaffold_gives_another_answer(world):
    rising = [world.judge(noise) for noise in (3, 1, 0.2)]
    judges = {f"{model}@plain": scores for model, scores in zip("abc", rising, strict=True)}
    judges |= {f"{model}@same": scores for model, scores in zip("abc", rising, strict=True)}
    judges |= {f"{model}@rubric": scores for model, scores in zip("cba", rising, strict=True)}
    found = ask(progress.progress, world.results(judges, dated(line="abc")))
    assert list(found.numbers["differs_under"]) == ["rubric"]
    assert "That is under plain. The answer differs under rubric: across 3 models, scores fell by 0." in found.answer
