"""Which calls a run makes, and which it does not pay for again."""

import json
from importlib.metadata import EntryPoint
from itertools import permutations

import pytest

from judgementbench.core.records import Call, Observation
from judgementbench.scaffolds import library as loading
from judgementbench.scaffolds.kind import Kind, mean_by_item
from judgementbench.scaffolds.prompts import render
from judgementbench.scaffolds.rounds import Reading
from tests.support.server import Fail, fair, fair_scores
from tests.support.space import MODEL, OTHER, read_csv
from tests.support.wire import Say


def states(space):
    return {(cell["task"], cell["state"], cell["cause"]) for cell in space.json("status")["unfinished"]}


def test_a_run_covers_models_scaffolds_tasks_and_repeats_and_a_second_makes_no_call(space, server):
    job = ["--model", OTHER, "--scaffold", "plain", "--scaffold", "engineered", "--repeats", 2]
    assert space.run(*job)["cells"]["done"] == len(server.seen) == 2 * 2 * 3 * 2
    before = space.snapshot()
    space.run(*job)
    assert len(server.seen) == 24
    assert space.snapshot() == before


def test_every_model_sees_the_same_prompts(space, server):
    space.run("--model", OTHER, "--scaffold", "plain-x2")
    ours, theirs = ({seen.turns[0] for seen in server.seen if seen.model == name} for name in ("judge", "other"))
    assert len(ours) == 6
    assert ours == theirs


def test_equal_calls_are_paid_for_once_within_a_run_and_between_runs(space, server):
    space.run("--scaffold", "plain", "--scaffold", "plain-x4")
    assert len(server.seen) == 3 * 4
    space.run("--scaffold", "plain-x8", "--scaffold", "plain-x2")
    assert len(server.seen) == 3 * 8
    assert len(space.json("leaderboard")["entries"]) == 4


def test_an_ensemble_averages_its_passes_by_item(space, server, tmp_path):
    server.script = lambda seen: Say(json.dumps({"scores": {key: int(key) for key in seen.answers}}))
    space.run("--scaffold", "plain-x4", "--task", "t1")
    space.jb("export", tmp_path / "out")
    for row in read_csv(tmp_path / "out" / "judges.csv"):
        mark = f"number {row['item'][1:]} "
        places = [int(key) for seen in server.seen for key, text in seen.answers.items() if mark in text]
        assert float(row["score"]) == sum(places) / 4


def test_new_gold_or_a_new_metric_costs_no_call(space, server):
    space.run()
    before = space.json("leaderboard")["entries"][0]["score"]
    space.load("gold.csv", "task,item,gold", [("t1", "i3", 0)])
    scores = {space.json("leaderboard", "--metric", name)["entries"][0]["score"] for name in ("compressed", "kendall")}
    space.run()
    assert len(scores - {before}) == 2
    assert len(server.seen) == 3


def test_editing_an_item_makes_only_its_cells_stale_and_undoing_it_restores_them(space, server):
    space.run()
    space.load_items("edit.csv", [("t2", "i1", "Reworded, worth 8.")])
    assert states(space) == {("t2", "stale", "task edited")}
    assert list(space.json("leaderboard")["entries"][0]["by_task"]) == ["t1", "t3"]
    space.run()
    space.jb("import", space.inbox / "items.csv", "--changed-text=same", "--revert")
    assert states(space) == set()
    assert len(server.seen) == 4


def test_editing_a_scaffold_makes_its_cells_stale(space, server):
    space.run("--task", "t1")
    path = space.root / "scaffolds" / "plain.toml"
    path.write_text(path.read_text().replace("best?", "finest?"))
    assert ("t1", "stale", "scaffold edited") in states(space)


def test_a_setting_that_shapes_replies_makes_cells_stale_and_a_limit_does_not(space, server):
    space.run()
    space.configure(f'[models."{MODEL}"]\nmax_tokens = 5000\nlabel = "Ours"', run="timeout = 5")
    assert states(space) == set()
    space.configure(f'[models."{MODEL}"]\ntemperature = 0.3')
    assert {cause for _, _, cause in states(space)} == {"model's settings changed"}


def test_after_two_re_asks_the_fullest_attempt_counts(empty, server, tmp_path):
    empty.fill(tasks=1, items=20)
    server.script = lambda seen: Say(
        json.dumps({"scores": dict(list(fair_scores(seen).items())[: (5, 19, 3)[len(server.seen) - 1]])})
    )
    empty.run()
    empty.jb("export", tmp_path / "out")
    assert len(server.seen) == 3
    assert [row["score"] for row in read_csv(tmp_path / "out" / "judges.csv")].count("") == 1


def test_unusable_replies_are_paid_for_again_only_on_request(space, server):
    server.script = lambda seen: Say("I would rather not.") if "t2" in seen.turns[0] else fair(seen)
    space.run(status=3)
    space.run(status=3)
    assert (len(server.seen), states(space)) == (5, {("t2", "failed", "unreadable")})
    space.run("--retry-failed", status=3)
    assert len(server.seen) == 8
    server.script = fair
    space.run("--retry-failed")
    assert (len(server.seen), states(space)) == (9, set())


def test_a_re_ask_that_got_no_reply_is_taken_up_by_the_next_run(space, server):
    server.script = lambda seen: Fail(500) if seen.turns[1:] else Say("Let me think.")
    space.run("--task", "t1", status=3)
    assert ("t1", "missing", "server error (HTTP 500)") in states(space)
    server.script, server.seen = fair, []
    space.run("--task", "t1")
    assert [len(seen.turns) for seen in server.seen] == [3]


@pytest.mark.parametrize(("useless", "status"), [(1, 0), (2, 3)])
def test_a_cell_survives_one_useless_call_in_ten_and_no_more(space, server, useless, status):
    space.configure()
    server.script = lambda seen: Fail(413) if len(server.seen) <= useless else fair(seen)
    assert space.run("--scaffold", "plain-x10", "--task", "t1", status=status)["cells"]["done"] == (status == 0)


class Final(Kind):
    """Forced choices in both orders, then a second round that depends on who won the first."""

    def plan(self, task, draw, history):
        wins = self.score([each for outcome in history for each in outcome.reading.observations])
        step, items = ("final", sorted(wins, key=wins.get)[-2:]) if history else ("heats", list(task.texts))
        if any(outcome.call.step == "final" for outcome in history):
            return []
        return [
            Call(draw, render(step + " {{ answers }}", task, pair), pair, step=step) for pair in permutations(items, 2)
        ]

    def read(self, task, call, reply):
        winner = int(json.loads(reply.text)["winner"])
        return Reading(tuple(Observation(call.shown[n - 1], n, n == winner, call.shown[2 - n]) for n in (1, 2)))

    def score(self, observations):
        return mean_by_item((each.item, each.value) for each in observations)


def test_the_runner_carries_a_pairwise_scaffold_of_several_rounds_and_resumes_it(space, server, monkeypatch):
    def choose(seen):
        scores = fair_scores(seen)
        return Say(json.dumps({"winner": max(scores, key=scores.get)}))

    monkeypatch.setattr(loading, "entry_points", lambda group: [EntryPoint("final", f"{__name__}:Final", group)])
    (space.root / "scaffolds" / "cup.toml").write_text('kind = "final"')
    server.script = lambda seen: Fail(401) if seen.turns[0].startswith("final") else choose(seen)
    space.run("--scaffold", "cup", "--task", "t1", status=3)
    server.script, server.seen = choose, []
    space.run("--scaffold", "cup", "--task", "t1")
    assert [sorted(fair_scores(seen).values()) for seen in server.seen] == [[9, 10], [9, 10]]
    assert space.json("leaderboard", "--metric", "spearman")["entries"][0]["score"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "gpt-5"], "PROVIDER/NAME"),
        (["--model", "control/lenght"], 'Did you mean "control/length"'),
        (["--model", "nobody/x"], "not recognized"),
        (["--model", "sim/careful"], "jb demo"),
        (["--model", MODEL, "--task", "t9"], 'no task "t9"'),
        (["--model", MODEL, "--scaffold", "fancy"], 'no scaffold "fancy"'),
        (["--model", MODEL, "--max-cost", 1], "needs a price"),
    ],
)
def test_a_bad_request_sends_and_stores_nothing(space, server, arguments, message):
    before = space.snapshot()
    assert message in space.jb("run", *arguments, status=2).err
    assert (server.seen, space.snapshot()) == ([], before)


def test_only_allowed_providers_see_tasks_under_any_name(space, server):
    space.configure('allowed_providers = ["openai-api/loop"]\n[models.alias]\nid = "openai/gpt-4o"')
    assert "allowed_providers" in space.jb("run", "--model", MODEL, "--model", "alias", status=2).err
    space.configure('allowed_providers = ["openai-api/loop", "anthropic"]')
    assert '"anthropic/vertex"' in space.jb("run", "--model", "anthropic/vertex/x", "--dry-run", status=2).err
    assert server.seen == []
    space.run("--model", "control/random", "--task", "t2")
    assert [(each["provider"], each["task"]) for each in space.json("status")["seen"]] == [("openai-api/loop", "t2")]
