"""A model's line, label and date, and that its efforts count as one model."""

from datetime import date

import pytest
from inspect_ai.model._model_data.model_data import read_model_info

from judgementbench.core.config import Config, ModelConfig
from judgementbench.providers.catalogue import listed_details
from judgementbench.scoring.comparison import compare_scaffolds
from judgementbench.scoring.findings import answer_questions
from judgementbench.scoring.model_cards import family_of, line_of, version_of
from tests.support.planted import Planted
from tests.support.wire import CLAUDE


@pytest.mark.parametrize(
    ("model", "family", "line", "version"),
    [
        ("anthropic/claude-3-5-haiku-20241022", "claude", "claude-haiku", (3, 5)),
        ("anthropic/claude-haiku-4-5", "claude", "claude-haiku", (4, 5)),
        ("anthropic/claude-opus-4-20250514", "claude", "claude-opus", (4,)),
        ("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude", "claude-sonnet", (4, 5)),
        ("openai/gpt-4o-2024-08-06", "gpt", "gpt", (4,)),
        ("openai/gpt-5.1+high", "gpt", "gpt", (5, 1)),
        ("openai/gpt-5-mini", "gpt", "gpt-mini", (5,)),
        ("google/gemini-2.5-flash-lite-preview-06-17", "gemini", "gemini-flash-lite", (2, 5)),
        ("ollama/qwen3:8b", "qwen", "qwen-8b", (3,)),
        ("together/meta-llama/Llama-3.1-70B-Instruct", "llama", "llama-70b-instruct", (3, 1)),
    ],
)
def test_a_line_is_a_name_less_its_version(model, family, line, version):
    assert (family_of(Config(), model), line_of(Config(), model, is_listed=False), version_of(model)) == (
        family,
        line,
        version,
    )


@pytest.mark.parametrize(
    ("settings", "line"),
    [({"family": "Claude"}, "claude-sonnet"), ({"family": "own"}, "own-sonnet"), ({"line": "x"}, "x")],
)
def test_a_line_can_be_set_and_no_family_joins_two(settings, line):
    assert line_of(Config(models={CLAUDE: ModelConfig(**settings)}), CLAUDE, is_listed=True) == line


def test_a_line_shows_no_more_of_a_hidden_id_than_its_family_does():
    config = Config(models={"anon-1": ModelConfig(id="openai/gpt-9-orion")})
    assert [line_of(config, "anon-1+high", is_listed=is_listed) for is_listed in (False, True)] == ["gpt", "gpt-orion"]


def test_imported_scores_get_the_label_and_date_that_a_run_does(space, server):
    space.run(model=CLAUDE)
    models = [CLAUDE, "claude-sonnet-4-5-20250929", "anthropic/claude-sonnet-4-99", "offline/claude-sonnet-4-5"]
    (run,) = space.json("leaderboard")["entries"]
    found = {}
    for model in models:
        scores = [(model, "theirs", f"t{t}", 1, f"i{k}", k) for t in (1, 2, 3) for k in range(1, 7)]
        space.load("judges.csv", "model,scaffold,task,repeat,item,score", scores)
        (row,) = (row for row in space.json("leaderboard", "--scaffold=theirs")["entries"] if row["model"] == model)
        found[model] = row["label"], row["released"]
    assert found[CLAUDE] == (run["label"], run["released"]) == ("Claude Sonnet 4.5", "2025-09-29")
    assert [released for _, released in found.values()] == ["2025-09-29", "2025-09-29", None, None]


def test_the_list_of_models_is_read_as_inspect_reads_it():
    theirs = {name: (info.model, info.release_date) for name, info in read_model_info().items()}
    ours = {name: (found.label, found.released) for name in theirs if (found := listed_details(name)).label}
    # It lists a few names twice, for different models, and those get no label here.
    assert (ours.items() <= theirs.items(), len(ours) > 0.98 * len(theirs)) == (True, True)


def test_efforts_are_one_model_in_findings():
    world, judges = Planted(), {}
    for model in ("a+low", "a+medium", "a+high", "b"):
        judges |= {f"{model}@plain": world.judge(2), f"{model}@engineered": world.judge(2 if model == "b" else 0.3)}
    dates = {"a": ModelConfig(released=date(2025, 1, 1)), "b": ModelConfig(released=date(2026, 1, 1))}
    results = world.results(judges, Config(models=dates))
    found = {finding.key: finding for finding in answer_questions(results)}
    assert [len(found[key].points) for key in ("headroom", "top_five")] == [2, 2]
    assert found["progress"].answer.startswith("Across 2 models")
    assert "gain_by_strength" not in found
    compared = compare_scaffolds(results, "engineered", "plain")
    *efforts, other = (gap.difference for gap in compared.by_model)
    assert compared.difference == pytest.approx((sum(efforts) / 3 + other) / 2)
    assert compared.score_a - compared.score_b == pytest.approx(compared.difference)
    gain = found["gains"].points[0]
    assert (gain.label, gain.estimate.value) == ("Prompt engineering: all 2 models", pytest.approx(compared.difference))
