"""`--max-cost` is never passed, and `jb status` counts all that may have been billed."""

import os
import random
import re
import signal
from dataclasses import replace
from unittest.mock import patch

import pytest

from judgementbench import Benchmark, WriteError
from judgementbench.store.vault import Vault
from tests.support.background import Background
from tests.support.server import CUT_SHORT, DROP, GARBAGE, Fail, fair
from tests.support.space import MODEL, OTHER, dollar_a_call
from tests.support.wire import CHAT, CLAUDE, GEMINI, OPENROUTER, RESPONSES, Say

SEEDS = range(int(os.environ.get("JB_SEEDS", 3)))
NEVER = float("inf")
PRICE_IN, PRICE_OUT = 3, 15

needs_signals = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def limit_of(seen):
    settings = seen.body | seen.body.get("generationConfig", {})
    (limit,) = (value for name, value in settings.items() if re.fullmatch("max.*tokens", name, re.IGNORECASE))
    return limit


def full_length(seen):
    return fair(seen, tokens_out=limit_of(seen))


class Biller:
    """A script with random lengths and faults. It bills whatever it began to answer."""

    def __init__(self, rng, *, is_batch):
        self.bill, self.requests = 0, 0
        self._rng, self._is_batch = rng, is_batch

    def __call__(self, seen):
        rng = self._rng
        if rng.random() < 0.1:
            return Fail(rng.choice([429, 500]))
        tokens_in = len((seen.system + "".join(seen.turns)).encode()) // rng.choice([1, 4])
        tokens_out = rng.choice([rng.randint(20, 200), rng.randint(20, limit_of(seen)), limit_of(seen)])
        self.bill += (tokens_in * PRICE_IN + tokens_out * PRICE_OUT) / 1e6 / (2 if self._is_batch else 1)
        self.requests += 1
        if not self._is_batch and rng.random() < 0.15:
            return rng.choice([DROP, GARBAGE, CUT_SHORT])
        reply = Say("Hmm.") if rng.random() < 0.2 else fair(seen)
        return replace(reply, tokens_in=tokens_in, tokens_out=tokens_out)

    def check(self, space, cap):
        entries = space.json("status")["entries"]
        assert self.bill <= cap
        assert sum(entry["requests"] for entry in entries) >= self.requests
        assert self.bill - 1e-9 <= sum(entry["cost"] for entry in entries) <= cap


def random_job(space, rng, models):
    limit = rng.choice(["", "max_tokens = 2000", "max_tokens = 16000"])
    prices = f"prices = {{ input = {PRICE_IN}, output = {PRICE_OUT} }}"
    chosen = rng.sample(models, 2)
    space.fill(tasks=4).configure("\n".join(f'[models."{model}"]\n{prices}\n{limit}' for model in chosen))
    scaffolds = rng.sample(["plain", "plain-x4", "critique", "batches", "pointwise"], 2)
    return ["run", *(f"--model={model}" for model in chosen), *(f"--scaffold={name}" for name in scaffolds)]


@needs_signals
@pytest.mark.parametrize("seed", SEEDS)
def test_no_live_run_is_billed_past_its_cap_or_more_than_its_status_shows(empty, server, seed):
    rng = random.Random(seed)
    command, cap = random_job(empty, rng, [MODEL, CHAT, CLAUDE, GEMINI, RESPONSES]), rng.uniform(1, 3)
    biller, last_request = Biller(rng, is_batch=False), rng.choice([NEVER, rng.randint(1, 20)])

    def script(seen):
        action = biller(seen)
        if len(server.seen) == last_request:
            process.send_signal(signal.SIGKILL)
        return action

    server.script, server.latency = script, lambda seen: rng.random() / 50
    with Background(empty, *command, "--max-cost", cap, "--concurrency", rng.choice([1, 4, 32])) as process:
        assert process.wait() in (0, 3, -signal.SIGKILL), process.output
    assert server.seen or b"To go on, allow at least" in process.output
    biller.check(empty, cap)


@pytest.mark.slow
@needs_signals
@pytest.mark.parametrize("seed", SEEDS)
def test_no_batched_job_is_billed_past_its_cap_however_its_command_is_repeated(empty, services, seed):
    rng = random.Random(seed)
    command, cap = random_job(empty, rng, [CHAT, CLAUDE, GEMINI]), rng.uniform(0.5, 1.5)
    services.script = biller = Biller(rng, is_batch=True)
    services.polls_needed = rng.choice([1, 2])
    for number in range(6):
        # Once a batch is out, the cap holds though it is not given again.
        options = [] if services.submitted and rng.random() < 0.3 else ["--max-cost", cap]
        options += ["--wait"] if rng.random() < 0.2 else []
        kill_at = rng.randint(5, 80) if number < 4 and rng.random() < 0.5 else None
        with Background(empty, *command, "--batch", *options, kill_at=kill_at) as process:
            status = process.wait()
        assert status in (0, 3, -signal.SIGKILL), process.output
        biller.check(empty, cap)
        if status == 0:
            break
    assert services.submitted


@pytest.mark.parametrize("model", [MODEL, CHAT, RESPONSES, CLAUDE, GEMINI])
def test_a_capped_request_carries_a_limit_that_the_cap_does_not_shorten(space, server, model):
    space.configure(f'[models."{model}"]\nprices = {{ input = 0, output = 1 }}')
    for task, cap in (("t1", 0.13), ("t2", 1000)):
        space.run("--task", task, "--max-cost", cap, model=model)
    tight, loose = map(limit_of, server.seen)
    assert tight == loose >= 16_000


def test_when_no_request_fits_either_remedy_that_it_names_works(space, server):
    space.configure(dollar_a_call(MODEL))
    told = space.jb("run", "--model", MODEL, "--max-cost", 0.25, status=3).err
    assert (server.seen, "--max-cost 1.00" in told, "max_tokens = 125 " in told) == ([], True, True)
    space.run("--task", "t1", "--max-cost", 1)
    space.configure(dollar_a_call(MODEL).replace("max_tokens = 1000", "max_tokens = 125"))
    server.script = lambda seen: fair(seen, tokens_out=50)
    space.run("--max-cost", 0.25)


def test_what_replies_leave_unused_goes_to_the_next_and_the_rest_can_follow(empty, server, clock):
    empty.fill(tasks=30).configure(dollar_a_call(MODEL))
    server.latency = lambda seen: 10
    result = empty.run("--max-cost", 4.1, "--concurrency", 32, status=3)
    assert (result["cost"], max(seen.in_flight for seen in server.seen)) == (pytest.approx(3.2), 4)
    empty.run()
    assert len(server.seen) == 30


def test_a_model_that_ignores_its_limit_is_stopped(space, server):
    space.configure(dollar_a_call(MODEL))
    server.script = lambda seen: fair(seen, tokens_out=1500)
    result = space.run("--max-cost", 10, "--concurrency", 1, status=3)
    assert (len(server.seen), "no cap can hold" in result["models"][0]["stopped"]) == (1, True)


def test_openrouter_is_kept_to_the_price_that_the_cap_reckons_with(space, server):
    space.configure(f'[models."{OPENROUTER}"]\nprices = {{ input = 3, output = 15 }}')
    space.run("--task", "t1", "--max-cost", 5, model=OPENROUTER)
    assert server.seen[0].body["provider"]["max_price"] == {"prompt": 3, "completion": 15}


@pytest.mark.parametrize("how", [[], ["--batch"], ["--batch", "--wait"]], ids=["live", "repeated", "waiting"])
def test_the_cheapest_entries_are_finished_whole_across_models(space, services, how):
    dear = dollar_a_call(CLAUDE).replace("output = 1000", "output = 3000")
    space.configure(dollar_a_call(CHAT) + dear)
    services.script = full_length
    job = ["--model", CLAUDE, "--scaffold=engineered-x4", "--scaffold=audience-x2", "--scaffold=plain", *how]
    # At full price: 3 and 6 for the first model, 9 for the second's cheapest, and then 12.
    for _ in range(3 if how == ["--batch"] else 1):
        space.run(*job, "--max-cost", 10.2 if how else 20.5, model=CHAT, status=3)
    done = {f"{row['model']}@{row['scaffold']}": row["cells"]["done"] for row in space.json("status")["entries"]}
    assert {entry for entry, cells in done.items() if cells == 3} == {
        f"{CHAT}@plain",
        f"{CHAT}@audience-x2",
        f"{CLAUDE}@plain",
    }


def test_entries_that_all_fit_are_run_side_by_side(space, server, clock):
    space.configure(dollar_a_call(MODEL) + dollar_a_call(OTHER))
    server.latency = lambda seen: 10
    space.run("--model", OTHER, "--scaffold", "plain", "--scaffold", "engineered", "--max-cost", 100)
    assert max(seen.in_flight for seen in server.seen) == 12


@pytest.fixture
def stopped_job(empty, services):
    """Four of its six calls are bought, at half a dollar each."""
    empty.fill(tasks=6).configure(dollar_a_call(CHAT) + dollar_a_call(CLAUDE))
    services.script = full_length
    for _ in range(2):
        empty.run("--batch", "--max-cost", 2.2, model=CHAT, status=3)
    assert len(services.seen) == 4
    return empty


@pytest.mark.parametrize("options", [["--batch", "--max-cost", 2.2], ["--batch"], ["--batch", "--wait"], []])
def test_a_batched_jobs_cap_holds_for_every_command_that_continues_it(stopped_job, services, options):
    told = stopped_job.jb("run", "--model", CHAT, *options, status=3).err
    assert (len(services.seen), len(services.submitted), "for the whole job" in told) == (4, 1, True)


def test_a_raised_cap_counts_what_was_spent_and_ends_with_the_job(stopped_job, services):
    stopped_job.run("--batch", "--wait", "--max-cost", 2.5, model=CHAT, status=3)
    assert len(services.seen) == 5
    stopped_job.jb("check")
    stopped_job.run("--batch", "--wait", "--max-cost", 3, model=CHAT)
    stopped_job.fill(tasks=8, first=7).run(model=CHAT)
    assert (len(services.seen), list(stopped_job.root.glob("runs/caps/*"))) == (8, [])


def test_a_jobs_cap_holds_back_no_other_entry_and_two_jobs_are_not_confused(stopped_job, services):
    stopped_job.run("--scaffold", "engineered", model=CHAT)
    stopped_job.run("--batch", "--max-cost", 1, model=CLAUDE, status=3)
    refusal = stopped_job.jb("run", "--model", CHAT, "--model", CLAUDE, "--batch", status=2).err
    assert ("--max-cost 3.2" in refusal, len(services.submitted)) == (True, 2)


def test_two_commands_cannot_both_spend_one_jobs_cap(space, services):
    space.configure(dollar_a_call(CHAT), run="backoff = 0.05")
    services.polls_needed, command = NEVER, ["run", "--model", CHAT, "--batch", "--max-cost", 1.2]
    with Background(space, *command, "--wait") as waiting:
        waiting.wait_for("Submitted")
        assert "Another run" in space.jb(*command, status=2).err
    assert len(services.submitted) == 1


@needs_signals
def test_requests_in_flight_at_a_kill_are_counted_and_asked_again(space, server):
    space.configure(dollar_a_call(MODEL))
    server.hold()
    with Background(space, "run", "--model", MODEL):
        server.wait_for(3)
    (entry,) = space.json("status")["entries"]
    assert (entry["requests"], entry["cost"], entry["estimated_requests"]) == (3, 3, 3)
    server.release()
    space.run()
    assert space.json("status")["entries"][0]["cost"] == pytest.approx(3.6)


@pytest.mark.parametrize("writes", range(1, 8))
def test_on_a_full_disk_nothing_is_sent_that_is_not_counted(space, server, writes):
    seal, left = Vault.seal, iter(range(writes))

    def seal_until_full(vault, bundles):
        if any("journal" in path.parts for path in bundles) and next(left, None) is None:
            raise WriteError("No space left on device.")
        seal(vault, bundles)

    with (
        patch.object(Vault, "seal", seal_until_full),
        patch("judgementbench.running.prepared_run._unsealed_runs", {}),
        pytest.raises(WriteError),
    ):
        Benchmark(space.root).prepare_run(MODEL).run(concurrency=2)
    assert sum(entry["requests"] for entry in space.json("status")["entries"]) == len(server.seen)


def test_a_pending_batch_is_counted_until_its_real_cost_is_known(space, services):
    space.configure(dollar_a_call(CHAT))
    space.run("--batch", "--max-cost", 5, model=CHAT, status=3)
    pending = space.json("status")["entries"][0]
    space.run("--batch", model=CHAT)
    collected = space.json("status")["entries"][0]
    assert [(row["requests"], round(row["cost"], 6), row["estimated_requests"]) for row in (pending, collected)] == [
        (3, 1.5, 3),
        (3, 0.3, 0),
    ]


def test_retrying_failed_cells_is_one_job_too(empty, services):
    empty.fill(tasks=6).configure(dollar_a_call(CHAT))
    services.script = lambda seen: Say("Hmm.")
    empty.run(model=CHAT, status=3)
    services.script, services.seen = full_length, []
    for retry in (["--retry-failed"], ["--retry-failed"], [], ["--retry-failed"], ["--retry-failed"]):
        empty.run("--batch", "--max-cost", 1.1, *retry, model=CHAT, status=3)
    assert len(services.seen) == 2


def test_plain_input_is_reserved_where_a_cache_write_is_listed_as_cheaper(space, server):
    model = "openrouter/google/gemini-3.5-flash"
    space.configure(f'[models."{model}"]\nmax_tokens = 1000')
    server.script = lambda seen: fair(seen, tokens_in=len(seen.turns[0]) + 1000, tokens_out=1000)
    space.run("--max-cost", 1, model=model)


@pytest.mark.parametrize("how", [[], ["--wait"]], ids=["repeated", "waiting"])
@pytest.mark.parametrize("dearer", [CHAT, CLAUDE])
def test_a_dearer_entry_does_not_take_the_money_for_a_cheaper_ones_later_rounds(space, services, how, dearer):
    space.configure(dollar_a_call(CHAT) + dollar_a_call(CLAUDE).replace("output = 1000", "output = 3000"))
    services.script = full_length
    for _ in range(1 if how else 4):
        job = ["--model", dearer, "--scaffold=engineered-x4", "--scaffold=critique"]
        space.run(*job, "--batch", *how, "--max-cost", 5.1, model=CHAT, status=3)
    entries = space.json("status")["entries"]
    assert [(row["model"], row["scaffold"]) for row in entries if row["cells"]["done"] == 3] == [(CHAT, "critique")]


def test_a_pending_batch_with_no_limit_leaves_nothing_of_a_cap_until_it_is_collected(space, services):
    space.configure(dollar_a_call(CHAT).replace("max_tokens = 1000", ""))
    services.polls_needed = NEVER
    space.run("--batch", "--task", "t1", model=CHAT, status=3)
    space.run("--batch", "--max-cost", 40, model=CHAT, status=3)
    assert len(services.submitted) == 1
    services.polls_needed = 1
    space.run("--batch", "--wait", model=CHAT)


def test_no_reply_is_bought_twice_at_a_limit_that_only_the_cap_set(space, server):
    space.configure(f'[models."{MODEL}"]\nprices = {{ input = 0, output = 1 }}')
    server.script = lambda seen: Say("Thinking...", stop="length", tokens_out=limit_of(seen))
    result = space.run("--max-cost", 5, "--concurrency", 1, status=3)
    assert (len(server.seen), "Set a higher max_tokens" in result["models"][0]["stopped"]) == (1, True)


def test_no_limit_is_offered_that_earlier_replies_would_have_passed(stopped_job):
    assert "set max_tokens" not in stopped_job.jb("run", "--model", CHAT, "--batch", status=3).err
