"""Figures as SVG and PNG files. Drawing needs Chrome or Chromium."""

import asyncio
import logging
from collections.abc import Mapping, Sequence

from choreographer.browsers import Chromium
from kaleido import Kaleido

from judgementbench.core.errors import JudgementBenchError
from judgementbench.report.style import Figure

PNG_WIDTH = 3000
"""In pixels: 300 dots per inch at ten inches."""


class NoImagesError(JudgementBenchError):
    """The browser is absent or would not draw."""


class _OfflineChromium(Chromium):  # type: ignore[misc]
    def get_cli(self) -> Sequence[str]:
        return [*super().get_cli(), "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


def draw_images(figures: Mapping[str, Figure]) -> dict[str, bytes]:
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
        return bool(draw_images({"blank": {"data": [], "layout": {"width": PNG_WIDTH, "height": 10}}}))
    except NoImagesError:
        return False


async def _draw(figures: Mapping[str, Figure]) -> dict[str, bytes]:
    async with Kaleido(mathjax=False, browser_cls=_OfflineChromium) as browser:
        return {
            f"{name}.{suffix}": await browser.calc_fig(figure, {"format": suffix, "scale": scale})
            for name, figure in figures.items()
            for suffix, scale in (("svg", 1), ("png", PNG_WIDTH / figure["layout"]["width"]))
        }
