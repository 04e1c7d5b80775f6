"""`jb audit`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgementbench.cli.options import (
    EXISTING_FILE,
    Context,
    Spending,
    examples,
    json_option,
    metric_option,
    selection_options,
    spending_options,
)
from judgementbench.errors import InputError
from judgementbench.phrases import number, span

if TYPE_CHECKING:
    from judgementbench.studies.effects import Effect
    from judgementbench.tasks import Selection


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
    from judgementbench.cli.printing import print_json, say
    from judgementbench.cli.progress import run_jobs
    from judgementbench.studies.audit import Audit

    if entries[2:] or bool(qualities) != bool(rated_by):
        raise InputError("Name at most two entries, and give --rate and --rated-by together.")
    results = context.results(selection, metric)
    chosen = [find_entry(results, name) for name in entries] or [
        row.entry for row in leaderboard(results).contenders[:1]
    ]
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError("An audit needs one entry that has scores, or two different ones. See `jb leaderboard`.")
    work = Audit(context.vault, results, chosen, features, dict.fromkeys(qualities, rated_by or ""), probes)
    if not run_jobs(context.vault, work.jobs, spending, as_json=as_json):
        return
    effects = work.effects()
    if as_json:
        print_json({"effects": [asdict(each) for each in effects]})
        return
    for subject in dict.fromkeys(each.subject for each in effects):
        is_simulated = any(results.cards[each.model].is_simulated and str(each) in subject for each in chosen)
        say(subject + " (simulated)" * is_simulated, style="bold")
        _print([each for each in effects if each.subject == subject])
    say(
        "A positive effect is a liking that the grades do not account for. Intervals are 90%, widened for the number "
        "of "
        'probes. "None found" rules out only effects about as large as the detectable one.'
    )
    context.suggest("report --reveal", selection)


def _print(effects: list[Effect]) -> None:
    from judgementbench.cli.printing import print_table, say

    print_table(
        ["Probe", "Verdict", ">Effect", ">Interval", ">Detectable", "Unit, or why it cannot tell"],
        (
            [
                each.name,
                each.verdict,
                *(
                    [number(found.value), span(found.low, found.high), number(each.detectable)]
                    if (found := each.estimate)
                    else [""] * 3
                ),
                each.reason or each.unit,
            ]
            for each in effects
        ),
    )
    say()
