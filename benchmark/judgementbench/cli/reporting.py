"""`jb report`."""

from __future__ import annotations

import click

from judgementbench.api.choices import MetricName
from judgementbench.cli.options import (
    Context,
    TaskChoice,
    examples,
    json_option,
    metric_option,
    release_option,
    selection_options,
)
from judgementbench.cli.printing import print_json, tell


@click.command(epilog=examples("jb report", "jb report --reveal --entry openai/NAME@engineered"))
@click.option("--reveal", is_flag=True, help="Add the items, grades and replies, in plain text.")
@click.option("--entry", metavar="ENTRY", help="The judge that --reveal sets against gold.  [default: the best]")
@release_option
@metric_option
@selection_options
@json_option
@click.pass_obj
def report(
    context: Context,
    reveal: bool,
    entry: str | None,
    release: str | None,
    metric: MetricName,
    selection: TaskChoice,
    as_json: bool,
) -> None:
    """Write reports/index.html, a private page that works offline."""
    from judgementbench.api.reporting import report

    result = report(context.session(), reveal=reveal, entry=entry, metric=metric, release=release, **selection)
    if as_json:
        print_json(result)
    else:
        click.echo(result.report)
    if reveal:
        tell("This page holds tasks, grades and replies in plain text. `jb report` replaces it with one that does not.")
    elif not as_json:
        context.suggest("publish DIR", selection, release)
