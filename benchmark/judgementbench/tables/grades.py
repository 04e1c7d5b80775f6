"""What is particular to sheets of grades: a column for each rater, and numbers that are not grades."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from statistics import fmean, median

from judgementbench.errors import InputError
from judgementbench.tables import values
from judgementbench.tables.grid import Grid, Options
from judgementbench.tables.layout import READERS, TABLES

_NOT_A_PERSON = re.compile(
    r"(?:^|_)(?:average|avg|mean|median|total|sum|sd|std|stdev|variance|minimum|maximum|count|consensus|final"
    r"|overall|mittelwert|durchschnitt|moyenne|length|words|tokens|temperature|seed|cost|year|index)(?:_|\W|$)"
    r"|^(?:rank|id|row|#)$"
)
_ALSO_NAMES: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max}
_MISSING_CODES = (-999, -99, -9, 99, 999, 9999)


def rater_columns(grid: Grid, options: Options) -> list[int]:
    """The columns that each hold one rater's grades; none unless the grid is laid out that way."""
    if not {"task", "item"} <= {*grid.header} or {"rater", "grade", "score"} & {*grid.header}:
        return []
    unknown = [index for index, name in enumerate(grid.header) if name and name not in READERS]
    numbers = {index: found for index in unknown if (found := _numbers_in(grid, index, options))}
    # Beside items or gold, one column of numbers is more likely a note than a rater.
    if len(numbers) == 1 and any(not table.lacks(grid.header) for table in TABLES):
        return []
    for index, column in numbers.items():
        others = [each for other, each in numbers.items() if other != index]
        if _NOT_A_PERSON.search(grid.header[index]) or _summarises(grid.header[index], column, others):
            heading = values.quoted(grid.headings[index])
            raise InputError(
                f"{grid.source}: the column {heading} stands among the raters, and does not look like one person's "
                f"grades. Add --ignore-column {heading}, or rename it gold if it holds settled grades."
            )
    return list(numbers)


def off_the_scale(grades: Sequence[float], scale: tuple[float, float] | None) -> tuple[int, str] | None:
    """The index of the first grade that does not belong, with the reason."""
    if scale:
        usual = for_codes = scale
        reason = f"is outside --scale {scale[0]:g} {scale[1]:g}"
    else:
        ordinary = sorted(grade for grade in grades if grade not in _MISSING_CODES)
        usual, for_codes = _plausible(ordinary), _plausible_for_a_code(ordinary)
        reason = (
            "is far from the other grades. If it means no grade, add --missing with that value; if it is right, "
            "add --scale LOW HIGH"
        )
    for index, grade in enumerate(grades):
        low, high = for_codes if grade in _MISSING_CODES else usual
        if not low <= grade <= high:
            return index, reason
    return None


def _plausible(ordered: Sequence[float]) -> tuple[float, float]:
    """Generous bounds around the bulk of the grades, if there are enough to have a bulk."""
    if len(ordered) < 4:
        return -inf, inf
    tenth = max(1, len(ordered) // 10)
    bottom, top = ordered[tenth], ordered[-1 - tenth]
    reach = 5 * max(top - bottom, abs(top) / 2, 1)
    return bottom - reach, top + reach


def _plausible_for_a_code(ordered: Sequence[float]) -> tuple[float, float]:
    """A number that often stands for "no grade" is a grade only if others of its sign come near it."""
    return 2 * min([0, *ordered]), 2 * max([0, *ordered])


def _numbers_in(grid: Grid, index: int, options: Options) -> dict[int, float]:
    """By row, unless the column is mostly text. A text counts once, as NA may fill most of a rater's column."""
    cells = {row: each[index] for row, each in grid.rows if each[index:] and each[index] not in ("", *options.missing)}
    found = {}
    for row, cell in cells.items():
        with suppress(ValueError):
            found[row] = values.number(cell)
    return found if len(found) >= len({cell for row, cell in cells.items() if row not in found}) else {}


def _summarises(name: str, column: dict[int, float], others: list[dict[int, float]]) -> bool:
    """Whether a column is the mean, median or sum of the others, on enough rows to rule out chance.

    Max and Min may be people, so such a column is a summary only if every row bears its name out.
    """
    rows = [(value, [each[row] for each in others if row in each]) for row, value in column.items()]
    for extreme in (_ALSO_NAMES[word] for word in re.findall("[a-z]+", name) if word in _ALSO_NAMES):
        if (matches := [extreme(rest) == value for value, rest in rows if rest]) and all(matches):
            return True
    telling = [(value, rest) for value, rest in rows if len(set(rest)) > 1]
    return len(telling) >= 8 and any(
        all(abs(summary(rest) - value) <= 0.051 for value, rest in telling) for summary in (fmean, median, sum)
    )
