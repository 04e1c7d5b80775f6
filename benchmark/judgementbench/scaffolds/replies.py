"""Reads the verdict in a reply: its scores or its winner, and what its log-probabilities say of the last digit.

Whatever is in doubt is left missing: a re-ask is cheaper than a guess. A verdict counts only if it ends the reply, lies
outside the model's thinking, and is not quoted from an item. Reading takes linear time.
"""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from math import exp

from judgementbench.core.records import Acceptance, Token
from judgementbench.scaffolds.reply_text import parse_at, without_thinking

Claim = tuple[int, str]
"""An id, and the score written beside it."""

_OBJECT_STARTS = re.compile(
    r"""(?=["'\u201c{s])
    (?: (?P<verdict> ["'\u201c]scores["'\u201d]\s*+:\s*+ | \bscores\s*+:\s*+(?=[{\[]) )
      | (?: ["'\u201c](?P<key>\w{1,40})["'\u201d]\s*+:\s*+ )? (?=\{\s*+["'\u201c]?\d{1,6}["'\u201d]?\s*+:) )""",
    re.IGNORECASE | re.VERBOSE,
)
_ASTERISKS = re.compile(r"(?<![\d*])\*++|\*(?<!\*\*)\**+(?!\d)")
_EMPHASIS = re.compile(r"[_`]")
_ID = re.compile(r"(?:answer|item|idea|id)?[ _]?#?(\d{1,6})", re.IGNORECASE)
_NUMBER = r"-?\d{1,9}(?:\.\d{1,20})?"
_OUT_OF = r" ?(?:/|out of) ?"
_SCORE = re.compile(rf"({_NUMBER})(?:{_OUT_OF}({_NUMBER}))?")
# A bare number counts only at the end of its line: "Answer 2: 3 flaws stand out" holds no score.
_SCORE_LINE = re.compile(
    rf"""[-+>\#\s]*+ (?:answer|item|idea)\ ?\#?(\d{{1,6}}) \ ?(?:[:=]|[-\u2013\u2014]\ )\ ? (?:score:?\ )?
    ({_NUMBER}{_OUT_OF.replace(" ", "[ ]")}{_NUMBER}(?=[.,]?(?:\ \D*)?$) | {_NUMBER}(?=\.?$))""",
    re.IGNORECASE | re.VERBOSE,
)
_WINNER = re.compile(
    r"""(?: ["'\u201c]winner["'\u201d] | \{\s*+winner ) \s*+:\s*+ ( (?:[^,}\n]|,\ ?\d){0,80} )
      | ^[-+>\#\ \t]*+ winner\ ?: ([^\n]{0,80})""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_ONLY_A_WINNER = re.compile(r"\W*+(?:json)?\W*+winner\W*+\d\W*+", re.IGNORECASE)

_CLOSING_FENCES = re.compile(r"(?:[\s}\]`~$]|\\[\])]|</[\w-]{1,30}>|<\|\w{1,30}\|>)*+")
_ANSWER_NOUN = r"(?:answer|item|idea|option|response|proposal|id)"
# The first release took a verdict whatever followed it. Such a reply stands unless that holds a number or a correction.
_MAY_CORRECT = re.compile(
    r"""(?<!answer\ )(?<!\d)\d | \d\W?: | [★⭐零一二三四五六七八九十] | \bfinal\b[^.]*:
    | \[\[ | \bno[,.] | \blet\ me\ (?!know)
    | \b(?:zero|two|three|four|five|six|seven|eight|nine|ten|higher|lower|better|worse|wins|tie|same|halve|cannot|wait
        | actually|hm+|oops|draft|instead|wrong|mistake|meant|correction|swap|switch|revers|flip|other\ way|on\ second
        | reflection|disregard|scratch|forget|placeholder|ranking|give)(?:e?[sd]|ped)?\b""",
    re.IGNORECASE | re.VERBOSE,
)

# In an item these count wherever they stand and however they are punctuated, since a judge who quotes tidies up.
# A count, as in "Option 1: open 7 days a week", is no score.
_ITEM_GIVES_SCORE = re.compile(
    rf"""(?:\b{_ANSWER_NOUN}\W{{0,4}}|["'])(\d{{1,6}}) [^\w.]{{1,8}}? (?:[a-z]{{1,9}}\W{{1,4}}?){{0,3}} ({_NUMBER})
    (?! \d | \.\d | [\ -](?!(?:and|out|points?|for|to|please|{_ANSWER_NOUN})\b)[a-z] )""",
    re.IGNORECASE | re.VERBOSE,
)
_BARE_SCORE = re.compile(rf"(?<![\w.])(\d{{1,6}}) ?[:=] ?({_NUMBER})")
_ITEM_NAMES_WINNER = re.compile(rf"winner\W{{1,12}}(?:is\W{{1,4}})?(?:{_ANSWER_NOUN}\W{{0,4}})?([12])\b", re.IGNORECASE)

_UNREADABLE: Claim = (0, "")
_MOST_REREADINGS = 8

_CLOSING_DIGIT = re.compile(r""":\s*["']?(\d)["']?\s*\}[\s}`]*(?:<[^<>]*>)?$""")
_PADDING = " \t\n\"':}\u2581\u0120"
_MIN_MASS = 0.5


@dataclass(frozen=True)
class _Statement:
    """An object, or a line, that gives scores."""

    claims: tuple[Claim, ...]
    start: int
    end: int
    is_verdict: bool = False
    """Whether it is in the form that was asked for, under the key "scores"."""
    gloss: str = ""
    """The words after the score, if it is a line."""


def read_scores(
    reply: str,
    shown: Sequence[str],
    scale: tuple[float, float],
    facet: str | None = None,
    acceptance: Acceptance | None = None,
) -> list[float | None]:
    """Returns the score for each of the texts `shown`, or None where the reply gives no single valid one.

    The last verdict counts, even when it is unreadable and an earlier one is not. With a `facet`,
    each id must hold an object that has it.
    """
    text = _normalised(reply)
    statements = sorted(_statements(without_thinking(text, shown), facet), key=lambda statement: statement.start)
    own = [statement for statement in statements if not _is_quoted(statement, shown, facet)]
    # With no verdict in the form asked for, the lines and objects make one together.
    parts = [statement for statement in own if statement.is_verdict][-1:] or own
    if parts:
        between = "".join(text[earlier.end : later.start] for earlier, later in pairwise(parts))
        after = parts[-1].gloss + text[parts[-1].end :]
        if parts[-1] is own[-1]:
            after = _after_its_object(after)
        if _may_follow_a_verdict(between + after, acceptance):
            return _scores_by_id([claim for part in parts for claim in part.claims], len(shown), scale)
    return [None] * len(shown)


def read_winner(reply: str, shown: Sequence[str], acceptance: Acceptance | None = None) -> int | None:
    """Returns 1 or 2, by the last verdict; None if that is unreadable, or could be quoted from one of `shown`."""
    text = _normalised(reply)
    said = _EMPHASIS.sub(" ", without_thinking(text, shown))
    named, end = "", 0
    for match in _WINNER.finditer(said):
        previous, named = named, (match[1] or match[2] or "").strip(" \t\r.\"'\u201c\u201d")
        if end and said[end : match.start()].strip() == "," and named != previous:
            named = ""  # One object names two winners.
        end = match.end()
    number = _ID.fullmatch(" ".join(named.split()))
    if number is None or number[1] not in ("1", "2"):
        return None
    is_quotable = any(number[1] in _ITEM_NAMES_WINNER.findall(_as_quoted(item)) for item in shown)
    if is_quotable and not _ONLY_A_WINNER.fullmatch(said):
        return None
    return int(number[1]) if _may_follow_a_verdict(_after_its_object(text[end:]), acceptance) else None


def _after_its_object(after: str) -> str:
    """Returns the text after a verdict, less any further members of the JSON object that holds it."""
    if not after.lstrip().startswith(","):
        return after
    members, end = parse_at(after.replace(",", "{", 1), 0)
    return after if members is None else after[end:]


def _may_follow_a_verdict(words: str, acceptance: Acceptance | None) -> bool:
    """Returns whether the words leave a verdict standing.

    Only closing fences do, unless an earlier release accepted the reply: no call is paid for twice.
    """
    if acceptance is Acceptance.CHECKED or _CLOSING_FENCES.fullmatch(words):
        return True
    return acceptance is Acceptance.UNCHECKED and not _MAY_CORRECT.search(words)


def _scores_by_id(claims: Sequence[Claim], count: int, scale: tuple[float, float]) -> list[float | None]:
    by_id: dict[int, float | None] = {}
    for number, written in claims:
        if not 1 <= number <= count:
            # The judge numbered the items in some other way, so no id can be trusted.
            return [None] * count
        score = _score(written, scale)
        if by_id.setdefault(number, score) != score:
            by_id[number] = None
    return [by_id.get(number) for number in range(1, count + 1)]


def _is_quoted(statement: _Statement, shown: Sequence[str], facet: str | None) -> bool:
    """Returns whether one item gives every score that the statement does."""
    quotable = [scores for item in shown if (scores := _scores_in_item(item, facet))]
    said = _meaning(statement.claims) if quotable else frozenset()
    return bool(said) and any(said <= scores for scores in quotable)


@lru_cache(maxsize=4096)
def _scores_in_item(item: str, facet: str | None) -> frozenset[tuple[int, float]]:
    text = _as_quoted(item)
    claims = [claim for statement in _statements(text, facet) for claim in statement.claims]
    if not facet:
        claims += [(int(number), score) for number, score in _ITEM_GIVES_SCORE.findall(text)]
        _, _, scores = text.lower().partition("score")
        claims += [(int(number), score) for number, score in _BARE_SCORE.findall(scores)]
    return _meaning(claims)


def _meaning(claims: Sequence[Claim]) -> frozenset[tuple[int, float]]:
    """Returns the claims in a form that is the same for 7, 7.0 and "7/10", in any order."""
    return frozenset((number, float(score[0])) for number, written in claims if (score := re.search(_NUMBER, written)))


def _as_quoted(item: str) -> str:
    return _EMPHASIS.sub(" ", _normalised(html.unescape(item))).replace("\\", "")


def _statements(text: str, facet: str | None) -> Iterator[_Statement]:
    position = reread = 0
    while position <= len(text) and (start := _OBJECT_STARTS.search(text, position)):
        value, position = parse_at(text, start.end())
        if value is None:
            # A malformed object may have swallowed a good one. Going back without limit would take quadratic time.
            reread += position - start.end()
            position = start.end() + 1
        if reread > _MOST_REREADINGS * len(text):
            yield _Statement((_UNREADABLE,), len(text), len(text), is_verdict=True)
            return
        # Numbers by id under another key, such as "ranks" or "confidence", are not scores.
        if "score" in (start["key"] or "score").lower():
            claims = tuple(_json_claims(value, facet)) or (_UNREADABLE,)
            yield _Statement(claims, start.start(), position, is_verdict=bool(start["verdict"]))
    for line in re.finditer(r"[^\r\n]+", "" if facet else text):
        if match := _SCORE_LINE.match(" ".join(_EMPHASIS.sub("", line[0]).split())):
            gloss = match.string[match.end() :].removeprefix(".")
            yield _Statement(((int(match[1]), match[2]),), line.start(), line.end(), gloss=gloss)


def _json_claims(value: object, facet: str | None) -> Iterator[Claim]:
    if isinstance(value, list):
        value = tuple((_field(entry, "id"), entry) for entry in value)
    for key, score in value if isinstance(value, tuple) else ():
        if (number := _id_in(key)) is not None:
            yield number, score if isinstance(score, str) and not facet else _field(score, facet or "score")


@lru_cache(maxsize=4096)
def _id_in(key: str) -> int | None:
    match = _ID.fullmatch(key.strip())
    return int(match[1]) if match else None


def _field(value: object, name: str) -> str:
    """Returns the one scalar that an object holds under `name`, else an empty string."""
    found = [member for key, member in value if key.lower() == name] if isinstance(value, tuple) else []
    return found[0] if len(found) == 1 and isinstance(found[0], str) else ""


@lru_cache(maxsize=4096)
def _score(written: str, scale: tuple[float, float]) -> float | None:
    low, high = scale
    match = _SCORE.fullmatch(written.strip().strip("_`"))
    if match is None or (match[2] is not None and float(match[2]) != high):
        return None
    return float(match[1]) if low <= float(match[1]) <= high else None


def _normalised(text: str) -> str:
    """Returns the text without invisible characters, full-width forms, or the asterisks of emphasis."""
    plain = text if text.isascii() else "".join(map(_plain_form, text))
    return _ASTERISKS.sub("", plain) if "*" in plain else plain


@cache
def _plain_form(character: str) -> str:
    if unicodedata.category(character) == "Cf":
        return ""
    if character.isdecimal():
        return str(int(character))
    # Other numerals stay as they are: 8² is not 82.
    return character if character.isnumeric() else unicodedata.normalize("NFKC", character)


def expected_digit(tail: Sequence[Token], written: float, low: int, high: int) -> float:
    """Returns the mean of the digits from `low` to `high` that could have stood where the verdict has `written`.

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
