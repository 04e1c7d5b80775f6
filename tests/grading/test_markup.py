from collections import Counter
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgementbench.grading.markup import direction, text_of, to_html

TAGS = {"p", "span", "strong", "em", "s", "code", "pre", "br", "hr", "ul", "ol", "li", "b", "div", "blockquote"}
TAGS |= {"small", "table", "thead", "tbody", "tr", "th", "td"}
PIECES = ["\n", "\n\n", "word", "7", " ", "    ", "# ", "> ", "- ", "1. ", "*", "**", "_", "~~", "`", "```", "|", "---"]
PIECES += ["| a | b |\n|-|-|\n", "<b>", "<script>", "<!-- x -->", "[a](b)", "![a](b)", "[r]: u\n", "&lt;", '"', "\\"]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(attrs)

    def handle_data(self, data):
        self.text += data


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_only_harmless_tags_and_keeps_every_letter_and_digit(text):
    parsed = Parsed(to_html(text))
    assert parsed.tags <= TAGS
    assert parsed.attributes <= {("dir", "ltr"), ("class", "table"), ("tabindex", "0")}
    assert Counter(filter(str.isalnum, parsed.text)) == Counter(filter(str.isalnum, text))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("**Bold**, *thin* and `code`", "Bold, thin and code"),
        ("$5 is **cheap**, $6 is not. 这是**重点**内容", "$5 is cheap, $6 is not. 这是重点内容"),
        ("+ 5% revenue\n- 3% cost\n\n> 50% quit", "+ 5% revenue - 3% cost > 50% quit"),
        ("3. three\n7. seven", "3. three 7. seven"),
        ("1984. A good year", "1984. A good year"),
        ("| a |\n|---|\n| b | ✓ |", "| a | |---| | b | ✓ |"),
        (">" * 500 + " deep", ">" * 500 + " deep"),
        ("*a " * 2000 + "b" + " c*" * 2000, "*a " * 2000 + "b" + " c*" * 2000),
    ],
    ids=range(8),
)
def test_markup_changes_no_meaning(text, shown):
    assert text_of(to_html(text)) == shown


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 and n**2, not n**3 or \u03b1*\u03b2*\u03b3",
        r"$x^*$ beats y^* and z^*, $a *b* c$, \hat{x}_i + y_{j}, \(a*\) and \[*b\]",
        r"snake_case_name __init__ C:\*.txt &amp; <i>x</i>",
    ],
)
def test_notation_stays_as_it_was_typed(text):
    assert text_of(to_html(text)) == text


def test_a_table_of_mostly_absent_cells_is_not_filled_in():
    text = "|a" * 200 + "|\n" + "|-" * 200 + "|\n" + "b\n" * 200
    assert len(to_html(text)) < 20 * len(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("OpenAI היא חברה", "rtl"),
        ("שלום means peace", "ltr"),
        ("https://example.org/a/long/path راجع هذا", "rtl"),
        ("42", "ltr"),
    ],
)
def test_direction_follows_most_of_the_words(text, expected):
    assert direction(text) == expected
