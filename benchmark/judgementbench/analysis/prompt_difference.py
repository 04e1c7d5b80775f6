"""How two entries' prompts for one task differ. All of it is private."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from judgementbench.core.records import Call

_CONTEXT_LINES = 2
_MOST_WORDS = 3000
"""A longer change is marked as a whole, since matching words takes quadratic time."""


@dataclass(frozen=True)
class Piece:
    text: str = field(repr=False)
    differs: bool = False


@dataclass(frozen=True)
class Block:
    """Some lines of each prompt, to be shown side by side."""

    a: Sequence[Piece]
    b: Sequence[Piece]


def prompt_difference(a: Sequence[Call], b: Sequence[Call]) -> list[list[Block]]:
    """Each stretch in which the first calls of their steps differ, with the lines around it."""
    a_lines, b_lines = _lines(a), _lines(b)
    matcher = SequenceMatcher(None, a_lines, b_lines, autojunk=False)
    return [
        [
            _block("\n".join(a_lines[a_start:a_end]), "\n".join(b_lines[b_start:b_end]))
            for _, a_start, a_end, b_start, b_end in stretch
        ]
        for stretch in matcher.get_grouped_opcodes(_CONTEXT_LINES)
    ]


def _lines(calls: Sequence[Call]) -> list[str]:
    firsts: dict[str, Call] = {}
    for call in calls:
        firsts.setdefault(call.step, call)
    return [line for call in firsts.values() for line in _lines_of(call, is_one_of_several=len(firsts) > 1)]


def _lines_of(call: Call, *, is_one_of_several: bool) -> Iterator[str]:
    if is_one_of_several:
        yield f"[step: {call.step or 'scoring'}]"
    if call.system:
        yield from ("[system prompt]", *call.system.splitlines(), "[prompt]")
    yield from call.prompt.splitlines()


def _block(a: str, b: str) -> Block:
    a_words, b_words = (re.findall(r"\S+\s*|\s+", text) for text in (a, b))
    if a == b or len(a_words) + len(b_words) > _MOST_WORDS:
        return Block([Piece(a, a != b)], [Piece(b, a != b)])
    a_pieces, b_pieces = [], []
    for change, a_start, a_end, b_start, b_end in SequenceMatcher(None, a_words, b_words).get_opcodes():
        a_pieces.append(Piece("".join(a_words[a_start:a_end]), change != "equal"))
        b_pieces.append(Piece("".join(b_words[b_start:b_end]), change != "equal"))
    return Block(a_pieces, b_pieces)
