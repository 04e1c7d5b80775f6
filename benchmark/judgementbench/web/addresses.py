"""Each screen's address. A browser writes addresses to disk, so they hold no text of the workspace."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Generic, TypeVar
from urllib.parse import urlencode

T = TypeVar("T")

_CODED = ("task", "item", "generator")
"""An id or a name can itself give text away."""
_MOST_KEPT = 1000


class NotFoundError(Exception):
    """The address names nothing that is there now."""


@dataclass(frozen=True)
class Addresses:
    token: str
    split: str | None = None
    """None for the dev split."""

    def __call__(self, screen: str, **parameters: object) -> str:
        """Tasks, items and generators are given by their ids or names. What is None is left out."""
        coded = {
            name: code(str(value)) if name in _CODED else value
            for name, value in parameters.items()
            if value is not None
        }
        return self.with_coded(screen, coded)

    def with_coded(self, screen: str, parameters: Mapping[str, object]) -> str:
        return f"/{screen}?{urlencode({**parameters, **self.carried}, safe='/@')}"

    @property
    def carried(self) -> dict[str, str]:
        """What every address has."""
        return {"split": self.split, "token": self.token} if self.split else {"token": self.token}

    @property
    def in_dev(self) -> "Addresses":
        return Addresses(self.token)


def code(name: str) -> str:
    return sha256(name.encode()).hexdigest()[:12]


def decoded(coded: str, names: Iterable[str]) -> str:
    for name in names:
        if code(name) == coded:
            return name
    raise NotFoundError


class Handles(Generic[T]):
    """Values that stay in memory, so that an address can stand for one without holding it."""

    def __init__(self) -> None:
        self._values: dict[str, T] = {}

    def keep(self, value: T) -> str:
        if len(self._values) >= _MOST_KEPT:
            del self._values[next(iter(self._values))]
        self._values[handle := secrets.token_hex(6)] = value
        return handle

    def find(self, is_wanted: Callable[[T], bool]) -> str | None:
        return next((handle for handle, value in self._values.items() if is_wanted(value)), None)

    def get(self, handle: str | None) -> T | None:
        if handle and handle not in self._values:
            raise NotFoundError
        return self._values.get(handle or "")
