"""What the figures share."""

from collections.abc import Mapping
from html import escape
from itertools import cycle
from typing import Any

from judgementbench.analysis.leaderboard import Leaderboard, Row
from judgementbench.analysis.models import ModelCard

INK, MUTED, GRID, CONTROL = "#1c2330", "#5d6675", "#e8eaee", "#8b93a1"
FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"

# Okabe and Ito's colours, less the yellow, then two of Paul Tol's: distinct to colour-blind readers.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255")
_LONGEST_LABEL = 48

LAYOUT: dict[str, Any] = {
    "template": "none",
    "font": {"family": FONT, "size": 13, "color": INK},
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "showlegend": False,
    "dragmode": False,
    "hoverlabel": {
        "bgcolor": "white",
        "bordercolor": GRID,
        "font": {"family": FONT, "color": INK},
        "align": "left",
    },
}


def family_colours(cards: Mapping[str, ModelCard]) -> dict[str, str]:
    """The same in every view."""
    families = sorted({card.family for card in cards.values()} - {"control"})
    return dict(zip(families, cycle(_PALETTE))) | {"control": CONTROL}


def drawn_rows(board: Leaderboard) -> list[Row]:
    """A control scores the same under every scaffold, so a figure shows it once."""
    fullest_last = sorted(board.shown, key=lambda row: row.standing.tasks)
    controls = {row.entry.model: row for row in fullest_last if row.entry.is_control}
    return [row for row in board.shown if controls.get(row.entry.model, row) is row]


def row_label(row: Row, board: Leaderboard) -> str:
    if row.entry.is_control:
        return muted(plain(row.card.label))
    details = [
        *([row.entry.scaffold] if board.scaffold != row.entry.scaffold else []),
        *(["simulated"] if row.entry.is_simulated else []),
    ]
    return f"{plain(row.card.label)}  {muted(' · '.join(map(plain, details)))}" if details else plain(row.card.label)


def plain(text: str) -> str:
    """Users' text made safe for plotly, which would otherwise read tags in it."""
    half = _LONGEST_LABEL // 2
    return escape(text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}", quote=False)


def muted(markup: str) -> str:
    return f'<span style="color:{MUTED}">{markup}</span>'
