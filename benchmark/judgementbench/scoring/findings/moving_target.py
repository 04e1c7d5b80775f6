"""Findings on whether each judge keeps up as the items change, and on whether one is too good on those it may know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np

from judgementbench.core.phrases import counted, listed, number
from judgementbench.core.records import Entry
from judgementbench.providers.catalogue import listed_details
from judgementbench.scoring.captions import describe_leak, with_interval
from judgementbench.scoring.findings.finding import (
    CORRECTED,
    MAX_ROWS,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    Table,
    stated_magnitude,
)
from judgementbench.scoring.item_groups import (
    MIN_ITEMS_IN_A_GROUP,
    GroupScorer,
    ItemGroup,
    by_generator,
    by_release,
    union,
)
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import Leaderboard
from judgementbench.stats.ceiling import item_means
from judgementbench.stats.drift import Drift, drifts
from judgementbench.stats.intervals import CorrectedTest

_MOST_STATED = 3
_AGAINST_OTHERS = (
    "Each model counts once, by the best of its most complete entries. Its change is set against the other models' on "
    "the same tasks, less any that stands out, since some items are harder for all. A fall is called clear only if no "
    f"common change explains it: in amount, in share or in signal to noise. {CORRECTED}"
)


@dataclass(frozen=True)
class _Split:
    """A division of the groups into two sides."""

    older: Sequence[str]
    newer: Sequence[str]
    name: str
    """The newer side, as a sentence names it."""


def by_generators(results: Results, board: Leaderboard) -> Finding | None:
    every = by_generator(results.graded_tasks)
    largest = sorted(every, key=lambda name: -sum(map(len, every[name].values())))[:MAX_ROWS]
    groups = {name: every[name] for name in every if name in largest}
    if ages := _generator_ages(results, groups):
        groups = {name: groups[name] for name in sorted(groups, key=ages.__getitem__)}
        sides = [[name for name in groups if ages[name] >= age] for age in sorted(set(ages.values()))[1:]]
        order = "Generators run from oldest to newest, and each step from older to newer ones is tested."
    else:
        sides = [[name] for name in groups]
        order = "No release or date says which generators are newer, so each is tested against the rest."
    splits = [
        _Split([name for name in groups if name not in newer], newer, f"answers by {listed(newer)}") for newer in sides
    ]
    if len(every) > len(groups):
        order += f" Of the {len(every)} generators, these {len(groups)} have the most items."
    question = "Does each judge keep up with every generator?"
    return _keeping_up(results, "keeping_up_by_generator", question, groups, splits, order)


def _generator_ages(results: Results, groups: Mapping[str, ItemGroup]) -> dict[str, int]:
    """Returns what orders the generators, if anything does: their dates, or else the first release to hold each."""
    config = results.config
    dates = {name: config.about(name).released or listed_details(config.model_id(name)).released for name in groups}
    known = {name: day.toordinal() for name, day in dates.items() if day}
    if len(known) == len(groups) and len(set(known.values())) > 1:
        return known
    releases = list(by_release(results.graded_tasks, results.first_releases or ()).values())
    places = {
        name: next(place for place, brought in enumerate(releases) if _overlap(group, brought))
        for name, group in groups.items()
    }
    return places if len(set(places.values())) > 1 else {}


def _overlap(first: ItemGroup, second: ItemGroup) -> bool:
    return any(set(items).intersection(second.get(task, ())) for task, items in first.items())


def by_releases(results: Results, board: Leaderboard) -> Finding | None:
    groups = by_release(results.graded_tasks, results.first_releases or ())
    names = list(groups)
    splits = [
        _Split(names[:place], names[place:], f'items added since release "{names[place - 1]}"')
        for place in range(1, len(names))
    ]
    order = "An item belongs to the release in which it first appeared. Each step from older to newer items is tested."
    question = "Does each judge keep up with newer items?"
    return _keeping_up(results, "keeping_up_by_release", question, groups, splits, order)


def _keeping_up(
    results: Results, key: str, question: str, groups: Mapping[str, ItemGroup], splits: Sequence[_Split], order: str
) -> Finding | None:
    judges = results.judges
    if len(judges) < 2 or len(results.tasks) < MIN_TASKS or len(groups) < 2:
        return None
    scorer = GroupScorer(results.graded_tasks, judges, results.measure)
    cells = {name: scorer.scores(group) for name, group in groups.items()}
    scores = {name: item_means(of_group.T) for name, of_group in cells.items() if not np.isnan(of_group).all()}
    if len(scores) < 2:
        return None
    measured: dict[tuple[int, Entry], Drift] = {}
    for place, split in enumerate(splits):
        older, newer = (scorer.scores(union(groups[name] for name in side)) for side in (split.older, split.newer))
        measured |= {(place, judges[row]): found for row, found in drifts(older, newer).items()}
    tests = {pair: found.test(len(measured)) for pair, found in measured.items()}
    # A judge that falls at one step also falls, by less, at those beside it.
    falls: dict[Entry, int] = {}
    for place, entry in sorted(
        (pair for pair in tests if tests[pair].sign), key=lambda pair: tests[pair].interval.value
    ):
        falls.setdefault(entry, place)
    sentences = [
        _describe_fall(results.name_of(entry), splits[place], measured[place, entry], tests[place, entry])
        for entry, place in list(falls.items())[:_MOST_STATED]
    ]
    if len(falls) > _MOST_STATED:
        sentences.append(f"{counted(len(falls) - _MOST_STATED, 'other judge')} fell behind too.")
    elif falls:
        sentences.append("No other judge clearly does.")
    detectable = _typical_detectable(list(tests.values()))
    if not tests:
        sentences.append("Too few tasks have enough such items to test any judge's change.")
    elif not falls:
        sentences.append("No judge clearly falls behind the others.")
    if detectable:
        sentences.append(f"A fall of about {number(detectable)} against the others would be found 80% of the time.")
    shown = next(iter(falls.values()), max((place for place, _ in tests), default=len(splits) - 1))
    changes = {entry: tests.get((shown, entry)) for entry in judges}
    title = f"Change on {splits[shown].name}, against the others'"
    rows = [
        [results.name_of(entry), *(_cell(of_group[row]) for of_group in scores.values()), _change(changes[entry])]
        for row, entry in enumerate(judges)
    ]
    return Finding(
        key,
        question,
        " ".join(sentences),
        f"Each score is within one group of items, on the tasks that have {MIN_ITEMS_IN_A_GROUP} or more. {order} "
        + _AGAINST_OTHERS,
        [_point(results, entry, change) for entry, change in changes.items()],
        Axis(title, reference=0),
        numbers={
            "scores": {
                str(entry): {name: _or_null(of_group[row]) for name, of_group in scores.items()}
                for row, entry in enumerate(judges)
            },
            "changes": [
                {"entry": str(entry), "newer": list(splits[place].newer), **_as_json(found, tests[place, entry])}
                for (place, entry), found in measured.items()
            ],
            "falling_behind": list(map(str, falls)),
            "detectable_gap": detectable,
        },
        tasks=int((~np.isnan(np.vstack(list(cells.values())))).any(axis=0).sum()),
        table=Table(["Judge", *scores, title], rows),
    )


def _describe_fall(name: str, split: _Split, found: Drift, test: CorrectedTest) -> str:
    return (
        f"{name} falls behind on {split.name}: it goes from {number(found.older)} to {number(found.newer)}, which is "
        f"{stated_magnitude(test.interval)} worse than the other judges' change."
    )


def _cell(score: float) -> str:
    return number(_or_null(score))


def _or_null(score: float) -> float | None:
    return None if np.isnan(score) else float(score)


def _change(test: CorrectedTest | None) -> str:
    return f"{with_interval(test.interval)}{', clear' if test.sign else ''}" if test else "too few to say"


def _as_json(found: Drift, test: CorrectedTest) -> dict[str, Any]:
    return {"score_older": found.older, "score_newer": found.newer, **test.as_json()}


def _point(results: Results, entry: Entry, change: CorrectedTest | None) -> Point:
    note = "" if change else "too few to say"
    return Point(results.name_of(entry), change.interval if change else None, results.card_of(entry).family, note=note)


def _typical_detectable(tests: Sequence[CorrectedTest]) -> float | None:
    sizes = [test.detectable for test in tests if test.detectable]
    return median(sizes) if sizes else None


def leaks(results: Results, board: Leaderboard) -> Finding | None:
    if not (tested := list(results.leaks.values())):
        return None
    sentences = [describe_leak(results.name_of(each.entry), each) for each in tested if each.advantage.sign]
    detectable = _typical_detectable([each.advantage for each in tested])
    if not sentences:
        sentences.append(f"Of {counted(len(tested), 'model')} that could be tested, none is clearly so.")
        if detectable:
            sentences.append(f"An advantage of about {number(detectable)} would be found 80% of the time.")
    if untested := len(results.judges) - len(tested):
        sentences.append(f"Not tested, for want of items of both sorts: {counted(untested, 'model')}.")
    return Finding(
        "leaks",
        "Is any model unusually good on the items that it may have seen?",
        " ".join(sentences),
        "These are the items that were sent to a model's provider, or were in a release, before the model came out. "
        "If that is every item, the latest are taken as unseen. "
        f"{_AGAINST_OTHERS} A leak that all the models share cannot show here.",
        [_point(results, each.entry, each.advantage) for each in tested],
        Axis("Advantage on those items, against the others'", reference=0),
        numbers={"entries": {str(each.entry): each.as_json() for each in tested}, "detectable_gap": detectable},
        tasks=len(results.tasks),
    )
