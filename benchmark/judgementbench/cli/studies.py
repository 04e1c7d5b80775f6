"""`jb study`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgementbench.cli.options import EXISTING_FILE, Context, allow_option, examples, json_option

if TYPE_CHECKING:
    from judgementbench.studies.registry import Study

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
    from judgementbench.scaffolds import ScaffoldLibrary
    from judgementbench.store.tasks import Selection
    from judgementbench.studies.registry import entries_to_run, register

    registered = register(context.vault, file)
    _show(registered, as_json=as_json)
    plan, library = registered.plan, ScaffoldLibrary(context.vault.workspace)
    repeats = ["--repeats", str(plan.repeats)] * (plan.repeats > 1)
    # The others' scores are imported.
    for entry in (each for each in entries_to_run(context.vault, plan) if each.scaffold in library):
        step = ["run", "--model", entry.model, "--scaffold", entry.scaffold, *repeats]
        context.suggest(shlex.join(step), Selection(plan.tasks, plan.split))
    context.suggest(shlex.join(["study", "evaluate", registered.name]))


@study.command(epilog=examples("jb study evaluate ensembles"))
@click.argument("name")
@json_option
@click.pass_obj
def evaluate(context: Context, name: str, as_json: bool) -> None:
    """Say supported, refuted or undecided. Each evaluation is recorded."""
    from judgementbench.studies.evaluation import evaluate

    _show(evaluate(context.vault, name.removesuffix(".toml")), as_json=as_json)
    context.suggest(shlex.join(["study", "publish", name.removesuffix(".toml"), "DIR"]))


@study.command("list", epilog=examples("jb study list"))
@json_option
@click.pass_obj
def list_(context: Context, as_json: bool) -> None:
    """List the registered studies, with their last verdicts."""
    from judgementbench.cli.printing import print_json, print_table, say
    from judgementbench.publish.study import study_json
    from judgementbench.studies.registry import load_studies

    studies = load_studies(context.vault)
    if as_json:
        print_json({"studies": list(map(study_json, studies))})
    elif studies:
        rows = (
            [found.name, found.time.date(), len(found.evaluations), found.verdict, found.plan.claim]
            for found in studies
        )
        print_table(["Study", "Registered", ">Evaluations", "Verdict", "Claim"], rows)
    else:
        say("No study is registered.")
    context.suggest("study evaluate NAME" if studies else "study register --help")


@study.command(epilog=examples("jb study publish ensembles ../site"))
@click.argument("name")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@allow_option
@json_option
@click.pass_obj
def publish(context: Context, name: str, folder: Path, allow: tuple[str, ...], as_json: bool) -> None:
    """Write a study's record, without its tasks, as Markdown and JSON."""
    from judgementbench.cli.printing import print_json, say
    from judgementbench.publish.study import publish_study
    from judgementbench.studies.registry import load_study

    registered = load_study(context.vault, name.removesuffix(".toml"))
    files = list(map(str, publish_study(context.vault, registered, folder, allow)))
    if as_json:
        print_json({"files": files})
    else:
        say("\n".join(files))


def _show(study: Study, *, as_json: bool) -> None:
    from judgementbench.cli.printing import print_json, say
    from judgementbench.publish.study import study_json
    from judgementbench.report.study import describe_study

    if as_json:
        print_json(study_json(study))
    else:
        say(describe_study(study).rstrip())
