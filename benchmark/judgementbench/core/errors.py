"""Errors meant for the user. Their messages never hold task, grade or reply text."""

import traceback
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class JudgementBenchError(Exception):
    """The command failed. The message says what happened, where, and what to do."""


class InputError(JudgementBenchError):
    """Bad usage or bad input. Nothing was changed."""


class WriteError(JudgementBenchError):
    """The disk would not take a file. What was stored before is intact."""


class InputWarning(UserWarning):
    """The input was taken, but perhaps not as it was meant."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known name nearest to `name`, with a leading space; or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def describe_error(error: BaseException) -> str:
    """Only this package's own messages are known to hold no private text."""
    if isinstance(error, BaseExceptionGroup):
        return describe_error(error.exceptions[0])
    if isinstance(error, JudgementBenchError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"an unexpected {type(error).__name__} in {Path(place.filename).name}, line {place.lineno}. Its message is "
        "withheld, as it may quote a task. Set JB_DEBUG=1 to see it."
    )
