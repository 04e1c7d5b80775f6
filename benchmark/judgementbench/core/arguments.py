"""Checks the arguments of the Python API against their annotations, and names the types that several share."""

import inspect
import os
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec, Protocol, TypeVar, runtime_checkable

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    InstanceOf,
    PlainValidator,
    ValidationError,
    validate_call,
)

from judgementbench.core.errors import InputError
from judgementbench.core.names import Effort
from judgementbench.core.records import Entry

P = ParamSpec("P")
R = TypeVar("R")

_MOST_WORDS_IN_A_PATH = 3
_CONFIG = ConfigDict(
    arbitrary_types_allowed=True, coerce_numbers_to_str=True, hide_input_in_errors=True, defer_build=True
)


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Makes a function convert its arguments, and raise InputError for a wrong one.

    An argument may be private text, so the message quotes none but a short path.
    """
    validated = validate_call(config=_CONFIG)(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return validated(*args, **kwargs)
        except ValidationError as error:
            # An error with another title comes from the function's own use of pydantic.
            if error.title != function.__qualname__:
                raise
            problem = error.errors()[0]
            place = problem["loc"][0]
            name = list(inspect.signature(function).parameters)[place] if isinstance(place, int) else place
            raise InputError(f"{name}: {problem['msg'].removeprefix('Value error, ')}.") from None

    return call


@runtime_checkable
class DataFrame(Protocol):
    """A stand-in for pandas' class, which is slow to import."""

    @property
    def columns(self) -> Any: ...

    @property
    def index(self) -> Any: ...

    def reset_index(self, level: Any) -> Any: ...


def as_list(value: object) -> list[object]:
    """Returns a collection as a list, and anything else as a list of one."""
    is_single = isinstance(value, str | DataFrame) or not isinstance(value, Iterable)
    return [value] if is_single else list(value)  # type: ignore[call-overload]


def one_or_more(member: Any) -> GetPydanticSchema:
    """Returns an annotation by which an argument may be one `member` or any collection, and arrives as a list."""
    return GetPydanticSchema(lambda _, handler: handler(Annotated[list[member], BeforeValidator(as_list)]))


def entry_names(entries: "EntryNames") -> list[str]:
    return list(map(str, as_list(entries)))


def _without_entries(names: object) -> list[object]:
    given = as_list(names)
    if any(isinstance(name, Entry) for name in given):
        raise ValueError("Input should be names, and not entries. Give an entry's .model and .scaffold apart")
    return given


def _existing(given: "PathLike") -> Path:
    if not os.path.exists(path := Path(given)):  # noqa: PTH110 - Path.exists raises, with the text, if a name is too long
        # A prompt or an answer that was given in the wrong place must not be repeated.
        looks_like_text = len(str(path).split()) > _MOST_WORDS_IN_A_PATH
        raise ValueError("Input should name a file that exists" if looks_like_text else f"{path} does not exist")
    return path


def _existing_table(given: object) -> Path | DataFrame:
    if not isinstance(given, str | os.PathLike | DataFrame):
        raise ValueError("Input should be a path or a data frame")
    return given if isinstance(given, DataFrame) else _existing(given)


Names = Annotated[Collection[str], one_or_more(str), BeforeValidator(_without_entries)]
"""One name or several. A checked function gets a list."""
SomeNames = Annotated[Names, Field(min_length=1)]
Efforts = Annotated[Collection[str], one_or_more(Effort)]
EntryName = str | InstanceOf[Entry]
EntryNames = Annotated[Iterable[EntryName] | Entry, one_or_more(EntryName)]
PathLike = str | os.PathLike[str]
ExistingPath = Annotated[PathLike, AfterValidator(_existing)]
TableSource = Annotated[PathLike | DataFrame, PlainValidator(_existing_table)]
"""A file, a folder or a data frame. A checked function gets a Path in place of a string."""
NameOrPath = Annotated[PathLike, PlainValidator(str)]
Count = Annotated[int, Field(ge=1)]
Repeats = Annotated[int, Field(ge=1, le=1000)]
Concurrency = Annotated[int, Field(ge=1, le=1000)]
Dollars = Annotated[float, Field(ge=0)]
