"""Holding a caller's arguments to the rules that the command line's options have."""

import operator
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from judgementbench.core.errors import InputError
from judgementbench.store.tasks import Selection

Names = str | Iterable[str]
SplitChoice = Literal["dev", "holdout", "all"]


class ArgumentError(InputError, TypeError, ValueError):
    """An argument of the wrong type or shape. A handler for what Python itself would raise still catches it."""


@contextmanager
def expecting(argument: str, expected: str) -> Iterator[None]:
    """Around the conversion of an argument. The original message is dropped, as it may quote the value."""
    try:
        yield
    except (TypeError, ValueError, OverflowError):
        raise ArgumentError(f"{argument} must be {expected}.") from None


def listed(argument: str, names: Names) -> tuple[str, ...]:
    found = (names,) if isinstance(names, str) or not isinstance(names, Iterable) else tuple(names)
    if not all(isinstance(name, str) for name in found):
        raise ArgumentError(f"{argument} must be a name, or several.")
    return found


def selection_of(tasks: Names | None, split: SplitChoice) -> Selection:
    check_choice("split", split, SplitChoice)
    ids = () if tasks is None else listed("tasks", tasks)
    # A filter that happened to match nothing must not spend on every task.
    if tasks is not None and not ids:
        raise InputError("tasks is empty. Name some, or leave it out to take them all.")
    return Selection(ids, split)


def check_choice(argument: str, value: str, choices: object) -> None:
    if not isinstance(value, str) or value not in get_args(choices):
        raise ArgumentError(f"{argument} must be one of: {', '.join(get_args(choices))}.")


def check_range(argument: str, value: float | None, least: float, most: float) -> None:
    with expecting(argument, f"a number from {least:g} to {most:g}"):
        if value is not None and not least <= value <= most:
            raise ValueError


def check_count(argument: str, value: int, most: int) -> None:
    with expecting(argument, f"a whole number from 1 to {most}"):
        if not 1 <= operator.index(value) <= most:
            raise ValueError
