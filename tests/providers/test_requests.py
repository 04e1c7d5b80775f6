"""What is sent, and where: nothing is dropped, degraded or redirected in silence."""

import json
import os

import pytest

from tests.support.server import HANG, Fail, fair
from tests.support.space import MODEL
from tests.support.wire import CHAT, CLAUDE, GEMINI, OPENROUTER, RESPONSES, Say, drops_unnoticed

TOGETHER = "together/someone/new-model"


@pytest.fixture
def one(empty):
    return empty.fill(tasks=1, items=2)


def test_a_stream_that_is_still_arriving_outlasts_the_timeout(one, server, clock):
    one.configure(run="timeout = 100")
    server.script = lambda seen: fair(seen, pause=30)
    assert one.run(model=CLAUDE)["cells"]["done"] == len(server.seen) == 1


@pytest.mark.parametrize("action", [HANG, Say("Late.", pause=300)], ids=["no response", "a stalled stream"])
def test_a_silent_request_is_retried_once_with_advice_and_an_estimated_cost(one, server, clock, action):
    one.configure(run="timeout = 100")
    server.script = lambda seen: action
    assert "raise timeout" in one.jb("run", "--model", CLAUDE, status=3).err
    (entry,) = one.json("status")["entries"]
    assert len(server.seen) == entry["estimated_requests"] == entry["faults"]["time-out"] == 2
    assert entry["cost"] == entry["estimated_cost"] > 0


@pytest.mark.parametrize(("model", "options"), [("openai/gpt-5.6", {"mode": "explicit"}), (RESPONSES, None)])
def test_cache_writes_are_turned_off_where_they_cost_extra(one, server, model, options):
    one.run(model=model)
    assert server.seen[0].body.get("prompt_cache_options") == options


def test_a_users_own_cache_options_are_sent_instead(one, server):
    one.configure('[models."openai/gpt-5.6"]\nextra_body = { prompt_cache_options = { mode = "implicit" } }')
    assert "not sent" not in one.jb("run", "--model", "openai/gpt-5.6").err
    assert server.seen[0].body["prompt_cache_options"] == {"mode": "implicit"}


def test_openrouter_is_kept_from_hosts_that_train_and_allowing_them_makes_nothing_stale(space, server):
    settings = f'[models."{OPENROUTER}"]\nextra_body = {{ provider = {{ sort = "price" }} }}'
    space.configure(settings)
    space.run("--task", "t1", model=OPENROUTER)
    space.configure(f'{settings}\ndata_collection = "allow"')
    space.run(model=OPENROUTER)
    assert [seen.body["provider"] for seen in server.seen] == [
        {"sort": "price", "data_collection": policy, "require_parameters": True}
        for policy in ("deny", "allow", "allow")
    ]
    assert "cache_control" not in json.dumps(server.seen[0].body)


def test_a_passing_rejection_does_not_turn_log_probabilities_off(one, server):
    server.script = lambda seen: Fail(400) if len(server.seen) == 1 else fair(seen)
    one.run("--scaffold", "pointwise", "--concurrency", 1)
    assert all(seen.body.get("logprobs") for seen in server.seen)


def test_a_task_that_is_always_rejected_does_not_turn_them_off_for_the_others(space, server):
    server.script = lambda seen: Fail(400) if "t1" in seen.turns[0] else fair(seen)
    space.run("--scaffold", "pointwise", "--concurrency", 1, status=3)
    assert {seen.body.get("logprobs") for seen in server.seen if "t1" not in seen.turns[0]} == {True}


@pytest.mark.parametrize("message", ["logprobs is not supported", "Bad request"])
def test_log_probabilities_that_are_refused_are_dropped_with_one_warning(one, server, message):
    server.script = lambda seen: Fail(400, message) if seen.body.get("logprobs") else fair(seen)
    warnings = one.jb("run", "--model", MODEL, "--scaffold", "pointwise", "--concurrency", 1).err
    assert warnings.count("refused a request with log-probabilities") == 1
    assert not server.seen[-2].body.get("logprobs")


def test_log_probabilities_that_never_come_are_warned_of(one, server):
    assert one.jb("run", "--model", MODEL, "--scaffold", "pointwise").err.count("gave none") == 1


def test_a_schema_that_is_refused_is_dropped_with_a_warning(one, server):
    def script(seen):
        if "response_format" in seen.body:
            return Fail(400)
        return fair(seen) if seen.turns[1:] else Say("Hm.")

    server.script = script
    assert "refused a request with a response schema" in one.jb("run", "--model", MODEL).err


def test_a_low_default_for_max_tokens_is_raised(one, server):
    one.run(model=TOGETHER)
    assert server.seen[0].body["max_tokens"] == 32_768


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, "`max_new_tokens` must be <= 4096"),
        Fail(400, "Please reduce the length of the messages or completion.", code="context_length_exceeded"),
    ],
)
def test_a_model_that_refuses_the_raised_default_runs_with_a_warning(one, server, refusal):
    server.script = lambda seen: refusal if seen.body["max_tokens"] > 4096 else fair(seen)
    assert "set max_tokens" in one.jb("run", "--model", TOGETHER).err


@pytest.mark.parametrize(
    ("model", "setting", "dropped"),
    [
        (CLAUDE, "temperature = 0.3\nreasoning_tokens = 2000", "temperature"),
        (RESPONSES, 'temperature = 0.3\nreasoning_effort = "high"', "temperature"),
        (RESPONSES, "extra_body = { mystery = 1 }", None),
        (GEMINI, "temperature = 0.3\nextra_body = { mystery = 1 }", "extra_body.mystery"),
        (MODEL, "top_k = 20\ntemperature = 0.3", "top_k"),
        (MODEL, "temperature = 0.3\nextra_body = { top_k = 20 }", None),
        (CHAT, "temperature = 0.3\nseed = 1", None),
    ],
)
def test_a_setting_that_would_not_be_sent_is_refused_at_no_cost(one, server, model, setting, dropped):
    one.configure(f'[models."{model}"]\n{setting}')
    # A refusal leaves nothing that would let the next run through.
    for _ in range(2):
        said = one.jb("run", "--model", model, status=2 if dropped else 0).err
        assert f"would not be sent {dropped}, so" in said if dropped else "not sent" not in said
    assert len(server.seen) == (0 if dropped else 1)


def test_a_model_with_replies_under_a_setting_that_is_not_sent_goes_on_and_keeps_them(one, server):
    one.configure(f'[models."{MODEL}"]\ntop_k = 20')
    with drops_unnoticed():
        one.run()
    assert "is not sent top_k, which" in one.jb("run", "--model", MODEL, "--repeats", 2).err
    assert len(server.seen) == 2


def test_a_schema_for_a_hundred_items_is_within_openais_limit(empty, server):
    server.script = lambda seen: fair(seen) if seen.turns[1:] else Say("No idea.")
    empty.fill(tasks=1, items=100).run()
    scores = server.seen[1].body["response_format"]["json_schema"]["schema"]["properties"]["scores"]["properties"]
    assert len(scores) == 100
    assert sum(len(score.get("enum", ())) for score in scores.values()) <= 1000


@pytest.mark.parametrize(
    ("model", "variable"),
    [(CHAT, "OPENAI_BASE_URL"), (CLAUDE, "ANTHROPIC_BASE_URL"), (GEMINI, "GOOGLE_GEMINI_BASE_URL")],
)
def test_an_address_from_a_dot_env_file_is_named_with_its_source(one, server, tmp_path, model, variable):
    host = server.url.removeprefix("http://")
    address = os.environ.pop(variable.replace("_GEMINI", ""))
    (one.root / ".env").write_text(f"{variable}={address}\n")
    warnings = one.jb("run", "--model", model).err
    assert f"go to {host}, as set by {variable} in {one.root / '.env'}" in warnings


def test_a_password_in_an_address_is_not_shown(one, server):
    os.environ["LOOP_BASE_URL"] = f"{server.url}/v1".replace("//", "//me:hunter2@")
    warnings = one.jb("run", "--model", MODEL).err
    assert "go to 127.0.0.1" in warnings
    assert "hunter2" not in warnings


@pytest.mark.parametrize("model", [CHAT, RESPONSES, CLAUDE, GEMINI, MODEL])
def test_an_odd_name_for_the_model_that_answered_costs_no_reply_and_is_shown_as_text(space, server, model):
    space.run("--task", "t1", model=model)
    server.script = lambda seen: fair(seen, model="odd\ud83d\x1b[2J")
    output = space.jb("run", "--model", model, status=3).text + space.jb("status").text
    assert "[2J" in output
    assert "\x1b" not in output
    assert len(server.seen) == 3


def test_a_prompt_that_fits_under_no_limit_is_an_overflow(one, server):
    server.script = lambda seen: Fail(400, "Too long.", code="context_length_exceeded")
    assert one.run(model=TOGETHER, status=3)["unfinished"][0]["cause"] == "context overflow"
