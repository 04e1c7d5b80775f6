"""Errors meant for the user. Their messages never hold task, grade or reply text."""

import shlex
import traceback
import warnings
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path


class JudgementBenchError(Exception):
    """A command's failure. The message says what happened, where, and what to do."""


class InputError(JudgementBenchError):
    """Bad usage or bad input. Nothing was changed."""


class AmbiguousInputError(InputError):
    """Input that can be read in several ways, where only the user knows which was meant."""

    def __init__(self, problem: str, meanings: Mapping[str, Sequence[str]]) -> None:
        """Takes the problem and, for each meaning, the options that select it."""
        self.problem, self.meanings = problem, meanings
        super().__init__(problem, meanings)

    def __str__(self) -> str:
        return self.with_commands(["add"])

    def with_commands(self, command: Sequence[str]) -> str:
        ways = (f"{meaning}:\n  {shlex.join([*command, *options])}" for meaning, options in self.meanings.items())
        return "\n".join([f"{self.problem} Nothing was changed.", *ways])


class WriteError(JudgementBenchError):
    """A failure to write a file to the disk. What was stored before is intact."""


class InputWarning(UserWarning):
    """A warning that the input was taken, but perhaps not as it was meant."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


def suggestion(name: str, known: Iterable[str]) -> str:
    """Returns a sentence offering the known name nearest to `name`, with a leading space; or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def describe_error(error: BaseException, command: Sequence[str] = ()) -> str:
    """Returns the message to show for an error. `command` is the one that failed.

    Only this package's own messages are known to hold no private text, so others are withheld.
    """
    if isinstance(error, AmbiguousInputError) and command:
        return error.with_commands(command)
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
