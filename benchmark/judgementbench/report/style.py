"""What the figures share."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import cycle
from typing import Any

from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.model_cards import ModelCard
from judgementbench.core.phrases import number
from judgementbench.stats.intervals import Interval

INK, MUTED, GRID, CONTROL = "#1c2330", "#5d6675", "#e8eaee", "#8b93a1"
FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"

# Okabe and Ito's colours, less the yellow, then two of Paul Tol's: distinct to colour-blind readers.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255")
_LONGEST_LABEL = 46
# In pixels. A figure is laid out before any browser can measure its text, so this errs on the wide side.
_LETTER_WIDTH, _GUTTER = 7.2, 16

AXIS: dict[str, Any] = {"gridcolor": GRID, "color": MUTED, "fixedrange": True}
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


def drawn_rows(board: Leaderboard) -> list[LeaderboardRow]:
    """A control scores the same under every scaffold, so a figure shows it once."""
    fullest_last = sorted(board.shown, key=lambda row: row.standing.tasks)
    controls = {row.entry.model: row for row in fullest_last if row.entry.is_control}
    return [row for row in board.shown if controls.get(row.entry.model, row) is row]


def label_columns(rows: Sequence[LeaderboardRow], board: Leaderboard) -> tuple[list[dict[str, Any]], int]:
    """Annotations that name each row in two flush-left columns, and the left margin that they need."""
    names, details = [_cut(row.card.label) for row in rows], [_cut(_detail(row, board)) for row in rows]
    name_width, detail_width = (
        round(max(map(len, column), default=0) * _LETTER_WIDTH) + (_GUTTER if any(column) else 0)
        for column in (names, details)
    )
    notes = [
        note(text, x=0, xanchor="left", xshift=-shift, y=y)
        for y, (name, detail) in enumerate(zip(names, details, strict=True))
        for text, shift in ((plain(name), name_width + detail_width), (muted(plain(detail)), detail_width))
    ]
    return notes, name_width + detail_width + 2


def one_line_label(row: LeaderboardRow, board: Leaderboard) -> str:
    return f"{plain(row.card.label)}  {muted(plain(_detail(row, board)))}"


def note(markup: str, **place: Any) -> dict[str, Any]:
    """An annotation placed across the plot from 0 to 1, and down it by row."""
    return {"text": markup, "xref": "paper", "showarrow": False, **place}


def plain(text: str) -> str:
    """Users' text made safe for plotly, which would otherwise read tags in it."""
    return escape(_cut(text), quote=False)


def bar_of(estimate: Interval, colour: str, thickness: float = 2.2) -> dict[str, Any] | None:
    if estimate.low is None or estimate.high is None:
        return None
    reach = {"array": [estimate.high - estimate.value], "arrayminus": [estimate.value - estimate.low]}
    return reach | {"color": colour, "thickness": thickness, "width": 0}


def typeset(value: float, digits: int = 2) -> str:
    return number(value, digits).replace("-", "−")


def muted(markup: str) -> str:
    return f'<span style="color:{MUTED}">{markup}</span>'


def _detail(row: LeaderboardRow, board: Leaderboard) -> str:
    names_scaffold = board.scaffold != row.entry.scaffold and not row.entry.is_control
    return " · ".join([row.entry.scaffold] * names_scaffold + ["simulated"] * row.card.is_simulated)


def _cut(text: str) -> str:
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
