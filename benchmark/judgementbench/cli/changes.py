"""Telling the user what a change to tasks or gold has done."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from judgementbench.cli.printing import tell, tell_some

if TYPE_CHECKING:
    from judgementbench.api.gold import Settled, Withdrawn
    from judgementbench.api.records import ItemFlag
    from judgementbench.api.transfer import Imported


def describe_flag(flag: ItemFlag) -> str:
    return f"{flag.problem} of {flag.other}" if flag.other else flag.problem


def tell_flags(flags: Sequence[ItemFlag]) -> None:
    if flags:
        tell(f"Items worth a look before anyone grades them (`jb task check` lists all): {len(flags):,}.")
        tell_some(f"{flag.task}, {flag.item}: {describe_flag(flag)}" for flag in flags)


def tell_moves(change: Imported | Settled | Withdrawn) -> None:
    if change.had_scores:
        tell("Scores that moved:" if change.moved else "No score moved.")
        largest_first = sorted(change.moved, key=lambda move: -abs(move.after - move.before))
        tell_some(f"{move.entry}: {move.before:.3f} to {move.after:.3f}" for move in largest_first)
