"""A survey's export has a row for each rater, and a column for each item."""

import pytest

from judgementbench.store.gold_log import load_gold
from tests.support.space import write_csv
from tests.tables.test_real_shapes import SHEETS

ITEMS = SHEETS / "survey_items.csv"
TEXTS = ["Lend boots at the gate.", "Light the main path.", "Heat the benches.", "Hold a winter fair."]


def grades(space, task="parks"):
    return load_gold(space.vault, task).grades


def survey(space, headings, *rows, status=0):
    file = space.inbox / "survey.csv"
    write_csv(file, "Our survey", [["rater", *headings], *rows])
    return space.jb("import", file, status=status)


@pytest.mark.parametrize(
    ("file", "column", "rater", "count"),
    [("survey_row_per_rater.csv", "participant", "p2", 11), ("form_row_per_rater.csv", "Your name", "Ben", 12)],
)
def test_an_export_of_qualtrics_or_google_forms_is_read_once_its_raters_column_is_named(
    empty, file, column, rater, count
):
    empty.follow(empty.jb("import", ITEMS, SHEETS / file, status=2), f"rater={column}")
    assert (len(grades(empty)), sum(map(len, grades(empty).values()))) == (3, count)
    assert grades(empty)[rater] == {"idea_a": 5, "idea_b": 4, "idea_c": 4, "idea_d": 1}


def test_headings_may_hold_the_texts_in_any_order_and_a_second_row_may(empty):
    empty.jb("import", ITEMS)
    survey(empty, [f"How good? [{text.upper()[:-1]}]" for text in TEXTS[::-1]], ["ada", 1, 2, 3, ""])
    assert grades(empty)["ada"] == {"idea_d": 1, "idea_c": 2, "idea_b": 3}
    survey(empty, ["Q1", "Q2", "Q2_text"], ["Name", *(f"Rate - {TEXTS[n]}" for n in (2, 0, 0))], ["bo", 4, 5, "Fine."])
    assert grades(empty)["bo"] == {"idea_c": 4, "idea_a": 5}


def test_a_short_item_is_not_found_in_the_prompt_or_in_a_longer_one(empty):
    rows = [("t", "Name a use for a red brick.", item, text) for item, text in enumerate(["brick", "art", "wall art"])]
    empty.load("items.csv", "task,prompt,item,text", rows)
    survey(empty, [f"Name a use for a red brick. [{text}]" for text in ("wall art", "art", "brick")], ["ada", 1, 2, 3])
    assert grades(empty, "t")["ada"] == {"2": 1, "1": 2, "0": 3}


def test_ids_that_several_tasks_share_need_the_task(space):
    assert "could be about several items" in survey(space, ["i1", "i2"], ["cy", 1, 2], status=2).err
    survey(space, ["t2/i1", "i2"], ["cy", 1, 2])
    assert grades(space, "t2")["cy"] == {"i1": 1, "i2": 2}


@pytest.mark.parametrize(
    ("headings", "message"),
    [
        ([TEXTS[0], "Light up the main path.", TEXTS[2]], "column 3, (text of 23 characters), seems to hold grades"),
        ([f"Novel? {TEXTS[0]}", f"Feasible? {TEXTS[0]}", TEXTS[1]], "is about the same item as column 2"),
        (["one", "two", "three"], "If it is a survey, head its columns"),
    ],
)
def test_grades_are_not_lost_or_mixed_in_silence(empty, headings, message):
    empty.jb("import", ITEMS)
    assert message in survey(empty, headings, ["ada", 1, 2, 3], status=2).err


def test_a_closing_average_is_no_rater(empty):
    empty.jb("import", ITEMS)
    assert (
        "sum up" in survey(empty, TEXTS[:2], ["ada", 1, 2], ["bo", 3, 2], ["Average", 2, 2], ["SD", 1, 0], status=2).err
    )


def test_a_preview_is_no_rater_and_a_column_between_comments_is_not_lost(empty):
    empty.jb("import", ITEMS)
    survey(empty, ["DistributionChannel", *TEXTS[:2]], ["test", "preview", 1, 1], ["ada", "anonymous", 4, 2])
    assert list(grades(empty)) == ["ada"]
    headings = [TEXTS[0], "Why?", "Light the m...", "Why?", TEXTS[2]]
    assert "column 4" in survey(empty, headings, ["bo", 1, "Poor.", 2, "Dim.", 3], status=2).err
