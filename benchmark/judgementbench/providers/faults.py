"""Reducing a provider's error to a cause. Its words go no further, as they may quote the prompt."""

import re

from inspect_ai.model import RetryDecision

from judgementbench.records import Cause, Fault, Reply, Request, Stop

_ECHO = re.compile(r"<(?:prompt>|answer id=)(?:.*</answer>|.*)", re.DOTALL)
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|(prompt|input) is too long|maximum (model length|number of tokens)"
)
_SPENT = re.compile(
    r"insufficient[ _](quota|credit|balance)|credit balance|per ?day|limit: 0\b|usage limits|hard[ _]limit"
)
# Gemini uses these words for every rate limit, and OpenAI only for a spent quota.
_QUOTA_EXCEEDED = "exceeded your current quota"
_PASSING = re.compile(r"per ?(minute|min\b)|retry in|retrydelay|resource_exhausted")
_BAD_KEY = re.compile(r"api[ _]key[ _](not valid|invalid|expired)|(invalid|incorrect)[ _]api[ _]key")
_NO_MODEL = re.compile(r"model_not_found|model.{0,80}(does not exist|not found|deprecated|decommissioned|retired)")
_RETRY_DELAY = re.compile(r"retrydelay\W+(\d+(?:\.\d+)?)s")
_SETTINGS = re.compile(
    r"\b(temperature|top_p|top_k|seed|verbosity|max_(completion_|output_)?tokens|reasoning[._]effort|effort"
    r"|thinking|budget_tokens|response_format|output_format|(top_)?logprobs)\b"
)
_SOME_SETTING = re.compile(r"((?:unsupported|unknown|unrecognized) (?:parameter|value|field|request argument))")


def reduce_error(error: Exception, decision: bool | RetryDecision, request: Request) -> Fault | Reply:
    """A fault; or for a prompt that does not fit, which no retry mends, an empty reply that says so."""
    said = _own_words(error, request)
    status = _status(error)
    if status == 413 or (status in (400, 422) and _OVERFLOW.search(said)):
        return Reply("", Stop.OVERFLOW)
    cause = _cause(error, status, said, decision)
    setting = (_SETTINGS.search(said) or _SOME_SETTING.search(said)) if cause == Cause.REJECTED else None
    wait = decision.retry_after if isinstance(decision, RetryDecision) else None
    if wait is None and (delay := _RETRY_DELAY.search(said)):
        wait = float(delay[1])
    return Fault(cause, status, wait, setting[1] if setting else None)


def _cause(error: Exception, status: int | None, said: str, decision: bool | RetryDecision) -> Cause:
    if status is not None and status >= 500:
        return Cause.SERVER_ERROR
    if status == 402 or _SPENT.search(said) or (_QUOTA_EXCEEDED in said and not _PASSING.search(said)):
        return Cause.QUOTA
    if status == 429 or (isinstance(decision, RetryDecision) and decision.kind == "rate_limit"):
        return Cause.RATE_LIMIT
    if status == 408 or "timeout" in type(error).__name__.lower():
        return Cause.TIMEOUT
    if status is None or status < 400:
        lost = isinstance(error, OSError) or "connect" in type(error).__name__.lower()
        return Cause.CONNECTION if lost else Cause.SERVER_ERROR if decision else Cause.GARBLED
    if status in (404, 410) or _NO_MODEL.search(said):
        return Cause.UNKNOWN_MODEL
    if status in (401, 403) or _BAD_KEY.search(said):
        return Cause.WRONG_KEY
    return Cause.SERVER_ERROR if decision else Cause.REJECTED


def _status(error: Exception) -> int | None:
    statuses = (getattr(error, name, None) for name in ("status_code", "code"))
    return next((status for status in statuses if isinstance(status, int)), None)


def _own_words(error: Exception, request: Request) -> str:
    """The error in lower case, less any echo of the task: an item about quotas is not a spent quota."""
    # No tag marks the end of an earlier reply, so the echo of a re-ask is taken to run to the end.
    return (_ECHO.split(str(error))[0] if request.turns[1:] else _ECHO.sub("", str(error))).lower()
