"""Reading one cell of a table. Each reader raises ValueError with the cause, in words for the user."""

import re
import unicodedata

MAX_NAME = 200
MAX_TEXT = 100_000
UNPACK_LISTS = "Give each value a row of its own, or each rater a column"

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?", re.IGNORECASE)
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?(?!0)\d{1,3},\d{3}")
_LIST = re.compile(r"\[.*\]|\{.*\}|c?\(.*,.*\)|[\d.]+(?:(?:[;|] ?|, )[\d.]+)+|\d+(?:,\d){2,}", re.DOTALL)
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0b\uff0e\uff0c", "--+.,")
_YES, _NO = ("1", "1.0", "true", "yes", "y", "x"), ("0", "0.0", "false", "no", "n")


def quoted(value: str) -> str:
    """A value for an error message. One that looks like prose is withheld, as it may be a task's text."""
    return f'"{value}"' if is_quotable(value) else f"(text of {len(value)} characters)"


def is_quotable(value: str) -> bool:
    return len(value) <= 40 and len(value.split()) <= 2 and value.isprintable()


def name(cell: str) -> str:
    """An id, which is text: 007 is not 7, and NA is a name."""
    if len(cell) > MAX_NAME or any(unicodedata.category(character) == "Cc" for character in cell):
        raise ValueError(f"must be one line of at most {MAX_NAME} characters")
    return unicodedata.normalize("NFC", cell)


def text(cell: str) -> str:
    if len(cell) > MAX_TEXT:
        raise ValueError(f"is longer than the limit of {MAX_TEXT:,} characters")
    # Saving a file on another system must not reword an item, which would make its replies stale.
    return re.sub(r"\r\n?", "\n", cell)


def number(cell: str) -> float:
    """A finite number, with a decimal point or a decimal comma."""
    written = cell.translate(_PLAIN_SIGNS)
    if is_list(written):
        raise ValueError(f"holds a list, where one number belongs. {UNPACK_LISTS}")
    if len(written) > 40 or not _NUMBER.fullmatch(written):
        raise ValueError("is not a number. Correct it, or if it stands for no value, add --missing with it")
    if _THOUSANDS_OR_DECIMAL.fullmatch(written):
        raise ValueError("could be thousands or a decimal. Write it without the comma, or with a point")
    return float(written.replace(",", "."))


def is_list(cell: str) -> bool:
    return bool(_LIST.fullmatch(cell))


def ordinal(cell: str) -> int:
    value = number(cell)
    if value < 1 or not value.is_integer():
        raise ValueError("must be a whole number, counting from 1")
    return int(value)


def flag(cell: str) -> bool:
    if cell.lower() not in _YES + _NO:
        raise ValueError("must be yes or no (or true or false, or 1 or 0)")
    return cell.lower() in _YES


def split(cell: str) -> str:
    if cell.lower() not in ("dev", "holdout"):
        raise ValueError("must be dev or holdout")
    return cell.lower()
