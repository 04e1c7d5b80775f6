"""`jb publish` and `jb check`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from judgementbench.api.choices import MetricName
from judgementbench.cli.options import (
    Context,
    TaskChoice,
    allow_option,
    examples,
    json_option,
    metric_option,
    selection_options,
)
from judgementbench.cli.printing import print_json, say, tell


@click.command(epilog=examples("jb publish ../site"))
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@allow_option
@metric_option
@selection_options
@json_option
@click.pass_obj
def publish(
    context: Context, folder: Path, allow: tuple[str, ...], metric: MetricName, selection: TaskChoice, as_json: bool
) -> None:
    """Write the public site, figures and numbers.

    It holds no prompt, item, grade, reply, task id or rater name, and is scanned for them first.
    """
    from judgementbench.api.publishing import publish

    published = publish(context.session(), folder, allow=allow, metric=metric, **selection)
    if as_json:
        print_json(published)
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
    from judgementbench.api.checking import check

    checked = check(context.session())
    if as_json:
        print_json(checked)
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
