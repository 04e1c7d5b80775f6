"""Parses the raw text of a reply: blanks out its thinking, and reads JSON as models write it.

Thinking may be marked in any brackets. The JSON may have single quotes, bare words, comments and trailing commas.
"""

import json
import re
from collections.abc import Sequence

Span = tuple[int, int]

_NAME = r"(?:think(?:ing)?|thoughts?|reasoning|analysis|reflection|scratch_?pad|monologue|思考)"
_STEM = r"(?:think|thought|reason|analy[sz]|deliberat|draft)"
_FILLER = r"(?:begin|start|end|of|my|inner|internal|hidden|private|chain|process)"
_OPENING_BRACKETS = "<[({◁«‹⟨⟦〈《「【〔"
_CLOSING_BRACKETS = ">])}▷»›⟩⟧〉》」】〕"
_OPENS, _CLOSES = f"[{re.escape(_OPENING_BRACKETS)}]", f"[{re.escape(_CLOSING_BRACKETS)}]"
_CHANNEL_END = rf"<\|channel\|>\ ?final|<channel\|>|<\|close\|>{_NAME}|assistantfinal|\.\.\.done\ thinking"

_MARKER = re.compile(
    rf"""
    (?= [{re.escape(_OPENING_BRACKETS)}\\.] | ^ | assistantfinal | (?<=")[^\W\d] )  # Rules out most positions at once.
    (?:
      (?P<channel> <\|(?:channel|open)\|?>\ ?{_NAME} | \Aanalysis(?=(?-i:[A-Z])) | \Athinking\.\.\.(?=\n) )
    | (?P<channel_end> {_CHANNEL_END} )
    | (?P<fence> ^\ {{0,3}}(?:```|~~~)\ ?{_NAME}\ *+\r?$ )
    | (?P<details> <details[^<>\n]{{0,80}}{_NAME} | <summary>\ ?{_NAME} )
    | (?P<aside> (?:[\[(【]|<!--)\ ?{_NAME}\ ?: (?=\s) | (?<="){_NAME}"\ ?:\ ?\{{ )
    | (?P<tag> (?:\\begin|\\end)? {_OPENS}{{1,2}} [\ |/\\]{{0,3}}
        (?: [\w:|▁]{{0,24}}[_:|▁] | (?:{_FILLER}[\ -]){{1,4}} )?
        (?P<name>{_NAME})
        (?: [_:|▁][\w:|▁]{{0,32}} | (?:[\ -]{_FILLER}){{1,2}} | \ \w{{1,20}}=[^<>\n]{{1,80}} )?
        [\ |.]{{0,3}} {_CLOSES}{{1,2}} )
    | (?P<label> {_OPENS}/? [\w\ -]{{0,30}}? (?P<stem>{_STEM}) [\w\ -]{{0,30}}+ {_CLOSES} )
    )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_CLOSING_TAG = re.compile(r"\A\W*[/\\](?!begin)|(?<![a-z])end(?![a-z])", re.IGNORECASE)
_BLOCK_ENDS = {
    "channel": re.compile(_CHANNEL_END, re.IGNORECASE),
    "fence": re.compile(r"^ {0,3}(?:```|~~~) *\r?$", re.MULTILINE),
    "details": re.compile("</details>", re.IGNORECASE),
}
# Where a tag has no closing form, the next section ends it, as in "[Analysis] ... [Verdict]".
_NEXT_SECTION = re.compile(
    r"<\|end_message\|>"
    r"|^[# ]{0,7}[\[【] ?(?:final[ _]?)?(?:final|answer|verdict|scores|output|response|result) ?[\]】]",
    re.IGNORECASE | re.MULTILINE,
)
_BEFORE_A_MENTION = re.compile(r"(?:[`\"'\u201c]|\b(?:an?|the|its|their|in|inside|of|with|uses?) )\Z", re.IGNORECASE)
_AFTER_A_MENTION = re.compile(r"`| (?:tag|block|token|section|marker)s?\b", re.IGNORECASE)
_MID_SENTENCE = re.compile(r"[\w,] \Z")

MAX_DEPTH = 8

_TOKEN = re.compile(
    r"""
      (?P<comment> //[^\n]* )
    | (?P<string>  "(?:[^"\\]|\\.)*+" )
    | (?P<quoted>  '[^'\n]*+' | \u201c[^\u201c\u201d\n]*+\u201d )
    | (?P<mark>    [{}\[\]:,] )
    | (?P<bare>    [^\s{}\[\]:,"] (?:[^\n{}\[\]:,"/]|/(?!/))*+ )
    | (?P<stray>   " )
    """,
    re.VERBOSE,
)
# The usual verdict, {"1": 7, "2": 4.5}, which is read in one step and not token by token.
_NUMBER_BY_ID = re.compile(r'"([0-9]++)": ?([0-9]++(?:\.[0-9]++)?)')
_NUMBERS_BY_ID = re.compile(rf"\{{\s*+(?:{_NUMBER_BY_ID.pattern}(?:,\s*+|\s*+(?=\}})))++\}}")


def without_thinking(reply: str, shown: Sequence[str] = ()) -> str:
    """Returns the reply with its thinking blanked out, so that all else keeps its position."""
    pieces, position = [], 0
    for start, end in _thinking_spans(reply, shown):
        pieces += [reply[position:start], "\n" * (end - start)]
        position = end
    return "".join([*pieces, reply[position:]])


def _thinking_spans(reply: str, shown: Sequence[str]) -> list[Span]:
    """Returns the parts of the reply that are thinking, in order. A block that never closes runs to the end.

    `shown` holds the items' texts, whose tags a judge may name without opening a block.
    """
    markers = list(_MARKER.finditer(reply))
    closers = _next_closers(markers)
    spans: list[Span] = []
    end = 0
    for marker, closer in zip(markers, closers, strict=True):
        if marker.start() < end:
            continue
        if marker["channel_end"] or _is_closing_tag(marker):
            # Some servers put the opening tag in the prompt.
            end = marker.end()
            spans = [(0, end)]
        elif closer or _opens_a_block_alone(marker, shown):
            end = closer.end() if closer else _end_of_block(marker)
            spans.append((marker.start(), end))
    return spans


def _is_closing_tag(marker: re.Match[str]) -> bool:
    if marker["label"]:
        return marker["label"][1] == "/"
    return bool(marker["tag"] and _CLOSING_TAG.search(marker["tag"]))


def _opens_a_block_alone(marker: re.Match[str], shown: Sequence[str]) -> bool:
    """Returns whether an unclosed marker opens a block. "(a cost analysis)" is prose, as is a tag only spoken of."""
    if marker["label"]:
        return marker["label"].startswith("<") and not _is_mention(marker, shown)
    return not (marker["tag"] and _is_mention(marker, shown))


def _next_closers(markers: Sequence[re.Match[str]]) -> list[re.Match[str] | None]:
    """Returns, for each opening tag, the next closing tag of the same name."""
    by_name: dict[str, re.Match[str]] = {}
    closers: list[re.Match[str] | None] = []
    for marker in reversed(markers):
        # Models mix up names that start alike, as in <think> ... </thought>, so the first letters decide.
        name = (marker["name"] or marker["stem"] or "").lower()[:2]
        if _is_closing_tag(marker):
            by_name[name] = marker
        closers.append(by_name.get(name))
    return closers[::-1]


def _is_mention(tag: re.Match[str], shown: Sequence[str]) -> bool:
    """Returns whether a sentence speaks of the tag, as in "it would monitor <thinking> tags"."""
    before = tag.string[max(0, tag.start() - 10) : tag.start()]
    if _BEFORE_A_MENTION.search(before) or _AFTER_A_MENTION.match(tag.string, tag.end()):
        return True
    if not _MID_SENTENCE.search(before):
        return False
    return tag[0].startswith("(") or any(tag[0] in text for text in shown)


def _end_of_block(opener: re.Match[str]) -> int:
    reply = opener.string
    if opener["aside"]:
        return _matching_bracket(reply, opener.end() - 1 if opener[0].endswith("{") else opener.start())
    ending = _BLOCK_ENDS.get(str(opener.lastgroup), _NEXT_SECTION).search(reply, opener.end())
    return ending.end() if ending else len(reply)


def _matching_bracket(text: str, start: int) -> int:
    opening = text[start]
    closing = _CLOSING_BRACKETS[_OPENING_BRACKETS.index(opening)]
    depth = 0
    for position in range(start, len(text)):
        if text[position] == opening:
            depth += 1
        elif text[position] == closing:
            depth -= 1
        if depth == 0:
            return position + 1
    return len(text)


def parse_at(text: str, start: int) -> tuple[object | None, int]:
    """Returns the object or list that opens at `start`, or None if it is malformed, and how far the text was read.

    An object comes back as a tuple of (key, value) pairs, so that a repeated key is seen. Every
    scalar comes back as a string.
    """
    if usual := _NUMBERS_BY_ID.match(text, start):
        return tuple(_NUMBER_BY_ID.findall(usual[0])), usual.end()
    return parse_tokens(text, start)


def parse_tokens(text: str, start: int) -> tuple[object | None, int]:
    strict: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(text, start):
        word = token.group()
        if token.lastgroup == "comment":
            continue
        if token.lastgroup == "stray":
            return None, len(text)
        if word in ("}", "]") and strict and strict[-1] == ",":
            strict.pop()
        if token.lastgroup == "quoted":
            word = json.dumps(word[1:-1])
        elif token.lastgroup == "bare":
            word = json.dumps(word.strip())
        strict.append(word)
        if word in ("{", "["):
            depth += 1
        elif word in ("}", "]"):
            depth -= 1
        if depth > MAX_DEPTH:
            return None, token.end()
        if depth <= 0:
            try:
                return json.loads("".join(strict), object_pairs_hook=tuple, strict=False), token.end()
            except ValueError:
                return None, token.end()
    return None, len(text)


def last_value_of(key: str, reply: str) -> object:
    """Returns the JSON value after the last mention of the key outside any thinking, or None if there is none."""
    before, quoted, _ = without_thinking(reply).rpartition(f'"{key}"')
    rest = reply[len(before + quoted) :]
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(rest.lstrip().removeprefix(":").lstrip())
    except (ValueError, RecursionError):
        return None
    return value if quoted else None
