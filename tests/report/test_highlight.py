"""A page that leads with one model, and the paragraph about it."""

import json
import os
import shlex
from datetime import date

import pytest

from judgementbench.core.config import Config, ModelConfig
from judgementbench.report.figures import dots_figure
from judgementbench.report.style import Palette
from judgementbench.running.cells import CellCost, ReplySummary
from judgementbench.scoring.captions import lead_caption
from judgementbench.scoring.highlight import MOST_WORDS, highlight_of
from judgementbench.scoring.view import view_of
from tests.support.planted import Planted
from tests.support.server import erring
from tests.support.space import MODEL, OTHER

NEW = "openai-api/loop/judge-2"


@pytest.fixture
def world():
    return Planted(raters=4, rater_noise=1)


def claims(results, model):
    return {claim.topic: claim.text for claim in highlight_of(results, model).claims}


def test_the_predecessor_is_the_latest_earlier_model_of_the_same_line(world):
    noise = {"haiku-3": 3, "haiku-4": 2, "opus-4-5": 0.1, "haiku-5": 1, "haiku-6": 0.9}
    judges = {f"a/claude-{name}@plain": world.judge(size) for name, size in noise.items()}
    said = claims(world.results(judges), "a/claude-haiku-5")
    assert said["Standing"].startswith("It trails the leader, a/claude-opus-4-5, by 0.")
    assert said["Predecessor"].startswith("It beats its predecessor, a/claude-haiku-4, by 0.")
    assert "Predecessor" not in claims(world.results(judges), "a/claude-opus-4-5")
    years = {"haiku-3": 2025, "haiku-4": 2024, "haiku-5": 2026}
    dated = Config(models={f"a/claude-{name}": ModelConfig(released=date(year, 1, 1)) for name, year in years.items()})
    assert "a/claude-haiku-3," in claims(world.results(judges, dated), "a/claude-haiku-5")["Predecessor"]


def test_a_new_model_is_not_credited_with_a_scaffold_that_its_predecessor_lacks(world):
    same = world.judge(2)
    judges = {"m-1@plain": same, "m-2@plain": same, "m-2@rubric": world.judge(0.1), "z@plain": world.judge(1)}
    said = claims(world.results(judges), "m-2")
    assert said["Standing"].startswith("It leads, and beats the next best, z with plain, by")
    assert said["Predecessor"].startswith("With the plain scaffold, it is too close to call against its predecessor")


def test_a_leader_is_said_to_beat_the_rest_only_if_it_beats_each(world):
    best, erratic = world.judge(0.1), world.judge(0.1)
    erratic[0] *= -1
    results = world.results({"a@plain": best, "b@plain": world.judge(0.5), "c@plain": erratic})
    assert [(row.entry.model, row.against_leader) for row in view_of(results).rows] == [("a", 0), ("b", -1), ("c", 0)]
    assert claims(results, "a")["Standing"].startswith("It leads, but is too close to call against c: the gap is")


def test_effort_is_set_against_its_cost_and_worded_by_its_test(world):
    low = world.judge(2)
    spent = {"m+low@plain": CellCost(1, 1, 100, 0.1), "m+high@plain": CellCost(1, 1, 200, 0.35)}
    for high, words in ((world.judge(0.3), "high effort adds 0."), (low, "may be chance")):
        found = highlight_of(world.results({"m+high@plain": high, "m+low@plain": low}, spent=spent), "m")
        assert words in found.effort.answer
        assert found.effort.answer.endswith("for 3.5 times the cost.")
        assert [(point.label, round(point.x, 2)) for point in found.effort.points] == [
            ("low effort", 0.1),
            ("high effort", 0.35),
        ]


def test_a_summary_drops_whole_claims_to_fit_and_keeps_a_label_as_text(world):
    judges = {"m-1@plain": world.judge(2), "m-2@plain": world.judge(1), "z@plain": world.judge(0.1)}
    short = highlight_of(world.results(judges), "m-2").summary(is_public=True)
    config = Config(models={"m-2": ModelConfig(label="<b>*A* " + "long\n" * 50)})
    long = highlight_of(world.results(judges, config), "m-2").summary("A note.", is_public=True)
    assert ("bottom fifth" in short, "bottom fifth" in long, "predecessor" in long) == (True, False, True)
    assert (len(long.split()) <= MOST_WORDS, long.count("\n")) == (True, 1)
    assert long.startswith(r"\<b\>\*A\* long")
    assert long.endswith(". Brackets hold 90% intervals. A note.\n")


@pytest.mark.parametrize(("noise", "is_drawn"), [(0.1, True), (3, False)])
def test_a_perfect_judge_is_drawn_once_the_ceiling_is_passed_and_the_caption_is_two_sentences(world, noise, is_drawn):
    results = world.results(
        {"a+low@plain": world.judge(3), "a+high@plain": world.judge(noise), "b@plain": world.judge(3)}
    )
    board = view_of(results)
    layout = dots_figure(board, Palette.of(results), highlighted="a")["layout"]
    assert any("Perfect judge" in each["text"] for each in layout["annotations"]) == is_drawn
    assert [shape["type"] for shape in layout["shapes"]].count("rect") == 2
    assert len(lead_caption(board).split(". ")) == 2


@pytest.fixture
def release_day(space, server, tmp_path):
    """A suite of one model, a confidential draft, and a new model at two efforts. There is no browser."""
    os.environ["BROWSER_PATH"] = str(tmp_path / "no-browser")
    server.script = erring
    space.configure(f'[suite]\nmodels = ["{MODEL}"]')
    space.run("--model", OTHER)
    told = space.jb("run", "--model", NEW, "--effort", "low", "--effort", "high").err
    assert told.endswith(f"report --highlight {NEW}\n")
    return space


def published(folder):
    return {entry["model"] for entry in json.loads((folder / "leaderboard.json").read_text())["views"][0]["entries"]}


def test_a_draft_is_published_only_by_the_command_that_names_it_and_no_other_draft_is(release_day, tmp_path):
    site = tmp_path / "site"
    refused = release_day.jb("publish", site, "--highlight", NEW, status=2).err
    assert (site.exists(), f'"{NEW}+high", "{NEW}+low"' in refused) == (False, True)
    release_day.jb(*shlex.split(refused.splitlines()[1])[1:])
    assert published(site) == {MODEL, f"{NEW}+low", f"{NEW}+high"}
    summary = (site / "summary.md").read_text()
    assert (summary.startswith(f"{NEW} scores 0."), "Going from low to high effort" in summary) == (True, True)
    assert not any(words in path.read_text() for path in site.iterdir() for words in (OTHER, "(draft)"))
    release_day.jb("publish", site)
    assert (published(site), (site / "summary.md").exists()) == ({MODEL}, False)


def test_naming_other_models_too_still_chooses_outright(release_day, tmp_path):
    release_day.jb("publish", "site", "--highlight", NEW, "--model", f"{NEW}+low", "--model", OTHER)
    assert published(tmp_path / "site") == {OTHER, f"{NEW}+low"}


def test_the_summary_is_scanned_for_leaks(release_day, tmp_path):
    label = "Idea number 1 is worth 7 here"
    release_day.configure(f'[suite]\nmodels = ["{MODEL}"]\n[models."{MODEL}"]\nlabel = "{label}"')
    assert "summary.md would hold text of" in release_day.jb("publish", "site", "--highlight", MODEL, status=2).err
    assert not (tmp_path / "site").exists()


def test_the_private_summary_says_that_it_is_and_a_wrong_name_writes_nothing(release_day):
    assert f'Did you mean "{NEW}"' in release_day.jb("report", "--highlight", f"{NEW}2", status=2).err
    assert not (release_day.root / "reports" / "index.html").exists()
    path = release_day.json("report", "--highlight", NEW)["summary"]
    assert (release_day.root / path).read_text().startswith(f"Private: {NEW} (draft) scores")
    release_day.jb("report")
    assert not (release_day.root / path).exists()


def test_the_demo_highlights_a_model(demo):
    assert "its predecessor, sim/cedar-1 (simulated)" in (demo.root / "reports" / "summary.md").read_text()
    assert 'id="highlight"' in (demo.root / "reports" / "index.html").read_text(encoding="utf-8")


def test_a_name_takes_in_only_its_true_efforts_and_only_when_highlighted(release_day, tmp_path):
    release_day.configure(f'[suite]\nmodels = ["{MODEL}"]\n[models."{MODEL}+max"]\nid = "openai-api/loop/secret"')
    release_day.run("--model", f"{MODEL}+max", "--model", f"{MODEL}+low")
    release_day.jb("publish", "site", "--model", MODEL)
    assert published(tmp_path / "site") == {MODEL}
    release_day.jb("publish", "site", "--model", MODEL, "--highlight", MODEL)
    assert published(tmp_path / "site") == {MODEL, f"{MODEL}+low"}


def test_the_command_for_a_draft_keeps_the_rest_of_the_choice(release_day):
    options = ["--scaffold", "plain", "--task", "t1", "--metric", "pearson"]
    refused = release_day.jb("publish", "site", "--highlight", NEW, *options, status=2).err
    assert shlex.join(["--model", NEW, *options]) in refused


def test_a_model_that_ran_only_beside_another_can_be_highlighted(space, server):
    space.write_stages("two", {"scaffold": "plain", "model": OTHER, "keep": 4}, {"scaffold": "plain"})
    space.run("--scaffold", "two", "--effort", "low", "--effort", "high")
    path = space.json("report", "--highlight", MODEL)["summary"]
    assert (space.root / path).read_text().startswith(f"Private: {MODEL} + {OTHER} scores")


def test_a_rival_that_did_not_reason_is_said_not_to_have(world):
    replies = {"a@plain": ReplySummary(1, reasoned=1), "b@plain": ReplySummary(1)}
    results = world.results({"a@plain": world.judge(0.2), "b@plain": world.judge(2)}, replies=replies)
    assert "the next best, b without reasoning, by" in claims(results, "a")["Standing"]
    assert "the leader, a with reasoning, by" in claims(results, "b")["Standing"]


def test_the_scaffold_for_the_gain_from_effort_is_not_picked_by_its_scores(world):
    noise = {"low@plain": 2, "high@plain": 2, "low@other": 3, "high@other": 0.1}
    said = claims(world.results({f"m+{name}": world.judge(size) for name, size in noise.items()}), "m")
    assert ("other scaffold" in said["Score"], said["Effort"].startswith("With the plain scaffold, going")) == (
        True,
        True,
    )


def test_a_lead_over_the_predecessor_is_worded_alike_whoever_else_is_there():
    corrected = 0
    for seed in range(25):
        world = Planted(tasks=5, items=12, raters=1, seed=seed)
        judges = {f"m-2@s{number}": world.judge(1) for number in range(4)}
        judges |= {f"m-1@s{number}": world.judge(1.5) for number in range(4)}
        alone, beside = (claims(world.results(judges | more), "m-2") for more in ({}, {"z@s0": world.quality}))
        verdicts = ["after correction" in said.get("Predecessor", said["Standing"]) for said in (alone, beside)]
        assert verdicts[0] == verdicts[1]
        corrected += verdicts[0]
    assert corrected


def test_a_plain_report_keeps_a_summary_that_it_did_not_write(space):
    own = space.root / "reports" / "summary.md"
    own.write_bytes(b"My own notes \xe9")
    space.jb("report")
    assert own.read_bytes() == b"My own notes \xe9"
