"""`jb scaffolds`, `jb diagnose`, `jb select` and `jb simulate`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgementbench.cli.options import Context, examples, json_option, metric_option, selection_options
from judgementbench.core.phrases import counted, listed, number, percent

if TYPE_CHECKING:
    from judgementbench.audit.diagnostics import Diagnosis
    from judgementbench.store.tasks import Selection

_MOST_STAGES = 8


@click.command(epilog=examples("jb scaffolds"))
@json_option
@click.pass_obj
def scaffolds(context: Context, as_json: bool) -> None:
    """List the ways of asking, with the calls that each takes."""
    from judgementbench.cli.printing import print_json, print_table, say
    from judgementbench.core.records import Item, Task
    from judgementbench.scaffolds import Replay, ScaffoldLibrary
    from judgementbench.store.tasks import Selection, load_tasks

    library = ScaffoldLibrary(context.vault.workspace)
    size = max((len(task.items) for task in load_tasks(context.vault, Selection())), default=0) or 20
    sample = Task("sample", "", items=tuple(Item(str(index), str(index)) for index in range(size)))
    rows = []
    for name in sorted(path.stem for path in library.paths):
        replay = Replay(library.get(name), sample, 1, lambda call: ())
        kind = replay.scaffold.kind
        rows.append(
            {
                "name": name,
                "kind": kind.kind,
                "wording": kind.wording,
                "calls": len(replay.advance()) + replay.later_calls,
            }
        )
    if as_json:
        print_json({"items": size, "scaffolds": rows})
        return
    print_table(["Scaffold", "Kind", "Wording", f">Calls for {size} items"], (list(row.values()) for row in rows))
    say("\nNAME-x4 makes four passes in different orders, and NAME-x4-fixed four in one order.")
    context.suggest("run --model PROVIDER/NAME --scaffold NAME --dry-run")


@click.command(epilog=examples("jb diagnose", "jb diagnose openai/NAME@pairwise"))
@click.argument("entries", metavar="[ENTRY]...", nargs=-1)
@selection_options
@json_option
@click.pass_obj
def diagnose(context: Context, entries: tuple[str, ...], selection: Selection, as_json: bool) -> None:
    """Show position bias, consistency, convergence and calibration.

    It makes no call. With no ENTRY, it takes them all.
    """
    from judgementbench.analysis.comparison import find_entry
    from judgementbench.audit.diagnostics import diagnose
    from judgementbench.cli.printing import print_json, print_table, say

    results = context.results(selection)
    chosen = [find_entry(results, name) for name in entries] or [
        each for each in results.entries if not each.is_control
    ]
    found = diagnose(context.vault, results, chosen)
    if as_json:
        print_json({"entries": [asdict(each) | asdict(each.entry) | {"entry": str(each.entry)} for each in found]})
        return
    names = {
        each.entry: f"{each.entry}{' (simulated)' * results.cards[each.entry.model].is_simulated}" for each in found
    }
    for headers, cells in (
        ([">AUC", ">First shown wins", ">Orders agree", ">Cycles", ">If random"], _behaviour),
        ([">AUC, one order", ">Both", ">Joined", ">Calibration error", ">After scaling", ">Temperature"], _choices),
        (["Agreement with the final ranking, by round or pass"], _convergence),
        (["Weights fitted on all dev tasks"], _weights),
    ):
        if rows := [[names[each.entry], *row] for each in found if (row := cells(each))]:
            print_table(["Entry", *headers], rows)
            say()
    say(
        "AUC is against gold's order of each pair. With no position bias, the first shown wins 50%.\n"
        "Cycles are triples in which A beats B, B beats C and C beats A. A temperature above 1 is overconfidence."
        if found
        else "Nothing has been run yet."
    )
    context.suggest(f"audit {found[0].entry}" if found else "run --model PROVIDER/NAME --dry-run", selection)


def _behaviour(found: Diagnosis) -> list[object]:
    first = found.first_wins
    interval = f" ({percent(first.low)} to {percent(first.high)})" if first and first.low is not None else ""
    return [
        number(found.auc, 3),
        first and percent(first.value) + interval,
        None if found.order_agreement is None else percent(found.order_agreement),
        found.cycles,
        found.cycles_by_chance and round(found.cycles_by_chance),
    ]


def _choices(found: Diagnosis) -> list[object]:
    if found.auc_one_order is None:
        return []
    row: list[object] = [number(value, 3) for value in (found.auc_one_order, found.auc_both_orders, found.auc)]
    fit = found.calibration
    return row + ([number(fit.before, 3), number(fit.after, 3), number(fit.temperature)] if fit else [""] * 3)


def _convergence(found: Diagnosis) -> list[object]:
    stages = list(enumerate(found.convergence, 1))
    shown = sorted({*stages[:: len(stages) // _MOST_STAGES + 1], *stages[-1:]})
    return ["  ".join(f"{stage}: {number(tau)}" for stage, tau in shown)] * bool(shown)


def _weights(found: Diagnosis) -> list[object]:
    return [", ".join(f"{name} {number(weight)}" for name, weight in found.weights.items())] if found.weights else []


@click.command(epilog=examples("jb select --model openai/NAME", "jb select --also-holdout"))
@click.option("--model", "models", metavar="NAME", multiple=True, help="Only this model's entries. Repeat for more.")
@metric_option
@click.option("--also-holdout", is_flag=True, help="Score the pick on the holdout too, which counts as a look.")
@json_option
@click.pass_obj
def select(context: Context, models: tuple[str, ...], metric: str, also_holdout: bool, as_json: bool) -> None:
    """Name the preferred entry, and give its score out of sample.

    The pick is made on dev tasks alone. The best of many is flattered by having been picked, so each task is also
    scored by the entry that is best on the others.
    """
    from judgementbench.analysis.findings.finding import stated
    from judgementbench.analysis.selecting import select
    from judgementbench.cli.printing import print_json, say
    from judgementbench.store.tasks import Selection

    dev = context.results(Selection(), metric)
    holdout = context.results(Selection(split="holdout"), metric) if also_holdout else None
    picked = select(dev, models, holdout)
    if as_json:
        print_json(asdict(picked) | {"entry": str(picked.entry)})
        return
    simulated = " (simulated)" * dev.cards[picked.entry.model].is_simulated
    say(
        f"{picked.entry}{simulated} is the best of {counted(picked.candidates, 'entry', 'entries')} on "
        f"{counted(picked.tasks, 'dev task')}.\n"
    )
    say(f"In sample      {stated(picked.in_sample, 3)}")
    say(f"Out of sample  {number(picked.out_of_sample, 3)}")
    if holdout:
        say(
            f"On the holdout {stated(picked.holdout, 3)}, {counted(picked.holdout_tasks, 'task')}"
            if picked.holdout
            else "It has no scores on the holdout."
            if holdout.graded_tasks
            else "No task with gold is held out. `jb task edit` moves one there."
        )
    picks = [f"{entry} {counted(count, 'time')}" for entry, count in picked.picks.items()]
    say(f"\nLeaving out one task at a time picks {listed(picks)}.")
    say(
        "Out of sample, each task is scored by the entry that is best on the others. Brackets hold 90% intervals, "
        "and the first reaches lower to allow for the picking."
    )
    say("\nTo draw it in every view and use it in `jb rank`, put this at the top of judgementbench.toml:")
    click.echo(f'preferred = "{picked.entry}"')
    if holdout and holdout.graded_tasks and not picked.holdout and not picked.entry.is_blend:
        context.suggest(f"run --model {picked.entry.model} --scaffold {picked.entry.scaffold} --split holdout")


@click.command(
    epilog=examples(
        "jb simulate trial --tasks 30 --items 40", "jb simulate trial --judge fair --judge wordy:length=0.4,noise=1"
    )
)
@click.argument("folder", metavar="[DIR]", default="simulation", type=click.Path(file_okay=False, path_type=Path))
@click.option("--tasks", type=click.IntRange(1, 1000), default=12, metavar="N", show_default=True)
@click.option("--items", type=click.IntRange(3, 2000), default=20, metavar="N", show_default=True, help="In each task.")
@click.option("--raters", type=click.IntRange(1, 100), default=4, metavar="N", show_default=True)
@click.option("--rater-noise", type=click.FloatRange(0, 100), default=0.8, metavar="SD", show_default=True)
@click.option(
    "--judge", "judges", metavar="NAME:TRAIT=X,...", multiple=True, help="Repeat for more.  [default: the demo's four]"
)
@click.option("--seed", type=click.IntRange(0), default=1, metavar="N", show_default=True)
@json_option
def simulate(folder: Path, judges: tuple[str, ...], as_json: bool, **design: Any) -> None:
    """Make a workspace of synthetic tasks, to try a design for free.

    True quality has a standard deviation of 1. A judge's traits, which are 0 unless noted:

    \b
      noise            an error drawn afresh on every call (0.5)
      lasting, pair    errors fixed for each item, and for each pair in a forced choice
      position         a liking for what is shown first
      length           a liking for long items
      overconfidence   multiplies the gap in a forced choice (1)
      self_preference  a liking for the items that it wrote
      label            a liking for items said to be its own
      recognition      the chance that it knows who wrote an item
      harshness        lowers every score, piling them at the bottom
    """
    from judgementbench.cli.printing import print_json, print_table, say
    from judgementbench.cli.workspaces import tell_about_key
    from judgementbench.dataset.synthetic import JUDGES, SimulationDesign, create_simulation, parse_judges

    traits = parse_judges(judges) or JUDGES
    created = create_simulation(folder, SimulationDesign(**design), traits)
    if created.made_key:
        tell_about_key(created)
    if as_json:
        print_json(
            {"workspace": str(folder), **design, "judges": {name: each.model_dump() for name, each in traits.items()}}
        )
        return
    say(f"Made {counted(design['tasks'], 'simulated task')} in {folder}.\n")
    described = {
        name: ", ".join(f"{trait} {value:g}" for trait, value in each if value) for name, each in traits.items()
    }
    print_table(["Simulated judge", "Traits"], described.items())
    Context(folder).suggest(
        f"run {' '.join(f'--model {name}' for name in traits)} --scaffold plain --scaffold plain-x4"
    )
