"""The three kinds of figure: the leaderboard's dots, the heat map of scores by task, and a finding's figure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import date
from statistics import fmean
from typing import ClassVar, Self

import numpy as np

from judgementbench.core.phrases import counted, money, number, percent, span, with_marks
from judgementbench.report.canvas import Box, Canvas, Mark, escaped, text_width, wrapped
from judgementbench.report.row_chart import (
    Reference,
    Remarks,
    Row,
    family_legend,
    legend_item,
    row_chart,
    row_label,
    scaffold_legend,
)
from judgementbench.report.scatter_chart import Dot, Line, Scatter, scatter_chart
from judgementbench.report.style import (
    CIRCLE,
    MUTED,
    WIDE,
    DateScale,
    Figure,
    LinearScale,
    LogScale,
    Palette,
    Scale,
    Value,
    typeset,
)
from judgementbench.scoring import captions
from judgementbench.scoring.findings.finding import FRONTIER, Axis, Finding, Point
from judgementbench.scoring.view import Leaderboard, LeaderboardRow
from judgementbench.stats.intervals import Interval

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
"""The most tasks whose cells show numbers in an image, which cannot scroll."""
_LEAST_COLUMN, _NUMBERED_COLUMN, _LEAST_ROW, _LABEL_WIDTH = 18, 42, 24, 440

_FRONTIER_COLOUR = "#d3d7de"


def dots_figure(board: Leaderboard, palette: Palette, width: int = WIDE, highlighted: str | None = None) -> Figure:
    """Returns the leaderboard's figure: a row for each model, best first, with a mark for each scaffold.

    A preferred entry from another scaffold is set apart, below the rest. `highlighted` is the id of a model to mark.
    """
    entries = drawn_rows(board)
    models = [row for row in entries if not row.entry.is_control]
    remarks = Remarks.of({(row.card.label, row.entry.scaffold): captions.cautions(row) for row in models})
    by_model = defaultdict(list)
    for row in entries:
        if row is not board.outside_preferred:
            by_model[row.card.label].append(row)
    rows = [_row(its, remarks.by_model.get(model, ()), palette, highlighted) for model, its in by_model.items()]
    if preferred := board.outside_preferred:
        detail = " · ".join([f"with {preferred.entry.scaffold}", *captions.cautions(preferred)])
        label, marks = f"For reference: {preferred.card.label}", [_mark(preferred, palette)]
        rows.append(Row(label, typeset(preferred.score), marks, detail, is_set_apart=True))

    legends = [family_legend({row.card.family for row in entries}, palette, width)]
    legends.append(scaffold_legend(remarks, palette, width))
    if any(row.is_preferred for row in entries):
        legends[-1].append(legend_item("◯", "preferred entry", width))
    if not all(row.is_complete for row in entries):
        legends[-1].append(wrapped("Hollow: lacks some tasks", width, 12))
    references = [Reference(0)]
    if ceiling := board.ceiling:
        name = "Supplied" if ceiling.source else "Split-half"
        references.append(Reference(ceiling.split_half, f"{name} ceiling {typeset(ceiling.split_half)}"))
    if perfect := _perfect_judge(board):
        references.append(Reference(perfect, f"Perfect judge, about {typeset(perfect)}", is_estimate=True))
    title = f"Agreement with the grades ({captions.measure(board)})"
    return row_chart(rows, score_scale(board), title, width, references, legends)


def drawn_rows(board: Leaderboard) -> list[LeaderboardRow]:
    """Returns the view's rows, then any preferred entry from outside it.

    A control is the same under every scaffold, so it gets one row.
    """
    by_task_count = sorted(board.rows, key=lambda row: row.standing.tasks)
    fullest_controls = {row.entry.model: row for row in by_task_count if row.entry.is_control}
    own = [row for row in board.rows if fullest_controls.get(row.entry.model, row) is row]
    return [*own, board.outside_preferred] if board.outside_preferred else own


def score_scale(board: Leaderboard) -> LinearScale:
    """Returns the scale for a view's scores. It always holds zero, so that no gap looks larger than it is."""
    ends = [end for row in drawn_rows(board) for end in astuple(row.drawn_score) if end is not None]
    return LinearScale([0.0, 0.5, _perfect_judge(board) or (board.ceiling.split_half if board.ceiling else 0.0), *ends])


def _perfect_judge(board: Leaderboard) -> float | None:
    """Returns a perfect judge's score if an entry has passed the ceiling, which alone would then look like the end."""
    ceiling = board.ceiling
    return ceiling.perfect_judge if ceiling and any(row.score > ceiling.split_half for row in board.shown) else None


def _row(entries: Sequence[LeaderboardRow], remarks: Sequence[str], palette: Palette, highlighted: str | None) -> Row:
    best, order = entries[0], list(palette.symbols)
    marks = [_mark(row, palette) for row in sorted(entries, key=lambda row: order.index(row.entry.scaffold))]
    return Row(
        best.card.label, typeset(best.score), marks, " · ".join(remarks), is_marked=best.card.model_id == highlighted
    )


def _mark(row: LeaderboardRow, palette: Palette) -> Mark:
    score = row.drawn_score
    hover = [
        f"{row.card.label} with {row.entry.scaffold}",
        f"Score {number(score.value, 3)} on {counted(row.standing.tasks, 'task')}",
        f"90% interval: {span(score.low, score.high, 3)}",
        f"Cost of one task: {cost}" if (cost := captions.cost(row)) else "",
        *captions.remarks(row),
    ]
    symbol = CIRCLE if row.entry.is_control else palette.symbols[row.entry.scaffold]
    return Mark(score, palette.colour(row.card.family), hover, symbol, not row.is_complete, row.is_preferred)


@dataclass(frozen=True)
class HeatMap:
    """Each entry's score on each task. A page shows a table, whose names stay in view, and an image a figure."""

    rows: Sequence[LeaderboardRow]
    tasks: Sequence[str]
    """The tasks, hardest first, so that the hardest are in view where not all are."""
    legend: ClassVar = (-0.5, 0, 0.2, 0.4, 0.6, 0.8, 1)

    @classmethod
    def of(cls, board: Leaderboard) -> Self:
        return cls(drawn_rows(board), sorted(board.tasks, key=lambda task: _mean_score(task, board)))

    @staticmethod
    def ink(score: float) -> str:
        """Returns the colour for a cell's number: black or white, whichever has more contrast."""
        return "#ffffff" if score >= _WHITE_INK_FROM else "#000000"

    @staticmethod
    def colour(score: float) -> str:
        channels = (np.interp(score, list(_COLOURS), channel) for channel in zip(*_COLOURS.values(), strict=True))
        return "#{:02x}{:02x}{:02x}".format(*map(round, channels))

    @staticmethod
    def detail(row: LeaderboardRow) -> str:
        """Returns the text that follows the model's name in a row's label."""
        return "" if row.entry.is_control else " · ".join([row.entry.scaffold, *captions.cautions(row)])


def heat_map_figure(heat_map: HeatMap, *, with_hover: bool = True) -> Figure:
    """Returns the heat map as a figure, as wide as its tasks need. A cross marks a missing score."""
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


def finding_figure(finding: Finding, palette: Palette, width: int = WIDE) -> Figure:
    """Returns a finding's figure: a scatter plot if it has two axes, and otherwise rows of dots with bars."""
    if finding.across is not None:
        return _scatter(finding, finding.across, palette, width)
    axis = finding.value
    rows = [
        Row(
            point.label,
            point.note or _value_text(point.estimate.value if point.estimate else 0, axis),
            [_finding_mark(finding, point, point.estimate, palette)] if point.estimate else [],
        )
        for point in finding.points
    ]
    references = [] if axis.reference is None else [Reference(axis.reference)]
    return row_chart(rows, _value_scale(finding), axis.title, width, references)


def _scatter(finding: Finding, x_axis: Axis, palette: Palette, width: int) -> Figure:
    remarks = Remarks.of({(point.model, point.scaffold): point.marks for point in finding.points if point.scaffold})
    dots, by_line, by_model = [], defaultdict(list), defaultdict(list)
    for point in finding.points:
        if point.estimate and point.x is not None:
            name = with_marks(point.model, remarks.by_model[point.model]) if point.scaffold else point.label
            dots.append(Dot(point.x, _finding_mark(finding, point, point.estimate, palette), name))
            if point.line is not None:
                by_line[point.line].append(dots[-1])
            if point.scaffold:
                by_model[point.model].append(dots[-1])
    families = family_legend({point.family for point in finding.points}, palette, width)
    legends, lines = [families, scaffold_legend(remarks, palette, width)], []
    if frontier := by_line.pop(FRONTIER, None):
        lines.append(Line(frontier, _FRONTIER_COLOUR, 4))
        legends[-1].append(legend_item("▬", "efficient frontier", width, _FRONTIER_COLOUR))
    lines += [Line(joined, joined[0].mark.colour) for joined in (*by_line.values(), *by_model.values())]
    axis, x_scale = finding.value, _scale([dot.x for dot in dots], x_axis)
    scatter = Scatter(dots, lines, x_scale, _value_scale(finding), x_axis.title, axis.title, axis.reference)
    return scatter_chart(scatter, width, legends)


def _finding_mark(finding: Finding, point: Point, estimate: Interval, palette: Palette) -> Mark:
    hover = [point.label, f"{finding.value.title}: {point.note or _value_text(estimate.value, finding.value, 3)}"]
    if estimate.low is not None and not point.note:
        hover.append(f"90% interval: {span(estimate.low, estimate.high, 3)}")
    if finding.across and point.x is not None:
        hover.append(f"{finding.across.title}: {_value_text(point.x, finding.across)}")
    symbol = palette.symbols.get(point.scaffold, CIRCLE)
    return Mark(estimate, palette.colour(point.family), hover, symbol, is_hollow=not point.is_complete)


def _value_text(value: Value, axis: Axis, digits: int = 2) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if axis.is_money:
        return money(value)
    if axis.is_share:
        return percent(value)
    return f"{value:,.0f}" if axis.is_log or isinstance(value, int) else typeset(value, digits)


def _value_scale(finding: Finding) -> Scale:
    ends = [finding.value.reference]
    for point in finding.points:
        if point.estimate:
            ends += [point.estimate.low, point.estimate.value, point.estimate.high]
    return _scale([end for end in ends if end is not None], finding.value)


def _scale(values: Sequence[Value], axis: Axis) -> Scale:
    if isinstance(values[0], date):
        return DateScale(values)
    return LogScale(values) if axis.is_log else LinearScale(values, is_share=axis.is_share)
