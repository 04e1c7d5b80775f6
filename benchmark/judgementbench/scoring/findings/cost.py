"""Findings on cost: what a better score costs, and how many passes of an ensemble are worth their calls."""

import numpy as np

from judgementbench.core.names import Ensemble
from judgementbench.core.phrases import counted, money, number
from judgementbench.core.records import Entry
from judgementbench.scaffolds.kind import averaged
from judgementbench.scoring.captions import with_interval
from judgementbench.scoring.contrasts import gap
from judgementbench.scoring.findings.finding import (
    CORRECTED,
    FRONTIER,
    MAX_ROWS,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    certainty,
    first_drawn,
    qualified_name,
)
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import Leaderboard, LeaderboardRow
from judgementbench.stats.intervals import Interval, Measurement
from judgementbench.stats.metrics import Array


def frontier(results: Results, board: Leaderboard) -> Finding | None:
    """Says what a better score costs: in dollars if two entries have a price, and otherwise in tokens."""
    in_dollars = sum(bool(row.cost) for row in board.model_rows) > 1
    prices = [(row.cost if in_dollars else row.tokens, row) for row in board.model_rows]
    priced = [(price, row) for price, row in prices if price]
    if len(priced) < 2:
        return None
    priced.sort(key=lambda pair: (pair[0], -pair[1].score))
    efficient: list[tuple[float, LeaderboardRow]] = []
    for price, row in [pair for pair in priced if pair[1].can_lead] or priced:
        if not efficient or row.score > efficient[-1][1].score:
            efficient.append((price, row))

    def format_price(price: float) -> str:
        return money(price) if in_dollars else f"{price:,.0f} tokens"

    best_price, best = efficient[-1]
    left_out = len(board.model_rows) - len(priced)
    among = " among entries with a known cost" if left_out else ""
    answer = f"The best{among} is {qualified_name(best)}, at {number(best.score)} for {format_price(best_price)} a task"
    cheaper = [(price, row) for price, row in priced if price < best_price and row.can_lead == best.can_lead]
    leads = [(price, row, lead) for price, row in cheaper if (lead := _lead(results, best, row))]
    cheapest = best
    if close := [(price, row, lead) for price, row, lead in leads if not lead.sign]:
        price, cheapest, lead = close[0]
        answer += (
            f". The cheapest that is too close to call against it is {qualified_name(cheapest)}, at "
            f"{number(cheapest.score)} for {format_price(price)}: the gap of {with_interval(lead, 3)} may be chance"
        )
    elif leads and all(lead.sign > 0 for _, _, lead in leads):
        is_every = len(leads) == sum(price < best_price for price, _ in priced)
        answer += f", and is ahead of every cheaper entry{'' if is_every else ' that has all its tasks'}"
    elif best_price == priced[0][0]:
        answer += ", and none is cheaper"
    on_frontier = {row.entry for _, row in efficient}
    method = (
        "A thin line joins one model's entries. The frontier joins the complete ones that no cheaper one outscores, "
        "by their dots alone. Each is charged for all its calls, re-asks included, as if it ran by itself. A gap is "
        "too close to call if its paired interval holds 0, which does not show that the two are equally good."
    )
    if not in_dollars:
        method += " Too few prices are known to count in dollars."
    elif any(row.card.is_simulated for _, row in priced):
        answer += ". Simulated judges' prices are invented"
    if left_out:
        method += f" Left out, as free, imported or of unknown price: {counted(left_out, 'entry', 'entries')}."
    return Finding(
        "cost",
        "What does a better score cost?",
        f"{answer}.",
        method,
        [
            Point.of(
                row,
                Interval(row.score),
                x=price,
                line=FRONTIER if row.entry in on_frontier else None,
                model=row.card.name,
                scaffold=row.entry.scaffold,
                marks=row.notes.marks,
            )
            for price, row in priced
        ],
        Axis("Score"),
        Axis.of_cost(in_dollars=in_dollars),
        {
            "unit": "dollars" if in_dollars else "tokens",
            "best": str(best.entry),
            "cheapest": str(cheapest.entry),
            "efficient": [str(row.entry) for _, row in efficient],
        },
        tasks=len(board.tasks),
    )


def _lead(results: Results, best: LeaderboardRow, other: LeaderboardRow) -> Interval | None:
    found = gap(results, best.entry, other.entry)
    return found.measurement.interval() if len(found.tasks) >= MIN_TASKS else None


def ensemble_size(results: Results, board: Leaderboard) -> Finding | None:
    curves: dict[tuple[str, str, bool], tuple[LeaderboardRow, Array]] = {}
    for row in board.model_rows:
        base, _, is_fixed = Ensemble.parse(row.entry.scaffold)
        curve, key = _by_passes(results, row), (row.entry.model, base, is_fixed)
        if len(curve) >= MIN_TASKS and (key not in curves or curve.shape[1] > curves[key][1].shape[1]):
            curves[key] = row, curve
    if not curves:
        return None
    gains = {row.entry: _gain(results, board, row.entry, curve).test(len(curves)) for row, curve in curves.values()}
    top, top_curve = max(curves.values(), key=lambda pair: gains[pair[0].entry].interval.value)
    clear = sum(gain.sign > 0 for gain in gains.values())
    answer = f"More passes clearly help in {clear} of {counted(len(gains), 'ensemble')}"
    if uncorrected := sum(gain.interval.sign > 0 for gain in gains.values()) - clear:
        answer += f", and in {uncorrected} more before correction for their number"
    largest = gains[top.entry]
    answer += f"; {qualified_name(top)} gains the most, {with_interval(largest.interval, 3)}"
    answer += f" from 1 pass to {top_curve.shape[1]}"
    if not largest.sign:
        answer += f", which {certainty(largest, 'the other ensembles')}"
    points = []
    drawn = [(row, curve) for place, (row, curve) in enumerate(curves.values()) if place < MAX_ROWS or row is top]
    for row, curve in drawn:
        for passes, score in enumerate(curve.mean(axis=0).tolist(), 1):
            points.append(Point.of(row, Interval(score), x=passes, line=str(row.entry)))
    return Finding(
        "ensemble_size",
        "How many passes are worth it?",
        f"{answer}.",
        f"Each point rescores the first passes of an ensemble that was already run, so it took no call. {CORRECTED}"
        + first_drawn(len(curves), "ensembles", "the one that gains most"),
        points,
        Axis("Score"),
        Axis("Passes"),
        {"gains": {str(entry): gain.as_json() for entry, gain in gains.items()}},
        tasks=len(top_curve),
    )


def _gain(results: Results, board: Leaderboard, entry: Entry, curve: Array) -> Measurement:
    """Returns the gain from one pass to all. If one pass is an entry too, this is the gap that is shown elsewhere."""
    base, times, _ = Ensemble.parse(entry.scaffold)
    single = Entry(entry.model, base)
    if single in board.by_entry and times == curve.shape[1] and (found := gap(results, entry, single)).tasks:
        return found.measurement
    return Measurement.mean_of(curve[:, -1] - curve[:, 0])


def _by_passes(results: Results, row: LeaderboardRow) -> Array:
    """Returns the score from the first pass, the first two, and so on, in shape (tasks, passes)."""
    curves = []
    for graded in results.graded_tasks:
        by_repeat = []
        for cell in graded.cells_of(row.entry):
            if cell.passes and graded.gold.is_covered_by(cell.passes[0]):
                scores = graded.gold.align(averaged(cell.passes[:size]) for size in range(1, len(cell.passes) + 1))
                by_repeat.append(graded.gold.score(results.measure, scores))
        if by_repeat:
            curves.append(np.mean(by_repeat, axis=0))
    return np.array(curves)
