"""Holding a caller's arguments to the rules that the command line's options have."""

import operator
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, get_args, runtime_checkable

from judgementbench.core.errors import InputError
from judgementbench.core.records import Entry

Names = str | Iterable[str]
EntryName = str | Entry
EntryNames = EntryName | Iterable[EntryName]
PathLike = str | os.PathLike[str]

_MOST_WORDS_IN_A_PATH = 3


@runtime_checkable
class _Table(Protocol):
    """A data frame, which would otherwise be taken for the names of its columns."""

    columns: object


@contextmanager
def expecting(argument: str, expected: str) -> Iterator[None]:
    """Around the conversion of an argument. The original message is dropped, as it may quote the value."""
    try:
        yield
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{argument} must be {expected}.") from None


def names_in(argument: str, names: Names) -> tuple[str, ...]:
    given = _one_or_several(names)
    if any(isinstance(name, Entry) for name in given):
        raise InputError(f"{argument} must be names, and not entries. Give an entry's .model and .scaffold apart.")
    return _strings(argument, given)


def entries_in(argument: str, entries: EntryNames) -> tuple[str, ...]:
    return _strings(argument, [str(entry) if isinstance(entry, Entry) else entry for entry in _one_or_several(entries)])


def _one_or_several(values: object) -> list[object]:
    return [values] if isinstance(values, str | _Table) or not isinstance(values, Iterable) else list(values)


def _strings(argument: str, values: list[object]) -> tuple[str, ...]:
    strings = tuple(value for value in values if isinstance(value, str))
    if len(strings) < len(values):
        raise InputError(f"{argument} must be a name, or several, as strings.")
    return strings


def path_in(argument: str, path: PathLike) -> Path:
    with expecting(argument, "a path"):
        return Path(path)


def existing_path(argument: str, path: PathLike) -> Path:
    existing = path_in(argument, path)
    if not os.path.exists(existing):  # noqa: PTH110 - Path.exists raises, with the text, if a name is too long
        # A prompt or an answer that was given in the wrong place must not be repeated.
        looks_like_text = len(str(existing).split()) > _MOST_WORDS_IN_A_PATH
        raise InputError(
            f"{argument} must name a file that exists." if looks_like_text else f"{existing} does not exist."
        )
    return existing


def existing_paths(argument: str, paths: PathLike | Iterable[PathLike]) -> list[Path]:
    if isinstance(paths, _Table):
        raise InputError(f"{argument} must be files or folders. Save a data frame first, as with to_csv.")
    several = [paths] if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable) else paths
    return [existing_path(argument, path) for path in several]


def check_flag(argument: str, value: bool) -> None:
    """A string such as "no" would otherwise count as true."""
    with expecting(argument, "True or False"):
        if value not in (True, False):
            raise ValueError


def check_name(argument: str, value: object, *, optional: bool = False) -> None:
    if not isinstance(value, str) and not (optional and value is None):
        raise InputError(f"{argument} must be one name, as a string.")


def entry_name(argument: str, entry: EntryName | None) -> str | None:
    if isinstance(entry, Entry):
        return str(entry)
    check_name(argument, entry, optional=True)
    return entry


def check_choice(argument: str, value: str, choices: object) -> None:
    if not isinstance(value, str) or value not in get_args(choices):
        raise InputError(f"{argument} must be one of: {', '.join(get_args(choices))}.")


def check_range(argument: str, value: float | None, least: float, most: float) -> None:
    with expecting(argument, f"a number from {least:g} to {most:g}"):
        if value is not None and not least <= value <= most:
            raise ValueError


def check_count(argument: str, value: int, most: int | None = None, *, least: int = 1) -> None:
    with expecting(argument, f"a whole number from {least} to {most}" if most else f"a whole number, {least} or more"):
        if operator.index(value) < least or (most and value > most):
            raise ValueError
