"""The report: one HTML page that needs no network."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from plotly.offline import get_plotlyjs

from judgementbench.analysis.findings import Finding, findings
from judgementbench.analysis.leaderboard import Leaderboard, views
from judgementbench.analysis.results import Results
from judgementbench.core.files import write_files
from judgementbench.core.phrases import counted, money, number, signed, span
from judgementbench.core.version import __version__
from judgementbench.core.workspace import Workspace
from judgementbench.report import captions
from judgementbench.report.changes import PARTS_CAPTION
from judgementbench.report.charts import finding_figure
from judgementbench.report.dots import dots_figure
from judgementbench.report.headline import headline
from judgementbench.report.heat_map import heat_map_figure
from judgementbench.report.style import family_colours

TEMPLATES = Environment(
    loader=PackageLoader("judgementbench.report"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(captions=captions, headline=headline, parts_caption=PARTS_CAPTION)
TEMPLATES.globals.update(counted=counted, money=money, number=number, signed=signed, span=span)

_PHONE_WIDTH = 350


@dataclass(frozen=True)
class _View:
    board: Leaderboard
    dots: Mapping[str, Any]
    heat_map: Mapping[str, Any]


def write_report(workspace: Workspace, page: str) -> Path:
    """There is one report, so writing a plain one removes any that revealed the tasks."""
    path = workspace.root / "reports" / "index.html"
    write_files({path: page.encode()}, mode=0o600)
    return path.resolve()


def render_page(
    results: Results,
    template: str = "private.html",
    precomputed_findings: Sequence[Finding] | None = None,
    **extra: object,
) -> str:
    """`precomputed_findings` is for published results, which lack the graded tasks that findings need."""
    colours = family_colours(results.cards)
    shown = [
        _View(
            board,
            _by_width(wide=dots_figure(board, colours), narrow=dots_figure(board, colours, narrow=True)),
            _by_width(wide=heat_map_figure(board)),
        )
        for board in views(results)
    ]
    answers = [
        (
            finding,
            _by_width(wide=finding_figure(finding, colours), narrow=finding_figure(finding, colours, _PHONE_WIDTH)),
        )
        for finding in (findings(results) if precomputed_findings is None else precomputed_findings)
    ]
    return TEMPLATES.get_template(template).render(
        results=results, views=shown, findings=answers, plotly=get_plotlyjs(), version=__version__, **extra
    )


def _by_width(**figures: go.Figure) -> dict[str, Any]:
    return {width: json.loads(figure.to_json()) for width, figure in figures.items()}
