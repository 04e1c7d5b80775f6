"""What `jb check` and `jb doctor` notice after two copies of a workspace have met."""

import re
import shutil
import subprocess

import pytest

from tests.support.clones import Repository
from tests.support.person import Person
from tests.support.space import fixture_space


def problems(space):
    """Both commands must name the same ones."""
    found = space.json("check", status=1)["problems"]
    faults = [row["message"] for row in space.json("doctor", status=1)["checks"] if row["status"] == "fault"]
    assert set(found) <= set(faults)
    return found


@pytest.fixture(autouse=True)
def _no_browser(monkeypatch):
    monkeypatch.setattr("judgementbench.report.site.can_draw", lambda: False)


@pytest.fixture
def repository(git, space):
    return Repository(git, space)


def conflicting_pull(repository, space, theirs):
    with pytest.raises(subprocess.CalledProcessError):
        repository.pull(space, theirs)


def test_two_edits_of_a_task_are_named_with_a_remedy_that_works(space, repository):
    theirs = repository.clone("theirs")
    space.load_items("items.csv", [("t1", "i2", "Our wording.")])
    theirs.load_items("items.csv", [("t1", "i3", "Their wording."), ("t1", "i4", "And more.")])
    conflicting_pull(repository, space, theirs)

    (problem,) = problems(space)
    assert '"ours" changed item "i2", and "theirs" changed item "i3" and item "i4"' in problem
    assert "wording" not in problem
    subprocess.run(re.search("git checkout --theirs .*", problem)[0], shell=True, check=True, cwd=space.root)
    assert "commit it" in space.jb("check").err
    repository.commit(space)
    space.load_items("items.csv", [("t1", "i2", "Our wording.")])
    assert [item["text"] for item in space.json("task", "show", "t1")["items"][1:3]] == [
        "Our wording.",
        "Their wording.",
    ]
    assert "merge" not in space.jb("check").err


def test_an_edit_that_meets_a_change_of_keys_is_the_side_to_keep(space, repository, tmp_path):
    theirs = repository.clone("theirs")
    space.load_items("items.csv", [("t1", "i2", "Our wording.")])
    theirs.jb("key", "add", "ada", Person(tmp_path / "ada").public)
    conflicting_pull(repository, space, theirs)
    assert "git checkout --ours" in problems(space)[0]


def test_a_run_that_meets_a_change_of_keys_has_a_remedy_that_loses_no_reply(space, server, git, tmp_path):
    space.run()
    repository = Repository(git, space)
    theirs = repository.clone("theirs")
    theirs.run("--scaffold", "batches")
    space.jb("key", "add", "ada", Person(tmp_path / "ada").public)
    conflicting_pull(repository, space, theirs)
    subprocess.run(re.search("git -C .*", problems(space)[0])[0], shell=True, check=True)
    space.jb("key", "reseal")
    space.jb("check")
    assert len(space.attempts()) == len(server.seen)


def test_a_conflict_in_the_settings_is_called_one(space, repository):
    theirs = repository.clone("theirs")
    space.configure('title = "Ours"')
    theirs.configure('title = "Theirs"')
    conflicting_pull(repository, space, theirs)
    assert "A merge is in progress" in space.jb("check", status=2).err
    assert "A merge is in progress" in space.jb("doctor", status=1).out


def test_what_a_clone_sealed_before_a_key_was_replaced_is_found_and_mended(space, git, tmp_path):
    ada, bob = Person(tmp_path / "ada"), Person(tmp_path / "bob")
    space.jb("key", "add", "ada", ada.public)
    repository = Repository(git, space)
    theirs = repository.clone("theirs")
    theirs.run(model="control/length")
    space.jb("key", "remove", "ada")
    space.jb("key", "add", "bob", bob.public)
    repository.pull(space, theirs)

    (problem,) = problems(space)
    assert "other keys than keys.toml lists: 3 bundles" in problem
    space.jb("key", "reseal")
    space.jb("check")
    assert ada.opens(space) == set()


def test_a_bundle_that_does_not_list_its_recipients_is_known_by_their_number(tmp_path):
    space = fixture_space("v1-packets", tmp_path)
    shutil.rmtree(space.root / "returned")
    with (space.root / "keys.toml").open("a") as keys:
        keys.write(f'[[keys]]\nname = "ada"\npublic_key = "{Person(tmp_path / "ada").public}"\naccess = ["tasks"]\n')
    assert "2 bundles" in problems(space)[0]


@pytest.mark.parametrize(
    "copy",
    [
        "tasks/{} (Ada's conflicted copy 2026-03-02).age",
        "tasks/{}.sync-conflict-20260302-141000-ABCDEFG.age",
        "tasks/{} 2.age",
        "tasks/{}-DESKTOP-4F2.age",
        "keys (conflicted copy 2026-03-02 141000).toml",
        "scaffolds/plain (1).toml",
    ],
)
def test_a_sync_tools_conflicted_copy_is_named(space, copy):
    path = space.path(copy)
    shutil.copy(path.with_stem(re.match(r"[\w~]+", path.stem)[0]), path)
    assert any(problem.startswith(f"{path} looks like a sync tool") for problem in problems(space))


def test_a_gold_record_that_was_left_out_of_a_commit_is_missed(space):
    (first,) = space.path("gold/{}").iterdir()
    space.jb("gold", "settle", "t1", "i1", "--gold", "3")
    first.unlink()
    assert "lacks a record" in problems(space)[0]


@pytest.mark.parametrize("copy", ["runs/.stversions/t1.age", "runs/recorded/t1 (1).age"])
def test_a_stray_copy_of_a_holdout_task_is_never_sealed_to_more_keys(space, tmp_path, copy):
    space.jb("task", "edit", "t1", "--move-to", "holdout")
    (space.root / copy).parent.mkdir(exist_ok=True)
    shutil.copy(space.path("tasks/{}.age"), space.root / copy)
    assert copy in space.jb("key", "add", "ada", Person(tmp_path / "ada").public, status=2).err
