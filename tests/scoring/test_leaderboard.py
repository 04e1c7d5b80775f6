import random

import pytest

from judgementbench.scoring import leaderboard as captions
from judgementbench.scoring.comparison import compare_entries as compare
from judgementbench.scoring.view import view_of as leaderboard
from tests.support.planted import Planted
from tests.support.space import MODEL, read_csv

TASKS = [f"t{number}" for number in range(1, 7)]


@pytest.fixture
def bench(empty):
    """Six tasks of ten items, and a way to give an entry random scores on some of them."""

    def add(entry, tasks=TASKS, items=10, repeat=1, score=None):
        rng = random.Random(f"{entry}{repeat}")
        rows = [
            (task, f"i{k}", *entry.split("@"), repeat, rng.random() if score is None else score)
            for task in tasks
            for k in range(1, items + 1)
        ]
        empty.load("judges.csv", "task,item,model,scaffold,repeat,score", rows)

    empty.fill(tasks=6, items=10).add = add
    return empty


def rows(board):
    return {f"{row['model']}@{row['scaffold']}": row for row in board["entries"]}


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["compressed", "pearson"])
def test_real_models_scores_give_the_known_leaderboard(empty, shared, real_data, metric):
    empty.jb("import", shared / "aut_ocsai", "--scale", 0, 40)
    board = empty.json("leaderboard", "--metric", metric)
    assert (board["tasks"], board["ceiling"]) == (21, None)
    for found, expected in zip(board["entries"], real_data[f"aut_ocsai, {metric}"], strict=True):
        for key, value in expected.items():
            assert found[key] == pytest.approx(value, abs=1e-6), (expected["model"], key)


@pytest.mark.slow
def test_real_peoples_votes_give_the_known_ceiling_before_any_model_has_run(empty, shared, real_data):
    empty.jb("import", shared / "polis_ideas")
    for expected in real_data["polis_ideas ceiling, to within 0.01 as the splits are random"]:
        ceiling = empty.json("leaderboard", "--metric", expected["metric"])["ceiling"]
        for key in ("split_half", "perfect_judge"):
            assert ceiling[key] == pytest.approx(expected[key], abs=0.01)
    assert "split-half ceiling, 0.69" in empty.jb("leaderboard").out


def test_an_empty_workspace_has_an_empty_leaderboard_and_report(empty):
    board = empty.json("leaderboard")
    assert (board["tasks"], board["entries"], board["ceiling"]) == (0, [], None)
    empty.jb("report")


def test_an_entry_with_under_half_the_tasks_is_unranked_and_affects_nothing(bench):
    bench.add("a@s")
    bench.add("b@s")
    before = bench.json("leaderboard")
    bench.add("c@s", TASKS[:2])
    after = bench.json("leaderboard")
    assert after["entries"] == before["entries"]
    assert [(each["model"], each["tasks"]) for each in after["unranked"]] == [("c", 2)]
    assert "Not ranked: c@s" in bench.jb("leaderboard").out


def test_a_task_that_only_one_model_has_is_left_out_and_named(bench):
    bench.add("a@s")
    bench.add("b@s", TASKS[:5])
    board = bench.json("leaderboard")
    assert (board["tasks"], list(board["tasks_left_out"]), board["ceiling"]["tasks"]) == (5, ["t6"], 5)


def test_models_with_no_task_in_common_are_not_ranked_against_each_other(bench):
    bench.add("a@s", TASKS[:3])
    bench.add("b@s", TASKS[3:])
    assert len(bench.json("leaderboard")["unranked"]) == 2
    assert "no scored task in common" in bench.jb("compare", "a", "b", status=2).err


def test_a_task_with_constant_or_scant_gold_is_left_out_for_everyone(bench):
    bench.load("gold.csv", "task,item,gold", [("t1", f"i{k}", 5) for k in range(1, 11)])
    bench.load("new.csv", "task,prompt", [("ungraded", "Why?")])
    bench.add("a@s")
    board = bench.json("leaderboard")
    assert (board["tasks"], set(board["tasks_left_out"])) == (5, {"t1", "ungraded"})


def test_a_cell_needs_nine_items_in_ten(bench):
    bench.add("a@s")
    bench.add("b@s", items=9)
    bench.add("c@s", TASKS[:5])
    bench.add("c@s", TASKS[5:], items=8)
    found = rows(bench.json("leaderboard"))
    assert (found["b@s"]["complete"], found["c@s"]["gaps"]) == (True, {"t6": "too few items scored"})
    assert "flatters it" in bench.json("compare", "a", "c")["warnings"][0]


def test_a_judge_that_tells_nothing_apart_scores_zero_and_is_flagged(bench):
    bench.add("a@s", score=7)
    (row,) = bench.json("leaderboard")["entries"]
    assert (row["score"], row["flat"], row["interval"]) == (0, TASKS, "absolute")


def test_repeats_are_averaged_and_never_count_as_tasks(bench):
    bench.add("a@s")
    once = bench.json("leaderboard")["entries"][0]
    bench.add("a@s", repeat=2, score=1)
    bench.add("a@s", repeat=3, items=2)
    thrice = bench.json("leaderboard")["entries"][0]
    assert (thrice["score"], thrice["tasks"]) == (pytest.approx(once["score"] / 2), 6)


def test_the_preferred_entry_is_the_same_in_every_view_and_sets_no_other_views_levels(bench):
    for entry in ("a@s", "b@s", "a@u", "c@u", "d@u"):
        bench.add(entry)
    before = bench.json("leaderboard", "--scaffold", "s")["entries"]
    bench.configure('preferred = "c@u"')
    overall = rows(bench.json("leaderboard"))["c@u"]
    own = rows(bench.json("leaderboard", "--scaffold", "u"))["c@u"]
    assert (own["rank_high"], overall["rank_high"]) == (3, 5)
    assert own | {"rank_high": 5} == overall
    other = bench.json("leaderboard", "--scaffold", "s")
    assert (other["preferred"], other["entries"]) == (overall, before)


def test_controls_need_no_call_and_move_no_model(space, server):
    space.load(
        "edit.csv", "task,item,text,gold", [("t1", f"i{k}", "x" * k, k) for k in range(1, 7)], "--changed-text=same"
    )
    space.run("--task", "t1")
    before = space.json("leaderboard")["entries"]
    space.run("--model", "control/random", model="control/length")
    after = rows(space.json("leaderboard"))
    assert len(server.seen) == 1
    assert [after[f"{MODEL}@plain"]] == before
    assert after["control/length@plain"]["score"] == pytest.approx(1)


def test_a_supplied_ceiling_is_labelled_as_such(bench):
    bench.configure('[ceiling]\nsplit_half = 0.74\nsource = "an earlier study"')
    assert bench.json("leaderboard")["ceiling"]["split_half"] == 0.74
    assert "supplied, not measured here. Source: an earlier study" in bench.jb("leaderboard").out


def test_compare_is_paired_over_shared_tasks_and_symmetric(bench):
    bench.add("a@s")
    bench.add("b@s", TASKS[:4])
    found = rows(bench.json("leaderboard"))
    forward, backward = bench.json("compare", "a@s", "b@s"), bench.json("compare", "b@s", "a@s")
    assert forward["difference"] == pytest.approx(found["a@s"]["score"] - found["b@s"]["score"])
    assert (forward["tasks"], forward["low"]) == (4, pytest.approx(-backward["high"]))
    assert 'Did you mean "a@s"' in bench.jb("compare", "a@ss", "b@s", status=2).err


def test_a_model_that_a_control_outscores_is_not_called_the_highest(space):
    space.run(model="control/length")
    worth = read_csv(space.inbox / "grades.csv")
    rows = [(each["task"], each["item"], "a/b", "plain", 1, -int(each["grade"])) for each in worth[::2]]
    space.load("judges.csv", "task,item,model,scaffold,repeat,score", rows)
    printed = space.jb("leaderboard").out
    assert "No model outscores control/length" in printed
    assert "highest" not in printed


def test_a_small_task_that_supplies_much_of_the_variance_is_named():
    world = Planted(items=60)
    judges = {f"{model}@plain": world.judge(1) for model in "abcd"}
    assert leaderboard(world.results(judges)).small_task_remark is None
    for grades in world.golds[3].grades.values():
        for item in list(grades)[5:]:
            del grades[item]
    results = world.results(judges)
    cells = results.scores.to_numpy()
    squares = ((cells - cells.mean(axis=0) - cells.mean(axis=1, keepdims=True) + cells.mean()) ** 2).sum(axis=0)
    remark = f'One task, "t3", has only 5 items, and supplies {squares[3] / squares.sum():.0%} of the variance'
    assert next(captions.left_out(leaderboard(results))).startswith(remark)
    noisiest = (results.scores["t3"] - results.scores.mean(axis="columns")).argsort().iloc[[0, -1]]
    assert '"t3", has only 5 items' in compare(results, *([results.entries[row]] for row in noisiest)).warnings[0]
