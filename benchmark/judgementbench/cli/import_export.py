"""The commands that move tables into and out of a workspace: `jb import` and `jb export`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench.cli.options import (
    FOLDER,
    Context,
    column_option,
    encoding_option,
    examples,
    groups_option,
    json_option,
    names_option,
    one_of,
    selection_options,
    with_grades_option,
    yes_option,
)
from judgementbench.cli.printing import print_table, tell, tell_flags, tell_moves, tell_some
from judgementbench.core.phrases import counted
from judgementbench.core.records import ChangedText, ExportFormat

if TYPE_CHECKING:
    from judgementbench.tasks.exports import Exported
    from judgementbench.tasks.table_merge import Imported


@click.command(
    "import", epilog=examples("jb import tables", "jb import sheet.xlsx --column text=Answer --missing NA --scale 1 5")
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@column_option
@names_option("--ignore-column", "ignore_columns", help="Pass over this column. * stands for anything.")
@names_option("--rater-column", "rater_columns", help="A rater's column. * stands for anything.")
@click.option("--missing", metavar="CODE", multiple=True, help="What stands for no number, such as NA or 99.")
@click.option("--scale", type=(float, float), metavar="LOW HIGH", help="The lowest and highest valid grade or score.")
@encoding_option
@click.option("--keep-replies", is_flag=True, help="Any change of wording is cosmetic, so old replies stand.")
@click.option("--revert/--no-revert", default=None, help="Whether rows may undo earlier work, or are passed over.")
@click.option(
    "--changed-text", type=one_of(ChangedText), help="Whether a changed text is the same answer or a new one."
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
def import_(context: Context, /, **options: Any) -> None:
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

    imported = import_(context.session(), **options)
    tell_moves(imported)
    context.show(imported, _print_counts)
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
    otherwise = "status" if options["keep_replies"] or imported.results else "gold packet --rater NAME"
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
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option(
    "--format",
    type=one_of(ExportFormat),
    default="tables",
    show_default=True,
    help="The five tables, or an Inspect log of each entry's calls.",
)
@click.option("--overwrite", is_flag=True, help="Replace the files that DIR already holds.")
@with_grades_option
@selection_options
@json_option
@click.pass_obj
def export(context: Context, /, folder: Path, **options: Any) -> None:
    """Write the tables, or the judges' transcripts, as plain text.

    judges.csv holds every cell's item scores. Add --split all to include holdout tasks.
    """
    from judgementbench.tasks.exports import export

    is_eval = options["format"] == "eval"

    def print_files(exported: Exported) -> None:
        counts = exported.samples or exported.rows or {}
        rows = ([folder / name, count] for name, count in counts.items())
        print_table(["File", ">Samples" if is_eval else ">Rows"], rows)

    context.show(export(context.session(), folder, **options), print_files)
    if is_eval:
        tell(f"Next: {shlex.join(['inspect', 'view', '--log-dir', str(folder)])}")
