"""Telling the user what a change to tasks or gold does."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import click

from judgementbench.cells.cell import Cell
from judgementbench.cli.printing import has_terminal, tell
from judgementbench.core.errors import InputError
from judgementbench.core.phrases import counted
from judgementbench.core.records import Task
from judgementbench.dataset.editing import Announce
from judgementbench.dataset.item_checks import ItemFlag, flag_items
from judgementbench.dataset.unused_scores import UnusedScores
from judgementbench.store import Vault
from judgementbench.store.tasks import Selection

_MOST_SHOWN = 10


def announcer(*, yes: bool) -> Announce:
    def announce(stale: Sequence[Cell]) -> None:
        tell(f"This change makes cells stale, until they are run again or it is undone: {len(stale):,}.")
        _tell_some(f"{entry}: {count}" for entry, count in Counter(str(cell.entry) for cell in stale).items())
        if not yes and has_terminal():
            click.confirm("Go on?", abort=True, err=True)

    return announce


def describe_flag(flag: ItemFlag) -> str:
    return f"{flag.problem} of {flag.other}" if flag.other else flag.problem


def tell_flags(tasks: Iterable[Task]) -> None:
    if flags := [flag for task in tasks for flag in flag_items(task)]:
        tell(f"Items worth a look before anyone grades them (`jb task check` lists all): {len(flags):,}.")
        _tell_some(f"{flag.task}, {flag.item}: {describe_flag(flag)}" for flag in flags)


def tell_unused(cells: Sequence[UnusedScores]) -> None:
    if cells:
        tell(f"Warning: the imported scores do not count in {counted(len(cells), 'cell')}.")
        _tell_some(f"{cell.entry} on {cell.task}: {cell.why}" for cell in cells)
        tell("To have them count, import them under another model or scaffold name.")


@contextmanager
def showing_moves(vault: Vault, *, enabled: bool = True) -> Iterator[list[dict[str, Any]]]:
    """Tell which dev scores the block's change to gold moves. The list holds them afterwards.

    The holdout's scores are left out, since seeing them is a look.
    """
    moves: list[dict[str, Any]] = []
    before = _scores(vault) if enabled else {}
    yield moves
    if before:
        after = _scores(vault)
        moved = (entry for entry in before if entry in after and abs(after[entry] - before[entry]) > 1e-9)
        moves += ({"entry": entry, "before": before[entry], "after": after[entry]} for entry in moved)
        tell("Scores that moved:" if moves else "No score moved.")
        largest_first = sorted(moves, key=lambda move: -abs(move["after"] - move["before"]))
        _tell_some(f"{move['entry']}: {move['before']:.3f} to {move['after']:.3f}" for move in largest_first)


def _scores(vault: Vault) -> dict[str, float]:
    # A faulty scaffold file must not bar a change to gold.
    with suppress(InputError):
        if any((vault.workspace.root / "runs").rglob("*.age")):
            from judgementbench.analysis.leaderboard import leaderboard
            from judgementbench.analysis.results import load_results

            return {
                str(row.entry): row.score
                for row in leaderboard(load_results(vault, Selection(), purpose="a change to gold")).rows
            }
    return {}


def _tell_some(lines: Iterable[str]) -> None:
    listed = list(lines)
    for line in listed[:_MOST_SHOWN]:
        tell(f"  {line}")
    if listed[_MOST_SHOWN:]:
        tell(f"  and {len(listed) - _MOST_SHOWN:,} more")
