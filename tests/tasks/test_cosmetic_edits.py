"""`jb import --keep-replies`."""

import pytest

from tests.support.space import MODEL, OTHER, Space, fixture_space, jb, write_csv


def reword(space, text, *options, item="i1"):
    return space.load_items("e.csv", [("t1", item, text)], "--revert", *options)


def stale(space):
    return {(cell["scaffold"], cell["task"]) for cell in space.json("status")["unfinished"]}


@pytest.mark.parametrize("scaffold", ["plain", "pairwise", "critique", "tournament"])
def test_old_replies_stand_through_two_edits_and_a_new_model_sees_the_new_text(space, server, scaffold):
    options = "--scaffold", scaffold, "--task", "t1"
    space.run(*options)
    before, paid = space.json("leaderboard"), len(server.seen)
    assert "cosmetic: 1." in reword(space, "Idea number 1 is worth 7 here!", "--keep-replies").err
    reword(space, "Idea  number 2 is worth 3 here.", "--keep-replies", item="i2")

    space.run(*options)
    assert (space.json("leaderboard"), len(server.seen)) == (before, paid)
    space.run(*options, model=OTHER)
    sent = str([request.body for request in server.seen[paid:]])
    assert "worth 7 here!" in sent
    assert "worth 7 here." not in sent


def test_a_later_real_edit_makes_replies_stale_and_undoing_it_restores_them(space, server):
    space.run()
    reword(space, "Idea number 1 is worth 7 here!", "--keep-replies")
    assert "--keep-replies" in reword(space, "Another idea is worth 2 here.").err
    assert stale(space) == {("plain", "t1")}
    reword(space, "Idea number 1 is worth 7 here!")
    assert stale(space) == set()


def test_an_added_item_is_never_cosmetic(space, server):
    space.run()
    assert "found no reworded text" in reword(space, "A new idea.", "--keep-replies", item="i9").err
    assert stale(space) == {("plain", "t1")}


def test_more_passes_after_an_edit_pay_only_for_the_new_ones(space, server):
    space.run("--task", "t1")
    space.jb(
        "import",
        write_csv(space.inbox / "t.csv", "task,prompt", [("t1", "How could t1 be made to go better ?")]),
        "--keep-replies",
    )
    assert space.run("--task", "t1", "--scaffold", "plain-x4", "--dry-run", model=MODEL)["calls"] == 3


def test_a_rewrite_is_taken_with_a_warning_whose_remedy_works(space, server):
    space.run()
    old, new = space.json("task", "show", "t1")["items"][0]["text"], "Quite another thing to say."
    assert 'item "i1" of task "t1" has changed by more' in reword(space, new, "--keep-replies").err
    assert stale(space) == set()
    reword(space, old)
    reword(space, new)
    assert stale(space) == {("plain", "t1")}


def test_imported_scores_and_packets_already_sent_survive_an_edit(tmp_path):
    space = fixture_space("v1-packets", tmp_path)
    scores = [("t1", f"i{number}", "a/b", "theirs", 1, number) for number in range(1, 5)]
    space.load("judges.csv", "task,item,model,scaffold,repeat,score", scores)
    reword(space, "Idea i1 for t1!", "--keep-replies")
    assert stale(space) == set()
    assert "left out" not in space.jb("import", space.root / "returned", "--treat-rater=dara=keep").err


def test_a_simulated_judge_knows_an_item_after_an_edit(tmp_path):
    jb("simulate", tmp_path / "w", "--tasks", 1, "--items", 5, "--judge", "exact:noise=0")
    space = Space(tmp_path / "w")
    task = space.json("task", "show", "sim-001")
    rows = [(task["id"], item["id"], item["text"] + "!") for item in task["items"]]
    space.jb("import", write_csv(space.inbox / "e.csv", "task,item,text", rows), "--keep-replies")
    space.run(model="sim/exact")
    assert space.json("leaderboard")["entries"][0]["score"] > 0.5
