"""How much a judge's score for each item varies between calls."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from judgementbench.core.hashing import digest, shuffled
from judgementbench.scaffolds import Outcome
from judgementbench.stats.intervals import critical_t, jackknife_error

_GROUPS = 10
_ROUNDING = 1e-18


def score_margins(
    history: Sequence[Outcome], score: Callable[[Sequence[Outcome]], Mapping[str, float]]
) -> dict[str, float]:
    """Half of each item's 90% interval, by the jackknife. An item that rests on one group of calls has none."""
    groups = _groups(history)
    replicates = [
        score([outcome for outcome, group in zip(history, groups, strict=True) if group != left_out])
        for left_out in sorted(set(groups))
    ]
    items = sorted(set.intersection(*map(set, replicates)))
    variances = jackknife_error(np.array([[scores[item] for item in items] for scores in replicates])) ** 2
    if not items or variances.mean() <= _ROUNDING:
        return {}
    # A few passes can agree on an item by luck, so its variance is averaged with that of all items.
    margins = critical_t(len(replicates)) * np.sqrt((variances + variances.mean()) / 2)
    return dict(zip(items, margins.tolist(), strict=True))


def _groups(history: Sequence[Outcome]) -> list[int]:
    """For each call, its pass; or if there is only one pass, which tenth of the sets of items it showed."""
    passes = [outcome.call.draw.pass_ for outcome in history]
    if len(set(passes)) > 1:
        return passes
    shown = [digest(sorted(outcome.call.shown)) for outcome in history]
    group_of = {items: index % _GROUPS for index, items in enumerate(shuffled(set(shown)))}
    return [group_of[items] for items in shown]
