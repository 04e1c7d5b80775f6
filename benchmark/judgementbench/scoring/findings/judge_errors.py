"""Findings on a judge's errors: how often it prefers a flawed item, and whose items it judges worse."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from statistics import fmean

import numpy as np

from judgementbench.core.phrases import counted, listed, number, percent
from judgementbench.core.records import Entry
from judgementbench.scoring.captions import with_interval
from judgementbench.scoring.findings.finding import (
    CORRECTED,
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
from judgementbench.scoring.graded_task import GradedTask, by_task
from judgementbench.scoring.item_groups import MIN_ITEMS_IN_A_GROUP, GroupScorer, by_generator
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import Leaderboard, LeaderboardRow
from judgementbench.stats.ceiling import item_means
from judgementbench.stats.intervals import CorrectedTest, Interval, Measurement, mean_interval
from judgementbench.stats.metrics import SCORE_RANGE, Array, Mask

_BOTTOM_QUANTILE = 0.2
_CHANCE = 0.5
_AGAINST_CHANCE = {-1: "less often than chance", 0: "which cannot be told from chance", 1: "more often than chance"}


def severe_errors(results: Results, board: Leaderboard) -> Finding | None:
    marks = _flaw_marks(results)
    has_marks = bool(marks)
    rates_by_row = [(row, _error_rates(results, row.entry, marks)) for row in best_of_each_model(board)]
    measured = [(row, rates) for row, rates in rates_by_row if len(rates) >= MIN_TASKS]
    if not measured:
        return None
    leader, leader_rates = measured[0]
    against_chance = _against_chance(leader_rates)
    answer = f"{qualified_name(leader)} {_describe_rates(leader_rates, has_marks=has_marks)}."
    if not against_chance.sign and against_chance.detectable:
        distance = round(100 * against_chance.detectable)
        answer += f" It must differ from 50% by about {distance} points to be found 80% of the time."
    if has_marks:
        question = "Do judges fall for fatal flaws?"
        method = (
            "A flaw counts if discussion settled it, or else most raters marked it. A reasonable idea "
            "has none, and gold puts it in the top half and above the flawed one."
        )
    else:
        question = "Do judges fall for the worst ideas?"
        method = "Too few tasks have flaw marks, so gold stands in for them."
    points = [Point.of(row, bounded_mean(rates, 0, 1)) for row, rates in measured[:MAX_ROWS]]
    by_raters = [fmean(rates) for graded in results.graded_tasks if (rates := _raters_rates(graded, has_marks))]
    one_rater = bounded_mean(np.array(by_raters), 0, 1) if len(by_raters) >= MIN_TASKS else None
    if one_rater:
        answer += f" One rater does so in {_rate(one_rater)}."
        method += " One rater is set against the other raters' grades and marks."
        points.append(Point("One rater", one_rater))
    return Finding(
        "severe_errors",
        question,
        answer,
        f"{method} A tie counts as half, and chance is 50%. Each model's best entry is used."
        + first_drawn(len(measured), "models"),
        points,
        Axis("Pairs put the wrong way round", is_share=True, reference=0),
        numbers={"against_chance": against_chance.as_json(), "one_rater": asdict(one_rater) if one_rater else None},
        tasks=len(leader_rates),
    )


def describe_severe_errors(results: Results, row: LeaderboardRow) -> str | None:
    """Says how often any one entry prefers a flawed item, in the finding's words."""
    rates = _error_rates(results, row.entry, marks := _flaw_marks(results))
    return _describe_rates(rates, has_marks=bool(marks)) if len(rates) >= MIN_TASKS else None


def _describe_rates(rates: Array, *, has_marks: bool) -> str:
    if has_marks:
        pair = "a severely flawed idea to a reasonable one"
    else:
        pair = "an idea from the bottom fifth to one from the top half"
    return f"prefers {pair} in {_rate(bounded_mean(rates, 0, 1))}, {_AGAINST_CHANCE[_against_chance(rates).sign]}"


def _against_chance(rates: Array) -> CorrectedTest:
    return Measurement.mean_of(rates - _CHANCE).test()


def _flaw_marks(results: Results) -> dict[str, Mask]:
    """Returns each task's severely flawed items, or nothing if too few tasks have any."""
    marks = {
        graded.task.id: np.array(list(map(graded.grades.is_severely_flawed, graded.gold.items)))
        for graded in results.graded_tasks
    }
    return marks if sum(bool(flawed.any()) for flawed in marks.values()) >= MIN_TASKS else {}


def _error_rates(results: Results, entry: Entry, marks: Mapping[str, Mask]) -> Array:
    def error_rate(graded: GradedTask, scores: Array) -> float | None:
        return _error_rate(scores, graded.gold.values, marks.get(graded.task.id))

    return by_task(results.graded_tasks, entry, error_rate)


def _error_rate(scores: Array, gold: Array, flawed: Mask | None) -> float | None:
    """Returns the share of pairs, one item flawed and one reasonable, that the scores put the wrong way round.

    With no marks, the bottom fifth by gold counts as flawed. An item with a NaN is in no pair.
    """
    if flawed is None:
        flawed = gold <= np.nanquantile(gold, _BOTTOM_QUANTILE)
    is_reasonable = ~flawed & (gold >= np.nanmedian(gold))
    leads = (scores[flawed, None] - scores[is_reasonable])[gold[flawed, None] < gold[is_reasonable]]
    leads = leads[~np.isnan(leads)]
    return float(np.mean(np.sign(leads) + 1) / 2) if leads.size else None


def _raters_rates(graded: GradedTask, has_marks: bool) -> list[float]:
    """Returns each rater's error rate, against the other raters' grades and flaws. What discussion settled stands."""
    items, panel = graded.gold.items, graded.grades
    raters, grades = sorted(panel.unselected_grades()), graded.unselected_grades
    marks = np.array([[bool(panel.remark(rater, item).flaw) for item in items] for rater in raters])
    settled = np.array([(panel.settlement(item).gold, panel.settlement(item).severe) for item in items], float).T
    rates = []
    for rater, own in enumerate(grades):
        others = np.delete(grades, rater, axis=0)
        gold = np.where(np.isnan(settled[0]), item_means(others), settled[0])
        is_marked = 2 * np.delete(marks, rater, axis=0).sum(axis=0) > (~np.isnan(others)).sum(axis=0)
        flawed = np.where(np.isnan(settled[1]), is_marked, settled[1] == 1)
        if not np.isnan(others).all() and (rate := _error_rate(own, gold, flawed if has_marks else None)) is not None:
            rates.append(rate)
    return rates


def _rate(rate: Interval) -> str:
    spread = "on each of the tasks" if rate.low is None else f"({percent(rate.low)} to {percent(rate.high)})"
    return f"{percent(rate.value)} of such pairs {spread}"


def generators(results: Results, board: Leaderboard) -> Finding | None:
    leader = board.leader_first[0]
    counts = Counter(item.generator for graded in results.graded_tasks for item in graded.task.items if item.generator)
    names = [name for name, _ in counts.most_common(MAX_ROWS)]
    if len(names) < 2:
        return None
    groups = by_generator(results.graded_tasks)
    scorer = GroupScorer(results.graded_tasks, [leader.entry], results.measure)
    cells = np.vstack([scorer.scores(groups[name]) for name in names])
    scores = {
        name: mean_interval(row[~np.isnan(row)]).within(*SCORE_RANGE)
        for name, row in zip(names, cells, strict=True)
        if (~np.isnan(row)).sum() >= MIN_TASKS
    }
    if not scores:
        return None
    leads = dict(zip(scores, _leads_over_the_rest(cells[[names.index(name) for name in scores]]), strict=True))
    tested = {name: lead for name, lead in leads.items() if lead}
    best, worst = max(scores, key=lambda name: scores[name].value), min(scores, key=lambda name: scores[name].value)
    answer = f"{qualified_name(leader)} scores {with_interval(scores[best])} on answers by {best}"
    if best != worst:
        answer += f" and {with_interval(scores[worst])} on those by {worst}; {_describe(tested)}"
    if unscored := len(names) - len(scores):
        answer += f"; for {counted(unscored, 'other generator')} there are too few answers to say"
    # The largest, since scores on a generator that is judged worse are noisier too.
    sizes = [lead.detectable for lead in tested.values() if lead.detectable]
    detectable = max(sizes, default=None)
    if detectable:
        answer += f". A generator must differ from the rest by about {number(detectable)} to be found 80% of the time"
    method = (
        f"The leader's score within each generator's items, on tasks that have {MIN_ITEMS_IN_A_GROUP} or more. "
        "Each generator is tested against the mean of the rest. One whose answers are few or all alike is harder to "
        f"rank, so a low score need not be the judge's fault. {CORRECTED}"
    )
    if len(counts) > len(names):
        method += f" Of the {len(counts)} generators, these {len(names)} have the most items."
    return Finding(
        "generators",
        "Does it matter who wrote the answers?",
        f"{answer}.",
        method,
        [Point(name, scores.get(name), note="" if name in scores else "too few to say") for name in sorted(names)],
        Axis("Score", reference=0),
        numbers={
            "lead_over_the_rest": {name: lead.as_json() if lead else None for name, lead in leads.items()},
            "detectable_gap": detectable,
        },
        tasks=int((~np.isnan(cells)).any(axis=0).sum()),
    )


def _describe(leads: Mapping[str, CorrectedTest]) -> str:
    sides = []
    for sign, word in ((1, "better"), (-1, "worse")):
        if distinct := [name for name, lead in leads.items() if lead.sign == sign]:
            sides.append(f"{word} on answers by {listed(distinct)}")
    if sides:
        return f"it does clearly {' and '.join(sides)} than on the rest"
    if any(lead.interval.sign for lead in leads.values()):
        return "no generator differs from the rest after correction for their number"
    return "each one's gap to the rest may be chance"


def _leads_over_the_rest(cells: Array) -> list[CorrectedTest | None]:
    """Tests each generator's lead over the mean of the rest. Two generators make one test, mirrored.

    `cells` has shape (generators, tasks), with NaN for a gap.
    """
    leads = []
    for index, scores in enumerate(cells):
        gaps = scores - item_means(np.delete(cells, index, axis=0))
        gaps = gaps[~np.isnan(gaps)]
        among = len(cells) if len(cells) > 2 else 1
        leads.append(Measurement.mean_of(gaps).test(among) if len(gaps) >= MIN_TASKS else None)
    return leads
