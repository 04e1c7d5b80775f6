"""No path shows a task's id, and a workspace whose paths did is renamed whole."""

import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from judgementbench import WriteError
from judgementbench.store.batches import open_batches
from judgementbench.store.gold_log import load_gold
from judgementbench.store.journal import Journal
from judgementbench.store.transaction import recover
from tests.support.background import Background
from tests.support.clones import Repository
from tests.support.server import erring
from tests.support.space import FIXTURES, MODEL, Space, fixture_space, jb, write_csv
from tests.support.wire import Say

IDS = re.compile("zebrafish|quokka|axolotl|pangolin", re.IGNORECASE)
CLAUDE = "anthropic/claude-haiku-4-5"
EXPECTED = json.loads((FIXTURES / "named-files.json").read_text())


@pytest.fixture
def old(tmp_path):
    """With ids in its paths, a holdout, a release, a lesson, a pending batch, and a packet that is out."""
    return fixture_space("named-files", tmp_path)


def paths(space):
    found = (path.relative_to(space.root) for path in space.root.rglob("*"))
    return {path.as_posix() for path in found if path.parts[0] != ".git"}


def showing_ids(space):
    return sorted(filter(IDS.search, paths(space)))


def scores(space, *options):
    return {f"{row['model']}@{row['scaffold']}": row["score"] for row in space.json("leaderboard", *options)["entries"]}


def test_it_opens_whole_under_new_names_and_needs_no_call(old, services):
    (old.root / "runs" / "cache").mkdir()
    for leftover in ("runs/cache/axolotl.age", "tasks/.axolotl.age.0a1b.partial", "runs/journal/axolotl/.DS_Store"):
        (old.root / leftover).touch()
    assert scores(old, "--split", "all") == pytest.approx(EXPECTED["now"])
    assert scores(old, "--release", "one") == pytest.approx(EXPECTED["one"])
    old.jb("run", "--split", "all")
    assert (showing_ids(old), services.seen) == ([], [])

    old.jb("import", shutil.move(old.root / "returned", old.inbox))
    assert sorted(load_gold(old.vault, "zebrafish").grades["chen"].values()) == [1, 2, 3, 4, 5, 6]

    (batch,) = open_batches(old.vault)
    sent = [
        request for task in batch.tasks for request in Journal.open(old.vault, task, batch.model).unsettled(batch.id)
    ]
    job = services.add("anthropic", None, {each.id: {"model": "m", "messages": [{"content": "?"}]} for each in sent})
    services.jobs[batch.remote_id], job.id = services.jobs.pop(job.id), batch.remote_id
    services.script = lambda seen: Say(json.dumps({"scores": {number: number for number in range(1, 7)}}))
    assert old.run("--scaffold", "plain", "--batch", model=CLAUDE)["cells"]["done"] == 3
    assert services.submitted == [job]
    old.jb("check")


def test_stock_age_opens_every_migrated_file_and_the_list_says_which_is_a_tasks(old, age):
    def opened(path):
        return subprocess.run(
            [age, "-d", "-i", os.environ["JB_IDENTITY"], path], capture_output=True, check=True
        ).stdout

    for row in old.json("task", "list", "--split", "all")["tasks"]:
        assert json.loads(opened(old.root / row["file"]))["content"]["id"] == row["task"]
    assert all(json.loads(opened(path))["format"] for path in old.root.rglob("*.age"))


def test_a_key_without_the_holdout_or_gold_migrates_those_too(old, ada):
    public = f'\n[[keys]]\nname = "ada"\npublic_key = "{ada.public}"\naccess = ["tasks"]\n'
    (old.root / "keys.toml").write_text((old.root / "keys.toml").read_text() + public)
    with ada.at_the_keyboard():
        old.jb("key", "list")
    assert showing_ids(old) == []
    assert scores(old, "--split", "all") == pytest.approx(EXPECTED["now"])


def test_a_workspace_that_cannot_be_written_is_read_as_it_is(old, monkeypatch):
    def refuse(*_):
        raise WriteError("Read-only file system.")

    monkeypatch.setattr("judgementbench.store.transaction.Transaction._write", refuse)
    assert scores(old) == pytest.approx(EXPECTED["one"])
    assert (old.root / "tasks" / "axolotl.age").exists()


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("fixture", ["named-files", "v1"])
def test_a_kill_during_the_migration_leaves_the_old_files_or_the_new(tmp_path, fixture):
    def bundles(space):
        return {path.relative_to(space.root): path.read_bytes() for path in space.root.rglob("*.age")}

    def killed_at(step):
        copy = Space(shutil.copytree(original.root, tmp_path / f"killed-at-{step}"))
        with Background(copy, "key", "list", kill_at=step) as process:
            process.wait()
        return copy, process.output.count(b"\0")

    original = fixture_space(fixture, tmp_path)
    whole, steps = killed_at(0)
    states = []
    for step in np.linspace(1, steps, 15, dtype=int).tolist():
        copy, _ = killed_at(step)
        recover(copy.vault.workspace)
        states.append([bundles(original), bundles(whole)].index(bundles(copy)))
        copy.jb("key", "list")
        assert {path for path in paths(copy) if not path.endswith(".partial")} == paths(whole)
    assert states == sorted(states)
    assert set(states) == {0, 1}


def test_two_clones_that_both_migrate_and_go_on_working_merge(old, server, git):
    repository = Repository(git, old)
    theirs, server.script = repository.clone("theirs"), erring
    # Each run replaces a journal's file, which the other clone has only moved.
    old.run("--scaffold", "engineered")
    old.jb("gold", "settle", "axolotl", "i1", "--gold", 2)
    theirs.run("--scaffold", "batches", "--task", "axolotl")
    for clone, task in ((old, "narwhal"), (theirs, "wombat")):
        clone.jb("task", "new", task, "--prompt", f"Why the {task}?")
    repository.pull(old, theirs)

    paid = len(server.seen)
    old.run("--scaffold", "engineered", "--scaffold", "plain")
    old.run("--scaffold", "batches", "--task", "axolotl")
    assert (len(server.seen), showing_ids(old), len(old.json("task", "list")["tasks"])) == (paid, [], 5)
    shutil.rmtree(old.root / "returned")
    assert [problem for problem in old.json("check", status=None)["problems"] if "chen.xlsx" not in problem] == []


def test_what_a_clone_did_before_it_was_upgraded_merges_and_is_moved_in_turn(old, git):
    repository = Repository(git, old)
    theirs = repository.clone("theirs")
    old.jb("status")
    # As an earlier release would edit a task, and compact a journal.
    task = theirs.root / "tasks" / "axolotl.age"
    theirs.vault.seal({task: theirs.vault.decrypt(task)})
    for file in list(theirs.root.glob("runs/journal/axolotl/*.age")):
        theirs.vault.seal({file.with_name(file.name.replace("-", "-0", 1)): theirs.vault.decrypt(file)})
        file.unlink()
    repository.pull(old, theirs)
    assert showing_ids(old)
    assert scores(old) == pytest.approx(EXPECTED["one"])
    assert showing_ids(old) == []


def test_a_task_that_one_clone_edits_before_the_first_merge_is_a_conflict_whose_remedy_loses_nothing(old, git):
    repository = Repository(git, old)
    theirs = repository.clone("theirs")
    old.jb("status")
    theirs.jb("task", "edit", "axolotl", "--corrected-prompt", "Why, really?")
    with pytest.raises(subprocess.CalledProcessError):
        repository.pull(old, theirs)
    (problem,) = (problem for problem in old.json("check", status=1)["problems"] if "merge" in problem)
    assert '"ours" only moved it' in problem
    assert "git checkout --theirs" in problem


def test_a_guess_at_an_id_cannot_be_tested_against_another_workspaces_names(space, tmp_path):
    other = Space.create(tmp_path / "other").fill()
    assert not {row["file"] for row in space.json("task", "list")["tasks"]} & paths(other)


def test_a_lost_name_key_costs_no_reply(space, server):
    space.run()
    shutil.rmtree(space.root / "runs" / "names")
    shutil.rmtree(space.root / "runs" / "cache", ignore_errors=True)
    space.fill(tasks=4).run()
    assert len(server.seen) == 4
    space.jb("check")


def test_two_clones_that_each_added_one_task_with_no_key_in_common_are_told_what_to_do(empty, server, git):
    repository = Repository(git, empty)
    theirs = repository.clone("theirs")
    empty.fill(tasks=1)
    theirs.fill(tasks=1).run()
    repository.pull(empty, theirs)
    Path(re.search(r"(\S+) and \S+ are about one task", empty.jb("status", status=1).err)[1]).unlink()
    for problem in empty.json("check", status=1)["problems"]:
        file, folder = map(Path, re.fullmatch(r"(\S+) holds .* Move it to (\S+)\.", problem).groups())
        folder.mkdir(exist_ok=True)
        shutil.move(file, folder)
    empty.run()
    assert len(server.seen) == 1


def nonsense(rng):
    """So that no item nearly repeats another, and a lesson can be made."""
    return " ".join("".join(rng.choices("bcdfghjkmn", k=6)) for _ in range(8))


def test_no_command_puts_an_id_in_a_path_or_in_gits_index(empty, services, git, no_images):
    space, services.script = empty, erring
    prompts = ["Why do quokkas smile?", "Where do axolotls hide?", "What do pangolins eat?", "zebrafish"]
    rng = random.Random(0)
    rows = [(prompt, f"i{k}", f"{nonsense(rng)} is worth {k}", "r", k) for prompt in prompts for k in range(1, 7)]
    sheet = write_csv(space.root / "sheet.csv", "X,item,text,rater,grade", rows)
    judges = [(row[0], row[1], "imported", "plain", 1, row[4]) for row in rows]
    write_csv(space.root / "judges.csv", "task,item,model,scaffold,repeat,score", judges)
    Path("ideas.txt").write_text("A quokka is worth 1.\nAn axolotl is worth 2.\n")
    git(space.root, "init")
    os.chdir(space.root)
    for command in (
        ["import", sheet, "--column", "task=X", "--column", "prompt=X"],
        ["import", "judges.csv"],
        ["task", "edit", prompts[0], "--move-to", "holdout"],
        ["learn"],
        ["run", "--model", MODEL, "--scaffold", "plain", "--split", "all"],
        ["run", "--model", CLAUDE, "--batch", "--max-cost", 5],
        ["calls", "export", "calls.jsonl", "--model", "offline/m"],
        ["calls", "export", "odd name[1].txt", "--model", "offline/m"],
        ["calls", "answer", "calls.jsonl", "--model", MODEL, "--out", "answers.out"],
        ["import", "answers.out"],
        ["gold", "packet", "--rater", "ada", "--spreadsheet", "--out", "packets"],
        ["gold", "settle", prompts[1], "i1", "--gold", 3],
        ["release", "create", "after zebrafish"],
        ["export", "tables", "--split", "all"],
        ["export", "logs", "--format", "eval"],
        ["rank", "../ideas.txt", "--prompt", "Why?", "--model", MODEL, "--reveal", "--out", "ranked.txt"],
        ["diagnose"],
        ["report", "--reveal"],
        ["key", "reseal"],
    ):
        assert (result := jb(*command, status=None)).status in (0, 3), result.text
        assert showing_ids(space) == [], command
    git(space.root, "add", "-A")
    assert git(space.root, "ls-files", "tasks").stdout
    with pytest.raises(subprocess.CalledProcessError) as no_match:
        git(space.root, "grep", "--cached", "-iE", f"{IDS.pattern}|worth [0-9]")
    assert (no_match.value.returncode, no_match.value.stdout) == (1, b"")
