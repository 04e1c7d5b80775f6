"""The part of the report that shows items, grades and replies. Nothing that publishes may import it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import shorten, wrap
from typing import Any

import plotly.graph_objects as go

from judgementbench.analysis.disagreements import JudgedItem, Reason, disputed_by_all, judged_items, reason_for
from judgementbench.analysis.findings.finding import best_of_each_model
from judgementbench.analysis.graded_task import GradedTask
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow, leaderboard
from judgementbench.analysis.results import Results
from judgementbench.cells.reader import CellReader
from judgementbench.core.errors import InputError
from judgementbench.core.records import Entry, Task
from judgementbench.dataset.item_checks import flag_items
from judgementbench.report.page import render_page
from judgementbench.report.style import AXIS, LAYOUT
from judgementbench.store import Vault

_WORST = 3


@dataclass(frozen=True)
class _Disputed:
    task: str
    item: str
    text: str
    gap: float
    flags: Sequence[str]


@dataclass(frozen=True)
class _TaskView:
    task: Task
    items: Sequence[JudgedItem]
    worst: Sequence[tuple[JudgedItem, Reason | None]]
    figure: Any


def render_revealed(vault: Vault, results: Results, entry: Entry | None) -> str:
    """For `entry`, or else the best that is no blend, since a blend has no reasoning."""
    board = leaderboard(results)
    judge = _judge(board, entry)
    models = [row.entry for row in best_of_each_model(board) if not row.entry.is_blend]
    disputed = [item for graded in results.graded_tasks for item in _disputed(graded, models)]
    disputed.sort(key=lambda item: -abs(item.gap))
    tasks = list(_task_views(CellReader(vault), results.graded_tasks, judge.entry))
    return render_page(results, "revealed.html", judge=judge, models=len(models), disputed=disputed, tasks=tasks)


def _judge(board: Leaderboard, entry: Entry | None) -> LeaderboardRow:
    for row in board.rows:
        if row.entry == entry or not (entry or row.entry.is_blend or row.entry.is_control):
            return row
    problem = f"{entry} is not ranked" if entry else "No model is ranked"
    raise InputError(f"{problem}, so there is nothing to reveal.")


def _disputed(graded: GradedTask, models: Sequence[Entry]) -> Iterator[_Disputed]:
    task, gaps = graded.task, disputed_by_all(graded, models)
    flags = flag_items(task) if gaps else []
    for item, gap in gaps.items():
        yield _Disputed(task.id, item, task.texts[item], gap, [flag.problem for flag in flags if flag.item == item])


def _task_views(reader: CellReader, graded_tasks: Sequence[GradedTask], entry: Entry) -> Iterator[_TaskView]:
    transcripts = reader.transcripts([graded.task for graded in graded_tasks], [entry])[entry]
    for graded in graded_tasks:
        if items := judged_items(graded, entry):
            calls = [call for transcript in transcripts.get(graded.task.id, ()) for call in transcript.calls]
            replies = reader.replies(graded.task, entry.model)
            worst = sorted(items, key=lambda judged: -abs(judged.gap))[:_WORST]
            reasons = [(judged, reason_for(judged.item.id, calls, replies)) for judged in worst]
            yield _TaskView(graded.task, items, reasons, _figure(items, worst).to_plotly_json())


def _figure(items: Sequence[JudgedItem], worst: Sequence[JudgedItem]) -> go.Figure:
    dots = go.Scatter(
        x=[judged.gold for judged in items],
        y=[judged.score for judged in items],
        mode="markers",
        marker={"size": 9, "opacity": 0.8, "color": ["#d55e00" if judged in worst else "#0072b2" for judged in items]},
        hovertext=[
            "<br>".join(escape(line, quote=False) for line in wrap(shorten(judged.item.text, 300), 45))
            for judged in items
        ],
        hoverinfo="text",
    )
    return go.Figure([dots], LAYOUT).update_layout(
        height=300,
        margin={"l": 52, "r": 12, "t": 8, "b": 44},
        xaxis=AXIS | {"title": "Gold", "zeroline": False},
        yaxis=AXIS | {"title": "The judge's score", "zeroline": False},
    )
