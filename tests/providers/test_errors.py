"""Each provider's errors, through its real client, reduced to their cause."""

import asyncio
import json
from pathlib import Path

import pytest
from inspect_ai._util.error import PrerequisiteError

from judgementbench.core.config import ModelConfig
from judgementbench.core.records import Call, Cause, Draw, Model, Reply, Request
from judgementbench.providers.client import ProviderClient
from judgementbench.providers.faults import classify_error, report_of
from tests.support.server import Fail, Raw, fair
from tests.support.space import MODEL
from tests.support.wire import CLAUDE, GEMINI, OPENROUTER, RESPONSES

CASES = json.loads((Path(__file__).parents[1] / "cases" / "provider_errors.json").read_text())["cases"]
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error"}}
REQUEST = Request(Call(Draw("t", 1, 1), "Rate these.", ()), turns=("Rate these.",))


def ask(model):
    async def once():
        client = ProviderClient(Model(model, {}), ModelConfig(), timeout=30)
        try:
            return await client.ask(REQUEST)
        finally:
            await client.close()

    return asyncio.run(once())


def summary(result):
    if isinstance(result, Reply):
        return {"stop": result.stop}
    found = {"cause": result.cause, "wait": result.retry_after, "setting": result.setting}
    return {name: value for name, value in (found | {"may_be_billed": result.may_be_billed}).items() if value}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_an_error_body_gives_its_cause(server, case):
    server.script = lambda seen: Raw(case["status"], case["body"], case.get("headers", {}))
    assert summary(ask(case["model"])) == case["expect"]
    assert len(server.seen) == 1


class ClientError(Exception):
    """As botocore raises it for Bedrock, whose client is not installed."""

    def __init__(self, code, status):
        super().__init__(f"An error occurred ({code}) when calling the Converse operation.")
        self.response = {"Error": {"Code": code, "Message": "No."}, "ResponseMetadata": {"HTTPStatusCode": status}}


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (ClientError("ThrottlingException", 429), Cause.RATE_LIMIT),
        (ClientError("AccessDeniedException", 403), Cause.WRONG_KEY),
        (ClientError("ResourceNotFoundException", 404), Cause.UNKNOWN_MODEL),
        (ClientError("ServiceQuotaExceededException", 400), Cause.QUOTA),
        (ClientError("ValidationException", 400), Cause.REJECTED),
        (ClientError("InternalServerException", 500), Cause.SERVER_ERROR),
        (PrerequisiteError("This model needs a newer client."), Cause.REJECTED),
    ],
)
def test_an_error_with_no_status_of_its_own_gives_its_cause_and_is_not_billed(error, cause):
    assert summary(classify_error(report_of(error, REQUEST))) == {"cause": cause}


def with_first(key, **changes):
    return lambda body: body | {key: [body[key][0] | changes]}


@pytest.mark.parametrize(
    ("model", "edit", "cause"),
    [
        (MODEL, with_first("choices", finish_reason="error"), "reply broke off"),
        (MODEL, with_first("choices", finish_reason="abort"), "reply broke off"),
        (OPENROUTER, with_first("choices", finish_reason="error"), "server error"),
        (RESPONSES, lambda body: body | {"status": "failed"}, "reply broke off"),
        (GEMINI, with_first("candidates", finishReason="OTHER"), "reply broke off"),
        (CLAUDE, lambda events: events[:4], "reply broke off"),
        (
            CLAUDE,
            lambda events: [*events[:3], OVERLOADED],
            "server error",
        ),
    ],
)
def test_a_reply_that_broke_off_is_a_fault_that_may_be_billed_whatever_it_holds(server, model, edit, cause):
    server.script = lambda seen: fair(seen, edit=edit)
    assert summary(ask(model)) == {"cause": cause, "may_be_billed": True}


def test_a_server_that_never_says_why_a_reply_ended_is_believed(server):
    server.script = lambda seen: fair(seen, edit=with_first("choices", finish_reason=None))
    assert summary(ask(MODEL)) == {"stop": "finished"}


def test_a_flagged_task_fails_alone_and_is_not_asked_again(space, server):
    flagged = Fail(403, "Your chosen model requires moderation and your input was flagged.")
    server.script = lambda seen: flagged if "t1" in seen.turns[0] else fair(seen)
    for _ in range(2):
        (cell,) = space.run("--concurrency", 1, model=OPENROUTER, status=3)["unfinished"]
        assert (cell["task"], cell["state"], cell["cause"]) == ("t1", "failed", "flagged by moderation")
    assert len(server.seen) == 3


def test_a_refused_max_tokens_leaves_the_calls_to_be_made_once_it_is_lowered(space, server):
    refusal = Fail(400, "'max_tokens' is too large: 9000. This model's maximum context length is 8192 tokens.")
    server.script = lambda seen: refusal if seen.body["max_tokens"] > 4000 else fair(seen)
    space.configure(f'[models."{MODEL}"]\nmax_tokens = 9000')
    assert "max_tokens" in space.run(status=3)["models"][0]["stopped"]
    space.configure(f'[models."{MODEL}"]\nmax_tokens = 4000')
    assert space.run()["cells"]["done"] == 3
