"""What a reply's log-probabilities say about the digit that it ends on."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from math import exp

from judgementbench.core.records import Token

_CLOSING_DIGIT = re.compile(r""":\s*["']?(\d)["']?\s*\}[\s}`]*(?:<[^<>]*>)?$""")
_PADDING = " \t\n\"':}\u2581\u0120"
_MIN_MASS = 0.5


def expected_digit(tail: Sequence[Token], written: float, low: int, high: int) -> float:
    """The mean of the digits from `low` to `high` that could have stood where the verdict has `written`.

    It is `written` itself when there are no log-probabilities, or any doubt which token is the verdict's.
    """
    closing = _CLOSING_DIGIT.search("".join(token.text for token in tail))
    if closing is None or int(closing[1]) != written:
        return written
    ends = accumulate(len(token.text) for token in tail)
    token = next(token for token, end in zip(tail, ends, strict=True) if end > closing.start(1))
    chances: defaultdict[int, float] = defaultdict(float)
    for text, logprob in token.alternatives.items():
        if re.fullmatch(r"\d", digit := text.strip(_PADDING)) and low <= int(digit) <= high:
            chances[int(digit)] += exp(min(logprob, 0))
    mass = sum(chances.values())
    return sum(digit * chance for digit, chance in chances.items()) / mass if mass >= _MIN_MASS else written
