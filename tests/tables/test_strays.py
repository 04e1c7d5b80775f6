"""One rule for stray values covers grades, gold and imported scores."""

import numpy as np
import pytest

from judgementbench.store.gold_log import load_gold
from judgementbench.tables.stray_numbers import strays_among
from tests.tables.test_real_shapes import SHEETS

FIVE, TEN = [1, 2, 3, 4, 5] * 4, [*range(11)] * 2
JUDGES = "task,item,model,scaffold,repeat,score"


@pytest.mark.parametrize(
    ("values", "strays"),
    [
        *((FIVE, codes) for codes in ([-1], [9], [55], [99] * 30, [-9], [-1, -2], [-99, 999], [10.5, 19, 39.5])),
        *((TEN, codes) for codes in ([-1], [99], [-9], [77, 88, 99])),
        (range(0, 101, 5), [999, -1]),
        ([1, 2, 3], [99]),
        (np.linspace(0, 1, 50), [5]),
        (np.linspace(0, 1, 50), [-1]),
    ],
)
def test_codes_and_slips_stand_apart(values, strays):
    assert strays_among([*values, *strays]) == set(strays)


@pytest.mark.parametrize(
    "values",
    [
        [-1, 0, 1] * 9,
        [-3, -2, -1, 0, 1, 2],
        [7, 8, 9, 10] * 5 + [0],
        [1, 2, 3, 8],
        [0, 10] * 9,
        [0, 50, 100] * 9,
        [99, 70, 20],
        [*FIVE, *range(10, 101, 10)],
        [-0.4, 2.5, 3.1],
    ],
)
def test_ordinary_scales_have_no_stray(values):
    assert strays_among(values) == set()


def test_ordinary_samples_are_seldom_questioned():
    rng = np.random.default_rng(0)
    samples = [
        np.clip(np.round(rng.normal(top * rng.uniform(0.3, 0.8), top / 5, rng.integers(5, 60))), 0, top)
        for top in (5, 10, 100) * 300
    ]
    samples += [rng.normal(size=rng.integers(5, 60)) for _ in range(300)]
    assert np.mean([bool(strays_among(sample.tolist())) for sample in samples]) < 0.03


@pytest.mark.parametrize(("meaning", "grade"), [("--missing -1", None), ("--scale -1 5", -1)])
def test_a_code_for_no_opinion_stops_the_import_with_a_command_for_each_meaning(empty, meaning, grade):
    stopped = empty.jb("import", SHEETS / "minus_one_code.csv", status=2)
    assert 'row 4: grade -1 by "Cy" stands apart' in stopped.err
    empty.follow(stopped, meaning)
    assert load_gold(empty.vault, "parks").grades["Cy"].get("a") == grade


def test_one_new_value_is_judged_by_those_stored_and_one_that_was_accepted_is_not_questioned_again(space):
    scores = [("t1", f"i{number}", "m", "s", 1, number) for number in range(1, 6)]
    space.load("judges.csv", JUDGES, scores)
    for header, row in [
        (JUDGES, ("t1", "i6", "m", "s", 1, 99)),
        ("task,item,gold", ("t1", "i6", 99)),
        ("task,item,rater,grade", ("t2", "i6", "cy", "99.0")),
    ]:
        stopped = space.load("one.csv", header, [row], status=2)
        space.follow(stopped, "--missing 99")
        space.follow(stopped, "If they are right")
        space.load("one.csv", header, [row])
    assert "is outside --scale 1 4" in space.load("judges.csv", JUDGES, scores, "--scale", 1, 4, status=2).err


def test_a_code_is_found_beside_a_longer_scale_and_no_command_blanks_that_scales_real_values(empty):
    grades = {"short": [*FIVE, 99], "long": [*range(5, 100, 5), 99]}
    rows = [(task, "Why?", n, f"Idea {n}.", "ada", grade) for task in grades for n, grade in enumerate(grades[task])]
    stopped = empty.load("a.csv", "task,prompt,item,text,rater,grade", rows, status=2).err
    assert ("row 22: grade 99" in stopped, "--missing 99" in stopped, "import those apart" in stopped) == (
        True,
        False,
        True,
    )


@pytest.mark.slow
def test_the_eight_wild_scores_of_the_alternate_uses_are_found(empty, shared):
    stopped = empty.jb("import", shared / "aut_ocsai", status=2).err
    assert ("Values like that: 8." in stopped, "--scale 0 40" in stopped) == (True, True)
