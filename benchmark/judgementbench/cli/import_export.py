"""`jb import` and `jb export`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from judgementbench.cli.options import (
    Context,
    TaskChoice,
    column_option,
    encoding_option,
    examples,
    groups_option,
    json_option,
    selection_options,
    with_grades_option,
    yes_option,
)
from judgementbench.cli.printing import print_json, print_table, show, tell, tell_flags, tell_moves, tell_some
from judgementbench.core.phrases import counted
from judgementbench.core.records import ChangedText, ExportFormat

if TYPE_CHECKING:
    from judgementbench.tasks.imports import Imported


@click.command(
    "import", epilog=examples("jb import tables", "jb import sheet.xlsx --column text=Answer --missing NA --scale 1 5")
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@column_option
@click.option(
    "--ignore-column",
    "ignore_columns",
    metavar="NAME",
    multiple=True,
    help="Pass over this column. * stands for anything.",
)
@click.option(
    "--rater-column", "rater_columns", metavar="NAME", multiple=True, help="A rater's column. * stands for anything."
)
@click.option("--missing", metavar="CODE", multiple=True, help="What stands for no number, such as NA or 99.")
@click.option("--scale", type=(float, float), metavar="LOW HIGH", help="The lowest and highest valid grade or score.")
@encoding_option
@click.option("--keep-replies", is_flag=True, help="Any change of wording is cosmetic, so old replies stand.")
@click.option("--revert/--no-revert", default=None, help="Whether rows may undo earlier work, or are passed over.")
@click.option(
    "--changed-text",
    type=click.Choice(get_args(ChangedText)),
    help="Whether a changed text is the same answer or a new one.",
)
@click.option(
    "--treat-rater",
    "treat_raters",
    metavar="NAME=HOW",
    multiple=True,
    callback=lambda context, option, pairs: dict(pair.rpartition("=")[::2] for pair in pairs),
    help="For a rater who grades against the rest: reverse, leave-out or keep.",
)
@groups_option
@yes_option
@json_option
@click.pass_obj
def import_(context: Context, /, paths: tuple[Path, ...], yes: bool, as_json: bool, **reading: Any) -> None:
    """Seal tables, raters' grades, or the results of exported calls.

    Tables may be CSV, TSV, xlsx, JSON or JSON Lines, and are known by their columns. They are all or nothing. Of
    results, each sound line is kept and the others are named. Repeating an import changes nothing. Where a file can
    be read in several ways, it stops and prints the command for each.

    \b
      tasks.csv    task, prompt, [corrected_prompt], [split], [rubric]
      items.csv    task, item, text, [generator]
      grades.csv   task, item, rater, grade, [flaw], [comment]; or a column for each rater
      gold.csv     task, item, [gold], [severe], [rank_low], [rank_high]
      judges.csv   task, item, model, scaffold, repeat, score, [saw_grades]
    """
    from judgementbench.tasks.imports import import_

    imported = import_(context.session(yes=yes), paths, **reading)
    tell_moves(imported)
    show(imported, _print_counts, as_json=as_json)
    tell_flags(imported.flags)
    if unused := imported.unused_scores:
        tell(f"Warning: the imported scores do not count in {counted(len(unused), 'cell')}.")
        tell_some(f"{cell.entry} on {cell.task}: {cell.why}" for cell in unused)
        tell("To have them count, import them under another model or scaffold name.")
    for names in imported.similar_names:
        tell(f"Warning: {' and '.join(names)} differ only in case or punctuation, and are kept apart.")
    if imported.edited_tasks:
        tell("The files you imported are still plain text: keep them out of git.")
    steps = {"judges": "leaderboard", "grades": "gold status", "gold": "leaderboard"}
    otherwise = "status" if reading["keep_replies"] or imported.results else "gold packet --rater NAME"
    context.suggest(next((step for table, step in steps.items() if table in imported.tables), otherwise))


def _print_counts(imported: Imported) -> None:
    rows = ([table, counts.new, counts.changed, counts.unchanged] for table, counts in imported.tables.items())
    if imported.tables or not imported.results:
        print_table(["Table", ">New", ">Changed", ">Unchanged"], rows)
    if results := imported.results:
        counts = [results.replies, results.unusable, results.faults, results.unchanged, len(results.skipped)]
        print_table(
            [">New replies", ">Of them unusable", ">Failed requests", ">Sealed before", ">Lines left out"], [counts]
        )
        for cause, count in results.causes.most_common():
            tell(f"{counted(count, 'request')} failed: {cause}.")
        tell("Repeat your export for the re-asks and any later round, until it holds no call.")


@click.command(epilog=examples("jb export tables --split all", "jb export logs --format eval"))
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--format",
    "format_",
    type=click.Choice(get_args(ExportFormat)),
    default="tables",
    show_default=True,
    help="The five tables, or an Inspect log of each entry's calls.",
)
@click.option("--overwrite", is_flag=True, help="Replace the files that DIR already holds.")
@with_grades_option
@selection_options
@json_option
@click.pass_obj
def export(
    context: Context,
    folder: Path,
    format_: ExportFormat,
    overwrite: bool,
    with_grades: bool,
    selection: TaskChoice,
    as_json: bool,
) -> None:
    """Write the tables, or the judges' transcripts, as plain text.

    judges.csv holds every cell's item scores. Add --split all to include holdout tasks.
    """
    from judgementbench.tasks.exports import export

    exported = export(
        context.session(), folder, format=format_, overwrite=overwrite, with_grades=with_grades, **selection
    )
    is_eval = format_ == "eval"
    if as_json:
        print_json(exported)
    else:
        counts = exported.samples or exported.rows or {}
        print_table(
            ["File", ">Samples" if is_eval else ">Rows"], ([folder / name, count] for name, count in counts.items())
        )
    if is_eval:
        tell(f"Next: {shlex.join(['inspect', 'view', '--log-dir', str(folder)])}")
