"""Each view as a figure that stands alone, in SVG and PNG. Drawing needs Chrome or Chromium."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from html import escape
from textwrap import wrap

import plotly.graph_objects as go
from choreographer.browsers import Chromium
from kaleido import Kaleido

from judgementbench.analysis.findings import Finding
from judgementbench.analysis.leaderboard import Leaderboard
from judgementbench.analysis.results import Results
from judgementbench.core.errors import JudgementBenchError
from judgementbench.core.phrases import SAW_GRADES
from judgementbench.report import captions
from judgementbench.report.charts import finding_figure
from judgementbench.report.dots import dots_figure
from judgementbench.report.style import MUTED, annotation, family_colours

WIDTH = 1000
PRINT_SCALE = 3
"""3,000 pixels across: 300 dots per inch at ten inches."""

_PADDING, _LINE_HEIGHT, _LETTERS_PER_LINE = 24, 16, 150


class NoImagesError(JudgementBenchError):
    """The browser is absent or would not draw."""


class _OfflineChromium(Chromium):  # type: ignore[misc]
    def get_cli(self) -> Sequence[str]:
        return [*super().get_cli(), "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


def standalone_figure(results: Results, board: Leaderboard) -> go.Figure:
    scaffold = f" (scaffold: {board.scaffold})" if board.scaffold else ""
    caption = f"{captions.dots_caption(board)} {captions.bars_caption(board)} {captions.ceiling_caption(board.ceiling)}"
    return _framed(dots_figure(board, family_colours(results.cards)), results, results.config.title + scaffold, caption)


def standalone_finding(results: Results, finding: Finding) -> go.Figure:
    figure = finding_figure(finding, family_colours(results.cards), WIDTH - 2 * _PADDING)
    sentences = [finding.answer, finding.caption, captions.RANGES_CAPTION]
    if any(SAW_GRADES in text for text in (finding.answer, *(point.label for point in finding.points))):
        sentences.append(captions.LESSONS_CAPTION)
    return _framed(figure, results, finding.question, " ".join(sentences))


def _framed(figure: go.Figure, results: Results, title: str, caption: str) -> go.Figure:
    """With the title and the caption drawn in, so that neither is lost when the image is shared."""
    heading = _wrapped_lines(title, 80)
    below = [
        *_wrapped_lines(caption),
        *_wrapped_lines(f"{results.config.note} {captions.version(results)}"),
    ]
    margin = figure.layout.margin
    top = _PADDING + 28 * len(heading)
    bottom = _PADDING + _LINE_HEIGHT * len(below)
    place = {"yref": "paper", "x": 0, "xanchor": "left", "xshift": -margin.l, "align": "left"}
    above = {"font": {"size": 21}, "y": 1, "yanchor": "bottom", "yshift": margin.t}
    beneath = {"font": {"size": 12, "color": MUTED}, "y": 0, "yanchor": "top", "yshift": -margin.b}
    figure.add_annotation(annotation(f"<b>{'<br>'.join(heading)}</b>", **above, **place))
    figure.add_annotation(annotation("<br>".join(below), **beneath, **place))
    return figure.update_layout(
        width=WIDTH,
        height=figure.layout.height + top + bottom,
        margin={"l": margin.l + _PADDING, "r": margin.r + _PADDING, "t": margin.t + top, "b": margin.b + bottom},
    )


def draw_images(figures: Mapping[str, go.Figure]) -> dict[str, bytes]:
    """`NAME.svg` and `NAME.png` for each named figure."""
    for library in ("kaleido", "choreographer"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        return asyncio.run(_draw(figures))
    except Exception as error:
        raise NoImagesError(
            f"No SVG or PNG was written, as no browser could draw them ({type(error).__name__}). Install Chrome or "
            "Chromium (on Debian: apt-get install chromium), or set BROWSER_PATH to one, then publish again."
        ) from None


def can_draw() -> bool:
    """Found by drawing, as a browser that is installed may still not start."""
    try:
        return bool(draw_images({"blank": go.Figure(layout={"width": 10, "height": 10})}))
    except NoImagesError:
        return False


async def _draw(figures: Mapping[str, go.Figure]) -> dict[str, bytes]:
    async with Kaleido(mathjax=False, browser_cls=_OfflineChromium) as browser:
        return {
            f"{name}.{suffix}": await browser.calc_fig(figure, {"format": suffix, "scale": scale})
            for name, figure in figures.items()
            for suffix, scale in (("svg", 1), ("png", PRINT_SCALE))
        }


def _wrapped_lines(text: str, width: int = _LETTERS_PER_LINE) -> list[str]:
    return [escape(line, quote=False) for line in wrap(text.strip(), width)]
