"""What advice, corrected wording and ensembling add to a model's score."""

from collections.abc import Mapping
from dataclasses import asdict, astuple

import numpy as np

from judgementbench.analysis.findings.finding import (
    MIN_TASKS,
    MOST_ROWS,
    Axis,
    Finding,
    Point,
    error_shares,
    sentence,
    size_of,
    stated,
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
_FEWEST_MODELS = 4

Step = list[tuple[LeaderboardRow, LeaderboardRow]]
"""Each model that took it, before and after."""


def gains(results: Results, board: Leaderboard) -> Finding | None:
    headlines, details = dict[str, Measurement](), dict[tuple[str, Entry], Measurement]()
    steps = _steps(board)
    for name, step in steps.items():
        before, after = _cells(results, step)
        changes = after - before
        if name == "corrected wording":
            # Elsewhere the two scaffolds make the very same calls.
            changes = changes[:, [bool(each.task.corrected_prompt) for each in results.graded_tasks]]
        changes = changes[:, ~np.isnan(changes).all(axis=0)]
        if changes.shape[1] < MIN_TASKS:
            continue
        headlines[name] = Measurement.mean_of(np.nanmean(changes, axis=0))
        for (row, _), each in zip(step, changes, strict=True):
            if len(step) > 1 and len(known := each[~np.isnan(each)]) >= MIN_TASKS:
                details[name, row.entry] = Measurement.mean_of(known)
    if not headlines:
        return None
    among, among_details = error_shares(len(headlines), len(details))
    overall = {name: each.interval(among) for name, each in headlines.items()}
    drawn, clauses = [], []
    for name, gain in overall.items():
        rows = [row for row, _ in steps[name]]
        who, family = ("all models", "") if rows[1:] else (rows[0].model_name, rows[0].card.family)
        own = [
            Point(f"{name.capitalize()}: {row.model_name}", found.interval(among_details), row.card.family)
            for row in rows
            if (found := details.get((name, row.entry)))
        ]
        headline = Point(f"{name.capitalize()}: {who}", gain, family)
        drawn += [headline, *own * (len(details) <= 2 * MOST_ROWS)]
        whose = "the average model's score" if rows[1:] else f"the score of {who}"
        clauses.append(
            f"{name} {'raises' if gain.sign > 0 else 'lowers'} {whose} by {size_of(gain, 3)}"
            if gain.sign
            else f"{name} changes {whose} by {stated(gain, 3)}, which may be chance"
        )
    return Finding(
        "gains",
        "What do scaffolds add?",
        sentence(clauses),
        "Paired differences over tasks, with intervals widened for their number. Prompt engineering is engineered "
        "against plain, and ensembling is a model's largest ensemble against one pass of it.",
        drawn,
        Axis("Gain in score", reference=0),
        numbers={
            "overall": {name: asdict(each) for name, each in overall.items()},
            "by_entry": [
                {"step": name, "entry": str(entry), **asdict(each.interval(among_details))}
                for (name, entry), each in details.items()
            ],
        },
    )


def gain_by_strength(results: Results, board: Leaderboard) -> Finding | None:
    tables = {}
    steps = {name: step for name, step in _steps(board).items() if name in ("prompt engineering", "ensembling")}
    for name, step in steps.items():
        before, after = _cells(results, step)
        shared = ~np.isnan(before + after).any(axis=0)
        if len(step) >= _FEWEST_MODELS and shared.sum() > MIN_TASKS and np.ptp(before[:, shared].mean(axis=1)):
            tables[name] = np.stack([before[:, shared].T, (after - before)[:, shared].T], axis=1)
    if not tables:
        return None
    slopes = {name: _slope(table).interval(len(tables)) for name, table in tables.items()}
    clauses = [
        f"stronger models gain {'more' if slope.sign > 0 else 'less'} from {name}: a model that starts 0.1 ahead gains "
        f"{size_of(_per_tenth(slope), 3)} {'more' if slope.sign > 0 else 'less'}"
        for name, slope in slopes.items()
        if slope.sign
    ]
    if unclear := [f"from {name}" for name, slope in slopes.items() if not slope.sign]:
        clauses.append(f"the data cannot tell whether stronger models gain more or less {' or '.join(unclear)}")
    drawn = max(reversed(slopes), key=lambda name: abs(slopes[name].sign))
    strengths, gained = tables[drawn].transpose(1, 2, 0)
    return Finding(
        "gain_by_strength",
        "Do stronger models gain less?",
        sentence(clauses),
        "It rests on the slope, across models, of the gain against the score without it. Strength and gain come from "
        "different tasks, since bad luck on a task would otherwise make a model look both weak and much improved. With "
        "few tasks the slope's size is understated. The dots use all tasks.",
        [
            Point(row.model_name, mean_interval(gain), row.card.family, float(strength.mean()))
            for (row, _), strength, gain in zip(steps[drawn], strengths, gained, strict=True)
        ],
        Axis(f"Gain from {drawn}", reference=0),
        Axis("Score without it"),
        {"slopes": {name: asdict(each) for name, each in slopes.items()}},
    )


def _slope(table: Array) -> Measurement:
    found, spread = Measurement.jackknife(_covariance_across_tasks, table), float(table[:, 0].mean(axis=0).var())
    return Measurement(found.value / spread, found.error / spread, found.tasks)


def _per_tenth(slope: Interval) -> Interval:
    return Interval(*(each / 10 for each in astuple(slope)))


def _covariance_across_tasks(table: Array) -> float:
    """Over models, of strength on one task with gain on another. `table` has shape (tasks, 2, models)."""
    strength, gain = (table - table.mean(axis=2, keepdims=True)).transpose(1, 0, 2)
    tasks, models = gain.shape
    return float((strength.sum(axis=0) @ gain.sum(axis=0) - np.sum(strength * gain)) / (tasks * (tasks - 1) * models))


def _steps(board: Leaderboard) -> Mapping[str, Step]:
    rows = {row.entry: row for row in board.model_rows if not row.entry.is_blend}
    steps = {
        name: [
            (row, rows[then])
            for entry, row in sorted(rows.items())
            if entry.scaffold == old and (then := Entry(entry.model, new)) in rows
        ]
        for name, (old, new) in _STEPS.items()
    }
    largest = {}
    for entry in sorted(rows, key=lambda each: (Ensemble.parse(each.scaffold).times, each)):
        base, times, is_fixed = Ensemble.parse(entry.scaffold)
        if times > 1 and not is_fixed and (single := Entry(entry.model, base)) in rows:
            largest[entry.model] = rows[single], rows[entry]
    return {name: step for name, step in (steps | {"ensembling": list(largest.values())}).items() if step}


def _cells(results: Results, step: Step) -> tuple[Array, Array]:
    return results.cells([before.entry for before, _ in step]), results.cells([after.entry for _, after in step])
