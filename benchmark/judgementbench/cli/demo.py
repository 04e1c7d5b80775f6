"""`jb demo`."""

from __future__ import annotations

from pathlib import Path

import click

from judgementbench.cli.leaderboard import print_leaderboard
from judgementbench.cli.options import Context, examples, json_option
from judgementbench.cli.printing import print_json
from judgementbench.cli.terminal import TerminalHooks


@click.command(epilog=examples("jb demo"))
@click.argument("folder", metavar="[DIR]", default="demo", type=click.Path(file_okay=False, path_type=Path))
@json_option
def demo(folder: Path, as_json: bool) -> None:
    """Do the whole job on the public example, offline.

    Simulated judges and the controls run under the built-in scaffolds, in DIR (default: demo).
    """
    from judgementbench.api.demo import demo

    result = demo(folder, hooks=TerminalHooks(yes=True))
    if as_json:
        print_json(result)
        return
    print_leaderboard(result.leaderboard)
    click.echo(f"\nReport: {result.report}\n\nTo add a real model, set ANTHROPIC_API_KEY and run:")
    click.echo(f"  {Context(folder).command('run --model anthropic/claude-sonnet-4-5 --scaffold engineered')}")
