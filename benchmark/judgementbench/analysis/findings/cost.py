"""What a score costs."""

from judgementbench.analysis.contrasts import gap
from judgementbench.analysis.findings.finding import (
    FRONTIER,
    MIN_TASKS,
    Axis,
    Finding,
    Point,
    certainty,
    qualified_name,
    with_interval,
)
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, money, number
from judgementbench.stats.intervals import CorrectedTest, Interval

_SAME_PRICE = 1.1


def frontier(results: Results, board: Leaderboard) -> Finding | None:
    """In dollars if two entries have a price, and otherwise in tokens."""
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

    # A poor entry that is cheaper by a hair would overstate what spending more buys.
    low_end = [pair for pair in efficient if pair[0] <= _SAME_PRICE * efficient[0][0]]
    (lowest_price, cheapest), (best_price, best) = low_end[-1], efficient[-1]
    left_out = len(board.model_rows) - len(priced)
    among = " among entries with a known cost" if left_out else ""
    answer = f"The best score{among}, {number(best.score)}, takes {format_price(best_price)} a task"
    if cheapest is best:
        answer += f", and none is much cheaper than {qualified_name(best)}"
    else:
        answer += f"; for {format_price(lowest_price)}, {qualified_name(cheapest)} scores {number(cheapest.score)}"
        answer += _describe_gap(results, board, best, cheapest)
    on_frontier = {row.entry for _, row in efficient}
    method = (
        "A thin line joins one model's entries. The frontier joins the complete ones that no cheaper one outscores, "
        "by their dots alone. Each is charged for all its calls, re-asks included, as if it ran by itself. The gap's "
        "wording is corrected as the ranks are, and its interval is not."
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
        Axis(f"{'US dollars' if in_dollars else 'Tokens'} for one task", is_log=True, is_money=in_dollars),
        {
            "unit": "dollars" if in_dollars else "tokens",
            "cheapest": str(cheapest.entry),
            "efficient": [str(row.entry) for _, row in efficient],
        },
        tasks=len(board.tasks),
    )


def _describe_gap(results: Results, board: Leaderboard, best: LeaderboardRow, cheapest: LeaderboardRow) -> str:
    found = gap(results, best.entry, cheapest.entry)
    if len(found.tasks) < MIN_TASKS:
        return ""
    # The best was picked from among all entries, so the correction is that of the ranks.
    sign = (cheapest.entry in best.ahead_of) - (best.entry in cheapest.ahead_of)
    test = CorrectedTest(found.measurement.interval(), sign)
    is_partial = best.by_task.keys() != cheapest.by_task.keys()
    family = f"all {len(board.model_rows)} entries"
    basis = " on the tasks that they share" if is_partial else ""
    return f", and the gap of {with_interval(test.interval, 3)}{basis} {certainty(test, family)}"
