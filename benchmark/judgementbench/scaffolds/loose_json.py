"""JSON as models write it: with single quotes, bare words, comments and trailing commas."""

import json
import re

from judgementbench.scaffolds.thinking import without_thinking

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


def parse_at(text: str, start: int) -> tuple[object | None, int]:
    """The object or list that opens at `start`, or None if it is not well formed, and how far the text was read.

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
    """The JSON value after the last mention of the key, outside any thinking. None if there is none."""
    before, quoted, _ = without_thinking(reply).rpartition(f'"{key}"')
    rest = reply[len(before + quoted) :]
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(rest.lstrip().removeprefix(":").lstrip())
    except (ValueError, RecursionError):
        return None
    return value if quoted else None
