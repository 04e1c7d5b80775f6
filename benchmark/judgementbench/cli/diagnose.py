"""`jb diagnose`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from judgementbench.api.wording import number, percent
from judgementbench.cli.options import Context, TaskChoice, examples, json_option, selection_options
from judgementbench.cli.printing import print_table, say, show, with_simulated

if TYPE_CHECKING:
    from judgementbench.api.auditing import Diagnoses
    from judgementbench.api.records import Diagnosis


_MOST_STAGES = 8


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
