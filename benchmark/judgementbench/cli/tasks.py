"""The `jb task` commands, which make, check, edit and read tasks."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench import InputError
from judgementbench.cli.options import (
    CELLS_MISSING,
    EXISTING_FILE,
    Context,
    examples,
    json_option,
    one_of,
    selection_options,
    spending_options,
    split_option,
    text_from,
    yes_option,
)
from judgementbench.cli.printing import describe_flag, print_table, say, tell_flags
from judgementbench.cli.terminal import print_totals
from judgementbench.core.records import Split

if TYPE_CHECKING:
    from judgementbench.tasks.edits import EditedTask
    from judgementbench.tasks.generation import GeneratedAnswers
    from judgementbench.tasks.listing import ItemFlags, ListedTask, ShownTask, TaskList

_task_argument = click.argument("task", metavar="ID")


def _generation_options(command: Callable[..., None]) -> Callable[..., None]:
    generators = click.option(
        "--generator", "generators", metavar="MODEL", multiple=True, help="A model to write answers. Repeat for more."
    )
    answers = click.option(
        "-n",
        "--answers",
        type=click.IntRange(1, 100),
        default=10,
        metavar="N",
        show_default=True,
        help="From each generator.",
    )
    return generators(answers(spending_options(command)))


@click.group()
def task() -> None:
    """Make, check, edit and read tasks."""


@task.command(epilog=examples("jb task new energy --prompt-file prompt.txt --generator openai/NAME -n 10"))
@_task_argument
@click.option("--prompt", metavar="TEXT", help="The prompt. Your shell's history will keep it: prefer --prompt-file.")
@click.option("--prompt-file", type=EXISTING_FILE, help="A text file that holds the prompt.")
@click.option("--split", type=one_of(Split), default="dev", show_default=True)
@_generation_options
@click.pass_obj
def new(context: Context, /, prompt: str | None, prompt_file: Path | None, **options: Any) -> None:
    """Make a task, and have models answer it.

    \b
      jb task new energy --prompt-file energy.txt --generator openai/NAME --generator google/NAME -n 10
    """
    from judgementbench.tasks.generation import prepare_task_new

    text = text_from("--prompt", prompt, prompt_file)
    if not text:
        raise InputError("A task needs a prompt. Give --prompt-file FILE.")
    _print_generated(context.run(prepare_task_new(context.session(), prompt=text, **options)), options["answers"])
    context.suggest("gold packet --rater NAME" if options["generators"] else "task add ID --file FILE", options)


@task.command(
    epilog=examples(
        "jb task add energy --generator google/NAME -n 5", "jb task add energy --file answers.txt --author Ada"
    )
)
@_task_argument
@click.option(
    "--file", type=EXISTING_FILE, help="A text file of answers: separated by blank lines, or else one to a line."
)
@click.option("--author", metavar="NAME", help="The generator to record for the answers in --file.")
@split_option
@_generation_options
@click.pass_obj
def add(
    context: Context, /, file: Path | None, author: str | None, generators: Sequence[str], answers: int, **options: Any
) -> None:
    """Add answers to a task, from models or a text file.

    For a table of answers, use `jb import`.
    """
    from judgementbench.tasks.edits import task_add
    from judgementbench.tasks.generation import prepare_task_add

    if bool(file) == bool(generators) or (file and context.dry_run):
        raise InputError("Give either --generator, or --file with plain text. For a table, use `jb import`.")
    if file:
        _print_edited(task_add(context.session(), file=file, author=author, **options))
        return
    generated = context.run(prepare_task_add(context.session(), generators=generators, answers=answers, **options))
    _print_generated(generated, answers)
    context.suggest("gold packet --rater NAME", {"split": generated.edited.split})


@task.command(
    epilog=examples("jb task edit energy --corrected-prompt-file clearer.txt", "jb task edit energy --move-to holdout")
)
@_task_argument
@click.option("--corrected-prompt", metavar="TEXT", help='A better wording, kept beside the original. "" removes it.')
@click.option("--corrected-prompt-file", type=EXISTING_FILE, help="The same, from a text file.")
@click.option("--rubric", metavar="TEXT", help='What its raters grade, in place of the usual rubric. "" removes it.')
@click.option("--rubric-file", type=EXISTING_FILE, help="The same, from a text file.")
@click.option("--move-to", type=one_of(Split), help="Put the task in this split.")
@split_option
@yes_option
@click.pass_obj
def edit(context: Context, /, corrected_prompt_file: Path | None, rubric_file: Path | None, **options: Any) -> None:
    """Give a task a corrected wording or a rubric, or move it to another split.

    To reword an item or the original prompt, import the corrected row.
    """
    from judgementbench.tasks.edits import task_edit

    options["rubric"] = text_from("--rubric", options["rubric"], rubric_file)
    if rubric_file and not options["rubric"]:
        raise InputError(f'{rubric_file} is empty. To remove the rubric, give --rubric "".')
    options["corrected_prompt"] = text_from("--corrected-prompt", options["corrected_prompt"], corrected_prompt_file)
    _print_edited(task_edit(context.session(), **options))


@task.command(epilog=examples("jb task drop energy ITEM"))
@_task_argument
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@split_option
@yes_option
@click.pass_obj
def drop(context: Context, /, **options: Any) -> None:
    """Remove items from a task.

    Their grades are kept, and count again if the items are imported again.
    """
    from judgementbench.tasks.edits import task_drop

    _print_edited(task_drop(context.session(), **options))


def _print_edited(edited: EditedTask) -> None:
    say(f'Task "{edited.task}" ({edited.split}) is sealed. Items: {edited.items} ({edited.items_added:+}).')
    tell_flags(edited.flags)


def _print_generated(generated: GeneratedAnswers, asked_for: int) -> None:
    _print_edited(generated.edited)
    print_totals(generated.run)
    for cell in generated.short:
        say(f"{cell.entry.model} gave fewer than {asked_for} answers: {cell.cause}. `jb task add` asks again.")
    if generated.short:
        sys.exit(CELLS_MISSING)


@task.command(epilog=examples("jb task retire energy", "jb task retire energy --undo"))
@_task_argument
@click.option("--undo", is_flag=True, help="Put the task back, with its grades and replies.")
@split_option
@click.pass_obj
def retire(context: Context, /, **options: Any) -> None:
    """Take a task out of runs and scores.

    Nothing is deleted, and the releases that hold it keep it.
    """
    from judgementbench.tasks.edits import task_retire

    result = task_retire(context.session(), **options)
    if result.retired:
        say(f'Task "{result.task}" is retired. Earlier releases keep it, and --undo puts it back.')
    else:
        say(f'Task "{result.task}" counts again.')


@task.command(epilog=examples("jb task check --task energy"))
@selection_options
@json_option
@click.pass_obj
def check(context: Context, /, **options: Any) -> None:
    """Flag items that look damaged.

    Those are the ones that are blank, repeated, cut off or glued together, or that name their generator.
    """
    from judgementbench.tasks.listing import task_check

    context.show(task_check(context.session(), **options), _print_flags)


def _print_flags(checked: ItemFlags) -> None:
    print_table(["Task", "Item", "Looks"], ([flag.task, flag.item, describe_flag(flag)] for flag in checked.flags))
    advice = " Read them with `jb task show ID`, and remove any with `jb task drop`." if checked.flags else ""
    say(f"Flags: {len(checked.flags):,}, among {checked.items:,} items.{advice}")


@task.command("list", epilog=examples("jb task list --split all"))
@selection_options
@json_option
@click.pass_obj
def list_(context: Context, /, **options: Any) -> None:
    """List tasks and their files, without their text."""
    from judgementbench.tasks.listing import task_list

    context.show(task_list(context.session(), **options), partial(_print_tasks, context))


def _print_tasks(context: Context, result: TaskList) -> None:
    if not result.tasks:
        say(f"There are no tasks here. Add some with `{context.command('import FOLDER')}` or `jb task new`.")
        return
    rows = (
        [row.task, _split(row), row.items, row.with_gold, row.raters, "yes" if row.corrected else "", row.file]
        for row in result.tasks
    )
    print_table(["Task", "Split", ">Items", ">With gold", ">Raters", "Corrected", "File"], rows)


@task.command(epilog=examples("jb task show energy"))
@_task_argument
@split_option
@json_option
@click.pass_obj
def show(context: Context, /, **options: Any) -> None:
    """Print a task's prompt and items, in plain text."""
    from judgementbench.tasks.listing import task_show

    context.show(task_show(context.session(), **options), _print_task)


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
