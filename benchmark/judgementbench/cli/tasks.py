"""`jb task`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Literal

import click

from judgementbench.cli import building
from judgementbench.cli.options import Context, examples, json_option, selection_options, split_option

if TYPE_CHECKING:
    from judgementbench.core.records import Split, Task
    from judgementbench.store import Vault
    from judgementbench.store.tasks import Selection


def selected_tasks(vault: Vault, selection: Selection) -> list[Task]:
    """Load tasks, and say if holdout ones were left alone, lest a listing or an export pass for whole."""
    from judgementbench.cli.printing import tell
    from judgementbench.store.tasks import EVERY_TASK, load_tasks

    every = load_tasks(vault, EVERY_TASK)
    tasks = selection.apply(every)
    if selection.split == "dev" and not selection.ids and len(tasks) < len(every):
        tell(f"Holdout tasks left alone: {len(every) - len(tasks)}. Add --split holdout or --split all for them.")
    return tasks


def one_task(vault: Vault, task_id: str, split: Split | Literal["all"]) -> Task:
    from judgementbench.store.tasks import Selection, load_tasks

    return load_tasks(vault, Selection((task_id,), split))[0]


@click.group(commands=[building.new, building.add, building.edit, building.drop])
def task() -> None:
    """Make, check, edit and read tasks."""


@task.command(epilog=examples("jb task check --task energy"))
@selection_options
@json_option
@click.pass_obj
def check(context: Context, selection: Selection, as_json: bool) -> None:
    """Flag items that look damaged.

    Those are the ones that are blank, repeated, cut off or glued together, or that name their generator.
    """
    from judgementbench.cli.changes import describe_flag
    from judgementbench.cli.printing import print_json, print_table, say
    from judgementbench.dataset.item_checks import flag_items

    tasks = selected_tasks(context.vault, selection)
    flags = [flag for each in tasks for flag in flag_items(each)]
    if as_json:
        print_json({"flags": list(map(asdict, flags))})
        return
    print_table(["Task", "Item", "Looks"], ([flag.task, flag.item, describe_flag(flag)] for flag in flags))
    advice = " Read them with `jb task show ID`, and remove any with `jb task drop`." if flags else ""
    say(f"Flags: {len(flags):,}, among {sum(len(each.items) for each in tasks):,} items.{advice}")


@task.command("list", epilog=examples("jb task list --split all"))
@selection_options
@json_option
@click.pass_obj
def list_(context: Context, selection: Selection, as_json: bool) -> None:
    """List tasks, without their text."""
    from judgementbench.cli.printing import print_json, print_table, say
    from judgementbench.store.gold import load_gold

    vault = context.vault
    rows = []
    for each in selected_tasks(vault, selection):
        gold = load_gold(vault, each.id) if vault.has("gold") else None
        rows.append(
            {
                "task": each.id,
                "split": each.split,
                "items": len(each.items),
                "with_gold": gold and len(gold.by_item().keys() & each.texts.keys()),
                "raters": gold and len(gold.grades),
                "corrected": each.corrected_prompt is not None,
            }
        )
    if as_json:
        print_json({"tasks": rows})
    elif rows:
        shown = ((row | {"corrected": "yes" if row["corrected"] else ""}).values() for row in rows)
        print_table(["Task", "Split", ">Items", ">With gold", ">Raters", "Corrected wording"], map(list, shown))
    else:
        say(f"There are no tasks here. Add some with `{context.command('import FOLDER')}` or `jb task new`.")


@task.command(epilog=examples("jb task show energy"))
@click.argument("task_id", metavar="ID")
@split_option
@json_option
@click.pass_obj
def show(context: Context, task_id: str, split: Split, as_json: bool) -> None:
    """Print a task's prompt and items, in plain text."""
    from judgementbench.cli.printing import print_json, say

    chosen = one_task(context.vault, task_id, split)
    if as_json:
        print_json(asdict(chosen))
        return
    blocks = [
        (f"{chosen.id} ({chosen.split})", chosen.prompt),
        ("Corrected wording", chosen.corrected_prompt),
    ]
    blocks += [(f"{item.id} ({item.generator})" if item.generator else item.id, item.text) for item in chosen.items]
    for heading, text in blocks:
        if text:
            say(heading, style="bold")
            say(f"{text}\n")
