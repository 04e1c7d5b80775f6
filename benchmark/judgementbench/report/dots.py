"""The leaderboard as dots with bars."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

import plotly.graph_objects as go

from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.core.phrases import counted, number, span
from judgementbench.report import captions
from judgementbench.report.style import (
    GRID,
    INK,
    LAYOUT,
    MUTED,
    annotation,
    drawn_rows,
    error_bar,
    escaped,
    label_columns,
    one_line_label,
    typeset,
)


def dots_figure(board: Leaderboard, colours: Mapping[str, str], *, narrow: bool = False) -> go.Figure:
    """`narrow` is for phones: it puts each label above its bar, and not beside it."""
    rows = drawn_rows(board)
    labels, margin = label_columns(rows, board)
    if narrow:
        place = {"x": 0, "xanchor": "left", "yshift": 15, "bgcolor": "rgba(255,255,255,0.85)"}
        labels = [annotation(one_line_label(row, board), y=y, **place) for y, row in enumerate(rows)]
        margin = 4
    scores = [
        annotation(f"<b>{typeset(row.score)}</b>", x=1, xanchor="right", xshift=46, y=y) for y, row in enumerate(rows)
    ]
    figure = go.Figure([_dot(row, y, colours[row.card.family]) for y, row in enumerate(rows)], LAYOUT)
    figure.update_layout(
        height=110 + max(len(rows), 2) * (46 if narrow else 32),
        margin={"l": margin, "r": 48, "t": 34, "b": 76 if narrow else 60},
        annotations=labels + scores,
        xaxis={
            "title": {
                "text": f"Agreement with the grades{'<br>' if narrow else ' '}({captions.measure(board)})",
                "font": {"size": 13},
                "standoff": 10,
            },
            "range": _x_range(board, rows),
            "gridcolor": GRID,
            "zerolinecolor": "#b9bec8",
            "color": MUTED,
            "fixedrange": True,
        },
        yaxis={
            "tickvals": list(range(len(rows))),
            "showticklabels": False,
            "range": [max(len(rows), 1) - 0.4, -0.8 if narrow else -0.6],
            "gridcolor": "#f3f4f6",
            "zeroline": False,
            "fixedrange": True,
        },
    )
    if ceiling := board.ceiling:
        figure.add_shape(
            type="line", x0=ceiling.split_half, x1=ceiling.split_half, yref="paper", y0=0, y1=1, layer="below",
            line={"color": INK, "width": 1.3, "dash": "5px,4px"},
        )  # fmt: skip
        low, high = figure.layout.xaxis.range
        figure.add_annotation(
            text=f"{'Supplied' if ceiling.source else 'Split-half'} ceiling <b>{typeset(ceiling.split_half)}</b>",
            x=ceiling.split_half, xanchor="right" if ceiling.split_half > (low + high) / 2 else "left",
            yref="paper", y=1, yanchor="bottom", showarrow=False,
        )  # fmt: skip
    return figure


def _dot(row: LeaderboardRow, y: int, colour: str) -> go.Scatter:
    score = row.drawn_score
    hover = [
        f"<b>{escaped(row.card.label)}</b> with {escaped(row.entry.scaffold)}",
        f"Score {number(score.value, 3)} on {counted(row.standing.tasks, 'task')}",
        f"90% interval: {span(score.low, score.high, 3)}",
        *captions.remarks(row),
    ]
    return go.Scatter(
        x=[score.value],
        y=[y],
        mode="markers",
        marker={
            "symbol": "diamond" if row.is_preferred else "circle",
            "size": 10,
            "color": colour if row.is_complete else "white",
            "line": {"color": colour, "width": 2},
        },
        error_x=error_bar(score, colour),
        hovertext="<br>".join(hover),
        hoverinfo="text",
    )


def _x_range(board: Leaderboard, rows: Sequence[LeaderboardRow]) -> list[float]:
    """Always includes zero, so that no gap looks larger than it is."""
    ends = [end for row in rows for end in astuple(row.drawn_score)]
    points = [0, 0.5, board.ceiling.split_half if board.ceiling else 0, *filter(None, ends)]
    return [min(points) - 0.04, max(points) + 0.04]
