import os

import pytest

from tests.support.server import HANG, Fail, fair
from tests.support.space import MODEL, OTHER
from tests.support.wire import Say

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


def test_an_unknown_price_is_unknown_until_it_is_given(space, server):
    assert space.run("--dry-run")["cost"] is None
    assert space.run()["cost"] is space.json("status")["entries"][0]["cost"] is None
    assert "Spent: unknown" in space.jb("status").out
    space.configure(PRICED)
    assert space.json("status")["entries"][0]["cost"] == pytest.approx(3 * PER_CALL)


@pytest.mark.parametrize("tokens_out", [200, 4000], ids=["cheaper than assumed", "far dearer"])
def test_max_cost_is_not_passed_at_any_concurrency_and_the_rest_can_follow(empty, server, tokens_out):
    empty.fill(tasks=30).configure(PRICED)
    server.script, server.latency = lambda seen: fair(seen, tokens_out=tokens_out), lambda seen: 0.02
    result = empty.run("--max-cost", 0.5, "--concurrency", 32, status=3)
    assert 0.4 < result["cost"] <= 0.5
    assert "--max-cost" in result["models"][0]["stopped"]
    assert len(empty.json("status")["seen"]) == len(server.seen)
    empty.run()
    assert len(server.seen) == 30


def test_the_ledger_counts_what_the_server_saw(space, server):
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
    assert entry["cells"] == {"done": 1, "missing": 2, "failed": 0, "stale": 0}


def test_compare_warns_when_only_one_side_reasoned(space, server):
    server.script = lambda seen: fair(seen, reasoning_tokens=150 if seen.model == "judge" else 0)
    space.run("--model", OTHER, "--model", "control/length")
    (warning,) = space.json("compare", OTHER, MODEL)["warnings"]
    assert warning.startswith(f"{MODEL}@plain reasoned")
    assert space.json("compare", MODEL, "control/length")["warnings"] == []


def test_requests_that_time_out_count_against_the_cap(space, server):
    space.configure(PRICED, run="backoff = 0.001\ntimeout = 0.3")
    server.script = lambda seen: HANG
    assert "--max-cost" in space.run("--max-cost", 0.1, status=3)["models"][0]["stopped"]
    assert len(server.seen) <= 2
    assert "may have billed" in space.jb("status").out


def test_with_no_cap_the_first_request_does_not_go_alone(space, server):
    space.configure(PRICED)
    server.latency = lambda seen: 0.5
    space.run()
    assert max(seen.in_flight for seen in server.seen) == 3
