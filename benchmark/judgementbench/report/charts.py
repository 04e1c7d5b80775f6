"""A finding's figure: a list of dots with bars, or a scatter plot."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from math import log10
from typing import Any

import plotly.graph_objects as go

from judgementbench.analysis.findings.finding import Axis, Finding, Point
from judgementbench.core.phrases import percent
from judgementbench.report.style import AXIS, CONTROL, INK, LAYOUT, MUTED, bar_of, note, plain, typeset

_ROW_HEIGHT, _SCATTER_HEIGHT = 40, 340
_MARGIN = {"l": 56, "r": 12, "t": 12, "b": 46}
_LETTER_WIDTH, _LINE_HEIGHT = 6.2, 14

Box = tuple[float, float, float, float]


def finding_figure(finding: Finding, colours: Mapping[str, str], width: int = 600) -> go.Figure:
    """`width` is about how many pixels it will have, which decides how many labels fit."""
    if finding.across is None:
        return _dots(finding, colours)
    return _scatter(finding, finding.across, colours, width)


def _dots(finding: Finding, colours: Mapping[str, str]) -> go.Figure:
    points, axis = finding.points, finding.value
    traces = [
        _marker(
            point, colours, x=[point.estimate.value], y=[y], error_x=bar_of(point.estimate, _colour(point, colours))
        )
        for y, point in enumerate(points)
        if point.estimate
    ]
    place = {"x": 0, "xanchor": "left", "yshift": 15, "bgcolor": "rgba(255,255,255,0.85)", "font": {"size": 12}}
    labels = [note(plain(point.label), y=y, **place) for y, point in enumerate(points)]
    values = [
        note(f"<b>{_written(point, axis)}</b>", x=1, xanchor="right", xshift=50, y=y) for y, point in enumerate(points)
    ]
    figure = go.Figure(traces, LAYOUT).update_layout(
        height=56 + _ROW_HEIGHT * len(points),
        margin={"l": 12, "r": 52, "t": 4, "b": 46},
        annotations=labels + values,
        xaxis=_axis(axis, _value_range(finding)),
        yaxis={"visible": False, "range": [len(points) - 0.5, -0.7], "fixedrange": True},
    )
    return _with_reference(figure, axis, "x")


def _scatter(finding: Finding, across: Axis, colours: Mapping[str, str], width: int) -> go.Figure:
    points = [point for point in finding.points if point.estimate]
    lines = defaultdict(list)
    for point in sorted(points, key=lambda each: _along(each, across)):
        lines[point.line].append(point)
    traces = [
        go.Scatter(
            x=[point.x for point in joined],
            y=list(map(_value, joined)),
            mode="lines",
            line={
                "width": 1.5,
                "color": _colour(joined[0], colours) if len({each.family for each in joined}) == 1 else CONTROL,
            },
            hoverinfo="skip",
        )
        for name, joined in lines.items()
        if name is not None
    ]
    traces += [
        _marker(
            point,
            colours,
            x=[point.x],
            y=[point.estimate.value],
            error_y=bar_of(point.estimate, _colour(point, colours), 1),
        )
        for point in points
        if point.estimate
    ]
    x_range, y_range = _padded([_along(point, across) for point in points]), _value_range(finding)
    is_dated = isinstance(points[0].x, date)
    x_axis = _axis(across, [date.fromordinal(round(end)) for end in x_range] if is_dated else x_range)
    if all(isinstance(point.x, int) for point in points):
        x_axis["dtick"] = max(1, round(x_range[1] / 8))
    figure = go.Figure(traces, LAYOUT).update_layout(
        height=_SCATTER_HEIGHT,
        margin=_MARGIN,
        annotations=_labels(points, across, x_range, y_range, width),
        xaxis=x_axis,
        yaxis=_axis(finding.value, y_range),
    )
    return _with_reference(figure, finding.value, "y")


def _labels(
    points: Sequence[Point], across: Axis, x_range: list[float], y_range: list[float], width: int
) -> list[dict[str, Any]]:
    """Each label once, beside its point, and only where it covers no other label or point. The rest show on hover."""
    wide, high = width - _MARGIN["l"] - _MARGIN["r"], _SCATTER_HEIGHT - _MARGIN["t"] - _MARGIN["b"]

    def pixels(point: Point) -> tuple[float, float]:
        x, y = _along(point, across), _value(point)
        return wide * (x - x_range[0]) / (x_range[1] - x_range[0]), high * (y - y_range[0]) / (y_range[1] - y_range[0])

    taken: list[Box] = [(x - 5, y - 5, x + 5, y + 5) for x, y in map(pixels, points)]
    notes: dict[str, dict[str, Any]] = {}
    for point in sorted(points, key=lambda each: (each.line is None, -_value(each))):
        (x, y), length = pixels(point), len(plain(point.label)) * _LETTER_WIDTH
        spots = [
            (side, rise)
            for rise in (0, 13, -13)
            for side in ((7, -7 - length) if rise == 0 else (3, -3 - length, -length / 2))
        ]
        for side, rise in () if point.label in notes else spots:
            box = (x + side, y + rise - _LINE_HEIGHT / 2, x + side + length, y + rise + _LINE_HEIGHT / 2)
            is_inside = box[0] >= 0 and box[2] <= wide and box[1] >= 0 and box[3] <= high + _MARGIN["t"]
            if is_inside and not any(_overlap(box, other) for other in taken):
                taken.append(box)
                anchor, shift = (
                    ("left", side) if side > 0 else ("center", 0) if side == -length / 2 else ("right", side + length)
                )
                notes[point.label] = note(
                    plain(point.label), x=x / wide, y=_value(point), xanchor=anchor, xshift=shift, yshift=rise,
                    font={"size": 11, "color": MUTED}, bgcolor="rgba(255,255,255,0.7)", borderpad=0,
                )  # fmt: skip
                break
    return list(notes.values())


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _marker(point: Point, colours: Mapping[str, str], **place: Any) -> go.Scatter:
    marker = {"size": 9, "color": _colour(point, colours)}
    hover = f"{plain(point.label)}: <b>{point.note or typeset(_value(point), 3)}</b>"
    return go.Scatter(mode="markers", marker=marker, hovertext=hover, hoverinfo="text", cliponaxis=False, **place)


def _colour(point: Point, colours: Mapping[str, str]) -> str:
    return colours.get(point.family, INK)


def _value(point: Point) -> float:
    return point.estimate.value if point.estimate else 0


def _written(point: Point, axis: Axis) -> str:
    return point.note or (percent(_value(point)) if axis.is_share else typeset(_value(point)))


def _along(point: Point, axis: Axis) -> float:
    x = point.x.toordinal() if isinstance(point.x, date) else point.x or 0
    return log10(x) if axis.is_log else x


def _value_range(finding: Finding) -> list[float]:
    estimates = [point.estimate for point in finding.points if point.estimate]
    ends = [finding.value.reference, *(end for each in estimates for end in (each.low, each.value, each.high))]
    return _padded([end for end in ends if end is not None])


def _padded(values: Sequence[float]) -> list[float]:
    pad = 0.06 * (max(values) - min(values)) or 0.05
    return [min(values) - pad, max(values) + pad]


def _axis(axis: Axis, ends: Sequence[object]) -> dict[str, Any]:
    title = {"text": axis.title, "font": {"size": 12}, "standoff": 6}
    scale = {"type": "log", "dtick": "D2", "minorloglabels": "complete"} if axis.is_log else {}
    return (
        AXIS
        | {
            "title": title,
            "range": ends,
            "zeroline": False,
            "tickformat": ".0%" * axis.is_share,
            "tickfont": {"size": 11},
        }
        | scale
    )


def _with_reference(figure: go.Figure, axis: Axis, along: str) -> go.Figure:
    if axis.reference is not None:
        other = "y" if along == "x" else "x"
        ends = {
            f"{along}0": axis.reference,
            f"{along}1": axis.reference,
            f"{other}ref": "paper",
            f"{other}0": 0,
            f"{other}1": 1,
        }
        figure.add_shape(type="line", layer="below", line={"color": MUTED, "width": 1, "dash": "4px,3px"}, **ends)
    return figure
