"""How numbers, lists and errors are written, so that a terminal and a page write them alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from judgementbench.providers.charges import Charge

__all__ = [
    "INVENTED_PRICES",
    "counted",
    "describe_cost",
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


def describe_cost(charge: Charge) -> str:
    return f"about {money(charge.cost)}" if charge.estimated_cost and charge.cost else money(charge.cost)
