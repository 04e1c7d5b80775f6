"""`jb leaderboard`, `jb compare`, `jb findings` and `jb report`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from judgementbench.cli.options import Context, examples, json_option, metric_option, selection_options
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import counted, number, span

if TYPE_CHECKING:
    from judgementbench.analysis.leaderboard import Leaderboard
    from judgementbench.analysis.results import Results
    from judgementbench.store.tasks import Selection


@click.command(epilog=examples("jb leaderboard --scaffold plain", "jb leaderboard --metric spearman --json"))
@click.option("--scaffold", metavar="NAME", help="Show the view of one scaffold, and not all entries.")
@metric_option
@selection_options
@json_option
@click.pass_obj
def leaderboard(context: Context, scaffold: str | None, metric: str, selection: Selection, as_json: bool) -> None:
    """Rank the entries, with 90% intervals and the noise ceiling."""
    from judgementbench.analysis.leaderboard import leaderboard
    from judgementbench.cli.printing import print_json

    results = context.results(selection, metric)
    board = leaderboard(results, scaffold)
    if as_json:
        print_json(board.as_json())
        return
    print_leaderboard(results, board)
    if len(board.rows) > 1:
        context.suggest("report", selection)
    else:
        context.suggest("run --model PROVIDER/NAME --dry-run" if len(results.scores.columns) else "import FOLDER")


def print_leaderboard(results: Results, board: Leaderboard) -> None:
    from judgementbench.cli.printing import print_table, say
    from judgementbench.report import words

    if board.shown:
        say(f"Agreement with gold on {counted(len(board.tasks), 'task')}: {words.measure(board)}\n")
        print_table(
            ["Entry", ">Score", ">90% interval", ">Tasks", "Reasoning", "Remarks"],
            (
                [
                    row.entry,
                    number(row.score, 3),
                    span(row.standing.score.low, row.standing.score.high, 3),
                    row.standing.tasks,
                    words.reasoning(row),
                    "; ".join(words.remarks(row)),
                ]
                for row in board.shown
            ),
        )
        say()
    sentences = [words.headline(board), words.about_ceiling(board.ceiling)]
    sentences += [words.about_bars(board) if board.rows else "", *words.left_out(board), results.config.note]
    say("\n".join(filter(None, sentences)))


@click.command(
    epilog=examples(
        "jb compare openai/NEW@plain openai/OLD@plain", "jb compare a/one a/two --versus b/one --versus b/two"
    )
)
@click.argument("entries", metavar="A B", nargs=-1, required=True)
@click.option(
    "--versus", metavar="ENTRY", multiple=True, help="Compare groups: all the arguments against all of these."
)
@metric_option
@selection_options
@json_option
@click.pass_obj
def compare(
    context: Context,
    entries: tuple[str, ...],
    versus: tuple[str, ...],
    metric: str,
    selection: Selection,
    as_json: bool,
) -> None:
    """Say whether one entry, or one group, is really ahead of another.

    An entry is written MODEL@SCAFFOLD. The test is paired, over the tasks that all have.
    """
    from judgementbench.analysis.comparison import compare, find_entry
    from judgementbench.cli.printing import print_json, print_table, say, tell
    from judgementbench.report import words

    if not versus and len(entries) != 2:
        raise InputError("Name two entries, or give the other side's with --versus.")
    results = context.results(selection, metric)
    a, b = (
        [find_entry(results, name) for name in side]
        for side in ((entries, versus) if versus else (entries[:1], entries[1:]))
    )
    result = compare(results, a, b)
    if as_json:
        print_json(result.as_json())
    else:
        gap = result.difference
        sides = zip("ab", (result.a, result.b), result.means, result.tokens, result.simulated, strict=True)
        rows = [
            [side, name, number(mean, 3), "", tokens and round(tokens), "simulated" * simulated]
            for side, name, mean, tokens, simulated in sides
        ]
        difference = ["a − b", "", number(gap.value, 3), span(gap.low, gap.high, 3), "", ""]
        print_table(["", "Entry", ">Score", ">90% interval", ">Tokens a task", "Remarks"], [*rows, difference])
        say()
        say(words.verdict(result))
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    if control := result.control:
        tell(f"For a control of equal compute, which only repeats one order, compare with {control}.")
        has_run = control in results.entries
        dearer = result.a if (result.tokens[0] or 0) > (result.tokens[1] or 0) else result.b
        context.suggest(
            f"compare {dearer} {control}"
            if has_run
            else f"run --model {control.model} --scaffold {control.scaffold} --dry-run",
            selection,
        )
    elif not as_json:
        context.suggest("report", selection)


@click.command(epilog=examples("jb findings", "jb findings --json"))
@metric_option
@selection_options
@json_option
@click.pass_obj
def findings(context: Context, metric: str, selection: Selection, as_json: bool) -> None:
    """Answer the research questions: progress, headroom, cost and more.

    These are the report's findings, without their figures. A question that the data cannot address is left out.
    """
    from judgementbench.analysis.findings import findings
    from judgementbench.cli.printing import print_json, say

    found = findings(context.results(selection, metric))
    if as_json:
        print_json({"findings": [each.as_json() for each in found]})
        return
    for each in found:
        say(each.question, style="bold")
        say(f"{each.answer}\n")
    say("Ranges in brackets are 90% intervals." if found else "There are too few tasks or entries for any finding.")
    context.suggest("report" if found else "status", selection)


@click.command(epilog=examples("jb report", "jb report --reveal --entry openai/NAME@engineered"))
@click.option("--reveal", is_flag=True, help="Add the items, grades and replies, in plain text.")
@click.option("--entry", metavar="ENTRY", help="The judge that --reveal sets against gold.  [default: the best]")
@metric_option
@selection_options
@json_option
@click.pass_obj
def report(context: Context, reveal: bool, entry: str | None, metric: str, selection: Selection, as_json: bool) -> None:
    """Write reports/index.html, a private page that works offline."""
    from judgementbench.analysis.comparison import find_entry
    from judgementbench.cli.printing import print_json, tell
    from judgementbench.report.page import render_page, write_report
    from judgementbench.report.reveal import render_revealed

    if entry and not reveal:
        raise InputError("--entry goes with --reveal.")
    results = context.results(selection, metric)
    page = (
        render_revealed(context.vault, results, find_entry(results, entry) if entry else None)
        if reveal
        else render_page(results)
    )
    path = write_report(context.vault.workspace, page)
    if as_json:
        print_json({"report": str(path)})
    else:
        click.echo(path)
    if reveal:
        tell("This page holds tasks, grades and replies in plain text. `jb report` replaces it with one that does not.")
    elif not as_json:
        context.suggest("publish DIR", selection)
