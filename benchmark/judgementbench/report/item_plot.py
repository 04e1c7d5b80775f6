"""One task's items, the judge's score against gold. A page draws it as SVG, so that each dot is a link."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import Self

from judgementbench.analysis.disagreements import JudgedItem
from judgementbench.report.canvas import Box, Pixel, Segment
from judgementbench.report.placement import LabelPlacer, Placement
from judgementbench.report.scales import LinearScale
from judgementbench.report.text import wrapped

_WORST = 3
_WIDTH, _HEIGHT = 400, 380
_PLOT = Box(42, 24, _WIDTH - 16, _HEIGHT - 42)
_MOST_NUMBERED, _REACH = 100, 100


@dataclass(frozen=True)
class PlottedItem:
    number: int
    """Its row in the table beside the plot."""
    judged: JudgedItem
    centre: Pixel
    label: Placement | None

    @property
    def is_among_worst(self) -> bool:
        return self.number <= _WORST and self.judged.direction is not None


@dataclass(frozen=True)
class ItemPlot:
    dots: Sequence[PlottedItem]
    agreement: Segment
    """Where an item lies if the judge puts it as far above or below the task's mean as gold does."""
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[tuple[float, str]]
    area: Box = _PLOT
    size: Pixel = (_WIDTH, _HEIGHT)

    @classmethod
    def of(cls, items: Sequence[JudgedItem]) -> Self:
        """`items` run from the worst disagreement, and are numbered in that order for as long as there is room."""
        gold, scores = [judged.gold for judged in items], [judged.score for judged in items]
        slope = pstdev(scores) / (pstdev(gold) or 1)
        ends = [(end, fmean(scores) + slope * (end - fmean(gold))) for end in (min(gold), max(gold))]
        x_scale, y_scale = LinearScale(gold), LinearScale([*scores, *(score for _, score in ends)])

        def pixel(x: float, y: float) -> Pixel:
            across, up = x_scale.fraction(x), y_scale.fraction(y)
            return round(_PLOT.left + across * _PLOT.width, 1), round(_PLOT.bottom - up * _PLOT.height, 1)

        centres, line = list(map(pixel, gold, scores)), (pixel(*ends[0]), pixel(*ends[1]))
        placer, dots = LabelPlacer(Box(_PLOT.left + 2, _PLOT.top, _WIDTH, _PLOT.bottom - 2), centres, [line]), []
        for number, (judged, centre) in enumerate(zip(items, centres, strict=True), 1):
            text = wrapped(str(number), size=10)
            label = placer.place(text.width, text.height, [centre], _REACH) if number <= _MOST_NUMBERED else None
            dots.append(PlottedItem(number, judged, centre, label))
        return cls(
            dots,
            line,
            [(_PLOT.left + x_scale.fraction(value) * _PLOT.width, text) for value, text in x_scale.ticks(6)],
            [(_PLOT.bottom - y_scale.fraction(value) * _PLOT.height, text) for value, text in y_scale.ticks(7)],
        )
