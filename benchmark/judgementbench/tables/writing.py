"""Tables as CSV that a spreadsheet opens safely and `jb import` reads back unchanged."""

import csv
import io
from collections.abc import Iterable, Sequence

from judgementbench.tables.formulas import guard


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """None becomes a blank cell."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(header)
    writer.writerows([guard(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return out.getvalue().encode()
