"""What a judge rewards that people do not, and how much of the gap between two judges that explains."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.results import Results
from judgementbench.audit.effects import (
    MIN_TASKS,
    SINGLE_GRADE_REASON,
    Probe,
    jackknife_or_reason,
    why_scores_are_unusable,
)
from judgementbench.audit.features import Feature, same_family_feature
from judgementbench.cells.transcripts import AnsweredCall
from judgementbench.core.records import Entry
from judgementbench.scaffolds.protocol import mean_by_item
from judgementbench.stats.intervals import Measurement
from judgementbench.stats.metrics import MIN_ITEMS, Array, standardised
from judgementbench.stats.partial import (
    effect,
    effect_if_gold_is_noisiest,
    effect_moments,
    noise_of_means,
    without_floor_or_top,
)

Calls = Mapping[str, Sequence[AnsweredCall]]
"""An entry's calls by task. It is empty if the scores were not made here."""

_PER_SD, _IF_PRESENT = "sd of its scores, per sd", "sd of its scores"
_LARGE_GAP = 0.15
_LISTS = "calls that showed several items"
_IMPORTED = "the order that the judge saw is known only for calls made here"


def bias_probes(results: Results, entry: Entry, features: Sequence[Feature], calls: Calls) -> list[Probe]:
    graded_tasks, blocked = results.graded_tasks, _why_unusable(results, entry)
    noise = _gold_noise(graded_tasks)
    probes = [Probe("position", _PER_SD, blocked or (_position(graded_tasks, noise, calls) if calls else _IMPORTED))]
    for feature in (*features, same_family_feature(results, entry)):
        moments = list(_moments(graded_tasks, noise, entry, feature.aligned(graded_tasks)).values())
        result = blocked or jackknife_or_reason(effect, moments, feature.needs)
        at_worst = (
            None
            if _is_noise_known(graded_tasks)
            else jackknife_or_reason(effect_if_gold_is_noisiest, moments, feature.needs)
        )
        probes.append(Probe(feature.name, _IF_PRESENT if feature.is_binary else _PER_SD, result, at_worst=at_worst))
    return probes


def explain_gap(results: Results, calls: Mapping[Entry, Calls], features: Sequence[Feature]) -> Iterator[Probe]:
    """For each feature, how much of the first entry's lead would go if neither of the two rewarded it unduly."""
    a, b = calls
    shared = [graded for graded in results.graded_tasks if a in graded.rows and b in graded.rows]
    blocked = _why_unusable(results, a) or _why_unusable(results, b)

    def part(graded_tasks: Sequence[GradedTask], for_a: Feature, for_b: Feature, blocked: str | None) -> Probe:
        result = blocked or _part_of_gap(results, graded_tasks, {a: for_a, b: for_b})
        return Probe(for_a.name, "score", result, _LARGE_GAP)

    # Each repeat has an order of its own, and a feature has one value for an item.
    first = [replace(graded, cells=[cell for cell in graded.cells if cell.repeat == 1]) for graded in shared]
    first = [graded for graded in first if a in graded.rows and b in graded.rows]
    unseen = None if calls[a] and calls[b] else _IMPORTED
    yield part(first, _earliness(calls[a]), _earliness(calls[b]), blocked or unseen)
    for feature in features:
        yield part(shared, feature, feature, blocked)
    yield part(shared, same_family_feature(results, a), same_family_feature(results, b), blocked)


def _part_of_gap(
    results: Results, graded_tasks: Sequence[GradedTask], features: Mapping[Entry, Feature]
) -> Measurement | str:
    """Or the reason that it cannot be measured. `features` has the two entries, each with its form of the feature."""
    if any(_depends_on_noise(graded_tasks, entry, feature) for entry, feature in features.items()):
        return SINGLE_GRADE_REASON
    costs = [_cost_of_bias(results, graded_tasks, entry, feature) for entry, feature in features.items()]
    signed = [sign * cost for sign, cost in zip((-1, 1), costs, strict=True) if cost is not None]
    if not signed:
        return f"it takes {MIN_TASKS} shared tasks with {next(iter(features.values())).needs}"
    total = np.sum(signed, axis=0)
    return Measurement.from_replicates(float(total[0]), total[1:])


def _cost_of_bias(results: Results, graded_tasks: Sequence[GradedTask], entry: Entry, feature: Feature) -> Array | None:
    """The score regained by taking the feature's effect out: with all tasks, and then without each in turn."""
    values = feature.aligned(graded_tasks)
    moments = _moments(graded_tasks, _gold_noise(graded_tasks), entry, values)
    if isinstance(jackknife_or_reason(effect, list(moments.values()), feature.needs), str):
        return None
    stacked = np.array([moments.get(graded.task.id, np.zeros(6)) for graded in graded_tasks])
    effects = np.array(
        [0, effect(stacked), *(effect(np.delete(stacked, task, axis=0)) for task in range(len(graded_tasks)))]
    )
    gains = []
    for graded, known in zip(graded_tasks, values, strict=True):
        filled = np.nan_to_num(known, nan=0 if np.isnan(known).all() else float(np.nanmean(known)))
        repeats = []
        for row in graded.scores[graded.rows[entry]]:
            row[~np.isnan(row)] = standardised(row[~np.isnan(row)])
            repeats.append(graded.gold.score(results.measure, row - effects[:, None] * filled))
        scores = np.mean(repeats, axis=0)
        gains.append(scores[1:] - scores[0])
    table = np.array(gains)
    without = (table[:, 1:].sum(axis=0) - np.diag(table[:, 1:])) / (len(table) - 1)
    return np.array([table[:, 0].mean(), *without])


def _is_noise_known(graded_tasks: Sequence[GradedTask]) -> bool:
    return all(((~np.isnan(graded.first_grades)).sum(axis=0) > 1).any() for graded in graded_tasks)


def _depends_on_noise(graded_tasks: Sequence[GradedTask], entry: Entry, feature: Feature) -> bool:
    """Whether a bias seems to be there, but would not if the grades were noisier than can be measured."""
    if _is_noise_known(graded_tasks):
        return False
    moments = list(_moments(graded_tasks, _gold_noise(graded_tasks), entry, feature.aligned(graded_tasks)).values())
    seen = jackknife_or_reason(effect, moments, feature.needs)
    at_worst = jackknife_or_reason(effect_if_gold_is_noisiest, moments, feature.needs)
    sign = 0 if isinstance(seen, str) else seen.interval().sign
    return bool(sign) and (isinstance(at_worst, str) or at_worst.interval().sign != sign)


def _why_unusable(results: Results, entry: Entry) -> str | None:
    return why_scores_are_unusable(
        [row for graded in results.graded_tasks for row in graded.scores[graded.rows.get(entry, [])]]
    )


def _moments(
    graded_tasks: Sequence[GradedTask], noise: Sequence[Array], entry: Entry, values: Sequence[Array]
) -> dict[str, Array]:
    by_task = {}
    for graded, errors, feature in zip(graded_tasks, noise, values, strict=True):
        repeats = []
        for scores in graded.scores[graded.rows.get(entry, [])]:
            known = ~np.isnan(scores + feature)
            if known.sum() >= MIN_ITEMS and np.ptp(feature[known]):
                repeats.append(
                    effect_moments(
                        without_floor_or_top(scores[known]), feature[known], graded.gold.values[known], errors[known]
                    )
                )
        if repeats:
            by_task[graded.task.id] = np.mean(repeats, axis=0)
    return by_task


def _scores_by_position(calls: Iterable[AnsweredCall]) -> Iterator[tuple[str, float, float]]:
    """Each item of each call that showed several, with the score that it got there and how early it came."""
    for call in calls:
        if len(call.shown) > 1:
            for observation in call.observations:
                yield observation.item, observation.value, -(observation.position - 0.5) / len(call.shown)


def _position(graded_tasks: Sequence[GradedTask], noise: Sequence[Array], calls: Calls) -> Measurement | str:
    """Within single calls, where an ensemble has not yet cancelled it. Being shown early counts as more."""
    moments = []
    for graded, errors in zip(graded_tasks, noise, strict=True):
        place = {item: index for index, item in enumerate(graded.gold.items)}
        seen = [
            (place[item], *rest) for item, *rest in _scores_by_position(calls.get(graded.task.id, ())) if item in place
        ]
        if len(seen) >= MIN_ITEMS:
            items, values, earliness = np.array(seen).T
            at = items.astype(int)
            moments.append(effect_moments(values, standardised(earliness), graded.gold.values[at], errors[at]))
    return jackknife_or_reason(effect, moments, _LISTS)


def _earliness(calls: Calls) -> Feature:
    """How early each item came on average, in the first repeat."""
    values = {}
    for task, task_calls in calls.items():
        first_repeat = _scores_by_position(call for call in task_calls if call.draw.repeat == 1)
        values[task] = mean_by_item((item, earliness) for item, _, earliness in first_repeat)
    return Feature("position", values, _LISTS)


def _gold_noise(graded_tasks: Sequence[GradedTask]) -> list[Array]:
    """For each task, the error variance of each item's gold. A settled grade is taken as exact."""
    return [
        noise_of_means(graded.first_grades)
        * [graded.gold.bands is None and graded.grades.settlement(item).gold is None for item in graded.gold.items]
        for graded in graded_tasks
    ]
