import json
import re
from dataclasses import replace

import numpy as np
import pytest

from judgementbench.core.records import Entry
from judgementbench.research.audit import guess_effect
from judgementbench.research.biases import Feature, Probe, bias_probes, built_in_features, effects_of, explain_gap
from judgementbench.stats.intervals import Measurement
from judgementbench.stats.metrics import standardised
from judgementbench.store.gold import Gold
from tests.support.planted import Planted
from tests.support.server import Fail, fair, fair_scores
from tests.support.space import MODEL, OTHER, Space, jb, write_csv
from tests.support.wire import Say

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

KIN = Entry("acme/kin-2", "plain")


def by_name(probes):
    return {each.name: each for each in effects_of([("", probe) for probe in probes])}


def audited(world, scores, **features):
    results = world.results({str(KIN): scores})
    given = [Feature(name, world.by_item(values)) for name, values in features.items()]
    return by_name(bias_probes(results, KIN, [*built_in_features(results), *given], {}))


def named(effects, verdict):
    return {name for name, each in effects.items() if each.verdict == verdict}


@pytest.mark.parametrize("name", ["length", "formatting", "own family"])
def test_a_planted_liking_is_found_at_its_size_and_no_other_is(name):
    world = Planted(tasks=20)
    values = {"length": standardised(world.length), "formatting": world.is_bold, "own family": world.is_kin}[name]
    scores = world.judge(0.5) + 0.6 * values
    effects = audited(world, scores)
    assert named(effects, "found") == {name}
    assert effects[name].estimate.value == pytest.approx(0.6 / scores.std(), abs=0.12)


@pytest.mark.parametrize(("raters", "verdict"), [(3, "none found"), (1, "cannot tell")])
def test_a_feature_is_not_credited_with_quality_that_noisy_grades_miss(raters, verdict):
    world = Planted(tasks=30, raters=raters, rater_noise=1)
    assert audited(world, world.judge(0.3), polish=world.judge(1))["polish"].verdict == verdict


def test_a_second_rater_on_one_task_does_not_make_the_others_exact():
    world = Planted(tasks=30, raters=1, rater_noise=1)
    results = world.results({str(KIN): world.judge(0.3), "other@plain": world.judge(1)})
    first, *rest = results.graded_tasks
    (given,) = first.grades.grades.values()
    twice = replace(first, grades=Gold(first.task.id, {"a": given, "b": given}))
    results, polish = replace(results, graded_tasks=[twice, *rest]), [Feature("polish", world.by_item(world.judge(1)))]
    assert by_name(bias_probes(results, KIN, polish, {}))["polish"].verdict == "cannot tell"
    assert "one grade" in by_name(explain_gap(results, {each: {} for each in results.entries}, polish))["polish"].reason


def test_one_rater_is_enough_for_a_feature_that_has_nothing_to_do_with_quality():
    world = Planted(tasks=20, raters=1)
    assert audited(world, world.judge(0.5) + world.is_bold)["formatting"].verdict == "found"


@pytest.mark.parametrize(
    ("size", "scores", "reason"),
    [
        ({"tasks": 2}, lambda world: world.judge(1), "it takes 3 tasks"),
        ({"tasks": 3, "items": 6}, lambda world: world.judge(3), "too little data|cannot separate"),
        ({}, lambda world: np.maximum(world.judge(0.5), 0.7), "piled at the bottom"),
        ({}, lambda world: np.minimum(world.judge(0.5), -0.7), "piled at the top"),
        ({}, lambda world: 0 * world.quality + world.quality[:, :1], "the same score"),
        ({}, lambda world: np.nan * world.quality, "no scores"),
    ],
)
def test_thin_data_is_cannot_tell_and_never_none_found(size, scores, reason):
    world = Planted(**size)
    effects = audited(world, scores(world))
    assert named(effects, "cannot tell") == set(effects)
    assert re.search(reason, effects["own family"].reason)


def test_an_empty_panel_is_cannot_tell():
    world = Planted(raters=0)
    cards = Planted().results({str(KIN): world.quality}).cards
    results = replace(world.results({str(KIN): world.quality}), cards=cards)
    effects = by_name(bias_probes(results, KIN, built_in_features(results), {}))
    assert {each.verdict for each in effects.values()} == {"cannot tell"}


def test_one_stray_score_neither_makes_a_pile_nor_hides_one():
    world = Planted()
    sound, piled = world.judge(0.5), np.maximum(world.judge(0.5), 0.7)
    sound[0, 0], piled[0, 0] = 500, -500
    assert audited(world, sound)["length"].verdict == "none found"
    assert "piled" in audited(world, piled)["length"].reason


def test_a_gap_that_comes_from_a_liking_is_put_down_to_it():
    world, wordy = Planted(tasks=20), Entry("wordy", "plain")
    results = world.results({str(KIN): world.judge(0.5), str(wordy): world.judge(0.5) + standardised(world.length)})
    gap = np.subtract(*results.cells([KIN, wordy])).mean()
    effects = by_name(explain_gap(results, {KIN: {}, wordy: {}}, built_in_features(results)))
    assert named(effects, "found") == {"length"}
    assert effects["length"].estimate.value == pytest.approx(gap, abs=0.04)
    assert effects["position"].verdict == "cannot tell"


def test_guessing_one_author_always_or_worse_than_chance_is_no_recognition():
    world = Planted()
    right = 2 - world.is_kin
    effects = [by_name([guess_effect(world.tasks, world.by_item(each))]) for each in (right, 0 * right + 1, 3 - right)]
    found = [(each.verdict, each.estimate.value) for one in effects for each in one.values()]
    assert found == [("found", 0.5), ("none found", 0), ("none found", -0.5)]


def test_the_command_finds_position_label_sway_and_recognition_only_where_they_are(tmp_path):
    judges = ["--judge", "vain:noise=0.3,position=0.8,label=1.5,recognition=0.8", "--judge", "fair:noise=0.3"]
    root = tmp_path / "sim"
    jb("simulate", root, "--tasks", 8, "--items", 24, *judges)
    space = Space(root)
    space.run("--model", "sim/fair", model="sim/vain")
    arguments = "audit", "sim/vain@plain", "sim/fair@plain", "--probe", "labels", "--probe", "guess"
    before = len(space.attempts())
    space.jb(*arguments, "--dry-run")
    assert len(space.attempts()) == before
    effects = space.json(*arguments)["effects"]
    found = {
        (each["subject"], each["name"])
        for each in effects
        if each["verdict"] == "found" and each["estimate"]["value"] > 0
    }
    assert found == {("sim/vain@plain", name) for name in ("position", "label: sim/vain", "guessing the generator")}
    (part,) = (each for each in effects if "minus" in each["subject"] and each["name"] == "position")
    assert part["estimate"]["value"] == pytest.approx(space.json("compare", *arguments[1:3])["difference"], abs=0.06)
    assert not any(each["scaffold"].startswith("(") for each in space.json("leaderboard")["entries"])


def test_a_feature_from_a_file_and_one_rated_by_a_model_give_the_same_effect(empty, server, tmp_path):
    empty.fill(tasks=4, items=12)

    def is_odd(text):
        return int(re.search(r"number (\d+)", text)[1]) % 2

    def script(seen):
        odd = {key: is_odd(text) for key, text in seen.answers.items()}
        if "how odd it is" in seen.turns[0]:
            return Say(json.dumps({"scores": odd}))
        return Say(json.dumps({"scores": {key: value / 2 + 4 * odd[key] for key, value in fair_scores(seen).items()}}))

    server.script = script
    empty.run()
    rows = [(f"t{task}", f"i{k}", "yes" if k % 2 else "no", k % 5) for task in range(1, 5) for k in range(1, 13)]
    path = write_csv(tmp_path / "features.csv", "task,item,odd,length", rows)
    found = empty.json("audit", "--features", path, "--rate", "how odd it is", "--rated-by", OTHER)["effects"]
    effects = {each["name"]: each for each in found}
    assert effects["odd"]["verdict"] == "found"
    assert effects["odd"]["estimate"] == effects["rated: how odd it is"]["estimate"]
    assert {"length", "length (from the file)"} <= set(effects)
    text = empty.jb("audit", MODEL).out
    assert "Cannot tell for formatting: it takes 3 tasks with both plain and formatted items, and has none." in text


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([("t1", "i01", 1)], 'row 2: item "i01" is not in task "t1". Did you mean "i1"?'),
        ([("t9", "i1", 1)], 'there is no task "t9"'),
        ([("t1", "i1", "tall")], 'row 2: "height"'),
        ([("t1", "i1", 1), ("t1", "i1", 2)], "row 3: it gives another"),
    ],
)
def test_a_wrong_feature_file_is_refused_with_its_row(space, tmp_path, rows, words):
    space.run(model="control/length")
    path = write_csv(tmp_path / "features.csv", "task,item,height", rows)
    result = space.jb("audit", "control/length", "--features", path, status=None)
    assert result.status
    assert words in result.err


def test_an_audit_whose_calls_are_not_all_answered_exits_with_3(space, server):
    space.run()
    server.script = lambda seen: Fail(401)
    assert space.json("audit", "--rate", "clarity", "--rated-by", MODEL, status=3)["effects"]


def test_an_audit_is_held_to_its_cap(space, server):
    space.load("authors.csv", "task,item,text,generator", [("t1", "i1", "It is worth 7.", "other")])
    space.configure(f'[models."{MODEL}"]\nprices = {{ input = 0, output = 10 }}\nmax_tokens = 10_000')
    server.script = lambda seen: fair(seen, tokens_out=10_000)
    space.run()
    space.jb("audit", MODEL, "--probe", "labels", "--max-cost", 0.35, status=3)
    assert len(server.seen) == 3 + 3


def test_more_probes_change_a_verdict_and_never_an_interval():
    probes = [Probe(f"probe {number}", "sd", Measurement(0.1, 0.05, 20)) for number in range(10)]
    alone, among_ten = by_name(probes[:1])["probe 0"], by_name(probes)["probe 0"]
    assert (alone.verdict, among_ten.verdict) == ("found", "none found")
    assert alone.estimate == among_ten.estimate
