"""Panels whose mean would mislead stop an import, until the user rules on them."""

import numpy as np
import pytest

from judgementbench.store.gold_log import load_gold
from judgementbench.store.tasks import Selection, load_tasks

HEADER = "task,prompt,item,text,rater,grade"


def rows_of(raters, task="t", seed=0):
    """`raters` gives, for each, the items that they grade and how they turn what they see into a grade."""
    rng = np.random.default_rng(seed)
    quality = rng.normal(5, 2, 24)
    return [
        (
            task,
            "Why?",
            f"i{item:02}",
            f"Idea {item}.",
            rater,
            grade(np.clip(round(quality[item] + rng.normal()), 0, 10)),
        )
        for rater, (items, grade) in raters.items()
        for item in items
    ]


def gold(space, task="t"):
    (stored,) = load_tasks(space.vault, Selection((task,)))
    return np.array([value for _, value in sorted(load_gold(space.vault, task).by_item(stored).items())])


SOUND, REVERSED = (range(24), int), (range(24), lambda grade: 10 - grade)
PANEL = {"ada": SOUND, "ben": SOUND, "cy": REVERSED}


def plain_mean(raters, **options):
    return np.reshape([row[-1] for row in rows_of(raters, **options)], (-1, 24)).mean(axis=0)


@pytest.mark.parametrize(
    ("ruling", "meant"),
    [("reverse", PANEL | {"cy": SOUND}), ("leave-out", {"ada": SOUND, "ben": SOUND}), ("keep", PANEL)],
)
def test_a_reversed_rater_of_three_is_asked_about_once(empty, ruling, meant):
    stopped = empty.load("a.csv", HEADER, rows_of(PANEL), status=2)
    assert not list(empty.root.rglob("*.age"))
    assert ('"cy" grades against' in stopped.err, '"ada"' in stopped.err) == (True, False)
    empty.follow(stopped, f"cy={ruling}")
    assert gold(empty) == pytest.approx(plain_mean(meant))
    before = empty.snapshot()
    empty.load("a.csv", HEADER, rows_of(PANEL))
    assert empty.snapshot() == before
    assert "now covers u too" in empty.load("b.csv", HEADER, rows_of(PANEL, "u", seed=1)).err
    assert gold(empty, "u") == pytest.approx(plain_mean(meant, seed=1))


def test_only_the_tasks_that_a_rater_turned_round_are_reversed_and_a_ruling_can_be_changed(empty):
    sound = PANEL | {"cy": SOUND}
    rows = [*rows_of(PANEL), *rows_of(sound, "u", seed=1), *rows_of(sound, "v", seed=2)]
    empty.follow(empty.load("a.csv", HEADER, rows, status=2), "cy=reverse")
    assert (gold(empty), gold(empty, "u")) == (
        pytest.approx(plain_mean(sound)),
        pytest.approx(plain_mean(sound, seed=1)),
    )
    empty.load("a.csv", HEADER, rows, "--treat-rater=cy=keep")
    assert gold(empty) == pytest.approx(plain_mean(PANEL))


@pytest.mark.parametrize("later", [SOUND, REVERSED], ids=["the right way up", "reversed again"])
def test_a_reversed_raters_later_grades_are_turned_only_if_they_need_it(empty, later):
    rows = {way: rows_of(PANEL | {"cy": way}) for way in (SOUND, REVERSED)}
    first = [row for row in rows[REVERSED] if row[2] < "i12"]
    empty.load("a.csv", HEADER, first, "--treat-rater=cy=reverse", "--scale", 0, 10)
    empty.load("a.csv", HEADER, first + [row for row in rows[later] if row[2] >= "i12"])
    assert gold(empty) == pytest.approx(plain_mean(PANEL | {"cy": SOUND}))
    empty.load("mended.csv", HEADER, rows[SOUND])
    assert gold(empty) == pytest.approx(plain_mean(PANEL | {"cy": SOUND}))


def test_a_rater_who_turns_the_scale_round_in_a_second_round_only_is_asked_about(empty):
    sound = PANEL | {"cy": SOUND}
    empty.load("a.csv", HEADER, [row for row in rows_of(sound) if row[2] < "i12"])
    stopped = empty.load("b.csv", HEADER, [row for row in rows_of(PANEL) if row[2] >= "i12"], status=2)
    empty.follow(stopped, "cy=reverse")
    assert gold(empty) == pytest.approx(plain_mean(sound))


def test_of_two_opposed_raters_either_may_be_the_reversed_one_and_in_a_crowd_nobody_is_asked_about(empty):
    stopped = empty.load("a.csv", HEADER, rows_of({"ada": SOUND, "cy": REVERSED}), status=2).err
    assert ("ada=reverse" in stopped, "cy=reverse" in stopped) == (True, True)
    empty.load("a.csv", HEADER, rows_of({f"r{number}": SOUND for number in range(12)} | PANEL))


def halves(grade):
    return {
        "ada": (range(12), int),
        "ben": (range(12), int),
        "cy": (range(12, 24), grade),
        "di": (range(12, 24), grade),
    }


@pytest.mark.parametrize("grade", [lambda seen: seen + 4, lambda seen: round(3 + 0.4 * seen)], ids=["level", "scale"])
def test_groups_that_share_no_item_and_differ_clearly_are_aligned_or_kept(empty, grade):
    stopped = empty.load("a.csv", HEADER, rows_of(halves(grade)), status=2)
    assert "ada and ben gave" in stopped.err
    empty.follow(stopped, "--groups keep")
    given = np.reshape([row[-1] for row in rows_of(halves(grade))], (2, 2, 12)).mean(axis=1)
    assert gold(empty) == pytest.approx(given.ravel())
    empty.follow(stopped, "--groups align")
    empty.load("a.csv", HEADER, rows_of(halves(grade)))
    first, second = gold(empty).reshape(2, 12)
    assert (second.mean(), second.std()) == pytest.approx((first.mean(), first.std()))
    assert np.corrcoef(second, given[1])[0, 1] == pytest.approx(1)


def test_a_few_new_items_on_a_smaller_scale_are_asked_about(empty):
    old, new = (range(16), int), (range(16, 24), lambda seen: round(1 + 0.4 * seen))
    empty.load("a.csv", HEADER, rows_of({"ada": old, "ben": old, "cy": new, "di": new}), status=2)


@pytest.mark.parametrize("shared", [1, 3])
def test_a_few_shared_items_do_not_link_two_scales(empty, shared):
    old, new = (range(14), int), (range(14 - shared, 24), lambda seen: 10 * seen)
    empty.follow(
        empty.load(
            "a.csv", HEADER, rows_of({"ada": old, "ben": old, "cy": new, "di": new}), "--scale", 0, 100, status=2
        ),
        "align",
    )
    assert np.corrcoef(gold(empty), plain_mean({"ada": SOUND, "ben": SOUND}))[0, 1] > 0.8


def test_withdrawing_the_only_link_between_unlike_groups_needs_a_ruling(empty):
    empty.load("a.csv", HEADER, rows_of(halves(lambda seen: seen + 4) | {"eve": SOUND}))
    empty.follow(empty.jb("gold", "withdraw", "--rater", "eve", status=2), "--groups align")
    assert np.ptp(gold(empty).reshape(2, 12).mean(axis=1)) == pytest.approx(0)


def test_groups_that_are_alike_need_no_ruling(empty):
    empty.load("a.csv", HEADER, [row for seed in range(8) for row in rows_of(halves(int), f"t{seed}", seed)])


def test_a_ruling_must_name_a_rater_of_the_import(empty):
    assert 'Did you mean "cy"' in empty.load("a.csv", HEADER, rows_of(PANEL), "--treat-rater=Cy=keep", status=2).err


@pytest.mark.parametrize("name", ["polis_ideas", "research_ideas"])
def test_real_panels_import_with_no_question_and_few_flags(empty, shared, name):
    empty.jb("import", shared / name)
    assert empty.jb("task", "check", status=None).out.count("glued") < 10
