"""Digests, and the randomness drawn from them.

Call identities and item orders are built on these functions, so their results may never change:
a change would make every paid reply stale.
"""

import hashlib
import json
from collections.abc import Iterable

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def digest(*parts: object) -> str:
    """Returns 32 hex digits that depend only on the JSON value of `parts`."""
    return hashlib.sha256(_CANONICAL.encode(parts).encode()).hexdigest()[:32]


def seed(*parts: object) -> int:
    """Returns a seed for a random generator."""
    return int(digest(*parts), 16)


def uniform(*parts: object) -> float:
    """Returns a number spread evenly between 0 and 1, never at either end."""
    return (seed(*parts) % 2**52 + 0.5) / 2**52


def shuffled(names: Iterable[str], *parts: object) -> list[str]:
    """Returns `names` in a uniformly random order fixed by `parts`, whatever order they came in."""
    key = digest(*parts)
    return sorted(names, key=lambda name: hashlib.sha256(f"{key}{name}".encode()).digest())
