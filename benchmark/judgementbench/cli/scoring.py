"""The commands that show how judges scored: `jb leaderboard`, `findings`, `select`, `compare` and `view`."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import TYPE_CHECKING, Any

import click

from judgementbench import InputError
from judgementbench.cli.options import (
    Context,
    examples,
    json_option,
    metric_option,
    names_option,
    one_of,
    release_option,
    selection_options,
)
from judgementbench.cli.printing import print_table, say, tell, with_simulated
from judgementbench.cli.terminal import collecting_often
from judgementbench.core.phrases import counted, listed, number, signed, span
from judgementbench.core.records import Breakdown

if TYPE_CHECKING:
    from judgementbench.scoring.findings import Findings
    from judgementbench.scoring.leaderboard import LeaderboardResult
    from judgementbench.scoring.selection import SelectionResult
    from judgementbench.scoring.verdicts import ComparisonResult, GroupGap, ItemChange, TaskGap
    from judgementbench.stats.intervals import Interval

_MOST_ITEMS = 10


@click.command(epilog=examples("jb leaderboard --scaffold plain", "jb leaderboard --metric spearman --json"))
@click.option("--scaffold", metavar="NAME", help="Show the view of one scaffold, and not all entries.")
@release_option
@metric_option
@selection_options
@json_option
@click.pass_obj
def leaderboard(context: Context, /, **options: Any) -> None:
    """Rank the entries, with 90% intervals and the noise ceiling."""
    from judgementbench.scoring.leaderboard import leaderboard

    board = leaderboard(context.session(), **options)
    context.show(board, print_leaderboard)
    if len(board.rows) > 1:
        context.suggest("report", options)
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
def findings(context: Context, /, **options: Any) -> None:
    """Answer the research questions: progress, headroom, cost and more.

    These are the report's findings, without their figures. A question that the data cannot address is left out.
    """
    from judgementbench.scoring.findings import findings

    result = findings(context.session(), **options)
    context.show(result, _print_findings)
    context.suggest("report" if result.findings else "status", options)


def _print_findings(result: Findings) -> None:
    for finding in result.findings:
        say(finding.question, style="bold")
        say(f"{finding.answer}\n")
    say(
        "Ranges in brackets are 90% intervals."
        if result.findings
        else "There are too few tasks or entries for any finding."
    )


@click.command(epilog=examples("jb select --model openai/NAME", "jb select --also-holdout"))
@names_option("--model", "models", help="Only this model's entries. Repeat for more.")
@metric_option
@click.option("--also-holdout", is_flag=True, help="Score the pick on the holdout too, which counts as a look.")
@json_option
@click.pass_obj
def select(context: Context, /, **options: Any) -> None:
    """Name the preferred entry, and give its score out of sample.

    The pick is made on dev tasks alone. The best of many scores is biased upwards, so each task is also
    scored by the entry that is best on the others.
    """
    from judgementbench.scoring.selection import select

    picked = select(context.session(), **options)
    context.show(picked, partial(_print_selection, also_holdout=options["also_holdout"]))
    if picked.holdout_has_gold and not picked.holdout and not picked.entry.is_blend:
        context.suggest(f"run --model {picked.entry.model} --scaffold {picked.entry.scaffold} --split holdout")


def _print_selection(picked: SelectionResult, *, also_holdout: bool) -> None:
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
        say(f"{_describe_versions_tried(picked.versions_tried)} Only --also-holdout allows for that.")
    say("\nTo always plot it and use it in `jb rank`, set or replace this at the top of judgementbench.toml:")
    click.echo(f'preferred = "{picked.entry}"')


def _about_holdout(picked: SelectionResult) -> str:
    if picked.holdout:
        return f"On the holdout {_with_interval(picked.holdout)}, {counted(picked.holdout_tasks, 'task')}"
    if picked.holdout_has_gold:
        return "It has no scores on the holdout."
    return "No task with gold is held out. `jb task edit` moves one there."


def _with_interval(score: Interval) -> str:
    interval = "" if score.low is None else f" ({span(score.low, score.high, 3)})"
    return number(score.value, 3) + interval


def _describe_versions_tried(counts: Mapping[str, int]) -> str:
    tried = listed([f"{count} of {name}" for name, count in counts.items()])
    return f"Versions tried on these tasks: {tried}. The best of several looks better than it is."


@click.command(
    epilog=examples(
        "jb compare openai/NEW@plain openai/OLD@plain",
        "jb compare engineered plain",
        "jb compare engineered engineered~1 --by item",
        "jb compare openai/NEW@plain openai/OLD@plain --by generator",
        "jb compare a/one a/two --versus b/one --versus b/two",
        "jb compare a/small@plain-x4 a/large@plain-x4 --gain-over plain",
    )
)
@click.argument("entries", metavar="A B", nargs=-1, required=True)
@click.option("--versus", metavar="ENTRY", multiple=True, help="An entry of the other group. Repeat it before each.")
@click.option("--gain-over", metavar="SCAFFOLD", help="Compare what each side gains over its models under this one.")
@click.option(
    "--by", type=one_of(Breakdown), help="Add the gap on each task, generator or release, or the items that moved."
)
@click.option("--reveal", is_flag=True, help="With --by item, print the items' text.")
@release_option
@metric_option
@selection_options
@json_option
@click.pass_obj
def compare(context: Context, /, entries: tuple[str, ...], versus: tuple[str, ...], **options: Any) -> None:
    """Say whether one entry, group or scaffold is really ahead of another.

    An entry is written MODEL@SCAFFOLD. Two scaffolds are compared across every model that has both. NAME~1 is a
    scaffold's version before its last edit. The test is paired, over tasks.
    """
    from judgementbench.scoring.verdicts import compare

    if not versus and len(entries) != 2:
        raise InputError("Name two entries or two scaffolds, or give the other side's entries with --versus.")
    a, b = (entries, versus) if versus else (entries[:1], entries[1:])
    result = compare(context.session(), a, b, **options)
    context.show(result, _print_comparison)
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    if result.versions_tried:
        advice = (
            "To confirm your choice, run and compare both with --split holdout." if options["split"] == "dev" else ""
        )
        tell(f"{_describe_versions_tried(result.versions_tried)} {advice}".rstrip())
    if control := result.equal_compute_control:
        tell(f"For a control of equal compute, which only repeats one order, compare with {control}.")
        (costlier,) = result.sides[0 if (result.tokens_a or 0) > (result.tokens_b or 0) else 1].entries
        run_control = f"run --model {control.model} --scaffold {control.scaffold} --dry-run"
        context.suggest(f"compare {costlier} {control}" if result.has_run_control else run_control, options)
    elif result.verdict == "too close to call" and result.can_be_planned:
        context.suggest(shlex.join(["plan", result.a, result.b, "--gap", "0.05"]))
    else:
        context.suggest("report", options)


def _print_comparison(result: ComparisonResult) -> None:
    def side(letter: str, name: str, score: float, tokens: float | None, is_simulated: bool) -> list[object]:
        remark = "simulated" if is_simulated else ""
        return [letter, name, number(score, 3), "", round(tokens) if tokens else None, remark]

    score = f">Gain over {result.gain_over}" if result.gain_over else ">Score"
    print_table(
        ["", "Scaffold" if result.by_model else "Entry", score, ">90% interval", ">Tokens a task", "Remarks"],
        [
            side("a", result.a, result.score_a, result.tokens_a, result.simulated[0]),
            side("b", result.b, result.score_b, result.tokens_b, result.simulated[1]),
            ["a − b", "", number(result.difference, 3), span(result.low, result.high, 3), "", ""],
        ],
    )
    if result.by_model:
        say()
        print_table(
            ["Model", ">a − b", ">90% interval", ">Tasks"],
            (
                [
                    with_simulated(gap.model, gap.simulated),
                    number(gap.difference, 3),
                    span(gap.low, gap.high, 3),
                    gap.tasks,
                ]
                for gap in result.by_model
            ),
        )
    if result.by_task is not None:
        _print_tasks(result.by_task, has_models=len(result.by_model) > 1)
    if result.by_item is not None:
        _print_items(result.by_item)
    if result.by_generator is not None:
        _print_groups("Generator", {each.generator: each.gap for each in result.by_generator})
    if result.by_release is not None:
        _print_groups("First release", {each.release: each.gap for each in result.by_release})
    say(f"\n{result.summary}")


def _print_groups(heading: str, gaps: Mapping[str, GroupGap]) -> None:
    say()
    print_table(
        [heading, ">a", ">b", ">a − b", ">90% interval", ">Tasks"],
        (
            [
                name,
                number(gap.score_a, 3),
                number(gap.score_b, 3),
                signed(gap.difference, 3),
                span(gap.low, gap.high, 3),
                gap.tasks,
            ]
            for name, gap in gaps.items()
        ),
    )
    say("\nEach row is scored within its own items, with no correction for the others. `jb findings` has the test.")


def _print_tasks(gaps: Sequence[TaskGap], *, has_models: bool) -> None:
    say()
    print_table(
        ["Task", ">a", ">b", ">a − b", ">Models"],
        (
            [
                gap.task,
                number(gap.score_a, 3),
                number(gap.score_b, 3),
                signed(gap.difference, 3),
                gap.models if has_models else "",
            ]
            for gap in gaps
        ),
    )


def _print_items(changes: Sequence[ItemChange]) -> None:
    fixed = [change for change in changes if change.change == "fixed"]
    broken = [change for change in reversed(changes) if change.change == "broke"]
    say(f"\nItems that side a fixes: {len(fixed):,}. Items that it breaks: {len(broken):,}.")
    if not changes:
        return
    say()
    print_table(
        ["", "Task", "Item", ">Rank in gold", ">Under b", ">Under a", ">Closer by", "Text"],
        (
            [
                row.change,
                row.task,
                row.item,
                f"{row.gold_rank:g} of {row.items}",
                f"{row.rank_b:g}",
                f"{row.rank_a:g}",
                signed(row.closer_by, 1),
                row.text,
            ]
            for row in (*fixed[:_MOST_ITEMS], *broken[:_MOST_ITEMS])
        ),
    )
    more = f" These are the {_MOST_ITEMS} largest each way, and --json has all."
    say(
        "\nEach one's score moved at least half a standard deviation towards gold, or away, on average over the "
        "models. Its rank need not have. Chance alone moves some."
        + (more if max(len(fixed), len(broken)) > _MOST_ITEMS else "")
    )


@click.command(epilog=examples("jb view", "jb view --no-open"))
@click.option("--no-open", is_flag=True, help="Only print the address.")
@click.pass_obj
def view(context: Context, no_open: bool) -> None:
    """Read in a browser where judges went wrong, and why.

    It serves the workspace on this machine alone, until Ctrl-C. Items, grades and replies are decrypted in memory, and
    never written. Keep the address that it prints to yourself.
    """
    import webbrowser

    from judgementbench.workbench.server import WorkbenchServer
    from judgementbench.workbench.state import Workbench

    server = WorkbenchServer(Workbench(context.session()))
    click.echo(server.address)
    tell("The address holds a secret token. Press Ctrl-C to stop.")
    if not no_open:
        # In a workspace that cannot be written, the printed address must do.
        with suppress(OSError):
            # Some browsers do not return until they are closed.
            Thread(target=webbrowser.open, args=[server.launch_address()], daemon=True).start()
    with collecting_often(), suppress(KeyboardInterrupt):
        server.serve_until_stopped()
