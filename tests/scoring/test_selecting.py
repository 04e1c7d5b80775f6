import numpy as np
import pytest

from judgementbench.core.records import Entry
from judgementbench.scoring import selection
from tests.support.planted import Planted
from tests.support.space import MODEL

RIGHT, NEAR, POOR, WRONG = (1, 2, 3), (1, 3, 2), (2, 3, 1), (3, 2, 1)
"""Their Pearson correlations with gold are 1, 0.5, −0.5 and −1."""


@pytest.fixture
def select(empty):
    tasks = ("t1", "t2", "t3", "held")
    judges = {"a/lucky": (RIGHT, NEAR, NEAR, WRONG), "a/steady": (POOR, RIGHT, RIGHT, RIGHT)}
    empty.load("t.csv", "task,prompt,split", [(task, task, "holdout" if task == "held" else "dev") for task in tasks])
    empty.load("i.csv", "task,item,text,gold", [(task, n, f"Idea {n}", n) for task in tasks for n in range(3)])
    rows = [
        (task, item, model, "plain", 1, score)
        for model, cells in judges.items()
        for task, scores in zip(tasks, cells, strict=True)
        for item, score in enumerate(scores)
    ]
    empty.load("j.csv", "task,item,model,scaffold,repeat,score", rows)
    return lambda *options: empty.json("select", "--metric", "pearson", *options)


def test_out_of_sample_each_task_is_scored_by_the_entry_that_is_best_without_it(select):
    found = select()
    assert (found["entry"], found["in_sample"]["value"]) == ("a/lucky@plain", pytest.approx(2 / 3))
    assert found["picks"] == {"a/lucky@plain": 2, "a/steady@plain": 1}
    assert found["out_of_sample"] == pytest.approx((-0.5 + 0.5 + 0.5) / 3)
    # The best of two: its lower end is at 2.5%, and its upper end at the usual 95%.
    assert [found["in_sample"][end] for end in ("low", "high")] == pytest.approx(
        [2 / 3 - 4.3027 / 6, 2 / 3 + 2.92 / 6], 1e-3
    )


def test_the_holdout_scores_the_pick_and_has_no_say_in_it(select):
    found = select("--also-holdout")
    assert (found["entry"], found["holdout"]["value"]) == ("a/lucky@plain", pytest.approx(-1))


def test_the_choice_can_be_kept_to_one_model(select, empty):
    assert select("--model", "a/steady")["entry"] == "a/steady@plain"
    assert "a/none has no ranked entry" in empty.jb("select", "--model", "a/none", status=2).err


@pytest.mark.parametrize("incomplete", ["a@draft", "other@plain"])
def test_an_incomplete_entry_is_set_aside_and_changes_nothing(incomplete):
    world = Planted()
    judges = {f"a@s{number}": world.judge(1) for number in range(3)}
    before = selection.select_entry(world.results(judges))
    judges[incomplete] = world.judge(5)
    judges[incomplete][:4] = np.nan
    after = selection.select_entry(world.results(judges))
    assert (after.entry, after.tasks, after.out_of_sample) == (before.entry, 10, before.out_of_sample)
    assert after.set_aside == {Entry.parse(incomplete): 6}


def test_compare_offers_a_control_of_equal_compute_which_can_be_run(space, server):
    def compared(a, b):
        return space.json("compare", f"{MODEL}@{a}", f"{MODEL}@{b}")

    space.run("--scaffold", "plain", "--scaffold", "plain-x3", "--scaffold", "critique", "--task", "t1")
    found = compared("plain", "plain-x3")
    assert found["equal_compute_control"] == f"{MODEL}@plain-x3-fixed"
    assert "3.0 times the tokens" in found["warnings"][0]
    assert compared("critique", "plain")["equal_compute_control"] == f"{MODEL}@plain-x2-fixed"
    server.seen.clear()
    space.run("--scaffold", "plain-x3-fixed", "--task", "t1")
    assert (len(server.seen), len({seen.turns[0] for seen in server.seen})) == (2, 1)
    found = compared("plain-x3", "plain-x3-fixed")
    assert (found["equal_compute_control"], found["warnings"]) == (None, [])


def test_of_two_entries_the_one_that_skips_its_worst_tasks_is_set_aside():
    world = Planted(items=30)
    skipping = world.judge(0.1)
    skipping[:3] = np.nan
    picked = selection.select_entry(world.results({"a@skips": skipping, "a@whole": world.judge(1)}))
    assert (picked.picks, picked.set_aside) == ({"a@whole": 10}, {Entry("a", "skips"): 7})
