"""One task's items, the judge's score against gold. A page draws it as SVG, so that each dot is a link."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import Self

from judgementbench.analysis.disagreements import JudgedItem
from judgementbench.report.canvas import Box, Pixel, Segment
from judgementbench.report.placement import LabelPlacer, Placement
from judgementbench.report.scales import LinearScale
from judgementbench.report.style import letters
from judgementbench.report.text import wrapped

_WORST = 3
_WIDTH, _HEIGHT = 400, 380
_PLOT = Box(42, 24, _WIDTH - 16, _HEIGHT - 42)
_MOST_LABELLED, _REACH = 100, 100


@dataclass(frozen=True)
class PlottedItem:
    letter: str
    """Names its row in the table. A number could be taken for its rank, or for what the judge calls it."""
    judged: JudgedItem
    centre: Pixel
    label: Placement | None
    is_among_worst: bool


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
        """`items` run from the worst disagreement, and are labelled in that order for as long as there is room."""
        gold, scores = [judged.gold for judged in items], [judged.score for judged in items]
        x_scale, y_scale, ends = LinearScale(gold), LinearScale(scores), _agreement(gold, scores)

        def pixel(x: float, y: float) -> Pixel:
            across, up = x_scale.fraction(x), y_scale.fraction(y)
            return round(_PLOT.left + across * _PLOT.width, 1), round(_PLOT.bottom - up * _PLOT.height, 1)

        centres, line = list(map(pixel, gold, scores)), (pixel(*ends[0]), pixel(*ends[1]))
        placer, dots = LabelPlacer(Box(_PLOT.left + 2, _PLOT.top, _WIDTH, _PLOT.bottom - 2), centres, [line]), []
        for index, (letter, judged, centre) in enumerate(zip(letters(), items, centres, strict=False)):
            text = wrapped(letter, size=10)
            label = placer.place(text.width, text.height, [centre], _REACH) if index < _MOST_LABELLED else None
            dots.append(PlottedItem(letter, judged, centre, label, index < _WORST and judged.disagreement > 0))
        return cls(
            dots,
            line,
            [(_PLOT.left + x_scale.fraction(value) * _PLOT.width, text) for value, text in x_scale.ticks(6)],
            [(_PLOT.bottom - y_scale.fraction(value) * _PLOT.height, text) for value, text in y_scale.ticks(7)],
        )


def _agreement(gold: Sequence[float], scores: Sequence[float]) -> list[tuple[float, float]]:
    """The ends of that line, within the range of both."""
    axes = [(fmean(values), pstdev(values), min(values), max(values)) for values in (gold, scores)]
    low = max(((least - mean) / spread for mean, spread, least, _ in axes if spread), default=0)
    high = min(((most - mean) / spread for mean, spread, _, most in axes if spread), default=0)
    (gold_mean, gold_spread, *_), (mean, spread, *_) = axes
    return [(gold_mean + end * gold_spread, mean + end * spread) for end in (low, high)]
