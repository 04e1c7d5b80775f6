"""Who is really ahead."""

from math import comb

from judgementbench.analysis.findings.finding import MAX_ROWS, Axis, Finding, Point
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, listed
from judgementbench.stats.intervals import Interval


def who_is_ahead(results: Results, board: Leaderboard) -> Finding | None:
    rows, beats = board.model_rows, board.beats
    if len(rows) < 2 or len(board.tasks) < 2:
        return None
    ranges = [(1 + int(beats[:, i].sum()), len(rows) - int(beats[i].sum())) for i in range(len(rows))]
    could_lead = [row.name for row, (best, _) in zip(rows, ranges, strict=True) if best == 1]
    if len(could_lead) in (1, 2) and len(could_lead) < len(rows):
        who = f"only {listed(could_lead)} could be first"
    elif len(rows) == 2:
        who = "either could be first"
    else:
        who = f"any of {len(could_lead) or len(rows)} entries could be first"
    method = (
        "A bar is the range of ranks that the paired tests leave open. Holm's correction keeps the chance of any "
        "false verdict at 10%."
    )
    if len(rows) > MAX_ROWS:
        method += f" The first {MAX_ROWS} entries are drawn."
    points = []
    for rank, row in enumerate(rows[:MAX_ROWS], 1):
        best, worst = ranges[rank - 1]
        note = f"{best}–{worst}" if best < worst else str(best)
        points.append(Point(row.name, Interval(rank, min(best, rank), max(worst, rank)), row.card.family, note=note))
    return Finding(
        "ranks",
        "Who is really ahead?",
        f"The data settle {int(beats.sum()):,} of {counted(comb(len(rows), 2), 'comparison')}, and {who}.",
        method,
        points,
        Axis("Rank"),
        numbers={
            "ranks": {str(row.entry): rank_range for row, rank_range in zip(rows, ranges, strict=True)},
            "ahead_of": {
                str(row.entry): [str(rival.entry) for rival, won in zip(rows, beats[i], strict=True) if won]
                for i, row in enumerate(rows)
            },
        },
    )
