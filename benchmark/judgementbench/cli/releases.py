"""`jb release`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from judgementbench.api.wording import counted, marks_of, number, signed, with_marks
from judgementbench.cli.options import Context, examples, json_option
from judgementbench.cli.printing import print_table, say, show, with_simulated

if TYPE_CHECKING:
    from judgementbench.api.releases import ListedRelease, ReleaseDiff, Releases


@click.group()
def release() -> None:
    """Freeze the benchmark, and say what has changed since."""


@release.command(epilog=examples("jb release create 2026-03"))
@click.argument("name")
@json_option
@click.pass_obj
def create(context: Context, name: str, as_json: bool) -> None:
    """Freeze the tasks, gold, scaffolds, metric and scores under a name.

    Afterwards, --release NAME on run, leaderboard, compare, report and publish works on them as they are now.
    The name is shown in publications.
    """
    from judgementbench.api.releases import release_create

    created = release_create(context.session(), name)
    show(created, _print_created, as_json=as_json)
    context.suggest("publish DIR" if created.entries else "run --model PROVIDER/NAME --dry-run", release=name)


def _print_created(created: ListedRelease) -> None:
    say(
        f'Release "{created.name}" is sealed, with {counted(created.tasks, "task")} and '
        f"{counted(created.entries, 'entry', 'entries')}. Its version is {created.version}. Commit the workspace."
    )
    _print_edits([created])


@release.command("list", epilog=examples("jb release list"))
@json_option
@click.pass_obj
def list_(context: Context, as_json: bool) -> None:
    """List the releases, with the cosmetic edits that came before each."""
    from judgementbench.api.releases import release_list

    show(release_list(context.session()), _print_releases, as_json=as_json)


def _print_releases(result: Releases) -> None:
    if not result.releases:
        say("There is no release yet. Make one with `jb release create NAME`.")
        return
    print_table(
        ["Release", "Made (UTC)", "By", "Version", ">Tasks", ">Held out", ">Entries", ">Added since"],
        (
            [
                row.name,
                f"{row.time:%Y-%m-%d %H:%M}",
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
    rows = [
        [row.name, edit.task, edit.place, f"{edit.time:%Y-%m-%d %H:%M}", edit.by]
        for row in releases
        for edit in row.cosmetic_edits
    ]
    if rows:
        say()
        print_table(["Release", "Task", "Cosmetic edit to", "Made (UTC)", "By"], rows)


@release.command(epilog=examples("jb release diff 2026-03", "jb release diff 2026-03 2026-09"))
@click.argument("a")
@click.argument("b", required=False)
@json_option
@click.pass_obj
def diff(context: Context, a: str, b: str | None, as_json: bool) -> None:
    """Say what changed from release A to B, and why each score moved.

    B defaults to the workspace as it is now. Each change of a dev score is split into tasks, gold, prompts and metric.
    """
    from judgementbench.api.releases import release_diff

    show(release_diff(context.session(), a, b), _print_diff, as_json=as_json)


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
