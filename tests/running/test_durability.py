"""No sealed reply is lost and no file damaged, whatever happens to the process or the disk."""

import errno
import os
import random
import signal

import click
import pytest

from judgementbench.cli import terminal
from judgementbench.core.records import Model
from judgementbench.scaffolds.groups import Groups
from judgementbench.store import journal
from tests.support.background import Background
from tests.support.server import HANG, fair
from tests.support.space import MODEL, OTHER, Space

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def replies(space):
    return {attempt.id for attempt in space.attempts() if attempt.reply}


@pytest.mark.slow
@posix
def test_twenty_kills_lose_no_reply_and_repeat_only_what_was_in_flight(empty, server):
    empty.fill(tasks=32)
    job, rng, sealed = ["--scaffold", "plain-x8", "--concurrency", 4], random.Random(0), set()
    # Only so many replies a round, so that work is left for every round however late the kill comes.
    server.script = lambda seen: fair(seen) if len(server.seen) <= asked_before + 12 else HANG
    for _ in range(20):
        asked_before = len(server.seen)
        with Background(empty, "run", "--model", MODEL, *job) as process:
            server.wait_for(asked_before + rng.randint(1, 12))
            process.send_signal(signal.SIGKILL)
        now_sealed = replies(empty)
        assert now_sealed >= sealed
        assert len(server.seen) - asked_before - len(now_sealed - sealed) <= 4
        sealed = now_sealed
    server.script = fair
    empty.run(*job)
    assert len(replies(empty)) == 32 * 8
    assert len([path for path in (empty.root / "runs" / "journal").rglob("*") if path.is_file()]) == 32
    empty.jb("check")


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_to_stop_waits_for_the_replies_in_flight(empty, server, name):
    server.hold()
    with Background(empty.fill(tasks=10), "run", "--model", MODEL, "--concurrency", 3) as process:
        server.wait_for(3)
        process.send_signal(getattr(signal, name))
        process.wait_for("Stopping")
        server.release()
        assert process.wait() == 3
    assert len(replies(empty)) == len(server.seen) == 3


@posix
def test_a_second_ctrl_c_does_not_wait(space, server):
    server.script = lambda seen: HANG if "t3" in seen.turns[0] else fair(seen)
    with Background(space, "run", "--model", MODEL, "--concurrency", 1) as process:
        server.wait_for(3)
        process.send_signal(signal.SIGINT)
        process.wait_for("Stopping")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 3
    assert len(replies(space)) == 2
    assert space.json("status")["entries"][0]["faults"] == {"abandoned": 1}
    assert b"Traceback" not in process.output


@posix
def test_two_runs_at_once_pay_for_each_call_once(empty, server):
    empty.fill(tasks=20)
    command = ["run", "--model", MODEL, "--model", OTHER, "--concurrency", 2]
    server.hold()
    with Background(empty, *command) as first:
        server.wait_for(4)
        with Background(empty, *command) as second:
            second.wait_for("Another run is using")
            server.release()
            assert (first.wait(), second.wait()) == (0, 0)
    assert len(server.seen) == len(replies(empty)) == 40


@pytest.fixture
def disk(monkeypatch, server):
    """Full from the server's fifth request on, until `disk.clear()`."""
    state, fsync = {"full"}, os.fsync

    def failing(descriptor):
        if state and len(server.seen) >= 5:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)
    return state


def test_a_full_disk_stops_the_spending_and_damages_nothing(empty, server, disk):
    empty.fill(tasks=20)
    message = empty.jb("run", "--model", MODEL, "--concurrency", 2, status=1).err
    assert "No space left on device" in message
    assert len(server.seen) <= 6
    assert not list(empty.root.rglob("*.partial"))
    disk.clear()
    empty.jb("check")
    empty.run()
    assert len(server.seen) <= 22


def test_at_a_terminal_the_replies_a_full_disk_refused_can_be_saved(empty, server, disk, monkeypatch):
    monkeypatch.setattr(terminal, "has_terminal", lambda: True)
    monkeypatch.setattr(click, "confirm", lambda *_, **__: disk.clear() or True)
    empty.fill(tasks=20).jb("run", "--model", MODEL, "--concurrency", 2, "--yes", status=1)
    assert len(replies(empty)) == len(server.seen) >= 5


def test_a_crash_in_a_scaffold_costs_none_of_the_replies_in_flight(empty, server, clock, monkeypatch):
    monkeypatch.setattr(Groups, "read", lambda *_: 1 / 0)
    server.latency = lambda seen: 10 * seen.in_flight
    assert "ZeroDivisionError" in empty.fill(tasks=20).jb("run", "--model", MODEL, "--concurrency", 4, status=1).err
    assert len(replies(empty)) == len(server.seen) == 4


def test_a_reader_misses_nothing_when_another_process_compacts_under_it(space, server, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(journal.Journal, "compact", lambda self: None)
        space.run("--scaffold", "plain-x4", "--task", "t1")
    writer, open_file = journal.Journal.open(space.vault, "t1", Model(MODEL)), journal.open_file

    def compacting_meanwhile(vault, path):
        page = open_file(vault, path)
        writer.compact()
        return page

    monkeypatch.setattr(journal, "open_file", compacting_meanwhile)
    assert len(journal.Journal.open(space.vault, "t1", Model(MODEL)).attempts) == 4


def test_two_peoples_runs_merge_in_git_without_conflict(space, server, git, tmp_path):
    space.run()
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"], ["clone", ".", tmp_path / "theirs"]):
        git(space.root, *words)
    theirs = Space(tmp_path / "theirs")
    space.run("--scaffold", "plain-x2")
    theirs.run("--scaffold", "plain-x2", "--scaffold", "engineered")
    for each in (space, theirs):
        git(each.root, "add", ".")
        git(each.root, "commit", "-m", f"Run in {each.root.name}")
    git(space.root, "pull", "--no-rebase", "--no-edit", theirs.root)
    assert [row["complete"] for row in space.json("leaderboard")["entries"]] == [True] * 3
    assert sum(entry["requests"] for entry in space.json("status")["entries"]) == len(server.seen) == 12
