"""The commands that list and teach scaffolds: `jb scaffolds` and `jb learn`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench import InputError
from judgementbench.cli.options import (
    CELLS_MISSING,
    FILE,
    Context,
    examples,
    json_option,
    spending_options,
    with_grades_option,
)
from judgementbench.cli.printing import print_table, say
from judgementbench.cli.terminal import print_totals, print_unfinished
from judgementbench.core.phrases import counted

if TYPE_CHECKING:
    from judgementbench.lessons.lesson import LearningResult, LessonSummary, RevealedLesson
    from judgementbench.running.call_export import ExportedCalls
    from judgementbench.scaffolds.versions import RestoredScaffold, Scaffolds

_STALE_ADVICE = "To keep them, give the new lesson another name. To get them back later, see `jb scaffolds`."


@click.command(epilog=examples("jb scaffolds", "jb scaffolds --restore engineered~1"))
@click.option("--restore", metavar="NAME~N", help="Put this earlier version back in its file.")
@json_option
@click.pass_obj
def scaffolds(context: Context, restore: str | None) -> None:
    """List the ways of asking, with their calls and earlier versions."""
    from judgementbench.scaffolds.versions import scaffolds, scaffolds_restore

    if restore is None:
        context.show(scaffolds(context.session()), _print_scaffolds)
        context.suggest("run --model PROVIDER/NAME --scaffold NAME --dry-run")
    else:
        context.show(scaffolds_restore(context.session(), restore), _print_restored)
        context.suggest("status")


def _print_scaffolds(result: Scaffolds) -> None:
    rows = ([row.name, row.kind, row.wording, row.calls] for row in result.scaffolds)
    print_table(["Scaffold", "Kind", "Wording", f">Calls for {result.items} items"], rows)
    say("\nNAME-x4 makes four passes in different orders, and NAME-x4-fixed four in one order.")
    if result.versions:
        say()
        print_table(
            ["Earlier version", "Kept (UTC)", "By", ">Tasks run", "Differs in its"],
            ([row.name, row.time, row.by, row.tasks, ", ".join(row.differs_in)] for row in result.versions),
        )


def _print_restored(restored: RestoredScaffold) -> None:
    if restored.changed:
        say(f"{restored.file} has that version's text again. What it replaced is kept: see `jb scaffolds`.")
    else:
        say(f"{restored.file} has that version's text already.")
    for version in restored.stages:
        say(f"One of its stages has changed since. For its replies to count: jb scaffolds --restore {version}")
    if restored.lesson:
        say(f'Its lesson has changed since. For its replies to count, set lesson = "{restored.lesson}" in that file.')
    if restored.rubric is not None:
        say(f"The rubric in judgementbench.toml has changed since. Its replies were to this one:\n\n{restored.rubric}")


@click.command(epilog=examples("jb learn", "jb learn --model anthropic/NAME --comments", "jb learn --reveal"))
@click.argument("name", default="main")
@click.option("--model", metavar="NAME", help="Also have this model draft a rubric, for the `learned` scaffold.")
@click.option(
    "--examples",
    type=click.IntRange(3, 300),
    metavar="N",
    help="How many graded items a judge is shown.  [default: 30]",
)
@click.option("--comments", is_flag=True, help="Show raters' comments and flaw marks too, without their names.")
@click.option("--reveal", is_flag=True, help="Print the examples and the rubric. By itself, this changes nothing.")
@click.option(
    "--export", "file", type=FILE, metavar="FILE", help="Only write the calls of an offline/ model to this file."
)
@with_grades_option
@spending_options
@json_option
@click.pass_obj
def learn(context: Context, /, reveal: bool, file: Path | None, with_grades: bool, **options: Any) -> None:
    """Make a lesson: graded examples that judges are shown.

    They come from the dev tasks, and no task is judged with its own. The `examples` and `learned` scaffolds use the
    lesson named main, which changes only when it is made again. Their providers see those grades.
    """
    from judgementbench.lessons.lesson import DEFAULT_EXAMPLES, learn_export, prepare_learn, reveal_lesson

    session = context.session(stale_advice=_STALE_ADVICE)
    name, model = options["name"], options["model"]
    only_reveals = reveal and not (model or options["examples"] or options["comments"])
    options["examples"] = options["examples"] or DEFAULT_EXAMPLES
    if file:
        if model is None or reveal or context.dry_run:
            raise InputError("--export needs --model offline/NAME, and does not go with --reveal or --dry-run.")
        context.show(learn_export(session, file, with_grades=with_grades, **options), _print_exported)
        return
    if not only_reveals:
        result = context.run(prepare_learn(session, **options))
        if not (reveal and context.as_json and result.lesson):
            context.show(result, _print_result)
        if result.lesson is None:
            sys.exit(CELLS_MISSING)
    if reveal:
        context.show(reveal_lesson(session, name), _print_revealed)
    elif name == "main":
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
