"""What a judge's top picks are worth."""

import numpy as np
import pandas as pd
import pytest

from judgementbench import Benchmark
from judgementbench.core.records import Entry
from judgementbench.scoring.picks import track_record
from judgementbench.stats.picks import worth_beside_raters
from tests.support.planted import Planted

NAN = np.nan


def test_each_rater_is_graded_by_the_others_and_ties_are_shared_out():
    grades = np.array([[9, 9, 1, 1], [2, 4, 6, 8]], float)
    judge, one_rater, random = worth_beside_raters(grades, np.array([0, 0, 0, 1.0]), top=1)
    assert (judge, one_rater, random) == ((8 + 1) / 2, ((2 + 4) / 2 + 1) / 2, 5)


def test_the_judge_picks_from_the_items_that_the_rater_could():
    grades = np.array([[1, 2, NAN, 5], [3, 7, 10, NAN]])
    assert worth_beside_raters(grades, np.array([1, 0, 9, 9.0]), top=1).tolist() == [2, 4.5, 3.25]
    assert worth_beside_raters(grades, np.zeros(4), top=2) is None


def test_with_one_rater_there_is_only_the_judge_against_random():
    world = Planted(raters=1, rater_noise=0)
    record = track_record(world.results({"a@plain": world.quality}).graded_tasks, Entry("a", "plain"), 5).as_json()
    best = np.sort(world.quality)[:, -5:].mean()
    assert (record["judge"], record["random"]) == pytest.approx((best, world.quality.mean()))
    assert (record["one_rater"], record["over_one_rater"], record["over_random"]["is_clear"]) == (None, None, True)


def test_on_peoples_votes_half_the_raters_beat_one_and_chance_beats_nothing(empty, shared):
    """The raters who make up the judge are left out of the gold, or they would grade their own picks."""
    folder, benchmark = shared / "polis_ideas", Benchmark(empty.root)
    grades = pd.read_csv(folder / "grades.csv")
    in_judge = grades.groupby("task").rater.transform(lambda raters: pd.factorize(raters)[0] % 2 == 0).astype(bool)
    half = grades[in_judge].groupby(["task", "item"]).grade.mean().rename("score").reset_index()
    tables = [
        folder / "tasks.csv",
        folder / "items.csv",
        grades[~in_judge],
        half.assign(model="half", scaffold="mean", repeat=1),
    ]
    benchmark.import_(tables)
    benchmark.run("control/random")
    (record,) = (each["track_record"] for each in empty.json("findings")["findings"] if each["key"] == "top_five")
    assert (record["tasks"], record["over_one_rater"]["low"] > 0) == (11, True)
    ideas = pd.DataFrame({"text": ["One idea", "Another idea"]})
    chance = benchmark.prepare_rank(ideas, "Which?", model="control/random@plain", top=5).run().track_record
    assert (chance.over_random.sign, chance.over_one_rater.sign) == (0, -1)
