"""Tables as CSV that a spreadsheet opens safely and `jb import` reads back unchanged."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from judgementbench.core.errors import InputError
from judgementbench.tables.formulas import guard

MAX_XLSX_CELL = 32_767


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """None becomes a blank cell."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(header)
    writer.writerows([guard(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return out.getvalue().encode()


def to_xlsx(widths: Mapping[str, int], rows: Iterable[Sequence[str]], *, title: str) -> bytes:
    """A sheet of wrapped text under a title, with a column for each of `widths`. No cell is a formula."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook()
    sheet = book.worksheets[0]
    for number, row in enumerate([[title], list(widths), *rows], 1):
        for column, text in enumerate(row, 1):
            if len(text) > MAX_XLSX_CELL:
                raise InputError(
                    f"A text of {len(text):,} characters would be cut short in a spreadsheet, whose cells hold "
                    f"{MAX_XLSX_CELL:,}. Shorten it, or leave out --spreadsheet."
                )
            cell = sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub("", text))
            cell.data_type = "s"
            cell.font, cell.alignment = Font(bold=number <= 2), Alignment(wrap_text=number > 1, vertical="top")
    for column, width in enumerate(widths.values(), 1):
        sheet.column_dimensions[get_column_letter(column)].width = width
    sheet.freeze_panes = "A3"
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()
