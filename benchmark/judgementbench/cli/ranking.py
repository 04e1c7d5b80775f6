"""The `jb rank` command, which ranks items that have no gold."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench import InputError
from judgementbench.cli.options import (
    CELLS_MISSING,
    EXISTING_FILE,
    FILE,
    Context,
    column_option,
    encoding_option,
    examples,
    json_option,
    retry_option,
    spending_options,
    text_from,
)
from judgementbench.cli.printing import print_table, say, tell, with_simulated
from judgementbench.cli.terminal import tell_shortfalls
from judgementbench.core.phrases import counted, listed, marks_of, money, number, span, with_marks

if TYPE_CHECKING:
    from judgementbench.ranking import AuthorScore, RankedItem, Ranking


@click.command(
    epilog=examples(
        'jb rank ideas.csv --prompt "How could we cut waiting times?" --model openai/NAME',
        "jb rank ideas.csv --prompt-file question.txt --model openai/NAME@shortlist --top 5",
        "jb rank ideas.txt --prompt-file question.txt --model blend/duo --out ranked.csv",
    )
)
@click.argument("file", type=EXISTING_FILE)
@click.option("--prompt", metavar="TEXT", help="The question that the items answer.")
@click.option("--prompt-file", type=EXISTING_FILE, help="The same, from a text file.")
@click.option("--model", metavar="NAME", help="The judge, a blend or MODEL@SCAFFOLD.  [default: the preferred entry]")
@click.option("--scaffold", metavar="NAME", help="A way of asking.  [default: rubric-x4, or with no rubric plain-x4]")
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="List the best N, and what this judge's picks were worth on dev tasks.",
)
@click.option("--out", metavar="FILE", type=FILE, help="Also write the table to a new CSV file.")
@click.option("--reveal", is_flag=True, help="Add each item's text.")
@column_option
@encoding_option
@retry_option
@spending_options
@json_option
@click.pass_obj
def rank(context: Context, /, prompt: str | None, prompt_file: Path | None, **options: Any) -> None:
    """Rank items that have no gold, with any entry.

    FILE is a table with the columns text, [item] and [author], or a text file with one item to a line or paragraph.
    Replies are sealed in the workspace, so ranking the same file again costs nothing.
    """
    from judgementbench.ranking import prepare_rank

    if not (question := text_from("--prompt", prompt, prompt_file)):
        raise InputError("Say what the items answer, with --prompt or --prompt-file.")
    ranking = context.run(prepare_rank(context.session(), prompt=question, **options))
    tell_shortfalls(ranking.run)
    context.show(ranking, _print_ranking)
    if ranking.unscored:
        tell(f"No score for {counted(len(ranking.unscored), 'item')}: {listed(ranking.unscored, 8)}.")
        if ranking.simulated:
            tell("A simulated judge cannot read. It knows only its own workspace's items: see `jb export`.")
        sys.exit(CELLS_MISSING)


def _print_ranking(ranking: Ranking) -> None:
    if not ranking.items:
        return
    rows = []
    for row in ranking.items:
        could_be = "" if row.rank_low is None else f"{row.rank_low}–{row.rank_high}"
        rows.append([row.rank, row.item, *_score_cells(row), could_be, row.author, " ".join((row.text or "").split())])
    print_table([">Rank", "Item", ">Score", ">90% interval", ">Could be", "Author", "Text"], rows)
    if ranking.tied_with_last:
        say(f"\nNot listed, though tied with the last: {counted(ranking.tied_with_last, 'item')}.")
    if ranking.authors:
        say()
        print_table(
            ["Author", ">Items", ">Mean score", ">90% interval"],
            ([author.author, author.items, *_score_cells(author)] for author in ranking.authors),
        )
    tokens = "tokens unknown" if ranking.tokens_per_item is None else f"{ranking.tokens_per_item:,.0f} tokens"
    judge = with_marks(with_simulated(ranking.entry, ranking.simulated), marks_of(saw_grades=ranking.saw_grades))
    say(f"\nRanked by {judge}. For each item: {tokens}, cost {money(ranking.cost_per_item)}.")
    say(
        "Intervals show how much this judge's scores vary between calls, not how far it is from people's."
        if any(row.low is not None for row in ranking.items)
        else "There are no intervals: they need several calls on each item, as with -x4, and scores that vary "
        "between them. A compound has none."
    )
    if ranking.about_record:
        say(f"\n{ranking.about_record}")


def _score_cells(row: RankedItem | AuthorScore) -> list[str]:
    return [number(row.score), "" if row.low is None else span(row.low, row.high)]
