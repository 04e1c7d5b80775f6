"""Whether newer models judge better."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from judgementbench.analysis.complete_sets import complete_models
from judgementbench.analysis.contrasts import contrast
from judgementbench.analysis.findings.finding import (
    CORRECTED,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    certainty,
    sentence,
    stated_magnitude,
    with_interval,
)
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted
from judgementbench.core.records import Entry
from judgementbench.stats.contrasts import slope_weights
from judgementbench.stats.intervals import CorrectedTest, Measurement

_DAYS_IN_A_YEAR = 365.25
_ALL = "all models"


def progress(results: Results, board: Leaderboard) -> Finding | None:
    dated = [row.entry for row in board.model_rows if row.card.released]
    complete = complete_models(results, dated)
    rows = [board.by_entry[entry] for entry in complete.entries]
    families = defaultdict(list)
    for row in rows:
        families[row.card.family].append(row)
    groups = {**families, _ALL: rows} if len(families) > 1 else {_ALL: rows}
    measured = {name: slope for name, group in groups.items() if (slope := _slope(results, group))}
    if _ALL not in measured:
        return None
    family_count = len(measured) - 1
    # The families share half of the 10%, so that the overall slope is no harder to show for there being many.
    among, among_families = (2, 2 * family_count) if family_count else (1, 0)
    slopes = {name: slope.test(among if name == _ALL else among_families) for name, slope in measured.items()}
    trend, task_count = _describe_trend(slopes[_ALL]), measured[_ALL].tasks
    model_count = len({_model_of(results, row.entry) for row in rows})
    by_family = [
        f"in the {name} family they {_describe_trend(slope)}"
        for name, slope in slopes.items()
        if slope.interval.sign and name != _ALL
    ]
    method = (
        f"Every model is under {rows[0].entry.scaffold}. One with several settings counts once, by their mean. "
        "The slope is fitted on each task, and its interval is over tasks. It describes these models, and is no "
        f"forecast. {CORRECTED}"
    )
    every_model = {_model_of(results, entry) for entry in board.by_entry if not entry.is_blend}
    if others := len(every_model - {_model_of(results, entry) for entry in (*complete.entries, *complete.set_aside)}):
        method += f" Left out, with no release date or not under that scaffold: {counted(others, 'model')}."
    return Finding(
        "progress",
        "Are newer models better judges?",
        sentence([f"across {model_count} models on {task_count} tasks, scores {trend}", *by_family]),
        method,
        [
            Point.of(row, row.drawn_score, label=row.model_name, x=row.card.released, line=row.card.family)
            for row in rows
        ],
        Axis("Score"),
        Axis("Release date"),
        {"slopes_per_year": {name: slope.as_json() for name, slope in slopes.items()}},
        tasks=task_count,
        sets=[complete],
    )


def _describe_trend(slope: CorrectedTest) -> str:
    if slope.sign:
        return f"{'rose' if slope.sign > 0 else 'fell'} by {stated_magnitude(slope.interval, 3)} a year"
    if slope.interval.sign:
        return f"changed by {with_interval(slope.interval, 3)} a year, which {certainty(slope, 'the other slopes')}"
    return f"show no clear trend: the change is {with_interval(slope.interval, 3)} a year"


def _model_of(results: Results, entry: Entry) -> str:
    """The same for every reasoning effort, and any other setting."""
    return results.config.model(entry.model).id


def _slope(results: Results, rows: Sequence[LeaderboardRow]) -> Measurement | None:
    by_model = defaultdict(list)
    for row in rows:
        if row.card.released:
            by_model[_model_of(results, row.entry), row.card.released].append(row.entry)
    years = np.array([released.toordinal() / _DAYS_IN_A_YEAR for _, released in by_model])
    if len(set(years)) < 2:
        return None
    models = zip(by_model.values(), slope_weights(years).tolist(), strict=True)
    slope = contrast(results, {entry: weight / len(entries) for entries, weight in models for entry in entries})
    return slope.measurement if len(slope.tasks) >= MIN_TASKS else None
