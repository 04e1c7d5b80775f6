"""What missing calls would take.

The points at which a workflow tells its user something, or waits for consent.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from judgementbench.core.errors import InputError, WriteError, suggestion
from judgementbench.core.records import CellStatus, Entry, Usage
from judgementbench.core.results import JSON_AS_TOKENS, JSON_INLINE, NOT_IN_JSON, Result

ASSUMED_OUTPUT_PER_ITEM = 150
"""The tokens of reply that an estimate assumes for each item shown, until the model has given some."""


@dataclass(frozen=True)
class EntryEstimate:
    """The calls that one entry lacks. A call that entries share is counted for the first."""

    entry: Entry = field(metadata=JSON_INLINE)
    calls: int
    usage: Usage = field(metadata=JSON_AS_TOKENS)
    cost: float | None
    batch: bool
    """Whether the cost is at batch prices."""
    measured: bool
    """Whether the tokens come from earlier replies, and are not assumed."""
    is_billed: bool = field(metadata=NOT_IN_JSON)
    """False for a simulated judge, whose prices, if it was given any, are invented."""


@dataclass(frozen=True)
class Estimate(Result):
    """What the missing calls would take. It foresees no re-ask."""

    calls: int
    usage: Usage = field(metadata=JSON_AS_TOKENS)
    cost: float | None
    """None if a price is unknown."""
    entries: Sequence[EntryEstimate]

    @classmethod
    def of(cls, entries: Sequence[EntryEstimate]) -> Estimate:
        return cls(
            calls=sum(entry.calls for entry in entries),
            usage=sum((entry.usage for entry in entries), Usage()),
            cost=total_cost(entry.cost for entry in entries),
            entries=entries,
        )

    @property
    def may_be_billed(self) -> bool:
        """False if all the calls are free, or for simulated judges."""
        return any(entry.is_billed and entry.cost != 0 for entry in self.entries)


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    parts = list(costs)
    return None if None in parts else sum(filter(None, parts))


class Hooks:
    """These defaults suit a script: they print notices to standard error, and ask nothing.

    To refuse a step, have its `confirm_` method return False, or raise.
    """

    def notify(self, message: str) -> None:
        """A notice or a warning. During a run it is called from another thread."""
        print(message, file=sys.stderr)

    def confirm_calls(self, estimate: Estimate) -> bool | None:
        """Before any call is made, once the providers' keys have been checked."""
        return True

    def confirm_stale(self, cells: Sequence[CellStatus]) -> bool | None:
        """Before a change to tasks that makes these cells stale."""
        self.notify(f"This change makes cells stale, until they are run again or it is undone: {len(cells):,}.")
        return True

    def confirm_raters(self, columns: Sequence[str]) -> bool:
        """Whether each of these columns holds one rater's grades. Only True goes on."""
        return False

    def confirm_replacing(self, earlier: str, version: str) -> bool | None:
        """Before publishing over a publication of another version."""
        self.notify(
            f"That folder holds benchmark version {earlier}, and this is {version}. Their scores may not be "
            "comparable, and the earlier ones will be replaced. To keep both, publish into another folder."
        )
        return True

    def running(self, estimate: Estimate) -> AbstractContextManager[object]:
        """Entered for as long as calls are being made."""
        return nullcontext()

    def call_settled(self, model: str) -> None:
        """One of the model's calls needs no more asking. It is called from another thread."""

    def interrupted(self) -> None:
        """After a signal has stopped a run and its replies are sealed. If this returns, the run gives its result."""
        raise KeyboardInterrupt

    def sealing_failed(self, error: WriteError, replies: int) -> None:
        """After the disk has refused some replies. If this returns, sealing is tried again."""
        raise WriteError(
            f"{error} This process holds {replies} unsealed replies, and seals them at its next run."
        ) from None


def hooks_or_defaults(hooks: Hooks | None) -> Hooks:
    # A guard with a misspelt name would never be asked, and the money would be spent.
    for name in dir(hooks):
        if name.startswith("confirm") and not hasattr(Hooks, name):
            raise InputError(f'There is no hook "{name}".{suggestion(name, dir(Hooks))}')
    return hooks or Hooks()


def require_consent(answer: bool | None) -> None:
    """A hook that returns nothing has not refused."""
    if answer is not None and not answer:
        raise InputError("The hooks refused this step. Nothing was sent or changed.")
