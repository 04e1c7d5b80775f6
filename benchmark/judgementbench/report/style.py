"""The colours, symbols, sizes and axis scales that the figures share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import count, cycle, product
from math import ceil, floor, log10
from string import ascii_uppercase
from typing import Any, Self

import numpy as np

from judgementbench.core.phrases import number
from judgementbench.scoring.results import Results

INK, MUTED, GRID, CONTROL = "#1c2330", "#5d6675", "#e4e7ec", "#8b93a1"
FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"

WIDE, NARROW = 952, 358
"""The widths that figures are laid out for, in pixels: a page or an image, and a phone."""

# Okabe and Ito's colours, less the yellow, then two of Paul Tol's: distinct to colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255")

Figure = dict[str, Any]
"""A figure as plotly takes it. Building `go.Figure` objects would be most of a report's time."""

Value = float | date
Ticks = list[tuple[Value, str]]

TICK_SIZE, AXIS_HEIGHT = 11, 26
_PADDING = 0.05


@dataclass(frozen=True)
class Symbol:
    character: str
    """The character that shows it in a legend."""
    shape: str | None = None
    """Plotly's name for the shape. Without one, the character is the mark."""
    size: int = 10
    """The marker's size. Plotly draws most shapes smaller than a circle of the same size."""


CIRCLE = Symbol("●", "circle", 8)
_SHAPES = (
    CIRCLE,
    Symbol("■", "square", 7),
    Symbol("▲", "triangle-up"),
    Symbol("◆", "diamond", 8),
    Symbol("▼", "triangle-down"),
    Symbol("★", "star"),
    Symbol("✚", "cross"),
    Symbol("◄", "triangle-left"),
    Symbol("►", "triangle-right"),
)


@dataclass(frozen=True)
class Palette:
    """The colours and symbols of a report, which are the same in every view and figure."""

    colours: Mapping[str, str]
    """Each model family's colour."""
    symbols: Mapping[str, Symbol]
    """Each scaffold's symbol, in the order of the legend."""

    @classmethod
    def of(cls, results: Results) -> Self:
        families = sorted({card.family for card in results.cards.values()} - {"control"})
        counts = Counter(entry.scaffold for entry in results.entries)
        scaffolds = sorted(counts, key=lambda name: (name != "plain", -counts[name], name))
        colours = dict(zip(families, cycle(_COLOURS))) | {"control": CONTROL}
        return cls(colours, dict(zip(scaffolds, _symbols(), strict=False)))

    def colour(self, family: str) -> str:
        return self.colours.get(family, INK)


def _symbols() -> Iterator[Symbol]:
    """Yields the shapes and then letters, so that no two scaffolds look alike."""
    yield from _SHAPES
    yield from map(Symbol, letters())


def letters() -> Iterator[str]:
    """Yields A to Z, then AA, AB and so on."""
    for length in count(1):
        yield from map("".join, product(ascii_uppercase, repeat=length))


def for_text(colour: str) -> str:
    """Darkens a colour, so that words in it can be read on white."""
    return "#" + bytes(round(0.68 * channel) for channel in bytes.fromhex(colour[1:])).hex()


def typeset(value: float, digits: int = 2) -> str:
    return number(value, digits).replace("-", "−")


class Scale(ABC):
    """An axis's range and ticks. It spans `values`, with a little room at each end."""

    plotly_type: str

    def __init__(self, values: Iterable[Value]) -> None:
        positions = list(map(self._position, values))
        padding = _PADDING * (max(positions) - min(positions)) or _PADDING
        self.low, self.high = min(positions) - padding, max(positions) + padding

    def fraction(self, value: Value) -> float:
        """Returns where a value lies along the axis: 0 at the low end, and 1 at the high."""
        return (self._position(value) - self.low) / (self.high - self.low)

    def axis(self, ticks: Ticks) -> dict[str, Any]:
        """Returns plotly's settings for the axis. It has no grid, whose lines would run through labels."""
        return {
            "type": self.plotly_type,
            "range": self._range(),
            "tickvals": [plotted(value) for value, _ in ticks],
            "ticktext": [text for _, text in ticks],
            "tickfont": {"size": TICK_SIZE},
            "tickangle": 0,
            "ticks": "outside",
            "ticklen": 4,
            "color": MUTED,
            "showline": True,
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        }

    @abstractmethod
    def ticks(self, most: int) -> Ticks:
        """Returns round values with their labels."""

    def _position(self, value: Value) -> float:
        return value.toordinal() if isinstance(value, date) else value

    def _range(self) -> list[float] | list[str]:
        return [self.low, self.high]


class LinearScale(Scale):
    plotly_type = "linear"

    def __init__(self, values: Iterable[Value], *, is_share: bool = False) -> None:
        values = list(values)
        super().__init__(values)
        self._is_share = is_share
        # Ranks and counts have no fractions, and nothing below the least.
        self._least_whole = self._position(min(values)) if all(isinstance(value, int) for value in values) else None

    def ticks(self, most: int) -> Ticks:
        values = _round_values(self.low, self.high, most, least_step=0 if self._least_whole is None else 1)
        if self._least_whole is not None:
            values = sorted({float(max(value, self._least_whole)) for value in values})
        return [(value, f"{_plain(100 * value)}%" if self._is_share else _plain(value)) for value in values]


class LogScale(Scale):
    plotly_type = "log"

    def ticks(self, most: int) -> Ticks:
        powers = range(floor(self.low), ceil(self.high) + 1)
        for leads in ((1, 2, 5), (1, 3), (1,)):
            candidates = (lead * 10.0**power for power in powers for lead in leads)
            values = [value for value in candidates if 0 <= self.fraction(value) <= 1]
            if len(values) <= most:
                break
        if len(values) < 2:
            values = _round_values(10**self.low, 10**self.high, max(3, most // 2))
        return [(value, _plain(value)) for value in values[:: ceil(len(values) / most)]]

    def _position(self, value: Value) -> float:
        return log10(super()._position(value))


class DateScale(Scale):
    plotly_type = "date"

    def __init__(self, values: Iterable[Value]) -> None:
        super().__init__(values)
        self._first = date.fromordinal(max(floor(self.low), 1))
        self._last = date.fromordinal(min(ceil(self.high), date.max.toordinal()))
        self.low, self.high = self._first.toordinal(), self._last.toordinal()

    def ticks(self, most: int) -> Ticks:
        years = range(self._first.year, self._last.year + 1)
        months = [day for year in years for month in range(1, 13) if self._holds(day := date(year, month, 1))]
        if len(months) < 2:
            middle = date.fromordinal(round((self.low + self.high) / 2))
            return [(middle, middle.isoformat())]
        step = next(step for step in (1, 2, 3, 6, 12 * ceil(len(years) / most)) if len(months) <= step * most)
        days = [day for day in months if (12 * day.year + day.month - 1) % step == 0]
        return [(day, f"{day:%b %Y}" if step < 12 else str(day.year)) for day in days]

    def _holds(self, day: date) -> bool:
        return self._first <= day <= self._last

    def _range(self) -> list[str]:
        return [self._first.isoformat(), self._last.isoformat()]


def plotted(value: Value) -> float | str:
    return value.isoformat() if isinstance(value, date) else value


def _round_values(low: float, high: float, most: int, least_step: float = 0) -> list[float]:
    """Returns the multiples of the smallest round step that gives no more than `most` of them."""
    steps = (lead * 10.0**power for power in count(floor(log10((high - low) / most))) for lead in (1, 2, 5))
    step = next(step for step in steps if step >= least_step and floor(high / step) - ceil(low / step) < most)
    return [multiple * step for multiple in range(ceil(low / step), floor(high / step) + 1)]


def _plain(value: float) -> str:
    if abs(value) >= 1000:
        return f"{value:,.0f}".replace("-", "−")
    return np.format_float_positional(value, precision=6, fractional=False, trim="-").replace("-", "−")
