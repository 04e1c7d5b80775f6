"""An entry is one model, which read the whole prompt."""

import json
import os
import urllib.request

import pytest
from aiohttp import web

from tests.support.clones import Repository
from tests.support.cluster import OFFLINE, answered, export, import_
from tests.support.server import Server, fair
from tests.support.space import MODEL, dollar_a_call
from tests.support.wire import CHAT, CLAUDE, GEMINI


def as_v2(seen):
    return fair(seen, model="judge-v2")


def offered_setting(told):
    start = told.index("[models.")
    return "\n".join(told[start:].splitlines()[:2])


def tasks_scored(space):
    return {row["model"]: row["tasks"] for row in space.json("leaderboard")["entries"]}


@pytest.fixture
def changed(empty, server):
    """The model changed after two of four tasks. Gives the workspace, and what the run said."""
    empty.fill(tasks=4)
    server.script = lambda seen: as_v2(seen) if len(server.seen) > 2 else fair(seen)
    return empty, empty.jb("run", "--model", MODEL, "--concurrency", 1, status=3).err


def test_a_run_stops_when_another_model_answers_and_keeps_that_reply_out_of_the_score(changed, server):
    space, _ = changed
    assert (len(server.seen), tasks_scored(space)) == (3, {MODEL: 2})
    status = space.json("status")
    assert status["entries"][0]["requests"] == 3
    assert "answered by another model" in {cell["cause"] for cell in status["unfinished"]}
    assert "now answered by judge-v2" in space.jb("run", "--model", MODEL, status=2).err
    assert len(server.seen) == 3


def test_accepting_the_change_counts_the_kept_reply(changed, server, tmp_path, no_images):
    space, told = changed
    space.json("leaderboard")
    space.configure(offered_setting(told))
    space.run()
    assert (len(server.seen), tasks_scored(space)) == (4, {MODEL: 4})
    space.publish(tmp_path / "site")


def test_the_new_model_can_go_on_under_its_own_name_and_the_old_when_it_is_back(changed, server):
    space, told = changed
    assert f"--model {MODEL}-v2" in told
    server.script = fair
    space.run(model=f"{MODEL}-v2")
    space.run("--retry-failed")
    assert tasks_scored(space) == {MODEL: 4, f"{MODEL}-v2": 4}


def test_a_batch_that_another_model_answered_is_kept_and_not_bought_again(space, services):
    space.run("--task", "t1", model=CHAT)

    def as_a_later_snapshot(seen):
        return fair(seen, edit=lambda body: body | {"model": "gpt-4o-2027"})

    services.script = as_a_later_snapshot
    told = space.jb("run", "--model", CHAT, "--batch", "--wait", status=3).err
    space.run("--batch", "--task", "t1", model=CHAT)
    space.jb("run", "--model", CHAT, "--batch", status=2)
    assert (len(services.submitted), services.left_behind) == (1, [])
    space.configure(offered_setting(told))
    space.run(model=CHAT)
    assert (len(services.seen), tasks_scored(space)) == (3, {CHAT: 3})


def test_an_entry_that_a_merge_mixed_is_not_scored_or_published_as_one_model(space, server, git, tmp_path, no_images):
    repository = Repository(git, space)
    theirs = repository.clone("theirs")
    space.run("--task", "t1")
    server.script = as_v2
    theirs.run("--task", "t2", "--task", "t3")
    repository.pull(space, theirs)
    space.run(model="control/length")
    blend = f'[blends.both]\nmembers = ["{MODEL}@plain", "control/length@plain"]\n'
    space.configure(blend)
    shown = space.jb("leaderboard")
    assert "mixes several models" in shown.err
    assert [name for name in (MODEL, "blend/both", "control/length") if name in shown.out] == ["control/length"]
    space.jb("release", "create", "one", status=2)
    told = space.publish(tmp_path / "site", status=2).err
    assert not (tmp_path / "site").exists()
    space.configure(blend + offered_setting(told))
    space.publish(tmp_path / "site")
    shown = space.jb("leaderboard").out
    assert (MODEL in shown, "blend/both" in shown) == (True, True)


def answered_as(name, calls):
    return [
        answered(call, lambda seen: fair(seen, model=name, edit=lambda body: body | {"usage": None})) for call in calls
    ]


@pytest.mark.parametrize("right", ["org/judge", "/models/Judge", "judge-2026-05-01", "judge:latest"])
def test_another_models_results_are_refused_with_no_usage_too_and_the_right_ones_then_import(space, right):
    calls = export(space)
    before = space.snapshot()
    told = import_(space, answered_as("org/judge-mini", calls), status=2).err
    assert ("answered by org/judge-mini" in told, space.snapshot()) == (True, before)
    assert json.loads(import_(space, answered_as(right, calls)).out)["results"]["replies"] == 3


def test_results_of_two_models_in_one_file_fail_the_import_until_the_second_is_accepted(space):
    first, *others = export(space)
    lines = [*answered_as("org/judge", others), *answered_as("served-name", [first])]
    space.configure(offered_setting(import_(space, lines, status=1).err))
    import_(space, lines)
    assert tasks_scored(space) == {OFFLINE: 3}


@pytest.fixture
def long_task(empty):
    rows = [("t", "Why?", f"i{k}", f"It is worth {k}. " + "And so on and so forth. " * 20, "r", k) for k in range(6)]
    empty.load("all.csv", "task,prompt,item,text,rater,grade", rows)
    return empty


@pytest.mark.parametrize("model", [MODEL, CLAUDE, GEMINI])
def test_a_reply_to_far_too_few_input_tokens_is_an_overflow_that_is_paid_for_once(long_task, server, model):
    server.script = lambda seen: fair(seen, tokens_in=256)
    (cell,) = long_task.run(model=model, status=3)["unfinished"]
    assert (cell["state"], cell["cause"], len(server.seen)) == ("failed", "context overflow", 1)
    assert long_task.json("status")["entries"][0]["output_tokens"] == 200


def test_so_is_an_imported_one(long_task):
    import_(long_task, [answered(call, lambda seen: fair(seen, tokens_in=256)) for call in export(long_task)])
    assert long_task.json("status")["unfinished"][0]["cause"] == "context overflow"


def with_context(ollama, tokens):
    name = f"{ollama.removeprefix('ollama/')}-context-{tokens}"
    body = {"model": name, "from": ollama.removeprefix("ollama/"), "parameters": {"num_ctx": tokens}, "stream": False}
    address = os.environ["OLLAMA_BASE_URL"].removesuffix("/v1") + "/api/create"
    urllib.request.urlopen(address, json.dumps(body).encode()).close()
    return f"ollama/{name}"


def test_ollama_with_a_small_context_gives_an_overflow_and_no_score(long_task, ollama):
    """The prompt is about 950 tokens, so what Ollama would cut it to is not far too few."""
    (cell,) = long_task.run(model=with_context(ollama, 768), status=3)["unfinished"]
    assert (cell["state"], cell["cause"]) == ("failed", "context overflow")
    assert long_task.json("leaderboard")["entries"] == []
    assert [attempt.reply.text for attempt in long_task.attempts()] == [""]


def test_a_late_reply_from_the_earlier_model_does_not_have_the_kept_ones_bought_again(space, server, clock):
    space.run("--task", "t1")
    server.script = lambda seen: fair(seen) if "t2" in seen.turns[0] else as_v2(seen)
    server.latency = lambda seen: 60 if "t2" in seen.turns[0] else 10
    space.run(status=3)
    assert ("judge-v2" in space.jb("run", "--model", MODEL, status=2).err, len(server.seen)) == (True, 3)


def test_the_change_is_seen_when_only_a_later_job_has_calls(space, server, tmp_path):
    space.configure(f'[blends.duo]\nmembers = ["{MODEL}@plain", "{MODEL}@engineered"]')
    (tmp_path / "ideas.txt").write_text("It is worth 1.\nIt is worth 2.\n")
    space.jb("rank", "ideas.txt", "--prompt", "Why?", "--model", f"{MODEL}@plain")
    server.script = as_v2
    assert "judge-v2" in space.jb("rank", "ideas.txt", "--prompt", "Why?", "--model", "blend/duo", status=3).err


class SmallOllama(Server):
    """Every prompt fits its context of 1,100 tokens, and a reply may run past that."""

    def add_routes(self, router):
        async def respond(request):
            return web.json_response({"models": [{"name": "small:latest", "context_length": 1100}]})

        router.add_route("*", "/api/{route}", respond)
        super().add_routes(router)


@pytest.mark.parametrize(("tokens_out", "status"), [(100, 0), (101, 3)])
def test_a_reply_that_outgrows_ollamas_context_is_an_overflow(space, tokens_out, status):
    with SmallOllama() as server:
        os.environ["OLLAMA_BASE_URL"], server.script = (
            f"{server.url}/v1",
            lambda seen: fair(seen, tokens_out=tokens_out),
        )
        space.run(model="ollama/small", status=status)


def test_a_model_with_a_table_of_its_own_is_offered_only_the_line(space, server):
    space.configure(dollar_a_call(MODEL))
    space.run("--task", "t1")
    server.script = as_v2
    told = space.jb("run", "--model", MODEL, status=3).err
    space.configure(dollar_a_call(MODEL) + told.partition("judgementbench.toml:")[2])
    assert (space.run()["cells"]["done"], len(server.seen)) == (3, 3)
