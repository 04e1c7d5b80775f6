"""How far judges are from the raters' own agreement, and from perfection."""

from dataclasses import asdict
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import rankdata

from judgementbench.analysis.findings.finding import (
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    best_of_each_model,
    mean_within,
    size_of,
    stated,
)
from judgementbench.analysis.graded_task import GradedTask, Mask, by_task
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import number
from judgementbench.stats.ceiling import (
    disattenuated,
    item_means,
    perfect_judge,
    single_rater_reliability,
    worth_in_raters,
)
from judgementbench.stats.intervals import Interval, Measurement, mean_interval
from judgementbench.stats.metrics import MIN_ITEMS, Array, Metric, agreement

TOP = 5


def headroom(results: Results, board: Leaderboard) -> Finding | None:
    tables = {row.entry: _beside_ceilings(results, row) for row in board.model_rows}
    rows = [row for row in best_of_each_model(board) if len(tables[row.entry]) >= MIN_TASKS]
    if not rows:
        return None
    gaps = {row.entry: mean_interval(tables[row.entry][:, 1] - tables[row.entry][:, 0]) for row in rows}
    leader, gap = rows[0], gaps[rows[0].entry]
    numbers = {str(row.entry): _against_perfection(tables[row.entry]) for row in rows}
    raters = [
        value for each in results.graded_tasks if (value := _one_against_the_rest(each, results.measure)) is not None
    ]
    one_rater = mean_interval(np.array(raters)) if raters else None
    own = numbers[str(leader.entry)]
    answer = f"{leader.name} scores {_distance(gap, 'the agreement between two halves of the raters')}"
    if to_go := own["to_perfect_judge"]:
        answer += f", and {_distance(Interval(**to_go), 'a perfect judge')}"
    if worth := own["worth_raters"]:
        answer += "; it seems to judge " + (
            "less well than one rater" if worth < 0.95 else f"about as well as {worth:.1f} raters together"
        )
    return Finding(
        "headroom",
        "How much room is left?",
        f"{answer}.",
        "Each model's best entry, paired with the ceiling measured on the same tasks. Below zero, it has passed the "
        "ceiling."
        + (
            f" Against grades free of noise, the first would score about {number(best)}."
            if (best := own["disattenuated"])
            else ""
        )
        + (f" One rater scores {stated(one_rater)} against the rest." if one_rater else ""),
        [Point(row.name, gaps[row.entry], row.card.family) for row in rows],
        Axis("Split-half ceiling minus score", reference=0),
        numbers={"entries": numbers, "one_rater_against_the_rest": one_rater and asdict(one_rater)},
    )


def top_five(results: Results, board: Leaderboard) -> Finding | None:
    graded_tasks = [each for each in results.graded_tasks if len(each.gold.items) >= 2 * TOP]
    held = [(row, by_task(graded_tasks, row.entry, _top_held)) for row in best_of_each_model(board)]
    points = [
        Point(row.name, mean_within(counts, 0, TOP), row.card.family)
        for row, counts in held
        if len(counts) >= MIN_TASKS
    ]
    if not points or not points[0].estimate:
        return None
    chance = fmean(TOP * TOP / len(each.gold.items) for each in graded_tasks)
    return Finding(
        "top_five",
        "Do judges find the best ideas?",
        f"Of the raters' five best ideas, {points[0].label} puts {stated(points[0].estimate, 1)} in its own top five "
        f"on average, where guessing would find {number(chance, 1)}.",
        "Each model's best entry, on tasks of ten items or more. Ties share the places that they straddle. The "
        "dashed line is chance.",
        points,
        Axis("Of the raters' top five", reference=chance),
    )


def _distance(to_go: Interval, goal: str) -> str:
    if to_go.sign:
        return f"{size_of(to_go)} {'below' if to_go.sign > 0 else 'above'} {goal}"
    return f"{number(abs(to_go.value))} {'below' if to_go.value > 0 else 'above'} {goal}, which may be chance"


def _beside_ceilings(results: Results, row: LeaderboardRow) -> Array:
    """Shape (tasks, 3): the score, the split-half and the number of raters."""
    ceilings = results.ceilings
    return np.array(
        [
            (score, ceilings[task].split_half, ceilings[task].raters)
            for task, score in row.by_task.items()
            if task in ceilings
        ]
    )


def _against_perfection(table: Array) -> dict[str, Any]:
    def estimates(part: Array) -> tuple[float, float]:
        panels = part[:, 2].astype(int).tolist()
        single = single_rater_reliability(float(part[:, 1].mean()), panels)
        return (np.nan, np.nan) if single is None else (single, perfect_judge(single, panels))

    (single, perfect), score = estimates(table), float(table[:, 0].mean())
    to_go = Measurement.jackknife(lambda part: estimates(part)[1] - float(part[:, 0].mean()), table)
    corrected = None if np.isnan(perfect) else disattenuated(score, perfect)
    return {
        "to_perfect_judge": None if np.isnan(perfect) else asdict(to_go.interval()),
        "disattenuated": corrected,
        "worth_raters": worth_in_raters(corrected, single) if corrected else None,
    }


def _one_against_the_rest(graded: GradedTask, metric: Metric) -> float | None:
    scores = []
    for rater, own in enumerate(graded.first_grades):
        rest = item_means(np.delete(graded.first_grades, rater, axis=0))
        if (both := ~np.isnan(own + rest)).sum() >= MIN_ITEMS:
            scores.append(agreement(metric, rest[both], own[both]))
    return fmean(scores) if scores else None


def _top_held(graded: GradedTask, scores: Array, present: Mask) -> float:
    return float(_chance_of_top(graded.gold.values[present]) @ _chance_of_top(scores[present]))


def _chance_of_top(values: Array) -> Array:
    first, last = rankdata(-values, "min"), rankdata(-values, "max")
    return np.asarray(np.clip((TOP + 1 - first) / (last - first + 1), 0, 1))
