"""Each entry's score on each task. A page shows it as a table, whose names stay in view, and an image as a figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar, Self

import numpy as np

from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.core.phrases import number
from judgementbench.report import captions
from judgementbench.report.canvas import Box, Canvas
from judgementbench.report.dots import drawn_rows
from judgementbench.report.legend import legend_item
from judgementbench.report.row_chart import row_label
from judgementbench.report.style import MUTED, WIDE, Figure, typeset
from judgementbench.report.text import escaped, text_width, wrapped

# Most scores lie from 0.3 to 0.9, so hue and lightness both change fastest there.
_COLOURS = {
    -1: (214, 120, 40),
    0: (252, 250, 242),
    0.25: (226, 242, 190),
    0.5: (134, 208, 186),
    0.7: (48, 142, 192),
    0.85: (36, 84, 162),
    1: (14, 32, 96),
}
_WHITE_INK_FROM = 0.75
_MOST_TASKS_WITH_NUMBERS = 16
"""In an image, which cannot scroll."""
_LEAST_COLUMN, _NUMBERED_COLUMN, _LEAST_ROW, _LABEL_WIDTH = 18, 42, 24, 440


@dataclass(frozen=True)
class HeatMap:
    rows: Sequence[LeaderboardRow]
    tasks: Sequence[str]
    """Hardest first, so that those are in view where not all are."""
    legend: ClassVar = (-0.5, 0, 0.2, 0.4, 0.6, 0.8, 1)

    @classmethod
    def of(cls, board: Leaderboard) -> Self:
        return cls(drawn_rows(board), sorted(board.tasks, key=lambda task: _mean_score(task, board)))

    @staticmethod
    def ink(score: float) -> str:
        """The colour of its number: whichever has more contrast on the cell."""
        return "#ffffff" if score >= _WHITE_INK_FROM else "#000000"

    @staticmethod
    def colour(score: float) -> str:
        channels = (np.interp(score, list(_COLOURS), channel) for channel in zip(*_COLOURS.values(), strict=True))
        return "#{:02x}{:02x}{:02x}".format(*map(round, channels))

    @staticmethod
    def detail(row: LeaderboardRow) -> str:
        """What follows the model's name."""
        return "" if row.entry.is_control else " · ".join([row.entry.scaffold, *captions.cautions(row)])


def heat_map_figure(heat_map: HeatMap, *, with_hover: bool = True) -> Figure:
    """As wide as its tasks need, so that none is cut off. A cross marks a missing score."""
    rows, tasks = heat_map.rows, heat_map.tasks
    labels = [row_label(row.card.label, heat_map.detail(row), _LABEL_WIDTH) for row in rows]
    left = round(max((label.width for label in labels), default=0)) + 12
    has_numbers = len(tasks) <= _MOST_TASKS_WITH_NUMBERS
    column = _NUMBERED_COLUMN if has_numbers else _LEAST_COLUMN
    canvas = Canvas(max(WIDE, left + column * len(tasks)))
    legend = [legend_item("■", typeset(score, 1), canvas.width, heat_map.colour(score)) for score in heat_map.legend]
    top = canvas.write_flowing([wrapped("Score:", size=12, colour=MUTED), *legend], 2)
    top = round(top + max((text_width(task, 12) for task in tasks), default=0) + 12)
    row_height = round(max([_LEAST_ROW, *(label.height + 4 for label in labels)]))
    for index, label in enumerate(labels):
        canvas.write(label, 0, top + (index + 0.5) * row_height - label.height / 2)
    plot = Box(left, top, canvas.width, top + row_height * max(len(rows), 1))

    cells = {
        "type": "heatmap",
        "z": [[row.by_task.get(task) for task in tasks] for row in rows],
        "hoverinfo": "text",
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[(score + 1) / 2, heat_map.colour(score)] for score in _COLOURS],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    if with_hover:
        cells["hovertext"] = [[_hover(row, task) for task in tasks] for row in rows]
    if has_numbers:
        numbers = [[_inked(row.by_task[task]) if task in row.by_task else "" for task in tasks] for row in rows]
        cells |= {"text": numbers, "texttemplate": "%{text}", "textfont": {"size": 11}}
    gaps = [(x, y) for y, row in enumerate(rows) for x, task in enumerate(tasks) if task not in row.by_task]
    crosses = {
        "type": "scatter",
        "x": [x for x, _ in gaps],
        "y": [y for _, y in gaps],
        "mode": "markers",
        "marker": {"symbol": "x-thin", "size": 7, "line": {"color": MUTED, "width": 1.3}},
        "hoverinfo": "skip",
    }
    axis = {"showgrid": False, "zeroline": False, "fixedrange": True, "ticks": ""}
    names = {"tickvals": list(range(len(tasks))), "ticktext": list(map(escaped, tasks)), "tickfont": {"size": 12}}
    return canvas.figure(
        [cells, crosses],
        plot,
        plot.bottom + 4,
        xaxis=axis | names | {"side": "top", "tickangle": -90, "range": [-0.5, len(tasks) - 0.5]},
        yaxis=axis | {"showticklabels": False, "range": [len(rows) - 0.5, -0.5]},
    )


def _mean_score(task: str, board: Leaderboard) -> float:
    scores = [row.by_task[task] for row in board.model_rows if task in row.by_task]
    return fmean(scores) if scores else 0


def _inked(score: float) -> str:
    return wrapped(typeset(score), colour=HeatMap.ink(score)).lines[0]


def _hover(row: LeaderboardRow, task: str) -> str:
    value = number(row.by_task[task], 3) if task in row.by_task else row.gaps.get(task, "no score")
    return f"{escaped(row.name)}<br>{escaped(task)}: <b>{value}</b>"
