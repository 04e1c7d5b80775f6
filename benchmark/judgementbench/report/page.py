"""The report: one HTML page that needs no network."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from plotly.offline import get_plotlyjs

from judgementbench import __version__
from judgementbench.analysis.leaderboard import Leaderboard, views
from judgementbench.analysis.results import Results
from judgementbench.files import write_files
from judgementbench.report import words
from judgementbench.report.dots import dots_figure
from judgementbench.report.heat_map import heat_map_figure
from judgementbench.report.style import family_colours
from judgementbench.workspace import Workspace

TEMPLATES = Environment(
    loader=PackageLoader("judgementbench.report"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class _View:
    board: Leaderboard
    headline: str
    figures: Mapping[str, Any]


def write_report(workspace: Workspace, results: Results) -> Path:
    path = workspace.root / "reports" / "index.html"
    write_files({path: render_page(results).encode()})
    return path


def render_page(results: Results, template: str = "private.html", **extra: object) -> str:
    colours = family_colours(results.cards)
    shown = [
        _View(
            board,
            words.headline(board),
            {
                "dots": dots_figure(board, colours).to_plotly_json(),
                "narrowDots": dots_figure(board, colours, narrow=True).to_plotly_json(),
                "heatMap": heat_map_figure(board).to_plotly_json(),
            },
        )
        for board in views(results)
    ]
    return TEMPLATES.get_template(template).render(
        results=results, views=shown, words=words, plotly=get_plotlyjs(), version=__version__, **extra
    )
