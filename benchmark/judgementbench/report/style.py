"""What the figures share."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import cycle
from typing import Any

from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.analysis.model_cards import ModelCard
from judgementbench.core.phrases import SAW_GRADES, number, percent_down
from judgementbench.stats.intervals import Interval

INK, MUTED, GRID, CONTROL = "#1c2330", "#5d6675", "#e8eaee", "#8b93a1"
FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"

# Okabe and Ito's colours, less the yellow, then two of Paul Tol's: distinct to colour-blind readers.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255")
_MAX_LABEL_LENGTH = 46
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
    by_task_count = sorted(board.shown, key=lambda row: row.standing.tasks)
    fullest_controls = {row.entry.model: row for row in by_task_count if row.entry.is_control}
    return [row for row in board.shown if fullest_controls.get(row.entry.model, row) is row]


def label_columns(rows: Sequence[LeaderboardRow], board: Leaderboard) -> tuple[list[dict[str, Any]], int]:
    """Annotations that name each row in two flush-left columns, and the left margin that they need."""
    names = [_shortened(row.card.label) for row in rows]
    details = [_shortened(_detail(row, board)) for row in rows]
    detail_width = _column_width(details)
    total_width = _column_width(names) + detail_width
    labels = []
    for y, (name, detail) in enumerate(zip(names, details, strict=True)):
        labels.append(annotation(escaped(name), x=0, xanchor="left", xshift=-total_width, y=y))
        labels.append(annotation(muted(escaped(detail)), x=0, xanchor="left", xshift=-detail_width, y=y))
    return labels, total_width + 2


def _column_width(texts: Sequence[str]) -> int:
    if not any(texts):
        return 0
    return round(max(map(len, texts)) * _LETTER_WIDTH) + _GUTTER


def one_line_label(row: LeaderboardRow, board: Leaderboard) -> str:
    return f"{escaped(row.card.label)}  {muted(escaped(_detail(row, board)))}"


def annotation(markup: str, **place: Any) -> dict[str, Any]:
    """`x` runs from 0 to 1 across the plot, and `y` is on the plot's own axis."""
    return {"text": markup, "xref": "paper", "showarrow": False, **place}


def escaped(text: str, most: int = _MAX_LABEL_LENGTH) -> str:
    """Users' text made safe for plotly, which would otherwise read tags in it."""
    return escape(_shortened(text, most), quote=False)


def error_bar(estimate: Interval, colour: str, thickness: float = 2.2) -> dict[str, Any] | None:
    if estimate.low is None or estimate.high is None:
        return None
    reach = {"array": [estimate.high - estimate.value], "arrayminus": [estimate.value - estimate.low]}
    return reach | {"color": colour, "thickness": thickness, "width": 0}


def typeset(value: float, digits: int = 2) -> str:
    return number(value, digits).replace("-", "−")


def muted(markup: str) -> str:
    return f'<span style="color:{MUTED}">{markup}</span>'


def _detail(row: LeaderboardRow, board: Leaderboard) -> str:
    details = ["draft"] if row.notes.is_draft else []
    if board.scaffold != row.entry.scaffold and not row.entry.is_control:
        details.append(row.entry.scaffold)
    if row.notes.saw_grades:
        details.append(SAW_GRADES)
    if row.notes.skips_items:
        details.append(f"{percent_down(row.notes.share_scored)} of items")
    if row.card.is_simulated:
        details.append("simulated")
    if row.card.is_answered_elsewhere:
        details.append("answered elsewhere")
    return " · ".join(details)


def _shortened(text: str, most: int = _MAX_LABEL_LENGTH) -> str:
    half = most // 2
    return text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}"
