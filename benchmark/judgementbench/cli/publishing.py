"""The commands that freeze and share results: `jb release`, `jb report` and `jb publish`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench.cli.options import (
    FOLDER,
    Context,
    allow_option,
    examples,
    json_option,
    metric_option,
    names_option,
    release_option,
    selection_options,
    yes_option,
)
from judgementbench.cli.printing import print_table, say, tell, with_simulated
from judgementbench.core.phrases import counted, marks_of, number, signed, with_marks

if TYPE_CHECKING:
    from judgementbench.releases.changes import ReleaseDiff
    from judgementbench.releases.release import ListedRelease, Releases

_highlight_option = click.option(
    "--highlight", metavar="MODEL", help="Lead the page with this model, and write a paragraph on it as summary.md."
)


@click.group()
def release() -> None:
    """Freeze the benchmark, and say what has changed since."""


@release.command(epilog=examples("jb release create 2026-03"))
@click.argument("name")
@json_option
@click.pass_obj
def create(context: Context, name: str) -> None:
    """Freeze the tasks, gold, scaffolds, metric and scores under a name.

    Afterwards, --release NAME on run, leaderboard, compare, report and publish works on them as they are now.
    The name is shown in publications.
    """
    from judgementbench.releases.release import release_create

    created = release_create(context.session(), name)
    context.show(created, _print_created)
    context.suggest("publish DIR" if created.entries else "run --model PROVIDER/NAME --dry-run", {"release": name})


def _print_created(created: ListedRelease) -> None:
    say(
        f'Release "{created.name}" is sealed, with {counted(created.tasks, "task")} and '
        f"{counted(created.entries, 'entry', 'entries')}. Its version is {created.version}. Commit the workspace."
    )
    _print_edits([created])


@release.command("list", epilog=examples("jb release list"))
@json_option
@click.pass_obj
def list_(context: Context) -> None:
    """List the releases, with the cosmetic edits that came before each."""
    from judgementbench.releases.release import release_list

    context.show(release_list(context.session()), _print_releases)


def _print_releases(result: Releases) -> None:
    if not result.releases:
        say("There is no release yet. Make one with `jb release create NAME`.")
        return
    print_table(
        ["Release", "Made (UTC)", "By", "Version", ">Tasks", ">Held out", ">Entries", ">Added since"],
        (
            [
                row.name,
                row.time,
                row.by,
                row.version,
                row.tasks,
                row.holdout_tasks,
                row.entries,
                len(row.added_entries),
            ]
            for row in result.releases
        ),
    )
    _print_edits(result.releases)


def _print_edits(releases: Sequence[ListedRelease]) -> None:
    rows = [[row.name, edit.task, edit.place, edit.time, edit.by] for row in releases for edit in row.cosmetic_edits]
    if rows:
        say()
        print_table(["Release", "Task", "Cosmetic edit to", "Made (UTC)", "By"], rows)


@release.command(epilog=examples("jb release diff 2026-03", "jb release diff 2026-03 2026-09"))
@click.argument("a")
@click.argument("b", required=False)
@json_option
@click.pass_obj
def diff(context: Context, a: str, b: str | None) -> None:
    """Say what changed from release A to B, and why each score moved.

    B defaults to the workspace as it is now. Each change of a dev score is split into tasks, gold, prompts and metric.
    """
    from judgementbench.releases.changes import release_diff

    context.show(release_diff(context.session(), a, b), _print_diff)


def _print_diff(result: ReleaseDiff) -> None:
    say("\n".join(result.summary))
    rows = []
    for row in (change.rounded(3) for change in result.entries):
        name = with_marks(
            with_simulated(row.entry, row.simulated), marks_of(is_draft=row.draft, saw_grades=row.saw_grades)
        )
        parts = (row.change, row.tasks, row.gold, row.prompts, row.metric)
        rows.append([name, number(row.before, 3), number(row.after, 3), *(signed(part, 3) for part in parts)])
    if rows:
        say()
        sides = [f">{result.a}", f">{result.b or 'Now'}"]
        print_table(["Entry", *sides, ">Change", ">Tasks", ">Gold", ">Prompts", ">Metric"], rows)
        say(f"\n{result.caption}")


@click.command(epilog=examples("jb report", "jb report --reveal --entry openai/NAME@engineered"))
@_highlight_option
@click.option("--reveal", is_flag=True, help="Add the items, grades and replies, in plain text.")
@click.option("--entry", metavar="ENTRY", help="The judge that --reveal sets against gold.  [default: the best]")
@release_option
@metric_option
@selection_options
@json_option
@click.pass_obj
def report(context: Context, /, **options: Any) -> None:
    """Write reports/index.html, a private page that works offline."""
    from judgementbench.report.private_report import report

    written = report(context.session(), **options)
    context.show(written, lambda result: click.echo(result.report))
    if written.summary:
        tell(f"The paragraph is in {written.summary}. It may name drafts, so post the one from `jb publish`.")
    if options["reveal"]:
        tell("This page holds tasks, grades and replies in plain text. `jb report` replaces it with one that does not.")
    else:
        highlighting = ["--highlight", options["highlight"]] if written.summary else []
        context.suggest(shlex.join(["publish", "DIR", *highlighting]), options)


@click.command(
    epilog=examples(
        "jb publish ../site",
        "jb publish ../site --highlight openai/NAME --model openai/NAME",
        "jb publish ../site --model openai/NAME --scaffold plain",
    )
)
@click.argument("folder", metavar="DIR", type=FOLDER)
@_highlight_option
@names_option("--model", "models", help="In place of the suite's. Repeat for more.")
@names_option("--scaffold", "scaffolds", help="In place of the suite's. Repeat for more.")
@allow_option
@release_option
@metric_option
@selection_options
@yes_option
@json_option
@click.pass_obj
def publish(context: Context, /, folder: Path, **options: Any) -> None:
    """Write the public site, figures and numbers.

    It holds no prompt, item, grade, reply, task id or rater name, and is scanned for them first. It names only the
    suite's entries, or the models that --model chooses. If --model names only the highlighted model, that is published
    beside the suite.
    """
    from judgementbench.report.publication import publish

    published = publish(context.session(), folder, **options)
    context.show(published, lambda result: say("\n".join(str(folder / name) for name in result.files)))
    if published.no_images:
        tell(published.no_images)
    tell(
        f"Published benchmark version {published.fingerprint}. Look at {folder / 'index.html'}, then share the folder."
    )
    if options["highlight"]:
        figure = f" and {folder / 'figures' / 'all.png'}" if "figures/all.png" in published.files else ""
        tell(f"To post: {folder / 'summary.md'}{figure}")
