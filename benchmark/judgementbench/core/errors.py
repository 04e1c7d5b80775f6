"""Errors meant for the user. Their messages never hold task, grade or reply text."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches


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
