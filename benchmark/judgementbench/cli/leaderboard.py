"""`jb leaderboard`, `jb findings` and `jb select`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from judgementbench.api.choices import MetricName
from judgementbench.api.wording import counted, listed, number, span
from judgementbench.cli.options import (
    Context,
    TaskChoice,
    examples,
    json_option,
    metric_option,
    release_option,
    selection_options,
)
from judgementbench.cli.printing import print_json, print_table, say, show, with_simulated
from judgementbench.cli.scaffolds import describe_versions_tried

if TYPE_CHECKING:
    from judgementbench.api.leaderboard import LeaderboardResult, SelectionResult
    from judgementbench.api.records import Interval


@click.command(epilog=examples("jb leaderboard --scaffold plain", "jb leaderboard --metric spearman --json"))
@click.option("--scaffold", metavar="NAME", help="Show the view of one scaffold, and not all entries.")
@release_option
@metric_option
@selection_options
@json_option
@click.pass_obj
def leaderboard(
    context: Context,
    scaffold: str | None,
    release: str | None,
    metric: MetricName,
    selection: TaskChoice,
    as_json: bool,
) -> None:
    """Rank the entries, with 90% intervals and the noise ceiling."""
    from judgementbench.api.leaderboard import leaderboard

    board = leaderboard(context.session(), scaffold, metric=metric, release=release, **selection)
    show(board, print_leaderboard, as_json=as_json)
    if as_json:
        return
    if len(board.rows) > 1:
        context.suggest("report", selection, release)
    else:
        context.suggest("run --model PROVIDER/NAME --dry-run" if board.has_scorable_tasks else "import FOLDER")


def print_leaderboard(board: LeaderboardResult) -> None:
    if board.rows:
        say(f"Agreement with gold on {counted(board.tasks, 'task')}: {board.measure}\n")
        print_table(
            ["Entry", ">Score", ">90% interval", ">Ranks", ">Tasks", "Reasoning", "Remarks"],
            (
                [
                    row.entry,
                    number(row.score, 3),
                    span(row.drawn.low, row.drawn.high, 3),
                    row.ranks,
                    row.tasks,
                    row.reasoning,
                    "; ".join(row.remarks),
                ]
                for row in board.rows
            ),
        )
        say()
    say("\n".join(board.summary))


@click.command(epilog=examples("jb findings", "jb findings --json"))
@metric_option
@selection_options
@json_option
@click.pass_obj
def findings(context: Context, metric: MetricName, selection: TaskChoice, as_json: bool) -> None:
    """Answer the research questions: progress, headroom, cost and more.

    These are the report's findings, without their figures. A question that the data cannot address is left out.
    """
    from judgementbench.api.leaderboard import findings

    result = findings(context.session(), metric=metric, **selection)
    if as_json:
        print_json(result)
        return
    for finding in result.findings:
        say(finding.question, style="bold")
        say(f"{finding.answer}\n")
    say(
        "Ranges in brackets are 90% intervals."
        if result.findings
        else "There are too few tasks or entries for any finding."
    )
    context.suggest("report" if result.findings else "status", selection)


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
        f"{counted(picked.candidates, 'entry', 'entries')} on {counted(picked.tasks, 'dev task')}."
    )
    say("".join(f"{remark}\n" for remark in picked.remarks))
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
    if picked.versions_tried:
        say(f"{describe_versions_tried(picked.versions_tried)} Only --also-holdout allows for that.")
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
