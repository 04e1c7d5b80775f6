"""`jb demo`."""

from __future__ import annotations

from pathlib import Path

import click

from judgementbench.cli.leaderboard import print_leaderboard
from judgementbench.cli.options import Context, examples, json_option
from judgementbench.cli.printing import print_json
from judgementbench.cli.terminal import TerminalHooks

_NEXT_STEPS = {
    "To explore the results in a browser": "view",
    "To try other scaffolds on a simulated judge, for free": (
        "run --model sim/cedar-1 --scaffold pointwise --scaffold tournament"
    ),
    "To add a real model, set ANTHROPIC_API_KEY and run": (
        "run --model anthropic/claude-sonnet-4-5 --scaffold engineered"
    ),
}


@click.command(epilog=examples("jb demo"))
@click.argument("folder", metavar="[DIR]", default="demo", type=click.Path(file_okay=False, path_type=Path))
@json_option
def demo(folder: Path, as_json: bool) -> None:
    """Do the whole job on the public example, offline.

    Three lines of simulated judges, with invented release dates and prices, run beside the controls under plain,
    engineered and engineered-x4, in DIR (default: demo).
    """
    from judgementbench.api.demo import demo

    result = demo(folder, hooks=TerminalHooks(yes=True))
    if as_json:
        print_json(result)
        return
    print_leaderboard(result.leaderboard)
    click.echo(f"\nReport: {result.report}")
    for purpose, words in _NEXT_STEPS.items():
        click.echo(f"\n{purpose}:\n  {Context(folder).command(words)}")
