"""`jb plan`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from judgementbench.api.choices import MetricName
from judgementbench.api.wording import counted, number, percent, span
from judgementbench.cli.options import Context, examples, json_option, metric_option
from judgementbench.cli.printing import print_table, say, show

if TYPE_CHECKING:
    from judgementbench.api.planning import Plan
    from judgementbench.api.records import Forecast

_WIDEST_GAP = 2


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
def plan(
    context: Context,
    entries: tuple[str, ...],
    gap: float,
    tasks: int | None,
    items: int | None,
    raters: int | None,
    metric: MetricName,
    as_json: bool,
) -> None:
    """Say how many tasks, items and raters it takes to show a gap.

    It makes no call, and forecasts from the noise in the dev tasks' scores. Name entries, or two scaffolds, to plan
    for the gap between them. With none, it plans for a gap between two models under the same scaffold.
    """
    from judgementbench.api.planning import plan

    result = plan(context.session(), entries, gap=gap, tasks=tasks, items=items, raters=raters, metric=metric)
    show(result, _print_plan, as_json=as_json)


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
