"""The `jb gold` commands, which collect grades and settle disagreements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from judgementbench.cli.options import (
    FOLDER,
    Context,
    examples,
    groups_option,
    json_option,
    names_option,
    one_of,
    selection_options,
    split_option,
    task_option,
)
from judgementbench.cli.printing import print_table, say, tell, tell_moves
from judgementbench.core.phrases import counted, number
from judgementbench.core.records import SplitChoice

if TYPE_CHECKING:
    from judgementbench.grading.discussion import Agenda, GoldStatus
    from judgementbench.grading.packets import Packets
    from judgementbench.grading.settlement import GoldHistory, Settled, Withdrawn
    from judgementbench.store.gold_log import Clash

_raters_option = names_option("--rater", "raters", required=True, help="Repeat for more.")


@click.group()
def gold() -> None:
    """Collect grades, and settle disagreements."""


@gold.command(
    epilog=examples(
        "jb gold packet --rater ada --rater ben --out ../packets",
        "jb gold packet --rater ada --rater ben --rater cy --per-item 2",
    )
)
@_raters_option
@click.option("--out", metavar="DIR", type=FOLDER, help="[default: reports/packets]")
@click.option("--scale", type=(int, int), metavar="LOW HIGH", help="The grades to offer.  [default: 0 10]")
@click.option("--spreadsheet", is_flag=True, help="Write xlsx files, in plain text, and not encrypted pages.")
@click.option("--note", metavar="TEXT", help="What raters read first.  [default: the workspace's note]")
@click.option("--per-item", type=click.IntRange(1), metavar="K", help="Share the items out, so that each has K grades.")
@click.option(
    "--best", type=click.IntRange(1), metavar="N", help="A further grade on each task's N best-looking items."
)
@selection_options
@json_option
@click.pass_obj
def packet(context: Context, /, **options: Any) -> None:
    """Make a file for each rater to grade in, blind and offline.

    It holds the items that the rater has not graded yet, or their share. `jb import` takes what they send back.
    """
    from judgementbench.grading.packets import gold_packet

    context.show(gold_packet(context.session(), **options), _print_packets)
    tell(
        "These spreadsheets are plain text. Ask raters to keep them out of cloud drives and assistants."
        if options["spreadsheet"]
        else "Send each passphrase by another route than its file. It is shown only now."
    )
    context.suggest("import RETURNED-FILE")


def _print_packets(result: Packets) -> None:
    rows = ([file.rater, file.items, file.passphrase, file.path] for file in result.packets)
    print_table(["Rater", ">Items", "Passphrase", "File"], rows)


@gold.command(epilog=examples("jb gold status"))
@selection_options
@json_option
@click.pass_obj
def status(context: Context, /, **options: Any) -> None:
    """Show who has graded what, and how well each agrees with the rest."""
    from judgementbench.grading.discussion import gold_status

    result = gold_status(context.session(), **options)
    context.show(result, _print_raters)
    if any(count > 1 for count in result.raters_by_task.values()):
        context.suggest("gold agenda", options)
    elif any(sum(rater.graded.values()) < rater.items for rater in result.raters):
        context.suggest("import RETURNED-FILE")
    else:
        context.suggest("gold packet --rater NAME", options)


def _print_raters(result: GoldStatus) -> None:
    rows = []
    for rater in result.raters:
        sizes = rater.expected
        graded = f"{sum(rater.graded.values()):,} of {rater.items:,}"
        unfinished = (f"{task} ({count}/{sizes[task]})" for task, count in rater.graded.items() if count < sizes[task])
        rows.append([rater.rater, graded, number(rater.agreement), rater.looks, ", ".join(unfinished)])
    print_table(["Rater", ">Graded", ">Agreement", "Looks", "Unfinished"], rows)
    say("\nAgreement is the correlation with the other raters' mean, averaged over tasks." if rows else "No grades.")
    if ungraded := [task for task, count in result.raters_by_task.items() if not count]:
        say(f"Nobody has graded: {', '.join(ungraded)}.")
    if result.clashes:
        say("\nThese were set differently in two copies of the workspace. The later counts.\n")
        print_table(["Task", "Item", "What", "Counts", "Overruled"], map(_clash_row, result.clashes))
        say("\nTo end a clash, settle or import the value that should stand, even if it is the one that counts.")


def _clash_row(clash: Clash) -> list[str]:
    *overruled, counts = (f"{_value(side.value)} ({side.by}, {side.time:%Y-%m-%d %H:%M})" for side in clash.values)
    return [clash.task, clash.item, clash.what, counts, "; ".join(overruled)]


@gold.command(epilog=examples("jb gold agenda --top 5 --reveal"))
@click.option("--top", type=click.IntRange(1), default=10, metavar="N", show_default=True, help="How many items.")
@click.option("--reveal", is_flag=True, help="Also print each item's text and the raters' comments.")
@selection_options
@json_option
@click.pass_obj
def agenda(context: Context, /, **options: Any) -> None:
    """List the items most worth discussing, with their grades.

    Wide disagreement comes first, and most of all where someone graded the item highly.
    """
    from judgementbench.grading.discussion import gold_agenda

    result = gold_agenda(context.session(), **options)
    context.show(result, _print_agenda)
    if result.agenda:
        context.suggest("gold settle TASK ITEM --gold GRADE", {"split": options["split"]})


def _print_agenda(result: Agenda) -> None:
    for disagreement in result.agenda:
        marks = f"; severe flaw marked by {', '.join(disagreement.flaw_marks)}" if disagreement.flaw_marks else ""
        say(f"{disagreement.task} {disagreement.item}", style="bold")
        say(f"  {', '.join(f'{rater} {grade:g}' for rater, grade in disagreement.grades.items())}{marks}")
        if disagreement.text is not None:
            comments = (f"  {rater}: {comment}" for rater, comment in (disagreement.comments or {}).items())
            say("\n".join([disagreement.text, *comments, ""]))
    if result.not_shown:
        say(f"And {result.not_shown:,} more, which --top shows.")
    if not result.agenda:
        say(
            "No unsettled item has grades that disagree."
            if result.has_two_raters
            else "There is nothing to discuss yet: no task has grades from two raters."
        )


@gold.command(epilog=examples("jb gold settle energy ITEM --gold 2 --severe"))
@click.argument("task")
@click.argument("item")
@click.option("--gold", metavar="GRADE", help='The agreed grade. "" goes back to the mean.')
@click.option("--severe/--not-severe", default=None, help="Whether a flaw sinks the idea.")
@split_option
@json_option
@click.pass_obj
def settle(context: Context, /, **options: Any) -> None:
    """Record what discussion agreed. First grades are kept.

    To settle many items at once, import a gold.csv.
    """
    from judgementbench.grading.settlement import gold_settle

    settled = gold_settle(context.session(), **options)
    tell_moves(settled)
    context.show(settled, _print_settled)


def _print_settled(settled: Settled) -> None:
    basis = "settled" if settled.is_settled else "the panel's mean"
    value = "– (no grades)" if settled.gold is None else f"{settled.gold:g} ({basis})"
    say(f"{settled.task} {settled.item}: gold {value}; severe flaw: {_value(settled.severe)}.")


@gold.command(epilog=examples("jb gold withdraw --rater ada"))
@_raters_option
@groups_option
@task_option
@click.option(
    "--split",
    type=one_of(SplitChoice),
    default="all",
    show_default=True,
    help="As in an import, holdout tasks are changed too.",
)
@json_option
@click.pass_obj
def withdraw(context: Context, /, **options: Any) -> None:
    """Take a rater's grades, flaw marks and comments out of gold.

    The grades stay in `jb gold history`, and what was settled stays as it is.
    """
    from judgementbench.grading.settlement import gold_withdraw

    result = gold_withdraw(context.session(), **options)
    tell_moves(result)
    context.show(result, _print_withdrawn)
    context.suggest("gold status")


def _print_withdrawn(result: Withdrawn) -> None:
    say("\n".join(f"Withdrew {counted(count, 'grade')} by {rater}." for rater, count in result.withdrawn.items()))


@gold.command(epilog=examples("jb gold history --task energy"))
@selection_options
@json_option
@click.pass_obj
def history(context: Context, /, **options: Any) -> None:
    """List every change to a grade or to what was settled."""
    from judgementbench.grading.settlement import gold_history

    context.show(gold_history(context.session(), **options), _print_history)


def _print_history(result: GoldHistory) -> None:
    rows = []
    for row in result.changes:
        change = row.change
        rows.append(
            [change.time, change.by, row.task, change.item, change.what, _value(change.old), _value(change.new)]
        )
    print_table(["Time (UTC)", "By", "Task", "Item", "What", ">From", ">To"], rows)
    if not rows:
        say("No grade has been changed, and nothing has been settled.")


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "–" if value is None else f"{value:g}"
