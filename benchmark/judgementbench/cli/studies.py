"""`jb study`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgementbench.cli.options import EXISTING_FILE, Context, TaskChoice, allow_option, examples, json_option
from judgementbench.cli.printing import print_json, print_table, say, show

if TYPE_CHECKING:
    from judgementbench.api.studies import StudyRecord


_EXAMPLE = """\b
A study file, such as ensembles.toml:
  claim = "Shuffling helps more than repetition does."
  changes = "Whether the order differs between passes."
  held_fixed = "The model, the prompt and the number of passes."
  measure = "gap"                            # or "mean" or "trend"
  entries = ["openai/NAME@plain-x4"]
  versus = ["openai/NAME@plain-x4-fixed"]
  refuted_if = "below"                       # or "above"
  threshold = 0
It may also set metric, repeats, split, tasks and, for a trend, positions.
With gain_over = "plain", each entry counts by its gain over its model under plain.
"""


@click.group(epilog=examples("jb study register ensembles.toml", "jb study evaluate ensembles"))
def study() -> None:
    """Test a claim that was stated before the calls."""


@study.command(epilog=_EXAMPLE)
@click.argument("file", type=EXISTING_FILE)
@json_option
@click.pass_obj
def register(context: Context, file: Path, as_json: bool) -> None:
    """Freeze a study, with fingerprints of the tasks, gold and scaffolds."""
    from judgementbench.api.studies import study_register

    record = study_register(context.session(), file)
    show(record, _print_record, as_json=as_json)
    plan = record.study.plan
    repeats = ["--repeats", str(plan.repeats)] if plan.repeats > 1 else []
    for entry in record.to_run:
        step = ["run", "--model", entry.model, "--scaffold", entry.scaffold, *repeats]
        context.suggest(shlex.join(step), TaskChoice(tasks=plan.tasks, split=plan.split))
    context.suggest(shlex.join(["study", "evaluate", record.study.name]))


@study.command(epilog=examples("jb study evaluate ensembles"))
@click.argument("name")
@json_option
@click.pass_obj
def evaluate(context: Context, name: str, as_json: bool) -> None:
    """Say supported, refuted or undecided. Each evaluation is recorded."""
    from judgementbench.api.studies import study_evaluate

    record = study_evaluate(context.session(), name)
    show(record, _print_record, as_json=as_json)
    context.suggest(shlex.join(["study", "publish", record.study.name, "DIR"]))


@study.command("list", epilog=examples("jb study list"))
@json_option
@click.pass_obj
def list_(context: Context, as_json: bool) -> None:
    """List the registered studies, with their last verdicts."""
    from judgementbench.api.studies import study_list

    result = study_list(context.session())
    studies = [record.study for record in result.studies]
    if as_json:
        print_json(result)
    elif studies:
        rows = ([row.name, row.time.date(), len(row.evaluations), row.verdict, row.plan.claim] for row in studies)
        print_table(["Study", "Registered", ">Evaluations", "Verdict", "Claim"], rows)
    else:
        say("No study is registered.")
    context.suggest("study evaluate NAME" if studies else "study register --help")


@study.command(epilog=examples("jb study publish ensembles ../site"))
@click.argument("name")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--model", "models", metavar="NAME", multiple=True, help="Name it though it is a draft. Repeat for more.")
@allow_option
@json_option
@click.pass_obj
def publish(
    context: Context, name: str, folder: Path, models: tuple[str, ...], allow: tuple[str, ...], as_json: bool
) -> None:
    """Write a study's record, without its tasks, as Markdown and JSON."""
    from judgementbench.api.studies import study_publish

    published = study_publish(context.session(), name, folder, models=models, allow=allow)
    if as_json:
        print_json(published)
    else:
        say("\n".join(map(str, published.files)))


def _print_record(record: StudyRecord) -> None:
    say(record.description.rstrip())
