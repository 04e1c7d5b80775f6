"""Lays out a figure's text, lines and marks in pixels from its top left corner, and hands them to plotly.

Text is measured and wrapped here, before any browser has seen it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Literal, NamedTuple
from unicodedata import east_asian_width

from judgementbench.report.style import CIRCLE, FONT, GRID, INK, Figure, Symbol
from judgementbench.stats.intervals import Interval

LINE_SPACING = 1.3
"""Plotly's line spacing, as a multiple of the font's size."""

# As multiples of the font's size, in DejaVu Sans. It is the widest of the usual fonts, so text fits in any other.
_WIDTHS = {
    **dict.fromkeys("ijlI'.,·", 0.32),
    **dict.fromkeys(" ft:;/-()[]|!", 0.39),
    **dict.fromkeys("r", 0.42),
    **dict.fromkeys("cszk", 0.57),
    **dict.fromkeys("w", 0.82),
    **dict.fromkeys("mMW@%", 1.0),
}
_LOWER_CASE, _OTHER, _FULL_WIDTH, _BOLD = 0.64, 0.84, 1.0, 1.14

Pixel = tuple[float, float]
Segment = tuple[Pixel, Pixel]
Alignment = Literal["left", "center", "right"]

_RING_RADIUS = 8
_HOVER_WIDTH = 300
_HALO = "2px 0 1px white, -2px 0 1px white"


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


@dataclass(frozen=True)
class Text:
    """Lines in plotly's markup, and at most how many pixels they take."""

    lines: Sequence[str]
    width: float
    size: int

    @property
    def height(self) -> float:
        return len(self.lines) * self.size * LINE_SPACING

    def followed_by(self, other: "Text", most: float) -> "Text":
        """Joins two texts: on one line if both fit in `most` pixels, and otherwise with `other` below."""
        together = self.width + text_width("  ", self.size) + other.width
        if len(self.lines) == len(other.lines) == 1 and together <= most:
            return Text([f"{self.lines[0]}  {other.lines[0]}"], together, self.size)
        return Text([*self.lines, *other.lines], max(self.width, other.width), self.size)


def wrapped(text: str, most: float = float("inf"), size: int = 13, *, colour: str = "", bold: bool = False) -> Text:
    """Escapes `text` and wraps it to `most` pixels. Nothing is cut off: a word that is too long is broken."""
    weighted_size = size * _BOLD if bold else size
    lines = list(_lines(text, most, weighted_size))
    markup = [escaped(line) for line in lines]
    if bold:
        markup = [f"<b>{line}</b>" for line in markup]
    if colour:
        markup = [f'<span style="color:{colour}">{line}</span>' for line in markup]
    return Text(markup, max((text_width(line, weighted_size) for line in lines), default=0), size)


def escaped(text: str) -> str:
    """Escapes `text`, in which plotly would otherwise read tags."""
    return escape(text, quote=False)


def text_width(text: str, size: float) -> float:
    return size * sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if character.isascii() and (character.islower() or character.isdigit()):
        return _LOWER_CASE
    return _FULL_WIDTH if east_asian_width(character) in "WF" else _OTHER


def _lines(text: str, most: float, size: float) -> Iterator[str]:
    line = ""
    for word in text.split():
        for piece in _pieces(f"{word} ", most, size):
            if line and text_width((line + piece).rstrip(), size) > most:
                yield line.rstrip()
                line = ""
            line = (line + piece).lstrip()
    if line:
        yield line.rstrip()


def _pieces(word: str, most: float, size: float) -> Iterator[str]:
    """Yields a word whole if it fits, or else broken after each slash or hyphen, and failing that anywhere."""
    if text_width(word.rstrip(), size) <= most:
        yield word
        return
    for part in re.split(r"(?<=[/_@-])", word):
        yield from [part] if text_width(part, size) <= most else part


@dataclass(frozen=True)
class Mark:
    """A value with its bar."""

    estimate: Interval
    colour: str
    hover: Sequence[str]
    """Lines of plain text, of which the first names the mark."""
    symbol: Symbol = CIRCLE
    is_hollow: bool = False
    is_ringed: bool = False

    def trace(self, x: float | str, y: float, bar: Literal["error_x", "error_y"], thickness: float) -> dict[str, Any]:
        name, *details = self.hover
        hover = [*wrapped(name, _HOVER_WIDTH, bold=True).lines]
        hover += [line for detail in details for line in wrapped(detail, _HOVER_WIDTH).lines]
        trace: dict[str, Any] = {"type": "scatter", "x": [x], "y": [y], "cliponaxis": False, "name": name}
        trace |= {"hovertext": "<br>".join(hover), "hoverinfo": "text"}
        if self.symbol.shape:
            fill, edge = "white" if self.is_hollow else self.colour, {"color": self.colour, "width": 1.5}
            trace |= {
                "mode": "markers",
                "marker": {"symbol": self.symbol.shape, "size": self.symbol.size, "color": fill, "line": edge},
            }
        else:
            font = {
                "color": self.colour,
                "size": 11,
                "weight": "normal" if self.is_hollow else "bold",
                "shadow": _HALO,
            }
            trace |= {"mode": "text", "text": [self.symbol.character], "textfont": font}
        low, value, high = self.estimate.low, self.estimate.value, self.estimate.high
        if low is not None and high is not None:
            reach = {"array": [high - value], "arrayminus": [value - low]}
            trace[bar] = reach | {"color": self.colour, "thickness": thickness, "width": 0}
        return trace


class Canvas:
    def __init__(self, width: float) -> None:
        self.width = width
        self._texts: list[tuple[Text, Pixel, Alignment]] = []
        self._lines: list[tuple[Sequence[Segment], Mapping[str, Any]]] = []
        self._rings: list[Pixel] = []
        self._shades: list[tuple[Box, str]] = []

    def write(self, text: Text, x: float, top: float, align: Alignment = "left") -> None:
        if text.lines:
            self._texts.append((text, (x, top + text.height / 2), align))

    def write_legends(self, legends: Iterable[Sequence[Text]]) -> float:
        """Writes legends at the top, each from a new line. Returns the y below them."""
        y = 2.0
        for legend in filter(None, legends):
            y = self.write_flowing(legend, y) + 4
        return y

    def write_flowing(self, texts: Iterable[Text], top: float) -> float:
        """Writes texts side by side, on as many lines as they need. Returns the y below them."""
        x, bottom = 0.0, top
        for text in texts:
            if x and x + text.width > self.width:
                x, top = 0, bottom + 2
            self.write(text, x, top)
            x, bottom = x + text.width + 12, max(bottom, top + text.height)
        return bottom

    def write_columns(self, texts: Sequence[Text], top: float, columns: int) -> float:
        """Writes texts down each column in turn. Returns the y below them."""
        length, bottom = -(-len(texts) // columns), top
        for column in range(columns):
            y = top
            for text in texts[column * length : (column + 1) * length]:
                self.write(text, column * self.width / columns, y)
                y += text.height + 2
            bottom = max(bottom, y)
        return bottom

    def draw(self, segments: Sequence[Segment], colour: str, thickness: float = 1, *, dash: str = "solid") -> None:
        """Draws lines behind the marks."""
        if segments:
            self._lines.append((segments, {"color": colour, "width": thickness, "dash": dash}))

    def draw_reference(self, segments: Sequence[Segment], value: float | None, *, is_estimate: bool = False) -> None:
        """Draws a line that marks are read against: solid at zero, dotted at an estimate, and otherwise dashed."""
        self.draw(segments, INK, 1.3, dash="1.5px,2.5px" if is_estimate else "solid" if value == 0 else "5px,3px")

    def shade(self, box: Box, colour: str) -> None:
        """Fills a box, behind all else."""
        self._shades.append((box, colour))

    def ring(self, centre: Pixel) -> None:
        self._rings.append(centre)

    def figure(
        self, traces: Sequence[Mapping[str, Any]], plot: Box, height: float, **axes: Mapping[str, Any]
    ) -> Figure:
        """Returns the finished figure. `plot` is where the axes' ranges lie, in whole pixels."""

        def on_paper(pixel: Pixel) -> tuple[float, float]:
            return round((pixel[0] - plot.left) / plot.width, 5), round((plot.bottom - pixel[1]) / plot.height, 5)

        def path(segments: Sequence[Segment]) -> str:
            return "".join("M{:.5f},{:.5f}L{:.5f},{:.5f}".format(*on_paper(a), *on_paper(b)) for a, b in segments)

        paper, height = {"xref": "paper", "yref": "paper"}, round(height)
        shapes = [
            paper | _rectangle(on_paper((box.left, box.top)), on_paper((box.right, box.bottom)), colour)
            for box, colour in self._shades
        ]
        shapes += [
            paper | {"type": "path", "path": path(segments), "line": line, "layer": "below"}
            for segments, line in self._lines
        ]
        shapes += [paper | _ring(*on_paper(centre)) for centre in self._rings]
        layout = {
            "template": {},
            "width": self.width,
            "height": height,
            "margin": {
                "l": plot.left,
                "t": plot.top,
                "r": self.width - plot.right,
                "b": height - plot.bottom,
                "autoexpand": False,
            },
            "font": {"family": FONT, "size": 13, "color": INK},
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "showlegend": False,
            "dragmode": False,
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": "white", "bordercolor": GRID, "align": "left", "font": {"color": INK}},
            "annotations": [annotation(text, *on_paper(pixel), align) for text, pixel, align in self._texts],
            "shapes": shapes,
            **axes,
        }
        return {"data": list(traces), "layout": layout}


def annotation(text: Text, x: float, y: float, align: Alignment = "left") -> dict[str, Any]:
    """Returns a plotly annotation. `x` and `y` run from 0 to 1 across the plot, and `y` is the text's middle."""
    return {
        "text": "<br>".join(text.lines),
        "font": {"size": text.size},
        "xref": "paper",
        "yref": "paper",
        "x": x,
        "y": y,
        "xanchor": align,
        "yanchor": "middle",
        "align": align,
        "showarrow": False,
        "borderpad": 0,
        "borderwidth": 0,
    }


def _rectangle(first: Pixel, second: Pixel, colour: str) -> dict[str, Any]:
    corners = {"x0": first[0], "y0": first[1], "x1": second[0], "y1": second[1]}
    return {"type": "rect", "fillcolor": colour, "line": {"width": 0}, "layer": "below", **corners}


def _ring(x: float, y: float) -> dict[str, Any]:
    ends = {"x0": -_RING_RADIUS, "x1": _RING_RADIUS, "y0": -_RING_RADIUS, "y1": _RING_RADIUS}
    place = {"xsizemode": "pixel", "ysizemode": "pixel", "xanchor": x, "yanchor": y}
    return {"type": "circle", "line": {"color": INK, "width": 1.2}, **place, **ends}
