"""A workflow as seen from a terminal: notices, consent, a progress bar, and a full disk."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from judgementbench import WriteError
from judgementbench.api.hooks import Hooks
from judgementbench.cli.gc_settings import collecting_often
from judgementbench.cli.ledger import describe_estimate
from judgementbench.cli.printing import as_text, console, has_terminal, tell, tell_some

if TYPE_CHECKING:
    from judgementbench.api.records import CellStatus
    from judgementbench.core.estimates import Estimate

TYPO_ADVICE = "For a typo, `jb import --keep-replies` changes the wording and keeps them."


class _ProgressBars:
    def __init__(self, estimate: Estimate) -> None:
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        out = console(stderr=True)
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        self.progress = Progress(*columns, console=out, disable=not out.is_terminal, refresh_per_second=4)
        self._due, self._done = Counter[str](), Counter[str]()
        for entry in estimate.entries:
            # A batch's progress comes as notices.
            self._due[entry.entry.model] += 0 if entry.batch else entry.calls
        self._bars = {model: self.progress.add_task(model, total=due) for model, due in self._due.items() if due}

    def advance(self, model: str) -> None:
        self._done[model] += 1
        # A scaffold's later rounds add calls that no estimate foresees.
        self.progress.update(
            self._bars[model], completed=self._done[model], total=max(self._due[model], self._done[model])
        )


class TerminalHooks(Hooks):
    """Nothing is asked when there is no terminal, or with --yes."""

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
        """The command goes on to print what was done."""

    def sealing_failed(self, error: WriteError, replies: int) -> None:
        lost = f"Replies that could not be sealed: {replies}."
        if not (has_terminal() and click.confirm(f"{lost} Free some space. Try again?", True, err=True)):
            raise WriteError(f"{error} {lost} They will be asked for again.") from None
