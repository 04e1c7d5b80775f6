"""Keeping text from being run as a formula when a CSV file is opened in a spreadsheet."""

import re

# Text that already starts with apostrophes gains one more, so that the pair below are exact inverses.
_FORMULA = re.compile(r"'*[=+\-@]")


def guard(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
