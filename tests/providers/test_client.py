"""The real OpenAI, Anthropic and Gemini clients, against a server that speaks each one's wire format."""

import json
import os

import pytest

from judgementbench.core.config import ModelConfig
from judgementbench.core.records import Model, Usage
from judgementbench.providers.client import ProviderClient
from tests.support.server import DROP, GARBAGE, HANG, Fail, fair
from tests.support.space import MODEL
from tests.support.wire import CHAT, CLAUDE, GEMINI, RESPONSES, Say, drops_unnoticed

every_wire = pytest.mark.parametrize("model", [CHAT, RESPONSES, CLAUDE, GEMINI, MODEL])


@pytest.fixture
def one(empty):
    return empty.fill(tasks=1)


@every_wire
def test_a_run_scores_through_each_client(space, server, model):
    space.run(model=model)
    assert len(server.seen) == 3
    assert space.json("leaderboard")["entries"][0]["score"] == pytest.approx(1)
    assert {attempt.reply.usage for attempt in space.attempts()} == {Usage(input=1000, output=200)}
    for seen in server.seen:
        assert not {"temperature", "cache_control"} & set(json.dumps(seen.body).split('"'))


@pytest.mark.parametrize("model", [CHAT, RESPONSES])
def test_openai_is_told_not_to_store_the_request(one, server, model):
    one.configure(f'[models."{model}"]\nextra_body = {{ user = "us" }}')
    one.run(model=model)
    assert server.seen[0].body["store"] is False


@every_wire
def test_a_re_ask_names_the_problem_and_enforces_a_schema(one, server, model):
    server.script = lambda seen: Say('{"scores": {"1": 3}}') if len(seen.turns) == 1 else fair(seen)
    one.run(model=model)
    first, second = server.seen
    assert second.turns[:2] == [first.turns[0], '{"scores": {"1": 3}}']
    assert "ids: 2, 3, 4, 5, 6" in second.turns[2]
    assert ['"required"' in json.dumps(seen.body) for seen in server.seen] == [False, True]


@every_wire
@pytest.mark.parametrize(("stop", "cause"), [("length", "cut off"), ("refusal", "refused")])
def test_a_cut_off_or_refused_reply_yields_nothing_whatever_it_holds(one, server, model, stop, cause):
    server.script = lambda seen: fair(seen, stop=stop)
    assert one.run(model=model, status=3)["unfinished"][0]["cause"] == cause
    assert one.json("status")["entries"][0]["unusable_replies"] == {cause: 3}


@pytest.mark.parametrize(
    ("model", "failure"),
    [
        (CHAT, Fail(400, "This model's maximum context length is 128000 tokens.", code="context_length_exceeded")),
        (RESPONSES, Fail(400, "Your input exceeds the context window of this model.", code="context_length_exceeded")),
        (CLAUDE, Fail(400, "prompt is too long: 250000 tokens > 200000 maximum")),
        (GEMINI, Fail(400, "The input token count exceeds the maximum number of tokens allowed.")),
        (MODEL, Fail(400, "The prompt is longer than the maximum model length of 4096.")),
        (MODEL, Fail(413)),
    ],
)
def test_a_prompt_that_does_not_fit_is_asked_once_and_counted_apart(one, server, model, failure):
    server.script = lambda seen: failure
    assert one.run(model=model, status=3)["unfinished"][0]["cause"] == "context overflow"
    assert len(server.seen) == 1


@every_wire
@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (Fail(429), "rate limit"),
        (Fail(500), "server error"),
        (DROP, "connection failed"),
        (GARBAGE, "garbled response"),
        (HANG, "time-out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_the_runner_retries(one, server, clock, model, action, cause):
    one.configure(run="retries = 1\ntimeout = 100")
    server.script = lambda seen: action
    one.run(model=model, status=3)
    assert one.json("status")["entries"][0]["faults"] == {cause: 2}
    assert len(server.seen) == 2


@pytest.mark.parametrize(
    ("model", "failure"),
    [
        *((model, Fail(429, headers={"Retry-After": "90.5"})) for model in (CHAT, CLAUDE, GEMINI)),
        (CLAUDE, Fail(529, "Overloaded", {"Retry-After": "90.5"})),
        (GEMINI, Fail(429, "You exceeded your current quota. GenerateRequestsPerMinute 'retryDelay': '90.5s'")),
    ],
)
def test_a_requested_wait_is_honoured(one, server, clock, model, failure):
    server.script = lambda seen: failure if len(server.seen) == 1 else fair(seen)
    one.run(model=model)
    assert server.seen[1].time - server.seen[0].time >= 90.5


@pytest.mark.parametrize(
    ("model", "failure", "cause"),
    [
        (CHAT, Fail(401, "Incorrect API key provided"), "key refused"),
        (CLAUDE, Fail(401, "invalid x-api-key"), "key refused"),
        (GEMINI, Fail(400, "API key not valid. Please pass a valid API key."), "key refused"),
        (
            RESPONSES,
            Fail(400, "The requested model does not exist.", code="model_not_found"),
            "unknown or retired model",
        ),
        (CLAUDE, Fail(404, "model: claude-sonnet-4-5"), "unknown or retired model"),
        (GEMINI, Fail(404, "models/x is not found"), "unknown or retired model"),
        (CHAT, Fail(429, "You exceeded your current quota, please check your plan."), "quota spent"),
        (CLAUDE, Fail(400, "Your credit balance is too low to access the API."), "quota spent"),
        (GEMINI, Fail(429, "Quota exceeded: GenerateRequestsPerDayPerProjectPerModel"), "quota spent"),
        (
            CHAT,
            Fail(400, "Unsupported value: 'temperature' does not support 0.2"),
            "request rejected (HTTP 400, temperature)",
        ),
        (CHAT, Fail(429, headers={"Retry-After": "7200"}), "a wait of 7200 s"),
    ],
)
def test_a_lasting_fault_stops_the_model_at_once_with_its_cause(space, server, model, failure, cause):
    server.script = lambda seen: failure
    assert cause in space.run("--concurrency", 1, model=model, status=3)["models"][0]["stopped"]
    assert len(server.seen) == 1


def test_an_echoed_item_is_not_taken_for_the_providers_own_words(one, server, clock):
    one.load_items("edit.csv", [("t1", "i1", "Ten per day, or the credit balance falls.")])
    server.script = lambda seen: Fail(429, f"Slow down: {seen.turns[0]}") if len(server.seen) == 1 else fair(seen)
    assert one.run()["models"][0]["stopped"] is None


def test_a_compatible_server_is_held_to_the_scale(one, server):
    server.script = lambda seen: fair(seen) if server.seen[1:] else Say("No idea.")
    one.run()
    scores = server.seen[1].body["response_format"]["json_schema"]["schema"]["properties"]["scores"]
    assert scores["properties"]["1"]["enum"] == list(range(11))


def test_the_settings_really_sent_are_recorded(one, server):
    one.configure(f'[models."{RESPONSES}"]\nreasoning_effort = "high"\ntemperature = 0.5\nmax_tokens = 900')
    with drops_unnoticed():
        one.run(model=RESPONSES)
    assert one.json("status")["entries"][0]["settings_sent"] == {
        "reasoning": {"effort": "high"},
        "max_output_tokens": 900,
    }


def test_one_model_at_two_efforts_is_two_rows_with_known_names_dates_and_prices(space, server):
    space.configure("\n".join(f'[models.{e}]\nid = "{RESPONSES}"\nreasoning_effort = "{e}"' for e in ("low", "high")))
    assert space.run("--model", "low", model="high")["cost"] == pytest.approx(6 * (1000 * 1.25 + 200 * 10) / 1e6)
    rows = space.json("leaderboard")["entries"]
    assert {(row["label"], row["family"], row["released"]) for row in rows} == {
        (f"GPT-5 ({effort})", "gpt", "2025-08-07") for effort in ("low", "high")
    }


def test_a_model_is_never_given_the_name_or_date_of_one_that_it_only_resembles(server):
    known = {
        "openai-api/loop/gpt-4o": "GPT-4o",
        "anthropic/claude-sonnet-4-5": "Claude Sonnet 4.5",
        "google/gemini-2.5-pro": "Gemini 2.5 Pro",
    }
    for model in [*known, "openai-api/loop/mini", "openai-api/loop/beta", "openai/gpt-5-ours"]:
        client = ProviderClient(Model(model), ModelConfig(), timeout=1)
        assert (client.details.label, bool(client.details.released)) == (known.get(model), model in known)


@pytest.mark.parametrize("model", ["openai/gpt-99", "anthropic/claude-unheard-of-9", "google/gemini-99"])
def test_a_model_that_nobody_knows_yet_runs_at_an_unknown_price(one, server, model):
    result = one.run(model=model)
    assert (result["cells"]["done"], result["cost"]) == (1, None)


def test_a_key_may_come_from_a_dot_env_file_and_is_never_stored_or_printed(one, server):
    del os.environ["LOOP_API_KEY"]
    assert "LOOP_API_KEY" in one.jb("run", "--model", MODEL, status=2).err
    (one.root / ".env").write_text("LOOP_API_KEY=sk-FROMFILE\n")
    server.script = lambda seen: Fail(401, "Incorrect API key provided: sk-FROMFILE")
    output = one.jb("run", "--model", MODEL, status=3).text + one.jb("status", "--json").text
    assert server.seen[0].headers["Authorization"] == "Bearer sk-FROMFILE"
    assert "FROMFILE" not in output + repr(one.attempts())


def test_half_a_surrogate_pair_does_not_cost_the_reply(one, server):
    server.script = lambda seen: Say("\ud83d " + fair(seen).text)
    assert one.run()["cells"]["done"] == 1


def test_a_real_model_under_ollama_gives_a_score(empty, ollama):
    empty.configure(f'[models."{ollama}"]\ntemperature = 0\nmax_tokens = 60')
    empty.fill(tasks=1, items=4).run(model=ollama)
    assert -1 <= empty.json("leaderboard")["entries"][0]["score"] <= 1
    assert empty.json("status")["entries"][0]["output_tokens"] > 0
