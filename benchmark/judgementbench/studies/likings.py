"""What a judge rewards that people do not, and how much of the gap between two judges that explains."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from judgementbench.analysis.evidence import Evidence
from judgementbench.analysis.results import Results
from judgementbench.records import Entry
from judgementbench.scaffolds import Outcome
from judgementbench.stats.intervals import Measured
from judgementbench.stats.metrics import MIN_ITEMS, Array, standardised
from judgementbench.stats.partial import effect, effect_moments, noise_of_means
from judgementbench.studies.effects import MIN_TASKS, Probe, measured, pile_up
from judgementbench.studies.features import Feature, own_family

_PER_SD, _IF_PRESENT = "sd of its scores, per sd", "sd of its scores"
_LARGE_GAP = 0.15


def likings(
    results: Results, entry: Entry, features: Sequence[Feature], calls: Mapping[str, Sequence[Outcome]]
) -> list[Probe]:
    """`calls` holds the entry's outcomes by task, and is empty if its scores were not made here."""
    blocked = _pile_up(results, entry)
    probes = [Probe("position", _PER_SD, blocked or _position(results.evidence, calls))]
    for feature in (*features, own_family(results, entry)):
        moments = _moments(results.evidence, entry, feature.aligned(results.evidence))
        found = blocked or measured(effect, list(moments.values()))
        probes.append(Probe(feature.name, _IF_PRESENT if feature.is_binary else _PER_SD, found))
    return probes


def explain_gap(results: Results, a: Entry, b: Entry, features: Sequence[Feature]) -> Iterator[Probe]:
    """For each feature, how much of a's lead over b would go if neither judge rewarded it unduly."""
    shared = [each for each in results.evidence if a in each.rows and b in each.rows]
    pairs = [*((each, each) for each in features), (own_family(results, a), own_family(results, b))]
    for ours, theirs in pairs:
        found: Measured | str | None = _pile_up(results, a) or _pile_up(results, b)
        if not found:
            costs = [_cost_of_liking(results, shared, *each) for each in ((a, ours), (b, theirs))]
            known = [sign * cost for sign, cost in zip((-1, 1), costs, strict=True) if cost is not None]
            found = f"neither judge's liking for it can be measured on {MIN_TASKS} shared tasks"
            if known:
                whole, *without = np.sum(known, axis=0).tolist()
                found = Measured(whole, float(np.std(without)) * (len(without) - 1) ** 0.5, len(without))
        yield Probe(ours.name, "score that a gains on b by it", found, _LARGE_GAP)


def _cost_of_liking(results: Results, evidence: Sequence[Evidence], entry: Entry, feature: Feature) -> Array | None:
    """The score regained by taking the feature's effect out: with all tasks, and then without each in turn."""
    values = feature.aligned(evidence)
    moments = _moments(evidence, entry, values)
    if isinstance(measured(effect, list(moments.values())), str):
        return None
    stacked = np.array([moments.get(each.task.id, np.zeros(5)) for each in evidence])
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


def _pile_up(results: Results, entry: Entry) -> str | None:
    return pile_up([row for each in results.evidence for row in each.scores[each.rows.get(entry, [])]])


def _moments(evidence: Sequence[Evidence], entry: Entry, values: Sequence[Array]) -> dict[str, Array]:
    found = {}
    for each, feature in zip(evidence, values, strict=True):
        noise, repeats = _gold_noise(each), []
        for scores in each.scores[each.rows.get(entry, [])]:
            known = ~np.isnan(scores + feature)
            if known.sum() >= MIN_ITEMS and np.ptp(feature[known]):
                repeats.append(effect_moments(scores[known], feature[known], each.key.gold[known], noise[known]))
        if repeats:
            found[each.task.id] = np.mean(repeats, axis=0)
    return found


def _position(evidence: Sequence[Evidence], calls: Mapping[str, Sequence[Outcome]]) -> Measured | str:
    """Within single calls, where an ensemble has not yet cancelled it. Being shown early counts as more."""
    moments = []
    for each in evidence:
        place = {item: index for index, item in enumerate(each.key.items)}
        seen = [
            (place[one.item], one.value, -(one.position - 0.5) / len(outcome.call.shown))
            for outcome in calls.get(each.task.id, ())
            for one in outcome.reading.observations
            if one.item in place and outcome.call.shown[1:]
        ]
        if len(seen) >= MIN_ITEMS:
            items, values, earliness = np.array(seen).T
            at = items.astype(int)
            moments.append(effect_moments(values, standardised(earliness), each.key.gold[at], _gold_noise(each)[at]))
    return measured(effect, moments) if moments else "no call made here showed it several items"


def _gold_noise(evidence: Evidence) -> Array:
    """A settled grade is taken as exact."""
    is_mean = [
        evidence.key.bands is None and evidence.grades.settlement(item).gold is None for item in evidence.key.items
    ]
    return np.where(is_mean, noise_of_means(evidence.panel), 0.0)
