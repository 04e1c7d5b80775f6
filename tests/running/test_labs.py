import json
import os
import random
import shutil
import signal
import subprocess
from base64 import b64decode
from dataclasses import replace
from unittest.mock import patch

import pyrage
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgementbench
from judgementbench.core.records import Cause, Fault, Reply, Stop, Token, Usage
from judgementbench.providers.call_bodies import result_in, result_line
from judgementbench.store.keys import Identity, identity_path
from tests.support.background import Background
from tests.support.cluster import OFFLINE, answered, read_lines, run_by_files
from tests.support.person import Person
from tests.support.server import HANG, Fail, fair, fickle
from tests.support.space import MODEL, OTHER, jb
from tests.support.wire import CLAUDE, Say

LAB = "offline/acme-preview"


class Exchange:
    """An owner's workspace, and a lab that has only a key."""

    def __init__(self, space, lab, folder):
        self.space, self.lab = space, lab
        self.calls, self.out = folder / "calls.age", folder / "answers.jsonl"

    def export(self, *options):
        return self.space.json("calls", "export", self.calls, "--model", LAB, "--to", self.lab.public, *options)[
            "calls"
        ]

    def command(self, *options, model=MODEL):
        return ["calls", "answer", self.calls, "--model", model, "--out", self.out, *options]

    def answer(self, *options, model=MODEL, status=0):
        with self.lab.at_the_keyboard():
            return jb(*self.command(*options, model=model), status=status)

    def complete(self, *options, model=MODEL):
        while self.export(*options):
            self.answer(model=model, status=None)
            self.space.jb("import", self.out)


@pytest.fixture
def exchange(space, server, ada, tmp_path):
    (tmp_path / "judgementbench.toml").write_text("[run]\nbackoff = 0\n")
    return Exchange(space, ada, tmp_path)


@pytest.mark.parametrize("model", [MODEL, CLAUDE])
def test_a_labs_replies_give_the_scores_of_a_live_run(exchange, space, server, model, tmp_path):
    (tmp_path / "judgementbench.toml").unlink()
    job, server.script = ["--scaffold", "critique", "--scaffold", "plain-x4"], fickle
    space.run(*job)
    live = len(server.seen)
    exchange.complete(*job, model=model)

    scores = {(row["model"], row["scaffold"]): row["by_task"] for row in space.json("leaderboard")["entries"]}
    assert all(scores[LAB, scaffold] == scores[MODEL, scaffold] for scaffold in job[1::2])
    assert len(server.seen) == 2 * live
    assert any(len(seen.turns) == 3 for seen in server.seen[live:])


def test_a_lab_is_sent_only_the_chosen_prompts_and_cannot_read_its_own_answers(exchange, space, age, tmp_path):
    space.run()
    exchange.export("--task", "t2")
    exchange.answer()

    opened = subprocess.run([age, "-d", "-i", exchange.lab.path, exchange.calls], capture_output=True, check=True)
    (call,) = json.loads(opened.stdout)["content"]
    assert (set(call), set(call["line"]["body"])) == ({"line", "reply_to"}, {"model", "messages"})
    assert "could t2 be" in call["line"]["body"]["messages"][0]["content"]
    assert Identity.load(identity_path()).public_keys[0].encode() not in opened.stdout
    (line,) = read_lines(exchange.out)
    assert set(line) == {"custom_id", "answered_by", "has_reply", "format", "version", "sealed"}
    with pytest.raises(pyrage.DecryptError):
        pyrage.decrypt(b64decode(line["sealed"]), Identity.load(exchange.lab.path).secrets)
    assert exchange.lab.opens(space) == set()
    assert exchange.lab.public[-8:] in space.json("status")["seen"][0]["host"]


def test_the_calls_open_to_no_other_key_and_a_later_member_can_import(exchange, space, tmp_path):
    exchange.export()
    ben = Person(tmp_path / "ben", ssh=True)
    with ben.at_the_keyboard():
        assert "was not sealed to the key" in jb(*exchange.command(), status=2).err
    exchange.answer()
    space.jb("key", "add", "ben", ben.public)
    with ben.at_the_keyboard():
        assert space.json("import", exchange.out)["results"]["replies"] == 3


def test_a_line_that_was_damaged_moved_or_not_sealed_is_left_out(exchange, space):
    exchange.export("--scaffold", "plain-x3", "--task", "t1")
    exchange.answer()
    first, second, third = read_lines(exchange.out)
    lines = [
        first | {"sealed": first["sealed"][:-9]},
        second | {"sealed": third["sealed"]},
        third | {"version": 2},
        answered({"custom_id": third["custom_id"], "body": {"model": "m", "messages": []}}, lambda seen: Say("7")),
        third,
    ]
    exchange.out.write_text("".join(json.dumps(line) + "\n" for line in lines))
    results = space.json("import", exchange.out)["results"]
    assert (results["replies"], [line["line"] for line in results["skipped"]]) == (1, [1, 2, 3, 4])


def test_calls_that_may_quote_one_labs_replies_go_to_no_other(exchange, space, tmp_path):
    to_another = ["calls", "export", exchange.calls, "--model", LAB, "--to", Person(tmp_path / "ben").public]
    space.jb(*to_another)
    exchange.complete("--task", "t1")
    assert "which further calls may quote" in space.jb(*to_another, status=2).err


def test_a_lab_has_the_retries_the_cap_and_the_owners_settings(exchange, space, server, tmp_path):
    space.configure(f'[models."{LAB}"]\ntemperature = 0.3\nmax_tokens = 900\nextra_body = {{ top_k = 5 }}')
    exchange.export("--scaffold", "plain-x2")
    assert "needs a price" in exchange.answer("--max-cost", 1, status=2).err
    (tmp_path / "judgementbench.toml").write_text(
        f'[run]\nbackoff = 0\n[models."{MODEL}"]\nprices = {{ input = 0, output = 5000 }}'
    )
    assert (json.loads(exchange.answer("--dry-run", "--json").out)["calls"], server.seen) == (6, [])

    server.script = lambda seen: Fail(500) if len(server.seen) <= 2 else fair(seen)
    capped = json.loads(exchange.answer("--max-cost", 6, "--json", status=3).out)
    assert (capped["missing"], capped["cost"], capped["models"][0]["faults"]) == (4, 2, 2)
    assert "6 of 6" in exchange.answer().out
    exchange.answer()
    assert len(server.seen) == 8
    assert {(seen.body["temperature"], seen.body["max_tokens"], seen.body["top_k"]) for seen in server.seen} == {
        (0.3, 900, 5)
    }
    space.jb("import", exchange.out)
    assert space.json("status")["entries"][0]["settings_sent"]["temperature"] == 0.3


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_killed_lab_repeats_only_what_was_in_flight(exchange, space, server):
    exchange.export("--scaffold", "plain-x8")
    rng, kills = random.Random(0), 4
    server.script = lambda seen: fair(seen) if len(server.seen) <= before + 4 else HANG
    for _ in range(kills):
        before = len(server.seen)
        with exchange.lab.at_the_keyboard(), Background(space, *exchange.command("--concurrency", 2)) as process:
            server.wait_for(before + rng.randint(3, 6))
            process.send_signal(signal.SIGKILL)
        with exchange.out.open("a") as file:
            file.write('{"custom_id": "jb-cut sh')
    server.script = fair
    exchange.answer()
    assert len(server.seen) <= 24 + 2 * kills
    results = space.json("import", exchange.out)["results"]
    assert (results["replies"], results["unchanged"], results["skipped"]) == (24, 0, [])


def test_replies_that_the_disk_refused_are_written_once_it_has_room(exchange, server):
    exchange.export()
    with exchange.lab.at_the_keyboard():
        prepared = judgementbench.prepare_calls_answer(exchange.calls, MODEL, exchange.out)
    writes = iter([None])

    def sync(descriptor):
        if next(writes, "full"):
            os.ftruncate(descriptor, 30)
            raise OSError(28, "No space left on device")

    with patch("os.fsync", sync), pytest.raises(judgementbench.WriteError, match="unsealed replies"):
        prepared.run()
    assert (prepared.run().missing, len(server.seen), len(read_lines(exchange.out))) == (0, 3, 3)


def test_a_re_ask_that_the_model_rejects_is_not_exported_for_ever(exchange, space, server):
    server.script = lambda seen: Fail(400) if len(seen.turns) > 1 else Say("Hmm.")
    exchange.complete("--task", "t1")
    assert [cell["state"] for cell in space.json("status", "--task", "t1")["unfinished"]] == ["failed"]


def test_the_answers_go_into_no_other_file_and_mix_no_two_models(exchange, space, server):
    exchange.export()
    exchange.answer()
    before = exchange.out.read_bytes()
    assert "another model" in exchange.answer(model=OTHER, status=2).err
    exchange.out, answers = exchange.calls, exchange.out
    assert "Choose another --out" in exchange.answer(status=2).err
    exchange.calls = answers
    assert "not from `jb calls export`" in exchange.answer(status=2).err
    assert (answers.read_bytes(), len(server.seen)) == (before, 3)


def test_a_labs_model_is_a_draft_with_no_suite_and_has_a_scorecard_of_its_own(exchange, space, tmp_path, no_images):
    def published(*options):
        space.jb("publish", tmp_path / "site", *options, "--yes")
        return {
            row["model"]
            for row in json.loads((tmp_path / "site" / "leaderboard.json").read_text())["views"][0]["entries"]
        }

    space.run("--model", OTHER)
    run_by_files(space)
    exchange.complete()
    space.jb("release", "create", "one")
    assert [row["model"] for row in space.json("leaderboard")["entries"] if row["draft"]] == [LAB]
    offered = space.jb("publish", tmp_path / "site", status=2).err
    assert (OFFLINE in offered, LAB in offered) == (True, False)
    assert published("--model", LAB, "--model", MODEL) == {LAB, MODEL}

    space.jb("calls", "export", exchange.calls, "--model", OFFLINE, "--to", exchange.lab.public, "--repeats", 2)
    assert OFFLINE not in space.jb("publish", tmp_path / "site", status=2).err
    space.configure(f'[suite]\nmodels = ["{LAB}", "{MODEL}"]')
    assert published() == {LAB, MODEL}


def test_a_labs_model_stays_a_draft_if_the_records_of_its_exports_are_lost(exchange, space):
    exchange.complete()
    shutil.rmtree(space.root / "runs" / "exports")
    assert [row["draft"] for row in space.json("leaderboard")["entries"]] == [True]


def test_a_damaged_record_of_an_export_stops_whatever_depends_on_whose_model_it_is(exchange, space, tmp_path):
    exchange.complete()
    to_the_lab = list((space.root / "runs" / "exports").iterdir())
    space.jb("calls", "export", tmp_path / "own.jsonl", "--model", LAB, "--scaffold", "engineered")
    for record in to_the_lab:
        record.write_bytes(b"damaged")
    assert "is damaged" in space.jb("leaderboard", status=1).err
    assert "is damaged" in space.jb("check", status=1).out
    space.jb("task", "list")


@given(
    text=st.text(st.characters(codec="utf-8", exclude_characters="<"), min_size=1),
    stop=st.sampled_from([Stop.FINISHED, Stop.CUT_OFF, Stop.REFUSED, Stop.OVERFLOW]),
    reasoning=st.sampled_from(["", "First, the second."]),
    tail=st.sampled_from([(), (Token("x"), Token("1", {"1": -0.5, "2": -1.0}))]),
)
def test_a_reply_comes_back_from_its_line_unchanged(text, stop, reasoning, tail):
    reply = Reply(text, stop, Usage(90, 20, 30, 5, 10), "m", reasoning, {"temperature": 1}, tail, "flex")
    for result in (reply, replace(reply, usage=None, served_model=None)):
        assert result_in(json.loads(json.dumps(result_line("id", result)))) == result


@pytest.mark.parametrize(
    "result",
    [
        Reply("", Stop.FLAGGED),
        Reply("", Stop.OVERFLOW),
        Reply("", Stop.REFUSED),
        Fault(Cause.REJECTED, 400, setting="logprobs"),
    ],
)
def test_so_does_a_prompt_that_was_turned_away(result):
    assert result_in(result_line("id", result)) == result


def test_a_real_model_under_ollama_answers_an_export_and_is_ranked(empty, ollama, tmp_path):
    empty.fill(tasks=1, items=4)
    calls, results = tmp_path / "calls.jsonl", tmp_path / "results.jsonl"
    empty.configure('[models."offline/smol"]\ntemperature = 0\nmax_tokens = 60')
    while empty.json("calls", "export", calls, "--model", "offline/smol")["calls"]:
        jb("calls", "answer", calls, "--model", ollama, "--out", results, "--concurrency", 1)
        empty.jb("import", results)
    (entry,) = empty.json("leaderboard")["entries"]
    assert (entry["model"], entry["answered_elsewhere"], entry["tasks"]) == ("offline/smol", True, 1)
    assert entry["tokens_per_task"] > 100
