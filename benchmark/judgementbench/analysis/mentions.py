"""Where a judge's reply speaks of one answer. Judges name answers by number, and mostly several at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_NOUN = r"(?:answers?|ideas?|items?|options?|responses?|proposals?|candidates?|ids?|nos?\.)"
_LABEL = re.compile(rf"(?:\b{_NOUN}[\s*_=\"'#(\[]{{0,4}}|#)$", re.IGNORECASE)
# A whole number or a range of them, which is no part of a word, a decimal, a fraction, a time or a sum of money.
_NUMBER = re.compile(
    r"(?<![A-Za-z\d$€£±~≈^])(?<!\d[.,:/])(?<![A-Za-z\d]-)(?P<first>[1-9]\d{0,3})"
    r"(?:(?:[-–]| to | through )(?P<last>[1-9]\d{0,3}))?"
    r"(?![A-Za-z\d%°×+]|[.:]\d|,\d{3}\b|-[A-Za-z\d]| ?/ ?(?:5|10|100)\b| %)"
)
_BEFORE_A_QUANTITY = re.compile(
    r"(?:\b(?:top|bottom|best|worst|first|last|all|an?|the|these|those|out of|about|around|roughly|nearly|at least"
    r"|at most|gets?|earns?|step|pass|tier|round|group|part|phase|example|criterion|age) \*{0,2}"
    r"|\b(?:score[ds]?|scoring|rated|rating|rank|grade|mark|scale)(?: of| is| from)?[ :=*(]{1,4}"
    r"|\d[\"'*)\]]{0,2} ?(?:[:=→|]|->)[ *\"]{0,3})$",
    re.IGNORECASE,
)
# In "31 points to a gap" and "4 answers the question", the word is a verb.
_AFTER_A_QUANTITY = re.compile(
    rf" (?:(?:{_NOUN}|points?)\b(?! (?:to|towards?|in|out|at|the|an?)\b)|(?:out of|times|percent|per cent|seconds?"
    r"|minutes?|hours?|days?|weeks?|months?|years?|people|words|km|kg|miles?|metres?|meters?|acres?|degrees?|dollars?"
    r"|euros?|thousand|million|billion)\b)",
    re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^[ \t>#*_]{0,12}(?P<number>\d{1,4})[.)](?!\d)[ \t*_]{0,6}", re.MULTILINE)
_NAMES_AN_ANSWER = re.compile(rf"[(\[]?(?:{_NOUN} ?#?|#)?\d{{1,4}}\b", re.IGNORECASE)
_CONTEXT = 24


@dataclass(frozen=True)
class Passage:
    text: str = field(repr=False)
    is_mention: bool = False


def passages(text: str, position: int, shown: int) -> list[Passage]:
    """The whole text, cut at each mention of answer number `position`, which is one of `shown`.

    It goes by the words around each number, so it can miss a mention or mark a number that is none.
    """
    parts, done = [], 0
    for start, end in _mentions(text, position, shown):
        parts += [Passage(text[done:start]), Passage(text[start:end], is_mention=True)]
        done = end
    return [part for part in (*parts, Passage(text[done:])) if part.text]


def _mentions(text: str, position: int, shown: int) -> Iterator[tuple[int, int]]:
    list_numbers = _mere_list_numbers(text, shown)
    for match in _NUMBER.finditer(text):
        first, last = int(match["first"]), int(match["last"] or match["first"])
        # "Prefer 9 to 4" names two answers, and no range.
        is_named = first <= position <= last <= shown or (first > last and position in (first, last))
        if is_named and match.start() not in list_numbers and not _is_a_quantity(text, match):
            yield match.span()


def _is_a_quantity(text: str, match: re.Match[str]) -> bool:
    before = text[max(match.start() - _CONTEXT, 0) : match.start()].rpartition("\n")[2]
    if _LABEL.search(before):
        return False
    return bool(_BEFORE_A_QUANTITY.search(before) or _AFTER_A_QUANTITY.match(text, match.end()))


def _mere_list_numbers(text: str, shown: int) -> set[int]:
    """Where the numbers of ranked lists and of steps start.

    A list's numbers are the answers' own only if it goes through every answer and its lines name no other.
    """
    lists: list[list[re.Match[str]]] = []
    for line in _LIST_NUMBER.finditer(text):
        if not lists or int(line["number"]) == 1:
            lists.append([])
        lists[-1].append(line)
    starts = set()
    for lines in lists:
        is_whole = {int(line["number"]) for line in lines} == set(range(1, shown + 1))
        naming = sum(bool(_NAMES_AN_ANSWER.match(text, line.end())) for line in lines)
        if not is_whole or 2 * naming > len(lines):
            starts |= {line.start("number") for line in lines}
    return starts
