"""Who is really ahead."""

from dataclasses import astuple
from statistics import median

from judgementbench.analysis.contrasts import gap
from judgementbench.analysis.findings.finding import MAX_ROWS, Axis, Finding, Point, first_drawn, qualified_name
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import counted, number
from judgementbench.stats.intervals import ROUNDING, Interval

_WIDEST_GAP = 2


def who_is_ahead(results: Results, board: Leaderboard) -> Finding | None:
    ranked = [(row, row.rank) for row in board.model_rows if row.rank]
    if len(ranked) < 2 or len(board.tasks) < 2:
        return None
    contenders = [str(row.entry) for row, rank in ranked if rank.may_be_best]
    detectable = _detectable_gap(results, board)
    answer = f"On {counted(len(board.tasks), 'task')}, "
    if board.winner:
        answer += f"{qualified_name(board.by_entry[board.winner])} is ahead of all others."
    else:
        answer += f"{len(contenders)} of the {len(ranked)} entries may be best."
        if detectable:
            answer += f" A typical gap to the leader is found 80% of the time if it is {number(detectable)}."
    points = [
        Point.of(row, Interval(min(max(place, rank.low), rank.high), *astuple(rank)), note=str(rank))
        for place, (row, rank) in enumerate(ranked, 1)
        if place <= MAX_ROWS or rank.may_be_best
    ]
    return Finding(
        "ranks",
        "Who is really ahead?",
        answer,
        "A bar is the entry's own 90% range of ranks. It starts at 1 if the entry may be best, which it can be "
        "although one comparison, taken alone, puts it behind."
        + first_drawn(len(ranked), "entries", "any other that may be best"),
        points,
        Axis("Rank (the dashed line is first place)", reference=1),
        numbers={
            "ranks": {str(row.entry): astuple(rank) for row, rank in ranked},
            "ahead_of": {str(row.entry): list(map(str, row.ahead_of)) for row, _ in ranked},
            "may_be_best": contenders,
            "winner": str(board.winner) if board.winner else None,
            "detectable_gap": detectable,
        },
        tasks=len(board.tasks),
    )


def _detectable_gap(results: Results, board: Leaderboard) -> float | None:
    """The median, over the leader's rivals, of the gap to it that a paired test would show."""
    leader, *rivals = (row.entry for row in board.leader_first)
    gaps = (gap(results, leader, rival) for rival in rivals)
    sizes = [found.measurement.detectable() for found in gaps if len(found.tasks) > 1]
    return median(sizes) if sizes and ROUNDING < median(sizes) < _WIDEST_GAP else None
