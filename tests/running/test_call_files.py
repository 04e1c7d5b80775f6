import json
import os
import re

import pytest

from tests.support.cluster import OFFLINE, answered, export, import_, run_by_files, write_lines
from tests.support.server import Fail, fair, fickle
from tests.support.space import MODEL, read_csv
from tests.support.wire import Say


def counts(result):
    found = json.loads(result.out)["results"]
    return found["replies"], found["faults"], found["unchanged"], [line["line"] for line in found["skipped"]]


def cells(space):
    (entry,) = space.json("status")["entries"]
    return {state: count for state, count in entry["cells"].items() if count}


def test_an_exported_request_is_what_a_compatible_server_is_sent_live(space, server):
    settings = "temperature = 0.3\nmax_tokens = 900\nextra_body = { top_k = 5 }\n"
    space.configure(f'[models."{MODEL}"]\n{settings}[models."offline/judge"]\n{settings}')
    job, server.script = ["--scaffold", "plain-x4", "--scaffold", "pairwise", "--task", "t1"], fickle
    space.run(*job)
    calls = run_by_files(space, *job, script=fickle, model="offline/judge")

    assert {tuple(call) for call in calls} == {("custom_id", "method", "url", "body")}
    assert {(call["method"], call["url"]) for call in calls} == {("POST", "/v1/chat/completions")}
    live = [{name: value for name, value in seen.body.items() if "stream" not in name} for seen in server.seen]
    assert any("response_format" in body for body in live)
    assert sorted(json.dumps(call["body"], sort_keys=True) for call in calls) == sorted(
        json.dumps(body, sort_keys=True) for body in live
    )


def test_a_setting_that_the_file_has_no_place_for_is_refused(space, tmp_path):
    space.configure(f'[models."{OFFLINE}"]\ntop_k = 5')
    path = tmp_path / "calls.jsonl"
    assert "would not be sent top_k" in space.jb("calls", "export", path, "--model", OFFLINE, status=2).err
    assert not path.exists()


def test_the_file_names_no_task_item_or_generator_and_its_export_is_announced_and_recorded(empty, tmp_path):
    empty.load("tasks.csv", "task,prompt", [("zanzibar", "How could things be made to go better?")])
    empty.load(
        "items.csv", "task,item,text,generator", [("zanzibar", f"quokka{n}", f"Idea {n}.", "yeti") for n in "123"]
    )
    path = tmp_path / "calls.jsonl"
    assert "is plain text" in empty.jb("calls", "export", path, "--model", OFFLINE).err

    assert "Idea 2." in path.read_text()
    assert not any(word in path.read_text() for word in ("zanzibar", "quokka", "yeti"))
    assert os.name != "posix" or path.stat().st_mode & 0o077 == 0
    (seen,) = empty.json("status")["seen"]
    assert (seen["provider"], seen["host"], seen["task"]) == ("offline", "a plain-text export", "zanzibar")


def test_results_come_in_any_order_in_part_or_twice(space):
    calls = export(space, "--scaffold", "plain-x2")
    results = [answered(call) for call in calls]
    assert cells(space) == {"pending": 3}
    assert counts(import_(space, results[:2:-1])) == (3, 0, 0, [])
    assert cells(space) == {"done": 1, "pending": 2}
    assert export(space, "--scaffold", "plain-x2") == calls[:3]

    assert counts(import_(space, results + results)) == (3, 0, 9, [])
    before = space.snapshot()
    assert counts(import_(space, results)) == (0, 0, 6, [])
    assert export(space, "--scaffold", "plain-x2") == []
    assert (space.snapshot(), cells(space), len(space.attempts())) == (before, {"done": 3}, 6)


def test_unknown_and_damaged_lines_are_named_without_their_text_and_the_rest_are_kept(space):
    first, second, third = (answered(call) for call in export(space))
    hollow = second | {"response": {"status_code": 200, "body": {"choices": "SECRET"}}}
    strangers = [first | {"custom_id": name} for name in ("SECRET", "jb-0123456789ab-0-0", first["custom_id"] + "7")]
    path = write_lines(space.inbox / "results.jsonl", [["SECRET"], first, *strangers, hollow, third])
    path.write_text(path.read_text() + json.dumps(second)[:-40] + "SECRET")

    result = space.jb("import", path, "--json")
    assert counts(result) == (2, 0, 0, [1, 3, 4, 5, 6, 8])
    assert "lines 3, 4 and 5: left out, as its custom_id is from no export" in result.err
    assert "SECRET" not in result.text
    assert "nothing was changed" in import_(space, strangers, status=2).err


def test_a_second_reply_to_a_request_is_named_and_the_first_stands(space):
    (call,) = export(space, "--task", "t1")
    import_(space, [answered(call)])
    again = import_(space, [answered(call), answered(call, lambda seen: Say("Another."))])
    assert (counts(again), len(space.attempts())) == ((0, 0, 1, [2]), 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_results_saved_on_windows_are_read_alike(space, encoding):
    lines = [json.dumps(answered(call)) for call in export(space)]
    (space.inbox / "out.txt").write_bytes("\r\n\r\n".join(lines).encode(encoding))
    assert counts(space.jb("import", space.inbox / "out.txt", "--json")) == (3, 0, 0, [])


def test_a_result_needs_no_more_than_its_text(space):
    bare = [
        {"custom_id": line["custom_id"], "response": {"body": {"choices": [{"message": choice["message"]}]}}}
        for line in map(answered, export(space))
        for choice in line["response"]["body"]["choices"]
    ]
    import_(space, bare)
    assert cells(space) == {"done": 3}


def test_a_status_that_became_text_is_still_read(space):
    results = [answered(call) for call in export(space)]
    for line in results:
        line["response"]["status_code"] = "200"
    assert counts(import_(space, results)) == (3, 0, 0, [])


@pytest.mark.parametrize(
    "odd", ["\ud800", float("nan"), 10**400, 10**30, [1], {"a": None}], ids=lambda odd: ascii(odd)[:9]
)
def test_an_odd_value_beside_a_reply_costs_no_reply(space, odd):
    first, second, third = results = [answered(call) for call in export(space)]
    first["settings"], second["settings"] = odd, {"seed": odd}
    third["response"]["body"]["usage"]["prompt_tokens"] = odd
    assert counts(import_(space, results)) == (3, 0, 0, [])
    assert cells(space) == {"done": 3}


def test_a_folder_may_hold_the_calls_their_results_and_tables(space):
    write_lines(space.inbox / "results.jsonl", [answered(call) for call in export(space)])
    imported = space.json("import", space.inbox)
    assert (imported["results"]["replies"], imported["tables"]["items"]["unchanged"]) == (3, 18)
    assert "not their results" in space.jb("import", space.inbox / "calls.jsonl", status=2).err


def test_a_failed_request_is_exported_again_but_a_prompt_that_is_too_long_is_not(space):
    calls = export(space)
    errors = [Fail(500), Fail(400, "This model's maximum context length is 8 tokens.")]
    results = [answered(call, lambda seen, error=error: error) for call, error in zip(calls, errors, strict=False)]
    assert counts(import_(space, [*results, answered(calls[2])])) == (1, 2, 0, [])
    assert [cell["cause"] for cell in space.json("status")["unfinished"]] == [
        "server error (HTTP 500)",
        "context overflow",
    ]
    assert [call["body"] for call in export(space)] == [calls[0]["body"]]
    assert len(export(space, "--retry-failed")) == 2
    assert cells(space) == {"done": 1, "pending": 2}

    # The first file was simply run again.
    assert counts(import_(space, [answered(calls[0])])) == (1, 0, 0, [])
    assert export(space) == []


def test_a_reply_takes_the_place_of_an_overflow_when_the_file_is_run_again(space):
    calls = export(space)
    too_long = [answered(call, lambda seen: Fail(400, "The maximum context length is 8.")) for call in calls]
    assert "3 requests failed: context overflow" in space.jb("import", write_lines(space.inbox / "r", too_long)).err
    after = space.json("calls", "export", space.inbox / "next.jsonl", "--model", OFFLINE)
    assert (after["calls"], after["failed_cells"]) == (0, 3)
    assert counts(import_(space, [answered(call) for call in calls] + too_long)) == (3, 0, 3, [])
    assert cells(space) == {"done": 3}


def test_an_import_counts_the_replies_that_need_a_re_ask(space):
    first, *others = export(space)
    result = import_(space, [answered(first, lambda seen: Say("Hmm.")), *map(answered, others)])
    assert json.loads(result.out)["results"]["unusable"] == len(export(space)) == 1


def test_a_rejected_request_is_exported_again_only_when_that_is_asked(space):
    import_(space, [answered(call, lambda seen: Fail(400, "Blocked.")) for call in export(space)])
    result = space.jb("calls", "export", space.inbox / "calls.jsonl", "--model", OFFLINE, "--json")
    assert (json.loads(result.out)["calls"], "rejected before: 3 calls" in result.err) == (0, True)
    assert len(export(space, "--retry-failed")) == len(export(space)) == 3


def test_an_option_that_the_server_refuses_is_left_out_of_the_next_export(space):
    def dislikes_schemas(seen):
        if "response_format" in seen.body:
            return Fail(400, "response_format is not supported")
        return fair(seen) if len(seen.turns) > 1 else Say("Hmm.")

    calls = run_by_files(space, "--task", "t1", script=dislikes_schemas)
    assert ["response_format" in call["body"] for call in calls] == [False, True, False]
    assert space.json("status", "--task", "t1")["unfinished"] == []


def test_the_warnings_of_a_live_run_are_given_once_too(empty):
    def without_logprobs(call):
        line = answered(call)
        line["response"]["body"]["choices"][0]["logprobs"] = None
        return line

    space = empty.fill(tasks=1, items=3)
    first, second, *others = export(space, "--scaffold", "pairwise")
    import_(space, [answered(second, lambda seen: Fail(400))])
    warnings = import_(space, [without_logprobs(call) for call in (first, *others)]).err
    assert warnings.count("gave none") == 1
    again = space.jb("calls", "export", space.inbox / "calls.jsonl", "--model", OFFLINE, "--scaffold", "pairwise")
    assert "refused a request with log-probabilities" in again.err


def test_a_reply_is_kept_though_its_scaffold_was_edited_meanwhile(space):
    calls, scaffold = export(space), space.root / "scaffolds" / "plain.toml"
    original = scaffold.read_text()
    space.reword_scaffold()
    import_(space, [answered(call) for call in calls])
    assert (cells(space), space.json("status")["entries"][0]["unusable_replies"]) == ({"stale": 3}, {})
    scaffold.write_text(original)
    assert cells(space) == {"done": 3}


def test_a_cosmetic_edit_does_not_have_a_pending_call_asked_again(space):
    calls = export(space)
    items = space.inbox / "items.csv"
    items.write_text(items.read_text().replace("Idea number 1", "Idea no. 1"))
    space.jb("import", items, "--keep-replies")
    assert (export(space), cells(space)) == (calls, {"pending": 3})


def test_only_an_allowed_offline_model_is_exported_and_it_is_never_called(space, tmp_path):
    path = tmp_path / "calls.jsonl"
    assert f"offline/{MODEL}" in space.jb("calls", "export", path, "--model", MODEL, status=2).err
    assert "jb calls export" in space.jb("run", "--model", OFFLINE, status=2).err
    space.configure('allowed_providers = ["anthropic"]')
    assert "allowed_providers" in space.jb("calls", "export", path, "--model", OFFLINE, status=2).err
    assert (path.exists(), space.json("status")["seen"]) == (False, [])


@pytest.mark.parametrize("form", ["alone", "each with its call", "after the calls"])
def test_results_are_known_as_such_and_no_export_replaces_them(space, form):
    calls = export(space)
    lines = [(call if form == "each with its call" else {}) | answered(call) for call in calls]
    results = write_lines(space.inbox / "results.jsonl", calls + lines if form == "after the calls" else lines)
    before = results.read_bytes()
    assert "Choose another name" in space.jb("calls", "export", results, "--model", OFFLINE, status=2).err
    assert results.read_bytes() == before
    assert counts(space.jb("import", results, "--json"))[0] == 3


def test_no_plain_export_is_named_as_if_it_were_sealed(space, tmp_path):
    assert "Add --to" in space.jb("calls", "export", tmp_path / "calls.age", "--model", OFFLINE, status=2).err
    assert not (tmp_path / "calls.age").exists()


def test_an_export_that_cannot_be_written_is_not_recorded(space, tmp_path):
    before = space.snapshot()
    assert "Cannot write" in space.jb("calls", "export", tmp_path / "no" / "calls", "--model", OFFLINE, status=1).err
    assert space.snapshot() == before


def test_a_key_without_holdout_access_imports_the_rest(space, ada):
    space.jb("task", "edit", "t3", "--move-to", "holdout")
    space.jb("key", "add", "ada", ada.public, "--access", "tasks")
    results = [answered(call) for call in export(space, "--split", "all")]
    with ada.at_the_keyboard():
        assert counts(import_(space, results)) == (2, 0, 0, [3])
    assert counts(import_(space, results)) == (1, 0, 2, [])


def test_a_release_holds_a_pending_cell_as_missing(space):
    first, *_ = calls = export(space)
    import_(space, [answered(first)])
    space.jb("release", "create", "one")
    import_(space, [answered(call) for call in calls])
    (entry,) = space.json("leaderboard", "--release", "one")["entries"]
    assert entry["gaps"] == dict.fromkeys(["t2", "t3"], "missing: not run yet")


def test_replies_from_elsewhere_are_marked_in_private_and_in_public(space, server, tmp_path, no_images):
    cluster = f'[models.cluster]\nid = "{OFFLINE}"\nlabel = "Our cluster at 8 bits"'
    space.configure(f'{cluster}\n[blends.duo]\nmembers = ["cluster@plain", "{MODEL}@plain"]')
    space.run()
    run_by_files(space, model="cluster")
    space.publish(tmp_path / "site", "--model", "blend/duo")

    expected = {MODEL: False, "cluster": True, "blend/duo": True}
    (view, *_) = json.loads((tmp_path / "site" / "leaderboard.json").read_text())["views"]
    for entries in (space.json("leaderboard")["entries"], view["entries"]):
        assert {entry["model"]: entry["answered_elsewhere"] for entry in entries} == expected
    rows = read_csv(tmp_path / "site" / "leaderboard.csv")
    assert {row["model"]: row["answered_elsewhere"].lower() == "true" for row in rows} == expected
    page = (tmp_path / "site" / "index.html").read_text()
    assert not re.search(r"answered[ a-z]*(…|\\u2026)|(…|\\u2026)[ a-z]*\) with", page)
    for text in (space.jb("leaderboard").out, space.jb("compare", "cluster", MODEL).err, page):
        assert "name is only claimed" in " ".join(text.split())


def test_publishing_an_entry_that_awaits_results_is_warned_of(space, tmp_path, no_images):
    _, *others = results = [answered(call) for call in export(space)]
    import_(space, others)
    assert f"no score on some tasks: {OFFLINE}@plain" in space.publish(tmp_path / "site").err
    import_(space, results)
    assert "no score on some tasks" not in space.publish(tmp_path / "site", "--yes").err
