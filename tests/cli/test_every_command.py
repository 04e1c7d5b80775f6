"""Every command that ends by itself, with and without --json, in a workspace that has something for each to show."""

import json
import os
import shutil

import click
import pytest
from pyrage import x25519

from judgementbench import cli
from tests.support.space import Space, jb

ONE, TWO = "sim/one@plain", "sim/two@plain"
STUDY = f"""claim = "One is better."
changes = "The model."
held_fixed = "The scaffold."
measure = "gap"
entries = ["{ONE}"]
versus = ["{TWO}"]
refuted_if = "below"
threshold = 0
"""
# A command that is not here is run bare, so a new one that needs arguments fails until it is given some.
ARGUMENTS = {
    "batch cancel": ["0123456789ab", "--abandon"],
    "calls answer": ["none.jsonl", "--model", "ollama/one", "--out", "results.jsonl"],
    "calls export": ["calls.jsonl", "--model", "offline/one"],
    "compare": [ONE, TWO],
    "completion": ["bash"],
    "demo": ["new"],
    "export": ["new"],
    "gold packet": ["--rater", "cy", "--scale", "0", "10"],
    "gold settle": ["{task}", "{item}", "--severe"],
    "gold withdraw": ["--rater", "{rater}"],
    "import": ["tables"],
    "key add": ["cy", str(x25519.Identity.generate().to_public())],
    "key remove": ["ben"],
    "publish": ["new", "--model", "sim/one"],
    "rank": ["answers.txt", "--prompt", "Why?", "--model", "control/length"],
    "release create": ["second"],
    "release diff": ["first"],
    "run": ["--model", "sim/one", "--scaffold", "batches"],
    "simulate": ["new", "--tasks", "2"],
    "study evaluate": ["first"],
    "study publish": ["first", "new", "--model", "sim/one", "--model", "sim/two"],
    "study register": ["second.toml"],
    "task add": ["{task}", "--file", "answers.txt"],
    "task drop": ["{task}", "{item}"],
    "task edit": ["{task}", "--corrected-prompt", "Why not?"],
    "task new": ["fresh", "--prompt", "Why?"],
    "task retire": ["{task}"],
    "task show": ["{task}"],
}


def invocations(group, words=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from invocations(command, (*words, name))
            continue
        yield " ".join([*words, name])
        if any("--json" in parameter.opts for parameter in command.params):
            yield " ".join([*words, name, "--json"])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("every-command")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JB_IDENTITY", str(folder / "identity.txt"))
        space = Space(folder / "workspace")
        jb("simulate", space.root, "--tasks", 4, "--items", 8, "--judge", "one:lasting=0.3", "--judge", "two:lasting=1")
        space.jb("run", "--model", "sim/one", "--model", "sim/two", "--scaffold", "plain", "--scaffold", "engineered")
        for name in ("first", "second"):
            (folder / f"{name}.toml").write_text(STUDY)
        space.jb("study", "register", folder / "first.toml")
        space.jb("study", "evaluate", "first")
        space.jb("release", "create", "first")
        space.jb("key", "add", "ben", x25519.Identity.generate().to_public())
        space.jb("export", folder / "tables")
        topic = space.json("gold", "agenda")["agenda"][0]
        space.jb("gold", "settle", topic["task"], topic["item"], "--not-severe")
    (folder / "none.jsonl").touch()
    (folder / "answers.txt").write_text("Plant an orchard.\nOpen a weekend market.\nKeep bees.\n")
    return folder, {"task": topic["task"], "item": topic["item"], "rater": min(topic["grades"])}


@pytest.mark.parametrize("invocation", [words for words in invocations(cli.jb) if words != "view"])
def test_every_command_runs_with_and_without_json(original, invocation, tmp_path, monkeypatch, small_demo):
    folder, names = original
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    os.environ |= {"JB_IDENTITY": str(folder / "identity.txt"), "BROWSER_PATH": str(tmp_path / "no-browser")}
    arguments = [word.format(**names) for word in ARGUMENTS.get(invocation.removesuffix(" --json"), [])]
    result = jb("-C", "workspace", *invocation.split(), *arguments)
    assert json.loads(result.out) if invocation.endswith("--json") else result.text.strip()
