"""Which entries a question about several models is asked of."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from judgementbench.analysis.results import Results
from judgementbench.core.records import Entry

_MIN_TASKS = 3


def under_common_scaffold(results: Results, entries: Iterable[Entry]) -> list[Entry]:
    """One entry for each model: under the scaffold that most models share, so that none was picked for its score."""
    distinct = _distinct(results, entries)
    counts = Counter(entry.scaffold for entry in distinct)
    common = min(counts, key=lambda name: (-counts[name], name != "plain", name), default=None)
    return [entry for entry in distinct if entry.scaffold == common]


def with_both(results: Results, entries: Iterable[Entry], a: str, b: str) -> list[tuple[Entry, Entry]]:
    """The entries under the scaffolds `a` and `b`, for each model that has both.

    A model needs three tasks under both, or as many as any model has, since fewer say little about its gap's noise.
    """
    known = set(entries)
    firsts = sorted(entry for entry in known if entry.scaffold == a and Entry(entry.model, b) in known)
    pairs = [(entry, Entry(entry.model, b)) for entry in _distinct(results, firsts)]
    shared = {pair: int((~np.isnan(results.cells(pair).sum(axis=0))).sum()) for pair in pairs}
    needed = min(_MIN_TASKS, max([1, *shared.values()]))
    return [pair for pair in pairs if shared[pair] >= needed]


def _distinct(results: Results, entries: Iterable[Entry]) -> list[Entry]:
    """No control or blend. Two names for one model with the same settings share every reply, and so count as one."""
    first: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        if not entry.is_control and not entry.is_blend:
            first.setdefault((results.cards[entry.model].fingerprint, entry.scaffold), entry)
    return list(first.values())
