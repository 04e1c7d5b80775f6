"""Judges on older and newer items: comparisons by group, who keeps up, and possible leaks."""

import json
import os
from datetime import UTC, date, datetime
from unittest.mock import patch

import numpy as np
import pytest

from judgementbench.core.config import Config, ModelConfig
from judgementbench.scoring.findings.moving_target import by_generators
from judgementbench.stats.drift import drifts
from judgementbench.stats.metrics import Compressed
from tests.support.planted import WRITERS, Planted
from tests.support.space import MODEL

JUDGES = ["acme/new-2", "acme/peer-1", "beta/peer-1", "gamma/peer-1"]
CHEAT = f"{JUDGES[0]}@plain"


def test_a_judge_that_falls_on_a_newer_generator_is_named_though_it_does_not_lead():
    world = Planted(items=40)
    judges = {f"m{number}@plain": world.judge(0.6) for number in range(4)}
    judges["falls@plain"] = np.where(world.is_kin, world.judge(0.6), world.judge(4))
    dates = {name: ModelConfig(released=date(2025 + age, 1, 1)) for age, name in enumerate(WRITERS)}
    for config, tests in ((Config(models=dates), 5), (Config(), 10)):
        found = by_generators(world.results(judges, config), None)
        assert (found.numbers["falling_behind"], len(found.numbers["changes"])) == (["falls@plain"], tests)
        assert found.answer.startswith(f"falls with plain falls behind on answers by {WRITERS[1]}: it goes from 0.")
        assert (found.table.headings[1:3], len(found.table.rows)) == (list(WRITERS), 5)
    gold = np.array([graded.gold.values for graded in world.results(judges).graded_tasks])
    expected = Compressed()(gold[:, 1::2], judges["falls@plain"][:, 1::2]).mean()
    assert found.numbers["scores"]["falls@plain"][WRITERS[1]] == pytest.approx(expected)


def test_the_change_is_a_paired_t_interval_on_each_tasks_contrast():
    older, newer = np.random.default_rng(0).uniform(0.3, 0.9, (2, 4, 9))
    contrast = (newer - older)[0] - (newer - older)[1:].mean(axis=0)
    change = drifts(older, newer)[0].change
    assert (change.value, change.error, change.tasks) == pytest.approx((contrast.mean(), contrast.std(ddof=1) / 3, 9))


@pytest.mark.parametrize(
    "alike", [lambda r: r - 0.25, lambda r: 0.6 * r, lambda r: r / np.sqrt(r**2 + 6 * (1 - r**2))], ids=range(3)
)
def test_no_judge_falls_behind_where_items_are_harder_for_all_however_that_is_meant(alike):
    strengths = np.array([[0.97], [0.8], [0.6], [0.3]])
    wobble = 0.002 * np.array([[-1, 1] * 5]) * np.array([[1], [-1], [2], [-2]])
    found = drifts(strengths + wobble, alike(strengths) - wobble)
    assert [each.test(4).sign for each in found.values()] == [0] * 4


def test_a_weak_judge_that_lacks_the_newer_tasks_makes_no_other_fall():
    scores = np.array([[0.8], [0.8], [0.1]]) + np.random.default_rng(0).normal(0, 0.01, (3, 12))
    scores[2, 6:] = np.nan
    is_newer = np.arange(12) >= 6
    found = drifts(np.where(is_newer, np.nan, scores), np.where(is_newer, scores, np.nan))
    assert {row: round(each.change.value, 1) for row, each in found.items()} == {0: 0, 1: 0}


class History:
    """A workspace whose tasks gain a second half of items. The first judge knows the gold of the first half."""

    def __init__(self, space):
        self.space, self.world = space, Planted(tasks=8, items=40, seed=1)
        self.grades = self.world.judge(0.5)
        self.add(0, "elder")

    def add(self, half, generator):
        rows = [
            (f"task{t}", "Why?", f"i{i}", f"Answer {t} {i}", generator, "annika", round(5 + self.grades[t, i], 2))
            for t in range(8)
            for i in range(20 * half, 20 * half + 20)
        ]
        self.space.load(f"half{half}.csv", "task,prompt,item,text,generator,rater,grade", rows)

    def judge(self, released):
        self.add(1, "younger")
        scores = {model: self.world.judge(1) for model in JUDGES}
        scores[JUDGES[0]][:, :20] = self.grades[:, :20]
        rows = [
            (m, "plain", f"task{t}", 1, f"i{i}", scores[m][t, i]) for m in JUDGES for t in range(8) for i in range(40)
        ]
        self.space.load("judges.csv", "model,scaffold,task,repeat,item,score", rows)
        self.space.configure(f'[suite]\nmodels = {json.dumps(JUDGES)}\n[models."{JUDGES[0]}"]\nreleased = {released}')
        return self.space


@pytest.fixture
def history(empty):
    return History(empty)


def leaks(space, *options):
    return {row["model"] for row in space.json("leaderboard", *options)["entries"] if row["possible_leak"]}


def test_a_gap_is_given_by_generator_and_by_first_release(history):
    history.space.jb("release", "create", "spring")
    space = history.judge("2020-01-01")
    by_generator = space.json("compare", *JUDGES[:2], "--by", "generator")["by_generator"]
    elder, younger = by_generator
    assert (elder["generator"], elder["score_a"], elder["low"] > 0) == ("elder", pytest.approx(1, abs=1e-3), True)
    assert younger["low"] < younger["difference"] < younger["high"] < elder["low"]
    for name in ("(unreleased)", "autumn"):
        by_release = space.json("compare", *JUDGES[:2], "--by", "release")["by_release"]
        assert [row["release"] for row in by_release] == ["spring", name]
        assert [row["difference"] for row in by_release] == [row["difference"] for row in by_generator]
        space.jb("release", "create", "autumn", status=None)
    assert "spring" in space.jb("compare", *JUDGES[:2], "--by", "release").out
    found = {finding["key"]: finding for finding in space.json("findings")["findings"]}
    for key in ("keeping_up_by_generator", "keeping_up_by_release"):
        assert (found[key]["falling_behind"], len(found[key]["changes"])) == ([CHEAT], 4)
    assert leaks(space) == set()


def test_a_group_with_too_few_items_has_no_gap_and_two_scaffolds_can_be_compared(space, server):
    space.load("more.csv", "task,item,text,generator,rater,grade", [("t1", "i9", "Worth 3.", "rare", "annika", 3)])
    space.run("--scaffold", "plain", "--scaffold", "engineered")
    found = space.json("compare", "engineered", "plain", "--by", "generator")["by_generator"]
    assert [(row["generator"], row["difference"], row["tasks"]) for row in found] == [
        ("ghostwriter", 0, 3),
        ("rare", None, 0),
    ]


def test_a_possible_leak_is_shown_beside_the_score_in_private_and_nowhere_in_public(history, tmp_path):
    history.space.jb("release", "create", "spring")
    space = history.judge("2999-01-01")
    assert leaks(space) == {JUDGES[0]}
    # A later release makes every item older than the model, which must not hide it.
    space.jb("release", "create", "autumn")
    assert leaks(space) == {JUDGES[0]}
    space.jb("report", "--highlight", JUDGES[0])
    private = [space.jb(*words).text for words in (["leaderboard"], ["select"], ["findings"], ["compare", *JUDGES[:2]])]
    for text in (*private, (space.root / "reports" / "index.html").read_text(encoding="utf-8")):
        assert "would be found 80% of the time. Look into it: this is no proof of a leak" in " ".join(text.split())
    assert "possible leak" in (space.root / "reports" / "summary.md").read_text()
    os.environ["BROWSER_PATH"] = str(tmp_path / "no-browser")
    assert "no proof of a leak" in space.jb("publish", "site", "--highlight", JUDGES[0]).err
    for path in (tmp_path / "site").iterdir():
        text = path.read_text(encoding="utf-8")
        assert not any(
            words in text for words in ("possible leak", "possible_leak", "may have seen", "came out", "younger")
        ), path


@pytest.mark.parametrize(("provider", "released", "is_flagged"), [(0, 2998, True), (0, 2024, False), (1, 2998, False)])
def test_items_count_as_seen_only_if_that_provider_was_sent_them_before_the_model_came_out(
    history, server, monkeypatch, provider, released, is_flagged
):
    monkeypatch.setattr(f"{__name__}.JUDGES", [["openai-api/loop/next", "acme/next"][provider], *JUDGES[1:]])
    history.space.run(model=MODEL)
    space = history.judge(f"{released}-06-01")
    with patch("judgementbench.releases.release.now", return_value=datetime(2999, 1, 1, tzinfo=UTC)):
        space.jb("release", "create", "spring")
    assert leaks(space) == leaks(space, "--release", "spring") == ({JUDGES[0]} if is_flagged else set())


def test_a_damaged_release_costs_only_the_tests_that_need_it(history):
    history.space.jb("release", "create", "spring")
    space = history.judge("2999-01-01")
    next(space.root.glob("runs/releases/*/tasks/*.age")).write_bytes(b"damaged")
    assert "no model is tested for leaks" in space.jb("leaderboard").err
    assert "jb check" in space.jb("compare", *JUDGES[:2], "--by", "release", status=1).err
