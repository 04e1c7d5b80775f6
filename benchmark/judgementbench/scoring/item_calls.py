"""Finds the calls behind an entry's score of one item, and marks where their replies mention the item.

Judges name answers by number, and mostly several at a time. All of it is private.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from judgementbench.core.records import Observation
from judgementbench.running.cell_reader import BilledRequest, Exchange
from judgementbench.scaffolds.rounds import Outcome

_NOUN = r"(?:answers?|ideas?|items?|options?|responses?|proposals?|candidates?|ids?|nos?\.)"
_SECTION = r"(?:step|pass|tier|round|group|part|phase|example|criterion)"
_UNIT = (
    r"(?:out of|times|percent|per cent|seconds?|minutes?|hours?|days?|weeks?|months?|years?|people|words|km|kg|miles?"
    r"|metres?|meters?|acres?|degrees?|dollars?|euros?|thousand|million|billion|criteria|categories|things|ways)"
)

# A whole number or a range of them, which is no part of a word, a decimal, a fraction, a time or a sum of money.
_NUMBER = re.compile(
    r"(?<![A-Za-z\d$€£±~≈^])(?<!\d[.:/])(?<![A-Za-z\d]-)(?P<first>\d{1,4})"
    r"(?:(?:[-–]| to | through )(?P<last>\d{1,4}))?"
    r"(?![A-Za-z\d%°×+]|[.:]\d|-[A-Za-z\d]| ?/ ?(?:5|10|100)\b| %)"
)
_SCALES = {(1, 5), (1, 10), (1, 100)}
_CONTEXT = 24

# In the next two, ¤ stands for the number, among the characters on either side of it.
_AN_ANSWER = re.compile(
    rf"(?:\b{_NOUN}[\s*_=\"'#(\[]{{0,4}}|#)¤"  # Answer 7; #7
    rf"|\b(?:top|bottom|best|worst|{_SECTION}) \d+\**:[ *]+¤"  # Top 3: 7
    r"|\d,\d\d?,¤|\d,¤,\d\d?\b|¤,\d\d?,\d",  # 3,7,12
    re.IGNORECASE,
)
_A_QUANTITY = re.compile(
    "|".join(
        [
            rf"\b(?:top|bottom|best|worst|first|last|all|the|these|those|age|{_SECTION}) \**¤",
            r"\b(?:out of|about|around|roughly|nearly|at least|at most|ranges? from) \**¤",
            r"\b(?:an?|gets?|got|earns?|gave it|give it) \**(?:\d+ or )?¤",
            r"\b(?:score[ds]?|scoring|rated|rating|rank|graded?|mark|scale)(?: of| is| from)?[ :=*(\"]{1,5}¤",
            r"\d[\"'*)\]]{0,2} ?(?:[:=→|]|->| [-–—] )[ *\"]{0,3}¤",  # Another answer's score: "3": 7
            r"\d \(¤\)",
            r"(?:[:,;]| and) \(¤\) \w",  # Criteria: (1) impact, (2) cost
            r"\d,¤|¤,\d",  # 7,000 and 7,5
            rf"¤ {_UNIT}\b",
            rf"¤ (?:{_NOUN}|points?)\b(?! (?:to|towards?|in|out|at|the|an?)\b)",  # But "7 points to a gap"
        ]
    ),
    re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^[ \t>#*_]{0,12}(?P<number>\d{1,4})[.)](?!\d)[ \t*_]{0,6}", re.MULTILINE)
_NAMES_AN_ANSWER = re.compile(rf"[(\[]?(?:{_NOUN} ?#?|#)?\d{{1,4}}\b", re.IGNORECASE)


@dataclass(frozen=True)
class Passage:
    text: str = field(repr=False)
    is_mention: bool = False


def passages(text: str, position: int, shown: int) -> list[Passage]:
    """Returns the whole text, cut at each mention of answer number `position`, which is one of `shown`.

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
        is_named = 0 < first <= position <= last <= shown or (first > last and position in (first, last))
        if not is_named or match.start() in list_numbers:
            continue
        before = text[max(match.start() - _CONTEXT, 0) : match.start()].rpartition("\n")[2]
        context = f"{before}¤{text[match.end() : match.end() + _CONTEXT]}"
        if _AN_ANSWER.search(context) or not ((first, last) in _SCALES or _A_QUANTITY.search(context)):
            yield match.span()


def _mere_list_numbers(text: str, shown: int) -> set[int]:
    """Returns where the numbers of ranked lists and of steps start, as those name no answer.

    Such a list names other answers on its lines, or it counts up from 1 and stops short of the last answer.
    """
    lines = list(_LIST_NUMBER.finditer(text))
    has_each_answer_once = sorted(map(_number, lines)) == list(range(1, shown + 1))
    starts = set()
    for its_lines in _lists(text, lines):
        numbers = list(map(_number, its_lines))
        stops_short = numbers == list(range(1, len(numbers) + 1)) and len(numbers) != shown and not has_each_answer_once
        naming = sum(bool(_NAMES_AN_ANSWER.match(text, line.end())) for line in its_lines)
        if stops_short or 2 * naming > len(its_lines):
            starts |= {line.start("number") for line in its_lines}
    return starts


def _lists(text: str, lines: list[re.Match[str]]) -> list[list[re.Match[str]]]:
    """Groups numbered lines into lists, which go on while they count up, or are adjacent and do not start again."""
    lists = [lines[:1]]
    for previous, line in pairwise(lines):
        is_adjacent = text.count("\n", previous.end(), line.start()) == 1
        if _number(line) == _number(previous) + 1 or (is_adjacent and _number(line) != 1):
            lists[-1].append(line)
        else:
            lists.append([line])
    return lists


def _number(line: re.Match[str]) -> int:
    return int(line["number"])


@dataclass(frozen=True)
class Turn:
    """One request for a call, with the item's mentions marked in what came back."""

    request: BilledRequest
    reasoning: Sequence[Passage]
    reply: Sequence[Passage]
    is_counted: bool
    """Whether the scores were read from this reply."""


@dataclass(frozen=True)
class ItemCall:
    """A call that showed the item."""

    number: int
    count: int
    """How many of the entry's calls showed the item, over all its repeats."""
    item: str
    outcome: Outcome = field(repr=False)
    requests: Sequence[BilledRequest]

    @property
    def position(self) -> int:
        """The number by which the reply knows the item."""
        return self.outcome.call.shown.index(self.item) + 1

    @property
    def shown(self) -> int:
        return len(self.outcome.call.shown)

    @property
    def observations(self) -> list[Observation]:
        """The observations that were read from the reply about the item."""
        return [observation for observation in self.outcome.reading.observations if observation.item == self.item]

    @cached_property
    def turns(self) -> list[Turn]:
        """The whole exchange, since a re-ask is often answered with bare scores, and the reasons came before."""
        return list(map(self._turn, self.requests))

    @property
    def mentions(self) -> int:
        return sum(passage.is_mention for turn in self.turns for passage in (*turn.reasoning, *turn.reply))

    def _turn(self, request: BilledRequest) -> Turn:
        if (reply := request.attempt.reply) is None:
            return Turn(request, (), (), is_counted=False)
        reasoning, text = (passages(part, self.position, self.shown) for part in (reply.reasoning, reply.text))
        return Turn(request, reasoning, text, is_counted=reply is self.outcome.reply)


def calls_behind(item: str, exchanges: Sequence[Exchange]) -> list[ItemCall]:
    """Returns the calls that showed an item, among one entry's exchanges on the item's task."""
    showing = [(each.outcome, each.requests) for each in exchanges if each.outcome and item in each.outcome.call.shown]
    return [ItemCall(number, len(showing), item, *call) for number, call in enumerate(showing, 1)]


def most_telling(calls: Sequence[ItemCall]) -> ItemCall | None:
    """Returns the call that mentions the item most, or the first of several that tie."""
    return max(calls, key=lambda call: call.mentions, default=None)
