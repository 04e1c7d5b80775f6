import json
import re

import openpyxl
import pytest

from tests.support.rater import RaterPage, packets
from tests.support.server import fair
from tests.support.space import MODEL, OTHER, read_csv
from tests.support.wire import Say

WRITTEN = {
    "judge": [
        '<b>Bold</b> & "<script>alert(1)</script>", worth 9.',
        "רעיון טוב מאוד, worth 2.",
        "Plant trees, worth 10.",
    ],
    "other": [
        "Two lines 🙂\nand  two spaces, worth 5.",
        "=SUM(A1) is a formula, worth 7.",
        "Do nothing at all, worth 0.",
    ],
}


def write_or_judge(seen):
    return fair(seen) if seen.answers else Say(json.dumps({"answers": WRITTEN[seen.model]}))


@pytest.mark.slow
def test_from_a_prompt_to_a_leaderboard(empty, server, visit, tmp_path):
    server.script = write_or_judge
    empty.jb("task", "new", "town", "--prompt", "What next?", "--generator", MODEL, "--generator", OTHER, "-n", 3)
    orders = []
    for rater, (path, passphrase) in zip("abc", packets(empty, "ada", "ben", "cy"), strict=True):
        assert not re.search("What next|Plant|worth|loop/", path.read_text(encoding="utf-8"))
        page = RaterPage(visit(path, width=390 if rater == "b" else 1200), passphrase.upper().replace("-", " "))
        page.unlock().press("Enter", "Enter")
        assert page.text("#prompt") == "What next?"
        orders.append([])
        for _ in range(6):
            orders[-1].append(text := page.page.text_content("article .text"))
            if rater == "c" and "Plant" in text:
                page.type("1").press("Control+m").type("The trees will die").press("Tab", "Enter")
            else:
                page.type(re.search(r"worth (\d+)", text)[1]).press("Enter")
        assert page.text("#progress") == "6 of 6 graded"
        assert not re.search("Plant|trees|worth", page.save(tmp_path / "back").read_text())
    assert all(sorted(order) == sorted(WRITTEN["judge"] + WRITTEN["other"]) for order in orders)
    assert len(set(map(tuple, orders))) == 3

    empty.jb("import", tmp_path / "back")
    assert [each["graded"] for each in empty.json("gold", "status")["raters"]] == [{"town": 6}] * 3
    (topic,) = empty.json("gold", "agenda", "--reveal")["agenda"]
    assert topic["grades"] == {"ada": 10, "ben": 10, "cy": 1}
    assert (topic["flaw_marks"], topic["comments"]) == (["cy"], {"cy": "The trees will die"})
    ceiling = empty.json("leaderboard")["ceiling"]
    empty.jb("gold", "settle", "town", topic["item"], "--gold", 10, "--not-severe")
    with empty.spawn("run", "--model", MODEL) as process:
        assert process.wait(120) == 0
    board = empty.json("leaderboard")
    assert (board["entries"][0]["score"], board["ceiling"]) == (pytest.approx(1), ceiling)
    assert empty.json("gold", "agenda")["agenda"] == []


@pytest.fixture
def sheet(space):
    """A spreadsheet for task t1, and a way to fill in its grades."""
    space.load_items("edit.csv", [("t1", "i1", "=1+1")])
    ((path, _),) = packets(space, "cy", options=["--spreadsheet", "--task", "t1"])

    def fill(grade_of):
        book = openpyxl.load_workbook(path)
        for row in book.active.iter_rows(min_row=3):
            assert row[2].data_type == "s"
            row[3].value = grade_of(row[2].value)
        book.save(path)
        return path

    return fill


def test_a_spreadsheet_is_blind_and_comes_back_as_grades(space, sheet, tmp_path):
    path = sheet(lambda text: 9 if text == "=1+1" else None if "number 2" in text else 4)
    assert not re.search(r"ghostwriter|annika|\bi1\b", str(list(openpyxl.load_workbook(path).active.values)))
    space.jb("import", path)
    space.jb("export", "out")
    given = {row["item"]: row["grade"] for row in read_csv(tmp_path / "out" / "grades.csv") if row["rater"] == "cy"}
    assert given == {"i1": "9.0", "i3": "4.0", "i4": "4.0", "i5": "4.0", "i6": "4.0"}
    assert space.json("gold", "packet", "--rater", "cy", "--task", "t1")["packets"][0]["items"] == 1


def test_a_grade_for_an_item_since_reworded_is_left_out(space, sheet):
    path = sheet(lambda text: 5)
    space.load_items("edit.csv", [("t1", "i1", "Something else.")])
    assert "5 rows of grades; from cy; left out 1" in space.jb("import", path).err


def test_a_grade_off_the_packets_scale_is_refused(space, sheet):
    assert "outside the packet's scale" in space.jb("import", sheet(lambda text: 11), status=2).err


def test_a_page_sent_back_in_place_of_its_grades_says_what_to_ask_for(space):
    ((path, _),) = packets(space, "cy")
    assert "press Save in it" in space.jb("import", path, status=2).err


@pytest.mark.parametrize("raters", [["Annika"], ["cy", "CY"]])
def test_one_person_does_not_become_two_raters_by_letter_case(space, raters):
    before = space.snapshot()
    options = (word for rater in raters for word in ("--rater", rater))
    assert "already a rater" in space.jb("gold", "packet", *options, status=2).err
    assert space.snapshot() == before


@pytest.mark.parametrize(("scale", "is_refused"), [((1, 5), False), ((0, 10), True), ((1, 3), True)])
def test_a_packet_on_another_scale_than_the_grades_so_far_is_refused(empty, scale, is_refused):
    rows = [("t", "Why?", f"i{k}", f"Idea {k}.", "ada", k % 5 + 1) for k in range(10)]
    empty.load("all.csv", "task,prompt,item,text,rater,grade", rows)
    made = empty.jb("gold", "packet", "--rater", "cy", "--scale", *scale, status=2 if is_refused else 0)
    if is_refused:
        assert "cy" in empty.follow(made, "--scale 1 5").out


def test_the_default_scale_is_not_assumed_for_imported_grades_that_stop_short_of_it(empty):
    empty.load(
        "all.csv", "task,prompt,item,text,rater,grade", [("t", "Why?", k, k, "ada", k % 7 + 1) for k in range(10)]
    )
    stopped = empty.jb("gold", "packet", "--rater", "cy", status=2)
    for scale in ("--scale 0 10", "--scale 1 7"):
        empty.follow(stopped, scale)


def test_a_task_keeps_the_scale_of_its_packets_unless_all_who_have_one_get_another(empty):
    empty.load("all.csv", "task,prompt,item,text", [("t", "Why?", "i", "Idea.")])
    empty.jb("gold", "packet", "--rater", "ada")
    assert "graded from 0 to 10" in empty.jb("gold", "packet", "--rater=ben", "--scale", 1, 5, status=2).err
    empty.jb("gold", "packet", "--rater=ada", "--rater=ben", "--scale", 1, 5)
    empty.follow(empty.jb("gold", "packet", "--rater=cy", status=2), "--scale 1 5")


def test_a_text_too_long_for_a_spreadsheet_is_not_cut_short(empty):
    empty.load("all.csv", "task,prompt,item,text", [("t", "Why?", "i", "word " * 7000)])
    assert "cut short" in empty.jb("gold", "packet", "--rater", "cy", "--spreadsheet", status=2).err


def test_a_spreadsheet_shows_the_note_and_each_tasks_rubric_and_still_comes_back(space):
    space.configure('rubric = "Usual taste"')
    space.jb("task", "edit", "t2", "--rubric", "=Its own taste")
    ((path, _),) = packets(space, "cy", options=["--spreadsheet", "--note", "By Friday,\nplease."])
    book = openpyxl.load_workbook(path)
    assert book.active["A1"].value.endswith("By Friday, please.")
    assert [cell.value for cell in book.active["G"] if cell.value] == [
        "rubric", "Usual taste", "=Its own taste", "Usual taste"
    ]  # fmt: skip
    book.active["D3"] = 7
    book.save(path)
    assert space.json("import", path)["tables"] == {"grades": {"new": 1, "changed": 0, "unchanged": 0}}
