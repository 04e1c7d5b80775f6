import shutil
import subprocess
import sys
from unittest.mock import patch

import loky
import pytest

from judgementbench.running import cache
from judgementbench.store import journal
from tests.support.space import MODEL, OTHER, Space


@pytest.fixture
def cached(space, server):
    space.run()
    space.json("leaderboard")
    return space


def files_opened(space, *command):
    """Of the journal."""
    with patch.object(journal, "open_file", wraps=journal.open_file) as opened:
        space.json(*command or ["leaderboard"])
    return opened.call_count


def test_after_a_new_model_runs_only_its_replies_are_read(cached):
    assert files_opened(cached) == 0
    cached.configure(f'[models."{MODEL}"]\nlabel = "Renamed"')
    cached.run(model=OTHER)
    assert [files_opened(cached), files_opened(cached)] == [3, 0]


@pytest.mark.parametrize("command", [["status"], ["run", "--model", MODEL], ["run", "--model", MODEL, "--dry-run"]])
def test_a_command_with_a_warm_cache_reads_no_reply(cached, command):
    assert files_opened(cached, *command) == 0


@pytest.mark.parametrize("command", ["diagnose", "audit"])
def test_transcripts_are_read_once_and_only_for_the_model_asked_about(cached, command):
    cached.run(model=OTHER)
    cached.json("leaderboard")
    assert [files_opened(cached, command, MODEL) for _ in range(2)] == [3, 0]


def test_a_copy_with_new_modification_times_keeps_its_cache(cached, tmp_path):
    copy = Space(shutil.copytree(cached.root, tmp_path / "copy", copy_function=shutil.copy))
    assert files_opened(copy) == 0


def test_a_new_version_of_the_reader_reads_everything_again(cached, monkeypatch):
    monkeypatch.setattr(cache, "READER_VERSION", cache.READER_VERSION + 1)
    assert files_opened(cached) == 3


def test_a_faulty_scaffold_does_not_bar_a_run_of_another(cached):
    (cached.root / "scaffolds" / "plain.toml").write_text("not TOML")
    assert cached.run("--scaffold", "engineered")["cells"]["done"] == 3


def test_a_run_with_nothing_to_ask_still_records_what_was_asked_for(cached):
    """A later edit is then blamed on the scaffold, and not on the task that was last run."""
    cached.jb("task", "edit", "t1", "--corrected-prompt", "Put another way?")
    assert cached.run()["models"] == []
    reword_scaffold(cached)
    assert {cell["cause"] for cell in cached.json("status")["unfinished"]} == {"scaffold edited"}


@pytest.fixture
def workers(monkeypatch):
    monkeypatch.setattr(cache, "WORTH_WORKERS", 0)
    monkeypatch.setattr(loky, "cpu_count", lambda: 2)


def test_workers_build_the_same_cells_and_the_parent_reads_no_reply(cached, workers):
    before = cached.json("status")
    shutil.rmtree(cached.root / "runs" / "cache")
    assert files_opened(cached) == 0
    assert cached.json("status") == before


def test_a_damaged_file_that_a_worker_meets_is_named(cached, workers):
    shutil.rmtree(cached.root / "runs" / "cache")
    (file,) = cached.path("runs/journal/{}", "t2").iterdir()
    file.write_bytes(b"damaged")
    assert f"{file} is damaged" in cached.jb("leaderboard", status=1).err


def test_workers_run_neither_the_users_script_nor_files_in_the_current_folder(cached, tmp_path):
    shutil.rmtree(cached.root / "runs" / "cache")
    (tmp_path / "select.py").write_text("print('imported by mistake')")
    (tmp_path / "elsewhere").mkdir()
    (script := tmp_path / "elsewhere" / "script.py").write_text(
        "from judgementbench.running import cache, status\n"
        "from judgementbench.store import session\n"
        "cache.WORTH_WORKERS = 0\n"
        "print('started', flush=True)\n"
        f"status.status(session.Session({str(cached.root)!r}, session.Hooks()))\n"
    )
    ended = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (ended.stdout, ended.stderr) == ("started\n", "")


def reword_scaffold(space):
    path = space.root / "scaffolds" / "plain.toml"
    path.write_text(path.read_text().replace("{{ prompt }}", "Mind! {{ prompt }}"))


@pytest.mark.parametrize(
    "change",
    [
        reword_scaffold,
        lambda space: space.configure(f'[models."{MODEL}"]\ntemperature = 0.5'),
        lambda space: space.configure(f'[models."{MODEL}"]\nprices = {{ input = 1, output = 2 }}'),
        lambda space: space.load_items("items.csv", [("t1", "i1", "Changed, and worth 3.")]),
        lambda space: space.load("gold.csv", "task,item,gold", [("t1", "i1", 0)]),
        lambda space: space.run("--scaffold", "plain-x2"),
        lambda space: shutil.rmtree(space.path("runs/journal/{}", "t2")),
    ],
    ids=["scaffold", "settings", "prices", "item", "gold", "run", "journal"],
)
def test_the_cache_hides_no_change(cached, change):
    def results():
        commands = (["leaderboard"], ["status"], ["diagnose"], ["run", "--model", MODEL, "--dry-run"])
        return [cached.json(*command) for command in commands]

    before = results()
    change(cached)
    after = results()
    shutil.rmtree(cached.root / "runs" / "cache")
    assert before != after == results()


def test_a_cache_of_version_1_is_replaced(cached):
    before, path = cached.json("leaderboard"), cached.path("runs/cache/{}.age")
    envelope = cached.vault.decrypt(path)
    old = envelope | {"version": 1, "content": {prefix: {"sources": "", "cells": []} for prefix in envelope["content"]}}
    cached.vault.seal({path: old})
    assert cached.json("leaderboard") == before
    assert cached.vault.decrypt(path) == envelope


def test_a_journal_file_that_is_cut_short_is_not_hidden(cached):
    (file,) = cached.path("runs/journal/{}", "t1").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert "cut short" in cached.jb("status", status=1).err


def test_a_damaged_cache_is_made_again_and_a_renamed_file_is_not_passed_over(cached):
    before = cached.json("leaderboard")
    (cached.path("runs/cache/{}.age")).write_bytes(b"damaged")
    assert cached.json("leaderboard") == before
    (file,) = cached.path("runs/journal/{}", "t1").iterdir()
    file.rename(file.with_name("[x].age"))
    assert "has been renamed" in cached.jb("leaderboard", status=1).err


def test_files_that_are_away_while_they_are_read_are_read_once_they_are_back(cached, tmp_path, monkeypatch):
    """As when git stashes them during a long command."""
    before, folder, open_journals = cached.json("status"), cached.path("runs/journal/{}", "t2"), cache.open_journals
    shutil.rmtree(cached.root / "runs" / "cache")

    def while_stashed(*arguments):
        stashed = folder.rename(tmp_path / "stash")
        journals = list(open_journals(*arguments))
        stashed.rename(folder)
        return journals

    with patch.object(cache, "open_journals", while_stashed):
        assert cached.json("status") != before
    assert cached.json("status") == before


def test_a_scaffold_file_that_cannot_be_opened_leaves_the_other_entries_ranked(space):
    space.run("--scaffold", "plain", "--scaffold", "engineered", model="control/length")
    space.run("--scaffold", "plain", model="control/random")
    link = space.root / "scaffolds" / "engineered.toml"
    link.unlink()
    link.symlink_to(space.root / "nowhere.toml")
    assert "control/random" in {entry["model"] for entry in space.json("leaderboard")["entries"]}
