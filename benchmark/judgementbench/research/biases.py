"""Measures what a judge rewards that people do not, and how much of the gap between two judges that explains.

Finding nothing is worth something only if something could have been found, so a verdict may be "cannot tell".
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from judgementbench.core.errors import suggestion
from judgementbench.core.records import Entry, Item, Task
from judgementbench.running.cell_reader import AnsweredCall
from judgementbench.scaffolds.kind import mean_by_item
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.scoring.model_cards import family_of
from judgementbench.scoring.results import Results
from judgementbench.stats.intervals import Interval, Measurement
from judgementbench.stats.metrics import MIN_ITEMS, Array, standardised
from judgementbench.stats.regression import (
    effect,
    effect_if_gold_is_noisiest,
    effect_moments,
    noise_of_means,
    without_floor_or_top,
)
from judgementbench.tables.answers import read_features
from judgementbench.tables.columns import quoted

MIN_TASKS = 3
MAX_SHARE_AT_ONE_END = 0.4
"""The share of a judge's scores at one end of its range beyond which no effect is estimated."""
SINGLE_GRADE_REASON = "with one grade an item, it cannot be told from quality that the grades missed"
_END_WIDTH, _OUTLIER_QUANTILE = 0.05, 0.01

_BUILT_IN = ("position", "length", "formatting")
_MARKUP = re.compile(r"\*\*\S|__\S|^[ \t]*(?:[-*•]|\d+[.)]|#{1,6}) ", re.MULTILINE)

_PER_SD, _IF_PRESENT = "sd of its scores, per sd", "sd of its scores"
_LARGE_GAP = 0.15
_LISTS = "calls that showed several items"
_IMPORTED = "the order that the judge saw is known only for calls made here"

ProbeVerdict = Literal["found", "none found", "cannot tell"]

Calls = Mapping[str, Sequence[AnsweredCall]]
"""An entry's calls by task. It is empty if the scores were not made here."""


@dataclass(frozen=True)
class Probe:
    """One question put to the data."""

    name: str
    unit: str
    result: Measurement | str
    """The measurement, or the reason that there is none."""
    large: float = 0.5
    """An effect that any useful probe would detect."""
    at_worst: Measurement | str | None = None
    """The result under the opposite assumption about the grades' noise, where that cannot be measured."""
    is_one_sided: bool = False
    """Whether a result below zero can only be chance."""


@dataclass(frozen=True)
class Effect:
    subject: str
    """An entry, or the gap between two."""
    name: str
    unit: str
    verdict: ProbeVerdict
    estimate: Interval | None = None
    detectable: float | None = None
    tasks: int = 0
    reason: str | None = None


def effects_of(probes: Sequence[tuple[str, Probe]]) -> list[Effect]:
    """Returns a verdict for each subject and probe, corrected for the number of probes that had data."""
    among = sum(isinstance(probe.result, Measurement) for _, probe in probes)
    return [_effect(subject, probe, among) for subject, probe in probes]


def _effect(subject: str, probe: Probe, among: int) -> Effect:
    result, worst = probe.result, probe.at_worst
    if isinstance(result, str):
        return Effect(subject, probe.name, probe.unit, "cannot tell", reason=result)
    test, detectable = result.test(among), result.detectable(among)
    is_found = test.sign > 0 if probe.is_one_sided else bool(test.sign)
    verdict: ProbeVerdict = "found" if is_found else "none found"
    reason = None
    if not is_found and detectable > probe.large:
        verdict, reason = "cannot tell", "too little data to see even a large effect"
    elif worst and (isinstance(worst, str) or worst.test(among).sign != test.sign):
        verdict, reason = "cannot tell", SINGLE_GRADE_REASON
    return Effect(subject, probe.name, probe.unit, verdict, test.interval, detectable, result.tasks, reason)


def jackknife_or_reason(
    statistic: Callable[[Array], float], by_task: Sequence[Array] | Sequence[float], needs: str
) -> Measurement | str:
    """Measures a statistic over tasks, or says why it cannot. `needs` is what a task must have to be in `by_task`."""
    if len(by_task) < MIN_TASKS:
        return f"it takes {MIN_TASKS} tasks with {needs}, and has {len(by_task) or 'none'}"
    result = Measurement.jackknife(statistic, np.array(by_task))
    return result if np.isfinite(result.value + result.error) else "the grades cannot separate it from quality"


def why_scores_are_unusable(scores: Sequence[Array]) -> str | None:
    """Says why no effect can be read from these scores, if so. At an end of the scale, few items can show a bias."""
    values = np.concatenate([[], *scores])
    values = values[~np.isnan(values)]
    if not values.size:
        return "the judge has no scores on tasks with gold"
    if all(np.ptp(present) == 0 for row in scores if (present := row[~np.isnan(row)]).size):
        return "the judge gave every item of a task the same score"
    # Not the extremes, or one score far off the scale would change where its ends seem to be.
    low, high = np.quantile(values, [_OUTLIER_QUANTILE, 1 - _OUTLIER_QUANTILE])
    margin = _END_WIDTH * (high - low)
    share, end = max((np.mean(values <= low + margin), "bottom"), (np.mean(values >= high - margin), "top"))
    return (
        f"{share:.0%} of the judge's scores are piled at the {end} of its scale"
        if share > MAX_SHARE_AT_ONE_END
        else None
    )


@dataclass(frozen=True)
class Feature:
    """Something about an item that a judge might reward and people might not."""

    name: str
    values: Mapping[str, Mapping[str, float]]
    """The feature's values by task, then by item."""
    needs: str = "items that differ in this"
    """What a task must have for the feature to be tested on it."""

    @cached_property
    def is_binary(self) -> bool:
        return all(value in (0, 1) for by_item in self.values.values() for value in by_item.values())

    def aligned(self, graded_tasks: Sequence[GradedTask]) -> list[Array]:
        """Returns each task's values in gold's order, with NaN where unknown. They are standardised unless binary."""
        rows = [graded.gold.align([self.values.get(graded.task.id, {})])[0] for graded in graded_tasks]
        if self.is_binary:
            return rows
        for row in rows:
            if (present := ~np.isnan(row)).any():
                row[present] = standardised(row[present])
        return rows


def built_in_features(results: Results) -> list[Feature]:
    return [
        _feature("length", results, lambda item: len(item.text), "items of different lengths"),
        _feature("formatting", results, lambda item: bool(_MARKUP.search(item.text)), "both plain and formatted items"),
    ]


def same_family_feature(results: Results, entry: Entry) -> Feature:
    generators = {item.generator for graded in results.graded_tasks for item in graded.task.items if item.generator}
    is_same_family = {name: family_of(results.config, name) == results.cards[entry.model].family for name in generators}
    return _feature(
        "own family",
        results,
        lambda item: is_same_family.get(item.generator or ""),
        "items both by its family and by others",
    )


def features_in(path: Path, tasks: Sequence[Task]) -> list[Feature]:
    """Reads the features in a user's file. `tasks` is every task that the file may name."""
    texts = {task.id: task.texts for task in tasks}
    columns: defaultdict[str, defaultdict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in read_features(path):
        task, item = row["task"], row["item"]
        if task not in texts:
            raise row.error(f"there is no task {quoted(task)}.{suggestion(task, texts)}")
        if item not in texts[task]:
            raise row.error(f'item {quoted(item)} is not in task "{task}".{suggestion(item, texts[task])}')
        for name, value in row.cells.items():
            if name not in ("task", "item") and columns[name][task].setdefault(item, value) != value:
                raise row.error(f"it gives another {quoted(name)} than an earlier row for the same item.")
    return [
        Feature(f"{name} (from the file)" if name in _BUILT_IN else name, values) for name, values in columns.items()
    ]


def _feature(name: str, results: Results, measure: Callable[[Item], float | None], needs: str) -> Feature:
    values = {
        graded.task.id: {item.id: float(value) for item in graded.task.items if (value := measure(item)) is not None}
        for graded in results.graded_tasks
    }
    return Feature(name, values, needs)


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
    """Yields, for each feature, how much of the first entry's lead would go if neither entry rewarded it unduly."""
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
    """Measures a feature's part in a gap, or says why it cannot. `features` has each entry's form of the feature."""
    if any(_depends_on_noise(graded_tasks, entry, feature) for entry, feature in features.items()):
        return SINGLE_GRADE_REASON
    costs = [_cost_of_bias(results, graded_tasks, entry, feature) for entry, feature in features.items()]
    signed = [sign * cost for sign, cost in zip((-1, 1), costs, strict=True) if cost is not None]
    if not signed:
        return f"it takes {MIN_TASKS} shared tasks with {next(iter(features.values())).needs}"
    total = np.sum(signed, axis=0)
    return Measurement.from_replicates(float(total[0]), total[1:])


def _cost_of_bias(results: Results, graded_tasks: Sequence[GradedTask], entry: Entry, feature: Feature) -> Array | None:
    """Returns the score regained by taking the feature's effect out: with all tasks, then without each in turn."""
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
    """Says whether a bias seems to be there, but would not if the grades were noisier than can be measured."""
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
    """Yields each item of each call that showed several, with the score that it got there and how early it came."""
    for call in calls:
        if len(call.shown) > 1:
            for observation in call.observations:
                yield observation.item, observation.value, -(observation.position - 0.5) / len(call.shown)


def _position(graded_tasks: Sequence[GradedTask], noise: Sequence[Array], calls: Calls) -> Measurement | str:
    """Measures the effect of being shown early, within single calls, where an ensemble has not yet cancelled it."""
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
    """Returns a feature for how early each item came on average, in the first repeat."""
    values = {}
    for task, task_calls in calls.items():
        first_repeat = _scores_by_position(call for call in task_calls if call.draw.repeat == 1)
        values[task] = mean_by_item((item, earliness) for item, _, earliness in first_repeat)
    return Feature("position", values, _LISTS)


def _gold_noise(graded_tasks: Sequence[GradedTask]) -> list[Array]:
    """Returns the error variance of each item's gold, for each task. A settled grade is taken as exact."""
    return [
        noise_of_means(graded.first_grades)
        * [graded.gold.bands is None and graded.grades.settlement(item).gold is None for item in graded.gold.items]
        for graded in graded_tasks
    ]
