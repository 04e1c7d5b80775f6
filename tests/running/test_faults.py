import asyncio
import json
import random
import time

from judgementbench import Benchmark
from judgementbench.running.live_requests import Throttle
from tests.support.server import DROP, GARBAGE, HANG, Fail, fair
from tests.support.space import MODEL, OTHER, Space
from tests.support.wire import Say


def test_a_server_that_fails_three_requests_in_ten_gives_the_scores_of_a_clean_run(empty, server, clock, tmp_path):
    job = ["--scaffold", "plain-x4", "--model", "anthropic/claude-sonnet-4-5", "--model", "google/gemini-2.5-pro"]
    clean = Space.create(tmp_path / "clean").fill(tasks=8)
    clean.run(*job)
    rng, troubles = random.Random(0), [Fail(429), Fail(500), HANG, DROP, GARBAGE, Say("%$#")]
    server.script = lambda seen: rng.choice(troubles) if rng.random() < 0.3 else fair(seen)
    empty.fill(tasks=8).configure(run="timeout = 100")
    empty.run(*job, status=None)
    empty.run(*job, "--retry-failed")
    assert sum(entry["retries"] for entry in empty.json("status")["entries"]) > 20
    faulty, sound = (Benchmark(each.root).analyse().item_scores() for each in (empty, clean))
    assert len(sound) == 3 * 8 * 6
    assert faulty.equals(sound)


def test_concurrency_is_used_and_never_exceeded(empty, server, clock):
    server.latency = lambda seen: 60
    empty.fill(tasks=15).run("--concurrency", 5)
    assert max(seen.in_flight for seen in server.seen) == 5


def test_a_run_backs_off_to_what_the_server_takes_and_then_recovers(empty, server, clock):
    server.latency = lambda seen: 60
    server.script = lambda seen: Fail(429) if len(server.seen) < 60 and seen.in_flight > 3 else fair(seen)
    empty.fill(tasks=40).configure(run="backoff = 8")
    result = empty.run("--scaffold", "plain-x4", "--concurrency", 16)
    assert 0 < result["models"][0]["faults"] < 35
    assert max(seen.in_flight for seen in server.seen[-40:]) >= 12


def test_a_burst_of_rate_limits_halves_the_width_once():
    async def burst():
        throttle, sent_at = Throttle(8), time.monotonic()
        slots = [throttle.slot() for _ in range(8)]
        for slot in slots:
            await slot.__aenter__()
        for _ in range(3):
            throttle.decrease(sent_at)
        return throttle.limit

    assert asyncio.run(burst()) == 4


def test_a_slow_model_does_not_hold_up_another(space, server, clock):
    server.latency = lambda seen: 60 if seen.model == "judge" else 0
    space.run("--model", OTHER, "--concurrency", 1)
    assert [seen.model for seen in server.seen[-2:]] == ["judge", "judge"]


def test_a_dead_model_is_given_up_while_the_others_finish(empty, server):
    empty.fill(tasks=40).configure(run="backoff = 0\nretries = 1")
    server.script = lambda seen: Fail(503) if seen.model == "judge" else fair(seen)
    result = empty.run("--model", OTHER, "--model", "nobody/x", "--concurrency", 2, status=3)
    assert result["cells"] == {"done": 40, "missing": 80, "pending": 0, "failed": 0, "stale": 0}
    assert "8 calls in a row" in result["models"][0]["stopped"]
    assert sum(seen.model == "judge" for seen in server.seen) < 30
    assert [row["model"] for row in empty.json("leaderboard")["entries"]] == [OTHER]


def test_one_rejected_task_does_not_bar_the_others_even_when_it_comes_first(space, server):
    server.script = lambda seen: Fail(400) if "t1" in seen.turns[0] else fair(seen)
    result = space.run("--scaffold", "plain-x12", "--concurrency", 1, status=3)
    assert [cell["task"] for cell in result["unfinished"]] == ["t1"]


def test_a_model_that_rejects_task_after_task_is_stopped(empty, server):
    server.script = lambda seen: Fail(400)
    assert "rejected" in empty.fill(tasks=20).run("--concurrency", 1, status=3)["models"][0]["stopped"]
    assert len(server.seen) == 4


def test_a_rejected_re_ask_lets_the_earlier_reply_count(empty, server):
    nearly = Say(json.dumps({"scores": {number: number % 10 for number in range(1, 20)}}))
    server.script = lambda seen: Fail(400) if seen.turns[1:] else nearly
    assert empty.fill(tasks=1, items=20).run()["cells"]["done"] == 1


def test_two_endpoints_are_not_taken_for_one_model(space, server):
    space.configure("\n".join(f'[models.{n}]\nid = "{MODEL}"\nbase_url = "{server.url}/{n}"' for n in "ab"))
    assert "differ only in base_url" in space.jb("run", "--model", "b", status=2).err
