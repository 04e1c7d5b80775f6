"""What a judge rewards that people do not, and how much of the gap between two judges that explains."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from judgementbench.analysis.graded_task import Evidence
from judgementbench.analysis.results import Results
from judgementbench.audit.effects import MIN_TASKS, ONE_GRADE, Probe, measured, pile_up
from judgementbench.audit.features import Feature, own_family
from judgementbench.core.records import Entry
from judgementbench.scaffolds import Outcome
from judgementbench.scaffolds.protocol import mean_by_item
from judgementbench.stats.intervals import Measured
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


def likings(results: Results, entry: Entry, features: Sequence[Feature], calls: Calls) -> list[Probe]:
    evidence, blocked = results.evidence, _pile_up(results, entry)
    noise = _gold_noise(evidence)
    probes = [Probe("position", _PER_SD, blocked or (_position(evidence, noise, calls) if calls else _IMPORTED))]
    for feature in (*features, own_family(results, entry)):
        moments = list(_moments(evidence, noise, entry, feature.aligned(evidence)).values())
        found = blocked or measured(effect, moments, feature.needs)
        at_worst = None if _is_noise_known(evidence) else measured(effect_if_gold_is_noisiest, moments, feature.needs)
        probes.append(Probe(feature.name, _IF_PRESENT if feature.is_binary else _PER_SD, found, at_worst=at_worst))
    return probes


def explain_gap(results: Results, calls: Mapping[Entry, Calls], features: Sequence[Feature]) -> Iterator[Probe]:
    """For each feature, how much of the first entry's lead would go if neither of the two rewarded it unduly."""
    a, b = calls
    shared = [each for each in results.evidence if a in each.rows and b in each.rows]
    blocked = _pile_up(results, a) or _pile_up(results, b)

    def part(evidence: Sequence[Evidence], ours: Feature, theirs: Feature, blocked: str | None) -> Probe:
        found: Measured | str | None = blocked
        if not found and any(_hangs_on_noise(evidence, *each) for each in ((a, ours), (b, theirs))):
            found = ONE_GRADE
        if not found:
            costs = [_cost_of_liking(results, evidence, *each) for each in ((a, ours), (b, theirs))]
            known = [sign * cost for sign, cost in zip((-1, 1), costs, strict=True) if cost is not None]
            found = f"it takes {MIN_TASKS} shared tasks with {ours.needs}"
            if known:
                whole, *without = np.sum(known, axis=0).tolist()
                found = Measured(whole, float(np.std(without)) * (len(without) - 1) ** 0.5, len(without))
        return Probe(ours.name, "score", found, _LARGE_GAP)

    # Each repeat has an order of its own, and a feature has one value for an item.
    first = [replace(each, cells=[cell for cell in each.cells if cell.repeat == 1]) for each in shared]
    first = [each for each in first if a in each.rows and b in each.rows]
    unseen = None if calls[a] and calls[b] else _IMPORTED
    yield part(first, _earliness(calls[a]), _earliness(calls[b]), blocked or unseen)
    for feature in features:
        yield part(shared, feature, feature, blocked)
    yield part(shared, own_family(results, a), own_family(results, b), blocked)


def _cost_of_liking(results: Results, evidence: Sequence[Evidence], entry: Entry, feature: Feature) -> Array | None:
    """The score regained by taking the feature's effect out: with all tasks, and then without each in turn."""
    values = feature.aligned(evidence)
    moments = _moments(evidence, _gold_noise(evidence), entry, values)
    if isinstance(measured(effect, list(moments.values()), feature.needs), str):
        return None
    stacked = np.array([moments.get(each.task.id, np.zeros(6)) for each in evidence])
    effects = np.array(
        [0, effect(stacked), *(effect(np.delete(stacked, task, axis=0)) for task in range(len(evidence)))]
    )
    gains = []
    for each, known in zip(evidence, values, strict=True):
        filled = np.nan_to_num(known, nan=0 if np.isnan(known).all() else float(np.nanmean(known)))
        repeats = []
        for row in each.scores[each.rows[entry]]:
            row[~np.isnan(row)] = standardised(row[~np.isnan(row)])
            repeats.append(each.key.score(results.measure, row - effects[:, None] * filled))
        scores = np.mean(repeats, axis=0)
        gains.append(scores[1:] - scores[0])
    table = np.array(gains)
    without = (table[:, 1:].sum(axis=0) - np.diag(table[:, 1:])) / (len(table) - 1)
    return np.array([table[:, 0].mean(), *without])


def _is_noise_known(evidence: Sequence[Evidence]) -> bool:
    return all(((~np.isnan(each.panel)).sum(axis=0) > 1).any() for each in evidence)


def _hangs_on_noise(evidence: Sequence[Evidence], entry: Entry, feature: Feature) -> bool:
    """Whether a liking seems to be there, but would not if the grades were noisier than can be measured."""
    if _is_noise_known(evidence):
        return False
    moments = list(_moments(evidence, _gold_noise(evidence), entry, feature.aligned(evidence)).values())
    seen, at_worst = (measured(each, moments, feature.needs) for each in (effect, effect_if_gold_is_noisiest))
    sign = 0 if isinstance(seen, str) else seen.interval().sign
    return bool(sign) and (isinstance(at_worst, str) or at_worst.interval().sign != sign)


def _pile_up(results: Results, entry: Entry) -> str | None:
    return pile_up([row for each in results.evidence for row in each.scores[each.rows.get(entry, [])]])


def _moments(
    evidence: Sequence[Evidence], noise: Sequence[Array], entry: Entry, values: Sequence[Array]
) -> dict[str, Array]:
    found = {}
    for each, errors, feature in zip(evidence, noise, values, strict=True):
        repeats = []
        for scores in each.scores[each.rows.get(entry, [])]:
            known = ~np.isnan(scores + feature)
            if known.sum() >= MIN_ITEMS and np.ptp(feature[known]):
                repeats.append(
                    effect_moments(unbent(scores[known]), feature[known], each.key.gold[known], errors[known])
                )
        if repeats:
            found[each.task.id] = np.mean(repeats, axis=0)
    return found


def _sightings(outcomes: Iterable[Outcome]) -> Iterator[tuple[str, float, float]]:
    """Each item of each call that showed several, with the score that it got there and how early it came."""
    for outcome in outcomes:
        if (shown := len(outcome.call.shown)) > 1:
            yield from ((one.item, one.value, -(one.position - 0.5) / shown) for one in outcome.reading.observations)


def _position(evidence: Sequence[Evidence], noise: Sequence[Array], calls: Calls) -> Measured | str:
    """Within single calls, where an ensemble has not yet cancelled it. Being shown early counts as more."""
    moments = []
    for each, errors in zip(evidence, noise, strict=True):
        place = {item: index for index, item in enumerate(each.key.items)}
        seen = [(place[item], *rest) for item, *rest in _sightings(calls.get(each.task.id, ())) if item in place]
        if len(seen) >= MIN_ITEMS:
            items, values, earliness = np.array(seen).T
            at = items.astype(int)
            moments.append(effect_moments(values, standardised(earliness), each.key.gold[at], errors[at]))
    return measured(effect, moments, _LISTS)


def _earliness(calls: Calls) -> Feature:
    """How early each item came on average, in the first repeat."""
    values = {
        task: mean_by_item(
            (item, early) for item, _, early in _sightings(each for each in outcomes if each.call.draw.repeat == 1)
        )
        for task, outcomes in calls.items()
    }
    return Feature("position", values, _LISTS)


def _gold_noise(evidence: Sequence[Evidence]) -> list[Array]:
    """For each task, the error variance of each item's gold. A settled grade is taken as exact."""
    return [
        noise_of_means(each.panel)
        * [each.key.bands is None and each.grades.settlement(item).gold is None for item in each.key.items]
        for each in evidence
    ]
