"""`jb audit`."""

from __future__ import annotations

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgementbench.cli.options import (
    CELLS_MISSING,
    EXISTING_FILE,
    Context,
    Spending,
    examples,
    json_option,
    metric_option,
    selection_options,
    spending_options,
)
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import listed, number, span

if TYPE_CHECKING:
    from judgementbench.analysis.results import Results
    from judgementbench.audit.effects import Effect
    from judgementbench.core.records import Entry
    from judgementbench.store.tasks import Selection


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
    type=click.Choice(["labels", "guess"]),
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
    metric: str,
    selection: Selection,
    as_json: bool,
) -> None:
    """Ask what a judge rewards that people do not.

    It tests position, length, formatting, its own family's answers and any feature you add. Given two entries, it
    also says how much of their gap each feature explains. Given none, it audits the leader.
    """
    from judgementbench.analysis.comparison import find_entry
    from judgementbench.analysis.leaderboard import leaderboard
    from judgementbench.audit.audit import Audit
    from judgementbench.cli.printing import print_json
    from judgementbench.cli.progress import run_jobs

    if entries[2:]:
        raise InputError("Name one entry to audit, or two to explain their gap.")
    if bool(qualities) != bool(rated_by):
        raise InputError("Give --rate and --rated-by together: what to rate, and the model that rates it.")
    results = context.results(selection, metric)
    chosen = [find_entry(results, name) for name in entries] or [
        row.entry for row in leaderboard(results).model_rows[:1]
    ]
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError("An audit needs one entry that has scores, or two different ones. See `jb leaderboard`.")
    work = Audit(context.vault, results, chosen, features, dict.fromkeys(qualities, rated_by or ""), probes)
    is_complete = run_jobs(context.vault, work.jobs, spending, as_json=as_json)
    if is_complete is None:
        return
    effects = work.effects()
    if as_json:
        print_json({"effects": [asdict(each) for each in effects]})
    else:
        _print_audit(results, chosen, effects)
        context.suggest("report --reveal", selection)
    if not is_complete:
        sys.exit(CELLS_MISSING)


def _print_audit(results: Results, chosen: list[Entry], effects: list[Effect]) -> None:
    from judgementbench.cli.printing import say

    for subject in dict.fromkeys(each.subject for each in effects):
        named = [each for each in chosen if str(each) == subject] or chosen
        say(subject + " (simulated)" * any(results.cards[each.model].is_simulated for each in named), style="bold")
        if named[1:]:
            say(_about_gap(results, *named))
        _print([each for each in effects if each.subject == subject])
    say(
        "A positive effect is a liking that the grades do not account for: for position, a liking for what comes "
        "early. An sd is a standard deviation. Intervals are 90%, widened for the number of probes. "
        '"None found" does not rule out an effect smaller than the detectable one.'
    )


def _about_gap(results: Results, a: Entry, b: Entry) -> str:
    from judgementbench.analysis.comparison import compare

    try:
        gap = compare(results, [a], [b]).difference
    except InputError:
        return "They have no scored task in common."
    return f"The gap in score is {number(gap.value)}. Each effect is the part of it that comes from that liking."


def _print(effects: list[Effect]) -> None:
    from judgementbench.cli.printing import print_table, say

    def numbers(effect: Effect) -> list[str]:
        found = effect.estimate
        if found is None:
            return [""] * 4
        return [number(found.value), span(found.low, found.high), number(effect.detectable), effect.unit]

    print_table(
        ["Probe", "Verdict", ">Effect", ">Interval", ">Detectable", "Unit"],
        ([each.name, each.verdict, *numbers(each)] for each in effects),
    )
    for reason in dict.fromkeys(each.reason for each in effects if each.reason):
        names = [each.name for each in effects if each.reason == reason]
        say(f"Cannot tell for {listed(names, len(names))}: {reason}.")
    say()
