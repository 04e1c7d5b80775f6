"""`jb task retire`."""

from tests.support.space import MODEL, OTHER


def test_a_retired_task_leaves_runs_and_scores_until_that_is_undone(space, server):
    space.run()
    before = space.json("leaderboard")
    space.jb("task", "retire", "t2")

    assert list(space.json("leaderboard")["entries"][0]["by_task"]) == ["t1", "t3"]
    assert space.run("--dry-run", model=OTHER)["calls"] == 2
    assert "is retired" in space.jb("run", "--model", MODEL, "--task", "t2", status=2).err
    assert "Retired tasks left alone: 1" in space.jb("gold", "status").err
    assert [task["retired"] for task in space.json("task", "list")["tasks"]] == [False, True, False]
    status = space.json("status")
    assert (status["entries"][0]["requests"], len(status["seen"]), status["unfinished"]) == (3, 3, [])

    space.jb("task", "retire", "t2", "--undo")
    assert space.json("leaderboard") == before


def test_importing_a_retired_task_again_leaves_it_retired_and_its_text_is_still_searched_for(space):
    space.jb("task", "retire", "t2")
    space.fill()
    assert space.json("task", "show", "t2")["retired"]
    (space.root / "notes.txt").write_text("How could t2 be made to go better?")
    space.jb("check", status=1)
