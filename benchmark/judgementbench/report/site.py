"""Makes the public site's page, tables and images, scans them for leaks, and writes them into a folder."""

import asyncio
import json
import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from choreographer.browsers import Chromium
from kaleido import Kaleido
from plotly.offline import get_plotlyjs

from judgementbench.core import __version__
from judgementbench.core.errors import InputError, JudgementBenchError, WriteError, warn
from judgementbench.core.files import write_files
from judgementbench.core.hooks import require_consent
from judgementbench.core.results import Result
from judgementbench.releases.release import benchmark_version
from judgementbench.report.page import TEMPLATES, Contents, describe_scaffolds, render_page
from judgementbench.report.public_fields import (
    ENTRY_FIELDS,
    PUBLIC_FINDINGS,
    PublicChanges,
    public_changes,
    public_results,
    tasks_in_random_order,
    user_chosen_strings,
    view_json,
)
from judgementbench.report.style import Figure
from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scoring.findings import answer_questions
from judgementbench.scoring.highlight import Highlight
from judgementbench.scoring.results import Results
from judgementbench.scoring.view import Leaderboard
from judgementbench.store.git import let_into_git
from judgementbench.store.leaks import refuse_leaks
from judgementbench.store.releases import load_numbers, next_numbers, save_numbers
from judgementbench.store.session import Session
from judgementbench.store.vault import Vault
from judgementbench.tables.delimited import to_csv

PNG_WIDTH = 3000
"""The width of a PNG in pixels: 300 dots per inch at ten inches."""

FORMAT, VERSION = "judgementbench/publication", 1
SUMMARY_FILE = "leaderboard.json"

_CSV_COLUMNS = (
    "view",
    *(name for name in ENTRY_FIELDS if name not in ("bounds", "by_task")),
    *("bound_low", "bound_high", "ceiling", "ceiling_low", "ceiling_high", "benchmark_version"),
)


class NoImagesError(JudgementBenchError):
    """An error for a browser that is absent or would not draw."""


class _OfflineChromium(Chromium):  # type: ignore[misc]
    def get_cli(self) -> Sequence[str]:
        return [*super().get_cli(), "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


def draw_images(figures: Mapping[str, Figure]) -> dict[str, bytes]:
    """Returns `NAME.svg` and `NAME.png` for each named figure. Drawing needs Chrome or Chromium."""
    for library in ("kaleido", "choreographer"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        return asyncio.run(_draw(figures))
    except Exception as error:
        raise NoImagesError(
            f"No SVG or PNG was written, as no browser could draw them ({type(error).__name__}). Install Chrome or "
            "Chromium (on Debian: apt-get install chromium), or set BROWSER_PATH to one, then publish again."
        ) from None


def can_draw() -> bool:
    """Returns whether images can be drawn. It tries one, as a browser that is installed may still not start."""
    try:
        return bool(draw_images({"blank": {"data": [], "layout": {"width": PNG_WIDTH, "height": 10}}}))
    except NoImagesError:
        return False


async def _draw(figures: Mapping[str, Figure]) -> dict[str, bytes]:
    async with Kaleido(mathjax=False, browser_cls=_OfflineChromium) as browser:
        return {
            f"{name}.{suffix}": await browser.calc_fig(figure, {"format": suffix, "scale": scale})
            for name, figure in figures.items()
            for suffix, scale in (("svg", 1), ("png", PNG_WIDTH / figure["layout"]["width"]))
        }


@dataclass(frozen=True)
class Published(Result):
    folder: Path
    files: Sequence[str]
    fingerprint: str
    """The benchmark's version."""
    no_images: str | None
    """Why no SVG or PNG file was drawn, if none was, and what became of earlier ones."""


def write_site(
    session: Session,
    vault: Vault,
    results: Results,
    folder: Path,
    allowed_names: Collection[str],
    *,
    with_changes: bool,
    highlight: Highlight | None = None,
) -> Published:
    """Writes the site into `folder`, replacing an earlier publication there; or refuses and writes nothing.

    The session's hooks are asked before a publication of another version is replaced.
    `with_changes` adds what has changed since the release before, which is only for all the dev tasks.
    """
    known_numbers = load_numbers(vault)
    new_numbers = next_numbers(known_numbers, tasks_in_random_order(results))
    library = ScaffoldLibrary.of(vault)
    version = benchmark_version(results, library)
    numbers = known_numbers | new_numbers
    public = public_results(results, numbers, version)
    public_findings = [finding for finding in answer_questions(results) if finding.key in PUBLIC_FINDINGS]
    contents = Contents.of(public, public_findings, describe_scaffolds(public, library), highlight)
    if not _ranked_views(contents):
        raise InputError("No entry is ranked, so there is nothing to publish. See `jb leaderboard` and `jb status`.")
    if vault.workspace.root.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} holds the workspace itself. Publish into a folder of its own.")
    earlier_summary, earlier = _earlier_publication(folder)
    if earlier_summary.get("fingerprint", version) != version:
        require_consent(session.hooks.confirm_replacing(str(earlier_summary["fingerprint"]), version))
    changes = public_changes(vault, results, numbers) if with_changes else None
    summary = _summary(contents, changes)
    try:
        images, no_images = draw_images({f"figures/{chart.name}": chart.standalone for chart in contents.charts}), None
    except NoImagesError as error:
        is_unchanged = earlier_summary | {"files": []} == json.loads(json.dumps(summary))
        images, outcome = _earlier_images(folder, earlier, is_unchanged=is_unchanged)
        no_images = f"{error} {outcome}".strip()
    files = _text_files(contents, summary, changes, list(images)) | images
    # A PNG shows what its SVG holds, and plotly's own code comes from no workspace.
    texts = {
        name: content.decode().replace(get_plotlyjs(), "")
        for name, content in files.items()
        if not name.endswith(".png")
    }
    typed = user_chosen_strings(public) | ({changes.since: "the name of the release before"} if changes else {})
    refuse_leaks(vault.live, texts, typed, folder, allowed_names, replaced=earlier)
    if foreign := sorted(name for name in files if (folder / name).exists() and name not in earlier):
        raise InputError(f"{folder} holds {', '.join(foreign)}, which `jb publish` did not write. Use another folder.")
    if new_numbers:
        _keep_numbers(vault, new_numbers)
    write_files({folder / name: content for name, content in files.items()})
    let_into_git(folder, files)
    for name in earlier - files.keys():
        (folder / name).unlink()
    return Published(folder, sorted(files), version, no_images)


def _keep_numbers(vault: Vault, numbers: Mapping[str, int]) -> None:
    try:
        save_numbers(vault, numbers)
    except WriteError:
        warn("the workspace cannot be written, so the tasks' numbers are not kept, and may differ another time.")


def _ranked_views(contents: Contents) -> list[Leaderboard]:
    return [view.board for view in contents.views if view.board.rows]


def _earlier_images(folder: Path, earlier: Collection[str], *, is_unchanged: bool) -> tuple[dict[str, bytes], str]:
    """Returns the earlier images to keep when none can be drawn, and a sentence on what becomes of them."""
    names = sorted(name for name in earlier if name.startswith("figures/"))
    if not names:
        return {}, ""
    subject = f"The earlier images in {folder / 'figures'}"
    if is_unchanged:
        return {name: (folder / name).read_bytes() for name in names}, f"{subject} were kept, as no number has changed."
    return {}, f"{subject} were removed, as they no longer match the page. It can draw each in a reader's browser."


def _summary(contents: Contents, changes: PublicChanges | None) -> dict[str, Any]:
    """Returns the content of leaderboard.json, with its list of files still to be filled."""
    public = contents.results
    return {
        "format": FORMAT,
        "version": VERSION,
        "made_with": __version__,
        "title": public.config.title,
        "note": public.config.note,
        "fingerprint": public.fingerprint,
        "release": public.release,
        "metric": public.metric,
        "files": [],
        "holdout_looks": public.looks,
        "views": [view_json(board) for board in _ranked_views(contents)],
        "findings": [finding.as_json() for finding, _ in contents.findings],
        "highlight": _highlight_json(contents.highlight) if contents.highlight else None,
        "changes": changes.as_json() if changes else None,
    }


def _highlight_json(highlight: Highlight) -> dict[str, Any]:
    return {
        "label": highlight.name,
        "claims": {claim.topic: claim.text for claim in highlight.claims},
        "effort": highlight.effort.as_json() if highlight.effort else None,
    }


def _text_files(
    contents: Contents, summary: Mapping[str, Any], changes: PublicChanges | None, images: Sequence[str]
) -> dict[str, bytes]:
    method = TEMPLATES.get_template("method.md").render(results=contents.results, board=_ranked_views(contents)[0])
    by_task = (
        [entry["model"], entry["scaffold"], task, score, entry["saw_grades"]]
        for entry in summary["views"][0]["entries"]
        for task, score in entry["by_task"].items()
    )
    files = contents.summary_file | {
        "method.md": f"# Method\n\n{method}\n".encode(),
        "leaderboard.csv": _leaderboard_csv(summary),
        "scores_by_task.csv": to_csv(["model", "scaffold", "task", "score", "saw_grades"], by_task),
    }
    downloads = [SUMMARY_FILE, *files, *images]
    page = render_page(contents, "public.html", downloads, method=method.split("\n\n"), changes=changes)
    complete = json.dumps({**summary, "files": ["index.html", *downloads]}, indent=2, allow_nan=False)
    return files | {"index.html": page.encode(), SUMMARY_FILE: complete.encode()}


def _leaderboard_csv(summary: Mapping[str, Any]) -> bytes:
    rows = []
    for view in summary["views"]:
        ceiling = view["ceiling"] or {}
        shared = {
            "view": view["scaffold"] or "all entries",
            "ceiling": ceiling.get("split_half"),
            "ceiling_low": ceiling.get("low"),
            "ceiling_high": ceiling.get("high"),
            "benchmark_version": summary["fingerprint"],
        }
        for entry in view["entries"]:
            low, high = entry["bounds"]
            fields = (
                entry | shared | {"bound_low": low, "bound_high": high, "other_models": " ".join(entry["other_models"])}
            )
            rows.append([fields[name] for name in _CSV_COLUMNS])
    return to_csv(_CSV_COLUMNS, rows)


def _earlier_publication(folder: Path) -> tuple[dict[str, Any], set[str]]:
    """Returns the summary of any publication in `folder`, and the files there that it says are its own."""
    present = {path.relative_to(folder).as_posix() for path in (*folder.glob("*"), *folder.glob("figures/*"))}
    with suppress(OSError, ValueError, LookupError, TypeError):
        summary = json.loads((folder / SUMMARY_FILE).read_bytes())
        if summary["format"] == FORMAT and summary["fingerprint"]:
            return summary, set(summary["files"]) & present
    return {}, set()
