"""What a judge rewards that people do not, and how much of the gap between two judges that explains."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.results import Results
from judgementbench.audit.effects import MIN_TASKS, ONE_GRADE, Probe, measured, scores_at_one_end
from judgementbench.audit.features import Feature, own_family
from judgementbench.core.records import Entry
from judgementbench.scaffolds import Outcome
from judgementbench.scaffolds.protocol import mean_by_item
from judgementbench.stats.intervals import Measurement
from judgementbench.stats.metrics import MIN_ITEMS, Array, standardised
from judgementbench.stats.partial import (
    effect,
    effect_if_gold_is_noisiest,
    effect_moments,
    noise_of_means,
    unbent,
)

Calls = Mapping[str, Sequence[Outcome]]
"""An entry's outcomes by task. It is empty if the scores were not made here."""

_PER_SD, _IF_PRESENT = "sd of its scores, per sd", "sd of its scores"
_LARGE_GAP = 0.15
_LISTS = "calls that showed several items"
_IMPORTED = "the order that the judge saw is known only for calls made here"


def bias_probes(results: Results, entry: Entry, features: Sequence[Feature], calls: Calls) -> list[Probe]:
    graded_tasks, blocked = results.graded_tasks, _scores_at_one_end(results, entry)
    noise = _gold_noise(graded_tasks)
    probes = [Probe("position", _PER_SD, blocked or (_position(graded_tasks, noise, calls) if calls else _IMPORTED))]
    for feature in (*features, own_family(results, entry)):
        moments = list(_moments(graded_tasks, noise, entry, feature.aligned(graded_tasks)).values())
        found = blocked or measured(effect, moments, feature.needs)
        at_worst = (
            None if _is_noise_known(graded_tasks) else measured(effect_if_gold_is_noisiest, moments, feature.needs)
        )
        probes.append(Probe(feature.name, _IF_PRESENT if feature.is_binary else _PER_SD, found, at_worst=at_worst))
    return probes


def explain_gap(results: Results, calls: Mapping[Entry, Calls], features: Sequence[Feature]) -> Iterator[Probe]:
    """For each feature, how much of the first entry's lead would go if neither of the two rewarded it unduly."""
    a, b = calls
    shared = [each for each in results.graded_tasks if a in each.rows and b in each.rows]
    blocked = _scores_at_one_end(results, a) or _scores_at_one_end(results, b)

    def part(graded_tasks: Sequence[GradedTask], ours: Feature, theirs: Feature, blocked: str | None) -> Probe:
        found: Measurement | str | None = blocked
        if not found and any(_hangs_on_noise(graded_tasks, *each) for each in ((a, ours), (b, theirs))):
            found = ONE_GRADE
        if not found:
            costs = [_cost_of_bias(results, graded_tasks, *each) for each in ((a, ours), (b, theirs))]
            known = [sign * cost for sign, cost in zip((-1, 1), costs, strict=True) if cost is not None]
            found = f"it takes {MIN_TASKS} shared tasks with {ours.needs}"
            if known:
                total = np.sum(known, axis=0)
                found = Measurement.from_replicates(float(total[0]), total[1:])
        return Probe(ours.name, "score", found, _LARGE_GAP)

    # Each repeat has an order of its own, and a feature has one value for an item.
    first = [replace(each, cells=[cell for cell in each.cells if cell.repeat == 1]) for each in shared]
    first = [each for each in first if a in each.rows and b in each.rows]
    unseen = None if calls[a] and calls[b] else _IMPORTED
    yield part(first, _earliness(calls[a]), _earliness(calls[b]), blocked or unseen)
    for feature in features:
        yield part(shared, feature, feature, blocked)
    yield part(shared, own_family(results, a), own_family(results, b), blocked)


def _cost_of_bias(results: Results, graded_tasks: Sequence[GradedTask], entry: Entry, feature: Feature) -> Array | None:
    """The score regained by taking the feature's effect out: with all tasks, and then without each in turn."""
    values = feature.aligned(graded_tasks)
    moments = _moments(graded_tasks, _gold_noise(graded_tasks), entry, values)
    if isinstance(measured(effect, list(moments.values()), feature.needs), str):
        return None
    stacked = np.array([moments.get(each.task.id, np.zeros(6)) for each in graded_tasks])
    effects = np.array(
        [0, effect(stacked), *(effect(np.delete(stacked, task, axis=0)) for task in range(len(graded_tasks)))]
    )
    gains = []
    for each, known in zip(graded_tasks, values, strict=True):
        filled = np.nan_to_num(known, nan=0 if np.isnan(known).all() else float(np.nanmean(known)))
        repeats = []
        for row in each.scores[each.rows[entry]]:
            row[~np.isnan(row)] = standardised(row[~np.isnan(row)])
            repeats.append(each.gold.score(results.measure, row - effects[:, None] * filled))
        scores = np.mean(repeats, axis=0)
        gains.append(scores[1:] - scores[0])
    table = np.array(gains)
    without = (table[:, 1:].sum(axis=0) - np.diag(table[:, 1:])) / (len(table) - 1)
    return np.array([table[:, 0].mean(), *without])


def _is_noise_known(graded_tasks: Sequence[GradedTask]) -> bool:
    return all(((~np.isnan(each.first_grades)).sum(axis=0) > 1).any() for each in graded_tasks)


def _hangs_on_noise(graded_tasks: Sequence[GradedTask], entry: Entry, feature: Feature) -> bool:
    """Whether a liking seems to be there, but would not if the grades were noisier than can be measured."""
    if _is_noise_known(graded_tasks):
        return False
    moments = list(_moments(graded_tasks, _gold_noise(graded_tasks), entry, feature.aligned(graded_tasks)).values())
    seen, at_worst = (measured(each, moments, feature.needs) for each in (effect, effect_if_gold_is_noisiest))
    sign = 0 if isinstance(seen, str) else seen.interval().sign
    return bool(sign) and (isinstance(at_worst, str) or at_worst.interval().sign != sign)


def _scores_at_one_end(results: Results, entry: Entry) -> str | None:
    return scores_at_one_end([row for each in results.graded_tasks for row in each.scores[each.rows.get(entry, [])]])


def _moments(
    graded_tasks: Sequence[GradedTask], noise: Sequence[Array], entry: Entry, values: Sequence[Array]
) -> dict[str, Array]:
    found = {}
    for each, errors, feature in zip(graded_tasks, noise, values, strict=True):
        repeats = []
        for scores in each.scores[each.rows.get(entry, [])]:
            known = ~np.isnan(scores + feature)
            if known.sum() >= MIN_ITEMS and np.ptp(feature[known]):
                repeats.append(
                    effect_moments(unbent(scores[known]), feature[known], each.gold.values[known], errors[known])
                )
        if repeats:
            found[each.task.id] = np.mean(repeats, axis=0)
    return found


def _scores_by_position(outcomes: Iterable[Outcome]) -> Iterator[tuple[str, float, float]]:
    """Each item of each call that showed several, with the score that it got there and how early it came."""
    for outcome in outcomes:
        if (shown := len(outcome.call.shown)) > 1:
            yield from ((one.item, one.value, -(one.position - 0.5) / shown) for one in outcome.reading.observations)


def _position(graded_tasks: Sequence[GradedTask], noise: Sequence[Array], calls: Calls) -> Measurement | str:
    """Within single calls, where an ensemble has not yet cancelled it. Being shown early counts as more."""
    moments = []
    for each, errors in zip(graded_tasks, noise, strict=True):
        place = {item: index for index, item in enumerate(each.gold.items)}
        seen = [
            (place[item], *rest) for item, *rest in _scores_by_position(calls.get(each.task.id, ())) if item in place
        ]
        if len(seen) >= MIN_ITEMS:
            items, values, earliness = np.array(seen).T
            at = items.astype(int)
            moments.append(effect_moments(values, standardised(earliness), each.gold.values[at], errors[at]))
    return measured(effect, moments, _LISTS)


def _earliness(calls: Calls) -> Feature:
    """How early each item came on average, in the first repeat."""
    values = {
        task: mean_by_item(
            (item, early)
            for item, _, early in _scores_by_position(each for each in outcomes if each.call.draw.repeat == 1)
        )
        for task, outcomes in calls.items()
    }
    return Feature("position", values, _LISTS)


def _gold_noise(graded_tasks: Sequence[GradedTask]) -> list[Array]:
    """For each task, the error variance of each item's gold. A settled grade is taken as exact."""
    return [
        noise_of_means(each.first_grades)
        * [each.gold.bands is None and each.grades.settlement(item).gold is None for item in each.gold.items]
        for each in graded_tasks
    ]
