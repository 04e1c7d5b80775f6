"""Whether stronger models gain less from a scaffold."""

from dataclasses import astuple

import numpy as np

from judgementbench.analysis.complete_sets import complete_set
from judgementbench.analysis.contrasts import contrast, gap, mean_of, minus
from judgementbench.analysis.findings.finding import (
    CORRECTED,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    certainty,
    sentence,
    stated_magnitude,
)
from judgementbench.analysis.findings.gains import Step, scaffold_steps
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import Results
from judgementbench.stats.intervals import CorrectedTest, Interval, Measurement
from judgementbench.stats.metrics import Array

_STEPS = ("prompt engineering", "ensembling")
_MIN_MODELS = 4


def gain_by_strength(results: Results, board: Leaderboard) -> Finding | None:
    steps, complete = {}, {}
    for name, step in scaffold_steps(results, board).items():
        if name in _STEPS:
            complete[name] = complete_set(results, step, least=_MIN_MODELS)
            steps[name] = [pair for pair in step if pair[0] in complete[name].entries]
    measured = {name: slope for name, step in steps.items() if (slope := _slope(results, step))}
    if not measured:
        return None
    slopes = {name: slope.test(len(measured)) for name, slope in measured.items()}
    clauses = [_describe(name, slope) for name, slope in slopes.items() if slope.interval.sign]
    if unclear := [f"from {name}" for name, slope in slopes.items() if not slope.interval.sign]:
        clauses.append(f"the data cannot tell whether stronger models gain more or less {' or '.join(unclear)}")
    # The last step whose slope is clear, or else the last of all.
    drawn_step = max(reversed(slopes), key=lambda name: abs(slopes[name].sign))
    points = []
    for after, before in steps[drawn_step]:
        row, gain = board.by_entry[before], gap(results, after, before)
        strength = float(gain.under({before: 1}).mean())
        points.append(Point.of(row, gain.measurement.interval(), label=row.model_name, x=strength))
    return Finding(
        "gain_by_strength",
        "Do stronger models gain less?",
        sentence(clauses),
        "It rests on the slope, across models, of the gain against the score without it. Strength and gain come from "
        "different tasks, since bad luck on a task would otherwise make a model look both weak and much improved. With "
        "few tasks the slope's size is understated, and a comparison of two groups' gains shows more. The dots use all "
        f"tasks. {CORRECTED}",
        points,
        Axis(f"Gain from {drawn_step}", reference=0),
        Axis("Score without it"),
        {"slopes": {name: slope.as_json() for name, slope in slopes.items()}},
        tasks=measured[drawn_step].tasks,
        sets=[complete[name] for name in slopes],
    )


def _describe(step: str, slope: CorrectedTest) -> str:
    word = "more" if slope.interval.sign > 0 else "less"
    per_tenth = Interval(*(value / 10 for value in astuple(slope.interval)))
    size = f"a model that starts 0.1 ahead gains {stated_magnitude(per_tenth, 3)} {word}"
    if slope.sign:
        return f"stronger models gain {word} from {step}: {size}"
    return f"from {step}, {size}, which {certainty(slope, 'the other slope')}"


def _slope(results: Results, step: Step) -> Measurement | None:
    if len(step) < _MIN_MODELS:
        return None
    changes = contrast(results, minus(*(mean_of(side) for side in zip(*step, strict=True))))
    after, before = np.split(changes.cells, 2)
    if len(changes.tasks) <= MIN_TASKS or not np.ptp(before.mean(axis=1)):
        return None
    covariance = Measurement.jackknife(_covariance_across_tasks, np.stack([before.T, (after - before).T], axis=1))
    variance = float(before.mean(axis=1).var())
    return Measurement(covariance.value / variance, covariance.error / variance, covariance.tasks)


def _covariance_across_tasks(table: Array) -> float:
    """Over models, of strength on one task with gain on another. `table` has shape (tasks, 2, models)."""
    strength, gain = (table - table.mean(axis=2, keepdims=True)).transpose(1, 0, 2)
    tasks, models = gain.shape
    return float((strength.sum(axis=0) @ gain.sum(axis=0) - np.sum(strength * gain)) / (tasks * (tasks - 1) * models))
