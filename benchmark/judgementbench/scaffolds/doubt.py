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
_SCORE_UNIT = r"(?:point|star|mark|score|grade|rating)"
_NOT_COUNTED = rf"(?:{_SCORE_UNIT}s?|out|and|for|because|while|whereas|overall|gets|wins|deserves)\b"
# "40 trees", "covid-19"
_COUNT = re.compile(
    rf"(?<![\d.]){_NUMBER}%?[ -]?(?!{_NOT_COUNTED})[a-z]{{4,}}|\b(?!{ANSWER_NOUN}|{_SCORE_UNIT})[a-z]++-?{_NUMBER}"
)
# $500 (but not LaTeX's $8$), co2, 2030, 10,000, "5-10 years", "40% of them", "3 answers", "has 3 big flaws"
_QUANTITY = rf"""
      [$£€¥]{_NUMBER}(?:,\d\d\d)*+(?!\ ?(?:/\d+)?[$\\]) | \bco2\b | \b(?:19|20)\d\ds?\b | \b\d{{1,3}}(?:,\d\d\d)++
    | (?:{_NUMBER}\ ?(?:-|\u2013|to)\ ?)? {_NUMBER}
      (?: %(?=\ [a-z]+\ [a-z])(?!\ of\ the\ {_SCORE_UNIT})
        | [\ -](?:year|month|week|day|hour|minute|word|step|million|billion)s?\b )
    | \bby\ (?:\d++[-\u2013])?{_NUMBER}% | \b24/7\b
    | \b\d++[a-z]\b | \b(?:top|bottom)\ \d++\ (?=[a-z]) | \b\d++\ of\ the\ \d++(?=\ {ANSWER_NOUN}s)
    | {_NUMBER}\ (?:{ANSWER_NOUN}|reason|flaw|criteria|facet)(?:s\b|(?<=criteria))
    | \b(?:has|have|costs?|needs?|takes?|lists?|names|offers?|covers?|requires?|proposes?|by|with|for|in|within)
      \ {_NUMBER} (?:\ (?!{_NOT_COUNTED})[a-z]{{3,}}){{1,2}} (?<=[a-z]{{3}}s) (?<![su]s)\b"""
_LIST_OF_IDS = r"\#?\d{1,6}(?:(?:,|,?\ and|\ &)\ \#?\d{1,6}(?![./]\d))*+"
# Each number is an id ("answers 2 and 5", "#2", "2":), a quantity, or else what may be a score.
_MENTION = re.compile(
    rf"""
      (?P<ids> \b{ANSWER_NOUN}s\ {_LIST_OF_IDS}(?!\.\d)
             | (?:\b{ANSWER_NOUN}[\ _]?\#? | \bid"\s?:\s?"? | \#) \d{{1,6}}+(?!\.\d|/\d)
             | (?<=["'])\d{{1,6}}(?=["']\s?:) )
    | (?P<quantity> {_QUANTITY} )
    | (?P<number> (?<![\w)])-?{_NUMBER} | {_NUMBER} ) (?:\ ?(?:/|out\ of)\ ?(?P<out_of>{_NUMBER}))?
    """,
    re.VERBOSE,
)
# In "I give the first answer 8", what follows the noun is no id.
_ANSWER_WITHOUT_ID = re.compile(rf"\b(?:this|each|every|final|first|second|third|last|other) {ANSWER_NOUN}(?= \d)")
_ANNOUNCES_SCORES = re.compile(r"\bfinal\b[^:.\n]{0,30}:")
_LIST_NUMBER = re.compile(r"[-+>#|\s]*+(\d{1,6})(?:[.)](?!\d)| ?[:|\u2013\u2014]| - )")
_LABEL_ONLY = re.compile(rf"\W*+(?:{ANSWER_NOUN} ?#?)?\d{{1,6}}[\"']? ?[:=|\u2013\u2014\u2192-]+ ?(?=\S)(\D*)")
_RANKS = re.compile(r"\brank(?:ing|ed)\b|\bbest to worst\b|\d\W{0,2}>")
# A number in words, where it is not a count: "deserves eight", but not "one answer" or "two flaws"
_NUMBER_WORD = re.compile(
    rf"""(?: (?<![a-z]\ )|(?<=answer\ )|(?<=\ a\ )|(?<=gets\ )|(?<=deserves\ )|(?<=and\ )|(?<=so\ ) )
        \bone\b(?!\ (?!out|and|for|{_SCORE_UNIT})\w)
      | (?<!the\ )(?<!all\ )(?<!these\ )(?<!other\ ) \b(?!one)(?:{"|".join(_NUMBER_WORDS)})\b
        (?= \ (?:out|and|for|to|{_SCORE_UNIT}s?|is|was|not|instead|rather|because|while|but|wins|gets)\b
          | \ ?[^\w\ -] | $ )""",
    re.MULTILINE | re.VERBOSE,
)

_CLAUSE_END = re.compile(r'[.!?;\n]|": ?|,? \b(?:but|while|whereas|although|though|yet|so|because|since)\b')
_ANSWER_PATTERNS = {
    1: re.compile(r"(?<![\w.])1(?![\w]|\.\d)|\b(?:first|former|1st)\b|\b(?:answer|option|winner):? a\b|\ba\W*+$"),
    2: re.compile(r"(?<![\w.])2(?![\w]|\.\d)|\b(?:second|latter|2nd|other)\b|\bb\b"),
}
_PREFERS = re.compile(
    r"\b(?:wins?|winner|won|better|best|stronger|superior|prefer\w*|cho[os]+en?|choice|pick|verdict|beats?|edges?"
    r"|ahead|final|vote|takes it)\b"
)
_DECIDES = re.compile(r"\b(?:wins|winner|final|verdict|i (?:choose|pick|prefer|go))\b")
_REFERS_BACK = re.compile(r"\b(?:it|this|that|these)\b")
_STARTS_A_CLAUSE = re.compile(
    rf"\W*+(?:(?:and|also|however|meanwhile|(?:in|by) (?:contrast|comparison))\W++)?(?:the )?(?:{ANSWER_NOUN} ?#?)?"
)
_COMPARES = re.compile(r"\b(?:than|over|unlike|beats|compared)\b")
_CRITICISES = re.compile(
    r"""\b(?: not|no|nothing|never|lacks?|lacking|fails?|ignores?|misses|only|merely|just|too|less|vague\w*
            | generic|weak\w*|worse|inferior|loses|flaw\w*|unclear|impractical|unrealistic )\b|n't\b""",
    re.VERBOSE,
)
_LOSES = re.compile(r"\b(?:worse|weaker|inferior|loses?|lost|tied?|draw|equal(?:ly)?|neither)\b")


def may_change_scores(
    after: str, scores: Sequence[float | None], scale: tuple[float, float], shown: Sequence[str]
) -> bool:
    """Whether the text `after` a verdict could change its `scores`."""
    if not after.strip("}` \n"):
        return False  # The reply ends with its verdict, as most do.
    text = _ANSWER_WITHOUT_ID.sub("that one", _without_scale(_normalised(after, shown), scale))
    if is_correction(text) or _has_other_numerals(text) or _announces_other_scores(text):
        return True
    list_number = 0
    subject = [1] if len(scores) == 1 else []
    for line in filter(str.strip, text.splitlines()):
        if (label := _LABEL_ONLY.fullmatch(line)) and 0 < len(label[1].strip(" |\"',{}[").split()) < 3:
            return True  # A grade in words or symbols, as in "Answer 1: very good".
        numbered = _LIST_NUMBER.match(line)
        if numbered and int(numbered[1]) in (1, list_number + 1):
            list_number = int(numbered[1])
            subject, line = [list_number], line[numbered.end() :]
            if _contradicts_place(line, list_number, scores):
                return True
        restated = _subject_if_consistent(line, subject, scores, scale)
        if restated is None or _contradicts_order(line, scores):
            return True
        subject = restated
    return False


def may_change_winner(after: str, winner: int, shown: Sequence[str]) -> bool:
    """Whether the text `after` a verdict could give the choice to the other answer, or to neither."""
    text = _normalised(after, shown)
    if is_correction(text) or _has_other_numerals(text):
        return True
    rival = 2 if winner == 1 else 1
    is_confirmed = is_rival_described = False
    subject = None
    for clause in _CLAUSE_END.split(text):
        positions = {
            side: match.start() for side, pattern in _ANSWER_PATTERNS.items() if (match := pattern.search(clause))
        }
        if not positions and _DECIDES.search(clause) and not _REFERS_BACK.search(clause):
            return True  # It may name the rival by what it says, as in "the orchard wins".
        # A clause that names neither goes on about the last one named.
        subject = min(positions, key=positions.__getitem__, default=subject)
        prefers = bool(_PREFERS.search(clause))
        if subject == rival:
            if prefers or (positions and not _describes(clause, positions[rival])):
                return True
            if _CRITICISES.search(clause):
                is_rival_described = False
            elif positions:
                is_rival_described = True
            continue
        is_criticised = _LOSES.search(clause) or (subject and prefers and _CRITICISES.search(clause))
        if is_criticised or (rival in positions and not _COMPARES.search(clause, positions[winner], positions[rival])):
            return True
        if subject and prefers:
            is_confirmed = True
    return is_rival_described and not is_confirmed


def _describes(clause: str, position: int) -> bool:
    """Whether the clause starts with the answer named at `position`, and says something of it."""
    return bool(_STARTS_A_CLAUSE.fullmatch(clause, 0, position)) and len(clause.split()) > 2


def _normalised(after: str, shown: Sequence[str]) -> str:
    """In lower case, with numbers as digits, and without the numbers that are plainly about something else."""
    text = _ASIDE.sub(" ", after.lower().replace("\u2019", "'"))
    text = _NUMBER_WORD.sub(lambda word: str(_NUMBER_WORDS.index(word[0])), text)
    from_items: set[str] = set()
    if any(map(str.isdigit, text)):
        from_items.update(*map(_counts_in, shown))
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
    return any(character.isnumeric() or character in "★☆⭐" for character in text if not character.isascii())


def _announces_other_scores(text: str) -> bool:
    """As in "Final: Answer 1 is excellent", where no number shows them to be the same."""
    _, *announced = _ANNOUNCES_SCORES.split(text)
    return bool(announced) and not any(mention["number"] for mention in _MENTION.finditer(announced[-1]))


def _subject_if_consistent(
    line: str, subject: list[int], scores: Sequence[float | None], scale: tuple[float, float]
) -> list[int] | None:
    """The ids last spoken of, or None if the line has a number that does not merely repeat their score."""
    is_scored = True
    for mention in _MENTION.finditer(line):
        if mention["ids"]:
            ids = [int(number) for number in re.findall(r"\d+", mention["ids"])]
            if not all(1 <= number <= len(scores) for number in ids):
                return None
            is_labelled = line[mention.end() : mention.end() + 2] in (" (", ": ")
            if is_scored or (is_labelled and not line[: mention.start()].endswith(("and ", ", "))):
                subject = []
            subject += ids
            is_scored = False
        elif mention["number"]:
            subject_scores = {scores[number - 1] if 1 <= number <= len(scores) else None for number in subject}
            is_on_scale = mention["out_of"] is None or float(mention["out_of"]) == scale[1]
            if subject_scores != {float(mention["number"])} or not is_on_scale:
                return None
            subject, is_scored = subject[-1:], True
    return subject


def _ids_in(line: str, count: int) -> list[int]:
    ids: list[int] = []
    for mention in _MENTION.finditer(line):
        if mention["ids"]:
            ids += map(int, re.findall(r"\d+", mention["ids"]))
    return [number for number in ids if 1 <= number <= count]


def _contradicts_order(line: str, scores: Sequence[float | None]) -> bool:
    """As in "Ranking: Answer 2 > Answer 1", where the first scored more."""
    if not _RANKS.search(line):
        return False
    ranked = [scores[number - 1] or 0 for number in _ids_in(line, len(scores))]
    return ranked != sorted(ranked, reverse=True)


def _contradicts_place(entry: str, place: int, scores: Sequence[float | None]) -> bool:
    """As in "1. Answer 2", where the second did not score most."""
    first = re.match(rf"\W*+{ANSWER_NOUN} ?#?(\d{{1,6}})\b", entry)
    if first is None:
        return False
    number = int(first[1])
    if number == place or max(number, place) > len(scores):
        return False
    best_first = sorted((score or 0 for score in scores), reverse=True)
    return scores[number - 1] != best_first[place - 1]
