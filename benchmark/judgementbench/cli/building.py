"""`jb task new`, `add`, `edit` and `drop`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench.cli.options import (
    CELLS_MISSING,
    EXISTING_FILE,
    Context,
    Spending,
    checked,
    examples,
    spending_options,
    split_option,
    text_from,
    yes_option,
)
from judgementbench.core.errors import InputError

if TYPE_CHECKING:
    from judgementbench.core.records import Split, Task
    from judgementbench.store import Vault

_SPLITS = click.Choice(["dev", "holdout"])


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
    context: Context, /, task_id: str, prompt: str | None, prompt_file: Path | None, split: Split, **how: Any
) -> None:
    """Make a task, and have models answer it.

    \b
      jb task new energy --prompt-file energy.txt --generator openai/NAME --generator google/NAME -n 10
    """
    from judgementbench.core.records import Task

    text = text_from("--prompt", prompt, prompt_file)
    if not text:
        raise InputError("A task needs a prompt. Give --prompt-file FILE.")
    _generate(context, context.vault, Task(checked("task", task_id), text, split=split), is_new=True, **how)


@click.command(
    epilog=examples(
        "jb task add energy --generator google/NAME -n 5", "jb task add energy --file answers.txt --author Ada"
    )
)
@click.argument("task_id", metavar="ID")
@click.option(
    "--file", type=EXISTING_FILE, help="A text file of answers: parted by blank lines, or else one to a line."
)
@click.option("--author", metavar="NAME", help="The generator to record for the answers in --file.")
@split_option
@_generation_options
@click.pass_obj
def add(context: Context, /, task_id: str, file: Path | None, author: str | None, split: Split, **how: Any) -> None:
    """Add answers to a task, from models or a text file.

    For a table of answers, use `jb import`.
    """
    from judgementbench.cli.tasks import one_task
    from judgementbench.dataset.editing import with_answers
    from judgementbench.tables.answers import read_texts
    from judgementbench.tables.grid import SUFFIXES

    if file and file.suffix.lower() in SUFFIXES:
        raise InputError(f"{file} is not plain text. Use `jb import` for a table, or save the answers as .txt.")
    if bool(file) == bool(how["generators"]) or (file and how["spending"].dry_run):
        raise InputError("Give either --generator, or --file with plain text. For a table, use `jb import`.")
    vault = context.vault
    task = one_task(vault, task_id, split)
    if file is None:
        _generate(context, vault, task, is_new=False, **how)
        return
    texts = read_texts(file)
    _edit(
        vault,
        task,
        lambda old: with_answers(old, texts, author and checked("generator", author)),
        yes=how["spending"].yes,
    )


@click.command(
    epilog=examples("jb task edit energy --corrected-prompt-file clearer.txt", "jb task edit energy --move-to holdout")
)
@click.argument("task_id", metavar="ID")
@click.option("--corrected-prompt", metavar="TEXT", help='A better wording, kept beside the original. "" removes it.')
@click.option("--corrected-prompt-file", type=EXISTING_FILE, help="The same, from a text file.")
@click.option("--move-to", type=_SPLITS, help="Put the task in this split.")
@split_option
@yes_option
@click.pass_obj
def edit(
    context: Context,
    task_id: str,
    corrected_prompt: str | None,
    corrected_prompt_file: Path | None,
    move_to: Split | None,
    split: Split,
    yes: bool,
) -> None:
    """Give a task a corrected wording, or move it to another split.

    To reword an item or the original prompt, import the corrected row.
    """
    from judgementbench.cli.printing import tell
    from judgementbench.cli.tasks import one_task

    text = text_from("--corrected-prompt", corrected_prompt, corrected_prompt_file)
    changes: dict[str, Any] = {} if text is None else {"corrected_prompt": text or None}
    changes |= {"split": move_to} if move_to else {}
    if not changes:
        raise InputError("There is nothing to change. See `jb task edit --help`.")
    vault = context.vault
    task = one_task(vault, task_id, "all" if move_to else split)
    _edit(vault, task, lambda old: replace(old, **changes), yes=yes)
    if move_to == "holdout" != task.split:
        tell("Older copies, as in git's history, stay readable to those without holdout access.")


@click.command(epilog=examples("jb task drop energy ITEM"))
@click.argument("task_id", metavar="ID")
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@split_option
@yes_option
@click.pass_obj
def drop(context: Context, task_id: str, items: tuple[str, ...], split: Split, yes: bool) -> None:
    """Remove items from a task.

    Their grades are kept, and count again if the items are imported again.
    """
    from judgementbench.cli.tasks import one_task
    from judgementbench.dataset.editing import without_items

    vault = context.vault
    _edit(vault, one_task(vault, task_id, split), lambda old: without_items(old, items), yes=yes)


def _edit(vault: Vault, task: Task, change: Callable[[Task], Task], *, yes: bool) -> None:
    from judgementbench.cli.changes import announcer
    from judgementbench.dataset.editing import edit_task

    _describe(task, edit_task(vault, task.id, change, announcer(yes=yes)))


def _describe(old: Task, new: Task) -> None:
    from judgementbench.cli.changes import tell_flags
    from judgementbench.cli.printing import say

    say(f'Task "{new.id}" ({new.split}) is sealed. Items: {len(new.items)} ({len(new.items) - len(old.items):+}).')
    tell_flags([new])


def _generate(
    context: Context,
    vault: Vault,
    task: Task,
    *,
    is_new: bool,
    generators: tuple[str, ...],
    answers: int,
    spending: Spending,
) -> None:
    from judgementbench.cells.cell import State
    from judgementbench.cli import ledger, progress
    from judgementbench.cli.changes import announcer
    from judgementbench.cli.printing import say
    from judgementbench.dataset.editing import made_stale, with_answers
    from judgementbench.dataset.generating import adopt_answers, create_task, generation_job
    from judgementbench.store.tasks import Selection

    job, estimates = progress.estimated(
        vault, generation_job(vault, task, generators, answers, fresh=not is_new), spending
    )
    if spending.dry_run:
        ledger.print_estimates(estimates, as_json=False)
        return
    if not is_new and (stale := made_stale(vault, task, with_answers(task, ["Any new answer."], None))):
        announcer(yes=spending.yes)(stale)
    agreed = progress.agreed_run(vault, job, estimates, confirm=not spending.yes) if generators else None
    task = create_task(vault, task) if is_new else task
    ended = agreed() if agreed else None
    _describe(task, adopt_answers(vault, job))
    ledger.print_tallies(ended.tallies if ended else [])
    if short := [cell for cell in (ended.cells if ended else []) if cell.state != State.DONE or cell.cause]:
        for cell in short:
            say(f"{cell.entry.model} gave fewer than {answers} answers: {cell.cause}. `jb task add` asks again.")
        sys.exit(CELLS_MISSING)
    step = "gold packet --rater NAME" if generators else "task add ID --file FILE"
    context.suggest(step, Selection(split=task.split))
