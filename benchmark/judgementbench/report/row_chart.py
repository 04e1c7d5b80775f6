"""A chart of labelled rows, each with marks along one axis, and the legends that all the charts use."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from judgementbench.core.phrases import with_marks
from judgementbench.report.canvas import Box, Canvas, Mark, Pixel, Segment, Text, wrapped
from judgementbench.report.style import AXIS_HEIGHT, GRID, INK, MUTED, NARROW, Figure, Palette, Scale

_SIZE = 12
_LANE = 10
"""The height of each mark in a row, so that their bars do not cover one another."""
_PADDING, _GUTTER, _TICK_SPACING = 7, 14, 62
_HALF_A_TICK_LABEL = 22
_MOST_FOR_LABELS = 0.42
_MARKED = "#fff3c4"


@dataclass(frozen=True)
class Remarks:
    """A figure's remarks, such as "draft". One that holds for all of a model's or scaffold's entries is made once."""

    by_model: Mapping[str, Sequence[str]]
    by_scaffold: Mapping[str, Sequence[str]]

    @classmethod
    def of(cls, by_entry: Mapping[tuple[str, str], Sequence[str]]) -> "Remarks":
        """Gathers the remarks in `by_entry`, whose keys are a model and a scaffold."""
        by_model, by_scaffold = (_shared(by_entry, part) for part in (0, 1))
        for scaffold, shared in by_scaffold.items():
            models = [model for model, its_scaffold in by_entry if its_scaffold == scaffold]
            by_scaffold[scaffold] = [text for text in shared if not all(text in by_model[model] for model in models)]
        rest = defaultdict(list)
        for (model, scaffold), remarks in by_entry.items():
            for text in remarks:
                if text not in by_model[model] and text not in by_scaffold[scaffold]:
                    rest[model, text].append(scaffold)
        for (model, text), scaffolds in rest.items():
            by_model[model].append(f"{text} with {', '.join(scaffolds)}")
        return cls(by_model, by_scaffold)


def _shared(by_entry: Mapping[tuple[str, str], Iterable[str]], part: int) -> dict[str, list[str]]:
    shared: dict[str, list[str]] = {}
    for entry, remarks in by_entry.items():
        shared[entry[part]] = [text for text in shared.get(entry[part], remarks) if text in remarks]
    return shared


def family_legend(families: Collection[str], palette: Palette, width: float) -> list[Text]:
    """Returns the legend of the families' colours. It is empty for one family, whose colour tells nothing."""
    shown = [(family, colour) for family, colour in palette.colours.items() if family in families]
    items = [legend_item("▬", family, width, colour) for family, colour in shown]
    return [wrapped("Model family:", size=_SIZE, colour=MUTED), *items] if len(items) > 1 else []


def scaffold_legend(remarks: Remarks, palette: Palette, width: float) -> list[Text]:
    items = [
        legend_item(symbol.character, with_marks(scaffold, remarks.by_scaffold[scaffold]), width)
        for scaffold, symbol in palette.symbols.items()
        if scaffold in remarks.by_scaffold
    ]
    return [wrapped("Scaffold:", size=_SIZE, colour=MUTED), *items] if items else []


def legend_item(sign: str, meaning: str, width: float, colour: str = INK) -> Text:
    shown = wrapped(sign, size=_SIZE, colour=colour, bold=sign.isalnum())
    first, *rest = (words := wrapped(meaning, width - shown.width - 6, _SIZE)).lines or [""]
    return Text([f"{shown.lines[0]} {first}", *rest], shown.width + 6 + words.width, _SIZE)


@dataclass(frozen=True)
class Row:
    label: str
    value: str
    marks: Sequence[Mark]
    detail: str = ""
    is_set_apart: bool = False
    is_marked: bool = False


@dataclass(frozen=True)
class Reference:
    """A value that the marks are read against."""

    value: float
    label: str = ""
    is_estimate: bool = False


def row_chart(
    rows: Sequence[Row],
    scale: Scale,
    title: str,
    width: int,
    references: Sequence[Reference],
    legends: Sequence[Sequence[Text]] = (),
) -> Figure:
    """Returns the chart of `rows`. Two references at most may have a label, the lower first.

    A row's label has room of its own, where no line runs: above its marks on a phone, and otherwise beside them.
    """
    canvas, is_stacked = Canvas(width), width <= NARROW
    most = width if is_stacked else _MOST_FOR_LABELS * width
    labels = [row_label(row.label, row.detail, most, bold=row.is_marked) for row in rows]
    values = [wrapped(row.value, bold=True) for row in rows]
    labels_width = 0 if is_stacked else round(max((label.width for label in labels), default=0))
    left = max(labels_width + _GUTTER, _HALF_A_TICK_LABEL)
    right = width - round(max((value.width for value in values), default=0)) - _GUTTER

    def x_of(value: float) -> float:
        return left + scale.fraction(value) * (right - left)

    y = canvas.write_legends(legends)
    labelled = [reference for reference in references if reference.label]
    stems: dict[Reference, Pixel] = {}
    for reference in reversed(labelled):
        text, x = wrapped(reference.label, size=12), x_of(reference.value)
        # The lower label ends at its line, to leave room for the higher one's line to pass.
        if stems and x >= text.width:
            canvas.write(text, x, y + 4, "right")
        else:
            canvas.write(text, min(max(x, text.width / 2), width - text.width / 2), y + 4, "center")
        y += text.height + 6
        stems[reference] = (x, y + 2)
    top = y = round(y + 2)

    traces = []
    strips: list[tuple[float, float]] = []
    rules: list[Segment] = []
    for row, label, value in zip(rows, labels, values, strict=True):
        if row.is_set_apart:
            canvas.draw([((0, y + 4), (width, y + 4))], MUTED)
            y += 8
        elif strips:
            rules.append(((0, y), (width, y)))
        lanes, row_top = _LANE * max(len(row.marks), 1), y
        if is_stacked:
            canvas.write(label, 0, y + 4)
            y += label.height + 6
        height = max(lanes, 0 if is_stacked else label.height) + 2 * _PADDING
        if not is_stacked:
            canvas.write(label, 0, y + (height - label.height) / 2)
        canvas.write(value, width, y + (height - value.height) / 2, "right")
        for lane, mark in enumerate(row.marks):
            centre = y + (height - lanes) / 2 + _LANE * (lane + 0.5)
            traces.append(mark.trace(mark.estimate.value, centre, "error_x", 2))
            if mark.is_ringed:
                canvas.ring((x_of(mark.estimate.value), centre))
        if row.is_marked:
            canvas.shade(Box(0, row_top, width, y + height), _MARKED)
        strips.append((y, y + height))
        y += height
    bottom = round(max(y, top + 40))

    def vertical(value: float) -> list[Segment]:
        x = x_of(value)
        return [((x, start), (x, end)) for start, end in (strips if is_stacked and strips else [(top, bottom)])]

    ticks = scale.ticks(max(3, (right - left) // _TICK_SPACING))
    canvas.draw(
        [*rules, *(segment for value, _ in ticks if isinstance(value, float) for segment in vertical(value))], GRID
    )
    for reference in references:
        stem = [(start, (start[0], top))] if (start := stems.get(reference)) and start[1] < top - 1 else []
        canvas.draw_reference([*stem, *vertical(reference.value)], reference.value, is_estimate=reference.is_estimate)
    caption = wrapped(title, right - left, 12, colour=MUTED)
    canvas.write(caption, (left + right) / 2, bottom + AXIS_HEIGHT, "center")
    return canvas.figure(
        traces,
        Box(left, top, right, bottom),
        bottom + AXIS_HEIGHT + caption.height + 4,
        xaxis=scale.axis(ticks),
        yaxis={"visible": False, "range": [bottom, top], "fixedrange": True},
    )


def row_label(name: str, detail: str, most: float, *, bold: bool = False) -> Text:
    return wrapped(name, most, bold=bold).followed_by(wrapped(detail, most, colour=MUTED), most)
