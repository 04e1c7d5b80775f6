"""Runs the manual's console blocks in a copy of the demo, and compares what they show with what is printed."""

import re
import shlex
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import pytest

from judgementbench.cli import main

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    """Each command of the page, as words, with the text shown under it."""
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            yield shlex.split(command), shown


def printed_by(words):
    """Standard output and standard error in one stream, as a terminal shows them."""
    stream = StringIO()
    with (
        patch.object(sys, "argv", words),
        patch("logging.disable"),
        redirect_stdout(stream),
        redirect_stderr(stream),
        suppress(SystemExit),
    ):
        main()
    return stream.getvalue()


def squeezed(text):
    """Without whitespace, and with a table's rule cut to one character."""
    return re.sub("─+", "─", "".join(text.split()))


def matches(shown, printed):
    """`...` matches anything."""
    pattern = ".*".join(re.escape(squeezed(part)) for part in shown.split("..."))
    return re.fullmatch(pattern, squeezed(printed)) is not None


@pytest.mark.parametrize(
    "page", [page for page in sorted(DOCS.glob("*.md")) if any(examples(page))], ids=lambda page: page.name
)
def test_a_pages_examples_print_what_it_shows(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo.root, tmp_path / "demo"))
    for words, shown in examples(page):
        if words[0] == "cat":
            Path(words[1]).write_text(shown, encoding="utf-8")
        else:
            assert words[0] == "jb"
            printed = printed_by(words)
            assert matches(shown, printed), f"$ {shlex.join(words)}\n{printed}"
