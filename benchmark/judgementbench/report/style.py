"""The colours, shapes and sizes that the figures share."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count, cycle, product
from string import ascii_uppercase
from typing import Any, Self

from judgementbench.analysis.results import Results
from judgementbench.core.phrases import number

INK, MUTED, GRID, CONTROL = "#1c2330", "#5d6675", "#e4e7ec", "#8b93a1"
FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"

WIDE, NARROW = 952, 358
"""The widths that figures are laid out for, in pixels: a page or an image, and a phone."""

# Okabe and Ito's colours, less the yellow, then two of Paul Tol's: distinct to colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255")

Figure = dict[str, Any]
"""As plotly takes it. Building `go.Figure` objects would be most of a report's time."""


@dataclass(frozen=True)
class Symbol:
    character: str
    """How a key shows it."""
    shape: str | None = None
    """Plotly's name for it. Without one, the character is the mark."""
    size: int = 10
    """Plotly draws most shapes smaller than a circle of the same size."""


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
    """The same in every view and figure."""

    colours: Mapping[str, str]
    """By model family."""
    symbols: Mapping[str, Symbol]
    """By scaffold, in the order of the key."""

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
    """Letters follow the shapes, so that no two scaffolds look alike."""
    yield from _SHAPES
    yield from map(Symbol, letters())


def letters() -> Iterator[str]:
    """A to Z, then AA, AB and so on."""
    for length in count(1):
        yield from map("".join, product(ascii_uppercase, repeat=length))


def for_text(colour: str) -> str:
    """Darker, so that words in it can be read on white."""
    return "#" + bytes(round(0.68 * channel) for channel in bytes.fromhex(colour[1:])).hex()


def typeset(value: float, digits: int = 2) -> str:
    return number(value, digits).replace("-", "−")
