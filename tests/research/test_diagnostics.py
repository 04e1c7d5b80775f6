import json

import pytest

from judgementbench.core.records import Entry
from judgementbench.research.diagnostics import diagnosis
from judgementbench.running.cells import Cell
from judgementbench.scoring.graded_task import GoldVector, GradedTask
from judgementbench.store.gold import Gold
from tests.support.playing import (
    built_in,
    ladder,
    picks_the_better,
    picks_the_first,
    play,
    scores_of,
    scoring,
    transcript,
)
from tests.support.server import fair_scores
from tests.support.space import MODEL
from tests.support.wire import Say


def diagnosed(name, size, judge):
    task, entry = ladder(size), Entry("a/b", name)
    replay, gold = play(built_in(name), task, judge), Gold(task.id, {"rater": {each: int(each) for each in task.texts}})
    graded = GradedTask(task, gold, GoldVector.of(task, gold), [Cell(entry, task.id, 1, scores=scores_of(replay))])
    return diagnosis(entry, replay.scaffold.kind, {task.id: [transcript(entry, replay)]}, [graded], [graded])


def test_a_perfect_judge_shows_no_flaw():
    found = diagnosed("pairwise", 6, picks_the_better)
    assert (found.first_wins.value, found.order_agreement, found.cycles, found.cycles_by_chance) == (0.5, 1, 0, 5)
    assert (found.auc_one_order, found.auc_both_orders, found.auc, found.calibration) == (1, 1, 1, None)


def test_a_judge_that_always_picks_the_first_is_found_out():
    found = diagnosed("pairwise", 6, picks_the_first)
    assert (found.first_wins.value, found.order_agreement, found.auc, found.cycles) == (1, 0, 0.5, None)


def test_rock_paper_scissors_is_a_cycle():
    def judge(call):
        return json.dumps({"winner": (int(call.shown[0]) - int(call.shown[1])) % 3})

    found = diagnosed("pairwise", 3, judge)
    assert (found.cycles, found.cycles_by_chance, found.order_agreement) == (1, 0.25, 1)


def test_a_liking_for_the_top_of_a_list_shows_too():
    found = diagnosed("plain-x4", 8, lambda call: json.dumps({"scores": {n: 9 - n for n in range(1, 9)}}))
    assert (found.first_wins.value, found.order_agreement, found.calibration) == (1, 0, None)


def test_convergence_is_by_round_or_by_pass():
    by_round = diagnosed("tournament", 14, picks_the_better).convergence
    assert by_round[0] < 0.9 < by_round[-2]
    assert diagnosed("plain-x3", 5, scoring(int)).convergence == pytest.approx([1, 1, 1])


def test_the_temperature_comes_from_other_dev_tasks_alone(empty, server):
    """The judge is 90% sure throughout. It is right on every pair of one task, and on a third of the others'."""

    def script(seen):
        winner, loser = sorted("12", key=fair_scores(seen).get, reverse=True)
        return Say(json.dumps({"winner": winner}), chances={winner: 0.9, loser: 0.1})

    server.script = script
    golds = {"right": (0, 1, 2), "poor": (1, 2, 0), "held": (1, 2, 0)}
    empty.load("t.csv", "task,prompt,split", [(task, task, "holdout" if task == "held" else "dev") for task in golds])
    empty.load_items("i.csv", [(task, n, f"It is worth {n}") for task in golds for n in range(3)])
    empty.load("g.csv", "task,item,gold", [(task, *each) for task in golds for each in enumerate(golds[task])])
    empty.run("--scaffold", "pairwise", "--split", "all")

    def calibration(*options):
        return empty.json("diagnose", f"{MODEL}@pairwise", *options)["entries"][0]["calibration"]

    assert calibration("--task", "right")["after"] == pytest.approx(0.5, abs=0.01)
    assert calibration("--task", "poor")["after"] == pytest.approx(2 / 3, abs=0.01)
    # Four of the six dev pairs are right, so odds of 9 are tempered to odds of 2.
    assert 9 ** (1 / calibration("--split", "holdout")["temperature"]) == pytest.approx(2, abs=0.01)
    assert "100%" in empty.jb("diagnose").out
