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
    release_option,
    repeats_option,
    scaffold_option,
    selection_options,
    spending_options,
)
from judgementbench.cli.printing import show


@click.command(
    epilog=examples(
        "jb run --dry-run",
        "jb run --model openai/NAME --release 2026-03",
        "jb run --model anthropic/NAME --scaffold engineered-x4 --dry-run",
        "jb run --model openai/NAME --model control/length --max-cost 5",
        "jb run --batch --wait",
    )
)
@click.option("--model", "models", metavar="NAME", multiple=True, help="A judge. Repeat for more.")
@scaffold_option
@selection_options
@repeats_option
@release_option
@click.option("--batch", is_flag=True, help="Use the providers' batch services, at half price. Repeat it to collect.")
@click.option("--wait", is_flag=True, help="With --batch, stay until every batch has ended.")
@spending_options
@json_option
@click.pass_obj
def run(
    context: Context,
    models: tuple[str, ...],
    scaffolds: tuple[str, ...],
    selection: TaskChoice,
    repeats: int | None,
    release: str | None,
    batch: bool,
    wait: bool,
    spending: Spending,
    as_json: bool,
) -> None:
    """Make the calls that are still missing.

    If judgementbench.toml has a [suite], then --model, --scaffold and --repeats each default to what it says.
    Each reply is sealed as it arrives, so a run can be stopped and repeated at any time.
    """
    from judgementbench.api.running import prepare_run

    session = context.session(yes=spending.yes)
    prepared = prepare_run(
        session,
        models or None,
        scaffolds or None,
        repeats=repeats,
        release=release,
        batch=batch,
        wait=wait,
        **selection,
    )
    result = spending.run(prepared, as_json=as_json)
    show(result, print_run, as_json=as_json)
    if result.unfinished:
        sys.exit(CELLS_MISSING)
    context.suggest("leaderboard", selection, release)
