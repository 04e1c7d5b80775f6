"""Reading scores from a reply. Whatever is in doubt is left missing: a re-ask is cheaper than a guess."""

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
_THINKING_STARTS = re.compile(r"<think(?:ing)?>", re.IGNORECASE)

_VERDICT_STARTS = re.compile(
    r"""["'\u201c]scores["'\u201d]\s*+:\s*+
      | \bscores\s*+:\s*+(?=[{\[])
      | (?=\{\s*+["'\u201c]?\d{1,6}["'\u201d]?\s*+:)""",
    re.IGNORECASE | re.VERBOSE,
)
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


@dataclass(frozen=True)
class _Verdict:
    claims: tuple[Claim, ...]
    end: int


def read_scores(reply: str, shown: Sequence[str], scale: tuple[float, float]) -> list[float | None]:
    """The score for each of the texts `shown`, or None where the reply gives no single valid one.

    The last verdict counts, even when it is unreadable and an earlier one is not. A verdict that
    stands in one of the texts is a quotation, and counts for nothing.
    """
    claims = _final_claims(_without_thinking(_visible(reply)), shown)
    if any(not 1 <= number <= len(shown) for number, _ in claims):
        # The judge numbered the items in some other way, so no id can be trusted.
        claims = []
    values = defaultdict(set)
    for number, written in claims:
        values[number].add(_score(written, scale))
    return [values[number].pop() if len(values[number]) == 1 else None for number in range(1, len(shown) + 1)]


def _final_claims(reply: str, shown: Sequence[str]) -> list[Claim]:
    quoted = {claims for text in shown for claims in _quotable(text)}
    own = [verdict for verdict in _verdicts(reply) if verdict.claims not in quoted]
    if not own:
        return [claim for claim in _line_claims(reply) if (claim,) not in quoted]
    # Lines after the JSON may take a score back, but supply none that it lacks.
    final = own[-1]
    given = {number for number, _ in final.claims}
    later = _line_claims(reply[final.end :])
    return [*final.claims, *(claim for claim in later if claim[0] in given and (claim,) not in quoted)]


@lru_cache(maxsize=4096)
def _quotable(text: str) -> frozenset[tuple[Claim, ...]]:
    """Everything in an item that would read as a verdict if a judge quoted it."""
    text = _visible(text)
    verdicts = [verdict.claims for verdict in _verdicts(text) if verdict.claims]
    return frozenset([*verdicts, *((claim,) for claim in _line_claims(text))])


def _verdicts(text: str) -> Iterator[_Verdict]:
    position = 0
    while start := _VERDICT_STARTS.search(text, position):
        value, position = parse_at(text, start.end()) or (None, start.end() + 1)
        yield _Verdict(tuple(_json_claims(value)), position)
        if position > len(text):
            return


def _json_claims(value: object) -> Iterator[Claim]:
    if isinstance(value, list):
        value = tuple((_field(each, "id"), each) for each in value)
    for key, score in value if isinstance(value, tuple) else ():
        if number := _ID.fullmatch(key.strip()):
            yield int(number[1]), score if isinstance(score, str) else _field(score, "score")


def _field(value: object, name: str) -> str:
    """The one scalar that an object holds under `name`, else an empty string."""
    found = [each for key, each in value if key.lower() == name] if isinstance(value, tuple) else []
    return found[0] if len(found) == 1 and isinstance(found[0], str) else ""


def _line_claims(text: str) -> list[Claim]:
    lines = (" ".join(re.sub(r"[*_`]", "", line).split()) for line in text.splitlines())
    return [(int(match[1]), match[2]) for match in map(_SCORE_LINE.match, lines) if match]


def _score(written: str, scale: tuple[float, float]) -> float | None:
    low, high = scale
    match = _SCORE.fullmatch(written.strip())
    if match is None or (match[2] is not None and float(match[2]) != high):
        return None
    return float(match[1]) if low <= float(match[1]) <= high else None


def _visible(text: str) -> str:
    return text if text.isascii() else "".join(each for each in text if unicodedata.category(each) != "Cf")


def _without_thinking(reply: str) -> str:
    # Some servers put the opening tag in the prompt, so a closing tag alone also ends a thought.
    return _THINKING_STARTS.split(_THINKING_ENDS.split(reply)[-1])[0]
