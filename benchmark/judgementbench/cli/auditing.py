"""`jb audit` and `jb diagnose`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from judgementbench.api.choices import MetricName, ProbeName
from judgementbench.api.wording import listed, number, percent, span
from judgementbench.cli.ledger import tell_shortfalls
from judgementbench.cli.options import (
    CELLS_MISSING,
    EXISTING_FILE,
    Context,
    Spending,
    TaskChoice,
    examples,
    json_option,
    metric_option,
    selection_options,
    spending_options,
)
from judgementbench.cli.printing import print_table, say, show, with_simulated

if TYPE_CHECKING:
    from judgementbench.api.auditing import Audit, Diagnoses
    from judgementbench.api.records import Diagnosis, Effect

_MOST_STAGES = 8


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
@click.option(
    "--rate", "qualities", metavar="QUALITY", multiple=True, help="A feature for a model to rate. It makes calls."
)
@click.option("--rated-by", metavar="NAME", help="The model that rates each QUALITY.")
@click.option(
    "--probe",
    "probes",
    type=click.Choice(get_args(ProbeName)),
    multiple=True,
    help="Does a generator's name sway it? Can it guess the generator? These make calls.",
)
@spending_options
@metric_option
@selection_options
@json_option
@click.pass_obj
def audit(
    context: Context,
    entries: tuple[str, ...],
    features: Path | None,
    qualities: tuple[str, ...],
    rated_by: str | None,
    probes: tuple[str, ...],
    spending: Spending,
    metric: MetricName,
    selection: TaskChoice,
    as_json: bool,
) -> None:
    """Ask what a judge rewards that people do not.

    It tests position, length, formatting, its own family's answers and any feature you add. Given two entries, it
    also says how much of their gap each feature explains. Given none, it audits the leader.
    """
    from judgementbench.api.auditing import prepare_audit

    prepared = prepare_audit(
        context.session(yes=spending.yes),
        entries,
        features=features,
        rate=qualities,
        rated_by=rated_by,
        probes=probes,
        metric=metric,
        **selection,
    )
    result = spending.run(prepared, as_json=as_json)
    tell_shortfalls(result.run)
    show(result, _print_audit, as_json=as_json)
    if not as_json:
        context.suggest("report --reveal", selection)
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
def diagnose(context: Context, entries: tuple[str, ...], selection: TaskChoice, as_json: bool) -> None:
    """Show position bias, consistency, convergence and calibration.

    It makes no call. With no ENTRY, it takes them all.
    """
    from judgementbench.api.auditing import diagnose

    result = diagnose(context.session(), entries, **selection)
    show(result, _print_diagnoses, as_json=as_json)
    if not as_json:
        step = f"audit {result.entries[0].entry}" if result.entries else "run --model PROVIDER/NAME --dry-run"
        context.suggest(step, selection)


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
