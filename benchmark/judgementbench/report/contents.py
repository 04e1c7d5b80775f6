"""Every figure of a report, made once for its page and its images."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from judgementbench.analysis.findings import Finding
from judgementbench.analysis.leaderboard import Leaderboard, LeaderboardRow, views
from judgementbench.analysis.results import Results
from judgementbench.core.phrases import SAW_GRADES
from judgementbench.core.workspace import file_stem
from judgementbench.report import captions
from judgementbench.report.canvas import annotation
from judgementbench.report.charts import finding_figure
from judgementbench.report.dots import dots_figure, drawn_rows
from judgementbench.report.headline import headline
from judgementbench.report.heat_map import HeatMap, heat_map_figure
from judgementbench.report.style import MUTED, NARROW, Figure, Palette
from judgementbench.report.text import wrapped
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.scaffolds.descriptions import describe

_PADDING = 24


@dataclass(frozen=True)
class Chart:
    name: str
    """That of its image files, without the ending."""
    standalone: Figure
    """With its title, headline, caption and source drawn in, so that none is lost when the image is shared."""
    by_width: Sequence[Figure] = ()
    """For a page, widest first."""


@dataclass(frozen=True)
class View:
    board: Leaderboard
    dots: Chart
    heat_map: HeatMap
    heat_map_chart: Chart

    @property
    def rows(self) -> Sequence[LeaderboardRow]:
        return drawn_rows(self.board)


@dataclass(frozen=True)
class Contents:
    results: Results
    views: Sequence[View]
    findings: Sequence[tuple[Finding, Chart]]
    scaffolds: Mapping[str, str]
    """How each one asks, by name."""

    @classmethod
    def of(cls, results: Results, findings: Sequence[Finding], scaffolds: Mapping[str, str]) -> Self:
        palette = Palette.of(results)
        charts = [(finding, _finding_chart(results, finding, palette)) for finding in findings]
        return cls(results, [_view(results, board, palette) for board in views(results)], charts, scaffolds)

    @property
    def charts(self) -> Iterator[Chart]:
        """Those with something to show."""
        for view in self.views:
            if view.board.rows:
                yield from (view.dots, view.heat_map_chart)
        yield from (chart for _, chart in self.findings)


def describe_scaffolds(results: Results, library: ScaffoldLibrary) -> dict[str, str]:
    """How each scaffold with scores asks. Imported ones may bear a built-in name, and have asked in another way."""
    was_run = defaultdict(list)
    for entry in results.scored_entries:
        if not entry.is_control and not entry.is_blend:
            was_run[entry.scaffold].append(results.notes[entry].spent.cells > 0)
    descriptions = {}
    for name, runs in sorted(was_run.items()):
        if not any(runs):
            descriptions[name] = "Its scores were imported, so how the model was asked is not recorded here."
        elif not library.fault(name):
            others = "" if all(runs) else " Some entries under this name were imported, and may have asked otherwise."
            descriptions[name] = describe(library.get(name).kind) + others
    return descriptions


def _view(results: Results, board: Leaderboard, palette: Palette) -> View:
    name = f"scaffold-{file_stem(board.scaffold)}" if board.scaffold else "all"
    scaffold = f" (scaffold: {board.scaffold})" if board.scaffold else ""
    caption = f"{captions.dots_caption(board)} {captions.bars_caption(board)} {captions.ceiling_caption(board.ceiling)}"
    wide, narrow = dots_figure(board, palette), dots_figure(board, palette, NARROW)
    claim = headline(board)
    dots = Chart(name, _standalone(wide, results, results.config.title + scaffold, claim, caption), [wide, narrow])
    heat_map, caption = HeatMap.of(board), f"{captions.HEAT_MAP_CAPTION} {captions.lessons_caption(board)}"
    cells = heat_map_figure(heat_map, with_hover=False)
    by_task = _standalone(cells, results, f"Task by task{scaffold}", claim, caption)
    return View(board, dots, heat_map, Chart(f"tasks-{name}", by_task))


def _finding_chart(results: Results, finding: Finding, palette: Palette) -> Chart:
    sentences = [finding.caption, captions.RANGES_CAPTION]
    if any(SAW_GRADES in text for text in (finding.answer, *(point.label for point in finding.points))):
        sentences.append(captions.LESSONS_CAPTION)
    wide, narrow = finding_figure(finding, palette), finding_figure(finding, palette, NARROW)
    standalone = _standalone(wide, results, finding.question, finding.answer, " ".join(sentences))
    return Chart(f"finding-{finding.key}", standalone, [wide, narrow])


def _standalone(figure: Figure, results: Results, title: str, claim: str, caption: str) -> Figure:
    layout = figure["layout"]
    margin, width = layout["margin"], layout["width"]
    heading = wrapped(title if results.is_public else f"Private: {title}", width, 21, bold=True)
    lead = wrapped(claim, width, 15)
    source = wrapped(captions.source(results), width, 12)
    below = wrapped(f"{caption} {results.config.note}", width, 12, colour=MUTED).followed_by(source, 0)
    above, beneath = round(heading.height + lead.height) + 18 + _PADDING, round(below.height) + 12 + _PADDING
    added = [
        annotation(heading, 0, 1)
        | {"xshift": -margin["l"], "yshift": margin["t"] + 18 + lead.height + heading.height / 2},
        annotation(lead, 0, 1) | {"xshift": -margin["l"], "yshift": margin["t"] + 12 + lead.height / 2},
        annotation(below, 0, 0) | {"xshift": -margin["l"], "yshift": -margin["b"] - 12 - below.height / 2},
    ]
    extra = {"l": _PADDING, "r": _PADDING, "t": above, "b": beneath}
    return {
        "data": [{key: value for key, value in trace.items() if key != "hovertext"} for trace in figure["data"]],
        "layout": layout
        | {
            "width": width + 2 * _PADDING,
            "height": layout["height"] + above + beneath,
            "margin": margin | {side: margin[side] + pixels for side, pixels in extra.items()},
            "annotations": [*layout["annotations"], *added],
        },
    }
