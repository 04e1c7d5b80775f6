import pyrage
import pytest

from tests.support.person import Person
from tests.support.space import MODEL, OTHER


@pytest.fixture
def team(space, server):
    """Tasks t1 and t2, and t3 held out, all run once."""
    space.jb("task", "edit", "t3", "--move-to", "holdout")
    space.run("--split", "all")
    return space


def every(folders, tasks):
    return {f"{folder}/{task}" for folder in folders.split() for task in tasks.split()}


@pytest.mark.parametrize("ssh", [False, True])
def test_a_key_without_gold_runs_models_and_cannot_score(team, tmp_path, ssh):
    runner = Person(tmp_path / "runner", ssh)
    team.jb("key", "add", "runner", runner.public)
    with runner.at_the_keyboard():
        assert team.run(model=OTHER)["cells"]["done"] == 2
        for command in (["status"], ["task", "list"], ["check"], ["key", "list"]):
            team.jb(*command)
        for command in (
            ["leaderboard"],
            ["report"],
            ["export", "out"],
            ["gold", "status"],
            ["import", team.inbox / "grades.csv"],
        ):
            assert '"runner" has no gold access' in team.jb(*command, status=1).err
        assert "no holdout access" in team.jb("run", "--model", MODEL, "--split", "holdout", status=1).err
        assert "no holdout access" in team.load("t.csv", "task,prompt", [("t3", "Mine?")], status=1).err
        assert (
            "cannot change who has access"
            in team.jb("key", "add", "runner", runner.public, "--access", "gold", status=1).err
        )
    assert runner.opens(team) == every("tasks runs", "t1 t2")
    assert len(team.json("leaderboard")["entries"]) == 2


def test_moving_a_task_between_splits_seals_all_its_files_again(team, ada):
    team.jb("key", "add", "ada", ada.public, "--access", "gold")
    assert ada.opens(team) == every("tasks runs gold", "t1 t2")
    team.jb("task", "edit", "t1", "--move-to", "holdout")
    team.jb("task", "edit", "t3", "--move-to", "dev", "--split", "holdout")
    assert ada.opens(team) & every("tasks runs gold", "t1 t2 t3") == every("tasks runs gold", "t2 t3")


def test_the_cache_of_a_holdout_task_is_closed_to_a_key_without_that_access(team, ada):
    team.jb("key", "add", "ada", ada.public, "--access", "gold")
    team.jb("diagnose", "--split", "all")
    cached = sorted(path.stem for path in (team.root / "runs" / "cache").rglob("*.age"))
    assert cached == sorted(2 * [team.path("{}", task).name for task in ("t1", "t2", "t3")])
    assert {name.partition("/")[2] for name in ada.opens(team)} & {"t1", "t2", "t3"} == {"t1", "t2"}
    team.jb("key", "remove", "ada")
    assert ada.opens(team) == set()


def test_a_check_says_when_it_cannot_search_for_the_holdout(team, ada):
    team.jb("key", "add", "ada", ada.public)
    assert "holdout" not in team.jb("check").err
    with ada.at_the_keyboard():
        assert "no holdout access" in team.jb("check").err


def test_a_removed_key_opens_nothing_and_the_results_are_unchanged(team, ada):
    before = team.json("leaderboard", "--split", "all")
    team.jb("key", "add", "ada", ada.public, "--access", "gold", "--access", "holdout")
    assert ada.opens(team) >= every("tasks runs gold", "t1 t2 t3")
    assert "git's history" in team.jb("key", "remove", "ada").out
    assert ada.opens(team) == set()
    assert team.json("leaderboard", "--split", "all") == before


def test_a_change_that_an_earlier_release_left_unfinished_is_told_and_can_be_finished(team, ada):
    keys = (team.root / "keys.toml").read_bytes()
    team.jb("key", "add", "ada", ada.public, "--access", "gold", "--access", "holdout")
    (team.root / "keys.toml").write_bytes(keys)
    (team.root / "keys.unfinished").touch()
    assert "was interrupted" in team.jb("leaderboard").err
    team.jb("key", "reseal")
    assert ada.opens(team) == set()
    assert "was interrupted" not in team.jb("leaderboard").err


def test_what_a_killed_write_left_behind_goes_when_keys_change(team, ada):
    team.jb("key", "add", "ada", ada.public)
    left = team.path("tasks/.{}.age.0a1b2c3d.partial")
    left.write_bytes(team.path("tasks/{}.age").read_bytes())
    team.jb("key", "remove", "ada")
    assert not left.exists()


def test_nobody_can_lock_everyone_out(team, ada):
    assert "last key cannot be removed" in team.jb("key", "remove", "owner", status=2).err
    team.jb("key", "add", "ada", ada.public)
    assert "your own key" in team.jb("key", "remove", "owner", status=2).err


def test_a_secret_key_given_by_mistake_is_neither_stored_nor_shown(team, ada):
    for given in (ada.path, ada.path.read_text()):
        assert "AGE-SECRET" not in team.jb("key", "add", "ada", given, status=2).text
    assert len(team.json("key", "list")["keys"]) == 1


def test_a_key_needs_a_name_and_a_narrowed_one_says_what_it_lost(empty):
    public_key = pyrage.x25519.Identity.generate().to_public()
    assert "name must be" in empty.jb("key", "add", " ", public_key, status=2).err
    empty.jb("key", "add", "ada", public_key, "--access", "gold")
    assert "no longer have: gold" in empty.jb("key", "add", "ada", public_key, "--access", "holdout").out


def test_a_lost_holdout_marker_does_not_open_the_task_to_others(team, ada):
    team.jb("key", "add", "ada", ada.public)
    team.path("tasks/{}.holdout", "t3").unlink()
    team.jb("task", "edit", "t3", "--split", "holdout", "--corrected-prompt", "Why?", "--yes")
    assert ada.opens(team) == every("tasks runs", "t1 t2")


def test_moving_a_task_that_has_scores_counts_as_a_look(space):
    space.run("--task", "t1", model="control/length")
    for task in ("t1", "t2"):
        space.jb("task", "edit", task, "--move-to", "holdout")
    assert [(look["purpose"], look["tasks"]) for look in space.json("status")["holdout_looks"]] == [
        ("move to holdout", ["t1"])
    ]
