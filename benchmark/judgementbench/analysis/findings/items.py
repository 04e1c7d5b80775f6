"""Findings about particular sorts of item: the severely flawed, and each generator's."""

from collections import Counter
from dataclasses import asdict
from functools import partial

import numpy as np

from judgementbench.analysis.findings.finding import (
    MAX_ROWS,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    best_of_each_model,
    bounded_mean,
    with_interval,
)
from judgementbench.analysis.graded_task import GradedTask, Mask, by_task
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, listed, percent
from judgementbench.core.records import Entry
from judgementbench.stats.ceiling import item_means
from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.stats.metrics import Array, Metric, agreement, is_constant

_BOTTOM_QUANTILE = 0.2
_MIN_ITEMS_PER_GENERATOR = 4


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
    points = [
        Point(row.name, bounded_mean(rates, 0, 1), row.card.family)
        for row, rates in rates_by_row
        if len(rates) >= MIN_TASKS
    ]
    if not points or not (first := points[0].estimate):
        return None
    spread = "on each of the tasks" if first.low is None else f"({percent(first.low)} to {percent(first.high)})"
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
        f"{points[0].label} prefers {pair} in {percent(first.value)} of such pairs {spread}.",
        f"{method} A tie counts as half, and chance is 50%. Each model's best entry is drawn.",
        points,
        Axis("Pairs put the wrong way round", is_share=True, reference=0),
    )


def generators(results: Results, board: Leaderboard) -> Finding | None:
    leader = board.model_rows[0]
    counts = Counter(item.generator for graded in results.graded_tasks for item in graded.task.items if item.generator)
    names = [name for name, _ in counts.most_common(MAX_ROWS)]
    if len(names) < 2:
        return None
    cells = np.array([_generator_scores(results, leader.entry, name) for name in names])
    scores = {
        name: mean_interval(row[~np.isnan(row)])
        for name, row in zip(names, cells, strict=True)
        if (~np.isnan(row)).sum() >= MIN_TASKS
    }
    if not scores:
        return None
    leads = _leads_over_the_rest(cells[[names.index(name) for name in scores]])
    lead_by_name = dict(zip(scores, leads, strict=True))
    best, worst = max(scores, key=lambda name: scores[name].value), min(scores, key=lambda name: scores[name].value)
    answer = f"{leader.name} scores {with_interval(scores[best])} on answers by {best}"
    if best != worst:
        answer += f" and {with_interval(scores[worst])} on those by {worst}; "
        sides = []
        for sign, word in ((1, "better"), (-1, "worse")):
            if distinct := [name for name, lead in lead_by_name.items() if lead and lead.sign == sign]:
                sides.append(f"{word} on answers by {listed(distinct)}")
        answer += f"it does clearly {' and '.join(sides)} than on the rest" if sides else "that gap may be chance"
    if unscored := len(names) - len(scores):
        answer += f"; for {counted(unscored, 'other generator')} there are too few answers to say"
    return Finding(
        "generators",
        "Does it matter who wrote the answers?",
        f"{answer}.",
        f"The leader's score within each generator's items, on tasks that have {_MIN_ITEMS_PER_GENERATOR} or more. "
        "Each generator is tested against the mean of the rest, and only a large difference would show. One whose "
        "answers are few or all alike is harder to rank, so a low score need not be the judge's fault.",
        [Point(name, scores.get(name), note="" if name in scores else "too few to say") for name in sorted(names)],
        Axis("Score", reference=0),
        numbers={"lead_over_the_rest": {name: asdict(lead) if lead else None for name, lead in lead_by_name.items()}},
    )


def _generator_scores(results: Results, entry: Entry, generator: str) -> list[float]:
    """The entry's score on one generator's items in each task, or NaN where there is none."""
    statistic = partial(_score_on_generator, generator, results.measure)
    scores = (by_task([graded], entry, statistic) for graded in results.graded_tasks)
    return [float(score[0]) if score.size else np.nan for score in scores]


def _leads_over_the_rest(cells: Array) -> list[Interval | None]:
    """`cells` has shape (generators, tasks), with NaN for a gap. Two generators make one test, mirrored."""
    leads = []
    for index, scores in enumerate(cells):
        gaps = scores - item_means(np.delete(cells, index, axis=0))
        gaps = gaps[~np.isnan(gaps)]
        among = len(cells) if len(cells) > 2 else 1
        leads.append(mean_interval(gaps, among) if len(gaps) >= MIN_TASKS else None)
    return leads


def _flawed_items(graded: GradedTask) -> Mask:
    grades = graded.grades

    def is_flawed(item: str) -> bool:
        if (settled := grades.settlement(item).severe) is not None:
            return settled
        marks = sum(bool(grades.remark(rater, item).flaw) for rater in grades.remarks)
        return 2 * marks > sum(item in by_item for by_item in grades.grades.values())

    return np.array(list(map(is_flawed, graded.gold.items)))


def _score_on_generator(
    generator: str, metric: Metric, graded: GradedTask, scores: Array, present: Mask
) -> float | None:
    item_ids = {item.id for item in graded.task.items if item.generator == generator}
    chosen = present & np.array([item in item_ids for item in graded.gold.items])
    if chosen.sum() < _MIN_ITEMS_PER_GENERATOR or is_constant(graded.gold.values[chosen]):
        return None
    return agreement(metric, graded.gold.values[chosen], scores[chosen])
