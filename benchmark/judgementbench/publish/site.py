"""The files of a publication, and their release into a folder."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plotly.offline import get_plotlyjs

from judgementbench.analysis.findings import Finding, findings
from judgementbench.analysis.leaderboard import Leaderboard, views
from judgementbench.analysis.results import Results
from judgementbench.analysis.version import benchmark_version
from judgementbench.core.errors import InputError, WriteError, warn
from judgementbench.core.files import write_files
from judgementbench.core.version import __version__
from judgementbench.core.workspace import file_stem
from judgementbench.publish.allowed import (
    PUBLIC_FINDINGS,
    public_results,
    tasks_in_random_order,
    user_chosen_strings,
    view_json,
)
from judgementbench.publish.changes import PublicChanges, public_changes
from judgementbench.publish.images import NoImagesError, draw_images, standalone_figure, standalone_finding
from judgementbench.publish.scan import refuse_leaks
from judgementbench.report.page import TEMPLATES, render_page
from judgementbench.scaffolds import ScaffoldLibrary
from judgementbench.store import Vault
from judgementbench.store.task_numbers import load_numbers, next_numbers, save_numbers
from judgementbench.tables import to_csv

FORMAT, VERSION = "judgementbench/publication", 1
SUMMARY_FILE = "leaderboard.json"

# A new column goes last, as a script may count them.
_CSV_COLUMNS = (
    "view", "model", "scaffold", "label", "family", "released", "simulated", "control", "score", "low", "high",
    "interval", "tasks", "complete", "reasoning_effort", "reasoning_tokens", "blend", "tokens_per_task",
    "cost_per_task", "bound_low", "bound_high", "rank_low", "rank_high", "may_be_best", "items_scored",
    "answered_elsewhere", "saw_grades",
)  # fmt: skip


@dataclass(frozen=True)
class Publication:
    files: Sequence[str]
    fingerprint: str
    no_images: str | None
    """Why there are no SVG and PNG files, if there are none."""


def publish(
    vault: Vault,
    results: Results,
    folder: Path,
    allowed_names: Collection[str],
    confirm_replacing: Callable[[str, str], None],
    *,
    with_changes: bool,
) -> Publication:
    """Write the site into `folder`, replacing an earlier publication there; or refuse and write nothing.

    `confirm_replacing` is told the earlier version and the new, if they differ. It may raise to call it off.
    `with_changes` adds what has changed since the release before, which is only for all the dev tasks.
    """
    known_numbers = load_numbers(vault)
    new_numbers = next_numbers(known_numbers, tasks_in_random_order(results))
    version = benchmark_version(results, ScaffoldLibrary.of(vault))
    numbers = known_numbers | new_numbers
    public = public_results(results, numbers, version)
    boards = [board for board in views(public) if board.rows]
    if not boards:
        raise InputError("No entry is ranked, so there is nothing to publish. See `jb leaderboard` and `jb status`.")
    if vault.workspace.root.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} holds the workspace itself. Publish into a folder of its own.")
    earlier_version, earlier = _earlier_publication(folder)
    if earlier_version not in (None, version):
        confirm_replacing(str(earlier_version), version)
    public_findings = [finding for finding in findings(results) if finding.key in PUBLIC_FINDINGS]
    changes = public_changes(vault, results, numbers) if with_changes else None
    figures = {_image_name(board): standalone_figure(public, board) for board in boards}
    figures |= {f"figures/finding-{finding.key}": standalone_finding(public, finding) for finding in public_findings}
    try:
        images, no_images = draw_images(figures), None
    except NoImagesError as error:
        images, no_images = {}, str(error)
    files = _text_files(public, boards, public_findings, changes, list(images)) | images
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
    for name in earlier - files.keys():
        (folder / name).unlink()
    return Publication(sorted(files), public.fingerprint, no_images)


def _keep_numbers(vault: Vault, numbers: Mapping[str, int]) -> None:
    try:
        save_numbers(vault, numbers)
    except WriteError:
        warn("the workspace cannot be written, so the tasks' numbers are not kept, and may differ another time.")


def _text_files(
    public: Results,
    boards: Sequence[Leaderboard],
    public_findings: Sequence[Finding],
    changes: PublicChanges | None,
    images: Sequence[str],
) -> dict[str, bytes]:
    view_summaries = [view_json(board) for board in boards]
    method = TEMPLATES.get_template("method.md").render(results=public, board=boards[0])
    by_task = (
        [entry["model"], entry["scaffold"], task, score, entry["saw_grades"]]
        for entry in view_summaries[0]["entries"]
        for task, score in entry["by_task"].items()
    )
    files = {
        "method.md": f"# Method\n\n{method}\n".encode(),
        "leaderboard.csv": _leaderboard_csv(view_summaries),
        "scores_by_task.csv": to_csv(["model", "scaffold", "task", "score", "saw_grades"], by_task),
    }
    downloads = [SUMMARY_FILE, *files, *images]
    files["index.html"] = render_page(
        public, "public.html", public_findings, method=method.split("\n\n"), downloads=downloads, changes=changes
    ).encode()
    summary = {
        "format": FORMAT,
        "version": VERSION,
        "made_with": __version__,
        "title": public.config.title,
        "note": public.config.note,
        "fingerprint": public.fingerprint,
        "release": public.release,
        "metric": public.metric,
        "files": ["index.html", *downloads],
        "holdout_looks": public.looks,
        "views": view_summaries,
        "findings": [finding.as_json() for finding in public_findings],
        "changes": changes.as_json() if changes else None,
    }
    return files | {SUMMARY_FILE: json.dumps(summary, indent=2, allow_nan=False).encode()}


def _leaderboard_csv(view_summaries: Sequence[dict[str, Any]]) -> bytes:
    rows = []
    for view in view_summaries:
        for entry in view["entries"]:
            low, high = entry["bounds"]
            fields = entry | {"view": view["scaffold"] or "all entries", "bound_low": low, "bound_high": high}
            rows.append([fields[name] for name in _CSV_COLUMNS])
    return to_csv(_CSV_COLUMNS, rows)


def _earlier_publication(folder: Path) -> tuple[str | None, set[str]]:
    """The version of the publication in `folder`, if there is one, and the files there that it says are its own."""
    present = {path.relative_to(folder).as_posix() for path in (*folder.glob("*"), *folder.glob("figures/*"))}
    with suppress(OSError, ValueError, LookupError, TypeError):
        summary = json.loads((folder / SUMMARY_FILE).read_bytes())
        if summary["format"] == FORMAT:
            return summary["fingerprint"], set(summary["files"]) & present
    return None, set()


def _image_name(board: Leaderboard) -> str:
    return f"figures/scaffold-{file_stem(board.scaffold)}" if board.scaffold else "figures/all"
