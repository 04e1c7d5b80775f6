"""Text for figures, measured and wrapped before any browser has seen it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from unicodedata import east_asian_width

LINE_SPACING = 1.3
"""Plotly's, as a multiple of the font's size."""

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
        """On one line if both fit in `most` pixels, and otherwise with `other` below."""
        together = self.width + text_width("  ", self.size) + other.width
        if len(self.lines) == len(other.lines) == 1 and together <= most:
            return Text([f"{self.lines[0]}  {other.lines[0]}"], together, self.size)
        return Text([*self.lines, *other.lines], max(self.width, other.width), self.size)


def wrapped(text: str, most: float = float("inf"), size: int = 13, *, colour: str = "", bold: bool = False) -> Text:
    """Users' text stays text, and none of it is cut: a word too long for `most` pixels is broken."""
    weighted_size = size * _BOLD if bold else size
    lines = list(_lines(text, most, weighted_size))
    markup = [escaped(line) for line in lines]
    if bold:
        markup = [f"<b>{line}</b>" for line in markup]
    if colour:
        markup = [f'<span style="color:{colour}">{line}</span>' for line in markup]
    return Text(markup, max((text_width(line, weighted_size) for line in lines), default=0), size)


def escaped(text: str) -> str:
    """Plotly would otherwise read tags in it."""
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
    """A word that is too long breaks after a slash or a hyphen, and failing that anywhere."""
    if text_width(word.rstrip(), size) <= most:
        yield word
        return
    for part in re.split(r"(?<=[/_@-])", word):
        yield from [part] if text_width(part, size) <= most else part
