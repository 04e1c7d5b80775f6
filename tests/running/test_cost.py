import os
from itertools import product

import pytest

from tests.support.server import CUT_SHORT, DROP, GARBAGE, HANG, Fail, fair
from tests.support.space import MODEL, OTHER, Space, dollar_a_call, jb
from tests.support.wire import CLAUDE, GEMINI, RESPONSES, Say

PRICED = f'[models."{MODEL}"]\nprices = {{ input = 10, output = 50 }}'
PER_CALL = (1000 * 10 + 200 * 50) / 1e6


def test_a_dry_run_needs_no_key_and_sends_and_stores_nothing(space, server):
    del os.environ["ANTHROPIC_API_KEY"]
    before = space.snapshot()
    plan = space.run("--dry-run", "--scaffold", "plain", "--scaffold", "plain-x4", model="anthropic/claude-sonnet-4-5")
    assert [entry["calls"] for entry in plan["entries"]] == [3, 9]
    assert plan["cost"] == pytest.approx((plan["input_tokens"] * 3 + plan["output_tokens"] * 15) / 1e6)
    assert (server.seen, space.snapshot()) == ([], before)


def test_a_dry_run_counts_only_what_is_missing_and_learns_from_what_is_not(space, server):
    space.configure(PRICED)
    assert "assumed" in space.jb("run", "--model", MODEL, "--dry-run").out
    space.run("--task", "t1")
    for selection in ([], ["--task", "t2", "--task", "t3"]):
        plan = space.run("--dry-run", *selection)
        assert (plan["calls"], plan["entries"][0]["measured"]) == (2, True)
        assert plan["cost"] == pytest.approx(2 * PER_CALL, rel=0.02)


def test_a_simulated_judges_prices_are_counted_and_called_invented_and_need_no_consent(tmp_path, monkeypatch):
    jb("simulate", "trial", "--tasks", 3, "--judge", "dear")
    space = Space(tmp_path / "trial")
    space.configure('[models."sim/dear"]\nprices = { input = 10, output = 50 }')
    monkeypatch.setattr("judgementbench.cli.terminal.has_terminal", lambda: True)
    monkeypatch.setattr("click.confirm", lambda *arguments, **options: pytest.fail("It asked before a free run."))
    assert space.run("--dry-run", model="sim/dear")["cost"] > 0
    assert "prices are invented" in space.jb("run", "--model", "sim/dear").err
    assert "prices are invented" in space.jb("status").out


def test_an_unknown_price_is_unknown_until_it_is_given(space, server):
    assert space.run("--dry-run")["cost"] is None
    assert space.run()["cost"] is space.json("status")["entries"][0]["cost"] is None
    assert "Spent: unknown" in space.jb("status").out
    space.configure(PRICED)
    assert space.json("status")["entries"][0]["cost"] == pytest.approx(3 * PER_CALL)


def test_the_ledger_counts_what_the_server_saw(space, server, clock):
    space.configure(PRICED)
    script = iter([Fail(500), Say("Hm."), Fail(429), Fail(429)])
    server.script = lambda seen: next(script, None) or fair(seen, reasoning_tokens=150)
    space.run("--task", "t1")
    (entry,) = space.json("status")["entries"]
    assert len(server.seen) == entry["requests"] == 5
    assert (entry["re_asks"], entry["retries"]) == (1, 3)
    assert (entry["input_tokens"], entry["output_tokens"], entry["reasoning_tokens"]) == (2000, 400, 150)
    assert entry["cost"] == pytest.approx(2 * PER_CALL)
    assert (entry["faults"], entry["unusable_replies"]) == ({"server error": 1, "rate limit": 2}, {"unreadable": 1})
    assert entry["cells"] == {"done": 1, "missing": 2, "pending": 0, "failed": 0, "stale": 0}


def test_compare_warns_when_only_one_side_reasoned(space, server):
    server.script = lambda seen: fair(seen, reasoning_tokens=150 if seen.model == "judge" else 0)
    space.run("--model", OTHER, "--model", "control/length")
    (warning,) = space.json("compare", OTHER, MODEL)["warnings"]
    assert warning.startswith(f"{MODEL}@plain reasoned")
    assert space.json("compare", MODEL, "control/length")["warnings"] == []


def with_usage(usage):
    return lambda body: body | {"usage": usage}


def counts(tokens_in, tokens_out, **more):
    return with_usage({"prompt_tokens": tokens_in, "completion_tokens": tokens_out, **more})


ODD_USAGE = {
    "absent": lambda body: {key: value for key, value in body.items() if key != "usage"},
    "null": with_usage(None),
    "empty": with_usage({}),
    "text": with_usage("n/a"),
    "zero": counts(0, 0, total_tokens=0),
    "minus one": counts(-1, -1, total_tokens=-1),
    "one": counts(1, 0, total_tokens=1),
    "null counts": counts(None, None, total_tokens=None),
    "no output": counts(200, 0, total_tokens=200),
}


@pytest.mark.parametrize(
    ("model", "count"), [*product([RESPONSES, CLAUDE, GEMINI], [0, -1]), (RESPONSES, None), (GEMINI, None)]
)
def test_odd_usage_from_any_provider_costs_no_reply_and_is_estimated(empty, server, model, count):
    def edit(value):
        if isinstance(value, dict):
            odd = {key: count for key, part in value.items() if "token" in key.lower() and isinstance(part, int)}
            return {key: edit(part) for key, part in value.items()} | odd
        return list(map(edit, value)) if isinstance(value, list) else value

    server.script = lambda seen: fair(seen, edit=edit)
    result = empty.fill(tasks=1).run(model=model)
    assert result["cost"] == result["estimated_cost"] > 0
    assert len(server.seen) == 1


def test_a_request_that_was_turned_away_costs_nothing(space, server):
    space.configure(PRICED, run="retries = 0")
    script = iter([Fail(429), Fail(500), Fail(413)])
    server.script = lambda seen: next(script)
    assert space.run(status=3)["cost"] == 0


@pytest.mark.parametrize(
    ("usage", "tokens_out"),
    [
        (counts(1000, 200, total_tokens=2000, completion_tokens_details={"reasoning_tokens": 800}), 1000),
        (counts(1000, 200, total_tokens=1300, completion_tokens_details={"reasoning_tokens": 100}), 300),
        (counts(1000, 200, total_tokens=2000), 1000),
        (counts(1000, 200, total_tokens=1200, completion_tokens_details={"reasoning_tokens": 100}), 200),
    ],
)
def test_reasoning_is_billed_once_whether_it_is_counted_apart_or_not(space, server, usage, tokens_out):
    space.configure(PRICED)
    server.script = lambda seen: fair(seen, edit=usage)
    assert space.run("--task", "t1")["cost"] == pytest.approx((1000 * 10 + tokens_out * 50) / 1e6)


def test_a_cache_write_costs_a_quarter_more(space, server):
    def edit(body):
        body["usage"]["input_tokens_details"]["cache_write_tokens"] = 800
        return body

    space.configure('[models."openai/gpt-5.6"]\nprices = { input = 10, output = 50 }')
    server.script = lambda seen: fair(seen, edit=edit)
    assert space.run("--task", "t1", model="openai/gpt-5.6")["cost"] == pytest.approx(PER_CALL + 800 * 2.5 / 1e6)


@pytest.mark.parametrize(("served", "factor"), [("flex", 0.5), ("priority", 2), ("default", 1)])
def test_a_request_is_priced_by_the_tier_that_served_it(space, server, served, factor):
    standard = space.run("--dry-run", model=RESPONSES)["cost"]
    space.configure(f'[models."{RESPONSES}"]\nextra_body = {{ service_tier = "flex" }}')
    assert space.run("--dry-run", model=RESPONSES)["cost"] == pytest.approx(standard / 2)
    server.script = lambda seen: fair(seen, edit=lambda body: body | {"service_tier": served})
    assert space.run(model=RESPONSES)["cost"] == pytest.approx(factor * 3 * (1000 * 1.25 + 200 * 10) / 1e6)


def test_an_estimate_is_never_published_as_what_an_entry_costs(space, server):
    space.configure(PRICED)
    server.script = lambda seen: fair(seen, edit=with_usage(None)) if "t2" in seen.turns[0] else fair(seen)
    space.run()
    (row,) = space.json("leaderboard")["entries"]
    assert row["cost_per_task"] is row["tokens_per_task"] is None


def test_a_ranking_with_no_usage_does_not_claim_to_be_free(empty, server, tmp_path):
    empty.configure(PRICED)
    (path := tmp_path / "ideas.txt").write_text("It is worth 2\nIt is worth 8\n")
    server.script = lambda seen: fair(seen, edit=with_usage(None))
    assert "tokens unknown, cost unknown" in empty.jb("rank", path, "--prompt", "Which?", "--model", MODEL).out


def test_a_total_that_comes_alone_is_priced_as_output(space, server):
    space.configure(PRICED)
    server.script = lambda seen: fair(seen, edit=with_usage({"total_tokens": 20_000}))
    assert space.run("--task", "t1")["estimated_cost"] == pytest.approx(20_000 * 50 / 1e6, rel=0.01)


def test_the_ledgers_estimate_learns_from_the_runs_own_replies(space, server):
    space.configure(PRICED)
    server.script = lambda seen: fair(seen, edit=with_usage(None)) if server.seen[1:] else fair(seen, tokens_out=5000)
    assert space.run("--concurrency", 1)["cost"] == pytest.approx(3 * (1000 * 10 + 5000 * 50) / 1e6)


@pytest.mark.parametrize("trouble", [*ODD_USAGE, CUT_SHORT, DROP, GARBAGE, HANG])
def test_a_cap_that_pays_for_six_holds_whatever_usage_is_reported(empty, server, clock, trouble):
    empty.fill(tasks=20).configure(dollar_a_call(MODEL), run="backoff = 0\ntimeout = 100")
    server.script = lambda seen: fair(seen, edit=ODD_USAGE[trouble]) if trouble in ODD_USAGE else trouble
    result = empty.run("--max-cost", 6.5, status=3)
    assert len(server.seen) == result["models"][0]["estimated_requests"] == 6
    assert result["cells"]["done"] == (6 if trouble in ODD_USAGE else 0)
    assert result["cost"] == empty.json("status")["entries"][0]["estimated_cost"] == 6
    assert "Spent: about $6" in empty.jb("status").out


def test_an_empty_reply_that_was_cut_off_is_not_free_of_output(empty, server):
    empty.fill(tasks=20).configure(dollar_a_call(MODEL))
    server.script = lambda seen: Say("", stop="length", tokens_in=200, tokens_out=0)
    empty.run("--max-cost", 6.5, status=3)
    assert len(server.seen) == 6


def test_an_estimate_assumes_no_reply_longer_than_max_tokens(space):
    space.configure(f'[models."{MODEL}"]\nmax_tokens = 100')
    assert space.run("--dry-run")["output_tokens"] == 3 * 100
