import json
import re

import pytest

from judgementbench.core.names import VersionName
from judgementbench.store.lessons import lesson_paths
from judgementbench.store.scaffold_versions import VERSIONS
from tests.support import cluster
from tests.support.lessons import fill
from tests.support.server import fair_scores
from tests.support.space import MODEL, OTHER, write_tables
from tests.support.wire import Say

BOTH = ("--model", OTHER)


def fooled_unless_careful(seen):
    """Without the reworded prompt, it gives t1's best item the lowest score."""
    scores = fair_scores(seen)
    if "t1" in seen.turns[0] and "Take care." not in seen.turns[0]:
        scores[max(scores, key=scores.get)] = 0
    return Say(json.dumps({"scores": scores}))


@pytest.fixture
def edited(space, server):
    """Two models have run `plain`, before and after an edit that mends one item."""
    server.script = fooled_unless_careful
    space.run(*BOTH)
    space.reword_scaffold()
    space.run(*BOTH)
    return space


def names(space):
    return {row["name"]: row["differs_in"] for row in space.json("scaffolds")["versions"]}


def test_an_earlier_version_scores_as_it_did_and_is_shown_only_where_it_is_named(space, server):
    server.script = fooled_unless_careful
    space.run("--scaffold", "plain-x2")
    (before,) = space.json("leaderboard")["entries"]
    space.reword_scaffold()
    assert space.json("leaderboard")["entries"] == []
    for name in ("plain-x2~1", "plain~1-x2"):
        (row,) = space.json("leaderboard", "--scaffold", name)["entries"]
        assert (row["by_task"], row["draft"]) == (before["by_task"], True)


def test_a_comparison_shows_what_the_edit_fixed_and_counts_the_versions(edited):
    by_task = edited.json("compare", "plain", "plain~1", "--by", "task")
    assert ([gap["model"] for gap in by_task["by_model"]], by_task["versions_tried"]) == ([MODEL, OTHER], {"plain": 2})
    gaps = {gap["task"]: gap["difference"] for gap in by_task["by_task"]}
    assert gaps == pytest.approx({"t1": 3 * by_task["difference"], "t2": 0, "t3": 0})
    assert by_task["difference"] > 0.1

    best = edited.json("compare", "plain", "plain~1", "--by", "item")["by_item"][0]
    assert {name: best[name] for name in ("task", "item", "change", "gold_rank", "rank_a", "rank_b", "text")} == {
        "task": "t1", "item": "i3", "change": "fixed", "gold_rank": 1, "rank_a": 1, "rank_b": 6, "text": None,
    }  # fmt: skip
    undone = edited.jb("compare", f"{MODEL}@plain~1", f"{MODEL}@plain", "--by", "item", "--reveal")
    assert re.search(r"broke +t1 +i3 +1 of 6 +1 +6 +-\d\.\d +Idea", undone.out), undone.out
    assert all(words in undone.err for words in ("2 of plain", "--split holdout", "a draft"))
    assert "2 of plain" in edited.jb("select").out


def test_restoring_costs_nothing_and_keeps_what_it_replaces(edited, server):
    path, sent = edited.root / "scaffolds" / "plain.toml", len(server.seen)
    second = path.read_text()
    path.write_text("kind = half written")
    edited.jb("scaffolds", "--restore", "plain~2")
    assert "Take care" not in path.read_text()
    assert (edited.json("status")["unfinished"], len(server.seen)) == ([], sent)
    assert edited.json("compare", "plain", "plain~2")["versions_tried"] == {"plain": 2}
    edited.jb("scaffolds", "--restore", "plain~1")
    assert path.read_text() == "kind = half written"
    edited.jb("scaffolds", "--restore", "plain~2")
    assert path.read_text() == second


def test_a_new_model_can_run_an_earlier_version_whose_name_then_shifts(edited, server):
    edited.run("--scaffold", "plain~1", "--scaffold", "plain", model="openai-api/loop/new")
    assert sum("Take care" in seen.turns[0] for seen in server.seen if seen.model == "new") == 3
    edited.reword_scaffold()
    assert len(edited.json("compare", "plain~1", "plain~2")["by_model"]) == 3
    assert {(row["scaffold"], row["requests"]) for row in edited.json("status")["entries"]} == {("plain", 6)}


def test_only_a_change_of_substance_that_is_run_makes_a_version(space, server):
    space.run()
    space.run(*BOTH, "--scaffold", "plain-x2")
    assert len(VERSIONS.paths(space.vault)) == 1
    path = space.root / "scaffolds" / "plain.toml"
    path.write_text(f"# A remark.\n{path.read_text()}")
    assert names(space) == {}
    space.reword_scaffold()
    space.run("--dry-run")
    space.reword_scaffold()
    cluster.export(space)
    space.reword_scaffold()
    assert names(space) == {"plain~1": ["file"], "plain~2": ["file"]}


def test_a_version_keeps_its_rubric_and_its_lesson(empty, server):
    space, scaffolds = fill(empty), ("--scaffold", "rubric", "--scaffold", "examples")
    for size, rubric in [("3", "Be kind."), ("4", "Be harsh.")]:
        space.configure(f'rubric = "{rubric}"')
        space.jb("learn", "--examples", size)
        space.run(*scaffolds)
    assert names(space) == {"examples~1": ["lesson"], "rubric~1": ["rubric"]}
    assert [space.json("compare", name, f"{name}~1")["tasks"] for name in ("rubric", "examples")] == [4, 4]
    assert space.json("scaffolds", "--restore", "rubric~1")["rubric"] == "Be kind."
    assert space.json("scaffolds", "--restore", "examples~1")["lesson"].startswith("main-1-")
    path = space.root / "scaffolds" / "examples.toml"
    path.write_text(path.read_text().replace('"main"', f'"{lesson_paths(space.vault)[0].stem}"'))
    space.run("--scaffold", "examples")
    assert space.json("compare", "examples", "examples~1")["versions_tried"] == {"examples": 2}


def test_a_file_or_imported_scores_that_have_such_a_name_keep_it(edited):
    rows = [(task, f"i{n}", "m", "engineered~1", 1, n) for task in ("t1", "t2", "t3") for n in range(1, 7)]
    edited.load("judges.csv", "task,item,model,scaffold,repeat,score", rows)
    edited.write_scaffold("plain~1")
    edited.run("--scaffold", "plain~1")
    assert edited.json("compare", f"{MODEL}@plain~1", "m@engineered~1")["tasks"] == 3
    assert not any(row["draft"] for row in edited.json("leaderboard")["entries"])


@pytest.mark.usefixtures("no_images")
def test_an_earlier_version_is_never_in_the_suite_a_release_or_a_publication(edited):
    edited.configure(f'[suite]\nmodels = ["{MODEL}"]\nscaffolds = ["plain", "plain~1"]')
    assert "cannot be in the suite" in edited.jb("run", status=3).err
    edited.jb("release", "create", "one")
    edited.jb("compare", "plain", "plain~1", "--release", "one", status=2)
    edited.publish(site := edited.inbox / "site")
    assert "plain~1" not in (site / "leaderboard.json").read_text()


def test_an_earlier_version_is_refused_wherever_its_name_would_be_kept(edited):
    study = edited.write_study(f"{MODEL}@plain~1")
    (ideas := edited.inbox / "ideas.txt").write_text("One.\nTwo.\n")
    edited.configure(f'preferred = "{MODEL}@plain~1"')
    assert "shifts with each edit" in edited.jb("study", "register", study, status=2).err
    assert "shifts with each edit" in edited.jb("rank", ideas, "--prompt", "Why?", status=2).err
    assert "shifts with each edit" in edited.jb("leaderboard").err


def test_earlier_versions_that_are_run_on_the_holdout_count_as_tried_there(edited):
    edited.jb("import", write_tables(edited.inbox, tasks=5, first=4))
    for task in ("t4", "t5"):
        edited.jb("task", "edit", task, "--move-to", "holdout")
    edited.run("--scaffold", "plain", "--scaffold", "plain~1", "--split", "holdout")
    assert edited.json("compare", "plain", "plain~1", "--split", "holdout")["versions_tried"] == {"plain": 2}


def test_a_damaged_version_stops_no_run(space, server):
    space.run()
    VERSIONS.paths(space.vault)[0].write_bytes(b"")
    assert space.run(model=OTHER)["cells"]["done"] == 3


def test_a_suites_imported_scores_keep_the_name_of_a_newer_built_in(space, server):
    (space.root / "scaffolds" / "rubric.toml").unlink()
    space.load("judges.csv", "task,item,model,scaffold,repeat,score", [("t1", "i1", MODEL, "rubric", 1, 3)])
    space.configure(f'rubric = "For packets."\n[suite]\nmodels = ["{MODEL}"]\nscaffolds = ["plain", "rubric"]')
    space.jb("run")
    assert [seen.system for seen in server.seen] == [""] * 3


def test_a_mistake_is_named(edited):
    for words, message in [
        (["compare", "plain", "plain~2"], "plain has 1 earlier version"),
        (["compare", "plain", "plain-x2~1"], "`jb run --model NAME --scaffold plain-x2~1`"),
        (["compare", "plain", "plain~1", "--reveal"], "--by item"),
        (["scaffolds", "--restore", "plain"], "not an earlier version"),
        (["scaffolds", "--restore", "engineered~1"], "0 earlier versions"),
    ]:
        assert message in edited.jb(*words, status=2).err


@pytest.mark.parametrize("name", ["plain", "plain~0", "plain~", "~1", "plain~1x"])
def test_other_names_are_not_versions(name):
    assert VersionName.parse(name) == (name, 0)
