"""`jb task`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from judgementbench.api.choices import SplitChoice
from judgementbench.cli import editing
from judgementbench.cli.changes import describe_flag
from judgementbench.cli.options import Context, TaskChoice, examples, json_option, selection_options, split_option
from judgementbench.cli.printing import print_json, print_table, say, show

if TYPE_CHECKING:
    from judgementbench.api.tasks import ItemFlags, ListedTask, ShownTask


@click.group(commands=[editing.new, editing.add, editing.edit, editing.drop, editing.retire])
def task() -> None:
    """Make, check, edit and read tasks."""


@task.command(epilog=examples("jb task check --task energy"))
@selection_options
@json_option
@click.pass_obj
def check(context: Context, selection: TaskChoice, as_json: bool) -> None:
    """Flag items that look damaged.

    Those are the ones that are blank, repeated, cut off or glued together, or that name their generator.
    """
    from judgementbench.api.tasks import task_check

    show(task_check(context.session(), **selection), _print_flags, as_json=as_json)


def _print_flags(checked: ItemFlags) -> None:
    print_table(["Task", "Item", "Looks"], ([flag.task, flag.item, describe_flag(flag)] for flag in checked.flags))
    advice = " Read them with `jb task show ID`, and remove any with `jb task drop`." if checked.flags else ""
    say(f"Flags: {len(checked.flags):,}, among {checked.items:,} items.{advice}")


@task.command("list", epilog=examples("jb task list --split all"))
@selection_options
@json_option
@click.pass_obj
def list_(context: Context, selection: TaskChoice, as_json: bool) -> None:
    """List tasks and their files, without their text."""
    from judgementbench.api.tasks import task_list

    result = task_list(context.session(), **selection)
    if as_json:
        print_json(result)
    elif result.tasks:
        print_table(
            ["Task", "Split", ">Items", ">With gold", ">Raters", "Corrected", "File"],
            (
                [row.task, _split(row), row.items, row.with_gold, row.raters, "yes" if row.corrected else "", row.file]
                for row in result.tasks
            ),
        )
    else:
        say(f"There are no tasks here. Add some with `{context.command('import FOLDER')}` or `jb task new`.")


@task.command("show", epilog=examples("jb task show energy"))
@click.argument("task_id", metavar="ID")
@split_option
@json_option
@click.pass_obj
def show_(context: Context, task_id: str, split: SplitChoice, as_json: bool) -> None:
    """Print a task's prompt and items, in plain text."""
    from judgementbench.api.tasks import task_show

    show(task_show(context.session(), task_id, split=split), _print_task, as_json=as_json)


def _print_task(task: ShownTask) -> None:
    blocks = [
        (f"{task.id} ({_split(task)})", task.prompt),
        ("Corrected wording", task.corrected_prompt),
        ("Rubric", task.rubric),
    ]
    blocks += [(f"{item.id} ({item.generator})" if item.generator else item.id, item.text) for item in task.items]
    for heading, text in blocks:
        if text:
            say(heading, style="bold")
            say(f"{text}\n")


def _split(task: ListedTask | ShownTask) -> str:
    return f"{task.split}, retired" if task.retired else task.split
