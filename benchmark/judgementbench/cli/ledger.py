"""Printing calls, tokens, money and unfinished cells, for the commands that make calls and for `jb status`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from judgementbench.api.wording import INVENTED_PRICES, counted, money
from judgementbench.cli.printing import print_table, say, tell, with_simulated
from judgementbench.core.estimates import ASSUMED_OUTPUT_PER_ITEM

if TYPE_CHECKING:
    from judgementbench.api.answering import AnsweredCalls
    from judgementbench.api.records import CellStatus, Charge, Entry
    from judgementbench.api.running import RunResult
    from judgementbench.core.estimates import Estimate

_REMEDIES = {
    "missing": "Running the same entries again makes the missing calls, unless something stops their model.",
    "pending": "Pending calls are not asked again. Repeat the run that submitted them, or `jb import` their results.",
    "failed": "Add --retry-failed to ask again in failed cells. For replies cut off, first raise max_tokens.",
    "stale": "Stale replies never enter a score. A run makes new calls; undoing the change restores the old.",
}
_REMEDIES_BY_CAUSE = {
    "answered by another model": "Its replies are kept, and count in no score. `jb run` says how to go on.",
    "reasoning_extraction": "Claude refuses, and bills, a prompt that asks for its reasoning. In that scaffold's file, "
    'ask for no more than a short explanation, in place of words such as "reason first".',
    "context overflow": "A prompt or its reply did not fit the model's context. Raise that (num_ctx in Ollama) and add "
    "--retry-failed, or use a scaffold that shows fewer items at once.",
}
_MOST_TASKS_NAMED = 6


def describe_estimate(estimate: Estimate) -> str:
    basis = ", at batch prices" if estimate.cost and any(row.batch for row in estimate.entries) else ""
    invented = f" {INVENTED_PRICES}" if any(row.cost and not row.is_billed for row in estimate.entries) else ""
    return (
        f"Calls to make: {estimate.calls:,}, with about {estimate.usage.input:,} tokens in and "
        f"{estimate.usage.output:,} out. Cost: {'about ' if estimate.cost else ''}{money(estimate.cost)}{basis}."
        + invented
    )


def print_estimate(estimate: Estimate) -> None:
    rows = []
    for row in estimate.entries:
        basis = "from earlier replies" if row.measured else "assumed"
        rows.append(
            [
                entry_name(row.entry),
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
            f"Assumed output is {ASSUMED_OUTPUT_PER_ITEM} tokens for each item shown. A model that reasons at "
            "length can use several times that: run one task first (--task ID) for a measured estimate, or set "
            "--max-cost."
        )
    if estimate.cost is None:
        say('To give a price, put prices = { input = 3, output = 15 } under [models."NAME"] in judgementbench.toml.')


def print_run(run: RunResult) -> None:
    print_totals(run)
    done = len(run.all_cells) - len(run.unfinished)
    is_idle = not run.models and not any(cell.state == "pending" for cell in run.unfinished)
    say(f"Cells done: {done:,} of {len(run.all_cells):,}.{' No call was needed.' if is_idle else ''}")
    print_unfinished(run.unfinished)


def print_totals(run: RunResult | AnsweredCalls) -> None:
    if any(row.replies or row.faults or row.stopped for row in run.models):
        print_table(
            ["Model", ">Replies", ">Faults", ">Tokens in", ">Tokens out", ">Cost"],
            (
                [
                    with_simulated(row.model, row.is_simulated),
                    row.replies,
                    row.faults,
                    row.charge.usage.input,
                    row.charge.usage.output,
                    row.charge.cost_in_words,
                ]
                for row in run.models
            ),
        )
        say()
        explain_estimates(run.charge)
    for row in run.models:
        if row.stopped:
            say(f"{row.model} was stopped: {row.stopped}")


def tell_shortfalls(run: RunResult) -> None:
    """After a run that only serves another command."""
    for (state, cause), count in Counter((cell.state, cell.cause) for cell in run.unfinished).items():
        tell(f"Cells {state}: {count:,} ({cause}). {_REMEDIES[state]}")
    for row in run.models:
        tell(f"{row.model} gave {counted(row.replies, 'reply', 'replies')}. Cost: {row.charge.cost_in_words}.")
        explain_estimates(row.charge, tell)


def explain_estimates(charge: Charge, write: Callable[[str], None] = say) -> None:
    if charge.estimated_requests and charge.estimated_cost != 0:
        requests = counted(charge.estimated_requests, "request")
        amount = f" That is estimated at {money(charge.estimated_cost)}, and included." if charge.estimated_cost else ""
        write(f"A provider may have billed {requests} with no usage reported so far.{amount}")


def print_unfinished(cells: Sequence[CellStatus]) -> None:
    groups = defaultdict(list)
    for cell in cells:
        groups[entry_name(cell.entry), cell.state, cell.cause].append(cell.task)
    if groups:
        say()
        print_table(["Entry", "State", "Cause", "Tasks"], ([*key, _first_few(tasks)] for key, tasks in groups.items()))
        say()
        say("\n".join(remedy for state, remedy in _REMEDIES.items() if any(cell.state == state for cell in cells)))
        for cause, remedy in _REMEDIES_BY_CAUSE.items():
            if any(cause in (cell.cause or "") for cell in cells):
                say(remedy)


def entry_name(entry: Entry) -> str:
    return with_simulated(entry, entry.is_simulated)


def _first_few(tasks: Sequence[str]) -> str:
    names = list(dict.fromkeys(tasks))
    more = len(names) - _MOST_TASKS_NAMED
    return ", ".join(names[:_MOST_TASKS_NAMED]) + (f" and {more} more" if more > 0 else "")
