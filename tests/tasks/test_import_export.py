import pytest

from tests.support.server import fair
from tests.support.space import MODEL, OTHER, Space, read_csv, write_csv, write_tables
from tests.support.wire import Say

JUDGES = "task,item,model,scaffold,repeat,score"


def test_repeating_an_import_changes_no_file(space):
    before = space.snapshot()
    counts = space.json("import", space.inbox)["tables"]
    assert counts["grades"] == {"new": 0, "changed": 0, "unchanged": 36}
    assert space.snapshot() == before


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("t1", "i01", "cy", 3), 'row 3: item "i01" is not in task "t1". Did you mean "i1"?'),
        (("t11", "i1", "cy", 3), 'row 3: there is no task "t11". Did you mean "t1"?'),
        (("t2", "i1", "cy", 4), "row 3: it gives another grade than"),
    ],
)
def test_one_bad_row_stops_the_whole_import(empty, row, message):
    write_csv(write_tables(empty.inbox) / "more.csv", "task,item,rater,grade", [("t2", "i1", "cy", 3), row])
    assert f"more.csv, {message}" in empty.jb("import", empty.inbox, status=2).err
    assert not list(empty.root.rglob("*.age"))


def test_awkward_task_ids_stay_distinct_and_inside_the_workspace(empty):
    ids = ["007", "7", "NA", "na", "../up", "a/b", "con", "気候", ".hidden", "x" * 200]
    empty.load("tasks.csv", "task,prompt", [(name, "Why?") for name in ids])
    assert sorted(row["task"] for row in empty.json("task", "list")["tasks"]) == sorted(ids)
    assert len({path.name.lower() for path in (empty.root / "tasks").glob("[!.]*.age")}) == len(ids)


def test_a_later_file_keeps_what_it_does_not_mention(space):
    space.load("a.csv", "task,prompt,corrected_prompt,split", [("t1", "Old?", "Better?", "holdout")])
    space.load("b.csv", "task,prompt", [("t1", "New?")])
    task = space.json("task", "show", "t1", "--split", "holdout")
    assert (task["prompt"], task["corrected_prompt"], len(task["items"])) == ("New?", "Better?", 6)


def test_settled_gold_replaces_the_mean_but_not_the_ceiling(space):
    space.load("judges.csv", JUDGES, [("t1", f"i{k}", "m", "s", 1, k) for k in range(1, 7)])
    before = space.json("leaderboard")
    space.load("gold.csv", "task,item,gold", [("t1", f"i{k}", k) for k in range(1, 7)])
    after = space.json("leaderboard")
    assert before["entries"][0]["score"] < 0.9
    assert after["entries"][0]["score"] == pytest.approx(1)
    assert after["ceiling"] == before["ceiling"]


def test_imported_scores_go_stale_when_an_item_is_reworded(space):
    space.load("judges.csv", JUDGES, [("t1", f"i{k}", "m", "s", 1, k) for k in range(1, 7)])
    space.load_items("edit.csv", [("t1", "i1", "Quite another idea.")])
    assert space.json("leaderboard")["entries"] == []
    assert [cell["state"] for cell in space.json("status")["unfinished"]] == ["stale"]


def test_export_then_import_gives_the_same_tables_and_leaderboard(space, server, tmp_path):
    text = '=HYPERLINK("x") שלום 🙂\n<b>worth 3</b>'
    space.load_items("edit.csv", [("t1", "i1", text)])
    space.load("gold.csv", "task,item,gold,severe,rank_low,rank_high", [("t2", "i1", 9.25, "yes", 1, 2)])
    server.script = lambda seen: Say("No.") if seen.model == "other" and "t3" in seen.turns[0] else fair(seen)
    space.run("--model", OTHER, "--model", "control/length", "--repeats", 2, status=3)
    space.jb("export", tmp_path / "first")
    judges = read_csv(tmp_path / "first" / "judges.csv")
    assert {row["model"] for row in judges} == {MODEL, OTHER}
    assert {(row["model"], row["task"]) for row in judges if row["score"] == ""} == {(OTHER, "t3")}
    assert read_csv(tmp_path / "first" / "items.csv")[0]["text"] == f"'{text}"

    copy = Space.create(tmp_path / "copy")
    copy.jb("import", tmp_path / "first")
    copy.jb("export", tmp_path / "second")
    for path in (tmp_path / "first").iterdir():
        assert path.read_bytes() == (tmp_path / "second" / path.name).read_bytes()
    assert copy.json("task", "show", "t1")["items"][0]["text"] == text
    ours, theirs = (
        [(row["model"], row["score"], row["low"]) for row in each.json("leaderboard")["entries"] if not row["control"]]
        for each in (space, copy)
    )
    assert ours == theirs


def test_export_overwrites_only_when_told(space):
    assert "--overwrite" in space.jb("export", space.inbox, status=2).err
    space.jb("export", space.inbox, "--overwrite")
    assert (space.inbox / "judges.csv").exists()


def test_every_command_leaves_holdout_tasks_alone_unless_asked(space, server, tmp_path):
    space.load("split.csv", "task,prompt,split", [("t3", "A held-out question?", "holdout")])
    space.run()
    assert not any("held-out" in seen.turns[0] for seen in server.seen)
    space.run("--split", "holdout")
    assert "Holdout tasks left alone: 1" in space.jb("export", tmp_path / "out").err
    assert [row["task"] for row in read_csv(tmp_path / "out" / "tasks.csv")] == ["t1", "t2"]
    for command in (["leaderboard"], ["task", "list"]):
        assert "'t3'" not in str(space.json(*command))
        assert "'t3'" in str(space.json(*command, "--split", "holdout"))
    status = space.json("status")
    assert [each["task"] for each in status["seen"]] == ["t1", "t2", "t3"]
    assert (status["entries"][0]["requests"], status["entries"][0]["cells"]["done"]) == (3, 2)
    for command in (["task", "show", "t3"], ["run", "--model", MODEL, "--task", "t3"]):
        assert "Add --split holdout" in space.jb(*command, status=2).err


def test_task_show_prints_text_and_obeys_none_of_it(space):
    space.load_items("edit.csv", [("t1", "i1", "[bold]x[/bold] :smile: \x1b[2J")])
    assert "[bold]x[/bold] :smile: \ufffd[2J" in space.jb("task", "show", "t1").out


def test_scores_imported_back_do_not_hide_that_a_run_has_gone_stale(space, server):
    space.run()
    space.jb("export", "out")
    space.jb("import", "out")
    space.configure(f'[models."{MODEL}"]\nreasoning_effort = "high"')
    assert space.json("leaderboard")["entries"] == []


def test_an_export_that_comes_back_with_an_edited_item_revives_no_score(space, tmp_path):
    space.load("judges.csv", JUDGES, [("t1", f"i{k}", "m", "s", 1, k) for k in range(1, 7)])
    space.jb("export", "out")
    items = tmp_path / "out" / "items.csv"
    items.write_text(items.read_text().replace("Idea number 1", "Another thought"))
    for _ in range(2):
        space.jb("import", "out", "--changed-text=same")
        assert space.json("leaderboard")["entries"] == []
    space.jb("import", space.inbox / "items.csv", "--changed-text=same", "--revert")
    assert len(space.json("leaderboard")["entries"]) == 1


@pytest.mark.parametrize("state", ["stale", "failed"])
def test_an_import_says_why_its_scores_do_not_count(space, server, state):
    if state == "failed":
        server.script = lambda seen: Say("No idea.")
    space.run("--task", "t1", status=None)
    if state == "stale":
        space.load_items("edit.csv", [("t1", "i1", "Reworded.")])
    rows = [(task, f"i{k}", MODEL, "plain", 1, k) for task in ("t1", "t2") for k in range(1, 7)]
    said = space.load("judges.csv", "task,item,model,scaffold,repeat,score", rows).err
    assert "do not count in 1 cell" in said
    assert f"on t1: that entry was run here, and its own cell counts, which is {state}" in said
