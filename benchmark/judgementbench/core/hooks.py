"""The hooks through which a workflow tells its user something or waits for consent, and the estimate shown to them."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace

from judgementbench.core.errors import InputError, WriteError, suggestion
from judgementbench.core.records import CellStatus, Entry, StagePart, Usage
from judgementbench.core.results import JSON_AS_TOKENS, JSON_IF_PRESENT, JSON_INLINE, NOT_IN_JSON, Result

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
    part: StagePart | None = field(default=None, metadata=JSON_INLINE)
    """Set if this is only one part's share of a compound's calls."""
    stages: Sequence[EntryEstimate] | None = field(default=None, repr=False, metadata=JSON_IF_PRESENT)
    """Those shares, for a compound."""

    @property
    def called(self) -> Entry:
        """The model that the calls go to, with the scaffold that makes them."""
        return self.entry.at(self.part)

    @classmethod
    def total(cls, shares: Sequence[EntryEstimate]) -> EntryEstimate:
        """Returns the sum of some estimates for one entry."""
        with_calls = [share for share in shares if share.calls] or shares
        return cls(
            shares[0].entry,
            sum(share.calls for share in shares),
            sum((share.usage for share in shares), Usage()),
            total_cost(share.cost for share in shares),
            batch=any(share.batch for share in with_calls),
            measured=all(share.measured for share in with_calls),
            is_billed=any(share.is_billed for share in with_calls),
        )


@dataclass(frozen=True)
class Estimate(Result):
    """The tokens and cost that the missing calls would take, not counting re-asks."""

    calls: int
    usage: Usage = field(metadata=JSON_AS_TOKENS)
    cost: float | None
    """The cost in US dollars, or None if a price is unknown."""
    entries: Sequence[EntryEstimate]

    @classmethod
    def of(cls, shares: Iterable[EntryEstimate]) -> Estimate:
        """Adds up estimates that are each for an entry, or for a part of one."""
        by_entry = defaultdict[Entry, defaultdict[StagePart | None, list[EntryEstimate]]](lambda: defaultdict(list))
        for share in shares:
            by_entry[share.entry][share.part].append(share)
        entries = []
        for by_part in by_entry.values():
            parts = [replace(EntryEstimate.total(its), part=part) for part, its in by_part.items()]
            entries.append(replace(EntryEstimate.total(parts), stages=parts) if parts[0].part else parts[0])
        return cls(
            calls=sum(entry.calls for entry in entries),
            usage=sum((entry.usage for entry in entries), Usage()),
            cost=total_cost(entry.cost for entry in entries),
            entries=entries,
        )

    @property
    def shares(self) -> list[EntryEstimate]:
        """The estimates that are each for one model: an entry's, or for a compound those of its parts."""
        return [share for entry in self.entries for share in entry.stages or [entry]]

    @property
    def may_be_billed(self) -> bool:
        """Whether any call may cost money, as a free call or a simulated judge's does not."""
        return any(share.is_billed and share.cost != 0 for share in self.shares)


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Returns the sum of the costs, or None if any is unknown."""
    parts = list(costs)
    return None if None in parts else sum(filter(None, parts))


class Hooks:
    """A workflow's ways to reach its user. The defaults suit a script: they print to standard error, and ask nothing.

    To refuse a step, have its `confirm_` method return False, or raise.
    """

    def notify(self, message: str) -> None:
        """Shows a notice or a warning. During a run it is called from another thread."""
        print(message, file=sys.stderr)

    def confirm_calls(self, estimate: Estimate) -> bool | None:
        """Asks for consent before any call is made, once the providers' keys have been checked."""
        return True

    def confirm_stale(self, cells: Sequence[CellStatus]) -> bool | None:
        """Asks for consent before a change to tasks that makes these cells stale."""
        self.notify(f"This change makes cells stale, until they are run again or it is undone: {len(cells):,}.")
        return True

    def confirm_raters(self, columns: Sequence[str]) -> bool:
        """Asks whether each of these columns holds one rater's grades. Only True goes on."""
        return False

    def confirm_replacing(self, earlier: str, version: str) -> bool | None:
        """Asks for consent before publishing over a publication of another version."""
        self.notify(
            f"That folder holds benchmark version {earlier}, and this is {version}. Their scores may not be "
            "comparable, and the earlier ones will be replaced. To keep both, publish into another folder."
        )
        return True

    def running(self, estimate: Estimate) -> AbstractContextManager[object]:
        """Returns a context that is entered for as long as calls are being made."""
        return nullcontext()

    def call_settled(self, model: str) -> None:
        """Reports that one of the model's calls needs no more asking. It is called from another thread."""

    def interrupted(self) -> None:
        """Handles a signal that stopped a run, once replies are sealed. If this returns, the run gives its result."""
        raise KeyboardInterrupt

    def sealing_failed(self, error: WriteError, replies: int) -> None:
        """Handles the disk's refusal of some replies. If this returns, sealing is tried again."""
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
    """Raises InputError if a hook refused. One that returns nothing has not refused."""
    if answer is not None and not answer:
        raise InputError("The hooks refused this step. Nothing was sent or changed.")
