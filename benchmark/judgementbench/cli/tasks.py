"""`jb task new`, `add`, `edit`, `drop` and `retire`.

`jb task`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from judgementbench import InputError
from judgementbench.cli.options import (
    CELLS_MISSING,
    EXISTING_FILE,
    Context,
    Spending,
    TaskChoice,
    examples,
    json_option,
    selection_options,
    spending_options,
    split_option,
    text_from,
    yes_option,
)
from judgementbench.cli.printing import describe_flag, print_json, print_table, say, show, tell_flags
from judgementbench.cli.terminal import print_totals
from judgementbench.core.records import Split, SplitChoice

if TYPE_CHECKING:
    from judgementbench.tasks.edits import EditedTask
    from judgementbench.tasks.generation import GeneratedAnswers
    from judgementbench.tasks.listing import ItemFlags, ListedTask, ShownTask

_SPLITS = click.Choice(get_args(Split))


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
    return generators(answers(spending_options(command, always_retries=True)))


@click.command(epilog=examples("jb task new energy --prompt-file prompt.txt --generator openai/NAME -n 10"))
@click.argument("task_id", metavar="ID")
@click.option("--prompt", metavar="TEXT", help="The prompt. Your shell's history will keep it: prefer --prompt-file.")
@click.option("--prompt-file", type=EXISTING_FILE, help="A text file that holds the prompt.")
@click.option("--split", type=_SPLITS, default="dev", show_default=True)
@_generation_options
@click.pass_obj
def new(
    context: Context,
    task_id: str,
    prompt: str | None,
    prompt_file: Path | None,
    split: Split,
    generators: tuple[str, ...],
    answers: int,
    spending: Spending,
) -> None:
    """Make a task, and have models answer it.

    \b
      jb task new energy --prompt-file energy.txt --generator openai/NAME --generator google/NAME -n 10
    """
    from judgementbench.tasks.generation import prepare_task_new

    text = text_from("--prompt", prompt, prompt_file)
    if not text:
        raise InputError("A task needs a prompt. Give --prompt-file FILE.")
    session = context.session(yes=spending.yes)
    prepared = prepare_task_new(session, task_id, text, generators=generators, answers=answers, split=split)
    _print_generated(spending.run(prepared), answers)
    step = "gold packet --rater NAME" if generators else "task add ID --file FILE"
    context.suggest(step, TaskChoice(tasks=None, split=split))


@click.command(
    epilog=examples(
        "jb task add energy --generator google/NAME -n 5", "jb task add energy --file answers.txt --author Ada"
    )
)
@click.argument("task_id", metavar="ID")
@click.option(
    "--file", type=EXISTING_FILE, help="A text file of answers: separated by blank lines, or else one to a line."
)
@click.option("--author", metavar="NAME", help="The generator to record for the answers in --file.")
@split_option
@_generation_options
@click.pass_obj
def add(
    context: Context,
    task_id: str,
    file: Path | None,
    author: str | None,
    split: SplitChoice,
    generators: tuple[str, ...],
    answers: int,
    spending: Spending,
) -> None:
    """Add answers to a task, from models or a text file.

    For a table of answers, use `jb import`.
    """
    from judgementbench.tasks.edits import task_add
    from judgementbench.tasks.generation import prepare_task_add

    if bool(file) == bool(generators) or (file and spending.dry_run):
        raise InputError("Give either --generator, or --file with plain text. For a table, use `jb import`.")
    session = context.session(yes=spending.yes)
    if file:
        _print_edited(task_add(session, task_id, file, author=author, split=split))
        return
    generated = spending.run(prepare_task_add(session, task_id, generators, answers=answers, split=split))
    _print_generated(generated, answers)
    context.suggest("gold packet --rater NAME", TaskChoice(tasks=None, split=generated.edited.split))


@click.command(
    epilog=examples("jb task edit energy --corrected-prompt-file clearer.txt", "jb task edit energy --move-to holdout")
)
@click.argument("task_id", metavar="ID")
@click.option("--corrected-prompt", metavar="TEXT", help='A better wording, kept beside the original. "" removes it.')
@click.option("--corrected-prompt-file", type=EXISTING_FILE, help="The same, from a text file.")
@click.option("--rubric", metavar="TEXT", help='What its raters grade, in place of the usual rubric. "" removes it.')
@click.option("--rubric-file", type=EXISTING_FILE, help="The same, from a text file.")
@click.option("--move-to", type=_SPLITS, help="Put the task in this split.")
@split_option
@yes_option
@click.pass_obj
def edit(
    context: Context,
    task_id: str,
    corrected_prompt: str | None,
    corrected_prompt_file: Path | None,
    rubric: str | None,
    rubric_file: Path | None,
    move_to: Split | None,
    split: SplitChoice,
    yes: bool,
) -> None:
    """Give a task a corrected wording or a rubric, or move it to another split.

    To reword an item or the original prompt, import the corrected row.
    """
    from judgementbench.tasks.edits import task_edit

    rubric = text_from("--rubric", rubric, rubric_file)
    if rubric_file and not rubric:
        raise InputError(f'{rubric_file} is empty. To remove the rubric, give --rubric "".')
    edited = task_edit(
        context.session(yes=yes),
        task_id,
        corrected_prompt=text_from("--corrected-prompt", corrected_prompt, corrected_prompt_file),
        rubric=rubric,
        move_to=move_to,
        split=split,
    )
    _print_edited(edited)


@click.command(epilog=examples("jb task drop energy ITEM"))
@click.argument("task_id", metavar="ID")
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@split_option
@yes_option
@click.pass_obj
def drop(context: Context, task_id: str, items: tuple[str, ...], split: SplitChoice, yes: bool) -> None:
    """Remove items from a task.

    Their grades are kept, and count again if the items are imported again.
    """
    from judgementbench.tasks.edits import task_drop

    _print_edited(task_drop(context.session(yes=yes), task_id, items, split=split))


@click.command(epilog=examples("jb task retire energy", "jb task retire energy --undo"))
@click.argument("task_id", metavar="ID")
@click.option("--undo", is_flag=True, help="Put the task back, with its grades and replies.")
@split_option
@click.pass_obj
def retire(context: Context, task_id: str, undo: bool, split: SplitChoice) -> None:
    """Take a task out of runs and scores.

    Nothing is deleted, and the releases that hold it keep it.
    """
    from judgementbench.tasks.edits import task_retire

    result = task_retire(context.session(), task_id, undo=undo, split=split)
    if result.retired:
        say(f'Task "{result.task}" is retired. Earlier releases keep it, and --undo puts it back.')
    else:
        say(f'Task "{result.task}" counts again.')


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


@click.group(commands=[new, add, edit, drop, retire])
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
    from judgementbench.tasks.listing import task_check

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
    from judgementbench.tasks.listing import task_list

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
    from judgementbench.tasks.listing import task_show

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
