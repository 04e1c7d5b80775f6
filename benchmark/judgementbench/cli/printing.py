"""Prints prose, tables and warnings, and says what a change to tasks or gold has done.

Results go to standard output, and everything else to standard error. Names are never markup. rich is imported on first
use, so that `jb --help` starts at once.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

    from judgementbench.grading.settlement import Settled, Withdrawn
    from judgementbench.tasks.listing import ItemFlag
    from judgementbench.tasks.table_merge import Imported

_WIDTH_OF_A_PIPE = 400
_MOST_SHOWN = 10
# An item may hold escape sequences, which a terminal would obey.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        width=None if is_terminal else _WIDTH_OF_A_PIPE,
    )


def has_terminal() -> bool:
    """Returns whether there is someone to ask."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def say(text: str = "", *, style: str | None = None) -> None:
    """Prints a result in prose, wrapped between words on a terminal."""
    console().print(as_text(text), style=style, soft_wrap=not sys.stdout.isatty())


def tell(text: str) -> None:
    """Prints progress or a warning to standard error."""
    console(stderr=True).print(as_text(text), soft_wrap=not sys.stderr.isatty())


def tell_some(lines: Iterable[str]) -> None:
    """Prints the first few lines to standard error, indented, and a count of the rest."""
    all_lines = list(lines)
    for line in all_lines[:_MOST_SHOWN]:
        tell(f"  {line}")
    if len(all_lines) > _MOST_SHOWN:
        tell(f"  and {len(all_lines) - _MOST_SHOWN:,} more")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table, without its empty columns. A header that starts with ">" marks a column of numbers.

    Only the last column wraps, and only between words, so that a name can always be copied whole.
    """
    from rich import box
    from rich.cells import cell_len
    from rich.table import Table
    from rich.text import Text

    cells = [list(map(_cell_text, row)) for row in rows]
    columns = [column for column in zip(headers, *cells, strict=True) if any(column[1:])]
    if not columns:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    needed = 0
    for column in columns:
        is_number = column[0].startswith(">")
        wraps = column is columns[-1] and not is_number
        table.add_column(column[0].lstrip(">"), justify="right" if is_number else "left", no_wrap=not wraps)
        needed += 2 + max(map(cell_len, " ".join(column).split() if wraps else column))
    for row in zip(*(column[1:] for column in columns), strict=True):
        table.add_row(*map(Text, row))
    out = console()
    for line in out.render_lines(table, out.options.update_width(max(out.width, needed)), pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        out.print(text, soft_wrap=True)


def as_text(text: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def with_simulated(name: object, is_simulated: bool) -> str:
    return f"{name} (simulated)" if is_simulated else str(name)


def _cell_text(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, datetime):
        return f"{cell:%Y-%m-%d %H:%M}"
    return f"{cell:,}" if isinstance(cell, int) else as_text(str(cell))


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
