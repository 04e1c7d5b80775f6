"""The report: one HTML page that needs no network."""

from collections.abc import Collection
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from plotly.offline import get_plotlyjs

from judgementbench.core.files import write_files
from judgementbench.core.phrases import counted, money, number, ordinal, signed, span
from judgementbench.core.version import __version__
from judgementbench.core.workspace import Workspace
from judgementbench.report import captions
from judgementbench.report.changes import parts_caption
from judgementbench.report.contents import Contents
from judgementbench.report.headline import headline
from judgementbench.report.style import typeset

TEMPLATES = Environment(
    loader=PackageLoader("judgementbench.report"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(captions=captions, headline=headline, parts_caption=parts_caption, typeset=typeset)
TEMPLATES.globals.update(counted=counted, money=money, number=number, ordinal=ordinal, signed=signed, span=span)


def write_report(workspace: Workspace, page: str) -> Path:
    """There is one report, so writing a plain one removes any that revealed the tasks."""
    path = workspace.root / "reports" / "index.html"
    write_files({path: page.encode()}, mode=0o600)
    return path.resolve()


def render_page(
    contents: Contents, template: str = "private.html", files: Collection[str] = (), **extra: object
) -> str:
    """`files` are those beside the page. An image that is not among them is drawn by the reader's browser."""
    return TEMPLATES.get_template(template).render(
        results=contents.results,
        views=contents.views,
        findings=contents.findings,
        scaffolds=contents.scaffolds,
        files=files,
        plotly=get_plotlyjs(),
        version=__version__,
        **extra,
    )
