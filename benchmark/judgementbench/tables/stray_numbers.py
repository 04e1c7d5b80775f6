"""The one rule for numbers that stand apart from their scale, such as a code for "no opinion" or a slip."""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, pairwise

_JUMP = 5
_JUMP_FROM_A_PLAIN_SCALE = 1.8
"""The ratio of a jump from 5 to 9."""
USUAL_TOP = 10
_VALUES_OF_A_PLAIN_SCALE, _POINTS_OF_A_PLAIN_SCALE = 15, 4
_MOST_CODES = 2


def strays_among(values: Iterable[float]) -> set[float]:
    """Returns the values that are far larger than most, or that are below zero on a scale which otherwise is not."""
    counts = Counter(values)
    top = _largest_in_scale(Counter(map(abs, counts.elements())))
    in_scale = {value for value in counts if abs(value) <= top}
    negative = {value for value in in_scale if value < 0}
    are_codes = 0 < len(negative) <= _MOST_CODES and all(value % 1 == 0 for value in negative)
    is_symmetric = are_codes and max(in_scale) == -min(negative) and all(value % 1 == 0 for value in in_scale)
    if are_codes and max(in_scale) > 0 and not is_symmetric:
        in_scale -= negative
    return counts.keys() - in_scale


def _largest_in_scale(sizes: Counter[float]) -> float:
    """Returns the size before the first great jump that has at least half of the distinct sizes below it."""
    ordered = sorted(sizes)
    counts = accumulate(sizes[size] for size in ordered)
    for points, ((size, following), count) in enumerate(zip(pairwise(ordered), counts, strict=False), 1):
        is_plain = points >= _POINTS_OF_A_PLAIN_SCALE and count >= max(_VALUES_OF_A_PLAIN_SCALE, sizes.total() / 2)
        limit = _JUMP_FROM_A_PLAIN_SCALE * size if is_plain else max(_JUMP * size, USUAL_TOP + 1)
        if size and following >= limit and 2 * points >= len(ordered):
            return size
    return max(ordered, default=0)
