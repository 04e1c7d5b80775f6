"""What single providers do that would otherwise cost money, a reply or a right label."""

import json
import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from aiohttp import web

from judgementbench.providers.internals import TESTED_VERSION
from tests.support import batch_services
from tests.support.server import Fail, Raw, Server, fair
from tests.support.space import MODEL
from tests.support.wire import CHAT, CLAUDE, GEMINI, OPENROUTER, Say, drops_unnoticed, responses


def unreadable_at_first(seen):
    return fair(seen) if len(seen.turns) > 1 else Say("Hmm.")


def test_a_refusal_to_show_reasoning_is_bought_once_and_named_with_its_remedy(space, server):
    def with_category(events):
        events[-2]["delta"]["stop_details"] = {"type": "refusal", "category": "reasoning_extraction"}
        return events

    server.script = lambda seen: Say("No.", stop="refusal", edit=with_category)
    for _ in range(2):
        told = space.jb("run", "--model", CLAUDE, status=3).out
    assert (len(server.seen), "refused (reasoning_extraction)" in told, "short explanation" in told) == (3, True, True)


class BackgroundServer(Server):
    """Each response is queued, and then its polls meet `troubles` in turn."""

    def __init__(self, troubles):
        super().__init__()
        self.troubles, self.cancelled = list(troubles), 0
        self.script = lambda seen: fair(
            seen, edit=lambda body: body | {"status": "queued", "output": [], "usage": None}
        )

    def add_routes(self, router):
        router.add_get("/v1/responses/{id}", self._poll)
        router.add_post("/v1/responses/{id}/cancel", self._cancel)
        super().add_routes(router)

    async def _poll(self, request):
        if self.troubles:
            return await self._misbehave(self.troubles.pop(0), request)
        return web.json_response(responses(fair(self.seen[-1]), "gpt-5-pro", {}))

    async def _cancel(self, request):
        self.cancelled += 1
        return web.json_response({})


@pytest.mark.parametrize(
    ("troubles", "generations"),
    [([Fail(503), Fail(429), "drop", "garbage"], 1), ([Fail(404)], 2)],
    ids=["passing", "lost"],
)
def test_a_failed_poll_is_repeated_and_a_lost_response_is_cancelled_and_counted(
    space, monkeypatch, troubles, generations
):
    sleep = anyio.sleep
    monkeypatch.setattr(anyio, "sleep", lambda seconds: sleep(0))
    with BackgroundServer(troubles) as server:
        os.environ.update(server.environment)
        space.run("--task", "t1", model="openai/gpt-5-pro")
    (entry,) = space.json("status")["entries"]
    assert len(server.seen) == entry["requests"] == generations
    assert server.cancelled == entry["estimated_requests"] == generations - 1


def test_one_gemini_error_with_details_costs_none_of_the_batchs_replies(space, services, monkeypatch):
    def with_details(job, name):
        line = plain(job, name)
        if "error" in line:
            line["error"]["details"] = [{"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": []}]
        return line

    plain = batch_services.gemini_result
    monkeypatch.setattr(batch_services, "gemini_result", with_details)
    services.script = lambda seen: Fail(500) if len(services.seen) == 1 else fair(seen)
    space.run("--batch", "--wait", model=GEMINI)
    assert len(services.seen) == 4


def test_a_gemini_batch_is_given_its_schema_in_the_field_that_it_follows(space, services):
    services.script = unreadable_at_first
    space.run("--batch", "--wait", "--task", "t1", model=GEMINI)
    settings = services.seen[-1].body["generationConfig"]
    scores = settings["responseSchema"]["properties"]["scores"]
    assert ("responseJsonSchema" in settings, scores["required"]) == (False, list("123456"))
    assert "additional" not in json.dumps(settings)


def test_claudes_schema_spells_out_the_scale(space, server):
    server.script = unreadable_at_first
    space.run("--task", "t1", model=CLAUDE)
    assert '"enum": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]' in json.dumps(server.seen[-1].body)


@pytest.mark.parametrize(
    ("model", "asked", "sent"),
    [
        ("google/gemini-3.1-pro-preview", "xhigh", "high"),
        ("openai/gpt-5", "low", "low"),
        (CLAUDE, "high", "high"),
        (GEMINI, "low", "low"),
        ("anthropic/claude-3-5-haiku-latest", "high", None),
    ],
)
def test_the_leaderboard_gives_the_effort_that_was_sent(space, server, model, asked, sent):
    space.configure(f'[models."{model}"]\nreasoning_effort = "{asked}"')
    with drops_unnoticed():
        space.run(model=model)
    (entry,) = space.json("leaderboard")["entries"]
    assert (entry["reasoning_effort"], "xhigh" in entry["label"]) == (sent, False)


@pytest.mark.parametrize(
    "billed", [{"cost": 0.0123}, {"cost": 0.0003, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.012}}]
)
def test_openrouters_host_is_recorded_and_its_own_cost_counts(space, server, billed):
    def routed(body):
        return body | {"provider": "Fireworks", "usage": body["usage"] | billed}

    server.script = lambda seen: fair(seen, edit=routed)
    assert space.run("--task", "t1", model=OPENROUTER)["cost"] == pytest.approx(0.0123)
    assert space.json("status")["entries"][0]["hosts"] == ["Fireworks"]


def test_an_option_that_no_host_of_openrouter_takes_is_left_out(space, server):
    no_host = Raw(
        404, {"error": {"code": 404, "message": "No endpoints found that can handle the requested parameters."}}
    )
    server.script = lambda seen: no_host if "response_format" in seen.body else unreadable_at_first(seen)
    space.run("--task", "t1", model=OPENROUTER)


def test_the_newest_claude_has_a_label_a_date_and_a_price(space, server):
    assert space.run(model="anthropic/claude-sonnet-5-6")["cost"] > 0
    (entry,) = space.json("leaderboard")["entries"]
    assert (entry["label"], entry["released"] is not None) == ("Claude Sonnet 5.6", True)


@pytest.mark.parametrize(
    ("removal", "options"),
    [
        ("import inspect_ai.model._model_info as m; del m._strict_db_key", ["--model", MODEL]),
        ("import inspect_ai.model._openai as m; del m.supports_explicit_prompt_cache", ["--model", CHAT]),
    ],
    ids=["for every model", "for one provider"],
)
def test_an_inspect_release_that_lacks_a_private_name_is_told_before_any_request(space, server, removal, options):
    program = f"{removal}; from judgementbench.cli import main; main()"
    ended = subprocess.run([sys.executable, "-c", program, "-C", space.root, "run", *options], capture_output=True)
    assert (ended.returncode, server.seen) == (2, [])
    assert f"inspect-ai=={TESTED_VERSION}" in ended.stderr.decode()


def test_the_tested_release_is_the_one_that_is_pinned():
    assert f"inspect_ai=={TESTED_VERSION}\n" in (Path(__file__).parents[2] / "constraints.txt").read_text()
