"""`jb status`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from judgementbench.api.wording import INVENTED_PRICES, marks_of, with_marks
from judgementbench.cli.ledger import entry_name, explain_estimates, print_unfinished
from judgementbench.cli.options import Context, TaskChoice, examples, json_option, selection_options
from judgementbench.cli.printing import print_table, say, show

if TYPE_CHECKING:
    from judgementbench.api.status import EntryStatus, WorkspaceStatus


@click.command(epilog=examples("jb status --split all"))
@selection_options
@json_option
@click.pass_obj
def status(context: Context, selection: TaskChoice, as_json: bool) -> None:
    """Show what is done, what it cost, and who has seen which tasks and grades."""
    from judgementbench.api.status import status

    result = status(context.session(), **selection)
    show(result, _print_status, as_json=as_json)
    if result.entries and not as_json:
        context.suggest("leaderboard", selection)


def _print_status(status: WorkspaceStatus) -> None:
    if not status.entries:
        say("Nothing has been run yet. Start with `jb run --model PROVIDER/NAME --dry-run`.")
        return
    print_table(
        ["Entry", *(f">{state.capitalize()}" for state in status.entries[0].cells)],
        ([_marked(row), *row.cells.values()] for row in status.entries if any(row.cells.values())),
    )
    _print_requests(status)
    if troubled := [row for row in status.entries if row.failures]:
        say()
        print_table(
            ["Entry", "Requests with no reply", "Unusable replies"],
            ([entry_name(row.entry), _counts(row.faults), _counts(row.unusable_replies)] for row in troubled),
        )
    print_unfinished(status.unfinished)
    _print_seen(status)
    _print_grades_seen(status)
    if status.holdout_looks:
        say()
        looks = (
            [f"{look.time:%Y-%m-%d %H:%M}", look.by, len(look.tasks), look.purpose] for look in status.holdout_looks
        )
        print_table(["Holdout looked at (UTC)", "By", ">Tasks", "Through"], looks)


def _marked(row: EntryStatus) -> str:
    marks = marks_of(is_draft=row.draft, saw_grades=row.saw_grades)
    return with_marks(entry_name(row.entry), [*marks, "retired"] if row.retired else marks)


def _print_requests(status: WorkspaceStatus) -> None:
    paid = {entry_name(row.entry): row for row in status.entries if row.requests}
    if not paid:
        return
    say()
    print_table(
        ["Entry", ">Requests", ">Re-asks", ">Retries", ">Time"],
        ([name, row.requests, row.re_asks, row.retries, f"{row.seconds:,.0f} s"] for name, row in paid.items()),
    )
    say()
    print_table(
        ["Entry", ">Tokens in", ">Of them cached", ">Out", ">Reasoning", ">Cost"],
        (
            [
                name,
                row.charge.usage.input,
                row.charge.usage.cached or "",
                row.charge.usage.output,
                row.charge.usage.reasoning,
                row.charge.cost_in_words,
            ]
            for name, row in paid.items()
        ),
    )
    total, priced = status.charge, status.priced_charge
    known = f" ({priced.cost_in_words} where the price is known)" if total.cost is None and priced.cost else ""
    say(f"\nSpent: {total.cost_in_words}{known}. A call that entries share is charged once.")
    if status.has_invented_cost:
        say(INVENTED_PRICES)
    explain_estimates(total)


def _print_seen(status: WorkspaceStatus) -> None:
    by_provider = defaultdict(list)
    for record in status.seen:
        by_provider[_provider(record.provider, record.host)].append(record)
    say()
    if not by_provider:
        say("No provider has been sent any of these tasks.")
        return
    print_table(
        ["Provider", "First sent", "Last sent", "Tasks it has seen"],
        (
            [
                provider,
                min(record.first for record in seen).date(),
                max(record.last for record in seen).date(),
                ", ".join(record.task for record in seen),
            ]
            for provider, seen in by_provider.items()
        ),
    )


def _print_grades_seen(status: WorkspaceStatus) -> None:
    rows = []
    for seen in status.grades_seen:
        shown = [f"{task} ({len(items)})" for task, items in seen.items.items()]
        if seen.drafted_rubric:
            shown.append("a rubric drafted from grades")
        rows.append([_provider(seen.provider, seen.host), seen.lesson, seen.first.date(), ", ".join(shown)])
    if rows:
        say()
        print_table(["Provider", "Lesson", "First sent", "Grades it has seen (items)"], rows)


def _provider(name: str, host: str | None) -> str:
    return f"{name} at {host}" if host else name


def _counts(causes: Mapping[str, int]) -> str:
    return ", ".join(f"{cause} {count:,}" for cause, count in sorted(causes.items()))
