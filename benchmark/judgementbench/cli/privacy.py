"""`jb publish` and `jb check`."""

from __future__ import annotations

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgementbench.cli.options import Context, allow_option, examples, json_option, metric_option, selection_options

if TYPE_CHECKING:
    from judgementbench.store.tasks import Selection


@click.command(epilog=examples("jb publish ../site"))
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@allow_option
@metric_option
@selection_options
@json_option
@click.pass_obj
def publish(
    context: Context, folder: Path, allow: tuple[str, ...], metric: str, selection: Selection, as_json: bool
) -> None:
    """Write the public site, figures and numbers.

    It holds no prompt, item, grade, reply, task id or rater name, and is scanned for them first.
    """
    from judgementbench.cli.printing import print_json, say, tell
    from judgementbench.publish.site import publish

    vault = context.vault
    published = publish(vault, context.results(selection, metric), folder, allow)
    if as_json:
        print_json({"folder": str(folder), **asdict(published)})
    else:
        say("\n".join(str(folder / name) for name in published.files))
    if published.no_images:
        tell(published.no_images)
    tell(
        f"Published benchmark version {published.fingerprint}. Look at {folder / 'index.html'}, then share the folder."
    )


@click.command(epilog=examples("jb check"))
@json_option
@click.pass_obj
def check(context: Context, as_json: bool) -> None:
    """Verify every bundle, and look for tasks in plain text.

    It searches the workspace and git's index, and exits with 1 if it finds a problem.
    """
    from judgementbench.api.checking import check_workspace
    from judgementbench.cli.printing import print_json, say

    checked = check_workspace(context.vault)
    if as_json:
        print_json(asdict(checked))
    else:
        for line in (*checked.problems, *(f"{name} is too large or locked to search." for name in checked.not_scanned)):
            say(line)
        say(
            f"Sound bundles: {checked.bundles:,}. Other files searched: {checked.files:,}. "
            f"Problems: {len(checked.problems):,}."
        )
    if checked.problems:
        sys.exit(1)
    context.suggest("publish DIR")
