"""A run as seen from a terminal: consent, a progress bar, and a full disk."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import click
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from judgementbench.cells.cell import State
from judgementbench.cli.ledger import describe_estimates, print_estimates, tell_shortfalls
from judgementbench.cli.options import Spending
from judgementbench.cli.printing import as_text, console, has_terminal, tell
from judgementbench.core.errors import WriteError
from judgementbench.runner import CostEstimate, Job, Run, RunListener, estimate
from judgementbench.store import Vault


class _Bars(RunListener):
    def __init__(self, estimates: Sequence[CostEstimate]) -> None:
        out = console(stderr=True)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
        )
        self.progress = Progress(*columns, console=out, disable=not out.is_terminal, refresh_per_second=4)
        self._due = Counter[str]()
        for each in estimates:
            self._due[each.entry.model] += each.calls
        self._done = Counter[str]()
        self._bars = {model: self.progress.add_task(model, total=due) for model, due in self._due.items() if due}

    def call_settled(self, model: str) -> None:
        self._done[model] += 1
        # A scaffold's later rounds add calls that no estimate foresees.
        self.progress.update(self._bars[model], completed=self._done[model], total=(self._due | self._done)[model])

    def warn(self, message: str) -> None:
        self.progress.console.print(as_text(message), soft_wrap=True)


def estimated(vault: Vault, job: Job, spending: Spending) -> tuple[Job, list[CostEstimate]]:
    job = job.limited(max_cost=spending.max_cost, concurrency=spending.concurrency, retry_failed=spending.retry_failed)
    return job, estimate(vault, job)


def run_jobs(vault: Vault, jobs: Sequence[Job], spending: Spending, *, as_json: bool) -> bool | None:
    """Run jobs in turn, under one consent and one cap, and tell what fell short.

    Returns whether every cell is done, or None after a dry run.
    """
    estimates = [each for job in jobs for each in estimated(vault, job, spending)[1]]
    if spending.dry_run:
        print_estimates(estimates, as_json=as_json)
        return None
    is_complete = True
    for job in jobs:
        start = _connected(vault, *estimated(vault, job, spending))
        if job is jobs[0]:
            _ask_consent(estimates, confirm=not spending.yes)
        run = start()
        tell_shortfalls(run.tallies, run.cells)
        if run.is_stopped:
            return False
        is_complete &= all(cell.state == State.DONE for cell in run.cells)
        if spending.max_cost is not None:
            spending = replace(spending, max_cost=spending.max_cost - run.charged)
    return is_complete


def agreed_run(vault: Vault, job: Job, estimates: Sequence[CostEstimate], *, confirm: bool) -> Callable[[], Run]:
    """Connect and get consent. Nothing is sent or stored until the result is called."""
    start = _connected(vault, job, estimates)
    _ask_consent(estimates, confirm=confirm)
    return start


def _ask_consent(estimates: Sequence[CostEstimate], *, confirm: bool) -> None:
    if any(each.calls for each in estimates):
        tell(describe_estimates(estimates))
    if confirm and has_terminal() and any(each.calls and each.cost != 0 for each in estimates):
        click.confirm("Send them?", default=True, abort=True, err=True)


def _connected(vault: Vault, job: Job, estimates: Sequence[CostEstimate]) -> Callable[[], Run]:
    bars = _Bars(estimates)
    run = Run(vault, job, estimates, bars)

    def start() -> Run:
        with bars.progress:
            run.finish()
        _rescue(run)
        return run

    return start


def _rescue(run: Run) -> None:
    """Seal what is still in memory, for as long as the user will go on freeing space. Then raise any error."""
    while True:
        try:
            run.seal_remains()
            break
        except WriteError as error:
            if not run.unsealed:
                raise
            lost = f"Replies that could not be sealed: {run.unsealed}."
            if not (has_terminal() and click.confirm(f"{lost} Free some space. Try again?", True, err=True)):
                raise WriteError(f"{error} {lost} They will be asked for again.") from None
    if run.error:
        raise run.error
