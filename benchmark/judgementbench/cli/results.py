"""`jb leaderboard`, `jb compare` and `jb report`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from judgementbench.cli.options import Context, json_option, metric_option, selection_options

if TYPE_CHECKING:
    from judgementbench.analysis.leaderboard import Leaderboard
    from judgementbench.analysis.results import Results
    from judgementbench.tasks import Selection


@click.command()
@click.option("--scaffold", metavar="NAME", help="Show the view of one scaffold, and not all entries.")
@metric_option
@selection_options
@json_option
@click.pass_obj
def leaderboard(context: Context, scaffold: str | None, metric: str, selection: Selection, as_json: bool) -> None:
    """Rank the entries, with 90% intervals and the noise ceiling."""
    from judgementbench.analysis.leaderboard import leaderboard
    from judgementbench.analysis.results import load_results
    from judgementbench.cli.printing import print_json, suggest

    results = load_results(context.open(), selection, metric)
    board = leaderboard(results, scaffold)
    if as_json:
        print_json(board.as_json())
        return
    print_leaderboard(results, board)
    if len(board.rows) > 1:
        suggest(context.command("report"))
    elif not results.entries:
        step = "run --model PROVIDER/NAME --dry-run" if len(results.scores.columns) else "import FOLDER"
        suggest(context.command(step))


def print_leaderboard(results: Results, board: Leaderboard) -> None:
    from judgementbench.cli.printing import print_table, say
    from judgementbench.report import words

    if board.shown:
        say(f"Agreement with gold on {words.counted(len(board.tasks), 'task')}: {words.METRICS[board.metric]}\n")
        print_table(
            ["Entry", ">Score", ">90% interval", ">Tasks", "Reasoning", "Remarks"],
            (
                [
                    row.entry,
                    words.number(row.score, 3),
                    words.span(row.standing.score.low, row.standing.score.high, 3),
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


@click.command()
@click.argument("a")
@click.argument("b")
@metric_option
@selection_options
@json_option
@click.pass_obj
def compare(context: Context, a: str, b: str, metric: str, selection: Selection, as_json: bool) -> None:
    """Say whether one entry is really ahead of another.

    A and B are written MODEL@SCAFFOLD. The test is paired, over the tasks that both have.
    """
    from judgementbench.analysis.comparison import compare, find_entry
    from judgementbench.analysis.results import load_results
    from judgementbench.cli.printing import print_json, print_table, say, tell
    from judgementbench.report import words

    results = load_results(context.open(), selection, metric)
    result = compare(results, find_entry(results, a), find_entry(results, b))
    if as_json:
        print_json(result.as_json())
    else:
        gap = result.difference
        sides = [
            [side, entry, words.number(mean, 3), "", "simulated" if entry.is_simulated else ""]
            for side, entry, mean in zip("ab", (result.a, result.b), result.means, strict=True)
        ]
        difference = ["a − b", "", words.number(gap.value, 3), words.span(gap.low, gap.high, 3), ""]
        print_table(["", "Entry", ">Score", ">90% interval", "Remarks"], [*sides, difference])
        say()
        say(words.verdict(result))
    for warning in result.warnings:
        tell(f"Warning: {warning}")


@click.command()
@metric_option
@selection_options
@json_option
@click.pass_obj
def report(context: Context, metric: str, selection: Selection, as_json: bool) -> None:
    """Write reports/index.html, a private page that works offline."""
    from judgementbench.analysis.results import load_results
    from judgementbench.cli.printing import print_json
    from judgementbench.report.page import write_report

    vault = context.open()
    path = write_report(vault.workspace, load_results(vault, selection, metric)).resolve()
    if as_json:
        print_json({"report": str(path)})
    else:
        click.echo(path)
