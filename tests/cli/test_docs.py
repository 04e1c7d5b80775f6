import re
import shlex
import shutil
from pathlib import Path

import click

from judgementbench.cli import jb as program
from judgementbench.store.vault import CANARY
from tests.support.space import jb

ROOT = Path(__file__).parents[2]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]
}


def test_the_readmes_commands_take_tables_to_a_published_site(server, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "no-browser"))
    for folder in ("tasks", "gold"):
        shutil.copytree(ROOT / folder / "example", tmp_path / "tables", dirs_exist_ok=True)
    for line, settings in re.findall(r"^((?:jb|cd) .*)|^```toml\n([^`]*)", PAGES[ROOT / "README.md"], re.MULTILINE):
        if settings:
            with Path("judgementbench.toml").open("a") as file:
                file.write(settings)
        else:
            name, *arguments = shlex.split(line)
            (jb if name == "jb" else monkeypatch.chdir)(*arguments)
    assert "since release spring" in (tmp_path / "site" / "index.html").read_text(encoding="utf-8")


def test_the_reference_lists_every_command():
    listed = set(re.findall(r"^\| `jb (\w+)", PAGES[ROOT / "docs" / "reference.md"], re.MULTILINE))
    assert listed == set(program.commands)


def test_every_link_leads_to_a_file():
    links = [page.parent / link for page, text in PAGES.items() for link in re.findall(r"\]\(([^:)#]+)[)#]", text)]
    assert [link for link in links if not link.exists()] == []


def test_the_documented_canary_is_the_real_one():
    assert CANARY in PAGES[ROOT / "docs" / "privacy.md"]


def commands(group=program):
    for command in group.commands.values():
        yield from commands(command) if isinstance(command, click.Group) else [command]


def test_every_command_line_in_the_help_or_the_docs_uses_real_commands_and_options():
    assert [command.name for command in commands() if not command.epilog] == []
    texts = [*PAGES.values(), *(command.epilog for command in commands())]
    lines = [line for text in texts for line in re.findall(r"(?:^ *|`)jb ([a-z][^`#|\n]*)", text, re.MULTILINE)]
    assert len(lines) > 100
    for line in lines:
        command, words = program, shlex.split(line.rstrip("\\"))
        while isinstance(command, click.Group) and words:
            command = command.commands[words.pop(0)]
        known = {"--help", *(name for each in command.params for name in each.opts + each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_the_python_examples_print_what_the_page_shows(demo, tmp_path, capsys):
    shutil.copytree(demo.root, tmp_path / "demo")
    examples = re.findall(r"```python\n(.*?)```\s+```text\n(.*?)```", PAGES[ROOT / "docs" / "python.md"], re.DOTALL)
    assert len(examples) == 4
    for code, shown in examples:
        exec(code, {})
        assert capsys.readouterr().out.split() == shown.split()
    assert (tmp_path / "leaderboard.html").exists()


def test_every_source_file_that_the_docs_name_exists():
    named = {name for text in PAGES.values() for name in re.findall(r"`([\w/]+/\w+\.py)`", text)}
    assert len(named) > 10
    assert [
        name
        for name in named
        if not any((top / name).exists() for top in (ROOT, ROOT / "benchmark" / "judgementbench"))
    ] == []
