"""What else, besides judgement, may explain a gap between two sides."""

from collections.abc import Iterator, Sequence

import numpy as np

from judgementbench.analysis.results import Results
from judgementbench.cells.cell import ReplySummary
from judgementbench.core.phrases import listed
from judgementbench.core.records import Entry
from judgementbench.scaffolds.names import Ensemble
from judgementbench.scaffolds.protocol import MAX_PASSES
from judgementbench.stats.intervals import ROUNDING
from judgementbench.stats.metrics import Array

UNEQUAL_TOKENS = 1.25


def tokens_per_task(results: Results, entries: Sequence[Entry]) -> float | None:
    """By the average entry; None for scores that were not made here."""
    costs = [results.notes[entry].spent for entry in entries]
    if not all(cost.tokens for cost in costs):
        return None
    return sum(cost.tokens / cost.cells for cost in costs) / len(costs)


def equal_compute_control(cheaper: Entry, costlier: Entry, ratio: float) -> Entry | None:
    """An entry that would spend about as much as `costlier`, on nothing but repetition."""
    cheap, dear = Ensemble.parse(cheaper.scaffold), Ensemble.parse(costlier.scaffold)
    share_a_base = (cheaper.model, cheap.base) == (costlier.model, dear.base)
    passes = dear.times if share_a_base else min(round(ratio * cheap.times), MAX_PASSES)
    control = Entry(cheaper.model, f"{cheap.base}-x{passes}-fixed")
    return control if passes > cheap.times and control != costlier and not cheaper.is_blend else None


def missing_tasks(results: Results, entries: Sequence[Entry]) -> Iterator[str]:
    present = ~np.isnan(results.cells(entries))
    total = int(present.any(axis=0).sum())
    counts = zip(entries, present.sum(axis=1).tolist(), strict=True)
    if lacking := [f"{entry} lacks {total - count}" for entry, count in counts if count < total]:
        yield f"Of {total} tasks, {listed(lacking)}. If an entry failed on hard ones, that flatters it."


def identical_tasks(gaps: Array) -> Iterator[str]:
    """As between two scaffolds that make the same calls wherever a task has no corrected wording."""
    if 1 < (same := int((np.abs(gaps) < ROUNDING).sum())) < len(gaps):
        yield (
            f"On {same} of the {len(gaps)} tasks the sides score exactly the same. If they make the same calls there, "
            "choose the other tasks with --task to see the gap undiluted."
        )


def several_served_models(results: Results, entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        if len(served := results.notes[entry].replies.served_models) > 1:
            yield f"{entry} was answered by more than one model: {', '.join(sorted(served))}."


def reasons_more(results: Results, this: Sequence[Entry], other: Sequence[Entry]) -> bool:
    """Whether `this` reasoned before most of its replies, and `other` did not."""
    ours, theirs = (sum((results.notes[entry].replies for entry in side), ReplySummary()) for side in (this, other))
    return 2 * ours.reasoned > ours.count and 2 * theirs.reasoned < theirs.count
