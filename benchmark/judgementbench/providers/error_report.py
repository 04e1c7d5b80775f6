"""What an error says, in one shape, whichever SDK raised it."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from math import isfinite
from typing import Any

from judgementbench.core.records import Request

_ECHO = re.compile(r"<(?:prompt[>_]|answer id=|answer_)(?:.*</answer>|.*)", re.DOTALL)
_RETRY_DELAY = re.compile(r"retrydelay\W+(\d+(?:\.\d+)?)s")
_CODE_KEYS = ("code", "type", "reason", "error_code", "Code")
_STATUS_KEYS = ("code", "HTTPStatusCode")
_MAX_DEPTH = 6


@dataclass(frozen=True)
class ErrorReport:
    status: int | None
    """The error's own, which may have come inside a response with status 200."""
    followed_a_200: bool
    codes: frozenset[str]
    """The error's codes and types, and its exception's name, in lower case."""
    fields: frozenset[str]
    """The names of the fields in its body."""
    exceptions: str
    """The names of the exception's classes and of those that caused it, in lower case."""
    parameter: str
    retry_after: float | None
    """From the headers."""
    words: str = field(repr=False)
    """In lower case, less any echo of the task: an item about quotas is not a spent quota."""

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
    """A request that is not at hand may have been a re-ask."""
    # No tag marks the end of an earlier reply, so the echo of a re-ask is taken to run to the end.
    if request is None or len(request.turns) > 1:
        return _ECHO.split(message)[0].lower()
    return _ECHO.sub("", message).lower()


def _members(value: object, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each key with its value, at any depth."""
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
    """Not the x-ratelimit-reset headers, which say when an allowance is full again, and come with every response."""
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
