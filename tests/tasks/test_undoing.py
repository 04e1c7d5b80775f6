"""An import never undoes work unless told to."""

import pytest

from judgementbench.store.gold_log import load_gold
from tests.support.space import MODEL, write_csv

WIDE = "task,prompt,item,text,ada,ben"
TEXTS = ["Plant an orchard of pear trees.", "Open a night market.", "Build a skate park.", "Dig a pond for frogs."]


def sheet(ada=(1, 2, 3, 4), ben=(2, 2, 4, 5), texts=TEXTS):
    return [("t", "Why?", item, *row) for item, *row in zip("abcd", texts, ada, ben, strict=True)]


@pytest.fixture
def graded(empty):
    empty.load("sheet.csv", WIDE, sheet(), "--rater-column=*")
    return empty


def grades(space, rater="ada"):
    return load_gold(space.vault, "t").grades.get(rater)


def texts(space):
    return [item["text"] for item in space.json("task", "show", "t")["items"]]


def test_an_older_copy_neither_blanks_a_grade_nor_undoes_a_correction(graded):
    graded.load("sheet.csv", WIDE, sheet(ada=(5, 2, 3, 4)))
    before = graded.snapshot()
    stopped = graded.load("old.csv", WIDE, sheet(ada=(1, 2, "", ""), ben=(3, 2, 4, 5)), status=2)
    assert "row 2: it brings back a grade" in stopped.err
    assert "row 4: its blank withdraws a grade (and 1 more like it)" in stopped.err
    assert graded.snapshot() == before
    graded.follow(stopped, "--no-revert")
    assert (grades(graded), grades(graded, "ben")["a"]) == ({"a": 5, "b": 2, "c": 3, "d": 4}, 3)
    graded.follow(stopped, "To undo it")
    assert grades(graded) == {"a": 1, "b": 2}


def test_a_folder_that_is_imported_again_brings_back_no_rater_item_or_split(space):
    space.jb("export", "tables")
    space.jb("gold", "withdraw", "--rater", "annika")
    space.jb("task", "drop", "t1", "i1")
    space.jb("task", "edit", "t2", "--move-to", "holdout", "--corrected-prompt", "How so?")
    before, stopped = space.snapshot(), space.jb("import", "tables", status=2)
    for words in ('withdrawn rater "annika"', "dropped item", "corrected_prompt"):
        assert words in stopped.err
    space.follow(stopped, "--no-revert")
    assert space.snapshot() == before
    space.follow(stopped, "To undo it")
    assert [(task["items"], task["raters"]) for task in space.json("task", "list")["tasks"]] == [(6, 2)] * 3


def test_an_older_copy_brings_back_no_text_rubric_or_scores(graded):
    def load(folder, prompt, text, rubric, scores, *options, status=0):
        write_csv(graded.inbox / folder / "a.csv", "task,prompt,rubric,item,text", [("t", prompt, rubric, "a", text)])
        rows = [("t", item, "m", "s", 1, score) for item, score in zip("abcd", scores, strict=True)]
        write_csv(graded.inbox / folder / "b.csv", "task,item,model,scaffold,repeat,score", rows)
        return graded.jb("import", graded.inbox / folder, *options, status=status)

    old = "old", "Why?", TEXTS[0], "Taste.", (4, 3, 2, 1)
    load(*old)
    load("new", "Why so?", "Plant an orchard of plum trees.", "Good taste.", (1, 2, 3, 4))
    before, stopped = graded.snapshot(), load(*old, status=2)
    for words in ("an earlier prompt", "an item's earlier text", "scores that were replaced"):
        assert words in stopped.err
    graded.follow(stopped, "--no-revert")
    assert graded.snapshot() == before
    graded.follow(stopped, "To undo it")
    assert (texts(graded), graded.json("leaderboard")["entries"][0]["score"] < 0) == (TEXTS, True)


def test_a_sheet_with_no_ids_brings_back_no_dropped_item(graded):
    graded.jb("task", "drop", "t", "a")
    stopped = graded.load("old.csv", "task,text,ada", [("t", TEXTS[0], 1)], status=2)
    graded.follow(stopped, "--no-revert")
    assert texts(graded) == TEXTS[1:]
    graded.follow(stopped, "To undo it")
    assert (len(texts(graded)), list(grades(graded))) == (4, list("abcd"))


def test_grades_that_slipped_against_their_texts_replace_none_but_a_regrading_does(empty):
    def load(given, status=0):
        rows = [("t", "Why?", f"Idea {number}.", "ada", grade) for number, grade in enumerate(given)]
        return empty.load("sheet.csv", "task,prompt,text,rater,grade", rows, status=status)

    first = [3, 8, 1, 6, 2, 9, 4, 7, 5, 5]
    load(first)
    assert "moves a rater's grades" in load([*first[1:], 10], status=2).err
    load([grade + 0.5 for grade in first])


def test_renumbered_ids_do_not_double_a_task(graded):
    rows = [("t", number, text, "cy", number) for number, text in enumerate(TEXTS)]
    graded.follow(graded.load("new.csv", "task,item,text,rater,grade", rows, status=2), "text same")
    assert (texts(graded), grades(graded, "cy")) == (TEXTS, {"a": 0, "b": 1, "c": 2, "d": 3})


def test_another_answer_under_a_dropped_items_id_does_not_inherit_its_grades(graded):
    graded.jb("task", "drop", "t", "a")
    graded.follow(graded.load("items.csv", "task,item,text", [("t", "a", "Lay a lawn.")], status=2), "text new")
    assert ("Lay a lawn." in texts(graded), "a" in grades(graded)) == (True, False)


def test_imported_scores_count_again_once_they_are_imported_after_an_item_is_dropped(graded):
    scores = (
        "judges.csv",
        "task,item,model,scaffold,repeat,score",
        [("t", item, "m", "s", 1, ord(item)) for item in "abcd"],
    )
    graded.load(*scores)
    graded.jb("task", "drop", "t", "a")
    for _ in range(2):
        graded.load(*scores)
        assert len(graded.json("leaderboard")["entries"]) == 1


def test_a_blank_withdraws_no_settled_value_or_score_unasked_but_settling_may_go_back(graded):
    for gold in (3, 4, 3):
        graded.jb("gold", "settle", "t", "a", "--gold", gold)
    assert "withdraws a settled value" in graded.load("gold.csv", "task,item,gold", [("t", "a", "")], status=2).err
    header = "task,item,model,scaffold,repeat,score"
    graded.load("judges.csv", header, [("t", "a", "m", "s", 1, 3)])
    assert "withdraws a score" in graded.load("judges.csv", header, [("t", "a", "m", "s", 1, "")], status=2).err


def test_texts_that_slipped_by_a_row_do_not_inherit_grades(graded, space):
    shifted = [row[:4] for row in sheet(texts=[*TEXTS[1:], "Lay a lawn."])]
    stopped = graded.load("items.csv", "task,prompt,item,text", shifted, status=2)
    assert "Rows like that: 4." in stopped.err
    graded.follow(stopped, "--changed-text new")
    assert (texts(graded)[0], grades(graded)) == (TEXTS[1], None)
    graded.load("sheet.csv", WIDE, sheet(ada=(2, 3, 4, 1), texts=texts(graded)), "--rater-column=*", "--revert")
    assert grades(graded) == {"a": 2, "b": 3, "c": 4, "d": 1}
    # These differ by a digit or two, so only their places show that they have moved.
    items = space.json("task", "show", "t1")["items"]
    space.load("items.csv", "task,item,text", [("t1", "i1", items[1]["text"])], status=2)


@pytest.mark.parametrize("mended", ["Plant an orchard of pear-trees!", "Plant an orchard with pear trees in it."])
def test_a_small_rewording_keeps_its_grades_unasked(graded, mended):
    graded.load("items.csv", "task,item,text", [("t", "a", mended)])
    assert (texts(graded)[0], grades(graded)["a"]) == (mended, 1)


@pytest.mark.parametrize(("meaning", "count"), [("--changed-text same", 4), ("--changed-text new", 5)])
def test_with_no_ids_a_mended_typo_is_one_item_or_two_as_the_user_says(empty, meaning, count):
    def load(answers, status=0):
        rows = [("t", "Why?", text, "ada", grade) for grade, text in enumerate(answers)]
        return empty.load("sheet.csv", "task,prompt,text,rater,grade", rows, status=status)

    load(["Plant an orhcard of pear trees.", *TEXTS[1:]])
    empty.follow(load(TEXTS, status=2), meaning)
    assert (len(texts(empty)), len(grades(empty)), TEXTS[0] in texts(empty)) == (count, count, True)
    before = empty.snapshot()
    load(TEXTS)
    assert empty.snapshot() == before
    load([*TEXTS, "Lay a lawn."])


def test_an_edit_stops_at_a_retired_models_cells_until_a_release_holds_them(space, server, tmp_path):
    space.run()
    space.configure(f'[models."{MODEL}"]\nretired = true')
    (tmp_path / "more.txt").write_text("One more idea.")
    edits = [("task", "drop", "t1", "i1"), ("task", "add", "t2", "--file", "more.txt")]
    before = space.snapshot()
    for edit in [*edits, ("task", "add", "t3", "--generator", "openai-api/loop/writer")]:
        assert "jb release create NAME" in space.jb(*edit, "--yes", status=2).err
    space.load_items("items.csv", [("t3", "i1", "Quite new.")], status=2)
    assert (space.snapshot(), len(server.seen)) == (before, 3)
    space.jb("release", "create", "one")
    for edit in edits:
        space.jb(*edit)
