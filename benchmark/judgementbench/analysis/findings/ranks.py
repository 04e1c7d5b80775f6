"""Who is really ahead."""

from itertools import combinations

from judgementbench.analysis.findings.finding import MOST_ROWS, Axis, Finding, Point
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, listed
from judgementbench.stats.intervals import Interval


def who_is_ahead(results: Results, board: Leaderboard) -> Finding | None:
    rows, beats = board.model_rows, board.beats
    if len(rows) < 2 or len(board.tasks) < 2:
        return None
    ranges = [(1 + int(beats[:, i].sum()), len(rows) - int(beats[i].sum())) for i in range(len(rows))]
    pairs = list(combinations(range(len(rows)), 2))
    could_lead = [row.name for row, (best, _) in zip(rows, ranges, strict=True) if best == 1]
    who = (
        f"only {listed(could_lead)} could be first"
        if len(could_lead) in (1, 2) and len(could_lead) < len(rows)
        else "either could be first"
        if len(rows) == 2
        else f"any of {len(could_lead) or len(rows)} entries could be first"
    )
    return Finding(
        "ranks",
        "Who is really ahead?",
        f"The data settle {int(beats.sum()):,} of {counted(len(pairs), 'comparison')}, and {who}.",
        "A bar is the range of ranks that the paired tests leave open. Holm's correction keeps the chance of any "
        f"false verdict at 10%.{f' The first {MOST_ROWS} entries are drawn.' * (len(rows) > MOST_ROWS)}",
        [
            Point(
                row.name,
                Interval(rank, min(best, rank), max(worst, rank)),
                row.card.family,
                note=f"{best}–{worst}" if best < worst else str(best),
            )
            for rank, (row, (best, worst)) in enumerate(zip(rows[:MOST_ROWS], ranges, strict=False), 1)
        ],
        Axis("Rank"),
        numbers={
            "ranks": {str(row.entry): each for row, each in zip(rows, ranges, strict=True)},
            "ahead_of": {
                str(row.entry): [str(rival.entry) for rival, won in zip(rows, beats[i], strict=True) if won]
                for i, row in enumerate(rows)
            },
        },
    )
