import os
import shlex
import shutil
import subprocess
import sys

import pytest

from judgementbench import Benchmark
from tests.support.space import Space, jb


def imported(trace):
    modules = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "click" in modules
    return modules


def test_the_demo_runs_offline_and_labels_what_is_simulated(demo, first_demo):
    output, trace = ((first_demo / name).read_text(encoding="utf-8") for name in ("stdout", "stderr"))
    board = demo.json("leaderboard")
    assert board["tasks"] == 8
    assert {each["scaffold"] for each in board["entries"]} == {"plain", "engineered", "engineered-x4"}
    assert len(board["entries"]) == (8 + 2) * 3
    assert all(each["complete"] for each in board["entries"])
    results, _, next_steps = output.partition("\nReport: ")
    assert all("simulated" in line for line in results.splitlines() if "sim/" in line)
    assert all("simulated" in step for step in next_steps.split("\n\n") if "sim/" in step)
    assert "prices are invented" in " ".join(results.split())
    assert " -C demo view\n" in next_steps.replace("\r", "")
    for words in ("model-written", "model-labelled", str(demo.root / "reports" / "index.html"), "--model anthropic/"):
        assert words in output
    assert "inspect_ai" not in imported(trace)


def test_the_demo_can_be_repeated_at_no_cost(tmp_path, small_demo):
    first, again = jb("demo"), jb("demo")
    assert (first.out, again.err) == (again.out, "")
    assert len(Space(tmp_path / "demo").attempts()) == 8


def test_the_demo_keeps_a_folders_own_settings_and_entries_and_says_so_once(tmp_path, small_demo):
    jb("demo")
    space = Space(tmp_path / "demo")
    space.configure('preferred = "sim/careful@plain"')
    space.run(model="sim/careful")
    settings, board = (space.root / "judgementbench.toml").read_bytes(), space.json("leaderboard")
    (notice,) = jb("demo").err.splitlines()
    assert "not the demo's present ones. A new folder gets those" in notice
    assert ((space.root / "judgementbench.toml").read_bytes(), space.json("leaderboard")) == (settings, board)


def test_the_demo_shows_progress_gains_and_cost(demo):
    found = {finding["key"]: finding for finding in demo.json("findings")["findings"]}
    slopes = found["progress"]["slopes_per_year"]
    assert slopes.keys() == {"alder", "birch", "cedar", "all models"}
    assert "Across 8 models on 8 tasks, scores rose" in found["progress"]["answer"]
    assert "ensembling raises" in found["gains"]["answer"]
    assert (found["cost"]["unit"], found["cost"]["efficient"][-1]) == ("dollars", "sim/alder-3@engineered-x4")
    assert all(each["released"] and each["cost_per_task"] for each in demo.json("leaderboard")["entries"][:24])


@pytest.fixture
def own_demo(demo, tmp_path):
    return Space(shutil.copytree(demo.root, tmp_path / "demo"))


def test_in_the_demo_an_ensemble_mends_noise_and_position_bias_but_not_lasting_error(own_demo):
    judges = ["sim/noisy", "sim/hasty", "sim/stubborn"]
    benchmark = Benchmark(own_demo.root)
    benchmark.run(judges, ["engineered", "engineered-x4"])
    analysis = benchmark.analyse()
    noisy, hasty, stubborn = (analysis.compare(f"{j}@engineered-x4", f"{j}@engineered")["difference"] for j in judges)
    assert min(noisy, hasty) > 0.1 > 0.03 > stubborn


def test_the_default_simulated_judges_can_be_run_in_the_demo_by_name(own_demo):
    known = {"sim/careful": 0.840, "sim/noisy": 0.649, "sim/hasty": 0.553, "sim/stubborn": 0.617}
    own_demo.jb("run", *(word for judge in known for word in ("--model", judge)))
    scores = {each["model"]: each["score"] for each in own_demo.json("leaderboard", "--scaffold", "plain")["entries"]}
    assert {judge: round(scores[judge], 3) for judge in known} == known


def test_the_demos_command_for_other_scaffolds_works(own_demo, first_demo):
    (command,) = (line for line in (first_demo / "stdout").read_text("utf-8").splitlines() if "--model sim/" in line)
    assert "Cells done: 2 of 2." in jb(*shlex.split(command)[1:], "--task", "lock-in").out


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
    assert Space(path.parent).vault.workspace.config.about("openai/gpt-5+high").max_tokens == 32000


def test_help_imports_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "judgementbench", "--help"]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not imported(trace) & {"pydantic", "numpy", "rich"}
