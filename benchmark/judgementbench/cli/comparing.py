"""`jb compare`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, get_args

import click

from judgementbench import InputError
from judgementbench.api.choices import Breakdown, MetricName
from judgementbench.api.wording import number, signed, span
from judgementbench.cli.options import (
    Context,
    TaskChoice,
    examples,
    json_option,
    metric_option,
    release_option,
    selection_options,
)
from judgementbench.cli.printing import print_table, say, show, tell, with_simulated
from judgementbench.cli.scaffolds import describe_versions_tried

if TYPE_CHECKING:
    from judgementbench.api.leaderboard import ComparisonResult
    from judgementbench.api.records import ItemChange, TaskGap

_MOST_ITEMS = 10


@click.command(
    epilog=examples(
        "jb compare openai/NEW@plain openai/OLD@plain",
        "jb compare engineered plain",
        "jb compare engineered engineered~1 --by item",
        "jb compare a/one a/two --versus b/one --versus b/two",
        "jb compare a/small@plain-x4 a/large@plain-x4 --gain-over plain",
    )
)
@click.argument("entries", metavar="A B", nargs=-1, required=True)
@click.option("--versus", metavar="ENTRY", multiple=True, help="An entry of the other group. Repeat it before each.")
@click.option("--gain-over", metavar="SCAFFOLD", help="Compare what each side gains over its models under this one.")
@click.option(
    "--by", type=click.Choice(get_args(Breakdown)), help="Add each task's gap, or the items fixed and broken."
)
@click.option("--reveal", is_flag=True, help="With --by item, print the items' text.")
@release_option
@metric_option
@selection_options
@json_option
@click.pass_obj
def compare(
    context: Context,
    entries: tuple[str, ...],
    versus: tuple[str, ...],
    gain_over: str | None,
    by: Breakdown | None,
    reveal: bool,
    release: str | None,
    metric: MetricName,
    selection: TaskChoice,
    as_json: bool,
) -> None:
    """Say whether one entry, group or scaffold is really ahead of another.

    An entry is written MODEL@SCAFFOLD. Two scaffolds are compared across every model that has both. NAME~1 is a
    scaffold's version before its last edit. The test is paired, over tasks.
    """
    from judgementbench.api.leaderboard import compare

    if not versus and len(entries) != 2:
        raise InputError("Name two entries or two scaffolds, or give the other side's entries with --versus.")
    a, b = (entries, versus) if versus else (entries[:1], entries[1:])
    result = compare(
        context.session(), a, b, gain_over=gain_over, by=by, reveal=reveal, metric=metric, release=release, **selection
    )
    show(result, _print_comparison, as_json=as_json)
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    if result.versions_tried:
        advice = (
            "To confirm your choice, run and compare both with --split holdout." if selection["split"] == "dev" else ""
        )
        tell(f"{describe_versions_tried(result.versions_tried)} {advice}".rstrip())
    if control := result.equal_compute_control:
        tell(f"For a control of equal compute, which only repeats one order, compare with {control}.")
        (costlier,) = result.sides[0 if (result.tokens_a or 0) > (result.tokens_b or 0) else 1].entries
        run_control = f"run --model {control.model} --scaffold {control.scaffold} --dry-run"
        context.suggest(f"compare {costlier} {control}" if result.has_run_control else run_control, selection, release)
    elif not as_json and result.verdict == "too close to call" and result.can_be_planned:
        context.suggest(shlex.join(["plan", result.a, result.b, "--gap", "0.05"]))
    elif not as_json:
        context.suggest("report", selection, release)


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
    say(f"\n{result.summary}")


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
