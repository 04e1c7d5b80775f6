"""Whether the columns of a wide sheet share one scale, as raters' grades would."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from math import inf
from statistics import median

from judgementbench.core.errors import InputError
from judgementbench.core.phrases import listed
from judgementbench.tables import values
from judgementbench.tables.grid import Grid

Columns = Mapping[int, Sequence[float]]
"""The numbers in each column, by its index."""

_MIN_GRADES_FOR_A_SCALE = 10
_USUAL_TOPS = (3, 4, 5, 7, 10)


def refuse_mixed_scales(grid: Grid, columns: Columns, scale: tuple[float, float] | None) -> None:
    if scale:
        flagged_by_check = [_outside(columns, *scale)]
    else:
        flagged_by_check = [
            _far_larger(columns, len(grid.rows)),
            _above_a_shared_top(columns),
            _often_negative(columns),
            _within_0_and_1(columns),
        ]
    flagged_by_check += [_more_decimals(columns), _row_numbers(columns)]
    # A check that flags every column sets none apart.
    outliers = {index for flagged in flagged_by_check if len(flagged) < len(columns) for index in flagged}
    if not outliers:
        return

    def described(indices: Iterable[int]) -> str:
        ranges = {index: f"{min(columns[index]):g} to {max(columns[index]):g}" for index in sorted(indices)}
        return listed([f"{values.quoted(grid.headings[index])} ({span})" for index, span in ranges.items()], 12)

    rest = columns.keys() - outliers
    if rest:
        how = f"the scale of {described(outliers)} differs from that of {described(rest)}"
    else:
        how = f"the scales of {described(outliers)} differ"
    raise InputError(
        f"{grid.source}: not every column of numbers may be a rater, as {how}. Name the raters' columns with "
        "--rater-column, or pass over the others with --ignore-column. If all are raters, give --scale LOW HIGH."
    )


def _outside(columns: Columns, low: float, high: float) -> set[int]:
    return {index for index, column in columns.items() if not low <= median(column) <= high}


def _far_larger(columns: Columns, rows: int) -> set[int]:
    """Such as ids. Up to 10, and up to twice another's highest grade, may be a generous rater's grades."""
    # Raters who graded a few items each show their scale only together.
    sparse = [value for column in columns.values() if 2 * len(column) < rows for value in column]
    tops = [max(column) for column in [*columns.values(), sparse] if column and 2 * len(column) >= rows]
    lowest_top = min(tops, default=inf)
    if lowest_top <= 7:
        # Not by the highest value, which may be one slip of the finger.
        return {index for index, column in columns.items() if _is_often(value > 10 for value in column)}
    return {index for index, column in columns.items() if median(column) > 2 * lowest_top}


def _above_a_shared_top(columns: Columns) -> set[int]:
    """Such as marks out of 10, beside several raters who all reach 5 and never pass it."""
    tops = Counter(max(column) for column in _with_enough_grades(columns).values())
    top = min((top for top, count in tops.items() if count > 1 and top in _USUAL_TOPS), default=None)
    # With many raters, two harsh ones may share a top by chance. So may any two who stop at 7 out of 10.
    if top is None or 4 * tops[top] < tops.total() or (top == 7 and max(tops) <= 10):
        return set()
    return {
        index for index, column in _with_enough_grades(columns).items() if _is_often(value > top for value in column)
    }


def _often_negative(columns: Columns) -> set[int]:
    """Such as z-scores. Whole numbers beside a column that reaches 0 may be a harsh rater's, on a scale around 0."""
    highest_bottom = max(map(min, _with_enough_grades(columns).values()), default=-1)
    flagged = set()
    for index, column in _with_enough_grades(columns).items():
        negative = {value for value in column if value < 0}
        stands_out = highest_bottom > 0 or (highest_bottom == 0 and any(value % 0.5 for value in negative))
        if stands_out and len(negative) > 1 and _is_often(value < 0 for value in column):
            flagged.add(index)
    return flagged


def _within_0_and_1(columns: Columns) -> set[int]:
    """Such as a yes or no written as 1 or 0, or a share."""
    if not any(median(column) > 1 for column in columns.values()):
        return set()
    return {index for index, column in _with_enough_grades(columns).items() if 0 <= min(column) < max(column) <= 1}


def _more_decimals(columns: Columns) -> set[int]:
    """Computed numbers such as 3.67, beside grades in whole numbers or halves."""
    if not any(all(value % 0.5 == 0 for value in column) for column in columns.values()):
        return set()
    flagged = set()
    for index, column in columns.items():
        computed = sum(round(value, 1) != value and value % 0.25 != 0 for value in column)
        if 2 * computed >= max(len(column), 4):
            flagged.add(index)
    return flagged


def _row_numbers(columns: Columns) -> set[int]:
    """Columns that count up by 1, on more rows than a scale of 0 to 10 has points: sorted grades can look the same."""
    return {
        index
        for index, column in columns.items()
        if len(column) > 11 and all(later == earlier + 1 for earlier, later in pairwise(column))
    }


def _with_enough_grades(columns: Columns) -> Columns:
    return {index: column for index, column in columns.items() if len(column) >= _MIN_GRADES_FOR_A_SCALE}


def _is_often(conditions: Iterable[bool]) -> bool:
    """More than a quarter of the time, and more than once if there is more than one."""
    outcomes = list(conditions)
    return 4 * sum(outcomes) > len(outcomes) and (sum(outcomes) > 1 or len(outcomes) == 1)
