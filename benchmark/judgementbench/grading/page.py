"""Renders a packet as one HTML file, which holds its content encrypted and the scripts in `templates/`."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, starmap

from jinja2 import Environment, PackageLoader, StrictUndefined

from judgementbench.core.phrases import counted
from judgementbench.grading.contents import Contents, Question
from judgementbench.grading.returns import ITERATIONS, SAVE_FORMAT, SAVE_SUFFIX, SAVE_VERSION, encrypt
from judgementbench.tables.columns import MAX_TEXT

_DIRECTIONS = {"L": "ltr", "R": "rtl", "AL": "rtl"}
_LINE = re.compile(r".*\n|.+")
_FENCED = re.compile(r"(^ *```[^`\n]*\n.*?(?:^ *```[^\n]*\n?|\Z))", re.MULTILINE | re.DOTALL)
# A short line with more below it, so that "# of visits is the figure to watch" gains no weight.
_HEADING = re.compile(r"#{1,6} (?=.{1,80}\n)")
_LEAD = re.compile(r" *(?:(?:[-+*>]|\d{1,3}[.)]) +)?")
_CELL = re.compile(r"(\| ?)((?:\\\||`[^`]*`|[^|])*)")
_RULE = re.compile(r"\s*:?-{2,}:?\s*")
# Each group is named for the tag that styles what lies between its marks.
_INLINE = re.compile(
    r"""
      ` (?P<code> [^`]+ ) `
    | (?<![A-Za-z0-9/]) \*\* (?P<strong> [^\s*] [^*]* ) \*\*
    | (?<!\S) [*_] (?P<em> [^\s*_] [^*_]* ) (?<!\s) [*_] (?!\w)
    """,
    re.VERBOSE,
)
_UNUSUAL = re.compile(r"[^ -~\t\n]")
# Ordinary writing needs these joiners and direction marks, and they show in the shape and order of their neighbours.
_PART_OF_WRITING = "\u200c\u200d\u200e\u200f\u061c"
_DEEPEST_INDENT = 12

_TEMPLATES = Environment(loader=PackageLoader("judgementbench.grading"), autoescape=True, undefined=StrictUndefined)
_TITLE_LENGTH = 200

# About 200 English words. In bytes, so that Chinese and Japanese, which say more in a character, get more time.
_BYTES_READ_PER_MINUTE = 1200
_MINUTES_TO_DECIDE = 0.25


def render_page(contents: Contents) -> bytes:
    packet, questions = contents.packet, contents.questions
    rubrics = {question.rubric for question in questions}
    content = {
        "rater": packet.rater,
        "scale": packet.scale,
        "note": to_html(contents.note),
        "rubric": to_html(rubrics.pop() if len(rubrics) == 1 else contents.usual_rubric),
        "duration": _duration(contents),
        "isSelection": any(question.is_selection for question in questions),
        "tasks": list(map(_task, questions)),
    }
    envelope = {
        "id": packet.id,
        "iterations": ITERATIONS,
        "data": encrypt(content, packet.passphrase, packet.id),
        "saveAs": {"format": SAVE_FORMAT, "version": SAVE_VERSION, "packet": packet.id},
        "suffix": SAVE_SUFFIX,
    }
    return _TEMPLATES.get_template("packet.html").render(envelope=envelope, max_comment=MAX_TEXT).encode()


def _task(question: Question) -> dict[str, object]:
    title = " ".join(question.prompt.split())[:_TITLE_LENGTH]
    return {
        "title": title,
        "direction": direction(title),
        "prompt": to_html(question.prompt),
        "rubric": to_html(question.rubric),
        "items": [{"code": code, "text": to_html(text)} for code, text in question.answers.items()],
    }


def _duration(contents: Contents) -> str:
    """Returns a rough guess at the time that grading takes, to the next five minutes or the nearest half hour."""
    texts = [text for question in contents.questions for text in (question.prompt, *question.answers.values())]
    minutes = sum(len(text.encode()) / _BYTES_READ_PER_MINUTE + _MINUTES_TO_DECIDE for text in texts)
    if minutes < 90:
        return counted(5 * (int(minutes) // 5 + 1), "minute")
    return f"{round(minutes / 30) / 2:g} hours"


def to_html(text: str) -> str:
    """Returns users' text as HTML. Markdown is styled, but no character is hidden, so raters see what judges see."""
    prose_and_code = _FENCED.split(text.replace("\r\n", "\n").replace("\r", "\n"))
    return "".join(
        _element("pre", _escaped(part)) if index % 2 else _prose(part) for index, part in enumerate(prose_and_code)
    )


def direction(text: str) -> str:
    """Returns the writing direction of most of a text's words, or else of the first.

    Browsers go by the first alone, which may be a foreign name.
    """
    by_word = (next(_directions_in(word), None) for word in text.split())
    counts = Counter(filter(None, by_word))
    return counts.most_common(1)[0][0] if counts else "ltr"


def _directions_in(word: str) -> Iterator[str]:
    return (_DIRECTIONS[kind] for kind in map(unicodedata.bidirectional, word) if kind in _DIRECTIONS)


def _prose(text: str) -> str:
    runs = (list(lines) for _, lines in groupby(_LINE.findall(text), key=_is_row))
    return "".join(_table(run) if len(run) > 1 and _is_row(run[0]) else "".join(map(_line, run)) for run in runs)


def _line(line: str) -> str:
    """Returns a line as HTML. It has its own direction, and wraps to below its indentation or its list's mark."""
    heading, lead = _HEADING.match(line), _LEAD.match(line)
    content = _element("strong", _mark(heading[0]) + _inline(line[heading.end() :])) if heading else _inline(line)
    indent = f' style="--indent: {min(lead.end(), _DEEPEST_INDENT)}"' if lead and lead.end() else ""
    return _element("div", content, f' dir="{direction(line)}"{indent}')


def _is_row(line: str) -> bool:
    return line.startswith("|")


def _table(lines: Sequence[str]) -> str:
    rows = "".join(_element("tr", "".join(starmap(_cell, _CELL.findall(line)))) for line in lines)
    return _element("div", _element("table", rows), f' class="table" tabindex="0" dir="{direction("".join(lines))}"')


def _cell(bar: str, content: str) -> str:
    return _element("td", _mark(bar) + (_mark(content) if _RULE.fullmatch(content) else _inline(content)))


def _inline(text: str) -> str:
    parts, position = [], 0
    for match in _INLINE.finditer(text):
        tag = str(match.lastgroup)
        start, end = match.span(tag)
        styled = _element(tag, _escaped(match[tag]) if tag == "code" else _inline(match[tag]))
        opening, closing = _mark(text[match.start() : start]), _mark(text[end : match.end()])
        parts += [_escaped(text[position : match.start()]), opening, styled, closing]
        position = match.end()
    return "".join(parts) + _escaped(text[position:])


def _mark(text: str) -> str:
    return _element("span", _escaped(text), ' class="mark"')


def _escaped(text: str) -> str:
    return _UNUSUAL.sub(lambda found: _drawn(found[0]), html.escape(text))


def _drawn(character: str) -> str:
    """Returns the character, or its code if browsers draw nothing: a control, format character or rare selector."""
    is_undrawn = unicodedata.category(character) in ("Cc", "Cf") or "\U000e0100" <= character <= "\U000e01ef"
    if is_undrawn and character not in _PART_OF_WRITING:
        return _element("samp", f"U+{ord(character):04X}")
    return character


def _element(tag: str, content: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{content}</{tag}>"
