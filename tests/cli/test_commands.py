import os
import subprocess
import sys

import pytest

from tests.support.space import Space, jb


def imported(trace):
    modules = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "click" in modules
    return modules


def test_the_demo_runs_offline_and_labels_what_is_simulated(demo, first_demo):
    output, trace = ((first_demo / name).read_text(encoding="utf-8") for name in ("stdout", "stderr"))
    board = demo.json("leaderboard")
    assert board["tasks"] == 8
    assert {"plain", "engineered-x4", "paired", "tournament"} <= {each["scaffold"] for each in board["entries"]}
    assert all(each["complete"] for each in board["entries"])
    assert all("simulated" in line for line in output.splitlines() if "sim/" in line)
    for words in ("model-written", "model-labelled", str(demo.root / "reports" / "index.html"), "--model anthropic/"):
        assert words in output
    assert "inspect_ai" not in imported(trace)


def test_the_demo_can_be_repeated_at_no_cost(tmp_path, small_demo):
    assert jb("demo").out == jb("demo").out
    assert len(Space(tmp_path / "demo").attempts()) == 8


def test_in_the_demo_an_ensemble_mends_noise_and_position_bias_but_not_lasting_error(demo):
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


def test_help_imports_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "judgementbench", "--help"]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not imported(trace) & {"pydantic", "numpy", "rich"}
