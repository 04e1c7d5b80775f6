"""Which columns of a wide sheet are raters. A column that may be anything else stops the import."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from statistics import fmean, median

from judgementbench.errors import InputError
from judgementbench.phrases import listed
from judgementbench.tables import values
from judgementbench.tables.grades import MISSING_CODES
from judgementbench.tables.grid import Grid
from judgementbench.tables.layout import READERS, TABLES
from judgementbench.tables.options import Options, plain

Columns = Mapping[int, Sequence[float]]
"""The numbers in each column, by its index."""

_NOT_A_PERSON = re.compile(
    r"(?:^|_)(?:average|avg|mean|median|total|sum|sd|std|stdev|variance|minimum|maximum|count|consensus|final"
    r"|overall|mittelwert|durchschnitt|moyenne|length|words|tokens|temperature|seed|cost|year|index)(?:_|\W|$)"
    r"|^(?:rank|row|#|age|(?:participant|respondent|response|subject|user)(?:id)?)$|(?:^|_)id$"
)
_ALSO_NAMES: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max}
_ENOUGH_TO_SHOW_A_SCALE = 10


def rater_columns(grid: Grid, options: Options) -> list[int]:
    """The columns that each hold one rater's grades; none unless the grid is laid out that way."""
    header = {*grid.header}
    if not {"task", "item"} <= header or "rater" in header:
        return []
    unknown = [index for index, name in enumerate(grid.header) if name and name not in READERS]
    if options.raters:
        return [index for index in unknown if _is_named_as_rater(grid, index, options)]
    if {"grade", "score"} & header:
        return []
    numbers = {index: found for index in unknown if (found := _numbers_in(grid, index, options))}
    # Beside items or gold, one column of numbers is more likely a note than a rater.
    if len(numbers) == 1 and any(not table.lacks(grid.header) for table in TABLES):
        return []
    _refuse_what_is_no_person(grid, numbers)
    grades = {
        index: [grade for grade in found.values() if grade not in MISSING_CODES] for index, found in numbers.items()
    }
    _refuse_mixed_scales(grid, {index: column for index, column in grades.items() if column}, options.scale)
    return list(numbers)


def matches(pattern: str, heading: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, plain(pattern).split("*"))), plain(heading)))


def _is_named_as_rater(grid: Grid, index: int, options: Options) -> bool:
    """A pattern takes only columns of numbers, so that "ada*" passes over "ada_notes"."""
    patterns = [pattern for pattern in options.raters if matches(pattern, grid.headings[index])]
    return any("*" not in pattern for pattern in patterns) or bool(patterns and _numbers_in(grid, index, options))


def _numbers_in(grid: Grid, index: int, options: Options) -> dict[int, float]:
    """By row, unless the column is mostly text. A text counts once, as NA may fill most of a rater's column."""
    cells = {row: cell for row, cell in enumerate(grid.cells_in(index)) if cell not in ("", *options.missing)}
    found = {}
    for row, cell in cells.items():
        with suppress(ValueError):
            found[row] = values.number(cell)
    return found if len(found) >= len({cell for row, cell in cells.items() if row not in found}) else {}


def _refuse_what_is_no_person(grid: Grid, numbers: Mapping[int, Mapping[int, float]]) -> None:
    by_row: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for index, column in numbers.items():
        for row, value in column.items():
            by_row[row][index] = value
    for index, column in numbers.items():
        rows = [by_row[row] for row in column]
        if _NOT_A_PERSON.search(grid.header[index]) or _summarises(grid.header[index], index, rows):
            heading = values.quoted(grid.headings[index])
            raise InputError(
                f"{grid.source}: the column {heading} stands among the raters, and does not look like one person's "
                f"grades. Add --ignore-column {heading}, or rename it gold if it holds settled grades. "
                "Or name the raters' columns with --rater-column."
            )


def _summarises(name: str, index: int, rows: Sequence[Mapping[int, float]]) -> bool:
    """Whether a column is the mean, median or sum of the others, on enough rows to rule out chance.

    Max and Min may be people, so such a column is a summary only if every row bears its name out.
    """

    def agreeing_rows(summary: Callable[[list[float]], float], least_distinct: int, tolerance: float) -> int:
        count = 0
        for row in rows:
            rest = [value for other, value in row.items() if other != index]
            if len(set(rest)) >= least_distinct:
                if abs(summary(rest) - row[index]) > tolerance:
                    return 0
                count += 1
        return count

    extremes = [_ALSO_NAMES[word] for word in re.findall("[a-z]+", name) if word in _ALSO_NAMES]
    if any(agreeing_rows(extreme, 1, 0) for extreme in extremes):
        return True
    return any(agreeing_rows(summary, 2, 0.051) >= 8 for summary in (fmean, median, sum))


def _refuse_mixed_scales(grid: Grid, columns: Columns, scale: tuple[float, float] | None) -> None:
    if scale:
        signs = [_outside(columns, *scale)]
    else:
        signs = [_far_larger(columns, len(grid.rows)), _above_a_shared_top(columns), _negative(columns), _unit(columns)]
    # A sign that every column shows sets none apart.
    odd = {index for found in [*signs, _finer(columns)] if len(found) < len(columns) for index in found}
    if not odd:
        return

    def described(indices: Iterable[int], most: int) -> str:
        ranges = {index: f"{min(columns[index]):g} to {max(columns[index]):g}" for index in sorted(indices)}
        return listed([f"{values.quoted(grid.headings[index])} ({span})" for index, span in ranges.items()], most)

    rest = described(columns.keys() - odd, 4) or "one another"
    raise InputError(
        f"{grid.source}: not every column of numbers can be a rater, as the scale of {described(odd, 12)} differs "
        f"from that of {rest}. Name the raters' columns with --rater-column, or pass over the others with "
        "--ignore-column."
    )


def _outside(columns: Columns, low: float, high: float) -> set[int]:
    return {index for index, column in columns.items() if not low <= median(column) <= high}


def _far_larger(columns: Columns, rows: int) -> set[int]:
    """Such as ids. Up to 10, and up to twice another's highest grade, may be a generous rater beside a harsh one."""
    # Raters who graded a few items each show their scale only together.
    sparse = [value for column in columns.values() if 2 * len(column) < rows for value in column]
    tops = [max(column) for column in [*columns.values(), sparse] if column and 2 * len(column) >= rows]
    return {index for index, column in columns.items() if tops and median(column) > max(10, 2 * min(tops))}


def _above_a_shared_top(columns: Columns) -> set[int]:
    """Such as marks out of 10, beside several raters who all reach 5 and never pass it."""
    tops = Counter(max(column) for column in _long(columns).values())
    top = min((top for top, count in tops.items() if count > 1 and top in (3, 4, 5, 7, 10)), default=None)
    # With many raters, two harsh ones may share a top by chance.
    if top is None or 4 * tops[top] < tops.total() or (top == 7 and max(tops) <= 10):
        return set()
    return {index for index, column in _long(columns).items() if 4 * sum(value > top for value in column) > len(column)}


def _negative(columns: Columns) -> set[int]:
    """Such as z-scores, beside grades that are all above zero."""
    if not any(min(column) > 0 for column in _long(columns).values()):
        return set()
    return {
        index
        for index, column in _long(columns).items()
        if len({value for value in column if value < 0}) > 1 and 4 * sum(value < 0 for value in column) > len(column)
    }


def _unit(columns: Columns) -> set[int]:
    """Such as a yes or no written as 1 or 0, or a share."""
    if not any(median(column) > 1 for column in columns.values()):
        return set()
    return {index for index, column in _long(columns).items() if 0 <= min(column) < max(column) <= 1}


def _finer(columns: Columns) -> set[int]:
    """Computed numbers such as 3.67, beside grades in whole numbers or halves."""
    if not any(all(value % 0.5 == 0 for value in column) for column in columns.values()):
        return set()
    return {
        index
        for index, column in columns.items()
        if 2 * sum(round(value, 1) != value and value % 0.25 != 0 for value in column) >= max(len(column), 4)
    }


def _long(columns: Columns) -> Columns:
    return {index: column for index, column in columns.items() if len(column) >= _ENOUGH_TO_SHOW_A_SCALE}
