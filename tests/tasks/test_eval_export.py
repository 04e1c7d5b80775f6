import os
import subprocess
import sys
from dataclasses import replace

import pyrage
from inspect_ai.log import list_eval_logs, read_eval_log, read_eval_log_sample, read_eval_log_sample_summaries

from judgementbench.core.records import Usage
from judgementbench.store.journal import Journal
from judgementbench.store.journal_records import Attempt
from tests.support.server import Fail, fair
from tests.support.space import MODEL, OTHER
from tests.support.wire import Say


def export(space, *options):
    """Each log, by its entry."""
    said = space.json("export", "logs", "--format", "eval", "--overwrite", *options)
    logs = {name: read_eval_log(f"logs/{name}") for name in said["samples"]}
    assert {name: len(log.samples) for name, log in logs.items()} == said["samples"]
    return {log.eval.metadata["entry"]: log for log in logs.values()}


def samples(space, *options):
    return export(space, *options)[f"{MODEL}@plain"].samples


def asked(sample):
    return [message.text for message in sample.messages[:-1]]


def test_each_entry_gets_a_log_of_exactly_what_was_sent_and_answered(space, server):
    space.run("--model", OTHER, "--model", "control/length", "--scaffold", "plain", "--scaffold", "plain-x2")
    logs = export(space)
    assert set(logs) == {f"{model}@{scaffold}" for model in (MODEL, OTHER) for scaffold in ("plain", "plain-x2")}
    log = logs[f"{MODEL}@plain-x2"]
    assert (log.eval.model, log.eval.task, log.stats.model_usage[MODEL].output_tokens) == (MODEL, "plain-x2", 1200)
    assert sorted((asked(each), each.output.completion) for each in log.samples) == sorted(
        (seen.turns, fair(seen).text) for seen in server.seen if seen.model == "judge"
    )
    last = log.samples[-1]
    assert [last.metadata[name] for name in ("task", "repeat", "pass", "step", "counted")] == ["t3", 1, 2, "", True]
    places = [last.input.index(f"Idea number {item[1:]} ") for item in last.metadata["shown"]]
    assert (len(places), places) == (6, sorted(places))


def test_the_viewers_readers_find_every_log_and_every_sample_whatever_the_tasks_id(empty, server):
    empty.load("all.csv", "task,prompt,item,text", [("a/b: é?", "Why?", item, f"Idea {item}") for item in "xyz"])
    empty.run("--model", OTHER, "--repeats", 2)
    export(empty)
    first, second = list_eval_logs("logs")
    assert first.task_id != second.task_id
    summaries = read_eval_log_sample_summaries(first)
    found = [read_eval_log_sample(first, each.id, each.epoch) for each in summaries]
    assert [(each.metadata["task"], each.epoch) for each in found] == [("a/b: é?", 1), ("a/b: é?", 2)]


def test_re_asks_are_further_samples_with_the_turns_that_were_sent(space, server):
    script = iter([lambda _: Say("Hm", stop="length"), lambda _: Fail(500), lambda _: Say("No idea."), fair])
    server.script = lambda seen: next(script)(seen)
    space.run("--task", "t1")
    found = samples(space)
    assert [asked(each) for each in found] == [server.seen[index].turns for index in (0, 2, 3)]
    assert [each.output.stop_reason for each in found] == ["max_tokens", "stop", "stop"]
    assert [(each.metadata["ask"], each.metadata["counted"]) for each in found] == [(1, False), (2, False), (3, True)]
    assert found[1].metadata["problem"] == asked(found[2])[-1]


def test_failed_asks_that_were_retried_are_all_kept(space, server):
    server.script = lambda seen: Say(f"Thought {len(server.seen)}.")
    space.run("--task", "t1", status=3)
    space.run("--task", "t1", "--retry-failed", status=3)
    assert [asked(each) for each in samples(space)] == [seen.turns for seen in server.seen]


def test_an_unfinished_cell_shows_the_replies_it_has_and_the_fault_that_stopped_it(space, server):
    space.configure(run="retries = 0")
    server.script = lambda seen: fair(seen) if len(server.seen) == 1 else Fail(500)
    space.run("--task", "t1", "--scaffold", "plain-x2", "--concurrency", 1, status=3)
    found = export(space)[f"{MODEL}@plain-x2"].samples
    assert {each.error and each.error.message for each in found} == {None, "server error (HTTP 500)"}


def test_reasoning_and_cached_tokens_are_kept(space, server, monkeypatch):
    add, usage = Journal.add, Usage(input=100, cached=40, output=30, reasoning=20)

    def add_with_reasoning(journal, record):
        is_attempt = isinstance(record, Attempt)
        add(
            journal,
            replace(record, reply=replace(record.reply, reasoning="So.", usage=usage)) if is_attempt else record,
        )

    monkeypatch.setattr(Journal, "add", add_with_reasoning)
    space.run("--task", "t1")
    (sample,) = samples(space)
    assert sample.messages[-1].content[0].reasoning == "So."
    used = sample.output.usage
    assert (used.input_tokens, used.input_tokens_cache_read, used.reasoning_tokens) == (60, 40, 20)


def test_only_the_selected_tasks_and_no_stale_cells_are_written(space, server):
    space.run()
    space.load("tasks.csv", "task,prompt,split", [("t3", "How could t3 be made to go better?", "holdout")])
    for options, tasks in {(): ["t1", "t2"], ("--task", "t2"): ["t2"], ("--split", "holdout"): ["t3"]}.items():
        assert [each.metadata["task"] for each in samples(space, *options)] == tasks
    space.configure(f'[models."{MODEL}"]\ntemperature = 0.5')
    assert "jb status" in space.jb("export", "none", "--format", "eval", status=2).err
    assert not (space.root.parent / "none").exists()


def test_a_runner_without_gold_access_can_export(space, server, tmp_path):
    space.run()
    secret = pyrage.x25519.Identity.generate()
    space.jb("key", "add", "runner", secret.to_public())
    (tmp_path / "runner.txt").write_text(str(secret))
    os.environ["JB_IDENTITY"] = str(tmp_path / "runner.txt")
    assert len(samples(space)) == 3


def test_a_log_is_replaced_only_on_request_and_check_finds_one_in_the_workspace(space, server):
    space.run()
    command = ["export", space.root / "logs", "--format", "eval"]
    space.jb(*command)
    before = space.snapshot()
    assert "--overwrite" in space.jb(*command, "--task", "t1", status=2).err
    assert space.snapshot() == before
    assert ".eval holds text of" in space.jb("check", status=1).out


def test_logs_are_private_and_announced_and_nothing_is_written_elsewhere(space, server, tmp_path):
    space.run()
    (home := tmp_path / "home").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    environment |= dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP"], str(home))
    before = space.snapshot()
    with space.spawn("export", "logs", "--format", "eval", env=environment) as process:
        assert "plain text" in process.communicate(timeout=120)[0]
    (log,) = (tmp_path / "logs").iterdir()
    assert os.name == "nt" or log.stat().st_mode & 0o777 == 0o600
    assert [path for path in home.rglob("*") if path.is_file()] == []
    assert space.snapshot() == before


def test_an_export_of_tables_does_not_load_inspect_ai(space):
    command = [sys.executable, "-X", "importtime", "-m", "judgementbench", "-C", str(space.root), "export", "tables"]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "pandas" in trace
    assert "inspect_ai" not in trace
