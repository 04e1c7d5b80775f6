"""The kind `tournament`: forced choices, picked round by round where they teach most, under a budget."""

from collections.abc import Sequence
from itertools import chain, groupby, pairwise
from math import ceil, comb

import numpy as np
from pydantic import Field

from judgementbench.core.hashing import shuffled
from judgementbench.core.records import Call, Draw, Task
from judgementbench.scaffolds.orders import balanced_pairs
from judgementbench.scaffolds.pairwise import ForcedChoice, comparisons_of
from judgementbench.scaffolds.protocol import Outcome, observations_in
from judgementbench.stats.coupling import Array, bradley_terry
from judgementbench.stats.metrics import agreement, kendall
from judgementbench.stats.pair_choice import best_pairs


class Tournament(ForcedChoice):
    """Pairs are always picked by Bradley–Terry, so that changing `method` costs no call."""

    pairs_per_item: float = Field(default=6, ge=1)
    focus: float = Field(default=0.7, ge=0, le=1)
    stop_at: float = Field(default=0.98, gt=0, le=1)
    patience: int = Field(default=3, ge=1)

    def plan(self, task: Task, draw: Draw, history: Sequence[Outcome]) -> list[Call]:
        if not history:
            return self._both_orders(task, draw, balanced_pairs(task.texts, draw, 2), "round 1")
        rounds = [list(outcomes) for _, outcomes in groupby(history, lambda outcome: outcome.call.step)]
        pairs_left = self._budget(task) - len(history) // 2
        # A judge whose whole round was unusable would only be paid for more of the same.
        if pairs_left <= 0 or not observations_in(rounds[-1]):
            return []
        items = shuffled(task.texts, "ties", draw.task, draw.repeat, draw.pass_)
        ratings = _ratings(rounds, items)
        if self._has_converged(ratings, rounds, items):
            return []
        index_of = {item: index for index, item in enumerate(items)}
        chosen = best_pairs(
            comparisons_of(observations_in(history), items),
            ratings,
            [(index_of[outcome.call.shown[0]], index_of[outcome.call.shown[1]]) for outcome in history],
            min(pairs_left, ceil(len(items) / 3)),
            self.focus,
        )
        return self._both_orders(task, draw, [(items[i], items[j]) for i, j in chosen], f"round {len(rounds) + 1}")

    def most_calls(self, task: Task) -> int:
        return 2 * self._budget(task)

    def _has_converged(self, ratings: Array, rounds: Sequence[Sequence[Outcome]], items: Sequence[str]) -> bool:
        """Whether each of the last `patience` rounds left the ranking nearly as it was."""
        if len(rounds) <= self.patience:
            return False
        # Newest first and lazily, as the first change that is too large settles it.
        earlier = (_ratings(rounds[:-back], items) for back in range(1, self.patience + 1))
        steps = pairwise(chain([ratings], earlier))
        return all(agreement(kendall, newer, older) >= self.stop_at for newer, older in steps)

    def _budget(self, task: Task) -> int:
        return min(round(self.pairs_per_item * len(task.items)), comb(len(task.items), 2))


def _ratings(rounds: Sequence[Sequence[Outcome]], items: Sequence[str]) -> Array:
    observations = observations_in(chain(*rounds))
    # Rounded, so that ties are ties on every machine.
    return np.round(bradley_terry(comparisons_of(observations, items)), 6)
