"""Printing calls, tokens and money: before a run, after it, and for all runs together."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from judgementbench.api.wording import counted, money
from judgementbench.cli.printing import print_table, say, tell, with_simulated

if TYPE_CHECKING:
    from judgementbench.api.records import CellStatus, Charge, Entry
    from judgementbench.api.running import Estimate, RunResult
    from judgementbench.api.status import WorkspaceStatus

_REMEDIES = {
    "missing": "Running the same entries again makes the missing calls.",
    "failed": "Add --retry-failed to ask again in failed cells. For replies cut off, first raise max_tokens.",
    "stale": "Stale replies never enter a score. A run makes new calls; undoing the change restores the old.",
}
_MOST_TASKS_NAMED = 6


def describe_estimate(estimate: Estimate) -> str:
    return (
        f"Calls to make: {estimate.calls:,}, with about {estimate.usage.input:,} tokens in and "
        f"{estimate.usage.output:,} out. Cost: {'about ' if estimate.cost else ''}{money(estimate.cost)}."
    )


def print_estimate(estimate: Estimate) -> None:
    rows = []
    for row in estimate.entries:
        basis = "from earlier replies" if row.measured else "assumed"
        rows.append(
            [
                _name(row.entry),
                row.calls,
                row.usage.input,
                row.usage.output,
                money(row.cost),
                basis if row.calls else "",
            ]
        )
    print_table(["Entry", ">Calls", ">Tokens in", ">Tokens out", ">Cost", "Tokens are"], rows)
    say(
        f"\n{describe_estimate(estimate)} Re-asks would add to that, and a tournament may stop short of it. "
        "Nothing was sent."
    )
    if any(row.calls and not row.measured for row in estimate.entries):
        say(
            f"Assumed output is {estimate.assumed_output_per_item} tokens for each item shown. A model that reasons at "
            "length can use several times that: run one task first (--task ID) for a measured estimate, or set "
            "--max-cost."
        )
    if estimate.cost is None:
        say('To give a price, put prices = { input = 3, output = 15 } under [models."NAME"] in judgementbench.toml.')


def print_run(run: RunResult) -> None:
    print_totals(run)
    done = len(run.all_cells) - len(run.unfinished)
    say(f"Cells done: {done:,} of {len(run.all_cells):,}.{'' if run.models else ' No call was needed.'}")
    _print_unfinished(run.unfinished)


def print_totals(run: RunResult) -> None:
    if run.models:
        print_table(
            ["Model", ">Replies", ">Faults", ">Tokens in", ">Tokens out", ">Cost"],
            (
                [
                    with_simulated(row.model, row.is_simulated),
                    row.replies,
                    row.faults,
                    row.charge.usage.input,
                    row.charge.usage.output,
                    _cost(row.charge),
                ]
                for row in run.models
            ),
        )
        say()
        _explain_estimates(run.charge)
    for row in run.models:
        if row.stopped:
            say(f"{row.model} was stopped: {row.stopped}")


def tell_shortfalls(run: RunResult) -> None:
    """After a run that only serves another command."""
    for (state, cause), count in Counter((cell.state, cell.cause) for cell in run.unfinished).items():
        tell(f"Cells {state}: {count:,} ({cause}). {_REMEDIES[state]}")
    for row in run.models:
        tell(f"{row.model} gave {counted(row.replies, 'reply', 'replies')}. Cost: {_cost(row.charge)}.")
        _explain_estimates(row.charge, tell)


def print_status(status: WorkspaceStatus) -> None:
    if not status.entries:
        say("Nothing has been run yet. Start with `jb run --model PROVIDER/NAME --dry-run`.")
        return
    print_table(
        ["Entry", *(f">{state.capitalize()}" for state in status.entries[0].cells)],
        ([_name(row.entry), *row.cells.values()] for row in status.entries if any(row.cells.values())),
    )
    _print_requests(status)
    if troubled := [row for row in status.entries if row.faults or row.unusable_replies]:
        say()
        print_table(
            ["Entry", "Requests with no reply", "Unusable replies"],
            ([_name(row.entry), _counts(row.faults), _counts(row.unusable_replies)] for row in troubled),
        )
    _print_unfinished(status.unfinished)
    _print_seen(status)
    if status.holdout_looks:
        say()
        looks = (
            [f"{look.time:%Y-%m-%d %H:%M}", look.by, len(look.tasks), look.purpose] for look in status.holdout_looks
        )
        print_table(["Holdout looked at (UTC)", "By", ">Tasks", "Through"], looks)
    for row in status.entries:
        if len(row.served_models) > 1:
            tell(f"Warning: {_name(row.entry)} was answered by more than one model: {', '.join(row.served_models)}.")


def _print_requests(status: WorkspaceStatus) -> None:
    paid = {_name(row.entry): row for row in status.entries if row.requests}
    if not paid:
        return
    say()
    print_table(
        ["Entry", ">Requests", ">Re-asks", ">Retries", ">Time"],
        ([name, row.requests, row.re_asks, row.retries, f"{row.seconds:,.0f} s"] for name, row in paid.items()),
    )
    say()
    print_table(
        ["Entry", ">Tokens in", ">Out", ">Reasoning", ">Cost"],
        (
            [name, row.charge.usage.input, row.charge.usage.output, row.charge.usage.reasoning, _cost(row.charge)]
            for name, row in paid.items()
        ),
    )
    total, priced = status.charge, status.priced_charge
    known = f" ({_cost(priced)} where the price is known)" if total.cost is None and priced.cost else ""
    say(f"\nSpent: {_cost(total)}{known}. A call that entries share is charged once.")
    _explain_estimates(total)


def _cost(charge: Charge) -> str:
    return f"about {money(charge.cost)}" if charge.estimated_cost and charge.cost else money(charge.cost)


def _explain_estimates(charge: Charge, write: Callable[[str], None] = say) -> None:
    if charge.estimated_requests and charge.estimated_cost != 0:
        requests = counted(charge.estimated_requests, "request")
        amount = f" That is estimated at {money(charge.estimated_cost)}, and included." if charge.estimated_cost else ""
        write(f"A provider may have billed {requests} with no usage reported.{amount}")


def _print_unfinished(cells: Sequence[CellStatus]) -> None:
    groups = defaultdict(list)
    for cell in cells:
        groups[_name(cell.entry), cell.state, cell.cause].append(cell.task)
    if groups:
        say()
        print_table(["Entry", "State", "Cause", "Tasks"], ([*key, _first_few(tasks)] for key, tasks in groups.items()))
        say()
        say("\n".join(remedy for state, remedy in _REMEDIES.items() if any(cell.state == state for cell in cells)))


def _print_seen(status: WorkspaceStatus) -> None:
    by_provider = defaultdict(list)
    for record in status.seen:
        by_provider[f"{record.provider} at {record.host}" if record.host else record.provider].append(record)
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


def _name(entry: Entry) -> str:
    return with_simulated(entry, entry.is_simulated)


def _counts(causes: Mapping[str, int]) -> str:
    return ", ".join(f"{cause} {count:,}" for cause, count in sorted(causes.items()))


def _first_few(tasks: Sequence[str]) -> str:
    names = list(dict.fromkeys(tasks))
    more = len(names) - _MOST_TASKS_NAMED
    return ", ".join(names[:_MOST_TASKS_NAMED]) + (f" and {more} more" if more > 0 else "")
