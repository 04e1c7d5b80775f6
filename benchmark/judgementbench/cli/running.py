"""`jb run`."""

from __future__ import annotations

import sys

import click

from judgementbench.cli.ledger import print_run
from judgementbench.cli.options import (
    CELLS_MISSING,
    Context,
    Spending,
    TaskChoice,
    examples,
    json_option,
    selection_options,
    spending_options,
)
from judgementbench.cli.printing import show


@click.command(
    epilog=examples(
        "jb run --model anthropic/NAME --scaffold engineered-x4 --dry-run",
        "jb run --model openai/NAME --model control/length --max-cost 5",
    )
)
@click.option("--model", "models", metavar="NAME", multiple=True, required=True, help="A judge. Repeat for more.")
@click.option(
    "--scaffold", "scaffolds", metavar="NAME", multiple=True, default=["plain"], show_default=True,
    help="A way of asking, from `jb scaffolds`. NAME-x4 makes four passes. Repeat for more.",
)  # fmt: skip
@selection_options
@click.option(
    "--repeats", type=click.IntRange(1, 1000), default=1, metavar="N", help="Have N of each cell, with fresh orders."
)
@spending_options
@json_option
@click.pass_obj
def run(
    context: Context,
    models: tuple[str, ...],
    scaffolds: tuple[str, ...],
    selection: TaskChoice,
    repeats: int,
    spending: Spending,
    as_json: bool,
) -> None:
    """Make the calls that are still missing.

    Each reply is sealed as it arrives, so a run can be stopped and repeated at any time.
    """
    from judgementbench.api.running import prepare_run

    prepared = prepare_run(context.session(yes=spending.yes), models, scaffolds, repeats=repeats, **selection)
    result = spending.run(prepared, as_json=as_json)
    show(result, print_run, as_json=as_json)
    if result.unfinished:
        sys.exit(CELLS_MISSING)
    context.suggest("leaderboard", selection)
