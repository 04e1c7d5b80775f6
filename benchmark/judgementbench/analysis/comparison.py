"""The paired verdict between two entries, or between two groups of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from judgementbench.analysis.contrasts import contrast, mean_of, minus
from judgementbench.analysis.results import Results
from judgementbench.analysis.small_tasks import small_task_remark
from judgementbench.cells.cell import ReplySummary
from judgementbench.core.errors import InputError, suggestion
from judgementbench.core.records import Entry
from judgementbench.core.result import JSON_AS_TEXT, NOT_IN_JSON, Result
from judgementbench.scaffolds.library import Ensemble
from judgementbench.scaffolds.protocol import MAX_PASSES
from judgementbench.stats.intervals import ComparisonVerdict, tasks_needed, verdict

UNEQUAL_TOKENS = 1.25

Side = Sequence[Entry]


@dataclass(frozen=True)
class Comparison(Result):
    a: str
    b: str
    """An entry, or several joined by " + "."""
    metric: str
    score_a: float
    score_b: float
    """On the tasks that all have."""
    difference: float
    low: float | None
    high: float | None
    tasks: int
    rescored_tasks: int
    """Those on which the sides scored different items, and were scored again on the items they share."""
    verdict: ComparisonVerdict
    tasks_needed: int | None
    tokens_a: float | None
    tokens_b: float | None
    """For one task, by the average entry of the side; None for scores that were not made here."""
    equal_compute_control: Entry | None = field(metadata=JSON_AS_TEXT)
    """An entry that would spend about as much as the costlier side, on nothing but repetition."""
    warnings: Sequence[str]
    simulated: tuple[bool, bool] = field(metadata=NOT_IN_JSON)


def find_entry(results: Results, name: str) -> Entry:
    """The entry written `MODEL@SCAFFOLD`. A model's name will do if it has only one."""
    matches = [entry for entry in results.entries if name in (str(entry), entry.model)]
    if len(matches) > 1:
        raise InputError(f'"{name}" could be {" or ".join(map(str, matches))}. Say which.')
    if not matches:
        names = map(str, results.entries)
        raise InputError(f'There is no entry "{name}".{suggestion(name, names)} See `jb leaderboard`.')
    return matches[0]


def compare(results: Results, a: Side, b: Side) -> Comparison:
    """A t interval on the differences between the sides' means, over the tasks that every entry has."""
    entries = [*a, *b]
    if repeated := [entry for entry in entries if entries.count(entry) > 1]:
        raise InputError(f"{repeated[0]} is named twice. Name different entries.")
    compared = contrast(results, minus(mean_of(a), mean_of(b)))
    if not compared.tasks:
        raise InputError(f"{_name(a)} and {_name(b)} have no scored task in common. See `jb status`.")
    first, second, gaps = compared.under(mean_of(a)), compared.under(mean_of(b)), compared.by_task
    tokens = _tokens(results, a), _tokens(results, b)
    warnings = [*_warnings(results, a, b, len(gaps)), *_warnings(results, b, a, len(gaps))]
    if remark := small_task_remark(results, compared.tasks, (gaps - gaps.mean())[None]):
        warnings.append(remark)
    control = None
    if tokens[0] and tokens[1]:
        (less, cheaper), (more, costlier) = sorted([(tokens[0], a), (tokens[1], b)], key=lambda side: side[0])
        if more / less >= UNEQUAL_TOKENS:
            warnings.append(f"{_name(costlier)} used {more / less:.1f} times the tokens of {_name(cheaper)}.")
            if len(a) == len(b) == 1:
                control = _equal_compute(cheaper[0], costlier[0], more / less)
    difference = compared.measurement.interval()
    return Comparison(
        a=_name(a),
        b=_name(b),
        metric=results.metric,
        score_a=float(first.mean()),
        score_b=float(second.mean()),
        difference=difference.value,
        low=difference.low,
        high=difference.high,
        tasks=len(gaps),
        rescored_tasks=compared.rescored_tasks,
        verdict=verdict(difference),
        tasks_needed=tasks_needed(float(gaps.mean()), float(gaps.std(ddof=1))) if len(gaps) > 1 else None,
        tokens_a=tokens[0],
        tokens_b=tokens[1],
        equal_compute_control=control,
        warnings=warnings,
        simulated=(_is_simulated(results, a), _is_simulated(results, b)),
    )


def _name(side: Side) -> str:
    return " + ".join(map(str, side))


def _is_simulated(results: Results, side: Side) -> bool:
    return any(results.cards[entry.model].is_simulated for entry in side)


def _tokens(results: Results, side: Side) -> float | None:
    costs = [results.notes[entry].spent for entry in side]
    if not all(cost.tokens for cost in costs):
        return None
    return sum(cost.tokens / cost.cells for cost in costs) / len(costs)


def _equal_compute(cheaper: Entry, costlier: Entry, ratio: float) -> Entry | None:
    cheap, dear = Ensemble.parse(cheaper.scaffold), Ensemble.parse(costlier.scaffold)
    share_a_base = (cheaper.model, cheap.base) == (costlier.model, dear.base)
    passes = dear.times if share_a_base else min(round(ratio * cheap.times), MAX_PASSES)
    control = Entry(cheaper.model, f"{cheap.base}-x{passes}-fixed")
    return control if passes > cheap.times and control != costlier and not cheaper.is_blend else None


def _replies(results: Results, side: Side) -> ReplySummary:
    return sum((results.notes[entry].replies for entry in side), ReplySummary())


def _warnings(results: Results, this: Side, other: Side, shared: int) -> Iterator[str]:
    replies, other_replies = _replies(results, this), _replies(results, other)
    if unshared := int((~np.isnan(results.cells(other))).all(axis=0).sum()) - shared:
        yield (
            f"{_name(this)} lacks {unshared} of the tasks that {_name(other)} has. If it failed on hard ones, "
            "that flatters it."
        )
    if 2 * replies.reasoned > replies.count and 2 * other_replies.reasoned < other_replies.count:
        yield (
            f"{_name(this)} reasoned before most of its replies and {_name(other)} did not. The gap may come from "
            "that setting, and not from judgement."
        )
    for entry in this:
        if len(served := results.notes[entry].replies.served_models) > 1:
            yield f"{entry} was answered by more than one model: {', '.join(sorted(served))}."
