"""`jb learn`."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgementbench import InputError
from judgementbench.api.wording import counted
from judgementbench.cli.ledger import print_totals, print_unfinished
from judgementbench.cli.options import (
    CELLS_MISSING,
    Context,
    Spending,
    examples,
    json_option,
    spending_options,
    with_grades_option,
)
from judgementbench.cli.printing import say, show

if TYPE_CHECKING:
    from judgementbench.api.calls import ExportedCalls
    from judgementbench.api.learning import LearningResult, LessonSummary, RevealedLesson

_STALE_ADVICE = "To keep them, give the new lesson another name. To get them back later, see `jb scaffolds`."


@click.command(epilog=examples("jb learn", "jb learn --model anthropic/NAME --comments", "jb learn --reveal"))
@click.argument("name", default="main")
@click.option("--model", metavar="NAME", help="Also have this model draft a rubric, for the `learned` scaffold.")
@click.option(
    "--examples", "size", type=click.IntRange(3, 300), metavar="N",
    help="How many graded items a judge is shown.  [default: 30]",
)  # fmt: skip
@click.option("--comments", is_flag=True, help="Show raters' comments and flaw marks too, without their names.")
@click.option("--reveal", is_flag=True, help="Print the examples and the rubric. By itself, this changes nothing.")
@click.option(
    "--export", "file", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE",
    help="Only write the calls of an offline/ model to this file.",
)  # fmt: skip
@with_grades_option
@partial(spending_options, always_retries=True)
@json_option
@click.pass_obj
def learn(
    context: Context,
    name: str,
    model: str | None,
    size: int | None,
    comments: bool,
    reveal: bool,
    file: Path | None,
    with_grades: bool,
    spending: Spending,
    as_json: bool,
) -> None:
    """Make a lesson: graded examples that judges are shown.

    They come from the dev tasks, and no task is judged with its own. The `examples` and `learned` scaffolds use the
    lesson named main, which changes only when it is made again. Their providers see those grades.
    """
    from judgementbench.api.learning import DEFAULT_EXAMPLES, learn_export, prepare_learn, reveal_lesson

    session = context.session(yes=spending.yes, stale_advice=_STALE_ADVICE)
    if file:
        if model is None or reveal or spending.dry_run:
            raise InputError("--export needs --model offline/NAME, and does not go with --reveal or --dry-run.")
        exported = learn_export(
            session, file, model, name, examples=size or DEFAULT_EXAMPLES, comments=comments, with_grades=with_grades
        )
        show(exported, _print_exported, as_json=as_json)
        return
    if not reveal or model or size or comments:
        prepared = prepare_learn(session, name, model=model, examples=size or DEFAULT_EXAMPLES, comments=comments)
        result = spending.run(prepared, as_json=as_json)
        if not (reveal and as_json and result.lesson):
            show(result, _print_result, as_json=as_json)
        if result.lesson is None:
            sys.exit(CELLS_MISSING)
    if reveal:
        show(reveal_lesson(session, name), _print_revealed, as_json=as_json)
    elif name == "main" and not as_json:
        context.suggest(f"run --model PROVIDER/NAME --scaffold {'learned' if model else 'examples'}")


def _print_exported(exported: ExportedCalls) -> None:
    if exported.calls:
        say(f"{exported.file} holds {counted(exported.calls, 'call')}. Import the results with `jb import`.")
    else:
        say(f"No call is left to ask, so {exported.file} holds none.")
    say("Then repeat this command without --export, to make the lesson.")


def _print_result(result: LearningResult) -> None:
    if result.run.models:
        print_totals(result.run)
    if result.lesson is None:
        print_unfinished(result.run.unfinished)
        say("No lesson was made, as a rubric is lacking. The replies so far are kept. Repeat the command to go on.")
    else:
        say(f"{'Sealed' if result.changed else 'Unchanged'}: {_describe(result.lesson)}")


def _print_revealed(revealed: RevealedLesson) -> None:
    say(f"The examples of {revealed.lesson.id}, as the judge of a new task is shown them:\n")
    say(revealed.examples)
    if revealed.rubric:
        say(f"\nThe rubric that {revealed.lesson.drafter} last drafted. For each fold's, add --json.\n")
        say(revealed.rubric)


def _describe(lesson: LessonSummary) -> str:
    comments = f" with {counted(lesson.comments, 'comment')}" if lesson.comments else ""
    rubrics = f", and {counted(lesson.rubrics, 'rubric')} drafted by {lesson.drafter}" if lesson.rubrics else ""
    examples = f"{counted(lesson.examples, 'example')}{comments} from {counted(len(lesson.tasks), 'dev task')}"
    return f'the lesson "{lesson.name}" ({lesson.id}). It has {examples}{rubrics}.'
