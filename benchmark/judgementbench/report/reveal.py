"""The part of the report that shows items, grades and replies. Nothing that publishes may import it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judgementbench.analysis.disagreements import JudgedItem, best_entries, judged_items, worst_first
from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.reasoning import ItemCall, calls_behind, most_telling
from judgementbench.cells.reader import CellReader
from judgementbench.core.errors import InputError
from judgementbench.core.records import Entry, Task
from judgementbench.dataset.item_checks import flag_items
from judgementbench.report.contents import Contents
from judgementbench.report.item_plot import ItemPlot
from judgementbench.report.page import render_page
from judgementbench.store import Vault


@dataclass(frozen=True)
class _TaskView:
    task: Task
    plot: ItemPlot
    worst: Sequence[tuple[JudgedItem, ItemCall | None]]


def render_revealed(vault: Vault, contents: Contents, entry: Entry | None) -> str:
    """For `entry`, or else the leader, or the next that is no blend, which has no reasoning."""
    board, graded_tasks = contents.views[0].board, contents.results.graded_tasks
    judge = _judge(board, entry)
    models = best_entries(board)
    disputed = [
        judged for graded in graded_tasks for judged in judged_items(graded, models) if judged.is_disputed_by_all
    ]
    in_dispute = {judged.task for judged in disputed}
    worst_tasks_first = sorted(graded_tasks, key=lambda graded: judge.by_task.get(graded.task.id, 1))
    return render_page(
        contents,
        "revealed.html",
        judge=judge,
        models=len(models),
        disputed=worst_first(disputed),
        flags={graded.task.id: flag_items(graded.task) for graded in graded_tasks if graded.task.id in in_dispute},
        tasks=list(_task_views(CellReader(vault), worst_tasks_first, judge.entry)),
    )


def _judge(board: Leaderboard, entry: Entry | None) -> LeaderboardRow:
    for row in board.rows:
        if row.entry == entry or not (entry or row.entry.is_blend or row.entry.is_control):
            return row
    problem = f"{entry} is not ranked" if entry else "No model is ranked"
    raise InputError(f"{problem}, so there is nothing to reveal.")


def _task_views(reader: CellReader, graded_tasks: Sequence[GradedTask], entry: Entry) -> Iterator[_TaskView]:
    for graded in graded_tasks:
        if items := judged_items(graded, [entry]):
            plot, exchanges = ItemPlot.of(items), reader.exchanges(graded.task, entry)
            worst = [dot.judged for dot in plot.dots if dot.is_among_worst]
            calls = [most_telling(calls_behind(judged.item.id, exchanges)) for judged in worst]
            yield _TaskView(graded.task, plot, list(zip(worst, calls, strict=True)))
