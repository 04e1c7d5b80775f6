import json
import re

import pytest

from judgementbench.running.request_options import MAX_WAIT
from tests.support.server import Fail, fair
from tests.support.wire import CLAUDE, GEMINI, OPENROUTER, RESPONSES

GPT = "openai/gpt-5.6"
LONG = "Mind what the raters want. " * 100


@pytest.fixture
def space(space):
    space.write_scaffold("shared", system=LONG)
    return space


def marked(seen):
    """The texts that have a breakpoint. It fails if anything else has."""
    parts = [part for message in seen.body.get("input", []) for part in message["content"]]
    texts = [part["text"] for part in (*parts, *seen.body.get("system", [])) if len(part) > 2]
    assert len(re.findall("cache_control|cache_breakpoint", json.dumps(seen.body))) == len(texts)
    return texts


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_shared_system_prompt_is_written_once_and_then_read_and_priced_as_such(space, server, clock, model):
    def cache(seen):
        is_written = seen.time >= server.seen[0].time + 5
        return fair(seen, tokens_in=1000, tokens_out=100, **{"cache_read" if is_written else "cache_write": 800})

    space.configure(f'[models."{model}"]\nprices = {{ input = 1000, output = 1, cached = 100 }}')
    server.script, server.latency = cache, lambda seen: 5
    cost = space.run("--scaffold", "shared", model=model)["cost"]
    assert [marked(seen) for seen in server.seen] == [[LONG.strip()]] * 3
    assert cost == pytest.approx(3 * 0.2 + 0.8 * 1.25 + 2 * 0.08 + 3 * 0.0001)


def test_the_rest_do_not_wait_for_all_of_a_slow_first_reply(space, server, clock):
    server.latency = lambda seen: 300
    space.run("--scaffold", "shared", model=CLAUDE)
    assert [seen.time - server.seen[0].time for seen in server.seen[1:]] == pytest.approx([MAX_WAIT] * 2, abs=3)


def test_nothing_is_marked_where_a_write_would_not_be_read_or_is_not_asked_for(space, server):
    space.write_scaffold("short", system="Be fair.")
    space.write_scaffold("own", system=LONG + "{{ prompt }}")
    space.run("--scaffold", "short", "--scaffold", "own", "--scaffold", "plain-x2", model=CLAUDE)
    space.run("--scaffold", "shared", "--model", GEMINI, "--model", OPENROUTER, model=RESPONSES)
    assert len(server.seen) == 21
    assert not re.search("cache_control|cache_breakpoint", json.dumps([seen.body for seen in server.seen]))


def test_caching_is_no_part_of_a_calls_identity(space, server):
    space.run("--scaffold", "shared", "--task", "t1", model=CLAUDE)
    space.run("--scaffold", "shared", model=CLAUDE)
    assert [bool(marked(seen)) for seen in server.seen] == [False, True, True]
    assert space.run("--scaffold", "shared", model=CLAUDE)["models"] == []


def test_a_host_that_refuses_a_breakpoint_is_asked_without(space, server):
    server.script = lambda seen: Fail(400, "cache_control: not permitted") if marked(seen) else fair(seen)
    assert "refused a request with a cache breakpoint" in space.jb("run", "--model", CLAUDE, "--scaffold", "shared").err
    assert [bool(marked(seen)) for seen in server.seen][-3:] == [False] * 3


def expiring_cache(server, seconds):
    """Each prompt is kept from 2 s after a request until `seconds` after its last use."""

    def script(seen):
        earlier = [other.time for other in server.seen if other.system == seen.system and marked(other)]
        is_kept = any(2 <= seen.time - time <= seconds for time in earlier)
        return fair(seen, **{"cache_read" if is_kept else "cache_write": 800 * len(marked(seen))})

    return script


@pytest.mark.parametrize(("seconds", "concurrency", "writes", "reads"), [(60, 2, 6, 6), (400, 1, 4, 0)])
def test_requests_that_queue_write_each_prompt_once_or_else_soon_stop_writing(
    empty, server, clock, seconds, concurrency, writes, reads
):
    space = empty.fill(tasks=6)
    space.write_scaffold("own", system=LONG + "{{ prompt }}")
    server.script, server.latency = expiring_cache(server, 300), lambda seen: seconds
    space.run("--scaffold", "own-x2", "--concurrency", concurrency, model=CLAUDE)
    usage = [attempt.reply.usage for attempt in space.attempts()]
    assert (sum(bool(each.cache_write) for each in usage), sum(bool(each.cached) for each in usage)) == (writes, reads)
