"""Which of each two items a judge preferred, in each order that it was shown them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgementbench.cells.transcripts import AnsweredCall, Transcript
from judgementbench.scaffolds import Kind
from judgementbench.stats.choices import cycles
from judgementbench.stats.coupling import Indices
from judgementbench.stats.metrics import Array


@dataclass(frozen=True)
class PairWins:
    """For one cell. Each array has shape (ordered pairs,), and items are numbered by their place in `items`."""

    items: list[str]
    first: Indices
    second: Indices
    shares: Array
    """The mean share of the win that went to the item shown first."""

    @classmethod
    def of(cls, kind: Kind, transcript: Transcript) -> PairWins:
        """A forced choice compares two items. So does a call that scores both, with a tie as half a win."""
        items = sorted({item for call in transcript.calls for item in call.shown})
        number = {item: index for index, item in enumerate(items)}
        totals, counts = np.zeros((2, len(items), len(items)))
        for call in transcript.calls:
            for first, second, share in _comparisons(kind, call, number):
                totals[first, second] += share
                counts[first, second] += 1
        first, second = np.nonzero(counts)
        return cls(items, first, second, totals[first, second] / counts[first, second])

    def by_pair(self) -> dict[tuple[str, str], float]:
        pairs = zip(self.first.tolist(), self.second.tolist(), self.shares.tolist(), strict=True)
        return {(self.items[first], self.items[second]): share for first, second, share in pairs}

    def orders_agree(self) -> NDArray[np.bool_]:
        """For each pair that was decided in both orders, whether the same item won."""
        lead = self._lead()
        decided_twice = np.triu((lead != 0) & (lead.T != 0), 1)
        return np.asarray(((lead > 0) == (lead.T < 0))[decided_twice])

    def cycles(self) -> tuple[int, int]:
        """The circular triples, and all the triples that were decided."""
        lead = self._lead()
        return cycles((lead > lead.T + 1e-12).astype(float))

    def _lead(self) -> Array:
        """Shape (items, items): how far above a half the share of the row's item was, when it was shown first."""
        lead = np.zeros((len(self.items), len(self.items)))
        lead[self.first, self.second] = self.shares - 0.5
        return lead


def _comparisons(kind: Kind, call: AnsweredCall, number: Mapping[str, int]) -> Iterator[tuple[Indices, Indices, Array]]:
    if kind.gives_chances:
        for choice in call.observations:
            if choice.position == 1 and choice.rival:
                yield np.array(number[choice.item]), np.array(number[choice.rival]), np.array(choice.value)
        return
    by_item = kind.score(call.observations)
    scored = [item for item in call.shown if item in by_item]
    places = np.array([number[item] for item in scored], dtype=np.intp)
    scores = np.array([by_item[item] for item in scored], dtype=float)
    earlier, later = np.triu_indices(len(scored), 1)
    yield places[earlier], places[later], (np.sign(scores[earlier] - scores[later]) + 1) / 2
