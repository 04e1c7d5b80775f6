"""What advice, corrected wording and ensembling add to a model's score."""

from collections.abc import Mapping
from dataclasses import asdict, astuple

import numpy as np

from judgementbench.analysis.findings.finding import (
    MAX_ROWS,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    bonferroni_counts,
    sentence,
    stated_magnitude,
    with_interval,
)
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.results import Results
from judgementbench.core.records import Entry
from judgementbench.scaffolds.library import Ensemble
from judgementbench.stats.intervals import Interval, Measurement, mean_interval
from judgementbench.stats.metrics import Array

_STEPS = {
    "prompt engineering": ("plain", "engineered"),
    "advice alone": ("plain", "engineered-original"),
    "corrected wording": ("engineered-original", "engineered"),
}
_MIN_MODELS = 4

Step = list[tuple[LeaderboardRow, LeaderboardRow]]
"""A change of scaffold: the rows before and after it, for each model that has both."""


def gains(results: Results, board: Leaderboard) -> Finding | None:
    headlines: dict[str, Measurement] = {}
    details: dict[tuple[str, Entry], Measurement] = {}
    steps = _steps(board)
    for name, step in steps.items():
        before, after = _cells(results, step)
        changes = after - before
        if name == "corrected wording":
            # Elsewhere the two scaffolds make the very same calls.
            changes = changes[:, [bool(graded.task.corrected_prompt) for graded in results.graded_tasks]]
        changes = changes[:, ~np.isnan(changes).all(axis=0)]
        if changes.shape[1] < MIN_TASKS:
            continue
        headlines[name] = Measurement.mean_of(np.nanmean(changes, axis=0))
        for (row, _), model_changes in zip(step, changes, strict=True):
            present = model_changes[~np.isnan(model_changes)]
            if len(step) > 1 and len(present) >= MIN_TASKS:
                details[name, row.entry] = Measurement.mean_of(present)
    if not headlines:
        return None
    among, among_details = bonferroni_counts(len(headlines), len(details))
    overall = {name: gain.interval(among) for name, gain in headlines.items()}
    by_entry = {key: gain.interval(among_details) for key, gain in details.items()}
    details_fit = len(details) <= 2 * MAX_ROWS
    points, clauses = [], []
    for name, gain in overall.items():
        rows = [row for row, _ in steps[name]]
        step_label = name.capitalize()
        if len(rows) > 1:
            whose = "the average model's score"
            points.append(Point(f"{step_label}: all models", gain))
        else:
            whose = f"the score of {rows[0].model_name}"
            points.append(Point(f"{step_label}: {rows[0].model_name}", gain, rows[0].card.family))
        for row in rows:
            if details_fit and (name, row.entry) in by_entry:
                points.append(Point(f"{step_label}: {row.model_name}", by_entry[name, row.entry], row.card.family))
        if gain.sign:
            clauses.append(f"{name} {'raises' if gain.sign > 0 else 'lowers'} {whose} by {stated_magnitude(gain, 3)}")
        else:
            clauses.append(f"{name} changes {whose} by {with_interval(gain, 3)}, which may be chance")
    return Finding(
        "gains",
        "What do scaffolds add?",
        sentence(clauses),
        "Paired differences over tasks, with intervals widened for their number. Prompt engineering is engineered "
        "against plain, and ensembling is a model's largest ensemble against one pass of it.",
        points,
        Axis("Gain in score", reference=0),
        numbers={
            "overall": {name: asdict(gain) for name, gain in overall.items()},
            "by_entry": [
                {"step": name, "entry": str(entry), **asdict(gain)} for (name, entry), gain in by_entry.items()
            ],
        },
    )


def gain_by_strength(results: Results, board: Leaderboard) -> Finding | None:
    tables = {}
    steps = {name: step for name, step in _steps(board).items() if name in ("prompt engineering", "ensembling")}
    for name, step in steps.items():
        before, after = _cells(results, step)
        shared = ~np.isnan(before + after).any(axis=0)
        if len(step) >= _MIN_MODELS and shared.sum() > MIN_TASKS and np.ptp(before[:, shared].mean(axis=1)):
            tables[name] = np.stack([before[:, shared].T, (after - before)[:, shared].T], axis=1)
    if not tables:
        return None
    slopes = {name: _slope(table).interval(len(tables)) for name, table in tables.items()}
    clauses = [
        f"stronger models gain {'more' if slope.sign > 0 else 'less'} from {name}: a model that starts 0.1 ahead gains "
        f"{stated_magnitude(_per_tenth(slope), 3)} {'more' if slope.sign > 0 else 'less'}"
        for name, slope in slopes.items()
        if slope.sign
    ]
    if unclear := [f"from {name}" for name, slope in slopes.items() if not slope.sign]:
        clauses.append(f"the data cannot tell whether stronger models gain more or less {' or '.join(unclear)}")
    # The last step whose slope is clear, or else the last of all.
    drawn_step = max(reversed(slopes), key=lambda name: abs(slopes[name].sign))
    strengths, gained = tables[drawn_step].transpose(1, 2, 0)
    return Finding(
        "gain_by_strength",
        "Do stronger models gain less?",
        sentence(clauses),
        "It rests on the slope, across models, of the gain against the score without it. Strength and gain come from "
        "different tasks, since bad luck on a task would otherwise make a model look both weak and much improved. With "
        "few tasks the slope's size is understated. The dots use all tasks.",
        [
            Point(row.model_name, mean_interval(gain), row.card.family, float(strength.mean()))
            for (row, _), strength, gain in zip(steps[drawn_step], strengths, gained, strict=True)
        ],
        Axis(f"Gain from {drawn_step}", reference=0),
        Axis("Score without it"),
        {"slopes": {name: asdict(slope) for name, slope in slopes.items()}},
    )


def _slope(table: Array) -> Measurement:
    covariance = Measurement.jackknife(_covariance_across_tasks, table)
    variance = float(table[:, 0].mean(axis=0).var())
    return Measurement(covariance.value / variance, covariance.error / variance, covariance.tasks)


def _per_tenth(slope: Interval) -> Interval:
    return Interval(*(value / 10 for value in astuple(slope)))


def _covariance_across_tasks(table: Array) -> float:
    """Over models, of strength on one task with gain on another. `table` has shape (tasks, 2, models)."""
    strength, gain = (table - table.mean(axis=2, keepdims=True)).transpose(1, 0, 2)
    tasks, models = gain.shape
    return float((strength.sum(axis=0) @ gain.sum(axis=0) - np.sum(strength * gain)) / (tasks * (tasks - 1) * models))


def _steps(board: Leaderboard) -> Mapping[str, Step]:
    rows = {row.entry: row for row in board.model_rows if not row.entry.is_blend}
    steps: dict[str, Step] = {name: [] for name in _STEPS}
    for name, (old, new) in _STEPS.items():
        for entry in sorted(rows):
            if entry.scaffold == old and (after := Entry(entry.model, new)) in rows:
                steps[name].append((rows[entry], rows[after]))
    largest_ensembles = {}
    for entry in sorted(rows, key=lambda entry: (Ensemble.parse(entry.scaffold).times, entry)):
        base, times, is_fixed = Ensemble.parse(entry.scaffold)
        if times > 1 and not is_fixed and (single := Entry(entry.model, base)) in rows:
            largest_ensembles[entry.model] = rows[single], rows[entry]
    steps["ensembling"] = list(largest_ensembles.values())
    return {name: step for name, step in steps.items() if step}


def _cells(results: Results, step: Step) -> tuple[Array, Array]:
    return results.cells([before.entry for before, _ in step]), results.cells([after.entry for _, after in step])
