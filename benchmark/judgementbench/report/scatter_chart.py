"""A scatter plot in which every mark has a name: beside it, or as a number with a legend where names will not fit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, cos, dist, floor, radians, sin

import numpy as np
from numpy.typing import NDArray

from judgementbench.report.canvas import Alignment, Box, Canvas, Mark, Pixel, Segment, Text, text_width, wrapped
from judgementbench.report.row_chart import legend_item
from judgementbench.report.style import AXIS_HEIGHT, MUTED, TICK_SIZE, Figure, Scale, Value, for_text, plotted

_MARK_RADIUS = 6
_BESIDE = 11
"""How far from its mark a label with no leader line is, in pixels."""
_UNMISTAKABLE = 20
"""How far such a label must then be from every other mark."""
_LEADER_LENGTHS = (20, 30, 42, 56, 74, 96, 124, 160, 205, 260, 330, 420, 540, 700)
_MARGIN = 2
_ANGLES = map(radians, (0, 180, 270, 90, 315, 45, 225, 135, *range(15, 360, 30)))
_DIRECTIONS = [(cos(angle), sin(angle)) for angle in _ANGLES]

_LEAST_HEIGHT, _HEIGHT_PER_NAME, _RIGHT_MARGIN = 360, 16, 28
_NAME_REACH, _NAME_WIDTHS, _MOST_FOR_LEGEND_COLUMN = 100, (330, 110), 470
_GROWTH = (1, 1.5, 2.5)
"""The factors by which the plot is made taller, until every number has room."""


@dataclass(frozen=True)
class Placement:
    box: Box
    align: Alignment
    """The side nearest the mark. Text is anchored there, as it may be narrower than its box."""
    leader: Segment | None

    @property
    def x(self) -> float:
        return {"left": self.box.left, "right": self.box.right}.get(self.align, (self.box.left + self.box.right) / 2)


class LabelPlacer:
    """A finder of room for labels, so that none covers a mark, a line or another label.

    A label has a leader line unless it can be read as only one mark's.
    """

    def __init__(self, area: Box, marks: Sequence[Pixel], lines: Iterable[Segment]) -> None:
        self._area = area
        self._marks = np.array(marks, dtype=float).reshape(-1, 2)
        shape = ceil(area.bottom) + 1, ceil(area.right) + 1
        self._is_taken = np.zeros(shape, dtype=bool)
        self._is_label = np.zeros(shape, dtype=bool)
        for x, y in marks:
            self._is_taken[_pixels_in(Box(x, y, x, y), _MARK_RADIUS)] = True
        for segment in lines:
            self._is_taken[self._pixels_on(segment)] = True

    def crowding(self, own: Sequence[Pixel]) -> int:
        """Returns the fewest marks that are near any one of `own`. The most crowded labels should be placed first."""
        return min(int((np.hypot(*(self._marks - mark).T) < 3 * _UNMISTAKABLE).sum()) for mark in own)

    def place(self, width: float, height: float, own: Sequence[Pixel], reach: float) -> Placement | None:
        """Places a label as near as it can be to one of its `own` marks. Returns None if no room is within `reach`."""
        others = list(map(tuple, self._marks.tolist()))
        for mark in own:
            others.remove(mark)
        foreign = np.array(others).reshape(-1, 2)
        # A label that points at two marks at once names neither.
        clear = [mark for mark in own if (np.hypot(*(foreign - mark).T) > 2 * _MARK_RADIUS).all()]
        fallback = None
        for placement in _candidates(width, height, clear or own, reach):
            if self._has_room(placement):
                if _is_unmistakable(placement, foreign):
                    return self._take(placement)
                # Inside a cluster, every leader passes some other mark.
                fallback = fallback or (placement if placement.leader else None)
        return self._take(fallback) if fallback else None

    def _has_room(self, placement: Placement) -> bool:
        box, area = placement.box, self._area
        if box.left < area.left or box.top < area.top or box.right > area.right or box.bottom > area.bottom:
            return False
        if self._is_taken[_pixels_in(box, _MARGIN)].any():
            return False
        return not (placement.leader and self._is_label[self._pixels_on(placement.leader)].any())

    def _take(self, placement: Placement) -> Placement:
        self._is_taken[_pixels_in(placement.box, 1)] = True
        self._is_label[_pixels_in(placement.box, _MARGIN)] = True
        if placement.leader:
            self._is_taken[self._pixels_on(placement.leader)] = True
        return placement

    def _pixels_on(self, segment: Segment) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
        columns, rows = np.linspace(*segment, num=ceil(dist(*segment)) + 2).round().astype(int).T
        return rows.clip(0, self._is_taken.shape[0] - 1), columns.clip(0, self._is_taken.shape[1] - 1)


def _candidates(width: float, height: float, own: Sequence[Pixel], reach: float) -> Iterator[Placement]:
    """Yields the places that a label could take, nearest first."""
    for distance in (_BESIDE, *(length for length in _LEADER_LENGTHS if length <= reach)):
        for x, y in own:
            for across, down in _DIRECTIONS:
                align: Alignment = "center" if abs(across) < 0.3 else "left" if across > 0 else "right"
                if distance == _BESIDE and align == "center":
                    continue  # Above or below a mark, it would seem to name any line that passes.
                left = x + distance * across - width * {"left": 0, "center": 0.5, "right": 1}[align]
                top = y + distance * down - height * (0.5 if abs(down) < 0.3 else down < 0)
                start, end = ((x + length * across, y + length * down) for length in (_MARK_RADIUS - 1, distance - 2))
                leader = None if distance == _BESIDE else (start, end)
                yield Placement(Box(left, top, left + width, top + height), align, leader)


def _is_unmistakable(placement: Placement, foreign: NDArray[np.float64]) -> bool:
    box = placement.box
    if placement.leader is None:
        nearest = foreign.clip([box.left, box.top], [box.right, box.bottom])
        return bool((np.hypot(*(foreign - nearest).T) >= _UNMISTAKABLE).all())
    start, end = np.array(placement.leader)
    along = ((foreign - start) @ (end - start) / ((end - start) ** 2).sum()).clip(0, 1)
    return bool((np.hypot(*(foreign - start - along[:, None] * (end - start)).T) >= _MARK_RADIUS).all())


def _pixels_in(box: Box, margin: float) -> tuple[slice, slice]:
    rows = slice(max(floor(box.top - margin), 0), ceil(box.bottom + margin) + 1)
    return rows, slice(max(floor(box.left - margin), 0), ceil(box.right + margin) + 1)


@dataclass(frozen=True)
class Dot:
    x: Value
    mark: Mark
    name: str
    """The dot's label. Dots of one name share it, and so should be joined by a line."""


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
    reference: float | None
    """A value of y that the dots are read against."""

    def pixel(self, plot: Box, x: Value, y: float) -> Pixel:
        return plot.left + self.x_scale.fraction(x) * plot.width, plot.bottom - self.y_scale.fraction(y) * plot.height

    def segments(self, plot: Box, line: Line) -> list[Segment]:
        return list(pairwise(sorted(self.pixel(plot, dot.x, dot.mark.estimate.value) for dot in line.dots)))

    def reference_line(self, plot: Box) -> list[Segment]:
        if self.reference is None:
            return []
        y = plot.bottom - self.y_scale.fraction(self.reference) * plot.height
        return [((plot.left, y), (plot.right, y))]


def scatter_chart(scatter: Scatter, width: int, legends: Sequence[Sequence[Text]]) -> Figure:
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
        canvas.draw(scatter.segments(plot, line), line.colour, line.thickness)
    canvas.draw_reference(scatter.reference_line(plot), scatter.reference)
    canvas.draw([placement.leader for placement in placed.values() if placement.leader], MUTED, 0.7)
    for name, placement in placed.items():
        canvas.write(labels[name], placement.x, placement.box.top, placement.align)
    x_title = wrapped(scatter.x_title, plot.width, 12, colour=MUTED)
    canvas.write(x_title, (plot.left + plot.right) / 2, plot.bottom + AXIS_HEIGHT, "center")
    y = plot.bottom + AXIS_HEIGHT + x_title.height + 8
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
    """Yields layouts, the easiest to read first: a plot's area, its labels, and whether they are numbers."""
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
    """Returns the placements of the labels that have room, by name."""
    by_name, lines = defaultdict(list), scatter.reference_line(plot)
    for dot in scatter.dots:
        estimate = dot.mark.estimate
        by_name[dot.name].append(scatter.pixel(plot, dot.x, estimate.value))
        if estimate.low is not None and estimate.high is not None:
            lines.append((scatter.pixel(plot, dot.x, estimate.low), scatter.pixel(plot, dot.x, estimate.high)))
    lines += [segment for line in scatter.lines for segment in scatter.segments(plot, line)]
    area = Box(plot.left + 3, plot.top - 6, width - 1, plot.bottom - 3)
    placer, placed = LabelPlacer(area, [pixel for own in by_name.values() for pixel in own], lines), {}
    for name in sorted(by_name, key=lambda name: -placer.crowding(by_name[name])):
        if placement := placer.place(labels[name].width, labels[name].height, by_name[name][::-1], reach):
            placed[name] = placement
    return placed
