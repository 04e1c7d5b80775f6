import os
import subprocess
import sys

import pytest

from tests.support.space import Space, jb


def test_the_demo_runs_offline_labels_what_is_simulated_and_can_be_repeated(tmp_path):
    output = jb("demo").out
    demo = Space(tmp_path / "demo")
    board = demo.json("leaderboard")
    assert (board["tasks"], len(board["entries"])) == (8, 18)
    assert all("simulated" in line for line in output.splitlines() if "sim/" in line)
    for words in (
        "model-written",
        "model-labelled",
        str(demo.root / "reports" / "index.html"),
        "run --model anthropic/",
    ):
        assert words in output
    attempts = len(demo.attempts())
    assert jb("demo").out == output
    assert len(demo.attempts()) == attempts


def test_in_the_demo_an_ensemble_mends_noise_and_position_bias_but_not_lasting_error(tmp_path):
    jb("demo")
    demo = Space(tmp_path / "demo")
    gain = {
        judge: demo.json("compare", f"sim/{judge}@engineered-x4", f"sim/{judge}@engineered")["difference"]
        for judge in ("noisy", "hasty", "stubborn")
    }
    assert min(gain["noisy"], gain["hasty"]) > 0.1 > 0.03 > gain["stubborn"]


def test_the_demo_will_not_mix_with_a_real_workspace(space):
    before = space.snapshot()
    assert "not empty" in jb("demo", space.root, status=2).err
    assert space.snapshot() == before


def test_the_workspace_is_found_by_option_by_variable_or_upwards(space, monkeypatch):
    assert "jb init" in jb("task", "list", status=2).err
    monkeypatch.chdir(space.root / "reports")
    assert "t1" in jb("task", "list").out
    monkeypatch.chdir(space.inbox)
    os.environ["JB_WORKSPACE"] = str(space.root)
    assert "t1" in jb("task", "list").out


@pytest.mark.parametrize(
    ("setting", "message"),
    [("titel = 'x'", "titel: no such setting"), ("[compression]\nsoftness = 0", "softness"), ("title = x", "line 1")],
)
def test_a_mistake_in_the_configuration_is_named(space, setting, message):
    space.configure(setting)
    assert message in (error := space.jb("leaderboard", status=2).err)
    assert "judgementbench.toml" in error


def test_every_example_in_the_configuration_template_is_valid(tmp_path):
    jb("init", "w")
    path = tmp_path / "w" / "judgementbench.toml"
    examples = [
        line.removeprefix("# ") for line in path.read_text().splitlines() if " = " in line or line.startswith("# [")
    ]
    path.write_text("\n".join(examples))
    assert Space(path.parent).vault.workspace.config.model("gpt-5-high").settings == {"reasoning_effort": "high"}


@pytest.mark.parametrize(("command", "unwanted"), [("--help", {"pydantic", "numpy", "rich"}), ("demo", {"inspect_ai"})])
def test_a_command_imports_only_what_it_needs(command, unwanted):
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "judgementbench", command],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in trace.stderr.splitlines()}
    assert "click" in imported
    assert not imported & unwanted
