"""What a score costs."""

from dataclasses import asdict

import numpy as np

from judgementbench.analysis.findings.finding import MAX_ROWS, MIN_TASKS, Axis, Finding, Point, with_interval
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, money, number
from judgementbench.scaffolds.library import Ensemble
from judgementbench.scaffolds.protocol import averaged
from judgementbench.stats.intervals import Interval, mean_interval
from judgementbench.stats.metrics import Array


def frontier(results: Results, board: Leaderboard) -> Finding | None:
    """In dollars if two entries have a price, and otherwise in tokens."""
    in_dollars = sum(bool(row.cost) for row in board.model_rows) > 1
    prices = [(row.cost if in_dollars else row.tokens, row) for row in board.model_rows]
    priced = [(price, row) for price, row in prices if price]
    if len(priced) < 2:
        return None
    priced.sort(key=lambda pair: (pair[0], -pair[1].score))
    efficient: list[tuple[float, LeaderboardRow]] = []
    for price, row in priced:
        if not efficient or row.score > efficient[-1][1].score:
            efficient.append((price, row))

    def format_price(price: float) -> str:
        return money(price) if in_dollars else f"{price:,.0f} tokens"

    (lowest_price, cheapest), (best_price, best) = efficient[0], efficient[-1]
    left_out = len(board.model_rows) - len(priced)
    among = " among entries with a known cost" if left_out else ""
    answer = f"The best score{among}, {number(best.score)}, takes {format_price(best_price)} a task"
    if cheapest is best:
        answer += f", and none is cheaper than {best.name}"
    else:
        gaps = [score - cheapest.by_task[task] for task, score in best.by_task.items() if task in cheapest.by_task]
        answer += f"; for {format_price(lowest_price)}, {cheapest.name} scores {number(cheapest.score)}"
        if len(gaps) >= MIN_TASKS:
            gap = mean_interval(np.array(gaps), len(priced) - 1)
            answer += f", and the gap of {with_interval(gap)} {'is clear' if gap.sign else 'may be chance'}"
    on_frontier = {row.entry for _, row in efficient}
    method = (
        "The line joins the entries that no cheaper one outscores, by their dots alone. Each is charged for all its "
        "calls, re-asks included, as if it ran by itself."
    )
    if not in_dollars:
        method += " Too few prices are known to count in dollars."
    if left_out:
        method += f" Left out, as free, imported or of unknown price: {counted(left_out, 'entry', 'entries')}."
    return Finding(
        "cost",
        "What does a better score cost?",
        f"{answer}.",
        method,
        [
            Point(
                row.name, Interval(row.score), row.card.family, price, "frontier" if row.entry in on_frontier else None
            )
            for price, row in priced
        ],
        Axis("Score"),
        Axis(f"{'US dollars' if in_dollars else 'Tokens'} for one task", is_log=True),
        {"unit": "dollars" if in_dollars else "tokens", "efficient": [str(row.entry) for _, row in efficient]},
    )


def ensemble_size(results: Results, board: Leaderboard) -> Finding | None:
    curves: dict[tuple[str, str, bool], tuple[LeaderboardRow, Array]] = {}
    for row in board.model_rows:
        base, _, is_fixed = Ensemble.parse(row.entry.scaffold)
        curve, key = _by_passes(results, row), (row.entry.model, base, is_fixed)
        if len(curve) >= MIN_TASKS and (key not in curves or curve.shape[1] > curves[key][1].shape[1]):
            curves[key] = row, curve
    if not curves:
        return None
    gains = {row.entry: mean_interval(curve[:, -1] - curve[:, 0], len(curves)) for row, curve in curves.values()}
    top, top_curve = max(curves.values(), key=lambda pair: gains[pair[0].entry].value)
    points = []
    for row, curve in list(curves.values())[:MAX_ROWS]:
        for passes, score in enumerate(curve.mean(axis=0).tolist(), 1):
            points.append(Point(row.name, Interval(score), row.card.family, passes, str(row.entry)))
    return Finding(
        "ensemble_size",
        "How many passes are worth it?",
        f"More passes clearly help in {sum(gain.sign > 0 for gain in gains.values())} of "
        f"{counted(len(gains), 'ensemble')}; {top.name} gains the most, {with_interval(gains[top.entry], 3)} "
        f"from 1 pass to {top_curve.shape[1]}.",
        "Each point rescores the first passes of an ensemble that was already run, so it took no call. Intervals are "
        "widened for the number of ensembles.",
        points,
        Axis("Score"),
        Axis("Passes"),
        {"gains": {str(entry): asdict(gain) for entry, gain in gains.items()}},
    )


def _by_passes(results: Results, row: LeaderboardRow) -> Array:
    """Shape (tasks, passes): the score from the first pass, the first two, and so on."""
    curves = []
    for graded in results.graded_tasks:
        by_repeat = []
        for cell in graded.cells_of(row.entry):
            if cell.passes and graded.gold.is_covered_by(cell.passes[0]):
                prefixes = [averaged(cell.passes[:size]) for size in range(1, len(cell.passes) + 1)]
                by_repeat.append(graded.gold.score(results.measure, graded.gold.align(prefixes)))
        if by_repeat:
            curves.append(np.mean(by_repeat, axis=0))
    return np.array(curves)
