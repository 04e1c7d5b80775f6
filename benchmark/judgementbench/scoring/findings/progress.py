"""Findings on how good judges are: whether newer ones are better, and how much room is left."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

import numpy as np

from judgementbench.core.phrases import counted, number
from judgementbench.core.records import Entry
from judgementbench.scoring.captions import with_interval
from judgementbench.scoring.contrasts import contrast
from judgementbench.scoring.entry_sets import complete_models
from judgementbench.scoring.findings.finding import (
    CORRECTED,
    MAX_ROWS,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    best_of_each_model,
    certainty,
    first_drawn,
    qualified_name,
    sentence,
    stated_magnitude,
)
from judgementbench.scoring.graded_task import GradedTask
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import Leaderboard, LeaderboardRow
from judgementbench.stats.ceiling import (
    disattenuated,
    item_means,
    perfect_judge,
    single_rater_reliability,
    worth_in_raters,
)
from judgementbench.stats.intervals import CorrectedTest, Measurement, mean_interval, slope_weights
from judgementbench.stats.metrics import MIN_ITEMS, Array, Metric, agreement

_DAYS_IN_A_YEAR = 365.25
_ALL = "all models"
_CEILING = "the agreement between two halves of the raters"
_MOST_DIFFERING = 2


def progress(results: Results, board: Leaderboard) -> Finding | None:
    dated = [row.entry for row in board.model_rows if row.card.released]
    complete = complete_models(results, dated, with_efforts=True)
    rows = [board.by_entry[entry] for entry in complete.entries]
    lines = defaultdict(list)
    for row in rows:
        lines[row.card.line].append(row)
    groups = {**lines, _ALL: rows} if len(lines) > 1 else {_ALL: rows}
    measured = {name: slope for name, group in groups.items() if (slope := _slope(results, group))}
    if _ALL not in measured:
        return None
    line_count = len(measured) - 1
    # The lines share half of the 10%, so that the overall slope is no harder to show for there being many.
    among, among_lines = (2, 2 * line_count) if line_count else (1, 0)
    slopes = {name: slope.test(among if name == _ALL else among_lines) for name, slope in measured.items()}
    trend, task_count = _describe_trend(slopes[_ALL]), measured[_ALL].tasks
    model_count = _model_count(rows)
    by_line = [
        f"in the {name} line they {_describe_trend(slope)}"
        for name, slope in slopes.items()
        if slope.interval.sign and name != _ALL
    ]
    method = (
        f"Every model is under {rows[0].entry.scaffold}. One with several settings counts once, by their mean. "
        "The slope is fitted on each task, and its interval is over tasks. It describes these models, and is no "
        f"forecast. {CORRECTED}"
    )
    ids = {entry: results.cards[entry.model].model_id for entry in board.by_entry if not entry.is_blend}
    if others := len({*ids.values()} - {ids[entry] for entry in (*complete.entries, *complete.set_aside)}):
        method += f" Left out, with no release date or not under that scaffold: {counted(others, 'model')}."
    answer = sentence([f"across {model_count} models on {task_count} tasks, scores {trend}", *by_line])
    differing = dict(_differing_scaffolds(results, board, rows, slopes[_ALL], among))
    if differing:
        answer += f" That is under {rows[0].entry.scaffold}."
    for scaffold, (count, other) in list(differing.items())[:_MOST_DIFFERING]:
        answer += f" The answer differs under {scaffold}: across {count} models, scores {_describe_trend(other)}."
    return Finding(
        "progress",
        "Are newer models better judges?",
        answer,
        method,
        [Point.of(row, row.drawn_score, label=row.model_name, x=row.card.released, line=row.card.line) for row in rows],
        Axis("Score"),
        Axis("Release date"),
        {
            "slopes_per_year": {name: slope.as_json() for name, slope in slopes.items()},
            "differs_under": {scaffold: slope.as_json() for scaffold, (_, slope) in differing.items()},
        },
        tasks=task_count,
        sets=[complete],
    )


def _model_count(rows: Sequence[LeaderboardRow]) -> int:
    return len({row.card.model_id for row in rows})


def _differing_scaffolds(
    results: Results, board: Leaderboard, rows: Sequence[LeaderboardRow], stated: CorrectedTest, among: int
) -> Iterator[tuple[str, tuple[int, CorrectedTest]]]:
    """Yields each other scaffold under which the trend is not the `stated` one, with its count of models and slope.

    Fewer of the models may have it. So it must also differ from those same models' trend under the first scaffold.
    """
    others = Counter(entry.scaffold for entry in board.by_entry if entry.scaffold != rows[0].entry.scaffold)
    for scaffold in sorted(others, key=lambda name: (-others[name], name)):
        both = [(row, other) for row in rows if (other := board.by_entry.get(Entry(row.entry.model, scaffold)))]
        first, second = ([pair[side] for pair in both if not pair[1].notes.other_models] for side in (0, 1))
        if (before := _slope(results, first)) and (after := _slope(results, second)):
            slope = after.test(among)
            if slope.sign not in (stated.sign, before.test(among).sign):
                yield scaffold, (_model_count(second), slope)


def _describe_trend(slope: CorrectedTest) -> str:
    if slope.sign:
        return f"{'rose' if slope.sign > 0 else 'fell'} by {stated_magnitude(slope.interval, 3)} a year"
    if slope.interval.sign:
        return f"changed by {with_interval(slope.interval, 3)} a year, which {certainty(slope, 'the other slopes')}"
    return f"show no clear trend: the change is {with_interval(slope.interval, 3)} a year"


def _slope(results: Results, rows: Sequence[LeaderboardRow]) -> Measurement | None:
    by_model = defaultdict(list)
    for row in rows:
        if row.card.released:
            by_model[row.card.model_id, row.card.released].append(row.entry)
    years = np.array([released.toordinal() / _DAYS_IN_A_YEAR for _, released in by_model])
    if len(set(years)) < 2:
        return None
    models = zip(by_model.values(), slope_weights(years).tolist(), strict=True)
    slope = contrast(results, {entry: weight / len(entries) for entries, weight in models for entry in entries})
    return slope.measurement if len(slope.tasks) >= MIN_TASKS else None


def headroom(results: Results, board: Leaderboard) -> Finding | None:
    tables = {row.entry: _scores_and_ceilings(results, row) for row in board.model_rows}
    rows = [row for row in best_of_each_model(board) if len(tables[row.entry]) >= MIN_TASKS]
    if not rows:
        return None
    leader, entry_count = rows[0], len(board.model_rows)
    gaps = {row.entry: _to_ceiling(tables[row.entry], entry_count) for row in rows}
    to_perfect = {row.entry: _to_perfect_judge(tables[row.entry], entry_count) for row in rows}
    numbers = {str(row.entry): _numbers(tables[row.entry], gaps[row.entry], to_perfect[row.entry]) for row in rows}
    rater_scores = [
        value
        for graded in results.graded_tasks
        if (value := _one_against_the_rest(graded, results.measure)) is not None
    ]
    one_rater = mean_interval(np.array(rater_scores)) if rater_scores else None
    leader_numbers = numbers[str(leader.entry)]
    to_ceiling = _distance(gaps[leader.entry], _CEILING)
    answer = f"{qualified_name(leader)} scores {to_ceiling}"
    if shortfall := to_perfect[leader.entry]:
        answer += f", and {_distance(shortfall, 'a perfect judge')}"
    if worth := leader_numbers["worth_raters"]:
        how_well = "less well than one rater" if worth < 0.95 else f"about as well as {worth:.1f} raters together"
        answer += f"; it seems to judge {how_well}"
    method = (
        "Each model's best entry, paired with the ceiling measured on the same tasks. Below zero, it has passed the "
        "ceiling. Any such claim is corrected for the number of entries, and the intervals are not."
    )
    if corrected := leader_numbers["disattenuated"]:
        method += f" Against grades free of noise, the first would score about {number(corrected)}."
    if one_rater:
        method += f" One rater scores {with_interval(one_rater)} against the rest."
    return Finding(
        "headroom",
        "How much room is left?",
        f"{answer}.",
        method + first_drawn(len(rows), "models"),
        [Point.of(row, gaps[row.entry].interval) for row in rows[:MAX_ROWS]],
        Axis("Split-half ceiling minus score", reference=0),
        numbers={"entries": numbers, "one_rater_against_the_rest": asdict(one_rater) if one_rater else None},
        tasks=len(tables[leader.entry]),
    )


def describe_headroom(results: Results, board: Leaderboard, row: LeaderboardRow) -> str | None:
    """Says how far an entry is from a perfect judge or, if that cannot be estimated, from the ceiling."""
    table, entry_count = _scores_and_ceilings(results, row), len(board.model_rows)
    if len(table) < MIN_TASKS:
        return None
    if shortfall := _to_perfect_judge(table, entry_count):
        return _distance(shortfall, "a perfect judge")
    return _distance(_to_ceiling(table, entry_count), _CEILING)


def _to_ceiling(table: Array, entry_count: int) -> CorrectedTest:
    return Measurement.mean_of(table[:, 0] - table[:, 1]).test_as_best_of(entry_count).reversed


def _distance(shortfall: CorrectedTest, goal: str) -> str:
    value = shortfall.interval.value
    size = stated_magnitude(shortfall.interval) if shortfall.interval.sign else number(abs(value))
    distance = f"{size} {'below' if value > 0 else 'above'} {goal}"
    return distance if shortfall.sign else f"{distance}, which {certainty(shortfall, 'its being the best of many')}"


def _scores_and_ceilings(results: Results, row: LeaderboardRow) -> Array:
    """Returns the score, the split-half and the number of raters, in shape (tasks, 3)."""
    ceilings = results.ceilings
    return np.array(
        [
            (score, ceilings[task].split_half, ceilings[task].raters)
            for task, score in row.by_task.items()
            if task in ceilings
        ]
    )


def _reliabilities(table: Array) -> tuple[float, float]:
    """Returns one rater's reliability and a perfect judge's score. Both are NaN if the raters do not agree at all."""
    panels = table[:, 2].astype(int).tolist()
    single = single_rater_reliability(float(table[:, 1].mean()), panels)
    return (np.nan, np.nan) if single is None else (single, perfect_judge(single, panels))


def _to_perfect_judge(table: Array, entry_count: int) -> CorrectedTest | None:
    if mean_interval(table[:, 1]).sign <= 0:
        return None
    lead = Measurement.jackknife(lambda part: float(part[:, 0].mean()) - _reliabilities(part)[1], table)
    return None if np.isnan(lead.value) else lead.test_as_best_of(entry_count).reversed


def _numbers(table: Array, to_ceiling: CorrectedTest, to_perfect: CorrectedTest | None) -> dict[str, Any]:
    single, perfect = _reliabilities(table)
    corrected = disattenuated(float(table[:, 0].mean()), perfect) if to_perfect else None
    return {
        "to_ceiling": to_ceiling.as_json(),
        "to_perfect_judge": to_perfect.as_json() if to_perfect else None,
        "disattenuated": corrected,
        "worth_raters": worth_in_raters(corrected, single) if corrected else None,
    }


def _one_against_the_rest(graded: GradedTask, metric: Metric) -> float | None:
    scores = []
    for rater, grades in enumerate(graded.unselected_grades):
        rest = item_means(np.delete(graded.unselected_grades, rater, axis=0))
        if (both := ~np.isnan(grades + rest)).sum() >= MIN_ITEMS:
            scores.append(agreement(metric, rest[both], grades[both]))
    return fmean(scores) if scores else None
