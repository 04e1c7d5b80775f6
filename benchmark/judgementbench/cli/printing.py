"""Results go to standard output, and everything else to standard error. Names are never markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_WIDTH_OF_A_PIPE = 400
# An item may hold escape sequences, which a terminal would obey.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(*, stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        width=None if is_terminal else _WIDTH_OF_A_PIPE,
    )


def say(text: str = "", *, style: str | None = None) -> None:
    """A result in prose, wrapped between words on a terminal."""
    console().print(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", text), style=style, soft_wrap=not sys.stdout.isatty())


def tell(text: str) -> None:
    """Progress, a warning or a next step, on one line so that a command in it can be copied."""
    console(stderr=True).print(text, soft_wrap=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with ">" is a column of numbers. A column with nothing in it is dropped."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    kept = [index for index in range(len(headers)) if any(row[index] for row in cells)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in (headers[index] for index in kept):
        is_number = header.startswith(">")
        table.add_column(
            header.lstrip(">"), justify="right" if is_number else "left", no_wrap=is_number, overflow="fold"
        )
    for row in cells:
        table.add_row(*(Text(row[index]) for index in kept))
    out = console()
    for line in out.render_lines(table, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        out.print(text, soft_wrap=True)


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:,.2f}" if dollars >= 1 or dollars == 0 else f"${max(dollars, 0.0001):.4f}"
