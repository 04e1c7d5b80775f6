"""Makes a report's figures and descriptions of scaffolds, and renders them as one HTML page that needs no network."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from plotly.offline import get_plotlyjs

from judgementbench.core import __version__
from judgementbench.core.config import STAGES, read_toml
from judgementbench.core.phrases import SAW_GRADES, counted, money, number, ordinal, percent, signed, span
from judgementbench.core.workspace import file_stem, shipped
from judgementbench.releases.changes import parts_caption
from judgementbench.report.canvas import annotation, wrapped
from judgementbench.report.figures import HeatMap, dots_figure, finding_figure, heat_map_figure
from judgementbench.report.style import MUTED, NARROW, WIDE, Figure, Palette, typeset
from judgementbench.scaffolds.groups import Groups
from judgementbench.scaffolds.guidance import EXAMPLES, LEARNED_RUBRIC, RUBRIC
from judgementbench.scaffolds.kind import Kind, SimpleScaffold
from judgementbench.scaffolds.library import ScaffoldLibrary, load_kind
from judgementbench.scaffolds.pairwise import Pairwise, Tournament
from judgementbench.scaffolds.stages import Compound
from judgementbench.scoring import captions
from judgementbench.scoring.captions import headline
from judgementbench.scoring.findings.finding import Finding
from judgementbench.scoring.highlight import Highlight
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import Leaderboard, views

_GUIDANCE = {
    RUBRIC: "It is told what the raters were asked.",
    EXAMPLES: "It is shown graded answers to other tasks.",
    LEARNED_RUBRIC: "It is given a rubric drafted from other tasks' grades.",
}
_ADVICE = "It is given general advice on judging, and told to take its standard from the prompt."
# What no setting shows. It holds only while the prompt is, word for word, that of the built-in scaffold.
_BUILT_IN_PROMPTS = {
    "plain": "It is given no advice.",
    "engineered": _ADVICE,
    "engineered-original": _ADVICE,
    "flaws-first": "It is told to look for flaws first, and then for insight and importance.",
    "audience": "It is asked to predict the grades of a described panel.",
    "critique": "The first round lists each answer's flaws.",
}

_PADDING = 24

POST_FILE = "summary.md"

TEMPLATES = Environment(
    loader=PackageLoader("judgementbench.report"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(captions=captions, headline=headline, parts_caption=parts_caption, typeset=typeset)
TEMPLATES.globals.update(counted=counted, money=money, number=number, ordinal=ordinal, signed=signed, span=span)


def describe_scaffolds(results: Results, library: ScaffoldLibrary) -> dict[str, str]:
    """Says how each scaffold with scores asks. An imported one may bear a built-in name and have asked otherwise."""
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
            descriptions[name] = describe_scaffold(library.get(name)) + others
    return descriptions


def describe_scaffold(scaffold: SimpleScaffold | Compound) -> str:
    """Says in words how a scaffold asks. It names a stage's models, which are public, but not its scaffolds."""
    if isinstance(scaffold, SimpleScaffold):
        return _describe_simple(scaffold)
    sentences = []
    for stage in scaffold.stages:
        models = " and ".join(dict.fromkeys(member.model or "the entry's model" for member in stage.members))
        sentences.append(f"Stage {stage.number} is run by {models}.")
        sentences += dict.fromkeys(describe_scaffold(member.scaffold) for member in stage.members)
        if len(stage.members) > 1:
            sentences.append(f"The standardised scores of these {len(stage.members)} judges are averaged.")
        if stage.keep:
            best = percent(stage.keep) if isinstance(stage.keep, float) else stage.keep
            sentences.append(f"The best {best} of the answers go on, and stay above the rest.")
    return " ".join(sentences)


def _describe_simple(scaffold: SimpleScaffold) -> str:
    """Says in words how a scaffold asks. The words come from its settings, and quote none of its text."""
    kind = scaffold.kind
    sentences = [_method(kind)]
    if kind.guided_templates:
        sentences += [_GUIDANCE[name] for name in kind.guidance_names]
        sentences.append(_built_in_prompts().get(tuple(kind.guided_templates), "The prompt is this benchmark's own."))
    if scaffold.shows_earlier:
        sentences.append("It is shown the replies of any stage before it.")
    if kind.wording == "corrected":
        sentences.append("Where a task's wording was corrected, it sees the correction.")
    if kind.passes > 1:
        order = "the same order" if kind.fixed_order else "different orders"
        sentences.append(f"Its scores are averaged over {kind.passes} passes, in {order}.")
    return " ".join(filter(None, sentences))


def _method(kind: Kind) -> str:
    match kind:
        case Groups():
            return _scoring(kind)
        case Pairwise():
            return f"The model picks the better of two answers. Each answer meets up to {kind.matches} others."
        case Tournament():
            return "The model picks the better of two answers, in pairs that are chosen round by round."
    return "The model is asked by a method that another package provides."


def _scoring(kind: Groups) -> str:
    together = "one at a time" if kind.group_size == 1 else f"in lists of up to {kind.group_size}"
    if kind.matches:
        together = f"two at a time, each beside up to {kind.matches} others"
    facets = f" on {len(kind.facets)} facets with {kind.weights} weights" if kind.facets else ""
    rounds = " It does so in a second round, with its first reply in view." if kind.critique_prompt else ""
    return f"The model scores answers from {kind.scale[0]} to {kind.scale[1]}{facets}, {together}.{rounds}"


@cache
def _built_in_prompts() -> dict[tuple[str, ...], str]:
    files = {path: read_toml(path) for path in shipped("scaffolds/builtin").glob("*.toml")}
    kinds = {path.stem: load_kind(path, values) for path, values in files.items() if values["kind"] != STAGES}
    return {tuple(kind.guided_templates): _BUILT_IN_PROMPTS.get(name, "") for name, kind in sorted(kinds.items())}


@dataclass(frozen=True)
class Chart:
    name: str
    """The name of its image files, without the ending."""
    standalone: Figure
    """The figure with its title, headline, caption and source drawn in, so that a shared image loses none."""
    by_width: Sequence[Figure] = ()
    """The figures for a page, widest first."""


@dataclass(frozen=True)
class View:
    board: Leaderboard
    dots: Chart
    heat_map: HeatMap
    heat_map_chart: Chart


@dataclass(frozen=True)
class Contents:
    """Everything that a report shows. Each figure is made once, for both the page and the images."""

    results: Results
    views: Sequence[View]
    findings: Sequence[tuple[Finding, Chart]]
    scaffolds: Mapping[str, str]
    """How each scaffold asks, by its name."""
    highlight: Highlight | None = None
    effort: tuple[Finding, Chart] | None = None
    """What effort buys the highlighted model."""

    @classmethod
    def of(
        cls,
        results: Results,
        findings: Sequence[Finding],
        scaffolds: Mapping[str, str],
        highlight: Highlight | None = None,
    ) -> Self:
        palette, effort = Palette.of(results), highlight.effort if highlight else None
        return cls(
            results,
            [_view(results, board, palette, highlight) for board in views(results)],
            [(finding, _finding_chart(results, finding, palette)) for finding in findings],
            scaffolds,
            highlight,
            (effort, _finding_chart(results, effort, palette)) if effort else None,
        )

    @property
    def summary_file(self) -> dict[str, bytes]:
        """The highlighted model's paragraph, by its file's name, if there is one."""
        if self.highlight is None:
            return {}
        return {POST_FILE: self.highlight.summary(self.results.config.note, is_public=self.results.is_public).encode()}

    @property
    def charts(self) -> Iterator[Chart]:
        """The charts that have something to show."""
        for view in self.views:
            if view.board.rows:
                yield from (view.dots, view.heat_map_chart)
        yield from (chart for _, chart in (*self.findings, *filter(None, [self.effort])))


def _view(results: Results, board: Leaderboard, palette: Palette, highlight: Highlight | None) -> View:
    name = f"scaffold-{file_stem(board.scaffold)}" if board.scaffold else "all"
    scaffold = f" (scaffold: {board.scaffold})" if board.scaffold else ""
    marked = highlight.model_id if highlight else None
    wide, narrow = dots_figure(board, palette, WIDE, marked), dots_figure(board, palette, NARROW, marked)
    claim = headline(board)
    lead = highlight.headline if highlight and not board.scaffold else claim
    standalone = _standalone(wide, results, results.config.title + scaffold, lead, captions.lead_caption(board))
    dots = Chart(name, standalone, [wide, narrow])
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


def render_page(
    contents: Contents, template: str = "private.html", files: Collection[str] = (), **extra: object
) -> str:
    """Returns a report's HTML. `files` lie beside the page, and the browser draws any image that is not among them."""
    return TEMPLATES.get_template(template).render(
        results=contents.results,
        views=contents.views,
        findings=contents.findings,
        scaffolds=contents.scaffolds,
        highlight=contents.highlight,
        effort=contents.effort,
        files=files,
        plotly=get_plotlyjs(),
        version=__version__,
        **extra,
    )
