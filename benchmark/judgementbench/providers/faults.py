"""Reduces a provider's error to a cause, whichever SDK raised it.

Its message is never passed on, as it may quote the prompt. The status and the error's own codes decide wherever they
can. Words are read only for the providers that give one code to several causes. tests/cases/provider_errors.json holds
an example of each.
"""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from math import isfinite
from typing import Any

from judgementbench.core.records import UNNAMED_SETTING, Cause, Fault, Reply, Request, Stop

_ECHO = re.compile(r"<(?:prompt[>_]|answer id=|answer_)(?:.*</answer>|.*)", re.DOTALL)
_RETRY_DELAY = re.compile(r"retrydelay\W+(\d+(?:\.\d+)?)s")
_CODE_KEYS = ("code", "type", "reason", "error_code", "Code")
_STATUS_KEYS = ("code", "HTTPStatusCode")
_MAX_DEPTH = 6

_CAUSE_BY_CODE = {
    "insufficient_quota": Cause.QUOTA,
    "credit_balance_exhausted": Cause.QUOTA,
    "billing_error": Cause.QUOTA,
    "billing_hard_limit_reached": Cause.QUOTA,
    "billing_not_active": Cause.QUOTA,
    "organization_usage_limit_exceeded": Cause.QUOTA,
    "organization_spend_limit_exceeded": Cause.QUOTA,
    "project_spend_limit_exceeded": Cause.QUOTA,
    "enforced_spend_limit_reached": Cause.QUOTA,
    "servicequotaexceededexception": Cause.QUOTA,
    "api_key_invalid": Cause.WRONG_KEY,
    "invalid_api_key": Cause.WRONG_KEY,
    "nocredentialserror": Cause.WRONG_KEY,
    "model_not_found": Cause.UNKNOWN_MODEL,
    "model_decommissioned": Cause.UNKNOWN_MODEL,
    "throttlingexception": Cause.RATE_LIMIT,
    "prerequisiteerror": Cause.REJECTED,
}
_CAUSE_BY_STATUS = {
    401: Cause.WRONG_KEY,
    402: Cause.QUOTA,
    403: Cause.WRONG_KEY,
    404: Cause.UNKNOWN_MODEL,
    408: Cause.TIMEOUT,
    409: Cause.SERVER_ERROR,
    410: Cause.UNKNOWN_MODEL,
    429: Cause.RATE_LIMIT,
}
_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error"}
_GATEWAY_TIMEOUTS = (504, 524)

# The names of the HTTP libraries' exceptions.
_NEVER_SENT = re.compile(r"connect(?:error|timeout|orerror)|refused|endpointconnection|gaierror|pooltimeout|proxyerror")
_CONNECTION_LOST = re.compile(r"connect|protocolerror|payloaderror|readerror|writeerror|oserror")

_QUOTA_SPENT = re.compile(
    r"insufficient[ _](quota|credit|balance)|credit balance|credits are depleted|limit: 0\b|usage limits"
    r"|hard[ _]limit|spend(ing)?[ _](cap|limit)|key limit exceeded"
)
_DAILY = re.compile(r"per[ -]?day")
# Gemini uses these words for every rate limit, and OpenAI only for a spent quota.
_QUOTA_EXCEEDED = "exceeded your current quota"
_TEMPORARY = re.compile(r"per ?(minute|min\b)|retry in|retrydelay|resource_exhausted")
_TOO_LARGE = re.compile(r"request too large.{0,300}per min")
_FLAGGED = re.compile(r"requires moderation|was flagged")
_BAD_KEY = re.compile(r"api[ _]key[ _](not valid|invalid|expired)|(invalid|incorrect)[ _]api[ _]key")
_NO_MODEL = re.compile(
    r"model.{0,80}(does not exist|not found|deprecated|decommissioned|retired|identifier is invalid)"
)
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|(prompt|input) is too long|maximum (model length|number of tokens)"
)
_BLAMES_MAX_TOKENS = re.compile(r"max_(completion_|new_|output_)?tokens\W{0,3}(is too large|must be|exceed|=|\d)")
_BOTH_COUNTS = re.compile(
    r"context length (?:is|of) (\d+) tokens.{0,80}?\b(\d+) (?:in the messages|in your prompt|tokens from the input)"
)
_SETTINGS = re.compile(
    r"\b(temperature|top_p|top_k|seed|verbosity|max_(completion_|output_|new_)?tokens|reasoning[._](effort|tokens)"
    r"|effort|thinking|budget_tokens|response_format|output_format|json_schema|(top_)?logprobs|prompt_cache_options"
    r"|service_tier)\b"
)
_ROUTING_CONDITIONS = {
    "data policy": "data_collection",
    "max price": "max_price",
    "requested parameters": UNNAMED_SETTING,
}
_SOME_SETTING = re.compile(r"(unsupported|unknown|unrecognized) (parameter|value|field|request argument)")


@dataclass(frozen=True)
class ErrorReport:
    """What an error says, in one shape for every SDK."""

    status: int | None
    """The error's own status, which may have come inside a response with status 200."""
    followed_a_200: bool
    codes: frozenset[str]
    """The error's codes and types, and its exception's name, in lower case."""
    fields: frozenset[str]
    """The names of the fields in its body."""
    exceptions: str
    """The names of the exception's classes and of those that caused it, in lower case."""
    parameter: str
    retry_after: float | None
    """The seconds to wait, from the headers."""
    words: str = field(repr=False)
    """The message in lower case, less any echo of the task: an item about quotas is not a spent quota."""

    @property
    def wait(self) -> float | None:
        """The seconds that the provider asks for. Gemini puts them in the body."""
        delay = _RETRY_DELAY.search(self.words)
        return float(delay[1]) if delay and self.retry_after is None else self.retry_after


class ErrorInResponse(Exception):
    """An error that came as data, and that no SDK raised."""

    def __init__(self, body: object, status_code: int | None = None) -> None:
        super().__init__(body)
        self.body = body
        self.status_code = status_code


def report_of(error: Exception, request: Request | None) -> ErrorReport:
    # OpenAI and Anthropic keep the body in `body`, Gemini in `details`, and OpenRouter and Bedrock in `response`.
    response = getattr(error, "response", None)
    body = getattr(error, "body", None) or getattr(error, "details", None)
    message = str(error)
    if isinstance(response, Mapping):
        body, message = response, f"{error} {response}"
    members = [("code", getattr(error, "code", None)), *_members(body)]
    by_key = dict(members)
    statuses = [getattr(error, "status_code", None), *(value for key, value in members if key in _STATUS_KEYS)]
    failures = [status for status in statuses if isinstance(status, int) and 400 <= status < 600]
    http_status = getattr(response, "status_code", None) or getattr(response, "status", None)
    headers = getattr(response, "headers", None) or {}
    # inspect-ai overwrites the status of a stream that ends in an error.
    is_stream = "event-stream" in headers.get("content-type", "")
    codes = [value for key, value in members if key in _CODE_KEYS and isinstance(value, str)]
    return ErrorReport(
        status=failures[0] if failures else None,
        followed_a_200=is_stream or (http_status or by_key.get("HTTPStatusCode")) in (200, None),
        codes=frozenset(code.lower() for code in [*codes, type(error).__name__]),
        fields=frozenset(by_key),
        exceptions=" ".join(_class_names(error)).lower(),
        parameter=str(by_key.get("param") or ""),
        retry_after=_retry_after(headers),
        words=without_echo(message, request),
    )


def without_echo(message: str, request: Request | None) -> str:
    """Returns the message in lower case, less any echo of the request. One not at hand may have been a re-ask."""
    # No tag marks the end of an earlier reply, so the echo of a re-ask is taken to run to the end.
    if request is None or len(request.turns) > 1:
        return _ECHO.split(message)[0].lower()
    return _ECHO.sub("", message).lower()


def _members(value: object, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yields each key with its value, at any depth."""
    if depth < _MAX_DEPTH and isinstance(value, Mapping):
        for key, member in value.items():
            yield key, member
            yield from _members(member, depth + 1)
    elif depth < _MAX_DEPTH and isinstance(value, list):
        for member in value:
            yield from _members(member, depth + 1)


def _class_names(error: BaseException | None) -> Iterator[str]:
    for _ in range(_MAX_DEPTH):
        if error is not None:
            yield from (kind.__name__ for kind in type(error).__mro__)
            error = error.__cause__


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds that the headers ask a client to wait.

    The x-ratelimit-reset headers are not read: they say when an allowance is full again, and come with every response.
    """
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for reading in readings:
        with suppress(KeyError, ValueError):
            if isfinite(seconds := reading()):
                return max(seconds, 0)
    return None


def classify_error(report: ErrorReport) -> Fault | Reply:
    """Returns a fault; or for a prompt that no retry would get through, an empty reply that says why."""
    if report.status == 403 and ("flagged_input" in report.fields or _FLAGGED.search(report.words)):
        return Reply("", Stop.FLAGGED)
    if setting := _disguised_setting_refusal(report):
        return Fault(Cause.REJECTED, report.status, setting=setting)
    cause = _cause(report)
    if cause != Cause.REJECTED:
        return Fault(cause, report.status, report.wait, was_accepted=_was_accepted(report, cause))
    if report.status == 413 or report.codes & _OVERFLOW_CODES or _OVERFLOW.search(report.words):
        return Reply("", Stop.OVERFLOW)
    if named := _SETTINGS.search(report.parameter) or _SETTINGS.search(report.words):
        return Fault(cause, report.status, setting=named[1])
    return Fault(cause, report.status, setting=UNNAMED_SETTING if _SOME_SETTING.search(report.words) else None)


def blames_max_tokens(words: str) -> bool:
    """Returns whether an error's words say that the prompt would fit if less room were asked for the reply."""
    counts = _BOTH_COUNTS.search(words)
    return int(counts[2]) < int(counts[1]) if counts else bool(_BLAMES_MAX_TOKENS.search(words))


def _disguised_setting_refusal(report: ErrorReport) -> str | None:
    """Returns any setting whose refusal comes in the guise of an overflow, a wrong key or an unknown model."""
    if report.status in (400, 422) and blames_max_tokens(report.words):
        return "max_tokens"
    if report.status == 403 and "logprobs" in report.words:
        return "logprobs"
    # OpenRouter has no host that meets one of the request's conditions.
    unmet = (setting for words, setting in _ROUTING_CONDITIONS.items() if words in report.words)
    return next(unmet, None) if report.status == 404 else None


def _cause(report: ErrorReport) -> Cause:
    status, words = report.status, report.words
    for code, cause in _CAUSE_BY_CODE.items():
        if code in report.codes:
            return cause
    if status is None:
        return _cause_without_status(report)
    if status >= 500:
        return Cause.SERVER_ERROR
    if status == 402 and report.retry_after is not None:
        return Cause.RATE_LIMIT
    if _TOO_LARGE.search(words):
        return Cause.TOO_LARGE
    if _is_quota_spent(report):
        return Cause.QUOTA
    if status != 429 and _NO_MODEL.search(words):
        return Cause.UNKNOWN_MODEL
    return _CAUSE_BY_STATUS.get(status, Cause.WRONG_KEY if _BAD_KEY.search(words) else Cause.REJECTED)


def _cause_without_status(report: ErrorReport) -> Cause:
    if _NEVER_SENT.search(report.exceptions):
        return Cause.CONNECTION
    if "timeout" in report.exceptions:
        return Cause.TIMEOUT
    if _CONNECTION_LOST.search(report.exceptions):
        return Cause.CONNECTION
    if _is_quota_spent(report):
        return Cause.QUOTA
    if report.codes & {"rate_limit_exceeded", "rate_limit_error"}:
        return Cause.RATE_LIMIT
    return Cause.SERVER_ERROR if report.codes & {"server_error", "api_error", "overloaded_error"} else Cause.GARBLED


def _is_quota_spent(report: ErrorReport) -> bool:
    # Where a daily limit renews by the second, the provider says when to come back.
    is_daily = _DAILY.search(report.words) and report.retry_after is None
    is_exceeded = _QUOTA_EXCEEDED in report.words and not _TEMPORARY.search(report.words)
    return bool(_QUOTA_SPENT.search(report.words) or is_daily or is_exceeded)


def _was_accepted(report: ErrorReport, cause: Cause) -> bool:
    if cause == Cause.CONNECTION:
        return not _NEVER_SENT.search(report.exceptions)
    return cause == Cause.SERVER_ERROR and (report.followed_a_200 or report.status in _GATEWAY_TIMEOUTS)
