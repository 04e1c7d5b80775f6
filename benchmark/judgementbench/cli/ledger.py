"""Printing calls, tokens and money: before a run, after it, and for all runs together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

from judgementbench.api.status import Status, cell_json, charge_json, usage_json
from judgementbench.cells.cell import Cell, State
from judgementbench.cli.printing import print_json, print_table, say, tell
from judgementbench.core.phrases import counted, money
from judgementbench.core.records import Entry, Usage
from judgementbench.providers.charges import ASSUMED_OUTPUT_PER_ITEM, Charge
from judgementbench.providers.prices import total_cost
from judgementbench.runner import CostEstimate, ModelTotals

_REMEDIES = {
    State.MISSING: "Running the same entries again makes the missing calls.",
    State.FAILED: "Add --retry-failed to ask again in failed cells. For replies cut off, first raise max_tokens.",
    State.STALE: "Stale replies never enter a score. A run makes new calls; undoing the change restores the old.",
}
_MOST_TASKS_NAMED = 6


def describe_estimates(estimates: Sequence[CostEstimate]) -> str:
    usage = sum((each.usage for each in estimates), Usage())
    cost = total_cost(each.cost for each in estimates)
    return (
        f"Calls to make: {sum(each.calls for each in estimates):,}, with about {usage.input:,} tokens in and "
        f"{usage.output:,} out. Cost: {'about ' if cost else ''}{money(cost)}."
    )


def print_estimates(estimates: Sequence[CostEstimate], *, as_json: bool) -> None:
    if as_json:
        print_json(
            {
                "calls": sum(each.calls for each in estimates),
                **usage_json(sum((each.usage for each in estimates), Usage())),
                "cost": total_cost(each.cost for each in estimates),
                "entries": [
                    asdict(each.entry)
                    | {
                        "calls": each.calls,
                        **usage_json(each.usage),
                        "cost": each.cost,
                        "measured": each.rates.measured,
                    }
                    for each in estimates
                ],
            }
        )
        return
    print_table(
        ["Entry", ">Calls", ">Tokens in", ">Tokens out", ">Cost", "Tokens are"],
        (
            [
                each.entry,
                each.calls,
                each.usage.input,
                each.usage.output,
                money(each.cost),
                "" if not each.calls else "from earlier replies" if each.rates.measured else "assumed",
            ]
            for each in estimates
        ),
    )
    say(
        f"\n{describe_estimates(estimates)} Re-asks would add to that, and a tournament may stop short of it. Nothing "
        "was sent."
    )
    if any(each.calls and not each.rates.measured for each in estimates):
        say(
            f"Assumed output is {ASSUMED_OUTPUT_PER_ITEM} tokens for each item shown. A model that reasons at length "
            "can use several times that: run one task first (--task ID) for a measured estimate, or set --max-cost."
        )
    if any(each.cost is None for each in estimates):
        say('To give a price, put prices = { input = 3, output = 15 } under [models."NAME"] in judgementbench.toml.')


def print_run(tallies: Sequence[ModelTotals], cells: Sequence[Cell], *, as_json: bool) -> None:
    states = Counter(cell.state for cell in cells)
    unfinished = [cell for cell in cells if cell.state != State.DONE]
    if as_json:
        total = sum((tally.charge for tally in tallies), Charge())
        print_json(
            {
                "cells": {state: states[state] for state in State},
                "cost": total.cost,
                "estimated_cost": total.estimated_cost,
                "models": [
                    {
                        "model": each.model,
                        "replies": each.replies,
                        "faults": each.faults,
                        **charge_json(each.charge),
                        "stopped": each.stopped,
                    }
                    for each in tallies
                ],
                "unfinished": list(map(cell_json, unfinished)),
            }
        )
        return
    print_tallies(tallies)
    say(f"Cells done: {states[State.DONE]:,} of {len(cells):,}.{'' if tallies else ' No call was needed.'}")
    _print_unfinished(unfinished)


def tell_shortfalls(tallies: Sequence[ModelTotals], cells: Sequence[Cell]) -> None:
    """After a run that only serves another command."""
    unfinished = Counter((cell.state, cell.cause) for cell in cells if cell.state != State.DONE)
    for (state, cause), count in unfinished.items():
        tell(f"Cells {state}: {count:,} ({cause}). {_REMEDIES[state]}")
    for each in tallies:
        tell(f"{each.model} gave {counted(each.replies, 'reply', 'replies')}. Cost: {_cost(each.charge)}.")
        _explain_estimates(each.charge, tell)


def print_tallies(tallies: Sequence[ModelTotals]) -> None:
    if tallies:
        rows = map(_tally_row, tallies)
        print_table(["Model", ">Replies", ">Faults", ">Tokens in", ">Tokens out", ">Cost"], rows)
        say()
        _explain_estimates(sum((tally.charge for tally in tallies), Charge()))
    for each in tallies:
        if each.stopped:
            say(f"{each.model} was stopped: {each.stopped}")


def print_status(status: Status) -> None:
    if not status.accounts:
        say("Nothing has been run yet. Start with `jb run --model PROVIDER/NAME --dry-run`.")
        return
    accounts = {_name(entry): account for entry, account in status.accounts.items()}
    print_table(
        ["Entry", *(f">{state.capitalize()}" for state in State)],
        ([name, *(account.cells[state] for state in State)] for name, account in accounts.items() if account.cells),
    )
    if paid := {name: account for name, account in accounts.items() if account.requests}:
        say()
        print_table(
            ["Entry", ">Requests", ">Re-asks", ">Retries", ">Time"],
            (
                [name, each.requests, each.re_asks, each.retries, f"{each.seconds:,.0f} s"]
                for name, each in paid.items()
            ),
        )
        say()
        charges = {name: account.charge for name, account in paid.items()}
        print_table(
            ["Entry", ">Tokens in", ">Out", ">Reasoning", ">Cost"],
            (
                [name, charge.usage.input, charge.usage.output, charge.usage.reasoning, _cost(charge)]
                for name, charge in charges.items()
            ),
        )
        total = sum(charges.values(), Charge())
        priced = sum((charge for charge in charges.values() if charge.cost), Charge())
        known = f" ({_cost(priced)} where the price is known)" if total.cost is None and priced.cost else ""
        say(f"\nSpent: {_cost(total)}{known}. A call that entries share is charged once.")
        _explain_estimates(total)
    if troubled := {name: each for name, each in accounts.items() if each.faults or each.unusable}:
        say()
        print_table(
            ["Entry", "Requests with no reply", "Unusable replies"],
            ([name, _counts(each.faults), _counts(each.unusable)] for name, each in troubled.items()),
        )
    _print_unfinished(status.unfinished)
    _print_exposures(status)
    if status.looks:
        say()
        looks = ([f"{each.time:%Y-%m-%d %H:%M}", each.by, len(each.tasks), each.purpose] for each in status.looks)
        print_table(["Holdout looked at (UTC)", "By", ">Tasks", "Through"], looks)
    for name, account in accounts.items():
        if len(account.served_models) > 1:
            tell(f"Warning: {name} was answered by more than one model: {', '.join(sorted(account.served_models))}.")


def _cost(charge: Charge) -> str:
    return f"about {money(charge.cost)}" if charge.estimated_cost and charge.cost else money(charge.cost)


def _tally_row(tally: ModelTotals) -> list[object]:
    usage = tally.charge.usage
    return [tally.model, tally.replies, tally.faults, usage.input, usage.output, _cost(tally.charge)]


def _explain_estimates(charge: Charge, write: Callable[[str], None] = say) -> None:
    if charge.estimated_requests and charge.estimated_cost != 0:
        requests = counted(charge.estimated_requests, "request")
        amount = f" That is estimated at {money(charge.estimated_cost)}, and included." if charge.estimated_cost else ""
        write(f"A provider may have billed {requests} with no usage reported.{amount}")


def _print_unfinished(cells: Sequence[Cell]) -> None:
    groups = defaultdict(list)
    for cell in cells:
        groups[_name(cell.entry), cell.state, cell.cause].append(cell.task)
    if groups:
        say()
        print_table(["Entry", "State", "Cause", "Tasks"], ([*key, _some(tasks)] for key, tasks in groups.items()))
        say()
        say("\n".join(remedy for state, remedy in _REMEDIES.items() if any(cell.state == state for cell in cells)))


def _print_exposures(status: Status) -> None:
    by_provider = defaultdict(list)
    for exposure in status.exposures:
        by_provider[f"{exposure.provider} at {exposure.host}" if exposure.host else exposure.provider].append(exposure)
    say()
    if not by_provider:
        say("No provider has been sent any of these tasks.")
        return
    print_table(
        ["Provider", "First sent", "Last sent", "Tasks it has seen"],
        (
            [
                provider,
                min(each.first for each in seen).date(),
                max(each.last for each in seen).date(),
                ", ".join(each.task for each in seen),
            ]
            for provider, seen in by_provider.items()
        ),
    )


def _name(entry: Entry) -> str:
    return f"{entry} (simulated)" if entry.is_simulated else str(entry)


def _counts(causes: Mapping[str, int]) -> str:
    return ", ".join(f"{cause} {count:,}" for cause, count in sorted(causes.items()))


def _some(tasks: Sequence[str]) -> str:
    names = list(dict.fromkeys(tasks))
    more = len(names) - _MOST_TASKS_NAMED
    return ", ".join(names[:_MOST_TASKS_NAMED]) + (f" and {more} more" if more > 0 else "")
