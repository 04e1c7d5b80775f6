"""Holding a caller's arguments to the rules that the command line's options have."""

from collections.abc import Iterable
from typing import Literal, get_args

from judgementbench.errors import InputError
from judgementbench.tasks import Selection

Names = str | Iterable[str]
Split = Literal["dev", "holdout", "all"]


def listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def selection_of(tasks: Names | None, split: Split) -> Selection:
    check_choice("split", split, Split)
    ids = () if tasks is None else listed(tasks)
    # A filter that happened to match nothing must not spend on every task.
    if tasks is not None and not ids:
        raise InputError("tasks is empty. Name some, or leave it out to take them all.")
    return Selection(ids, split)


def check_choice(argument: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(f"{argument} must be one of: {', '.join(get_args(choices))}.")


def check_range(argument: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise InputError(f"{argument} must be from {least:g} to {most:g}.")
