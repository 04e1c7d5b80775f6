"""Each entry's score on each task."""

from statistics import fmean

import plotly.graph_objects as go

from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.core.phrases import number
from judgementbench.report.style import INK, LAYOUT, MUTED, drawn_rows, escaped, label_columns, typeset

# Pale enough at both ends for dark numbers to be read.
_COLOURS = [[0, "#e08a45"], [0.5, "#fafaf8"], [0.65, "#e3eef6"], [0.82, "#a9cde8"], [1, "#4f9fd4"]]
_MAX_TASKS_WITH_NUMBERS = 24


def heat_map_figure(board: Leaderboard) -> go.Figure:
    """Tasks run from the easiest to the hardest. A cross marks a gap."""
    rows = drawn_rows(board)
    tasks = sorted(board.tasks, key=lambda task: -_mean_score(task, board))
    gaps = [(x, y) for y, row in enumerate(rows) for x, task in enumerate(tasks) if task not in row.by_task]
    cells = go.Heatmap(
        z=[[row.by_task.get(task) for task in tasks] for row in rows],
        text=[[typeset(row.by_task[task]) if task in row.by_task else "" for task in tasks] for row in rows],
        texttemplate="%{text}" if len(tasks) <= _MAX_TASKS_WITH_NUMBERS else None,
        textfont={"size": 11, "color": INK},
        hovertext=[[_hover(row, task) for task in tasks] for row in rows],
        hoverinfo="text",
        zmin=-1,
        zmax=1,
        colorscale=_COLOURS,
        showscale=len(tasks) > _MAX_TASKS_WITH_NUMBERS,
        xgap=2,
        ygap=2,
    )
    crosses = go.Scatter(
        x=[x for x, _ in gaps],
        y=[y for _, y in gaps],
        mode="markers",
        marker={"symbol": "x-thin", "size": 7, "line": {"color": MUTED, "width": 1.3}},
        hoverinfo="skip",
    )
    labels, margin = label_columns(rows, board)
    top = 24 + 5 * max((len(escaped(task)) for task in tasks), default=0)
    axis = {"showgrid": False, "zeroline": False, "automargin": True, "fixedrange": True, "ticks": ""}
    return go.Figure([cells, crosses], LAYOUT).update_layout(
        height=top + 8 + 28 * max(len(rows), 1),
        margin={"l": margin, "r": 60, "t": top, "b": 8},
        annotations=labels,
        xaxis=axis
        | {
            "side": "top",
            "tickangle": -40,
            "tickvals": list(range(len(tasks))),
            "ticktext": list(map(escaped, tasks)),
            "tickfont": {"size": 12},
            "range": [-0.5, len(tasks) - 0.5],
        },
        yaxis=axis | {"showticklabels": False, "range": [len(rows) - 0.5, -0.5]},
    )


def _mean_score(task: str, board: Leaderboard) -> float:
    scores = [row.by_task[task] for row in board.model_rows if task in row.by_task]
    return fmean(scores) if scores else 0


def _hover(row: LeaderboardRow, task: str) -> str:
    value = number(row.by_task[task], 3) if task in row.by_task else row.gaps.get(task, "no score")
    return f"{escaped(row.card.label)} with {escaped(row.entry.scaffold)}<br>{escaped(task)}: <b>{value}</b>"
