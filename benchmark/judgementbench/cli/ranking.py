"""`jb rank`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench.cli.options import (
    CELLS_MISSING,
    EXISTING_FILE,
    Context,
    Spending,
    column_option,
    encoding_option,
    examples,
    json_option,
    spending_options,
    text_from,
)
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import counted, listed, money, number, span

if TYPE_CHECKING:
    from judgementbench.core.records import Entry
    from judgementbench.core.workspace import Workspace

_DEFAULT_SCAFFOLD = "engineered-x4"


@click.command(
    epilog=examples(
        'jb rank ideas.csv --prompt "How could we cut waiting times?" --model openai/NAME',
        "jb rank ideas.txt --prompt-file question.txt --model blend/duo --out ranked.csv",
    )
)
@click.argument("file", type=EXISTING_FILE)
@click.option("--prompt", metavar="TEXT", help="The question that the items answer.")
@click.option("--prompt-file", type=EXISTING_FILE, help="The same, from a text file.")
@click.option("--model", metavar="NAME", help="The judge, a blend or MODEL@SCAFFOLD.  [default: the preferred entry]")
@click.option("--scaffold", metavar="NAME", help=f"A way of asking.  [default: {_DEFAULT_SCAFFOLD}]")
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the table to a new CSV file.",
)
@click.option("--reveal", is_flag=True, help="Add each item's text.")
@column_option
@encoding_option
@spending_options
@json_option
@click.pass_obj
def rank(
    context: Context,
    file: Path,
    prompt: str | None,
    prompt_file: Path | None,
    model: str | None,
    scaffold: str | None,
    out: Path | None,
    reveal: bool,
    renamed: dict[str, str],
    encoding: str | None,
    spending: Spending,
    as_json: bool,
) -> None:
    """Rank items that have no gold, with any entry.

    FILE is a table with the columns text, [item] and [author], or a text file with one item to a line or paragraph.
    Replies are sealed in the workspace, so ranking the same file again costs nothing.
    """
    from judgementbench.cli.printing import print_json, tell
    from judgementbench.cli.progress import run_jobs
    from judgementbench.core.files import write_files
    from judgementbench.core.result import json_fields
    from judgementbench.ranking.ranker import Ranker
    from judgementbench.ranking.table import author_scores, authors_spelt_alike, ranked_items
    from judgementbench.tables import ReadOptions, to_csv
    from judgementbench.tables.answers import read_answers

    if not (question := text_from("--prompt", prompt, prompt_file)):
        raise InputError("Say what the items answer, with --prompt or --prompt-file.")
    if out and out.exists():
        raise InputError(f"{out} exists. Name a new file.")
    entry = _entry(context.vault.workspace, model, scaffold)
    items = read_answers(file, ReadOptions(encoding, renamed))
    ranker = Ranker(context.vault, entry, question, items)
    tell(f"Read {counted(len(items), 'item')} from {file}.")
    for names in authors_spelt_alike(items):
        tell(f"Warning: {listed([f'{name!r}' for name in names])} count as different authors.")
    if run_jobs(context.vault, ranker.jobs, spending, as_json=as_json) is None:
        return
    scored = ranker.scores()
    ranked, spent = ranked_items(items, scored, reveal=reveal), scored.spent
    summary: dict[str, Any] = {
        "entry": str(entry),
        "simulated": any(member.is_simulated for member in ranker.members),
        "items": list(map(json_fields, ranked)),
        "authors": list(map(json_fields, author_scores(ranked))),
        "unscored": [item.id for item in items if item.id not in scored.scores],
        "cost": spent.cost,
        "cost_per_item": None if spent.cost is None else spent.cost / len(items),
        "tokens_per_item": spent.tokens / len(items) if spent.are_tokens_known else None,
    }
    if out and summary["items"]:
        write_files({out: to_csv(list(summary["items"][0]), (list(row.values()) for row in summary["items"]))})
    if as_json:
        print_json(summary)
    elif ranked:
        _print(summary)
    if summary["unscored"]:
        tell(f"No score for {counted(len(summary['unscored']), 'item')}: {listed(summary['unscored'], 8)}.")
        if summary["simulated"]:
            tell("A simulated judge cannot read. It knows only its own workspace's items: see `jb export`.")
        sys.exit(CELLS_MISSING)


def _entry(workspace: Workspace, model: str | None, scaffold: str | None) -> Entry:
    from judgementbench.core.records import Entry
    from judgementbench.scaffolds import ScaffoldLibrary

    config, preferred = workspace.config, workspace.config.preferred_entry
    if model is None:
        if preferred is None:
            raise InputError("Name a judge with --model, or set preferred in judgementbench.toml.")
        named = preferred
    else:
        # A model's name may hold an @ of its own.
        before, _, after = model.rpartition("@")
        is_entry = before and (after in ScaffoldLibrary(workspace) or Entry(before, after).is_blend)
        named = Entry(before, after) if is_entry else Entry(model, _DEFAULT_SCAFFOLD)
    blend = next((each for each in config.blend_entries if each.model == named.model), None)
    if named.is_blend and (blend is None or scaffold not in (None, blend.scaffold)):
        raise InputError(f"{named.model} must be under [blends] in judgementbench.toml, which sets its scaffolds.")
    return blend or Entry(named.model, scaffold or named.scaffold)


def _print(summary: dict[str, Any]) -> None:
    from judgementbench.cli.printing import print_table, say

    def scored(row: dict[str, Any]) -> list[str]:
        return [number(row["score"]), "" if row["low"] is None else span(row["low"], row["high"])]

    print_table(
        [">Rank", "Item", ">Score", ">90% interval", ">Could be", "Author", "Text"],
        (
            [
                row["rank"],
                row["item"],
                *scored(row),
                row["rank_low"] and f"{row['rank_low']}–{row['rank_high']}",
                row["author"],
                " ".join(row.get("text", "").split()),
            ]
            for row in summary["items"]
        ),
    )
    if summary["authors"]:
        say()
        print_table(
            ["Author", ">Items", ">Mean score", ">90% interval"],
            ([row["author"], row["items"], *scored(row)] for row in summary["authors"]),
        )
    tokens = "tokens unknown" if summary["tokens_per_item"] is None else f"{summary['tokens_per_item']:,.0f} tokens"
    say(
        f"\nRanked by {summary['entry']}{' (simulated)' * summary['simulated']}. For each item: "
        f"{tokens}, cost {money(summary['cost_per_item'])}."
    )
    say(
        "Intervals show how much this judge's scores vary between calls, not how far it is from people's."
        if any(row["low"] is not None for row in summary["items"])
        else "There are no intervals: they need several calls on each item, as with -x4, and scores that vary "
        "between them."
    )
