"""What advice, corrected wording and ensembling add to a model's score."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from judgementbench.analysis.leaderboard import Leaderboard, Row
from judgementbench.analysis.results import Results
from judgementbench.findings.finding import MIN_TASKS, MOST_ROWS, Axis, Finding, Point, stated
from judgementbench.phrases import counted, listed
from judgementbench.records import Entry
from judgementbench.scaffolds.library import Ensemble
from judgementbench.stats.intervals import Measured, mean_interval
from judgementbench.stats.metrics import Array

_STEPS = {
    "prompt engineering": ("plain", "engineered"),
    "advice alone": ("plain", "engineered-original"),
    "corrected wording": ("engineered-original", "engineered"),
}
_FEWEST_MODELS = 4

Step = list[tuple[Row, Row]]
"""Each model that took it, before and after."""


def gains(results: Results, board: Leaderboard) -> Finding | None:
    found: list[tuple[str, Row | None, Measured]] = []
    for name, step in _steps(board).items():
        before, after = _cells(results, step)
        # Elsewhere the two scaffolds make the very same calls.
        counts = np.array(
            [name != "corrected wording" or bool(each.task.corrected_prompt) for each in results.evidence]
        )
        changes = (after - before)[:, counts]
        tested = [(None, changes.mean(axis=0))] * (len(step) > 1) + [
            (row, each) for (row, _), each in zip(step, changes, strict=True)
        ]
        found += [
            (name, row, Measured.mean_of(each[~np.isnan(each)]))
            for row, each in tested
            if (~np.isnan(each)).sum() >= MIN_TASKS
        ]
    if not found:
        return None
    points = [
        Point(
            f"{name.capitalize()}: {row.model_name if row else 'all models'}",
            each.interval(len(found)),
            row.card.family if row else "",
        )
        for name, row, each in found
    ]
    overall = {name: (row, each.interval(len(found))) for name, row, each in reversed(found)}
    verbs = {1: "adds", -1: "lowers the score, by", 0: "makes no clear difference, at"}
    clauses = [
        f"{name} {verbs[each.sign]} {stated(each, 3)}{f' for {row.model_name}' if row else ''}"
        for name, (row, each) in reversed(overall.items())
    ]
    sentence = "; ".join(clauses)
    is_long = len(points) > 2 * MOST_ROWS
    return Finding(
        "gains",
        "What do scaffolds add?",
        f"{sentence[0].upper()}{sentence[1:]}.",
        "Paired differences over tasks, with intervals widened for their number. Prompt engineering is engineered "
        "against plain, and ensembling is a model's largest ensemble against one pass of it.",
        [point for point, (_, row, _) in zip(points, found, strict=True) if not is_long or row is None],
        Axis("Gain in score", reference=0),
        numbers={"gains": {point.label: asdict(point.estimate) for point in points if point.estimate}},
    )


def gain_by_strength(results: Results, board: Leaderboard) -> Finding | None:
    tables = {}
    steps = {name: step for name, step in _steps(board).items() if name in ("prompt engineering", "ensembling")}
    for name, step in steps.items():
        before, after = _cells(results, step)
        shared = ~np.isnan(before + after).any(axis=0)
        if len(step) >= _FEWEST_MODELS and shared.sum() > MIN_TASKS and before[:, shared].mean(axis=1).var():
            tables[name] = np.stack([before[:, shared].T, (after - before)[:, shared].T], axis=1)
    if not tables:
        return None
    slopes = {}
    for name, table in tables.items():
        found, spread = Measured.jackknife(_covariance_across_tasks, table), float(table[:, 0].mean(axis=0).var())
        slopes[name] = Measured(found.value / spread, found.error / spread, found.tasks).interval(len(tables))
    verbs = {1: "gain more", -1: "gain less", 0: "do not clearly gain more or less"}
    drawn = list(tables)[-1]
    return Finding(
        "gain_by_strength",
        "Do stronger models gain less?",
        "Stronger models "
        f"{listed([f'{verbs[each.sign]} from {name}, with a slope of {stated(each)}' for name, each in slopes.items()])}.",
        f"The slope of gain against score without it, across {counted(len(steps[drawn]), 'model')}. Strength and gain "
        "come from "
        "different tasks, since bad luck on a task would otherwise make a model look both weak and much improved. "
        "The dots use all tasks.",
        [
            Point(
                row.model_name,
                mean_interval(tables[drawn][:, 1, index]),
                row.card.family,
                float(tables[drawn][:, 0, index].mean()),
            )
            for index, (row, _) in enumerate(steps[drawn])
        ],
        Axis(f"Gain from {drawn}", reference=0),
        Axis("Score without it"),
        {"slopes": {name: asdict(each) for name, each in slopes.items()}},
    )


def _covariance_across_tasks(table: Array) -> float:
    """Over models, of strength on one task with gain on another. `table` has shape (tasks, 2, models)."""
    strength, gain = (table - table.mean(axis=2, keepdims=True)).transpose(1, 0, 2)
    tasks, models = gain.shape
    return float((strength.sum(axis=0) @ gain.sum(axis=0) - np.sum(strength * gain)) / (tasks * (tasks - 1) * models))


def _steps(board: Leaderboard) -> Mapping[str, Step]:
    rows = {row.entry: row for row in board.contenders if not row.entry.is_blend}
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
