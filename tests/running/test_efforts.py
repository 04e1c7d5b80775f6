"""One model at several reasoning efforts, with no configuration."""

import pytest

from judgementbench import Benchmark
from judgementbench.core.config import Config, ModelConfig
from judgementbench.running.cells import effort_in
from tests.support.server import erring
from tests.support.space import MODEL, OTHER
from tests.support.wire import CHAT, CLAUDE, GEMINI, OPENROUTER, RESPONSES

BOTH = ("--effort", "low", "--effort", "high")


def rows(space, *options):
    return {row["model"]: row for row in space.json("leaderboard", *options)["entries"]}


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        (RESPONSES, lambda body: body["reasoning"]["effort"]),
        (CLAUDE, lambda body: body["thinking"]["budget_tokens"]),
        ("anthropic/claude-opus-4-6", lambda body: body["output_config"]["effort"]),
        (GEMINI, lambda body: str(body["generationConfig"]["thinkingConfig"])),
        (OPENROUTER, lambda body: body["reasoning"]["effort"]),
        (MODEL, effort_in),
    ],
)
def test_each_effort_is_an_entry_and_is_sent_in_its_providers_own_setting(space, server, model, setting):
    space.run(*BOTH, model=model)
    assert (len(server.seen), len({setting(seen.body) for seen in server.seen})) == (6, 2)
    assert not any("+" in seen.model for seen in server.seen)
    found = {name: row["reasoning_effort"] for name, row in rows(space).items()}
    assert found == {f"{model}+low": "low", f"{model}+high": "high"}


def test_efforts_share_the_models_settings_and_the_replies_of_a_configured_name(space, server):
    table = f'[models."{RESPONSES}"]\nlabel = "Five"\nprices = {{ input = 0, output = 1000 }}\n'
    space.configure(f'{table}[models.mine]\nid = "{RESPONSES}"\nreasoning_effort = "high"')
    space.run(model="mine")
    space.run(*BOTH, model=RESPONSES)
    low = rows(space)[f"{RESPONSES}+low"]
    assert (len(server.seen), low["label"], low["cost_per_task"]) == (6, "Five (low)", pytest.approx(0.2))
    assert low["released"] == "2025-08-07"


def test_the_suite_can_name_an_effort_and_a_release_keeps_it(space, server):
    space.configure(f'[suite]\nmodels = ["{RESPONSES}+low"]')
    space.jb("run")
    space.jb("release", "create", "spring")
    space.run("--effort", "high", "--release", "spring", model=RESPONSES)
    found = {name: (row["label"], row["draft"]) for name, row in rows(space, "--release", "spring").items()}
    assert found == {f"{RESPONSES}+low": ("GPT-5 (low)", False), f"{RESPONSES}+high": ("GPT-5 (high)", True)}


@pytest.mark.parametrize(
    ("model", "effort", "words"),
    [
        (RESPONSES, "xhigh", 'would be sent "high"'),
        (CLAUDE, "max", 'would be sent "xhigh"'),
        (CHAT, "low", "leave out --effort"),
        ("offline/x", "low", "no --effort"),
    ],
)
def test_an_effort_that_the_model_lacks_is_refused_before_it_is_paid_for(space, server, model, effort, words):
    assert words in space.jb("run", "--model", model, "--effort", effort, status=2).err
    assert server.seen == []


def test_an_effort_needs_a_model_that_has_none(space, server):
    space.configure(f'[suite]\nmodels = ["{MODEL}"]')
    assert "--model" in space.jb("run", *BOTH, status=2).err
    assert f"--model {MODEL}." in space.jb("run", "--model", f"{MODEL}+low", *BOTH, status=2).err


def test_an_entry_keeps_its_scaffold_and_a_control_has_no_effort(space, server):
    cells = Benchmark(space.root).run([f"{MODEL}@engineered", "control/length"], efforts="low")
    assert set(cells.model + "@" + cells.scaffold) == {f"{MODEL}+low@engineered", "control/length@plain"}


def test_a_name_that_already_meant_a_model_still_does():
    config = Config(models={"mine+high": ModelConfig(id="ollama/own")})
    for name, model_id in [("offline/x+high",) * 2, ("ollama/phi3:medium",) * 2, ("mine+high", "ollama/own")]:
        assert (config.model(name).id, config.model(name).settings) == (model_id, {})


def test_a_models_name_stands_for_its_efforts_where_it_has_no_entry_of_its_own(space, server):
    server.script = erring
    space.run(*BOTH)
    space.run(model=OTHER)
    assert f"{MODEL}+high@plain or {MODEL}+low@plain" in space.jb("compare", MODEL, OTHER, status=2).err
    assert space.json("select", "--model", MODEL)["candidates"] == 2


def test_replies_to_a_real_name_that_ends_in_an_effort_are_not_bought_again(space, server):
    kept = f'[models."{MODEL}+high"]\nid = "{MODEL}+high"'
    space.configure(kept)
    space.run(model=f"{MODEL}+high")
    space.configure()
    assert kept in space.jb("run", "--model", f"{MODEL}+high", status=2).err
    assert len(server.seen) == 3
