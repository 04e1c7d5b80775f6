"""The commands that examine judges and test claims: `jb audit`, `diagnose`, `plan`, `study` and `simulate`."""

from __future__ import annotations

import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench.cli.options import (
    CELLS_MISSING,
    EXISTING_FILE,
    FOLDER,
    Context,
    allow_option,
    examples,
    json_option,
    metric_option,
    names_option,
    one_of,
    retry_option,
    selection_options,
    spending_options,
)
from judgementbench.cli.printing import print_table, say, with_simulated
from judgementbench.cli.terminal import TerminalHooks, tell_shortfalls
from judgementbench.core.phrases import counted, listed, number, percent, span
from judgementbench.core.records import ProbeName

if TYPE_CHECKING:
    from judgementbench.research.audit import Audit
    from judgementbench.research.biases import Effect
    from judgementbench.research.diagnostics import Diagnoses, Diagnosis
    from judgementbench.research.plan import Plan
    from judgementbench.research.study_records import Studies, StudyRecord
    from judgementbench.scoring.forecast import Forecast
    from judgementbench.workspace.simulation import SimulatedWorkspace

_MOST_STAGES = 8
_WIDEST_GAP = 2

_STUDY_EXAMPLE = """\b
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


@click.command(
    epilog=examples(
        "jb audit openai/NAME@plain --features features.csv",
        "jb audit openai/NAME@plain google/NAME@plain",
        "jb audit openai/NAME@plain --probe labels --probe guess --dry-run",
        'jb audit openai/NAME@plain --rate "how confident it sounds" --rated-by google/NAME',
    )
)
@click.argument("entries", metavar="[A [B]]", nargs=-1)
@click.option("--features", type=EXISTING_FILE, help="A table of task, item and a column for each feature.")
@click.option("--rate", metavar="QUALITY", multiple=True, help="A feature for a model to rate. It makes calls.")
@click.option("--rated-by", metavar="NAME", help="The model that rates each QUALITY.")
@click.option(
    "--probe",
    "probes",
    type=one_of(ProbeName),
    multiple=True,
    help="Does a generator's name sway it? Can it guess the generator? These make calls.",
)
@retry_option
@spending_options
@metric_option
@selection_options
@json_option
@click.pass_obj
def audit(context: Context, /, **options: Any) -> None:
    """Ask what a judge rewards that people do not.

    It tests position, length, formatting, its own family's answers and any feature you add. Given two entries, it
    also says how much of their gap each feature explains. Given none, it audits the leader.
    """
    from judgementbench.research.audit import prepare_audit

    result = context.run(prepare_audit(context.session(), **options))
    tell_shortfalls(result.run)
    context.show(result, _print_audit)
    context.suggest("report --reveal", options)
    if result.run.unfinished:
        sys.exit(CELLS_MISSING)


def _print_audit(result: Audit) -> None:
    for subject in dict.fromkeys(effect.subject for effect in result.effects):
        is_gap = subject not in result.simulated
        is_simulated = any(result.simulated.values()) if is_gap else result.simulated[subject]
        say(with_simulated(subject, is_simulated), style="bold")
        if is_gap and result.gap is None:
            say("They have no scored task in common.")
        elif is_gap:
            say(f"The gap in score is {number(result.gap)}. Each effect is the part of it that comes from that bias.")
        _print_effects([effect for effect in result.effects if effect.subject == subject])
    say(
        "A positive effect is a bias that the grades do not account for: for position, a bias towards what comes "
        "early. An sd is a standard deviation. Verdicts are corrected for the number of probes, and the 90% "
        'intervals are not. So "none found" may stand beside an interval that excludes 0, and does not rule out an '
        "effect smaller than the detectable one."
    )


def _print_effects(effects: list[Effect]) -> None:
    def numbers(effect: Effect) -> list[str]:
        estimate = effect.estimate
        if estimate is None:
            return [""] * 4
        return [number(estimate.value), span(estimate.low, estimate.high), number(effect.detectable), effect.unit]

    print_table(
        ["Probe", "Verdict", ">Effect", ">Interval", ">Detectable", "Unit"],
        ([effect.name, effect.verdict, *numbers(effect)] for effect in effects),
    )
    for reason in dict.fromkeys(effect.reason for effect in effects if effect.reason):
        names = [effect.name for effect in effects if effect.reason == reason]
        say(f"Cannot tell for {listed(names, len(names))}: {reason}.")
    say()


@click.command(epilog=examples("jb diagnose", "jb diagnose openai/NAME@pairwise"))
@click.argument("entries", metavar="[ENTRY]...", nargs=-1)
@selection_options
@json_option
@click.pass_obj
def diagnose(context: Context, /, **options: Any) -> None:
    """Show position bias, consistency, convergence and calibration.

    It makes no call. With no ENTRY, it takes them all.
    """
    from judgementbench.research.diagnostics import diagnose

    result = diagnose(context.session(), **options)
    context.show(result, _print_diagnoses)
    step = f"audit {result.entries[0].entry}" if result.entries else "run --model PROVIDER/NAME --dry-run"
    context.suggest(step, options)


def _print_diagnoses(result: Diagnoses) -> None:
    for headers, cells_of in (
        ([">AUC", ">First shown wins", ">Orders agree", ">Cycles", ">If random"], _behaviour),
        ([">AUC, one order", ">Both", ">Joined", ">Calibration error", ">After scaling", ">Temperature"], _choices),
        (["Agreement with the final ranking, by round or pass"], _convergence),
        (["Weights fitted on all dev tasks"], _weights),
    ):
        if rows := [
            [with_simulated(row.entry, row.is_simulated), *cells] for row in result.entries if (cells := cells_of(row))
        ]:
            print_table(["Entry", *headers], rows)
            say()
    say(
        "AUC is against gold's order of each pair. With no position bias, the first shown wins 50%.\n"
        "Cycles are triples in which A beats B, B beats C and C beats A. A temperature above 1 is overconfidence."
        if result.entries
        else "Nothing has been run yet."
    )


def _behaviour(row: Diagnosis) -> list[object]:
    first = row.first_wins
    interval = f" ({percent(first.low)} to {percent(first.high)})" if first and first.low is not None else ""
    return [
        number(row.auc, 3),
        None if first is None else percent(first.value) + interval,
        None if row.order_agreement is None else percent(row.order_agreement),
        row.cycles,
        None if row.cycles_by_chance is None else round(row.cycles_by_chance),
    ]


def _choices(row: Diagnosis) -> list[object]:
    if row.auc_one_order is None:
        return []
    aucs = [number(auc, 3) for auc in (row.auc_one_order, row.auc_both_orders, row.auc)]
    if fit := row.calibration:
        return [*aucs, number(fit.before, 3), number(fit.after, 3), number(fit.temperature)]
    return [*aucs, "", "", ""]


def _convergence(row: Diagnosis) -> list[object]:
    stages = list(enumerate(row.convergence, 1))
    shown = sorted({*stages[:: len(stages) // _MOST_STAGES + 1], *stages[-1:]})
    return ["  ".join(f"{stage}: {number(tau)}" for stage, tau in shown)] if shown else []


def _weights(row: Diagnosis) -> list[object]:
    return [", ".join(f"{name} {number(weight)}" for name, weight in row.weights.items())] if row.weights else []


@click.command(
    epilog=examples("jb plan --gap 0.05", "jb plan --tasks 30 --items 40 --raters 3", "jb plan engineered plain")
)
@click.argument("entries", metavar="[ENTRY]...", nargs=-1)
@click.option("--gap", type=float, default=0.05, show_default=True, help="The smallest gap in score that matters.")
@click.option("--tasks", type=int, metavar="N", help="Plan for this many tasks in all.  [default: as now]")
@click.option("--items", type=int, metavar="N", help="Plan for this many items in each task.  [default: as now]")
@click.option("--raters", type=int, metavar="N", help="Plan for this many raters of each task.  [default: as now]")
@metric_option
@json_option
@click.pass_obj
def plan(context: Context, /, **options: Any) -> None:
    """Say how many tasks, items and raters it takes to show a gap.

    It makes no call, and forecasts from the noise in the dev tasks' scores. Name entries, or two scaffolds, to plan
    for the gap between them. With none, it plans for a gap between two models under the same scaffold.
    """
    from judgementbench.research.plan import plan

    context.show(plan(context.session(), **options), _print_plan)


def _print_plan(plan: Plan) -> None:
    chosen, share = plan.chosen, plan.share_from_items
    about = "about " if chosen.tasks_needed else ""
    size = counted(chosen.items, "item") + (f" and {counted(chosen.raters, 'rater')}" if chosen.raters else "")
    say(
        f"To show a true gap of {plan.gap:g} takes {about}{_count(chosen.tasks_needed)} tasks in all "
        f"({_count(chosen.tasks_needed_low)} to {_count(chosen.tasks_needed_high)}), each with {size}.\n"
    )
    rows = [_row("Now", plan.now), *([_row("Chosen", chosen)] if chosen != plan.now else [])]
    rows += [_row(f"Twice the {what}", forecast) for what, forecast in plan.doubled.items()]
    print_table(["Design", ">Tasks", ">Items", ">Raters", ">Smallest gap shown", ">Range", ">Tasks needed"], rows)
    say("\n".join(["", plan.basis, *plan.remarks]))
    if share:
        say(
            f"About {percent(share.value)} of the noise ({percent(share.low)} to {percent(share.high)}) comes from "
            "which items a task happens to have. More items cut only that part."
        )
    say("A gap is shown if `jb compare` would find it 80% of the time. Ranges are 90%.")


def _row(name: str, forecast: Forecast) -> list[object]:
    is_possible = forecast.detectable_gap <= _WIDEST_GAP
    return [
        name,
        forecast.tasks,
        forecast.items,
        forecast.raters,
        number(forecast.detectable_gap, 3) if is_possible else "none",
        span(forecast.detectable_low, min(forecast.detectable_high, _WIDEST_GAP), 3) if is_possible else "",
        _count(forecast.tasks_needed),
    ]


def _count(tasks: int | None) -> str:
    return "over 100,000" if tasks is None else f"{tasks:,}"


@click.group(epilog=examples("jb study register ensembles.toml", "jb study evaluate ensembles"))
def study() -> None:
    """Test a claim that was stated before the calls."""


@study.command(epilog=_STUDY_EXAMPLE)
@click.argument("file", type=EXISTING_FILE)
@json_option
@click.pass_obj
def register(context: Context, file: Path) -> None:
    """Freeze a study, with fingerprints of the tasks, gold and scaffolds."""
    from judgementbench.research.study_records import study_register

    record = study_register(context.session(), file)
    context.show(record, _print_record)
    plan = record.study.plan
    repeats = ["--repeats", str(plan.repeats)] if plan.repeats > 1 else []
    for entry in record.to_run:
        step = ["run", "--model", entry.model, "--scaffold", entry.scaffold, *repeats]
        context.suggest(shlex.join(step), {"tasks": plan.tasks, "split": plan.split})
    context.suggest(shlex.join(["study", "evaluate", record.study.name]))


@study.command(epilog=examples("jb study evaluate ensembles"))
@click.argument("name")
@json_option
@click.pass_obj
def evaluate(context: Context, name: str) -> None:
    """Say supported, refuted or undecided. Each evaluation is recorded."""
    from judgementbench.research.study_records import study_evaluate

    record = study_evaluate(context.session(), name)
    context.show(record, _print_record)
    context.suggest(shlex.join(["study", "publish", record.study.name, "DIR"]))


@study.command("list", epilog=examples("jb study list"))
@json_option
@click.pass_obj
def list_(context: Context) -> None:
    """List the registered studies, with their last verdicts."""
    from judgementbench.research.study_records import study_list

    result = study_list(context.session())
    context.show(result, _print_studies)
    context.suggest("study evaluate NAME" if result.studies else "study register --help")


def _print_studies(result: Studies) -> None:
    if studies := [record.study for record in result.studies]:
        rows = ([row.name, row.time.date(), len(row.evaluations), row.verdict, row.plan.claim] for row in studies)
        print_table(["Study", "Registered", ">Evaluations", "Verdict", "Claim"], rows)
    else:
        say("No study is registered.")


@study.command(epilog=examples("jb study publish ensembles ../site"))
@click.argument("name")
@click.argument("folder", metavar="DIR", type=FOLDER)
@names_option("--model", "models", help="Name it though it is a draft. Repeat for more.")
@allow_option
@json_option
@click.pass_obj
def publish(context: Context, /, **options: Any) -> None:
    """Write a study's record, without its tasks, as Markdown and JSON."""
    from judgementbench.research.study_records import study_publish

    context.show(study_publish(context.session(), **options), lambda result: say("\n".join(map(str, result.files))))


def _print_record(record: StudyRecord) -> None:
    say(record.description.rstrip())


@click.command(
    epilog=examples(
        "jb simulate trial --tasks 30 --items 40", "jb simulate trial --judge fair --judge wordy:length=0.4,noise=1"
    )
)
@click.argument("folder", metavar="[DIR]", default="simulation", type=FOLDER)
@click.option("--tasks", type=click.IntRange(1, 1000), default=12, metavar="N", show_default=True)
@click.option("--items", type=click.IntRange(3, 2000), default=20, metavar="N", show_default=True, help="In each task.")
@click.option("--raters", type=click.IntRange(1, 100), default=4, metavar="N", show_default=True)
@click.option("--rater-noise", type=click.FloatRange(0, 100), default=0.8, metavar="SD", show_default=True)
@click.option(
    "--judge",
    "judges",
    metavar="NAME:TRAIT=X,...",
    multiple=True,
    help="Repeat for more.  [default: four, called careful, noisy, hasty and stubborn]",
)
@click.option("--seed", type=click.IntRange(0), default=1, metavar="N", show_default=True)
@json_option
@click.pass_obj
def simulate(context: Context, /, folder: Path, **options: Any) -> None:
    """Make a workspace of synthetic tasks, to try a design for free.

    True quality has a standard deviation of 1. A judge's traits, which are 0 unless noted:

    \b
      noise            an error drawn afresh on every call (0.5)
      lasting, pair    errors fixed for each item, and for each pair in a forced choice
      position         a bias towards what is shown first
      length           a bias towards long items
      overconfidence   multiplies the gap in a forced choice (1)
      self_preference  a bias towards the items that it wrote
      label            a bias towards items said to be its own
      recognition      the chance that it knows who wrote an item
      harshness        lowers every score, piling them at the bottom
    """
    from judgementbench.workspace.simulation import simulate

    result = simulate(folder, hooks=TerminalHooks(), **options)
    context.show(result, partial(_print_simulation, folder))
    models = " ".join(f"--model {name}" for name in result.judges)
    replace(context, folder=folder).suggest(f"run {models} --scaffold plain --scaffold plain-x4")


def _print_simulation(folder: Path, result: SimulatedWorkspace) -> None:
    say(f"Made {counted(result.design.tasks, 'simulated task')} in {folder}.\n")
    rows = (
        [name, ", ".join(f"{trait} {value:g}" for trait, value in traits.items() if value)]
        for name, traits in result.judges.items()
    )
    print_table(["Simulated judge", "Traits"], rows)
