"""A chart of labelled rows, each with marks along one axis. Labels have room of their own, where no line runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgementbench.report.canvas import Box, Canvas, Mark, Segment
from judgementbench.report.scales import Scale
from judgementbench.report.style import GRID, MUTED, NARROW, Figure
from judgementbench.report.text import Text, wrapped

_LANE = 10
"""The height of each mark in a row, so that their bars do not cover one another."""
_PADDING, _GUTTER, _TICK_SPACING, _AXIS_HEIGHT = 7, 14, 62, 26
_HALF_A_TICK_LABEL = 22
_MOST_FOR_LABELS = 0.42


@dataclass(frozen=True)
class Row:
    label: str
    value: str
    marks: Sequence[Mark]
    detail: str = ""
    is_set_apart: bool = False


@dataclass(frozen=True)
class Reference:
    """A value that the marks are read against."""

    value: float
    label: str = ""


def row_chart(
    rows: Sequence[Row],
    scale: Scale,
    title: str,
    width: int,
    references: Sequence[Reference] = (),
    legends: Sequence[Sequence[Text]] = (),
) -> Figure:
    """On a phone each label is above its marks, and otherwise beside them. One reference at most may have a label."""
    canvas, is_stacked = Canvas(width), width <= NARROW
    labels = [row_label(row.label, row.detail, width if is_stacked else _MOST_FOR_LABELS * width) for row in rows]
    values = [wrapped(row.value, bold=True) for row in rows]
    labels_width = 0 if is_stacked else round(max((label.width for label in labels), default=0))
    left = max(labels_width + _GUTTER, _HALF_A_TICK_LABEL)
    right = width - round(max((value.width for value in values), default=0)) - _GUTTER

    def x_of(value: float) -> float:
        return left + scale.fraction(value) * (right - left)

    y = canvas.write_legends(legends)
    for reference in references:
        if reference.label:
            text = wrapped(reference.label, size=12)
            canvas.write(text, min(max(x_of(reference.value), text.width / 2), width - text.width / 2), y + 4, "center")
            y += text.height + 6
    top = y = round(y + 2)

    traces = []
    strips: list[tuple[float, float]] = []
    rules: list[Segment] = []
    for row, label, value in zip(rows, labels, values, strict=True):
        if row.is_set_apart:
            canvas.draw([((0, y + 4), (width, y + 4))], MUTED)
            y += 8
        elif strips:
            rules.append(((0, y), (width, y)))
        lanes = _LANE * max(len(row.marks), 1)
        if is_stacked:
            canvas.write(label, 0, y + 4)
            y += label.height + 6
        height = max(lanes, 0 if is_stacked else label.height) + 2 * _PADDING
        if not is_stacked:
            canvas.write(label, 0, y + (height - label.height) / 2)
        canvas.write(value, width, y + (height - value.height) / 2, "right")
        for lane, mark in enumerate(row.marks):
            centre = y + (height - lanes) / 2 + _LANE * (lane + 0.5)
            traces.append(mark.trace(mark.estimate.value, centre, "error_x", 2))
            if mark.is_ringed:
                canvas.ring((x_of(mark.estimate.value), centre))
        strips.append((y, y + height))
        y += height
    bottom = round(max(y, top + 40))

    def vertical(value: float) -> list[Segment]:
        x = x_of(value)
        return [((x, start), (x, end)) for start, end in (strips if is_stacked and strips else [(top, bottom)])]

    ticks = scale.ticks(max(3, (right - left) // _TICK_SPACING))
    canvas.draw(
        [*rules, *(segment for value, _ in ticks if isinstance(value, float) for segment in vertical(value))], GRID
    )
    for reference in references:
        canvas.draw_reference(vertical(reference.value), reference.value)
    caption = wrapped(title, right - left, 12, colour=MUTED)
    canvas.write(caption, (left + right) / 2, bottom + _AXIS_HEIGHT, "center")
    return canvas.figure(
        traces,
        Box(left, top, right, bottom),
        bottom + _AXIS_HEIGHT + caption.height + 4,
        xaxis=scale.axis(ticks),
        yaxis={"visible": False, "range": [bottom, top], "fixedrange": True},
    )


def row_label(name: str, detail: str, most: float) -> Text:
    return wrapped(name, most).followed_by(wrapped(detail, most, colour=MUTED), most)
