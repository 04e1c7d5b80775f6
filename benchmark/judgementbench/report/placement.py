"""Finding room for labels among a scatter plot's marks and lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, cos, dist, floor, radians, sin

import numpy as np
from numpy.typing import NDArray

from judgementbench.report.canvas import Alignment, Box, Pixel, Segment

_MARK_RADIUS = 6
_BESIDE = 11
"""How far from its mark a label with no leader line is, in pixels."""
_UNMISTAKABLE = 20
"""How far such a label must then be from every other mark."""
_LEADER_LENGTHS = (20, 30, 42, 56, 74, 96, 124, 160, 205, 260, 330, 420, 540, 700)
_MARGIN = 2
_ANGLES = map(radians, (0, 180, 270, 90, 315, 45, 225, 135, *range(15, 360, 30)))
_DIRECTIONS = [(cos(angle), sin(angle)) for angle in _ANGLES]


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
    """A label covers no mark, line or other label. It has a leader line unless it can be read as only one mark's."""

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
        """The fewest marks that are near one of these. The most crowded labels should be placed first."""
        return min(int((np.hypot(*(self._marks - mark).T) < 3 * _UNMISTAKABLE).sum()) for mark in own)

    def place(self, width: float, height: float, own: Sequence[Pixel], reach: float) -> Placement | None:
        """As near as it can be to any of the marks that it names, and at most `reach` pixels away."""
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
    """Nearest first."""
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
