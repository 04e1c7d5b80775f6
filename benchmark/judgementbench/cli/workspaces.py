"""`jb init`, `jb import` and `jb export`."""

from __future__ import annotations

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench.cli.options import (
    Context,
    column_option,
    encoding_option,
    examples,
    json_option,
    selection_options,
    yes_option,
)

if TYPE_CHECKING:
    from judgementbench.dataset.creating import CreatedWorkspace
    from judgementbench.store.tasks import Selection


@click.command(epilog=examples("jb init my-benchmark"))
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.pass_obj
def init(context: Context, folder: Path | None) -> None:
    """Make a workspace, and a key if you have none.

    The key is kept outside the workspace, in $JB_IDENTITY or your configuration folder. Nothing that
    exists is overwritten.
    """
    from judgementbench.cli.printing import say
    from judgementbench.dataset.creating import create_workspace

    root = folder or context.folder or Path()
    created = create_workspace(root)
    say(f"Made a workspace in {root.resolve()}." if created.is_new else f"{root.resolve()} is already a workspace.")
    tell_about_key(created)
    public_key = created.vault.identity.public_keys[0]
    if created.vault.user:
        Context(root).suggest("import FOLDER")
    else:
        say(f"Your key does not open it yet. Ask a member to run: jb key add NAME '{public_key}'")


def tell_about_key(created: CreatedWorkspace) -> None:
    from judgementbench.cli.printing import tell

    tell(
        f"{'Made a new key in' if created.made_key else 'Your key is in'} {created.vault.identity.path}. "
        "Back it up: nothing sealed can be opened without it."
    )


@click.command(
    "import", epilog=examples("jb import tables", "jb import sheet.xlsx --column text=Answer --missing NA --scale 1 5")
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@column_option
@click.option("--ignore-column", "ignored", metavar="NAME", multiple=True, help="Pass over this column.")
@click.option(
    "--rater-column", "raters", metavar="NAME", multiple=True, help="A rater's column. * stands for anything."
)
@click.option("--missing", metavar="CODE", multiple=True, help="What stands for no number, such as NA or 99.")
@click.option("--scale", type=(float, float), metavar="LOW HIGH", help="The lowest and highest valid grade.")
@encoding_option
@yes_option
@json_option
@click.pass_obj
def import_(context: Context, /, paths: tuple[Path, ...], yes: bool, as_json: bool, **reading: Any) -> None:
    """Seal tables, or the grades that raters send back.

    Files may be CSV, TSV, xlsx, JSON or JSON Lines, and are known by their columns. An import is all or nothing,
    and repeating it changes nothing.

    \b
      tasks.csv    task, prompt, [corrected_prompt], [split]
      items.csv    task, item, text, [generator]
      grades.csv   task, item, rater, grade, [flaw], [comment]; or a column for each rater
      gold.csv     task, item, [gold], [severe], [rank_low], [rank_high]
      judges.csv   task, item, model, scaffold, repeat, score
    """
    from judgementbench import tables
    from judgementbench.cli.changes import announcer, showing_moves, tell_flags, tell_unused
    from judgementbench.cli.printing import print_json, print_table, tell
    from judgementbench.dataset.importing import import_sheets
    from judgementbench.grading.returns import read_with_returns

    vault = context.vault
    sheets = read_with_returns(vault, paths, tables.ReadOptions(**reading))
    for sheet in sheets:
        tell(sheet.describe())
    changes_gold = any({tables.GRADES, tables.GOLD} & {*sheet.tables} for sheet in sheets)
    with showing_moves(vault, enabled=changes_gold) as moves:
        imported = import_sheets(vault, sheets, announcer(yes=yes))
    counts = {
        name: {kind: rows[kind] for kind in ("new", "changed", "unchanged")} for name, rows in imported.rows.items()
    }
    if as_json:
        unused = [
            asdict(cell.entry) | {"task": cell.task, "repeat": cell.repeat, "why": cell.why} for cell in imported.unused
        ]
        edited = [task.id for task in imported.edited]
        print_json({"tables": counts, "edited_tasks": edited, "moved": moves, "unused_scores": unused})
    else:
        print_table(
            ["Table", ">New", ">Changed", ">Unchanged"], ([name, *each.values()] for name, each in counts.items())
        )
    tell_flags(imported.edited)
    tell_unused(imported.unused)
    for names in imported.alike:
        tell(f"Warning: {' and '.join(names)} differ only in case or punctuation, and are kept apart.")
    if imported.edited:
        tell("The files you imported are still plain text: keep them out of git.")
    steps = {"judges": "leaderboard", "grades": "gold status", "gold": "leaderboard"}
    context.suggest(next((step for name, step in steps.items() if name in counts), "gold packet --rater NAME"))


@click.command(epilog=examples("jb export tables --split all", "jb export logs --format eval"))
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--format",
    "format_",
    type=click.Choice(["tables", "eval"]),
    default="tables",
    show_default=True,
    help="The five tables, or an Inspect log of each entry's calls.",
)
@click.option("--overwrite", is_flag=True, help="Replace the files that DIR already holds.")
@selection_options
@json_option
@click.pass_obj
def export(context: Context, folder: Path, format_: str, overwrite: bool, selection: Selection, as_json: bool) -> None:
    """Write the tables, or the judges' transcripts, as plain text.

    judges.csv holds every cell's item scores. Add --split all to include holdout tasks.
    """
    from judgementbench.cli.printing import print_json, print_table, tell
    from judgementbench.cli.tasks import selected_tasks

    if format_ == "eval":
        from judgementbench.dataset.eval_export import export_transcripts as write

        unit, private = "samples", "tasks and replies"
    else:
        from judgementbench.dataset.exporting import export_tables as write

        unit, private = "rows", "tasks and grades"
    vault = context.vault
    counts = write(vault, selected_tasks(vault, selection), folder, overwrite=overwrite)
    if as_json:
        print_json({"folder": str(folder), unit: counts})
    else:
        print_table(["File", f">{unit.title()}"], ([folder / name, count] for name, count in counts.items()))
    tell(f"These files are plain text, {private} included. Keep them out of git, and delete them when done.")
    if format_ == "eval":
        tell(f"Next: {shlex.join(['inspect', 'view', '--log-dir', str(folder)])}")
