"""A scatter plot in which every mark has a name: beside it, or as a number with a legend where names will not fit."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from judgementbench.report.canvas import Box, Canvas, Mark, Pixel, Segment
from judgementbench.report.legend import legend_item
from judgementbench.report.placement import LabelPlacer, Placement
from judgementbench.report.scales import TICK_SIZE, Scale, Value, plotted
from judgementbench.report.style import MUTED, Figure, for_text
from judgementbench.report.text import Text, text_width, wrapped

_LEAST_HEIGHT, _HEIGHT_PER_NAME, _AXIS_HEIGHT, _RIGHT_MARGIN = 360, 16, 26, 28
_NAME_REACH, _NAME_WIDTHS, _MOST_FOR_LEGEND_COLUMN = 100, (330, 110), 470
_GROWTH = (1, 1.5, 2.5)
"""The plot is made taller until every number has room."""


@dataclass(frozen=True)
class Dot:
    x: Value
    mark: Mark
    name: str
    """Dots of one name share a label, and so should be joined by a line."""


@dataclass(frozen=True)
class Line:
    dots: Sequence[Dot]
    colour: str
    thickness: float = 1.2


@dataclass(frozen=True)
class Scatter:
    dots: Sequence[Dot]
    lines: Sequence[Line]
    x_scale: Scale
    y_scale: Scale
    x_title: str
    y_title: str
    reference: float | None = None
    """A value of y that the dots are read against."""


def scatter_chart(scatter: Scatter, width: int, legends: Sequence[Sequence[Text]] = ()) -> Figure:
    canvas = Canvas(width)
    y = canvas.write_legends(legends)
    y_title = wrapped(scatter.y_title, width, 12, colour=MUTED)
    canvas.write(y_title, 0, y + 4)
    y_ticks = scatter.y_scale.ticks(8)
    left = round(max(text_width(text, TICK_SIZE) for _, text in y_ticks)) + 12
    colours = {
        dot.name: for_text(dot.mark.colour) for dot in sorted(scatter.dots, key=lambda dot: -dot.mark.estimate.value)
    }
    top = round(y + y_title.height + 14)
    least = Box(left, top, width - _RIGHT_MARGIN, top + max(_LEAST_HEIGHT, _HEIGHT_PER_NAME * len(colours)))

    for plot, labels, is_numbered in _attempts(least, colours):
        placed = _place(scatter, plot, labels, width, reach=float("inf") if is_numbered else _NAME_REACH)
        if len(placed) == len(labels):
            break

    for line in scatter.lines:
        canvas.draw(_segments(scatter, plot, line), line.colour, line.thickness)
    canvas.draw_reference(_reference(scatter, plot), scatter.reference)
    canvas.draw([placement.leader for placement in placed.values() if placement.leader], MUTED, 0.7)
    for name, placement in placed.items():
        canvas.write(labels[name], placement.x, placement.box.top, placement.align)
    x_title = wrapped(scatter.x_title, plot.width, 12, colour=MUTED)
    canvas.write(x_title, (plot.left + plot.right) / 2, plot.bottom + _AXIS_HEIGHT, "center")
    y = plot.bottom + _AXIS_HEIGHT + x_title.height + 8
    if is_numbered:
        y = _write_numbered_legend(canvas, colours, y)
    return canvas.figure(
        [dot.mark.trace(plotted(dot.x), dot.mark.estimate.value, "error_y", 1) for dot in scatter.dots],
        plot,
        y,
        xaxis=scatter.x_scale.axis(scatter.x_scale.ticks(max(4, int(plot.width // 90)))),
        yaxis=scatter.y_scale.axis(y_ticks),
    )


def _attempts(least: Box, colours: Mapping[str, str]) -> Iterator[tuple[Box, dict[str, Text], bool]]:
    """A plot's area, its labels, and whether they are numbers. The easiest to read comes first."""
    for most in _NAME_WIDTHS:
        labels = {name: wrapped(name, most, 12, colour=colour) for name, colour in colours.items()}
        if all(len(label.lines) <= 2 for label in labels.values()):
            yield least, labels, False
            if (margin := round(max(label.width for label in labels.values()))) < least.width / 2:
                yield least._replace(right=least.right - margin), labels, False
    numbers = {
        name: wrapped(str(number), size=11, colour=colours[name], bold=True) for number, name in enumerate(colours, 1)
    }
    for growth in _GROWTH:
        yield least._replace(bottom=round(least.top + growth * least.height)), numbers, True


def _write_numbered_legend(canvas: Canvas, colours: Mapping[str, str], top: float) -> float:
    longest = max(text_width(f"00 {name}", 12) for name in colours) + 12
    columns = int(min(max(canvas.width // longest, canvas.width // _MOST_FOR_LEGEND_COLUMN, 1), 4))
    width = canvas.width / columns - 6
    items = [legend_item(str(number), name, width, colours[name]) for number, name in enumerate(colours, 1)]
    return canvas.write_columns(items, top, columns)


def _place(scatter: Scatter, plot: Box, labels: Mapping[str, Text], width: int, reach: float) -> dict[str, Placement]:
    """Those that have room."""
    by_name, lines = defaultdict(list), _reference(scatter, plot)
    for dot in scatter.dots:
        estimate = dot.mark.estimate
        by_name[dot.name].append(_pixel(scatter, plot, dot.x, estimate.value))
        if estimate.low is not None and estimate.high is not None:
            lines.append((_pixel(scatter, plot, dot.x, estimate.low), _pixel(scatter, plot, dot.x, estimate.high)))
    lines += [segment for line in scatter.lines for segment in _segments(scatter, plot, line)]
    area = Box(plot.left + 3, plot.top - 6, width - 1, plot.bottom - 3)
    placer, placed = LabelPlacer(area, [pixel for own in by_name.values() for pixel in own], lines), {}
    for name in sorted(by_name, key=lambda name: -placer.crowding(by_name[name])):
        if placement := placer.place(labels[name].width, labels[name].height, by_name[name][::-1], reach):
            placed[name] = placement
    return placed


def _pixel(scatter: Scatter, plot: Box, x: Value, y: float) -> Pixel:
    return plot.left + scatter.x_scale.fraction(x) * plot.width, plot.bottom - scatter.y_scale.fraction(y) * plot.height


def _segments(scatter: Scatter, plot: Box, line: Line) -> list[Segment]:
    return list(pairwise(sorted(_pixel(scatter, plot, dot.x, dot.mark.estimate.value) for dot in line.dots)))


def _reference(scatter: Scatter, plot: Box) -> list[Segment]:
    if scatter.reference is None:
        return []
    y = plot.bottom - scatter.y_scale.fraction(scatter.reference) * plot.height
    return [((plot.left, y), (plot.right, y))]
