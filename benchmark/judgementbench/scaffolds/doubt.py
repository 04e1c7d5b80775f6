"""Whether what follows a verdict could be another verdict, or a correction of it.

Verdicts come in too many layouts to recognise, so this recognises what is harmless, and doubts the
rest. Every number must be accounted for, and so must every mention of the answer that lost.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from judgementbench.scaffolds.corrections import is_correction

_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER = r"\d++(?:\.\d++)?"
ANSWER_NOUN = r"(?:answer|item|idea|option|response|proposal|id)"

# "confidence": 0.8, "ranks": [2, 1], a special token, an HTML entity, an address
_ASIDE = re.compile(
    rf"""(?: \b(?:confidence|certainty)\w{{0,8}}\W{{1,5}}? | "rank\w{{0,4}}"\s?:\s? )
        (?: {_NUMBER}(?:%|/\d+)? | [\[{{][\d\s.,:"]*+[\]}}] )
      | <\|[^<>\n]{{0,30}}\|> | &\#?\w{{1,8}}; | https?://\S+""",
    re.VERBOSE,
)
_COUNT = re.compile(rf"(?<![\d.]){_NUMBER}%?[ -]?(?!points|stars|out\b|because|while|gets|wins)[a-z]{{4,}}")
# $500, co2, 2030, 10,000, "5-10 years", "40% of them", "3 answers"
_QUANTITY = rf"""
      [$£€¥]{_NUMBER}(?:,\d\d\d)*+ | \b[a-z]{{2,}}+-?{_NUMBER} | \b(?:19|20)\d\ds?\b | \b\d{{1,3}}(?:,\d\d\d)++
    | (?:{_NUMBER}\ ?(?:-|\u2013|to)\ ?)? {_NUMBER}
      (?: %(?=\ [a-z]+\ [a-z]) | [\ -](?:year|month|week|day|hour|minute|word|step|million|billion)s?\b )
    | {_NUMBER}\ (?:{ANSWER_NOUN}|reason|flaw|criteria|facet)(?:s\b|(?<=criteria))"""
_LIST_OF_IDS = r"\#?\d{1,6}(?:(?:,|,?\ and|\ &)\ \#?\d{1,6}(?![./]\d))*+"
# Each number is an id ("answers 2 and 5", "#2", "2":), a quantity, or else what may be a score.
_MENTION = re.compile(
    rf"""
      (?P<ids> \b{ANSWER_NOUN}s\ {_LIST_OF_IDS}(?!\.\d)
             | (?:\b{ANSWER_NOUN}(?:[\ _]?\#?|"\s?:\s?"?) | \#) \d{{1,6}}+(?!\.\d)
             | (?<=["'])\d{{1,6}}(?=["']\s?:) )
    | (?P<quantity> {_QUANTITY} )
    | (?P<number> (?<![\w)])-?{_NUMBER} | {_NUMBER} ) (?:\ ?(?:/|out\ of)\ ?(?P<out_of>{_NUMBER}))?
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"[-+>#|\s]*+(\d{1,6})(?:[.)](?!\d)| ?[:|\u2013\u2014]| - )")
_LABEL_ONLY = re.compile(rf"\W*+(?:{ANSWER_NOUN} ?#?)?\d{{1,6}}[\"']? ?[:=|\u2013\u2014\u2192-]+ ?(?=\S)(\D*)")
_RANKS = re.compile(r"\brank(?:ing|ed)\b|\bbest to worst\b|\d\W{0,2}>")
# A number in words, where it is not a count: "deserves eight", but not "one answer" or "two flaws"
_NUMBER_WORD = re.compile(
    rf"""(?: (?<![a-z]\ )|(?<=answer\ )|(?<=\ a\ )|(?<=gets\ )|(?<=deserves\ )|(?<=and\ )|(?<=so\ ) )
        \bone\b(?!\ (?!out|and|for|point)\w)
      | (?<!the\ )(?<!all\ )(?<!these\ )(?<!other\ ) \b(?!one)(?:{"|".join(_NUMBER_WORDS)})\b
        (?= \ (?:out|and|for|to|points?|stars?|is|was|not|instead|rather|because|while|but|wins|gets)\b
          | \ ?[^\w\ -] | $ )""",
    re.MULTILINE | re.VERBOSE,
)

_CLAUSE_END = re.compile(r"[.!?;\n]|,? \b(?:but|while|whereas|although|though|yet|so)\b")
_SIDES = {
    1: re.compile(r"(?<![\w.])1(?![\w]|\.\d)|\b(?:first|former|1st)\b|\b(?:answer|option|winner):? a\b"),
    2: re.compile(r"(?<![\w.])2(?![\w]|\.\d)|\b(?:second|latter|2nd|other)\b|\bb\b"),
}
_PREFERS = re.compile(
    r"\b(?:wins?|winner|won|better|best|stronger|superior|prefer\w*|cho[os]+en?|choice|pick|verdict|beats?|edges?)\b"
)
_FAULTS = re.compile(
    r"""\b(?: not|no|never|lacks?|lacking|fails?|ignores?|misses|only|merely|just|too|less|vague\w*|generic|weak\w*
            | worse|inferior|loses|flaw\w*|unclear|impractical|unrealistic )\b|n't\b""",
    re.VERBOSE,
)
_LOSES = re.compile(r"\b(?:worse|weaker|inferior|loses|lost|tied?|draw|equal(?:ly)?|neither)\b")


def doubts_scores(after: str, scores: Sequence[float | None], scale: tuple[float, float], shown: Sequence[str]) -> bool:
    """Whether the text `after` a verdict could change its `scores`."""
    text = _without_scale(_prepared(after, shown), scale)
    if is_correction(text) or _has_other_numerals(text):
        return True
    list_number = 0
    subject = [1] if len(scores) == 1 else []
    for line in filter(str.strip, text.splitlines()):
        if (label := _LABEL_ONLY.fullmatch(line)) and 0 < len(label[1].strip(" |\"',{}[").split()) < 2:
            return True  # A grade in words or symbols, as in "Answer 1: high".
        numbered = _LIST_NUMBER.match(line)
        if numbered and int(numbered[1]) in (1, list_number + 1):
            list_number = int(numbered[1])
            subject, line = [list_number], line[numbered.end() :]
            if _contradicts_place(line, list_number, scores):
                return True
        restated = _follow(line, subject, scores, scale)
        if restated is None or _contradicts_order(line, scores):
            return True
        subject = restated
    return False


def doubts_winner(after: str, winner: int, shown: Sequence[str]) -> bool:
    """Whether the text `after` a verdict could give the choice to the other answer, or to neither."""
    text = _prepared(after, shown)
    if is_correction(text) or _has_other_numerals(text):
        return True
    is_confirmed = is_rival_named = False
    for clause in _CLAUSE_END.split(text):
        named = {side: found.start() for side, pattern in _SIDES.items() if (found := pattern.search(clause))}
        subject = min(named, key=named.__getitem__, default=None)
        prefers = bool(_PREFERS.search(clause))
        if subject != 3 - winner and (_LOSES.search(clause) or (subject and prefers and _FAULTS.search(clause))):
            return True
        if subject == winner:
            is_confirmed |= prefers
            is_rival_named |= len(named) == 2 and not re.search(r"\b(?:than|over|unlike|beats|compared)\b", clause)
        elif subject:
            if prefers or len(clause.split()) < 3:
                return True
            is_rival_named |= not _FAULTS.search(clause)
    return is_rival_named and not is_confirmed


def _prepared(after: str, shown: Sequence[str]) -> str:
    """In lower case, with numbers as digits, and without the numbers that are plainly about something else."""
    text = _ASIDE.sub(" ", after.lower().replace("\u2019", "'"))
    text = _NUMBER_WORD.sub(lambda word: str(_NUMBER_WORDS.index(word[0])), text)
    from_items = frozenset[str]().union(*map(_counts_in, shown)) if any(map(str.isdigit, text)) else frozenset()
    return _COUNT.sub(lambda count: "some" if count[0] in from_items else count[0], text)


@lru_cache(maxsize=4096)
def _counts_in(item: str) -> frozenset[str]:
    """Such as "40 trees": a judge who writes that is speaking of the item, and gives no score."""
    return frozenset(_COUNT.findall(item.lower()))


def _without_scale(text: str, scale: tuple[float, float]) -> str:
    low, high = (re.escape(f"{end:g}") for end in scale)
    gloss = r"(?: \([a-z ]{1,30}\))?"
    ends = rf"(?<![\d.]){low}{gloss} ?(?:-|\u2013|to) ?{high}(?!\.?\d)"
    meaning = rf"(?<![\d.])(?:{low}|{high})(?:-point| (?:is|being|means|=) (?:the )?(?:best|worst|highest|lowest))"
    return re.sub(rf"{ends}|{meaning}|(?<=[a-z] )out of {high}\b", "the scale", text)


def _has_other_numerals(text: str) -> bool:
    return not text.isascii() and any(character.isnumeric() and not character.isascii() for character in text)


def _follow(
    line: str, subject: list[int], scores: Sequence[float | None], scale: tuple[float, float]
) -> list[int] | None:
    """The ids last spoken of, or None if the line has a number that does not merely repeat their score."""
    is_scored = True
    for mention in _MENTION.finditer(line):
        if mention["ids"]:
            ids = [int(number) for number in re.findall(r"\d+", mention["ids"])]
            is_labelled = line[mention.end() : mention.end() + 2] in (" (", ": ")
            if is_scored or (is_labelled and not line[: mention.start()].endswith(("and ", ", "))):
                subject = []
            subject += ids
            is_scored = False
        elif mention["number"]:
            given = {scores[number - 1] if 1 <= number <= len(scores) else None for number in subject}
            is_on_scale = mention["out_of"] is None or float(mention["out_of"]) == scale[1]
            if given != {float(mention["number"])} or not is_on_scale:
                return None
            subject, is_scored = subject[-1:], True
    return subject


def _ids_in(line: str, count: int) -> list[int]:
    named = (int(number) for mention in _MENTION.finditer(line) for number in re.findall(r"\d+", mention["ids"] or ""))
    return [number for number in named if 1 <= number <= count]


def _contradicts_order(line: str, scores: Sequence[float | None]) -> bool:
    """As in "Ranking: Answer 2 > Answer 1", where the first scored more."""
    ranked = [scores[number - 1] or 0 for number in _ids_in(line, len(scores))] if _RANKS.search(line) else []
    return ranked != sorted(ranked, reverse=True)


def _contradicts_place(entry: str, place: int, scores: Sequence[float | None]) -> bool:
    """As in "1. Answer 2", where the second did not score most."""
    first = re.match(rf"\W*+{ANSWER_NOUN} ?#?(\d{{1,6}})\b", entry)
    if first is None or int(first[1]) == place or max(int(first[1]), place) > len(scores):
        return False
    return scores[int(first[1]) - 1] != sorted((score or 0 for score in scores), reverse=True)[place - 1]
