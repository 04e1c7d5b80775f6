"""`jb scaffolds`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from judgementbench.api.wording import listed
from judgementbench.cli.options import Context, examples, json_option
from judgementbench.cli.printing import print_table, say, show

if TYPE_CHECKING:
    from judgementbench.api.scaffolds import RestoredScaffold, Scaffolds


@click.command(epilog=examples("jb scaffolds", "jb scaffolds --restore engineered~1"))
@click.option("--restore", metavar="NAME~N", help="Put this earlier version back in its file.")
@json_option
@click.pass_obj
def scaffolds(context: Context, restore: str | None, as_json: bool) -> None:
    """List the ways of asking, with their calls and earlier versions."""
    from judgementbench.api.scaffolds import scaffolds, scaffolds_restore

    if restore is None:
        show(scaffolds(context.session()), _print_scaffolds, as_json=as_json)
    else:
        show(scaffolds_restore(context.session(), restore), _print_restored, as_json=as_json)
    if not as_json:
        context.suggest("run --model PROVIDER/NAME --scaffold NAME --dry-run" if restore is None else "status")


def describe_versions_tried(counts: Mapping[str, int]) -> str:
    tried = listed([f"{count} of {name}" for name, count in counts.items()])
    return f"Versions tried on these tasks: {tried}. The best of several looks better than it is."


def _print_scaffolds(result: Scaffolds) -> None:
    rows = ([row.name, row.kind, row.wording, row.calls] for row in result.scaffolds)
    print_table(["Scaffold", "Kind", "Wording", f">Calls for {result.items} items"], rows)
    say("\nNAME-x4 makes four passes in different orders, and NAME-x4-fixed four in one order.")
    if result.versions:
        say()
        print_table(
            ["Earlier version", "Kept (UTC)", "By", ">Tasks run", "Differs in its"],
            (
                [row.name, f"{row.time:%Y-%m-%d %H:%M}", row.by, row.tasks, ", ".join(row.differs_in)]
                for row in result.versions
            ),
        )


def _print_restored(restored: RestoredScaffold) -> None:
    if restored.changed:
        say(f"{restored.file} has that version's text again. What it replaced is kept: see `jb scaffolds`.")
    else:
        say(f"{restored.file} has that version's text already.")
    if restored.lesson:
        say(f'Its lesson has changed since. For its replies to count, set lesson = "{restored.lesson}" in that file.')
    if restored.rubric is not None:
        say(f"The rubric in judgementbench.toml has changed since. Its replies were to this one:\n\n{restored.rubric}")
