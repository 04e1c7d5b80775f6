"""A finding's figure: rows of dots with bars, or a scatter plot."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from judgementbench.analysis.findings.finding import FRONTIER, Axis, Finding, Point
from judgementbench.core.phrases import money, percent, span, with_marks
from judgementbench.report.canvas import Mark
from judgementbench.report.legend import Remarks, family_legend, legend_item, scaffold_legend
from judgementbench.report.row_chart import Reference, Row, row_chart
from judgementbench.report.scales import DateScale, LinearScale, LogScale, Scale, Value
from judgementbench.report.scatter_chart import Dot, Line, Scatter, scatter_chart
from judgementbench.report.style import CIRCLE, WIDE, Figure, Palette, typeset
from judgementbench.stats.intervals import Interval

_FRONTIER_COLOUR = "#d3d7de"


def finding_figure(finding: Finding, palette: Palette, width: int = WIDE) -> Figure:
    if finding.across is None:
        return _rows(finding, palette, width)
    return _scatter(finding, finding.across, palette, width)


def _rows(finding: Finding, palette: Palette, width: int) -> Figure:
    axis = finding.value
    rows = [
        Row(
            point.label,
            point.note or _value_text(point.estimate.value if point.estimate else 0, axis),
            [_mark(finding, point, point.estimate, palette)] if point.estimate else [],
        )
        for point in finding.points
    ]
    references = [] if axis.reference is None else [Reference(axis.reference)]
    return row_chart(rows, _value_scale(finding), axis.title, width, references)


def _scatter(finding: Finding, x_axis: Axis, palette: Palette, width: int) -> Figure:
    remarks = Remarks.of({(point.model, point.scaffold): point.marks for point in finding.points if point.scaffold})
    dots, by_line, by_model = [], defaultdict(list), defaultdict(list)
    for point in finding.points:
        if point.estimate and point.x is not None:
            name = with_marks(point.model, remarks.by_model[point.model]) if point.scaffold else point.label
            dots.append(Dot(point.x, _mark(finding, point, point.estimate, palette), name))
            if point.line is not None:
                by_line[point.line].append(dots[-1])
            if point.scaffold:
                by_model[point.model].append(dots[-1])
    families = family_legend({point.family for point in finding.points}, palette, width)
    legends, lines = [families, scaffold_legend(remarks, palette, width)], []
    if frontier := by_line.pop(FRONTIER, None):
        lines.append(Line(frontier, _FRONTIER_COLOUR, 4))
        legends[-1].append(legend_item("▬", "efficient frontier", width, _FRONTIER_COLOUR))
    lines += [Line(joined, joined[0].mark.colour) for joined in (*by_line.values(), *by_model.values())]
    axis, x_scale = finding.value, _scale([dot.x for dot in dots], x_axis)
    scatter = Scatter(dots, lines, x_scale, _value_scale(finding), x_axis.title, axis.title, axis.reference)
    return scatter_chart(scatter, width, legends)


def _mark(finding: Finding, point: Point, estimate: Interval, palette: Palette) -> Mark:
    hover = [point.label, f"{finding.value.title}: {point.note or _value_text(estimate.value, finding.value, 3)}"]
    if estimate.low is not None and not point.note:
        hover.append(f"90% interval: {span(estimate.low, estimate.high, 3)}")
    if finding.across and point.x is not None:
        hover.append(f"{finding.across.title}: {_value_text(point.x, finding.across)}")
    symbol = palette.symbols.get(point.scaffold, CIRCLE)
    return Mark(estimate, palette.colour(point.family), hover, symbol, is_hollow=not point.is_complete)


def _value_text(value: Value, axis: Axis, digits: int = 2) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if axis.is_money:
        return money(value)
    if axis.is_share:
        return percent(value)
    return f"{value:,.0f}" if axis.is_log or isinstance(value, int) else typeset(value, digits)


def _value_scale(finding: Finding) -> Scale:
    ends = [finding.value.reference]
    for point in finding.points:
        if point.estimate:
            ends += [point.estimate.low, point.estimate.value, point.estimate.high]
    return _scale([end for end in ends if end is not None], finding.value)


def _scale(values: Sequence[Value], axis: Axis) -> Scale:
    if isinstance(values[0], date):
        return DateScale(values)
    return LogScale(values) if axis.is_log else LinearScale(values, is_share=axis.is_share)
