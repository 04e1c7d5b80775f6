import json
import os
import shutil
import signal
from unittest.mock import patch

import pytest

from judgementbench.running.connection import model_lock
from tests.support import batch_services
from tests.support.background import Background
from tests.support.cluster import OFFLINE, run_by_files
from tests.support.server import DROP, Fail, fair, fickle
from tests.support.space import MODEL, Space
from tests.support.wire import CHAT, CLAUDE, GEMINI, RESPONSES, Say

NEVER = 10**9
PROVIDERS = [CHAT, CLAUDE, GEMINI]
each_provider = pytest.mark.parametrize("model", PROVIDERS)
DOLLAR_A_REPLY = f'[models."{CHAT}"]\nprices = {{ input = 0, output = 10000 }}'
"""In a batch. An estimate from no earlier reply is $4.50."""
LIMITED = f"{DOLLAR_A_REPLY}\nmax_tokens = 1000\n"


def batched(space, *options, model=CHAT, status=3):
    return space.run("--batch", *options, model=model, status=status)


def causes(result):
    return sorted((cell["state"], cell["cause"]) for cell in result["unfinished"])


def faults(space):
    return space.json("status")["entries"][0]["faults"]


def scores(space):
    return {row["scaffold"]: (row["by_task"], row["cost_per_task"]) for row in space.json("leaderboard")["entries"]}


def bodies(seen):
    without_streaming = ({name: part for name, part in each.body.items() if "stream" not in name} for each in seen)
    # Gemini's batches take a schema in another form.
    return sorted(
        json.dumps(json.loads(json.dumps(body), object_hook=without_geminis_schema), sort_keys=True)
        for body in without_streaming
    )


def without_geminis_schema(part):
    return {name: value for name, value in part.items() if name not in ("responseSchema", "responseJsonSchema")}


def copy_of(space, name):
    return Space(shutil.copytree(space.root, space.root.with_name(name)))


@pytest.mark.parametrize("model", [*PROVIDERS, RESPONSES])
def test_a_batched_run_a_run_by_files_and_a_live_run_give_the_same_scores(empty, services, model):
    space, services.script = empty.fill(tasks=1, items=4), fickle
    space.configure(f'[models."{model}"]\nreasoning_effort = "low"' if model != CHAT else "")
    job = ["--scaffold", "plain-x4", "--scaffold", "critique", "--scaffold", "tournament"]
    live, by_files = copy_of(space, "live"), copy_of(space, "by-files")
    paid_live = live.run(*job, model=model)["cost"]
    asked_live, services.seen = services.seen, []
    run_by_files(by_files, *job, script=fickle)
    paid = batched(space, "--wait", *job, model=model, status=0)["cost"]

    assert bodies(services.seen) == bodies(asked_live)
    assert any(len(seen.turns) == 3 for seen in services.seen)
    assert scores(space) == scores(live)
    assert {name: found[0] for name, found in scores(by_files).items()} == {
        name: found[0] for name, found in scores(live).items()
    }
    assert len(scores(live)) == 3
    assert paid == pytest.approx(paid_live / 2)
    assert sum(entry["cost"] for entry in space.json("status")["entries"]) == pytest.approx(paid_live / 2)
    assert (services.left_behind, space.json("batch", "list")) == ([], {"batches": []})
    assert space.run(*job, "--dry-run", model=model)["calls"] == 0


@each_provider
def test_a_run_submits_then_collects_and_no_run_asks_what_is_pending(space, services, model):
    services.polls_needed = NEVER
    first = space.jb("run", "--model", model, "--batch", status=3)
    (job,) = services.submitted
    (listed,) = space.json("batch", "list")["batches"]
    assert ("deleted at the provider" in first.err, listed["scaffolds"]) == (True, ["plain"])
    assert (listed["state"], listed["requests"], listed["provider_id"].endswith(job.id)) == ("running", 3, True)
    assert causes(space.json("status")) == [("pending", f"in batch {listed['id']}")] * 3
    assert len(space.json("status")["seen"]) == 3

    assert batched(space, model=model)["cells"]["pending"] == 3
    assert space.run("--scaffold", "plain-x2", model=model, status=3)["cells"]["pending"] == 3
    assert (len(services.seen), len(services.submitted)) == (3, 1)
    services.end(job)
    assert space.json("batch", "list")["batches"][0]["state"] == "ended"
    assert space.run("--scaffold", "plain-x2", model=model)["models"][0]["replies"] == 3
    assert (len(services.seen), services.left_behind) == (6, [])


@each_provider
def test_a_submission_whose_answer_is_lost_is_found_again(space, services, model):
    services.polls_needed = NEVER
    provider = model.partition("/")[0]
    stranger = services.add(provider, None, {name: {"model": "m"} for name in "abc"}, endpoint="/v1/chat/completions")
    services.end(stranger, "expired", run=0)
    before = services.left_behind
    services.after = lambda operation: DROP if operation == "create" else None
    assert batched(space, model=model)["cells"]["pending"] == 3
    assert batched(space, model=model)["cells"]["pending"] == 3

    services.end(services.submitted[1])
    batched(space, model=model, status=0)
    assert (len(services.submitted), services.left_behind) == (2, before)


@each_provider
def test_a_submission_that_never_arrived_is_made_again_and_leaves_nothing(space, services, model):
    services.before = lambda operation: Fail(500) if operation == "create" else None
    assert causes(batched(space, model=model)) == [("missing", "batch not submitted")] * 3
    assert (services.left_behind, space.json("status")["entries"][0]["cost"]) == ([], 0)
    refusals = iter([Fail(503), Fail(429)])
    services.before = lambda operation: next(refusals, None) if operation == "create" else None
    batched(space, "--wait", model=model, status=0)
    assert len(services.submitted) == 1


@each_provider
def test_a_batch_that_is_listed_late_is_not_submitted_again(space, services, model):
    services.after = lambda operation: Fail(504) if operation == "create" and not services.jobs.clear() else None
    with batch_services.listing_delay(10):
        batched(space, model=model)
        assert "does not list it by" in space.jb("run", "--model", model, "--batch", status=3).err
        (job,) = services.submitted
        services.jobs[job.id] = job
        batched(space, model=model, status=0)
    assert (len(services.seen), services.left_behind) == (3, [])


def test_a_wait_goes_on_to_the_next_round_when_a_lost_submission_has_already_ended(space, services):
    services.after = lambda operation: DROP if operation == "create" else None
    batched(space, "--scaffold", "critique", "--wait", status=0)
    assert len(services.submitted) == 2


def test_a_batch_that_was_made_much_later_is_not_taken_for_a_lost_one(space, services):
    services.polls_needed = NEVER
    services.before = lambda operation: Fail(500) if operation in ("create", "list") else None
    batched(space, model=CLAUDE)
    services.before = lambda operation: None
    services.add("anthropic", None, {name: {"model": "m"} for name in "abc"}).created += 20 * 24 * 3600
    batched(space, model=CLAUDE)
    assert len(services.submitted) == 2


def test_only_the_same_account_can_tell_that_a_batch_never_arrived(space, services):
    services.before = lambda operation: Fail(500) if operation in ("create", "list") else None
    assert batched(space)["cells"]["pending"] == 3
    services.before = lambda operation: None
    with patch.dict(os.environ, OPENAI_API_KEY="sk-another"):
        assert "another API key" in space.jb("run", "--model", CHAT, "--batch", "--wait", status=3).err
    assert services.submitted == []
    batched(space, "--wait", status=0)


@each_provider
def test_an_expired_batch_keeps_what_it_gives_and_the_rest_is_submitted_again(space, services, model):
    batched(space, model=model)
    services.end(services.submitted[0], "expired", run=2)
    kept = 0 if model == GEMINI else 2
    result = batched(space, model=model)
    assert (result["cells"]["done"], len(services.submitted[1].requests)) == (kept, 3 - kept)
    assert (faults(space), result["estimated_cost"]) == ({"batch expired": 3 - kept}, 0)
    batched(space, model=model, status=0)
    assert services.left_behind == []


@each_provider
def test_errors_on_single_requests_come_to_what_they_do_live(empty, services, model):
    space = empty.fill(tasks=4)
    too_long = {CHAT: "maximum context length", CLAUDE: "prompt is too long", GEMINI: "maximum number of tokens"}[model]

    def script(seen):
        is_first = sum(other.turns == seen.turns for other in services.seen) == 1
        errors = {"t1": Fail(400, too_long), "t2": Fail(400, "No."), "t3": Fail(500) if is_first else None}
        return errors.get(seen.turns[0].partition("How could ")[2][:2]) or fair(seen)

    services.script, live = script, copy_of(space, "live")
    expected = live.run(model=model, status=3)
    services.seen.clear()
    result = batched(space, "--wait", model=model)
    assert (
        causes(result)
        == causes(expected)
        == [("failed", "context overflow"), ("missing", "request rejected (HTTP 400)")]
    )
    assert (faults(space), result["cost"]) == (faults(live), pytest.approx(expected["cost"] / 2))


def test_an_option_that_is_refused_is_left_out_of_the_next_batch(empty, services):
    services.script = lambda seen: Fail(400, "logprobs is not supported") if seen.body.get("logprobs") else fair(seen)
    result = empty.fill(tasks=1, items=3).jb("run", "--model", CHAT, "--scaffold", "pairwise", "--batch", "--wait")
    assert (len(services.submitted), result.err.count("refused a request with log-probabilities")) == (2, 1)


def test_a_batch_that_fails_as_a_whole_stops_its_model_and_settles_no_re_ask(space, services):
    services.script = lambda seen: fair(seen) if len(seen.turns) > 1 else Say("Hmm.")
    batched(space)
    batched(space)
    services.end(services.submitted[1], "failed", run=0, failure="invalid_url")
    result = batched(space)
    assert (causes(result), len(services.submitted)) == ([("missing", "batch failed")] * 3, 2)
    assert "without --batch" in result["models"][0]["stopped"]
    batched(space, "--wait", status=0)


def test_a_wrong_key_stops_at_once_and_costs_nothing(space, services):
    services.before = lambda operation: Fail(401) if operation == "create" else None
    result = batched(space, "--wait", model=CLAUDE)
    assert ("key refused" in result["models"][0]["stopped"], result["cost"], faults(space)) == (
        True,
        0,
        {"key refused": 3},
    )


@pytest.mark.parametrize(("limit", "sizes"), [({"max_requests": 4}, [4, 4, 1]), ({"max_bytes": 2200}, [2, 2, 2, 2, 1])])
def test_batches_are_split_at_the_providers_limits(space, services, limit, sizes):
    with patch.multiple("judgementbench.providers.batches.anthropic.AnthropicBatches", **limit):
        batched(space, "--scaffold", "plain-x3", model=CLAUDE)
    assert [len(job.requests) for job in services.submitted] == sizes
    batched(space, "--scaffold", "plain-x3", model=CLAUDE, status=0)


def test_a_full_queue_is_given_less_at_a_time(space, services, monkeypatch):
    def limit_the_queue(operation):
        if operation == "create" and sum(len(job.requests) for job in services.jobs.values() if not job.has_ended) > 4:
            services.end(services.submitted[-1], "failed", run=0, failure="token_limit_exceeded")

    monkeypatch.setattr("judgementbench.running.batch_queue.LEAST_QUEUE", 0)
    services.after = limit_the_queue
    batched(space, "--scaffold", "plain-x4", "--wait", status=0)
    assert ([job.state for job in services.submitted].count("failed"), len(services.seen)) == (2, 12)


def test_a_passing_rate_limit_is_not_taken_for_a_full_queue(space, services, monkeypatch):
    monkeypatch.setattr("judgementbench.running.batch_queue.LEAST_QUEUE", 0)
    refusals = iter([Fail(429, headers={"retry-after": "1"})])
    services.before = lambda operation: next(refusals, None) if operation == "create" else None
    batched(space)
    assert batched(space)["cells"]["pending"] == 3


def test_the_estimate_and_the_cap_are_at_batch_prices_and_the_cap_counts_what_is_pending(space, services):
    space.configure(LIMITED)
    services.polls_needed = NEVER
    assert (space.run("--dry-run", model=CHAT)["cost"], batched(space, "--dry-run", status=0)["cost"]) == (27, 13.5)
    assert "set aside" in space.jb("run", "--model", CHAT, "--batch", "--max-cost", 10, status=3).err
    result = batched(space, "--max-cost", 10)
    assert (result["cells"]["pending"], result["cells"]["missing"], len(services.submitted)) == (2, 1, 1)
    dry = space.jb("run", "--model", CHAT, "--batch", "--dry-run", "--json")
    assert (json.loads(dry.out)["calls"], "not in this estimate: 2 requests" in dry.err) == (1, True)


def test_the_cap_counts_the_pending_batch_of_a_model_with_no_call_left(space, services):
    space.configure(LIMITED + LIMITED.replace(CHAT, CLAUDE))
    services.polls_needed = NEVER
    batched(space)
    batched(space, "--model", CLAUDE, "--max-cost", 20)
    assert [batch["estimate"] for batch in space.json("batch", "list")["batches"]] == [13.5, 4.5]


@pytest.mark.parametrize("comes_in_parts", [False, True])
def test_while_waiting_the_cap_counts_what_replies_really_cost(space, services, comes_in_parts):
    def cut_the_first_download(operation):
        if operation == "results" and comes_in_parts:
            file, content = services.files[services.submitted[0].files["output"]]
            services.files[file["id"]] = file, content[:-50]
            services.before = lambda operation: None
            services.after = lambda operation: restore(file, content)

    def restore(file, content):
        services.files[file["id"]], services.after = (file, content), lambda operation: None

    space.configure(LIMITED)
    services.before = cut_the_first_download
    services.script = lambda seen: Say("Hmm.", tokens_out=1000)
    result = batched(space, "--wait", "--max-cost", 26)
    assert (result["cost"], len(services.seen)) == (25, 5)


def test_while_waiting_batches_that_cost_less_than_their_estimates_make_room_under_the_cap(space, services):
    space.configure(LIMITED + LIMITED.replace(CHAT, CLAUDE))
    services.script = lambda seen: fair(seen, tokens_out=20)
    result = batched(space, "--model", CLAUDE, "--wait", "--max-cost", 6, status=0)
    assert (len(services.submitted[0].requests), result["cost"]) == (1, pytest.approx(0.6))


def test_no_batch_service_or_many_rounds_is_said_before_spending(space, services):
    assert "--batch will not call" in space.jb("run", "--model", MODEL, "--batch", "--dry-run").err
    assert "has no batch service" in space.jb("run", "--model", MODEL, "--batch", status=2).err
    assert "Add --batch" in space.jb("run", "--model", CHAT, "--wait", status=2).err
    dry = space.jb("run", "--model", CHAT, "--scaffold", "plain", "--scaffold", "tournament", "--batch", "--dry-run")
    assert "several rounds: tournament." in dry.err
    assert "Calls to make: 3," in space.jb("run", "--batch", "--model", CHAT, "--model", OFFLINE, status=3).err
    mixed = batched(space, "--wait", "--model", MODEL, "--model", OFFLINE, "--model", "control/length")
    assert (mixed["cells"]["done"], {seen.model for seen in services.seen}) == (6, {"gpt-4o"})


@each_provider
def test_cancelling_keeps_the_replies_so_far_and_submits_nothing(space, services, model):
    services.polls_needed = NEVER
    batched(space, model=model)
    (listed,) = space.json("batch", "list")["batches"]
    for _ in range(2):
        assert space.json("batch", "cancel", listed["id"])["batches"][0]["state"] == "cancelling"
    assert services.submitted[0].state == "cancelling"
    assert "is being cancelled" in space.jb("run", "--model", model, status=3).err
    services.end(services.submitted[0], "cancelled", run=1)
    assert space.json("batch", "cancel", listed["provider_id"])["batches"][0]["state"] == "closed"
    assert causes(space.json("status")) == [("missing", "batch cancelled")] * 2
    assert (len(services.submitted), services.left_behind) == (1, [])
    assert "no batch" in space.jb("batch", "cancel", "other", status=2).err


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_waiting_run_ends_on_an_interrupt_or_when_its_batch_is_cancelled(space, services):
    services.polls_needed = NEVER
    command = ["run", "--model", CHAT, "--batch", "--wait"]
    with Background(space, *command) as process:
        process.wait_for("is running")
        process.send_signal(signal.SIGINT)
        assert (process.wait(), b"stays pending" in process.output) == (3, True)
    services.after = lambda operation: operation == "cancel" and services.end(services.submitted[0], "cancelled", run=0)
    with Background(space, *command, "--scaffold", "plain-x2", "--task", "t1") as process:
        process.wait_for("Submitted")
        space.jb("batch", "cancel", services.submitted[0].id)
        services.polls_needed = 1
        assert (process.wait(), len(services.submitted)) == (3, 2)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_waiting_run_can_be_stopped_while_another_holds_its_model(space, services):
    services.polls_needed, workspace = NEVER, space.vault.workspace
    with Background(space, "run", "--model", CHAT, "--batch", "--wait") as process:
        process.wait_for("is running")
        with model_lock(workspace, workspace.config.model(CHAT)):
            process.wait_for("Another run")
            process.send_signal(signal.SIGTERM)
            assert process.wait() == 3


def test_a_waiting_run_submits_no_further_round_after_a_cancel_that_came_too_late(space, services):
    services.polls_needed = NEVER
    services.after = lambda operation: operation == "cancel" and services.end(services.submitted[0], "cancelled")
    with Background(space, "run", "--model", CHAT, "--scaffold", "critique", "--batch", "--wait") as process:
        process.wait_for("Submitted")
        space.jb("batch", "cancel", services.submitted[0].id)
        assert (process.wait(), len(services.submitted)) == (3, 1)


def test_results_that_came_in_part_are_not_deleted(space, services):
    batched(space)
    services.end(job := services.submitted[0])
    file, whole = services.files[job.files["output"]]
    services.files[file["id"]] = file, whole[:-50]
    assert "1 result could not be read" in space.jb("run", "--model", CHAT, "--batch", status=3).err
    services.files[file["id"]] = file, whole
    batched(space, status=0)
    assert (len(space.attempts()), services.left_behind) == (3, [])


@pytest.mark.parametrize(
    ("model", "reader"),
    [
        (CHAT, "openai_completions.chat_choices_from_openai"),
        (CLAUDE, "anthropic.model_output_from_message"),
        (GEMINI, "google.completion_choices_from_candidates"),
    ],
)
def test_results_that_the_reader_fails_on_are_kept_until_it_can_read_them(space, services, model, reader):
    batched(space, model=model)
    with patch(f"inspect_ai.model._providers.{reader}", side_effect=AttributeError):
        assert "3 results could not be read" in space.jb("run", "--model", model, "--batch", status=3).err
    batched(space, model=model, status=0)
    assert (len(services.seen), services.left_behind) == (3, [])


def test_a_cancelled_batch_whose_results_name_no_request_is_not_deleted(space, services):
    batched(space, model=GEMINI)
    services.end(job := services.submitted[0], "cancelled", run=2)
    result_of = batch_services.gemini_result
    with patch.object(batch_services, "gemini_result", lambda *which: result_of(*which) | {"metadata": None}):
        assert batched(space, model=GEMINI)["cells"]["pending"] == 3
    assert services.left_behind == [job.id]


def test_a_wait_ends_though_a_batchs_results_never_appear(space, services):
    batched(space)
    services.end(job := services.submitted[0], "expired", run=2)
    output = job.files.pop("output")
    assert batched(space, "--wait")["cells"]["pending"] == 2
    job.files["output"] = output
    batched(space, "--wait", status=0)
    assert len(services.seen) == 3


def test_a_deletion_that_fails_is_made_by_the_next_run(space, services):
    services.before = lambda operation: Fail(500) if operation == "delete" else None
    batched(space, model=CLAUDE)
    assert "not deleted" in space.jb("run", "--model", CLAUDE, "--batch").err
    assert space.json("batch", "list")["batches"][0]["state"] == "collected"
    services.before = lambda operation: None
    space.run(model=CLAUDE)
    assert services.left_behind == []


@pytest.mark.parametrize("is_record_lost", [False, True])
def test_a_batch_that_is_gone_stays_pending_until_it_is_abandoned(space, services, is_record_lost):
    batched(space, model=CLAUDE)
    name = space.json("status")["unfinished"][0]["cause"].removeprefix("in batch ")
    services.jobs.clear()
    if is_record_lost:
        shutil.rmtree(space.root / "runs" / "batches")
    else:
        assert f"jb batch cancel {name} --abandon" in space.jb("batch", "cancel", name, status=1).err
    assert batched(space, "--wait", model=CLAUDE)["cells"]["pending"] == 3

    assert "3 requests" in space.jb("batch", "cancel", name, "--abandon").err
    assert space.json("status")["entries"][0]["estimated_requests"] == 3
    batched(space, "--wait", model=CLAUDE, status=0)


@pytest.mark.parametrize(("bytes_lost", "asked_again"), [(1, 0), (50, 1)])
def test_abandoning_first_collects_what_it_can_and_then_deletes(space, services, bytes_lost, asked_again):
    batched(space)
    services.end(job := services.submitted[0])
    file, whole = services.files[job.files["output"]]
    services.files[file["id"]] = file, whole[:-bytes_lost]
    assert space.json("batch", "cancel", job.id, "--abandon")["batches"][0]["state"] == "closed"
    assert (services.left_behind, space.run("--dry-run", model=CHAT)["calls"]) == ([], asked_again)


def test_a_batch_is_collected_though_its_model_has_other_settings_by_then(space, services):
    batched(space)
    space.configure(f'[models."{CHAT}"]\ntemperature = 0.5\nretired = true')
    batched(space, model="control/length", status=0)
    space.configure()
    assert (space.run("--dry-run", model=CHAT)["calls"], services.left_behind) == (0, [])


def test_a_pending_batch_that_a_change_of_settings_makes_stale_is_named(space, services):
    services.polls_needed = NEVER
    batched(space)
    space.configure(f'[models."{CHAT}"]\ntemperature = 0.5')
    for _ in range(2):
        assert space.jb("run", "--model", CHAT, "--batch", status=3).err.count("replies will not count") == 1


def test_a_batch_is_collected_from_its_own_address_though_its_model_was_renamed(space, services):
    with batch_services.BatchServer() as gateway:
        table = f'id = "{CHAT}"\nbase_url = "{gateway.url}/v1"'
        space.configure(f"[models.first]\n{table}")
        batched(space, model="first")
        space.configure(f"[models.second]\n{table}")
        batched(space, model="second", status=0)
    assert (len(gateway.seen), gateway.left_behind) == (3, [])


def test_a_key_without_holdout_access_leaves_such_a_batch_alone(space, services, ada):
    space.jb("task", "edit", "t3", "--move-to", "holdout")
    space.jb("key", "add", "ada", ada.public, "--access", "tasks")
    batched(space, "--split", "all")
    with ada.at_the_keyboard():
        assert "holdout" in space.jb("run", "--model", CHAT, "--batch", status=3).err
        space.jb("batch", "cancel", "b2", "--abandon", status=1)
    batched(space, "--split", "all", status=0)


def test_two_people_who_collect_one_batch_count_its_replies_once(space, services):
    batched(space)
    theirs = copy_of(space, "theirs")
    services.before = lambda operation: Fail(500) if operation == "delete" else None
    batched(theirs, status=0)
    services.before = lambda operation: None
    batched(space, status=0)
    shutil.copytree(theirs.root / "runs", space.root / "runs", dirs_exist_ok=True)
    assert (space.json("status")["entries"][0]["requests"], space.json("batch", "list")["batches"]) == (3, [])
    space.jb("check")


def test_a_failed_cell_is_retried_once_for_each_time_that_is_asked(empty, services):
    space, services.script = empty.fill(tasks=1), lambda seen: Say("Hmm.")
    assert causes(batched(space, "--wait")) == [("failed", "unreadable")]
    assert batched(space, "--retry-failed")["cells"]["pending"] == 1
    assert causes(batched(space, "--retry-failed", "--wait")) == [("failed", "unreadable")]
    assert len(services.seen) == 6


def test_a_batched_run_adds_to_a_release(space, services):
    space.run(model="control/length")
    space.jb("release", "create", "one")
    space.reword_scaffold()
    batched(space, "--release", "one")
    batched(space, "--release", "one", status=0)
    assert {row["model"]: row["tasks"] for row in space.json("leaderboard", "--release", "one")["entries"]}[CHAT] == 3
