"""Findings about particular sorts of item: the severely flawed, and each generator's."""

from collections import Counter
from dataclasses import asdict
from functools import partial

import numpy as np

from judgementbench.analysis.findings.finding import (
    MIN_TASKS,
    MOST_ROWS,
    Axis,
    Finding,
    Point,
    best_of_each_model,
    mean_within,
    stated,
)
from judgementbench.analysis.graded_task import GradedTask, Mask, by_task
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, listed, percent
from judgementbench.stats.ceiling import item_means
from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.stats.metrics import Array, Metric, agreement, is_constant

_BOTTOM = 0.2
_FEWEST_OF_A_GENERATOR = 4


def severe_errors(results: Results, board: Leaderboard) -> Finding | None:
    marks = {each.task.id: _marked(each) for each in results.graded_tasks}
    is_marked = sum(bool(each.any()) for each in marks.values()) >= MIN_TASKS

    def rate(graded: GradedTask, scores: Array, present: Mask) -> float | None:
        gold = graded.gold.values
        flawed = marks[graded.task.id] if is_marked else gold <= np.quantile(gold, _BOTTOM)
        sound = ~flawed & (is_marked | (gold >= np.median(gold)))
        leads = scores[flawed & present, None] - scores[sound & present]
        return float(np.mean(np.sign(leads) + 1) / 2) if leads.size else None

    rates = [(row, by_task(results.graded_tasks, row.entry, rate)) for row in best_of_each_model(board)]
    points = [
        Point(row.name, mean_within(each, 0, 1), row.card.family) for row, each in rates if len(each) >= MIN_TASKS
    ]
    if not points or not (first := points[0].estimate):
        return None
    spread = "on each of the tasks" if first.low is None else f"({percent(first.low)} to {percent(first.high)})"
    pair = (
        "a severely flawed idea to a sound one"
        if is_marked
        else "an idea from the bottom fifth to one from the top half"
    )
    return Finding(
        "severe_errors",
        "Do judges fall for fatal flaws?" if is_marked else "Do judges fall for the worst ideas?",
        f"{points[0].label} prefers {pair} in {percent(first.value)} of such pairs {spread}.",
        (
            "A flaw counts if discussion settled it, or else most raters marked it."
            if is_marked
            else "Too few tasks have flaw marks, so gold stands in for them."
        )
        + " A tie counts as half, and chance is 50%. Each model's best entry is drawn.",
        points,
        Axis("Pairs put the wrong way round", is_share=True, reference=0),
    )


def generators(results: Results, board: Leaderboard) -> Finding | None:
    leader = board.model_rows[0]
    counts = Counter(item.generator for each in results.graded_tasks for item in each.task.items if item.generator)
    names = [name for name, _ in counts.most_common(MOST_ROWS)]
    if len(names) < 2:
        return None
    cells = np.array(
        [
            [
                (by_task([each], leader.entry, partial(_on_items_of, name, results.measure)).tolist() or [np.nan])[0]
                for each in results.graded_tasks
            ]
            for name in names
        ]
    )
    found = {
        name: mean_interval(row[~np.isnan(row)])
        for name, row in zip(names, cells, strict=True)
        if (~np.isnan(row)).sum() >= MIN_TASKS
    }
    if not found:
        return None
    leads = _leads_over_the_rest(cells[[names.index(name) for name in found]])
    apart = {name: lead for name, lead in zip(found, leads, strict=True) if lead and lead.sign}
    best, worst = max(found, key=lambda name: found[name].value), min(found, key=lambda name: found[name].value)
    answer = f"{leader.name} scores {stated(found[best])} on answers by {best}"
    if best != worst:
        answer += f" and {stated(found[worst])} on those by {worst}; "
        sides = [
            f"{word} on answers by {listed(those)}"
            for sign, word in ((1, "better"), (-1, "worse"))
            if (those := [name for name, lead in apart.items() if lead.sign == sign])
        ]
        answer += f"it does clearly {' and '.join(sides)} than on the rest" if apart else "that gap may be chance"
    if few := len(names) - len(found):
        answer += f"; for {counted(few, 'other generator')} there are too few answers to say"
    return Finding(
        "generators",
        "Does it matter who wrote the answers?",
        f"{answer}.",
        f"The leader's score within each generator's items, on tasks that have {_FEWEST_OF_A_GENERATOR} or more. Each "
        "generator is tested against the mean of the rest, and only a large difference would show. One whose answers "
        "are few or all alike is harder to rank, so a low score need not be the judge's fault.",
        [Point(name, found.get(name), note="" if name in found else "too few to say") for name in sorted(names)],
        Axis("Score", reference=0),
        numbers={"lead_over_the_rest": {name: lead and asdict(lead) for name, lead in zip(found, leads, strict=True)}},
    )


def _leads_over_the_rest(cells: Array) -> list[Interval | None]:
    """`cells` has shape (generators, tasks), with NaN for a gap. Two generators make one test, mirrored."""
    leads = []
    for index, own in enumerate(cells):
        gaps = own - item_means(np.delete(cells, index, axis=0))
        gaps = gaps[~np.isnan(gaps)]
        among = len(cells) if len(cells) > 2 else 1
        leads.append(mean_interval(gaps, among) if len(gaps) >= MIN_TASKS else None)
    return leads


def _marked(graded: GradedTask) -> Mask:
    grades = graded.grades

    def is_flawed(item: str) -> bool:
        if (settled := grades.settlement(item).severe) is not None:
            return settled
        marks = sum(bool(grades.remark(rater, item).flaw) for rater in grades.remarks)
        return 2 * marks > sum(item in given for given in grades.grades.values())

    return np.array(list(map(is_flawed, graded.gold.items)))


def _on_items_of(generator: str, metric: Metric, graded: GradedTask, scores: Array, present: Mask) -> float | None:
    own = {item.id for item in graded.task.items if item.generator == generator}
    chosen = present & np.array([item in own for item in graded.gold.items])
    if chosen.sum() < _FEWEST_OF_A_GENERATOR or is_constant(graded.gold.values[chosen]):
        return None
    return agreement(metric, graded.gold.values[chosen], scores[chosen])
