"""A run as seen from a terminal: its estimate, consent, progress bars, totals and unfinished cells.

The garbage collector is tuned here too. A process that is ours alone may do that, and the Python API must not.
"""

from __future__ import annotations

import atexit
import gc
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from judgementbench import WriteError
from judgementbench.cli.printing import (
    as_text,
    console,
    has_terminal,
    print_table,
    say,
    tell,
    tell_some,
    with_simulated,
)
from judgementbench.core.hooks import ASSUMED_OUTPUT_PER_ITEM, Hooks
from judgementbench.core.names import ModelKind
from judgementbench.core.phrases import INVENTED_PRICES, counted, money

if TYPE_CHECKING:
    from judgementbench.core.hooks import Estimate
    from judgementbench.core.records import CellStatus, Entry
    from judgementbench.providers.prices import Charge
    from judgementbench.running.lab import AnsweredCalls
    from judgementbench.running.prepared_run import RunResult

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

TYPO_ADVICE = "For a typo, `jb import --keep-replies` changes the wording and keeps them."


def describe_estimate(estimate: Estimate) -> str:
    basis = ", at batch prices" if estimate.cost and any(row.batch for row in estimate.entries) else ""
    invented = f" {INVENTED_PRICES}" if any(row.cost and not row.is_billed for row in estimate.shares) else ""
    return (
        f"Calls to make: {estimate.calls:,}, with about {estimate.usage.input:,} tokens in and "
        f"{estimate.usage.output:,} out. Cost: {'about ' if estimate.cost else ''}{money(estimate.cost)}{basis}."
        + invented
    )


def print_estimate(estimate: Estimate) -> None:
    rows = [
        [
            entry_name(row.entry),
            f"{row.part.stage}: {row.part.entry}" if row.part else None,
            row.calls,
            row.usage.input,
            row.usage.output,
            money(row.cost),
            ("from earlier replies" if row.measured else "assumed") if row.calls else "",
        ]
        for row in estimate.shares
    ]
    print_table(["Entry", "Stage", ">Calls", ">Tokens in", ">Tokens out", ">Cost", "Tokens are"], rows)
    ties = " and ties at a stage's cut" if any(row.part for row in estimate.shares) else ""
    say(
        f"\n{describe_estimate(estimate)} Re-asks{ties} would add to that, and a tournament may stop short of it. "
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
    """Tells of the unfinished cells and the cost of a run that only serves another command."""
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


def print_unfinished(cells: Sequence[CellStatus], *, with_counts: bool = False) -> None:
    groups = defaultdict(list)
    for cell in cells:
        groups[entry_name(cell.entry), cell.state, cell.cause].append(cell.task)
    if groups:
        say()
        rows = ([*key, len(tasks) if with_counts else None, _first_few(tasks)] for key, tasks in groups.items())
        print_table(["Entry", "State", "Cause", ">Cells", "Tasks"], rows)
        say()
        say("\n".join(remedy for state, remedy in _REMEDIES.items() if any(cell.state == state for cell in cells)))
        for cause, remedy in _REMEDIES_BY_CAUSE.items():
            if any(cause in (cell.cause or "") for cell in cells):
                say(remedy)


def entry_name(entry: Entry) -> str:
    return with_simulated(entry, entry.is_simulated)


def model_name(model: str) -> str:
    return with_simulated(model, ModelKind.of(model) is ModelKind.SIMULATED)


def _first_few(tasks: Sequence[str]) -> str:
    names = list(dict.fromkeys(tasks))
    more = len(names) - _MOST_TASKS_NAMED
    return ", ".join(names[:_MOST_TASKS_NAMED]) + (f" and {more} more" if more > 0 else "")


class _ProgressBars:
    def __init__(self, estimate: Estimate) -> None:
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        out = console(stderr=True)
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        self.progress = Progress(*columns, console=out, disable=not out.is_terminal, refresh_per_second=4)
        self._due, self._done = Counter[str](), Counter[str]()
        for share in estimate.shares:
            # A batch's progress comes as notices.
            self._due[share.called.model] += 0 if share.batch else share.calls
        self._bars = {model: self.progress.add_task(model, total=due) for model, due in self._due.items() if due}

    def advance(self, model: str) -> None:
        self._done[model] += 1
        if model not in self._bars:
            self._bars[model] = self.progress.add_task(model)
        # A scaffold's later rounds add calls that no estimate foresees.
        self.progress.update(
            self._bars[model], completed=self._done[model], total=max(self._due[model], self._done[model])
        )


class TerminalHooks(Hooks):
    """The hooks that print notices and progress, and ask for consent unless there is no terminal or --yes is given."""

    def __init__(self, *, yes: bool = False, stale_advice: str = TYPO_ADVICE) -> None:
        self._stale_advice = stale_advice
        self._yes = yes
        self._bars: _ProgressBars | None = None

    def notify(self, message: str) -> None:
        if self._bars:
            self._bars.progress.console.print(as_text(message), soft_wrap=True)
        else:
            tell(message)

    def confirm_calls(self, estimate: Estimate) -> None:
        tell(describe_estimate(estimate))
        if estimate.may_be_billed and not self._yes and has_terminal():
            click.confirm("Send them?", default=True, abort=True, err=True)

    def confirm_stale(self, cells: Sequence[CellStatus]) -> None:
        super().confirm_stale(cells)
        tell_some(f"{entry}: {count}" for entry, count in Counter(cell.entry for cell in cells).items())
        tell(self._stale_advice)
        self._ask_to_go_on()

    def confirm_raters(self, columns: Sequence[str]) -> bool:
        if self._yes or not has_terminal():
            return False
        tell(f"Columns of numbers that are not known raters: {', '.join(columns)}.")
        return click.confirm("Does each hold one person's grades, and no criterion or average?", err=True)

    def confirm_replacing(self, earlier: str, version: str) -> None:
        super().confirm_replacing(earlier, version)
        self._ask_to_go_on()

    def _ask_to_go_on(self) -> None:
        if not self._yes and has_terminal():
            click.confirm("Go on?", abort=True, err=True)

    @contextmanager
    def running(self, estimate: Estimate) -> Iterator[None]:
        self._bars = _ProgressBars(estimate)
        try:
            with self._bars.progress, collecting_often():
                yield
        finally:
            self._bars = None

    def call_settled(self, model: str) -> None:
        if self._bars:
            self._bars.advance(model)

    def interrupted(self) -> None:
        """Does nothing, so that the command goes on to print what was done."""

    def sealing_failed(self, error: WriteError, replies: int) -> None:
        lost = f"Replies that could not be sealed: {replies}."
        if not (has_terminal() and click.confirm(f"{lost} Free some space. Try again?", True, err=True)):
            raise WriteError(f"{error} {lost} They will be asked for again.") from None


def collect_rarely() -> None:
    """Makes garbage collection rare, since imports and loading make many lasting objects that it would keep walking."""
    gc.set_threshold(1_000_000, 50)
    atexit.register(gc.freeze)


@contextmanager
def collecting_often() -> Iterator[None]:
    """Collects garbage often during a run, whose requests keep making it. What is loaded already is left out."""
    threshold = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(5_000, 20)
    try:
        yield
    finally:
        gc.set_threshold(*threshold)
        gc.unfreeze()
