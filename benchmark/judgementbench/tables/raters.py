"""Which columns of a wide sheet are raters. A column that may be anything else stops the import."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from statistics import fmean, median

from judgementbench.core.errors import InputError, warn
from judgementbench.tables import values
from judgementbench.tables.grades import MISSING_CODES
from judgementbench.tables.grid import Grid
from judgementbench.tables.layout import READERS, TABLES
from judgementbench.tables.options import ReadOptions, normalised_heading
from judgementbench.tables.scales import refuse_mixed_scales

_NOT_A_PERSON = re.compile(
    r"(?:^|_)(?:average|avg|mean|median|total|sum|sd|std|stdev|variance|minimum|maximum|count|consensus|final"
    r"|overall|mittelwert|durchschnitt|moyenne|length|words|tokens|temperature|seed|cost|year|index)(?:_|\W|$)"
    r"|^(?:row|#|age|session|group|batch|round|condition|gap|diff|difference|highest|lowest|spread|disagreement)$"
    r"|^n_(?:raters|grades|ratings)$"
    r"|^(?:participant|respondent|response|subject|user)(?:id)?$|(?:^|_)(?:id|rank|confidence|time|duration|seconds)$"
)
_SUMMARIES_OR_NAMES: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max}


def rater_columns(grid: Grid, options: ReadOptions) -> list[int]:
    """The columns that each hold one rater's grades; none unless the grid is laid out that way."""
    header = {*grid.header}
    if not {"task", "item"} <= header or "rater" in header:
        return []
    if options.raters:
        named = _named_as_raters(grid, options)
        _warn_of_broad_patterns(grid, named, options)
        return list(named)
    if {"grade", "score"} & header:
        return []
    numbers = _columns_of_numbers(grid, options)
    # Beside items or gold, one column of numbers is more likely a note than a rater.
    if len(numbers) == 1 and any(not table.lacks(grid.header) for table in TABLES):
        return []
    _refuse_non_raters(grid, numbers)
    grades = {
        index: [grade for grade in column.values() if grade not in MISSING_CODES] for index, column in numbers.items()
    }
    refuse_mixed_scales(grid, {index: column for index, column in grades.items() if column}, options.scale)
    return list(numbers)


def lone_rater_hints(grid: Grid, options: ReadOptions) -> list[str]:
    """Notes on a column of numbers beside items, which was not taken for a rater's."""
    header = {*grid.header}
    if not {"task", "item"} <= header or {"rater", "grade", "score"} & header:
        return []
    headings = [values.quoted(grid.headings[index]) for index in _columns_of_numbers(grid, options)]
    return [f"if {heading} holds a rater's grades, add --rater-column {heading}" for heading in headings]


def matches(pattern: str, heading: str) -> bool:
    return bool(
        re.fullmatch(".*".join(map(re.escape, normalised_heading(pattern).split("*"))), normalised_heading(heading))
    )


def _unknown_columns(grid: Grid) -> list[int]:
    return [index for index, name in enumerate(grid.header) if name and name not in READERS]


def _columns_of_numbers(grid: Grid, options: ReadOptions) -> dict[int, dict[int, float]]:
    return {index: numbers for index in _unknown_columns(grid) if (numbers := _numbers_in(grid, index, options))}


def _named_as_raters(grid: Grid, options: ReadOptions) -> dict[int, dict[int, float]]:
    """A pattern takes only columns of numbers, so that "ada*" passes over "ada_notes"."""
    named = {}
    for index in _unknown_columns(grid):
        if patterns := [pattern for pattern in options.raters if matches(pattern, grid.headings[index])]:
            numbers = _numbers_in(grid, index, options)
            if numbers or any("*" not in pattern for pattern in patterns):
                named[index] = numbers
    return named


def _numbers_in(grid: Grid, index: int, options: ReadOptions) -> dict[int, float]:
    """By row, unless the column is mostly text. A text counts once, as NA may fill most of a rater's column."""
    cells = {row: cell for row, cell in enumerate(grid.cells_in(index)) if cell not in ("", *options.missing)}
    numbers = {}
    for row, cell in cells.items():
        with suppress(ValueError):
            numbers[row] = values.number(cell)
    distinct_texts = {cell for row, cell in cells.items() if row not in numbers}
    return numbers if len(numbers) >= len(distinct_texts) else {}


def _non_rater_columns(grid: Grid, numbers: Mapping[int, Mapping[int, float]]) -> list[int]:
    """The columns that are headed as something else, or that summarise the others."""
    by_row: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for index, column in numbers.items():
        for row, value in column.items():
            by_row[row][index] = value
    return [
        index
        for index, column in numbers.items()
        if _NOT_A_PERSON.search(grid.header[index])
        or _summarises(grid.header[index], index, [by_row[row] for row in column])
    ]


def _refuse_non_raters(grid: Grid, numbers: Mapping[int, Mapping[int, float]]) -> None:
    if doubtful := _non_rater_columns(grid, numbers):
        heading = values.quoted(grid.headings[doubtful[0]])
        raise InputError(
            f"{grid.source}: the column {heading} stands among the raters, and does not look like one person's "
            f"grades. Add --ignore-column {heading}, or rename it gold if it holds settled grades. "
            "Or name the raters' columns with --rater-column."
        )


def _warn_of_broad_patterns(grid: Grid, numbers: Mapping[int, Mapping[int, float]], options: ReadOptions) -> None:
    """As when "rater*" takes in "rater_mean"."""
    doubtful = _non_rater_columns(grid, numbers)
    if len(doubtful) == len(numbers):
        return
    for index in doubtful:
        if normalised_heading(grid.headings[index]) not in map(normalised_heading, options.raters):
            heading = values.quoted(grid.headings[index])
            warn(
                f"{grid.source}: --rater-column takes {heading} as a rater, though it does not look like one person's "
                f"grades. To undo that, use `jb gold withdraw --rater {heading}`."
            )


def _summarises(name: str, index: int, rows: Sequence[Mapping[int, float]]) -> bool:
    """Whether a column is the mean, median or sum of the others, on enough rows to rule out chance.

    Max and Min may be people, so such a column is a summary only if every row bears its name out.
    """

    def agreeing_rows(summary: Callable[[list[float]], float], min_distinct: int, tolerance: float) -> int:
        count = 0
        for row in rows:
            rest = [value for other, value in row.items() if other != index]
            if len(set(rest)) >= min_distinct:
                if abs(summary(rest) - row[index]) > tolerance:
                    return 0
                count += 1
        return count

    extremes = [_SUMMARIES_OR_NAMES[word] for word in re.findall("[a-z]+", name) if word in _SUMMARIES_OR_NAMES]
    if any(agreeing_rows(extreme, min_distinct=1, tolerance=0) for extreme in extremes):
        return True
    return any(agreeing_rows(summary, min_distinct=2, tolerance=0.051) >= 8 for summary in (fmean, median, sum))
