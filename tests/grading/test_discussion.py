from statistics import correlation

import pytest

from tests.support.space import MODEL

GRADES = "task,item,rater,grade"


@pytest.fixture
def first_grades(empty):
    """One task of twelve items, and a way to give raters' grades for i1, i2 and so on."""
    rows = [("t", "Why?", f"i{k}", f"Answer {'x' * k}, worth {k * 0.8}.") for k in range(1, 13)]
    empty.load("all.csv", "task,prompt,item,text", rows)
    empty.grade = lambda *options, **raters: empty.load(
        "g.csv",
        GRADES,
        [("t", f"i{k}", rater, grade) for rater, given in raters.items() for k, grade in enumerate(given, 1)],
        *options,
    )
    return empty


def test_flat_and_reversed_raters_stand_out_and_a_merely_noisy_one_does_not(first_grades):
    rising = list(range(12))
    first_grades.grade(
        "--treat-rater=back=keep",
        a=rising,
        b=rising,
        c=rising,
        flat=[5] * 11 + [6],
        back=rising[::-1],
        noisy=[5, 9, 1, 7, 3, 8, 2, 6, 4, 7],
    )
    raters = {each["rater"]: each for each in first_grades.json("gold", "status")["raters"]}
    assert {name: each["looks"] for name, each in raters.items() if each["looks"]} == {
        "flat": "flat",
        "back": "reversed",
    }
    assert raters["a"]["agreement"] > 0.7
    assert "t (10/12)" in first_grades.jb("gold", "status").out


def test_the_agenda_puts_a_dispute_at_the_top_before_an_equal_one_at_the_bottom(first_grades):
    first_grades.grade(a=[0, 4, 2, 3, 4, 5, 5, 6, 7, 8, 6, 10], b=[4, 0, 2, 3, 4, 5, 5, 6, 7, 8, 10, 6])
    items = [topic["item"] for topic in first_grades.json("gold", "agenda")["agenda"]]
    assert (set(items[:2]), set(items[2:])) == ({"i11", "i12"}, {"i1", "i2"})
    assert "Answer" not in first_grades.jb("gold", "agenda").text


def test_a_change_shows_the_scores_it_moved_is_kept_in_history_and_can_be_undone(first_grades, server):
    first_grades.grade(a=range(12), b=range(1, 13))
    first_grades.run()
    (move,) = first_grades.json("gold", "settle", "t", "i12", "--gold", "2,5", "--severe")["moved"]
    assert (move["entry"], move["before"]) == (f"{MODEL}@plain", pytest.approx(1))
    assert move["after"] == first_grades.json("leaderboard")["entries"][0]["score"] < 0.8
    assert "to 1.000" in first_grades.jb("gold", "settle", "t", "i12", "--gold", "").err
    assert "Scores that moved" in first_grades.load("g.csv", GRADES, [("t", "i1", "a", 3)]).err
    history = [
        (each["by"], each["what"], each["old"], each["new"]) for each in first_grades.json("gold", "history")["changes"]
    ]
    assert history == [
        ("owner", "gold", None, 2.5),
        ("owner", "severe", None, True),
        ("owner", "gold", 2.5, None),
        ("owner", "grade by a", 0, 3),
    ]
    assert "grade by a" in first_grades.jb("gold", "history").out


@pytest.mark.parametrize(
    ("words", "message"),
    [(["i99", "--gold", 3], "not in task"), (["i1", "--gold", 99], "far from"), (["i1", "--gold", "7?"], "number")],
)
def test_a_slip_in_settling_is_refused(first_grades, words, message):
    first_grades.grade(a=range(12))
    assert message in first_grades.jb("gold", "settle", "t", *words, status=2).err


def test_a_settled_grade_is_held_to_the_scale_that_raters_were_given(first_grades):
    first_grades.jb("gold", "packet", "--rater", "a", "--scale", 1, 5)
    assert "scale, 1 to 5" in first_grades.jb("gold", "settle", "t", "i1", "--gold", 7, status=2).err
    assert "gold 4.5 (settled)" in first_grades.jb("gold", "settle", "t", "i1", "--gold", 4.5).out


def test_a_flaw_mark_is_on_the_agenda_until_it_is_ruled_on_even_where_grades_agree(first_grades):
    assert "no task has grades from two raters" in first_grades.jb("gold", "agenda").out
    first_grades.grade(a=range(12), b=range(12))
    first_grades.load("g.csv", f"{GRADES},flaw", [("t", "i9", "a", 8, "yes")])
    assert [topic["item"] for topic in first_grades.json("gold", "agenda")["agenda"]] == ["i9"]
    first_grades.jb("gold", "settle", "t", "i9", "--not-severe")
    assert first_grades.json("gold", "agenda")["agenda"] == []


def test_a_dispute_is_listed_before_the_raters_have_graded_much(first_grades):
    first_grades.grade(a=[1, 5], b=[9, 5])
    assert [topic["item"] for topic in first_grades.json("gold", "agenda")["agenda"]] == ["i1"]


def test_a_false_rater_is_withdrawn_from_every_split_and_kept_in_the_history(space, server):
    space.jb("task", "edit", "t3", "--move-to", "holdout")
    space.run("--split", "all")
    before = space.json("leaderboard")["entries"]
    rows = [(task, f"i{k}", "id", 20 - 3 * k) for task in ("t1", "t3") for k in range(1, 7)]
    space.load("g.csv", GRADES, rows)
    assert 'Did you mean "id"' in space.jb("gold", "withdraw", "--rater", "ID", status=2).err
    result = space.json("gold", "withdraw", "--rater", "id")
    assert (result["withdrawn"], len(result["moved"])) == ({"id": 12}, 1)
    assert space.json("leaderboard")["entries"] == before
    assert [row["rater"] for row in space.json("gold", "status", "--split", "all")["raters"]] == ["annika", "bashir"]
    assert len(space.json("gold", "history", "--split", "all")["changes"]) == 12


def test_settling_a_holdout_item_shows_no_score_and_is_no_look(space, server):
    space.jb("task", "edit", "t3", "--move-to", "holdout")
    space.run("--split", "holdout")
    result = space.jb("gold", "settle", "t3", "i1", "--gold", "0", "--split", "holdout")
    assert MODEL not in result.text
    assert space.json("status", "--split", "all")["holdout_looks"] == []


def test_agreement_is_with_the_mean_of_whoever_else_graded_each_item(first_grades):
    first_grades.grade(a=[1, 5, 2, 8, 7, 3], b=[2, 4, 4, 9, 6], c=[0, 7, 1])
    agreement = {each["rater"]: each["agreement"] for each in first_grades.json("gold", "status")["raters"]}
    assert agreement["a"] == pytest.approx(correlation([1, 5, 2, 8, 7], [1, 5.5, 2.5, 9, 6]))


def test_the_agenda_follows_the_configured_compression(first_grades):
    first_grades.grade(a=[0, 5, 2, 3, 4, 5, 5, 6, 7, 8, 7, 10], b=[5, 0, 2, 3, 4, 5, 5, 6, 7, 8, 10, 7])
    assert first_grades.json("gold", "agenda")["agenda"][0]["item"] in ("i11", "i12")
    first_grades.configure("[compression]\nknee = -10")
    assert first_grades.json("gold", "agenda")["agenda"][0]["item"] in ("i1", "i2")
