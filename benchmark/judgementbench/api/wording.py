"""How numbers and lists are written, so that a terminal and a page write them alike."""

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
    "listed",
    "marks_of",
    "money",
    "number",
    "percent",
    "signed",
    "span",
    "with_marks",
]
