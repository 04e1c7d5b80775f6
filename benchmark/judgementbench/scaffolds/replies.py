"""Reading a verdict from a reply. Whatever is in doubt is left missing: a re-ask is cheaper than a guess."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from judgementbench.scaffolds.loose_json import parse_at

Claim = tuple[int, str]
"""An id, and the score written beside it."""

_THINKING_ENDS = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_THINKING_STARTS = re.compile(r"^[ \t]*<think(?:ing)?>", re.IGNORECASE | re.MULTILINE)

_OBJECT_STARTS = re.compile(
    r"""(?P<verdict> ["'\u201c]scores["'\u201d]\s*+:\s*+ | \bscores\s*+:\s*+(?=[{\[]) )
      | (?: ["'\u201c](?P<key>\w{1,40})["'\u201d]\s*+:\s*+ )? (?=\{\s*+["'\u201c]?\d{1,6}["'\u201d]?\s*+:)""",
    re.IGNORECASE | re.VERBOSE,
)
_EMPHASIS = re.compile(r"[*_`]")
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

_UNREADABLE: Claim = (0, "")
_MOST_MALFORMED = 50


@dataclass(frozen=True)
class _Statement:
    """An object, or a line, that gives scores."""

    claims: tuple[Claim, ...]
    position: int
    is_verdict: bool = False
    """Whether it is in the form that was asked for, under the key "scores"."""


def read_scores(
    reply: str, shown: Sequence[str], scale: tuple[float, float], facet: str | None = None
) -> list[float | None]:
    """The score for each of the texts `shown`, or None where the reply gives no single valid one.

    The last verdict counts, even when it is unreadable and an earlier one is not. A verdict that
    stands in one of the texts is a quotation, and counts for nothing. With a `facet`, each id
    must hold an object that has it.
    """
    claims = _final_claims(without_thinking(_visible(reply)), shown, facet)
    if any(not 1 <= number <= len(shown) for number, _ in claims):
        # The judge numbered the items in some other way, so no id can be trusted.
        claims = []
    values = defaultdict(set)
    for number, written in claims:
        values[number].add(_score(written, scale))
    return [values[number].pop() if len(values[number]) == 1 else None for number in range(1, len(shown) + 1)]


def read_winner(reply: str, shown: Sequence[str]) -> int | None:
    """1 or 2, by the last verdict; None if that is unreadable, or could be a quotation from one of `shown`."""
    said = without_thinking(_visible(reply)).strip()
    verdicts = _winners(said)
    is_quotable = any(verdict in _winners(_visible(text)) for verdict in verdicts[-1:] for text in shown)
    if not verdicts or (is_quotable and not _ONLY_A_WINNER.fullmatch(said)):
        return None
    number = _ID.fullmatch(verdicts[-1])
    return int(number[1]) if number and number[1] in ("1", "2") else None


def _winners(text: str) -> list[str]:
    """What each verdict names. An object that names two different winners names neither."""
    text, winners, end = _EMPHASIS.sub("", text), list[str](), 0
    for match in _WINNER.finditer(text):
        named = (match[1] or match[2] or "").strip(" \t\r.\"'\u201c\u201d")
        is_same_object = winners and text[end : match.start()].strip() == ","
        winners.append("" if is_same_object and named != winners[-1] else named)
        end = match.end()
    return winners


def _final_claims(reply: str, shown: Sequence[str], facet: str | None) -> list[Claim]:
    quoted = {claims for text in shown for claims in _quotable(text, facet)}
    own = [each for each in _statements(reply, facet) if each.claims not in quoted]
    final = next((each for each in reversed(own) if each.is_verdict), None)
    if final is None:
        return [claim for each in own for claim in each.claims]
    # What follows the verdict may cast doubt on a score, but supplies none that the verdict lacks.
    doubtable = {number for number, _ in (*final.claims, _UNREADABLE)}
    later = (claim for each in own if each.position > final.position for claim in each.claims)
    return [*final.claims, *(claim for claim in later if claim[0] in doubtable)]


@lru_cache(maxsize=4096)
def _quotable(text: str, facet: str | None) -> frozenset[tuple[Claim, ...]]:
    """Everything in an item that would read as scores if a judge quoted it."""
    return frozenset(each.claims for each in _statements(_visible(text), facet) if each.claims != (_UNREADABLE,))


def _statements(text: str, facet: str | None) -> Iterator[_Statement]:
    position = malformed = 0
    while position <= len(text) and (start := _OBJECT_STARTS.search(text, position)):
        value, position = parse_at(text, start.end()) or (None, start.end() + 1)
        # Each failure may have scanned all the rest, so a runaway reply would take quadratic time.
        if (malformed := malformed + (value is None)) > _MOST_MALFORMED:
            yield _Statement((_UNREADABLE,), len(text), is_verdict=True)
            return
        # Numbers by id under another key, such as "ranks" or "confidence", are not scores.
        if "score" in (start["key"] or "score").lower():
            yield _Statement(tuple(_json_claims(value, facet)) or (_UNREADABLE,), start.start(), bool(start["verdict"]))
    for line in re.finditer(r"[^\r\n]+", "" if facet else text):
        if match := _SCORE_LINE.match(" ".join(_EMPHASIS.sub("", line[0]).split())):
            yield _Statement(((int(match[1]), match[2]),), line.start())


def _json_claims(value: object, facet: str | None) -> Iterator[Claim]:
    if isinstance(value, list):
        value = tuple((_field(each, "id"), each) for each in value)
    for key, score in value if isinstance(value, tuple) else ():
        if number := _ID.fullmatch(key.strip()):
            yield int(number[1]), score if isinstance(score, str) and not facet else _field(score, facet or "score")


def _field(value: object, name: str) -> str:
    """The one scalar that an object holds under `name`, else an empty string."""
    found = [each for key, each in value if key.lower() == name] if isinstance(value, tuple) else []
    return found[0] if len(found) == 1 and isinstance(found[0], str) else ""


def _score(written: str, scale: tuple[float, float]) -> float | None:
    low, high = scale
    match = _SCORE.fullmatch(written.strip())
    if match is None or (match[2] is not None and float(match[2]) != high):
        return None
    return float(match[1]) if low <= float(match[1]) <= high else None


def _visible(text: str) -> str:
    return text if text.isascii() else "".join(each for each in text if unicodedata.category(each) != "Cf")


def without_thinking(reply: str) -> str:
    # Some servers put the opening tag in the prompt, so a closing tag alone also ends a thought.
    return _THINKING_STARTS.split(_THINKING_ENDS.split(reply)[-1])[0]
