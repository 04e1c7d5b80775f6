"""The finding on a judge's top five: how many of the raters' own it holds, and how the raters grade it."""

from statistics import fmean

from judgementbench.core.phrases import number
from judgementbench.scoring.captions import with_interval
from judgementbench.scoring.findings.finding import (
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
from judgementbench.scoring.picks import TrackRecord, track_record
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import Leaderboard, LeaderboardRow
from judgementbench.stats.metrics import Array
from judgementbench.stats.picks import chance_of_top

TOP = 5


def top_five(results: Results, board: Leaderboard) -> Finding | None:
    graded_tasks = [graded for graded in results.graded_tasks if len(graded.gold.items) >= 2 * TOP]
    overlaps = [(row, by_task(graded_tasks, row.entry, _top_overlap)) for row in best_of_each_model(board)]
    measured = [(row, counts) for row, counts in overlaps if len(counts) >= MIN_TASKS]
    if not measured:
        return None
    leader, leader_counts = measured[0]
    chance = fmean(TOP * TOP / len(graded.gold.items) for graded in graded_tasks)
    answer = (
        f"Of the raters' five best ideas, {qualified_name(leader)} puts "
        f"{with_interval(bounded_mean(leader_counts, 0, TOP), 1)} in its own top five on average, where guessing would "
        f"find {number(chance, 1)}."
    )
    method = (
        "Each model's best entry, on tasks of ten items or more. Ties share the places that they straddle. The dashed "
        "line is chance."
    )
    if record := top_five_record(results, board, leader):
        answer += f" Raters grade its five {record.grades()}. {record.verdict()}"
        method += f" The grades are from {record.basis()}, and a lead is corrected for the number of entries."
        if record.one_rater:
            method += " Each rater picks in turn, and only the other raters' grades count."
    return Finding(
        "top_five",
        "Do judges find the best ideas?",
        answer,
        method + first_drawn(len(measured), "models"),
        [Point.of(row, bounded_mean(counts, 0, TOP)) for row, counts in measured[:MAX_ROWS]],
        Axis("Of the raters' top five", reference=chance),
        numbers={"track_record": record and record.as_json()},
        tasks=len(leader_counts),
    )


def top_five_record(results: Results, board: Leaderboard, row: LeaderboardRow) -> TrackRecord | None:
    record = track_record(results.graded_tasks, row.entry, TOP, among=len(board.model_rows))
    return record if record and record.tasks >= MIN_TASKS else None


def _top_overlap(graded: GradedTask, scores: Array) -> float:
    return float(chance_of_top(graded.gold.values, TOP) @ chance_of_top(scores, TOP))
