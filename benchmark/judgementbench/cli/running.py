"""The commands that get replies and account for them: `jb run`, `status`, `batch` and `calls`."""

from __future__ import annotations

import shlex
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from judgementbench import InputError
from judgementbench.cli.options import (
    CELLS_MISSING,
    EXISTING_FILE,
    FILE,
    Context,
    examples,
    json_option,
    names_option,
    none_if_empty,
    one_of,
    release_option,
    retry_option,
    selection_options,
    spending_options,
    with_grades_option,
)
from judgementbench.cli.printing import print_table, say, tell
from judgementbench.cli.terminal import (
    TerminalHooks,
    entry_name,
    explain_estimates,
    model_name,
    print_run,
    print_totals,
    print_unfinished,
)
from judgementbench.core.names import Effort, EffortName
from judgementbench.core.phrases import INVENTED_PRICES, counted, listed, marks_of, money, number, with_marks
from judgementbench.core.records import State

if TYPE_CHECKING:
    from judgementbench.providers.prices import Charge
    from judgementbench.research.race import RaceResult
    from judgementbench.running.batches import Batches
    from judgementbench.running.call_export import ExportedCalls
    from judgementbench.running.lab import AnsweredCalls
    from judgementbench.running.status import EntryStatus, WorkspaceStatus
    from judgementbench.running.usage import GradesSeen, TaskSeen

_scaffold_option = names_option(
    "--scaffold",
    "scaffolds",
    callback=none_if_empty,
    help="A way of asking, from `jb scaffolds`. Repeat for more.  [default: the suite's, or plain]",
)
_repeats_option = click.option(
    "--repeats", type=click.IntRange(1, 1000), metavar="N", help="Have N of each cell, with fresh orders."
)


@click.command(
    epilog=examples(
        "jb run --dry-run",
        "jb run --model openai/NAME --effort low --effort high --max-cost 5",
        "jb run --model openai/NAME --release 2026-03",
        "jb run --model anthropic/NAME --scaffold engineered-x4 --dry-run",
        "jb run --model openai/NAME --model control/length --max-cost 5",
        "jb run --batch --wait",
        "jb run --race --model openai/NAME --scaffold plain --scaffold rubric --scaffold shortlist",
    )
)
@names_option(
    "--model", "models", callback=none_if_empty, help="A judge, or one entry as MODEL@SCAFFOLD. Repeat for more."
)
@click.option(
    "--effort",
    "efforts",
    type=one_of(Effort),
    multiple=True,
    help="Run each --model at this reasoning effort, under the name MODEL+EFFORT. Repeat for more.",
)
@_scaffold_option
@selection_options
@_repeats_option
@release_option
@click.option("--batch", is_flag=True, help="Use the providers' batch services, at half price. Repeat it to collect.")
@click.option("--wait", is_flag=True, help="With --batch, stay until every batch has ended.")
@click.option(
    "--race", is_flag=True, help="Find the best entry, dropping the worse half after each round of dev tasks."
)
@retry_option
@spending_options
@json_option
@click.pass_obj
def run(context: Context, /, *, race: bool, **options: Any) -> None:
    """Make the calls that are still missing.

    If judgementbench.toml has a [suite], then --model, --scaffold and --repeats each default to what it says.
    Each reply is sealed as it arrives, so a run can be stopped and repeated at any time.
    """
    from judgementbench.running.prepared_run import prepare_run

    if race:
        _race(context, **options)
        return
    result = context.run(prepare_run(context.session(), **options))
    context.show(result, print_run)
    if result.unfinished:
        sys.exit(CELLS_MISSING)
    names = (EffortName.parse(cell.entry.model) for cell in result.all_cells)
    if options["efforts"] and (model := next((name.base for name in names if name.effort), None)):
        context.suggest(shlex.join(["report", "--highlight", model]), options)
    else:
        context.suggest("leaderboard", options)


def _race(context: Context, /, *, split: str, release: str | None, **options: Any) -> None:
    from judgementbench.research.race import prepare_race

    if split != "dev" or release:
        raise InputError(
            "A race is on today's dev tasks, so that the holdout can confirm it. Leave out --split and --release."
        )
    result = context.run(prepare_race(context.session(), **options))
    context.show(result, _print_race)
    if result.winner is None:
        sys.exit(CELLS_MISSING)


def _print_race(race: RaceResult) -> None:
    print_totals(race.run)
    if race.entries:
        print_table(
            ["Entry", ">Tasks", ">Score", "Outcome"],
            (
                [entry_name(row.entry), row.tasks, "" if row.score is None else number(row.score), row.outcome]
                for row in race.entries
            ),
        )
        say("\nScores on different numbers of tasks cannot be compared.")
    say("\n".join(race.summary))
    print_unfinished(race.run.unfinished)


@click.command(epilog=examples("jb status --split all"))
@selection_options
@json_option
@click.pass_obj
def status(context: Context, /, **options: Any) -> None:
    """Show what is done, what it cost, and who has seen which tasks and grades."""
    from judgementbench.running.status import status

    result = status(context.session(), **options)
    context.show(result, _print_status)
    if result.entries:
        context.suggest("leaderboard", options)


def _print_status(status: WorkspaceStatus) -> None:
    if not status.entries:
        say("Nothing has been run yet. Start with `jb run --model PROVIDER/NAME --dry-run`.")
        return
    _print_models(status)
    _print_stages(status)
    _print_spent(status)
    _print_providers(status)
    if status.holdout_looks:
        say()
        looks = ([look.time, look.by, len(look.tasks), look.purpose] for look in status.holdout_looks)
        print_table(["Holdout looked at (UTC)", "By", ">Tasks", "Through"], looks)
    if troubled := [row for row in status.entries if row.failures]:
        say()
        print_table(
            ["Entry", "Requests with no reply", "Unusable replies"],
            ([entry_name(row.entry), _counts(row.faults), _counts(row.unusable_replies)] for row in troubled),
        )
    print_unfinished(status.unfinished, with_counts=True)


def _print_models(status: WorkspaceStatus) -> None:
    entries, paid = defaultdict(list), defaultdict(list)
    for row in status.entries:
        if str(row.entry) not in status.dropped:
            entries[row.entry.model].append(row)
        for model, requests, charge in row.by_model:
            paid[model].append((requests, charge))
    scaffolds = {model: list(map(_marked, rows)) for model, rows in entries.items()}
    shared = set.intersection(*map(set, scaffolds.values())) if scaffolds else set()
    others = {model: ", ".join(name for name in names if name not in shared) for model, names in scaffolds.items()}
    print_table(
        ["Model", ">Done", ">Requests", ">Tokens in", ">Out", ">Cost", "Other scaffolds" if shared else "Scaffolds"],
        (
            [model_name(model), _cells_done(entries[model]), *_usage(paid[model]), others.get(model)]
            for model in sorted({*entries, *paid})
        ),
    )
    if shared:
        say(f"\nScaffolds: {', '.join(sorted(shared))}.")
    if status.dropped:
        say(f"Dropped in a race, and counted only in the cost: {counted(len(status.dropped), 'entry', 'entries')}.")


def _print_stages(status: WorkspaceStatus) -> None:
    rows = [
        [
            entry_name(row.entry),
            used.part.stage,
            used.part.entry,
            money(used.cost_per_task),
            used.requests,
            used.charge.cost_in_words,
        ]
        for row in status.entries
        for used in row.stages
        if str(row.entry) not in status.dropped
    ]
    if rows:
        say()
        print_table(["Compound", ">Stage", "Part", ">Cost a task", ">Own requests", ">Paid"], rows)


def _cells_done(entries: Sequence[EntryStatus]) -> str:
    if not entries:
        return ""
    done = sum(row.cells[State.DONE] for row in entries)
    total = sum(sum(row.cells.values()) for row in entries)
    return f"{done:,}" if done == total else f"{done:,} of {total:,}"


def _usage(paid: Sequence[tuple[int, Charge]]) -> list[object]:
    """Returns the sum of some requests, their tokens and cost. These are blank with none, as for imported scores."""
    from judgementbench.providers.prices import Charge

    requests = sum(count for count, _ in paid)
    charge = sum((charge for _, charge in paid), Charge())
    return [requests, charge.usage.input, charge.usage.output, charge.cost_in_words] if requests else [""] * 4


def _marked(row: EntryStatus) -> str:
    marks = marks_of(is_draft=row.draft, saw_grades=row.saw_grades)
    return with_marks(row.entry.scaffold, [*marks, "retired"] if row.retired else marks)


def _print_spent(status: WorkspaceStatus) -> None:
    if not any(row.requests for row in status.entries):
        return
    total, priced = status.charge, status.priced_charge
    known = f" ({priced.cost_in_words} where the price is known)" if total.cost is None and priced.cost else ""
    say(f"\nSpent: {total.cost_in_words}{known}. A call that entries share is charged once.")
    if status.has_invented_cost:
        say(INVENTED_PRICES)
    explain_estimates(total)


def _print_providers(status: WorkspaceStatus) -> None:
    records: list[TaskSeen | GradesSeen] = [*status.seen, *status.grades_seen]
    rows = []
    for provider in dict.fromkeys(map(_provider, records)):
        tasks = [seen for seen in status.seen if _provider(seen) == provider]
        grades = [seen for seen in status.grades_seen if _provider(seen) == provider]
        times = [time for seen in records if _provider(seen) == provider for time in (seen.first, seen.last)]
        rows.append([provider, min(times).date(), max(times).date(), _describe_seen(tasks, grades)])
    say()
    print_table(["Provider", "First sent", "Last sent", "Has seen"], rows)
    if not rows:
        say("No provider has been sent any of these tasks.")


def _describe_seen(tasks: Sequence[TaskSeen], grades: Sequence[GradesSeen]) -> str:
    """Returns what one provider has seen, in words. An item that several lessons showed it counts once."""
    parts = [listed(seen.task for seen in tasks)] if tasks else []
    if items := {(task, item) for seen in grades for task, shown in seen.items.items() for item in shown}:
        parts.append(f"the grades of {counted(len(items), 'item')} in {listed(sorted({task for task, _ in items}))}")
    if any(seen.drafted_rubric for seen in grades):
        parts.append("a rubric drafted from grades")
    return "; ".join(parts)


def _provider(seen: TaskSeen | GradesSeen) -> str:
    return f"{seen.provider} at {seen.host}" if seen.host else seen.provider


def _counts(causes: Mapping[str, int]) -> str:
    return ", ".join(f"{cause} {count:,}" for cause, count in sorted(causes.items()))


@click.group()
def batch() -> None:
    """See and stop the batches that `jb run --batch` has submitted."""


@batch.command("list", epilog=examples("jb batch list"))
@json_option
@click.pass_obj
def list_(context: Context) -> None:
    """Show the open batches, and how far their providers are with them."""
    from judgementbench.running.batches import batch_list

    listed = batch_list(context.session())
    context.show(listed, _print_batches)
    if any(batch.state in ("ended", "unconfirmed", "collected") for batch in listed.batches):
        tell("To go on, repeat the `jb run --batch` that submitted them.")


@batch.command(epilog=examples("jb batch cancel 3fa29c01d7e4"))
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--abandon", is_flag=True, help="Give up what cannot be collected, so that it can be asked again.")
@json_option
@click.pass_obj
def cancel(context: Context, ids: tuple[str, ...], abandon: bool) -> None:
    """Stop batches, and keep the replies that they already have.

    A provider may take some minutes to stop one. Repeating this then collects it, and submits nothing. So a
    batch that has already ended is simply collected.
    """
    from judgementbench.running.batches import batch_cancel

    cancelled = batch_cancel(context.session(), ids, abandon=abandon)
    context.show(cancelled, _print_batches)
    if stopping := [batch.id for batch in cancelled.batches if batch.state != "closed"]:
        if abandon:
            tell("A batch that can still be collected is not abandoned.")
        tell("The provider may take some minutes. Then repeat this, to seal the replies so far and delete the batch.")
        context.suggest(f"batch cancel {' '.join(stopping)}{' --abandon' if abandon else ''}")


def _print_batches(result: Batches) -> None:
    if not result.batches:
        say("No batch is open.")
        return
    print_table(
        ["Batch", "Model", "Scaffolds", "State", ">Requests", ">Answered", ">Estimate", "Submitted (UTC)"],
        (
            [
                row.id,
                row.model,
                ", ".join(row.scaffolds),
                row.state,
                row.requests,
                row.answered,
                money(row.estimate),
                row.submitted,
            ]
            for row in result.batches
        ),
    )
    for row in result.batches:
        if row.problem:
            tell(f"Batch {row.id}: {row.problem}")


@click.group()
def calls() -> None:
    """Have calls answered on a cluster, or by an outside lab."""


@calls.command(
    epilog=examples(
        "jb calls export ../calls.jsonl --model offline/Qwen/Qwen3-32B --scaffold plain-x4",
        "jb calls export ../calls.age --model offline/acme-preview --to age1...",
    )
)
@click.argument("file", type=FILE)
@click.option("--model", metavar="offline/NAME", required=True, help="NAME is what its server knows it by.")
@_scaffold_option
@click.option("--to", metavar="KEY", help="Seal the file to this lab's public key, or to the one in this file.")
@selection_options
@_repeats_option
@retry_option
@with_grades_option
@json_option
@click.pass_obj
def export(context: Context, /, **options: Any) -> None:
    """Write the missing calls in OpenAI's batch format.

    Without --to, the file is plain text. `jb import` takes the results. Then export again, for the re-asks and the
    next round or stage, until no call is left. With a [suite], --scaffold and --repeats default to what it says.
    """
    from judgementbench.running.call_export import calls_export

    exported = calls_export(context.session(), retry_failed=context.retry_failed, **options)
    context.show(exported, _print_exported)
    if exported.calls:
        context.suggest("import RESULTS")
    elif not exported.other_models:
        context.suggest("status" if exported.failed_cells or exported.rejected else "leaderboard", options)


def _print_exported(exported: ExportedCalls) -> None:
    scaffolds = listed(exported.scaffolds)
    if not exported.calls:
        say(f"No call of {scaffolds} is due for {exported.model}, so {exported.file} holds none.")
        return
    re_asks = f", {counted(exported.re_asks, 're-ask')} among them" if exported.re_asks else ""
    form = "sealed to the lab's key and to yours" if exported.sealed else "in plain text"
    held = f"{counted(exported.calls, 'call')} of {scaffolds} on {counted(exported.tasks, 'task')}{re_asks}"
    say(f"{exported.file} holds {held}, for {exported.model}, {form}.")


@calls.command(
    epilog=examples(
        "jb calls answer calls.age --model openai-api/ours/NAME --out answers.jsonl",
        "jb calls answer calls.jsonl --model ollama/NAME --concurrency 1 --out results.jsonl",
    )
)
@click.argument("file", type=EXISTING_FILE)
@click.option("--model", metavar="NAME", required=True, help="The model that answers, named as for `jb run`.")
@click.option("--out", metavar="FILE", type=FILE, required=True, help="The file to send back. It is added to.")
@spending_options
@json_option
@click.pass_obj
def answer(context: Context, /, **options: Any) -> None:
    """Put an export's calls to a model. It needs no workspace.

    A sealed export opens with the key in JB_IDENTITY, and its replies are sealed to its sender. Each reply is written
    as it arrives, so this can be stopped and repeated at any time.
    """
    from judgementbench.running.lab import prepare_calls_answer

    answered = context.run(prepare_calls_answer(hooks=TerminalHooks(yes=context.yes), **options))
    context.show(answered, _print_answered)
    if answered.missing:
        sys.exit(CELLS_MISSING)


def _print_answered(answered: AnsweredCalls) -> None:
    print_totals(answered)
    if not answered.calls:
        say("The file holds no call, so there is nothing to send back.")
        return
    form = "sealed so that only the sender of the calls can read them" if answered.sealed else "in plain text"
    done = answered.calls - answered.missing
    say(f"{answered.out} holds replies to {done:,} of {counted(answered.calls, 'call')}, {form}.")
    say("Repeat the command to ask the rest." if answered.missing else "It is ready for `jb import`.")
