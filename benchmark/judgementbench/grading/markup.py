"""Users' Markdown as HTML for a packet. It fetches nothing, links nowhere, and hides no word."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

_DIRECTIONS = {"L": "ltr", "R": "rtl", "AL": "rtl"}
_ARITHMETIC = re.compile(r"(?<=[0-9A-Za-z)])\*(?=[0-9A-Za-z(])|(?<=\d)\*\*(?=\d)")
_TAG = re.compile(r"<[^>]*>")
_BLOCK_END = re.compile(r"</(?:span|pre|b)>|<br>")


def _keep_arithmetic(state: StateInline, silent: bool) -> bool:
    """CommonMark would show 2*3*4 as 234, with the 3 in italics."""
    if not (sign := _ARITHMETIC.match(state.src, state.pos)):
        return False
    if not silent:
        state.pending += sign[0]
    state.pos = sign.end()
    return True


# HTML, links, images and entities stay as they were typed. Indented text is seldom meant as code.
_MARKDOWN = MarkdownIt("zero").enable(
    [
        "blockquote",
        "fence",
        "heading",
        "hr",
        "list",
        "table",
        "backticks",
        "emphasis",
        "escape",
        "newline",
        "strikethrough",
    ]
)
_MARKDOWN.inline.ruler.before("emphasis", "arithmetic", _keep_arithmetic)


def to_html(text: str) -> str:
    """Text that Markdown would cut short, as in a table's extra cells, is shown as it was typed."""
    try:
        rendered = _all(SyntaxTreeNode(_MARKDOWN.parse(text)).children)
    except RecursionError:
        rendered = ""
    if _letters(text) - _letters(text_of(rendered)):
        return _element("p", "".join(_line(html.escape(line)) for line in text.splitlines()))
    return rendered


def text_of(rendered: str) -> str:
    """The words of HTML that `to_html` made, on one line."""
    return " ".join(html.unescape(_TAG.sub("", _BLOCK_END.sub(" ", rendered))).split())


def direction(text: str) -> str:
    """That of most of its words, or else of the first. Browsers go by the first alone, which may be a foreign name."""
    by_word = (next(_directions_in(word), None) for word in text.split())
    counts = Counter(filter(None, by_word))
    return counts.most_common(1)[0][0] if counts else "ltr"


def _directions_in(word: str) -> Iterator[str]:
    return (_DIRECTIONS[kind] for kind in map(unicodedata.bidirectional, word) if kind in _DIRECTIONS)


def _letters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, text))


def _all(nodes: Sequence[SyntaxTreeNode]) -> str:
    return "".join(map(_node, nodes))


def _node(node: SyntaxTreeNode) -> str:
    match node.type:
        case "text":
            return html.escape(node.content)
        case "code_inline":
            return _element("code", html.escape(node.content))
        case "fence":
            return _element("pre", html.escape(f"{node.info}\n{node.content}".lstrip("\n")))
        case "softbreak" | "hardbreak":
            return "<br>"
        case "hr":
            return "<hr>"
        case "inline":
            return _lines(node.children)
        case "heading":
            # So that an answer's headings neither outweigh the page's nor enter its outline.
            return _element("p", _element("strong", _all(node.children)))
        case "list_item" if node.info:
            # Its own number, which a browser would replace with a count.
            return _element("li", _element("b", f"{node.info}{node.markup}") + _element("div", _all(node.children)))
        case "table":
            return _element("div", _directed("table", _all(node.children)), ' class="table" tabindex="0"')
        case "bullet_list" | "ordered_list" | "blockquote":
            return _directed(node.tag, _all(node.children))
        case _:
            return _element(node.tag, _all(node.children))


def _lines(nodes: Sequence[SyntaxTreeNode]) -> str:
    """Each line has its own direction, as plain text often has no blank line between paragraphs."""
    lines: list[list[SyntaxTreeNode]] = [[]]
    for node in nodes:
        if node.type in ("softbreak", "hardbreak"):
            lines.append([])
        else:
            lines[-1].append(node)
    return "".join(_line(_all(line)) for line in lines)


def _line(content: str) -> str:
    return _directed("span", content)


def _directed(tag: str, content: str) -> str:
    return _element(tag, content, f' dir="{direction(text_of(content))}"')


def _element(tag: str, content: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{content}</{tag}>"
