"""Users' Markdown as HTML for a packet. It fetches nothing, links nowhere, and hides no word."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

_DIRECTIONS = {"L": "ltr", "R": "rtl", "AL": "rtl"}
# What CommonMark would take for emphasis or an escape, and so drop: it shows 2*3*4 as 234.
_NOTATION = re.compile(
    r"""
      \$\$[^$]{1,2000}\$\$ | \$(?!\s)[^$\n]{1,500}(?<!\s)\$(?!\d)    # TeX, and not two prices
    | \\\( .{1,500}? \\\) | \\\[ (?s:.{1,2000}?) \\\] | \\\S
    | (?<=[0-9A-Za-z\u0370-\u03ff)]) \*+ (?=[0-9A-Za-z\u0370-\u03ff(])  # products and powers
    | (?<=\^)\* | (?<=\})_ | _(?=\{) | __[a-z]+__
    """,
    re.VERBOSE,
)
_MARKUP = set("*_~`#>|-:")
_MOST_TOKENS_PER_CHARACTER = 5
_TAG = re.compile(r"<[^>]*>")
_BLOCK_END = re.compile(r"</(?:span|pre|b|small)>|<br>")


def _keep_notation(state: StateInline, silent: bool) -> bool:
    if not (notation := _NOTATION.match(state.src, state.pos)):
        return False
    if not silent:
        state.pending += notation[0]
    state.pos = notation.end()
    return True


# HTML, links, images, entities and backslashes stay as they were typed. Indented text is seldom meant as code.
_MARKDOWN = MarkdownIt("zero").enable(
    ["blockquote", "fence", "heading", "hr", "list", "table", "backticks", "emphasis", "newline", "strikethrough"]
)
_MARKDOWN.inline.ruler.before("backticks", "notation", _keep_notation)


def to_html(text: str) -> str:
    """Text that Markdown would cut short, as in a table's extra cells, or blow up, is shown as it was typed."""
    tokens, rendered = _MARKDOWN.parse(text), ""
    if len(tokens) <= _MOST_TOKENS_PER_CHARACTER * len(text):
        with suppress(RecursionError):
            rendered = _all(SyntaxTreeNode(tokens).children)
    if not rendered or _content(text) - _content(text_of(rendered)):
        lines = "".join(_line(html.escape(line)) for line in text.strip().splitlines())
        return lines and _element("p", lines)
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


def _content(text: str) -> Counter[str]:
    return Counter(character for character in text if character not in _MARKUP and not character.isspace())


def _all(nodes: Sequence[SyntaxTreeNode]) -> str:
    return "".join(map(_node, nodes))


def _node(node: SyntaxTreeNode) -> str:
    match node.type:
        case "text":
            return html.escape(node.content)
        case "code_inline":
            return _element("code", html.escape(node.content))
        case "fence":
            return _element("pre", _element("small", html.escape(node.info)) + html.escape(node.content))
        case "softbreak" | "hardbreak":
            return "<br>"
        case "hr":
            return "<hr>"
        case "inline":
            return _lines(node.children)
        case "heading":
            # So that an answer's headings neither outweigh the page's nor enter its outline.
            return _element("p", _element("strong", _all(node.children)))
        case "list_item":
            # As typed, since a browser would renumber it, and a + or - may be a sign.
            marker = _element("b", "•" if node.markup == "*" else f"{node.info}{node.markup}")
            return _element("li", marker + _element("div", _all(node.children)))
        case "blockquote":
            content = _all(node.children)
            is_comparison = text_of(content)[:1].isdigit()
            return _directed("blockquote", _element("b", "&gt;") + content if is_comparison else content)
        case "table":
            return _element("div", _directed("table", _all(node.children)), ' class="table" tabindex="0"')
        case "bullet_list" | "ordered_list":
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
