"""`jb simulate`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from judgementbench.api.wording import counted
from judgementbench.cli.options import Context, examples, json_option
from judgementbench.cli.printing import print_json, print_table, say
from judgementbench.cli.terminal import TerminalHooks


@click.command(
    epilog=examples(
        "jb simulate trial --tasks 30 --items 40", "jb simulate trial --judge fair --judge wordy:length=0.4,noise=1"
    )
)
@click.argument("folder", metavar="[DIR]", default="simulation", type=click.Path(file_okay=False, path_type=Path))
@click.option("--tasks", type=click.IntRange(1, 1000), default=12, metavar="N", show_default=True)
@click.option("--items", type=click.IntRange(3, 2000), default=20, metavar="N", show_default=True, help="In each task.")
@click.option("--raters", type=click.IntRange(1, 100), default=4, metavar="N", show_default=True)
@click.option("--rater-noise", type=click.FloatRange(0, 100), default=0.8, metavar="SD", show_default=True)
@click.option(
    "--judge",
    "judges",
    metavar="NAME:TRAIT=X,...",
    multiple=True,
    help="Repeat for more.  [default: four, called careful, noisy, hasty and stubborn]",
)
@click.option("--seed", type=click.IntRange(0), default=1, metavar="N", show_default=True)
@json_option
def simulate(folder: Path, judges: tuple[str, ...], as_json: bool, **design: Any) -> None:
    """Make a workspace of synthetic tasks, to try a design for free.

    True quality has a standard deviation of 1. A judge's traits, which are 0 unless noted:

    \b
      noise            an error drawn afresh on every call (0.5)
      lasting, pair    errors fixed for each item, and for each pair in a forced choice
      position         a bias towards what is shown first
      length           a bias towards long items
      overconfidence   multiplies the gap in a forced choice (1)
      self_preference  a bias towards the items that it wrote
      label            a bias towards items said to be its own
      recognition      the chance that it knows who wrote an item
      harshness        lowers every score, piling them at the bottom
    """
    from judgementbench.api.simulating import simulate

    result = simulate(folder, judges=judges, hooks=TerminalHooks(), **design)
    if as_json:
        print_json(result)
        return
    say(f"Made {counted(result.design.tasks, 'simulated task')} in {folder}.\n")
    print_table(
        ["Simulated judge", "Traits"],
        (
            [name, ", ".join(f"{trait} {value:g}" for trait, value in traits.items() if value)]
            for name, traits in result.judges.items()
        ),
    )
    models = " ".join(f"--model {name}" for name in result.judges)
    Context(folder).suggest(f"run {models} --scaffold plain --scaffold plain-x4")
