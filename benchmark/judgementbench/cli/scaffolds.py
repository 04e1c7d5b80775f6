"""`jb scaffolds` and `jb select`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from judgementbench.api.choices import MetricName
from judgementbench.api.wording import counted, listed, number, span
from judgementbench.cli.options import Context, examples, json_option, metric_option
from judgementbench.cli.printing import print_json, print_table, say, with_simulated

if TYPE_CHECKING:
    from judgementbench.api.leaderboard import SelectionResult
    from judgementbench.api.records import Interval


@click.command(epilog=examples("jb scaffolds"))
@json_option
@click.pass_obj
def scaffolds(context: Context, as_json: bool) -> None:
    """List the ways of asking, with the calls that each takes."""
    from judgementbench.api.scaffolds import scaffolds

    result = scaffolds(context.session())
    if as_json:
        print_json(result)
        return
    rows = ([row.name, row.kind, row.wording, row.calls] for row in result.scaffolds)
    print_table(["Scaffold", "Kind", "Wording", f">Calls for {result.items} items"], rows)
    say("\nNAME-x4 makes four passes in different orders, and NAME-x4-fixed four in one order.")
    context.suggest("run --model PROVIDER/NAME --scaffold NAME --dry-run")


@click.command(epilog=examples("jb select --model openai/NAME", "jb select --also-holdout"))
@click.option("--model", "models", metavar="NAME", multiple=True, help="Only this model's entries. Repeat for more.")
@metric_option
@click.option("--also-holdout", is_flag=True, help="Score the pick on the holdout too, which counts as a look.")
@json_option
@click.pass_obj
def select(context: Context, models: tuple[str, ...], metric: MetricName, also_holdout: bool, as_json: bool) -> None:
    """Name the preferred entry, and give its score out of sample.

    The pick is made on dev tasks alone. The best of many scores is biased upwards, so each task is also
    scored by the entry that is best on the others.
    """
    from judgementbench.api.leaderboard import select

    picked = select(context.session(), models, metric=metric, also_holdout=also_holdout)
    if as_json:
        print_json(picked)
        return
    say(
        f"{with_simulated(picked.entry, picked.is_simulated)} is the best of "
        f"{counted(picked.candidates, 'entry', 'entries')} on {counted(picked.tasks, 'dev task')}.\n"
    )
    say(f"In sample      {_with_interval(picked.in_sample)}")
    say(f"Out of sample  {number(picked.out_of_sample, 3)}")
    if also_holdout:
        say(_about_holdout(picked))
    picks = [f"{entry} {counted(count, 'time')}" for entry, count in picked.picks.items()]
    say(f"\nLeaving out one task at a time picks {listed(picks)}.")
    say(
        "Out of sample, each task is scored by the entry that is best on the others. Brackets hold 90% intervals, "
        "and the first reaches lower to allow for the picking."
    )
    say("\nTo draw it in every view and use it in `jb rank`, put this at the top of judgementbench.toml:")
    click.echo(f'preferred = "{picked.entry}"')
    if picked.holdout_has_gold and not picked.holdout and not picked.entry.is_blend:
        context.suggest(f"run --model {picked.entry.model} --scaffold {picked.entry.scaffold} --split holdout")


def _about_holdout(picked: SelectionResult) -> str:
    if picked.holdout:
        return f"On the holdout {_with_interval(picked.holdout)}, {counted(picked.holdout_tasks, 'task')}"
    if picked.holdout_has_gold:
        return "It has no scores on the holdout."
    return "No task with gold is held out. `jb task edit` moves one there."


def _with_interval(score: Interval) -> str:
    interval = "" if score.low is None else f" ({span(score.low, score.high, 3)})"
    return number(score.value, 3) + interval
