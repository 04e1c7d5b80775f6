import hashlib
import json
import re
import shutil
from itertools import product

import numpy as np
import pytest

from tests.support.server import fair
from tests.support.space import MODEL, OTHER
from tests.support.wire import Say

TASKS = ("harbour", "orchard", "viaduct", "meadow", "quarry", "lagoon")
PLAN = {
    "claim": "The first beats the second.",
    "changes": "The model.",
    "held_fixed": "The scaffold.",
    "measure": "gap",
    "entries": ["good@imported"],
    "versus": ["poor@imported"],
    "refuted_if": "below",
    "threshold": 0,
}
NAMED = ("--model", "good", "--model", "poor")
RUN_HERE = {"entries": [f"{MODEL}@plain-x2"], "versus": [f"{OTHER}@plain"]}


@pytest.fixture
def space(empty):
    """Six tasks with telling words, and imported scores of three judges."""
    rows = [
        (task, f"What would make the old {task} worth keeping?", f"i{k}", f"Paint the {task} vermilion, worth {k}.")
        for task in TASKS
        for k in range(1, 9)
    ]
    empty.load("all.csv", "task,prompt,item,text,rater,grade", [(*row, "annika", row[2][1:]) for row in rows])
    rng = np.random.default_rng(0)
    scores = [
        (task, item, model, "imported", 1, slope * int(item[1:]) + rng.normal())
        for model, slope in (("good", 3), ("fair", 0.3), ("poor", -3))
        for task, _, item, _ in rows
        if (model, task) != ("fair", "lagoon")
    ]
    empty.load("judges.csv", "task,item,model,scaffold,repeat,score", scores)
    return empty


def register(space, name="test", status=0, **changes):
    path = space.inbox / f"{name}.toml"
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in (PLAN | changes).items()))
    return space.jb("study", "register", path, status=status)


def evaluated(space, name="test"):
    return space.json("study", "evaluate", name)["evaluations"][-1]


def test_a_claim_is_supported_refuted_or_undecided_by_its_own_rule(space):
    gap = space.json("compare", "good", "poor")
    rules = {"supported": {}, "refuted": {"refuted_if": "above"}, "undecided": {"threshold": gap["difference"]}}
    for verdict, rule in rules.items():
        register(space, verdict, **rule)
        found = evaluated(space, verdict)
        assert found["verdict"] == verdict
        assert found["estimate"] == pytest.approx({"value": gap["difference"], "low": gap["low"], "high": gap["high"]})
    assert {each["name"]: each["verdict"] for each in space.json("study", "list")["studies"]} == {v: v for v in rules}


def test_a_gap_between_gains_is_that_of_compare(empty):
    rng = np.random.default_rng(0)
    rows = [
        (f"t{task}", f"i{item}", model, scaffold, 1, rng.random())
        for model, scaffold, task, item in product("ab", ("plain", "plain-x2"), range(1, 5), range(1, 11))
        if (model, scaffold, item) != ("a", "plain-x2", task)
    ]
    empty.fill(tasks=4, items=10).load("judges.csv", "task,item,model,scaffold,repeat,score", rows)
    printed = register(empty, entries=["a@plain-x2"], versus=["b@plain-x2"], gain_over="plain")
    assert "the gain over plain of a@plain-x2, minus that of b@plain-x2" in printed.out
    assert "--model b --scaffold plain\n" in printed.err
    gap, found = empty.json("compare", "a@plain-x2", "b@plain-x2", "--gain-over", "plain"), evaluated(empty)
    assert found["estimate"] == pytest.approx({"value": gap["difference"], "low": gap["low"], "high": gap["high"]})
    assert found["bounds"] == pytest.approx([gap["difference"]] * 2)


def test_a_missing_cell_that_could_overturn_the_result_leaves_it_undecided(space):
    register(space, "narrow", measure="mean", entries=["fair@imported"], versus=[], threshold=-1)
    found = evaluated(space, "narrow")
    known = found["estimate"]["value"] * 5
    assert (found["verdict"], found["missing_cells"], found["tasks"]) == ("supported", 1, 5)
    assert found["bounds"] == pytest.approx([(known - 1) / 6, (known + 1) / 6])
    threshold = (found["bounds"][0] + found["estimate"]["low"]) / 2
    assert found["bounds"][0] < threshold < found["estimate"]["low"]
    register(space, measure="mean", entries=["fair@imported"], versus=[], threshold=threshold)
    assert evaluated(space)["verdict"] == "undecided"


def test_a_trend_reports_its_slope_and_its_level_each_with_bounds(space):
    names = [f"{model}@imported" for model in ("poor", "good", "fair")]
    register(space, measure="trend", entries=names, versus=[], positions=[0, 1, 5])
    found = evaluated(space)
    cells = {each["model"]: list(each["by_task"].values()) for each in space.json("leaderboard")["entries"]}
    means = [[np.mean(cells["poor"]), np.mean(cells["good"]), np.mean([*cells["fair"], end])] for end in (-1, 1)]
    assert found["bounds"] == pytest.approx([np.polyfit([0, 1, 5], each, 1)[0] for each in means])
    assert found["level_bounds"] == pytest.approx(np.mean(means, axis=1))
    assert "at 0, 1, 5, by" in space.jb("study", "evaluate", "test").out


def test_a_plan_cannot_change_and_every_evaluation_is_kept(space):
    first = register(space)
    assert "Data that existed beforehand: 12 finished cells" in first.out
    assert "jb run" not in first.err.replace(f"-C {space.root} ", "")
    assert register(space).out == first.out
    assert "cannot change" in register(space, threshold=-1, status=None).err
    evaluated(space)
    assert "Earlier evaluations: supported." in space.jb("study", "evaluate", "test").out


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"versus": []}, "a gap needs versus"),
        ({"versus": ["a@plain"]}, "name each entry once"),
        ({"gain_over": "plain"}, "name no entry under it"),
        ({"gain_over": "plian"}, 'Did you mean "plain"?'),
        ({"treshold": 1}, "treshold: no such setting"),
        ({"entries": ["new@plian"]}, 'Did you mean "plain"?'),
        ({"tasks": ["harbour"]}, "two dev tasks or more"),
        ({"tasks": ["harbour", "meadow"], "split": "holdout"}, 'is in the dev split, and split is "holdout"'),
    ],
)
def test_a_plan_that_cannot_be_tested_is_not_registered(empty, changes, words):
    rows = [(task, "Why?", f"i{k}", f"Idea {k}.", k) for task in ("harbour", "meadow") for k in range(3)]
    empty.load("all.csv", "task,prompt,item,text,gold", rows)
    assert words in register(empty, status=None, **{"entries": ["a@plain"], "versus": ["b@plain"]} | changes).err
    assert empty.json("study", "list") == {"studies": []}


def test_failed_cells_compute_and_earlier_replies_are_all_shown(space, server):
    server.script = lambda seen: Say("No idea.") if seen.model == "other" and "lagoon" in seen.turns[0] else fair(seen)
    space.run()
    register(space, **RUN_HERE)
    space.run("--scaffold", "plain-x2")
    space.run(model=OTHER, status=3)
    found = evaluated(space)
    assert (found["missing_cells"], found["earlier_replies"], found["verdict"]) == (1, 6, "undecided")
    assert found["bounds"] == pytest.approx([0, 2 / 6])
    # The failed cell was asked three times, and that was paid for too.
    assert [each["replies"] for each in found["compute"].values()] == [12, 5 + 3]


def test_whatever_changed_since_registration_is_listed(space, server):
    register(space, **RUN_HERE)
    space.run("--model", OTHER, "--scaffold", "plain", "--scaffold", "plain-x2", "--task", "meadow", "--repeats", 2)
    space.load("gold.csv", "task,item,gold", [("harbour", "i1", 9)])
    space.jb("task", "drop", "orchard", "i1", "--yes")
    space.jb("task", "edit", "quarry", "--move-to", "holdout")
    space.configure(f'[compression]\nknee = 1\n[models."{OTHER}"]\ntemperature = 0.1')
    scaffold = space.root / "scaffolds" / "plain.toml"
    scaffold.write_text("group_size = 50\n" + re.sub(r"(?m)^group_size.*\n", "", scaffold.read_text()))
    assert evaluated(space)["deviations"] == [
        "the text of 1 task changed",
        "the gold of 2 tasks changed",
        "1 task moved to the other split",
        "the scaffold plain-x2 changed",
        "the scaffold plain changed",
        f"the model {OTHER} changed",
        "the compression settings changed",
        "1 cell beyond the registered repeats, not counted",
    ]
    assert "with 8 deviations from the plan" in space.jb("study", "evaluate", "test").out


def test_a_published_record_holds_its_verdict_and_nothing_of_its_tasks(space, tmp_path):
    register(space, tasks=TASKS[:4])
    space.load("gold.csv", "task,item,gold", [("harbour", "i1", 2)])
    evaluated(space)
    space.jb("study", "publish", "test", "site", *NAMED)
    files = {path.name: path.read_text(encoding="utf-8") for path in (tmp_path / "site").iterdir()}
    assert json.loads(files["study-test.json"])["verdict"] == "supported"
    assert "Verdict: supported, with 1 deviation" in files["study-test.md"]
    assert [word for word in (*TASKS, "annika", "vermilion") if word in "".join(files.values())] == []
    register(space, "leaky", claim="It does best on Harbour.")
    assert "Nothing was published" in space.jb("study", "publish", "leaky", "other", *NAMED, status=None).err
    assert not (tmp_path / "other").exists()


def test_the_holdout_stays_out_until_asked_for_and_each_look_is_logged(space):
    for task in TASKS[:2]:
        space.jb("task", "edit", task, "--move-to", "holdout")
    # As if they had been held out from the start.
    shutil.rmtree(space.root / "runs" / "looks")
    register(space, "dev")
    register(space, split="holdout")
    for command in (["findings"], ["audit"], ["study", "evaluate", "dev"], ["compare", "good", "poor"]):
        space.jb(*command)
    assert space.json("leaderboard")["tasks"] == evaluated(space, "dev")["tasks"] == 4
    assert space.json("status")["holdout_looks"] == []
    assert "Looks at the holdout so far: 1." in space.jb("findings", "--split", "all").err
    space.jb("audit", "--split", "holdout")
    assert "and 2 looks at these holdout tasks" in register(space, "late", split="holdout").out
    assert "Looks at its holdout tasks, this one included: 3." in space.jb("study", "evaluate", "test").out
    looks = space.json("status")["holdout_looks"]
    assert [each["purpose"] for each in looks] == ["findings", "audit", "study evaluate test"]
    assert all(sorted(each["tasks"]) == sorted(TASKS[:2]) for each in looks)


def test_a_missing_repeat_counts_in_the_bounds(space):
    register(space, repeats=3)
    found = evaluated(space)
    assert (found["missing_cells"], found["verdict"]) == (2 * 2 * len(TASKS), "undecided")


def test_anyone_can_check_the_seal_against_the_published_record(space, tmp_path):
    register(space)
    space.jb("study", "publish", "test", "public", *NAMED)
    record = json.loads((tmp_path / "public" / "study-test.json").read_text())
    written = json.dumps([record["registration"]], sort_keys=True, separators=(",", ":"))
    assert hashlib.sha256(written.encode()).hexdigest()[:32] == record["seal"]
    assert record["registration"]["plan"]["threshold"] == 0


def test_a_study_names_no_draft_in_public_until_it_is_told_to(space, tmp_path):
    register(space)
    assert 'models = ["good", "poor"]' in space.jb("study", "publish", "test", "site", status=2).err
    space.configure('[suite]\nmodels = ["good"]\nscaffolds = ["imported"]')
    assert "jb study publish test site --model poor" in space.jb("study", "publish", "test", "site", status=2).err
    assert not (tmp_path / "site").exists()
    space.jb("study", "publish", "test", "site", "--model", "poor")
