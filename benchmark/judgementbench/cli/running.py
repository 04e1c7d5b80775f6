"""`jb run`, `jb status` and `jb demo`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgementbench.cli.options import (
    CELLS_MISSING,
    Context,
    Spending,
    examples,
    json_option,
    selection_options,
    spending_options,
)

if TYPE_CHECKING:
    from judgementbench.store.tasks import Selection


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
    selection: Selection,
    repeats: int,
    spending: Spending,
    as_json: bool,
) -> None:
    """Make the calls that are still missing.

    Each reply is sealed as it arrives, so a run can be stopped and repeated at any time.
    """
    from judgementbench.cells.cell import State
    from judgementbench.cli import ledger, progress
    from judgementbench.runner import Job

    vault = context.vault
    job, estimates = progress.estimated(vault, Job.prepare(vault, models, scaffolds, selection, repeats), spending)
    if spending.dry_run:
        ledger.print_estimates(estimates, as_json=as_json)
        return
    ended = progress.agreed_run(vault, job, estimates, confirm=not spending.yes)()
    ledger.print_run(ended.tallies, ended.cells, as_json=as_json)
    if any(cell.state != State.DONE for cell in ended.cells):
        sys.exit(CELLS_MISSING)
    context.suggest("leaderboard", selection)


@click.command(epilog=examples("jb status --split all"))
@selection_options
@json_option
@click.pass_obj
def status(context: Context, selection: Selection, as_json: bool) -> None:
    """Show what is done, what it cost, and who has seen the tasks."""
    from judgementbench.api.status import load_status
    from judgementbench.cli.ledger import print_status
    from judgementbench.cli.printing import print_json, tell
    from judgementbench.store.tasks import EVERY_TASK, Selection, load_tasks

    vault = context.vault
    every = load_tasks(vault, EVERY_TASK)
    held_out = [task for task in every if task.split == "holdout" and selection == Selection()]
    found = load_status(vault, selection.apply(every), held_out)
    if held_out:
        tell("Holdout tasks count in what was spent and seen. For their cells too, add --split all.")
    if as_json:
        print_json(found.as_json())
    else:
        print_status(found)
        if found.accounts:
            context.suggest("leaderboard", selection)


@click.command(epilog=examples("jb demo"))
@click.argument("folder", metavar="[DIR]", default="demo", type=click.Path(file_okay=False, path_type=Path))
@json_option
def demo(folder: Path, as_json: bool) -> None:
    """Do the whole job on the public example, offline.

    Simulated judges and the controls run under the built-in scaffolds, in DIR (default: demo).
    """
    from judgementbench.analysis.leaderboard import leaderboard
    from judgementbench.analysis.results import load_results
    from judgementbench.api.demo import RUNS, prepare_demo
    from judgementbench.cli.printing import print_json
    from judgementbench.cli.progress import agreed_run
    from judgementbench.cli.results import print_leaderboard
    from judgementbench.cli.workspaces import tell_about_key
    from judgementbench.report.page import render_page, write_report
    from judgementbench.runner import Job, estimate
    from judgementbench.store.tasks import Selection

    created = prepare_demo(folder)
    if created.made_key:
        tell_about_key(created)
    vault = created.vault
    for models, scaffolds in RUNS:
        job = Job.prepare(vault, models, scaffolds, Selection())
        agreed_run(vault, job, estimate(vault, job), confirm=False)()
    results = load_results(vault, Selection(), purpose="demo")
    path = write_report(vault.workspace, render_page(results))
    if as_json:
        print_json(leaderboard(results).as_json() | {"report": str(path)})
        return
    print_leaderboard(results, leaderboard(results))
    click.echo(f"\nReport: {path}\n\nTo add a real model, set ANTHROPIC_API_KEY and run:")
    click.echo(f"  {Context(folder).command('run --model anthropic/claude-sonnet-4-5 --scaffold engineered')}")
