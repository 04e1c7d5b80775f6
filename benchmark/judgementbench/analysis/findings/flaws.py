"""How often a judge prefers a severely flawed item to a sound one."""

import numpy as np

from judgementbench.analysis.findings.finding import (
    MAX_ROWS,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    best_of_each_model,
    bounded_mean,
    first_drawn,
    qualified_name,
)
from judgementbench.analysis.graded_task import GradedTask, Mask, by_task
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import percent
from judgementbench.stats.intervals import Measurement
from judgementbench.stats.metrics import Array

_BOTTOM_QUANTILE = 0.2
_CHANCE = 0.5
_AGAINST_CHANCE = {-1: "less often than chance", 0: "which cannot be told from chance", 1: "more often than chance"}


def severe_errors(results: Results, board: Leaderboard) -> Finding | None:
    marks = {graded.task.id: _flawed_items(graded) for graded in results.graded_tasks}
    has_marks = sum(bool(flawed.any()) for flawed in marks.values()) >= MIN_TASKS

    def error_rate(graded: GradedTask, scores: Array, present: Mask) -> float | None:
        gold = graded.gold.values
        if has_marks:
            flawed = marks[graded.task.id]
            sound = ~flawed
        else:
            flawed = gold <= np.quantile(gold, _BOTTOM_QUANTILE)
            sound = ~flawed & (gold >= np.median(gold))
        leads = scores[flawed & present, None] - scores[sound & present]
        return float(np.mean(np.sign(leads) + 1) / 2) if leads.size else None

    rates_by_row = [(row, by_task(results.graded_tasks, row.entry, error_rate)) for row in best_of_each_model(board)]
    measured = [(row, rates) for row, rates in rates_by_row if len(rates) >= MIN_TASKS]
    if not measured:
        return None
    leader, leader_rates = measured[0]
    first, against_chance = bounded_mean(leader_rates, 0, 1), Measurement.mean_of(leader_rates - _CHANCE).test()
    spread = "on each of the tasks" if first.low is None else f"({percent(first.low)} to {percent(first.high)})"
    comparison = f"{_AGAINST_CHANCE[against_chance.sign]}."
    if not against_chance.sign and against_chance.detectable:
        points = round(100 * against_chance.detectable)
        comparison += f" It must differ from 50% by about {points} points to be found 80% of the time."
    if has_marks:
        question = "Do judges fall for fatal flaws?"
        pair = "a severely flawed idea to a sound one"
        method = "A flaw counts if discussion settled it, or else most raters marked it."
    else:
        question = "Do judges fall for the worst ideas?"
        pair = "an idea from the bottom fifth to one from the top half"
        method = "Too few tasks have flaw marks, so gold stands in for them."
    return Finding(
        "severe_errors",
        question,
        f"{qualified_name(leader)} prefers {pair} in {percent(first.value)} of such pairs {spread}, {comparison}",
        f"{method} A tie counts as half, and chance is 50%. Each model's best entry is used."
        + first_drawn(len(measured), "models"),
        [Point.of(row, bounded_mean(rates, 0, 1)) for row, rates in measured[:MAX_ROWS]],
        Axis("Pairs put the wrong way round", is_share=True, reference=0),
        numbers={"against_chance": against_chance.as_json()},
        tasks=len(leader_rates),
    )


def _flawed_items(graded: GradedTask) -> Mask:
    return np.array(list(map(graded.grades.is_severely_flawed, graded.gold.items)))
