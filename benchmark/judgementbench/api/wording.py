"""How numbers, lists and errors are written, so that a terminal and a page write them alike."""

from judgementbench.core.errors import describe_error
from judgementbench.core.phrases import (
    INVENTED_PRICES,
    counted,
    listed,
    marks_of,
    money,
    number,
    percent,
    signed,
    span,
    with_marks,
)

__all__ = [
    "INVENTED_PRICES",
    "counted",
    "describe_error",
    "listed",
    "marks_of",
    "money",
    "number",
    "percent",
    "signed",
    "span",
    "with_marks",
]
