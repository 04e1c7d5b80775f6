from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgementbench.grading.page import direction, to_html
from judgementbench.tables.columns import MAX_TEXT
from tests.support.rater import MARKDOWN_PIECES

TAGS = {"div", "span", "strong", "em", "code", "pre", "table", "tr", "td"}
DRAWN = st.characters(exclude_categories=["Cc", "Cs", "Cf"], max_codepoint=0xDFFFF)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


@given(st.lists(st.sampled_from(MARKDOWN_PIECES) | st.text(DRAWN, max_size=3), max_size=40).map("".join))
def test_any_text_gives_only_harmless_tags_around_its_own_characters_in_order(text):
    parsed = Parsed(to_html(text))
    assert parsed.tags <= TAGS
    assert parsed.attributes <= {"dir", "class", "tabindex", "style"}
    assert parsed.text == text


@pytest.mark.parametrize(
    ("text", "styled"),
    [
        ("**Bold**, *thin* and `co*d*e`", ["<strong>Bold<", "<em>thin<", "<code>co*d*e<"]),
        ("| a \\| b | `c|d` |\n| e | f |", [">a \\| b </td>", "<code>c|d<"]),
        ("这是**“重点”。**内容", ["<strong>“重点”。<"]),
        ("```\n| *a* |\n| b |\n```\n_after_", ["<pre>```\n| *a* |\n| b |\n```\n<", "<em>after<"]),
    ],
)
def test_markdown_is_styled(text, styled):
    assert [part for part in styled if part not in to_html(text)] == []


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4, n**2 and not n**3",
        "面积*层数*单价",
        "app/**/*.ts or test/**/*.ts",
        "2.1.*, 2.2.*",
        "a_b_c",
        "# of visits",
        "|x| > 2",
        "  | a |\n  | b |",
    ],
)
def test_notation_is_not_taken_for_markdown(text):
    assert Parsed(to_html(text)).tags == {"div"}


def test_a_character_that_a_browser_would_not_draw_is_named():
    assert Parsed(to_html("a\0b\u202ec\U000e0041\r\nمی\u200cروم")).text == "aU+0000bU+202EcU+E0041\nمی\u200cروم"
    for code in (0x200B, 0xAD, 0x2060, 0xFEFF, 0x202B, 0x2067, 0xE0100):
        assert Parsed(to_html(f"a{chr(code)}b")).text == f"aU+{code:04X}b"


@pytest.mark.parametrize("piece", ["*a ", "**a ", "`", "|", "|\n", " ", ">", "```\n", "\n"])
def test_the_longest_text_grows_by_a_bounded_factor(piece):
    text = piece * (MAX_TEXT // len(piece))
    assert len(to_html(text)) < 50 * len(text)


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
