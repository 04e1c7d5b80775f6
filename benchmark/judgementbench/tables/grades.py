"""Numbers among grades that are not grades."""

from collections.abc import Sequence
from math import inf

MISSING_CODES = (-999, -99, -9, 99, 999, 9999)


def first_stray_grade(grades: Sequence[float], scale: tuple[float, float] | None) -> tuple[int, str] | None:
    """The index of the first grade that does not belong, with the reason."""
    if scale:
        grade_range = code_range = scale
        reason = f"is outside --scale {scale[0]:g} {scale[1]:g}"
    else:
        ordinary = sorted(grade for grade in grades if grade not in MISSING_CODES)
        grade_range, code_range = _plausible_range(ordinary), _plausible_range_for_missing_codes(ordinary)
        reason = (
            "is far from the other grades. If it means no grade, add --missing with that value; if it is right, "
            "add --scale LOW HIGH"
        )
    for index, grade in enumerate(grades):
        low, high = code_range if grade in MISSING_CODES else grade_range
        if not low <= grade <= high:
            return index, reason
    return None


def _plausible_range(ordered: Sequence[float]) -> tuple[float, float]:
    """Generous bounds around the bulk of the grades, if there are enough to have a bulk."""
    if len(ordered) < 4:
        return -inf, inf
    tenth = max(1, len(ordered) // 10)
    bottom, top = ordered[tenth], ordered[-1 - tenth]
    margin = 5 * max(top - bottom, abs(top) / 2, 1)
    return bottom - margin, top + margin


def _plausible_range_for_missing_codes(ordered: Sequence[float]) -> tuple[float, float]:
    """A number that often stands for "no grade" is a grade only if others of its sign come near it."""
    return 2 * min([0, *ordered]), 2 * max([0, *ordered])
