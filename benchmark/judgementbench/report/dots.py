"""The leaderboard's figure: a row for each model, with a mark for each scaffold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple

from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow
from judgementbench.core.phrases import counted, number, span
from judgementbench.report import captions
from judgementbench.report.canvas import Mark
from judgementbench.report.legend import Remarks, family_legend, legend_item, scaffold_legend
from judgementbench.report.row_chart import Reference, Row, row_chart
from judgementbench.report.scales import LinearScale
from judgementbench.report.style import CIRCLE, WIDE, Figure, Palette, typeset


def dots_figure(board: Leaderboard, palette: Palette, width: int = WIDE) -> Figure:
    """Models run from the best entry's down. A preferred entry from another scaffold is set apart, below them."""
    entries = drawn_rows(board)
    models = [row for row in entries if not row.entry.is_control]
    remarks = Remarks.of({(row.entry.model, row.entry.scaffold): captions.cautions(row) for row in models})
    by_model = defaultdict(list)
    for row in entries:
        if row is not board.outside_preferred:
            by_model[row.entry.model].append(row)
    rows = [_row(its, remarks.by_model.get(model, ()), palette) for model, its in by_model.items()]
    if preferred := board.outside_preferred:
        detail = " · ".join([f"with {preferred.entry.scaffold}", *captions.cautions(preferred)])
        label, marks = f"For reference: {preferred.card.label}", [_mark(preferred, palette)]
        rows.append(Row(label, typeset(preferred.score), marks, detail, is_set_apart=True))

    legends = [family_legend({row.card.family for row in entries}, palette, width)]
    legends.append(scaffold_legend(remarks, palette, width))
    if any(row.is_preferred for row in entries):
        legends[-1].append(legend_item("◯", "preferred entry", width))
    references = [Reference(0)]
    if ceiling := board.ceiling:
        name = "Supplied" if ceiling.source else "Split-half"
        references.append(Reference(ceiling.split_half, f"{name} ceiling {typeset(ceiling.split_half)}"))
    title = f"Agreement with the grades ({captions.measure(board)})"
    return row_chart(rows, score_scale(board), title, width, references, legends)


def drawn_rows(board: Leaderboard) -> list[LeaderboardRow]:
    """The view's own rows, then any preferred entry from outside it. A control is the same under every scaffold."""
    by_task_count = sorted(board.rows, key=lambda row: row.standing.tasks)
    fullest_controls = {row.entry.model: row for row in by_task_count if row.entry.is_control}
    own = [row for row in board.rows if fullest_controls.get(row.entry.model, row) is row]
    return [*own, board.outside_preferred] if board.outside_preferred else own


def score_scale(board: Leaderboard) -> LinearScale:
    """It always holds zero, so that no gap looks larger than it is."""
    ends = [end for row in drawn_rows(board) for end in astuple(row.drawn_score) if end is not None]
    return LinearScale([0.0, 0.5, board.ceiling.split_half if board.ceiling else 0.0, *ends])


def _row(entries: Sequence[LeaderboardRow], remarks: Sequence[str], palette: Palette) -> Row:
    best, order = entries[0], list(palette.symbols)
    marks = [_mark(row, palette) for row in sorted(entries, key=lambda row: order.index(row.entry.scaffold))]
    return Row(best.card.label, typeset(best.score), marks, " · ".join(remarks))


def _mark(row: LeaderboardRow, palette: Palette) -> Mark:
    score = row.drawn_score
    hover = [
        f"{row.card.label} with {row.entry.scaffold}",
        f"Score {number(score.value, 3)} on {counted(row.standing.tasks, 'task')}",
        f"90% interval: {span(score.low, score.high, 3)}",
        f"Cost of one task: {cost}" if (cost := captions.cost(row)) else "",
        *captions.remarks(row),
    ]
    symbol = CIRCLE if row.entry.is_control else palette.symbols[row.entry.scaffold]
    return Mark(score, palette.colour(row.card.family), hover, symbol, not row.is_complete, row.is_preferred)
