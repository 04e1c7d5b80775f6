"""`jb init`, `jb import` and `jb export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgementbench.cli.options import Context, json_option, selection_options

if TYPE_CHECKING:
    from judgementbench.authoring.creating import Created
    from judgementbench.tasks import Selection


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.pass_obj
def init(context: Context, folder: Path | None) -> None:
    """Make a workspace, and a key if you have none.

    The key is kept outside the workspace, in $JB_IDENTITY or your configuration folder. Nothing that
    exists is overwritten.
    """
    from judgementbench.authoring.creating import create_workspace
    from judgementbench.cli.printing import say, suggest

    root = folder or context.folder or Path()
    created = create_workspace(root)
    say(f"Made a workspace in {root.resolve()}." if created.is_new else f"{root.resolve()} is already a workspace.")
    tell_about_key(created)
    created.vault.require_membership("open this workspace")
    suggest(Context(root).command("import FOLDER"))


def tell_about_key(created: Created) -> None:
    from judgementbench.cli.printing import tell

    tell(
        f"{'Made a new key in' if created.made_key else 'Your key is in'} {created.vault.identity.path}. "
        "Back it up: nothing sealed can be opened without it."
    )


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--encoding", metavar="NAME", help="For files that are not UTF-8, UTF-16 or Windows-1252.")
@json_option
@click.pass_obj
def import_(context: Context, paths: tuple[Path, ...], encoding: str | None, as_json: bool) -> None:
    """Seal tables, from files or folders.

    Each file is known by its columns. An import is all or nothing, and repeating it changes nothing.

    \b
      tasks.csv    task, prompt, [corrected_prompt], [split]
      items.csv    task, item, text, [generator]
      grades.csv   task, item, rater, grade
      gold.csv     task, item, [gold], [severe], [rank_low], [rank_high]
      judges.csv   task, item, model, scaffold, repeat, score
    """
    from judgementbench.authoring.importing import import_sheets
    from judgementbench.cli.printing import print_json, print_table, suggest, tell
    from judgementbench.tables import read_paths

    vault = context.open()
    sheets = read_paths(paths, encoding)
    imported = import_sheets(vault, sheets)
    for sheet in sheets:
        tell(sheet.describe())
    counts = {
        table: {kind: rows[kind] for kind in ("new", "changed", "unchanged")} for table, rows in imported.rows.items()
    }
    if as_json:
        print_json({"tables": counts, "reworded_tasks": imported.reworded})
    else:
        print_table(
            ["Table", ">New", ">Changed", ">Unchanged"],
            ([table, *each.values()] for table, each in counts.items()),
        )
    if imported.reworded:
        tell(f"Wording or items changed in: {', '.join(imported.reworded)}. Replies about the old ones are now stale.")
    tell("The files you imported are still plain text: keep them out of git.")
    suggest(context.command("leaderboard" if "judges" in counts else "run --model PROVIDER/NAME --dry-run"))


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace the tables that DIR already holds.")
@selection_options
@json_option
@click.pass_obj
def export(context: Context, folder: Path, overwrite: bool, selection: Selection, as_json: bool) -> None:
    """Write the five tables out as plain text.

    judges.csv holds every cell's item scores. Add --split all to include holdout tasks.
    """
    from judgementbench.authoring.exporting import export_tables
    from judgementbench.cli.printing import print_json, print_table, tell
    from judgementbench.cli.tasks import selected_tasks

    vault = context.open()
    rows = export_tables(vault, selected_tasks(vault, selection), folder, overwrite=overwrite)
    if as_json:
        print_json({"folder": str(folder), "rows": rows})
    else:
        print_table(["File", ">Rows"], ([folder / name, count] for name, count in rows.items()))
    tell("These files are plain text, tasks and grades included. Keep them out of git, and delete them when done.")
