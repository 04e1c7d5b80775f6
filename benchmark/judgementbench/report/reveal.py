"""The part of the report that shows items, grades and replies. Nothing that publishes may import it."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from textwrap import shorten, wrap
from typing import Any

import plotly.graph_objects as go

from judgementbench.analysis.disagreements import JudgedItem, Reason, disputed_by_all, judged, reason_for
from judgementbench.analysis.findings.finding import best_of_each_model
from judgementbench.analysis.leaderboard import leaderboard
from judgementbench.analysis.results import Results
from judgementbench.audit.diagnostics import played_cells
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
    row = next(
        (row for row in board.rows if row.entry == entry or not (entry or row.entry.is_blend or row.entry.is_control)),
        None,
    )
    if row is None:
        raise InputError(f"{entry or 'No model'} {'is not' if entry else 'is'} ranked, so there is nothing to reveal.")
    models = [each.entry for each in best_of_each_model(board) if not each.entry.is_blend]
    played, disputed, tasks = played_cells(vault, results.graded_tasks, [row.entry])[row.entry], [], []
    for each in results.graded_tasks:
        task, flags = each.task, flag_items(each.task)
        for item, gap in disputed_by_all(each, models).items():
            disputed.append(
                _Disputed(task.id, item, task.texts[item], gap, [flag.problem for flag in flags if flag.item == item])
            )
        if items := judged(each, row.entry):
            history = [outcome for replay in played.get(task.id, ()) for outcome in replay.history]
            worst = sorted(items, key=lambda one: -abs(one.gap))[:_WORST]
            tasks.append(
                _TaskView(
                    task,
                    items,
                    [(one, reason_for(one.item.id, history)) for one in worst],
                    _figure(items, worst).to_plotly_json(),
                )
            )
    disputed.sort(key=lambda each: -abs(each.gap))
    return render_page(results, "revealed.html", judge=row, models=len(models), disputed=disputed, tasks=tasks)


def _figure(items: Sequence[JudgedItem], worst: Sequence[JudgedItem]) -> go.Figure:
    dots = go.Scatter(
        x=[each.gold for each in items],
        y=[each.score for each in items],
        mode="markers",
        marker={"size": 9, "opacity": 0.8, "color": ["#d55e00" if each in worst else "#0072b2" for each in items]},
        hovertext=[
            "<br>".join(escape(line, quote=False) for line in wrap(shorten(each.item.text, 300), 45)) for each in items
        ],
        hoverinfo="text",
    )
    return go.Figure([dots], LAYOUT).update_layout(
        height=300,
        margin={"l": 52, "r": 12, "t": 8, "b": 44},
        xaxis=AXIS | {"title": "Gold", "zeroline": False},
        yaxis=AXIS | {"title": "The judge's score", "zeroline": False},
    )
