"""Small files in the shapes of real ones, imported as a user would."""

from pathlib import Path

import pytest

from judgementbench.store.gold_log import load_gold
from judgementbench.store.tasks import EVERY_TASK, Selection, load_tasks
from tests.support.space import write_csv

CASES = Path(__file__).parents[1] / "cases" / "tables"
SHEETS = CASES.with_name("sheets")


def texts(space, task="lot"):
    return {found.id: dict(found.texts) for found in load_tasks(space.vault, EVERY_TASK)}[task]


def gold(space, task="lot"):
    (stored,) = load_tasks(space.vault, Selection((task,)))
    return load_gold(space.vault, task).by_item(stored)


def test_a_chinese_encoding_is_recognised(empty):
    empty.jb("import", CASES / "chinese_gbk.csv")
    assert texts(empty)["i1"] == "种一片果园"


@pytest.mark.parametrize("text", ["Open a café", "It\u2019s a garden", "£5 a day", "Größe für Bäume", "½ acre…"])
def test_a_short_western_file_is_read_as_western(empty, tmp_path, text):
    (tmp_path / "a.csv").write_text(f"task,prompt,item,text\nlot,Why?,i1,{text}\n", encoding="cp1252")
    empty.jb("import", tmp_path / "a.csv")
    assert texts(empty) == {"i1": text}


def test_a_guessed_encoding_is_named(empty):
    said = empty.jb("import", CASES / "utf8_one_bad_byte.csv").err
    assert "read as cp1252, which --encoding changes" in said


def grades(space, task="lot"):
    return load_gold(space.vault, task).grades


def test_an_id_column_is_named_and_is_not_among_the_likely_raters(empty):
    stopped = empty.jb("import", CASES / "id_column_as_rater.csv", status=2)
    assert '"participant_id" (50' in stopped.err
    empty.follow(stopped, "If these are raters")
    assert (gold(empty)["i1"], sorted(grades(empty))) == (4.5, ["rater1", "rater2"])


def wide_sheet(path, **columns):
    rows = [
        ("lot", "Why?", f"i{row}", f"Idea {row}.", *cells)
        for row, cells in enumerate(zip(*columns.values(), strict=True))
    ]
    return write_csv(path / "wide.csv", ",".join(["task,prompt,item,text", *columns]), rows)


ADA, BEN = [1, 2, 3, 4, 5, 3, 2, 4, 5, 1, 3, 3], [2, 2, 4, 5, 5, 1, 2, 3, 4, 1, 4, 2]


def test_criteria_are_not_taken_for_raters(empty):
    before, file = empty.snapshot(), SHEETS / "criteria_plain_headings.csv"
    stopped = empty.jb("import", file, "--yes", status=2)
    assert "--rater-column Validity --rater-column Novelty --rater-column Helpfulness" in stopped.err
    assert empty.snapshot() == before
    assert "grades" not in empty.follow(stopped, "If none is a rater").out
    assert empty.json("import", file, "--rater-column", "Novelty")["tables"]["grades"]["new"] == 4


def test_a_pattern_ignores_columns_but_not_one_that_is_renamed_and_must_match(empty):
    command = ("import", SHEETS / "criteria_as_raters.csv", "--column", "gold=overall_score")
    assert '"confidence_score" (3 to 5)' in empty.jb(*command, status=2).err
    assert '"nosuch" matches no column' in empty.jb(*command, "--ignore-column", "nosuch", status=2).err
    empty.jb(*command, "--ignore-column", "*_score")
    assert (gold(empty, "parks"), grades(empty, "parks")) == (dict(zip("abcde", [6, 7, 8, 2, 3], strict=True)), {})


def test_the_question_offers_no_summary_as_a_rater_and_quotes_no_long_heading(empty, tmp_path):
    sheet = wide_sheet(tmp_path, **{"Ada on quokka use": ADA, "rater_mean": ADA, "SD": BEN})
    stopped = empty.jb("import", sheet, status=2)
    assert "quokka" not in stopped.err
    empty.follow(stopped, "If these are raters")
    assert list(grades(empty)) == ["Ada on quokka use"]


def test_a_known_rater_needs_no_option_in_any_letter_case_and_a_new_one_beside_them_does(empty, tmp_path):
    empty.jb("import", wide_sheet(tmp_path, Ada=ADA[:6]), "--rater-column", "ada")
    empty.jb("import", wide_sheet(tmp_path, ADA=ADA))
    stopped = empty.jb("import", wide_sheet(tmp_path, Ada=ADA, **{"Ben Li": BEN}), status=2)
    assert '"Ada"' not in stopped.err
    empty.follow(stopped, "If these are raters")
    assert {rater: len(given) for rater, given in grades(empty).items()} == {"Ada": 12, "Ben Li": 12}


@pytest.mark.parametrize("is_confirmed", [True, False])
def test_at_a_terminal_the_user_confirms_the_list(empty, tmp_path, monkeypatch, is_confirmed):
    monkeypatch.setattr("judgementbench.cli.terminal.has_terminal", lambda: True)
    monkeypatch.setattr("click.confirm", lambda question, **options: is_confirmed)
    said = empty.jb("import", wide_sheet(tmp_path, Ada=ADA, Ben=BEN), status=0 if is_confirmed else 2).err
    assert "not known raters: Ada, Ben." in said
    assert ("one column for each of the raters" in said) == is_confirmed


@pytest.mark.parametrize(
    "closing",
    [
        ("lot", "Why?", "Average", "All", 3, 3),
        ("lot", "Why?", "zz", "Mittel", 3.0, 2.92),
        ("Total", "-", "-", "-", 36, 35),
    ],
)
def test_a_closing_row_that_sums_up_the_others_stops_the_import(empty, tmp_path, closing):
    sheet = wide_sheet(tmp_path, Ada=ADA, Ben=BEN)
    sheet.write_text(sheet.read_text() + ",".join(map(str, closing)))
    assert "row 14: this seems to sum up" in empty.jb("import", sheet, "--rater-column=*", status=2).err


def test_a_task_or_a_sole_rater_may_be_named_like_a_summary(empty):
    rows = [(task, "Why?", item, f"Idea {item}.", "mean", item) for task in ("lot", "sum") for item in range(3)]
    empty.load("a.csv", "task,prompt,item,text,rater,grade", rows)
    assert gold(empty, "sum") == {"0": 0, "1": 1, "2": 2}


def test_a_last_item_whose_grades_happen_to_be_the_means_is_an_item(empty, tmp_path):
    empty.jb("import", wide_sheet(tmp_path, Ada=[1, 3, 5, 3], Ben=[2, 2, 5, 3]), "--rater-column=*")
    assert len(texts(empty)) == 4


def test_a_rater_column_that_matches_nothing_is_refused(empty, tmp_path):
    file = wide_sheet(tmp_path, Ada=ADA, Ben=BEN)
    assert '"Bem"' in empty.jb("import", file, "--rater-column", "Ada", "--rater-column", "Bem", status=2).err


def test_quotation_marks_in_unquoted_tsv_are_text(empty):
    empty.jb("import", CASES / "quotes_swallow_rows.tsv")
    assert gold(empty) == {"i1": 5, "i2": 2, "i3": 1, "i4": 4}
    empty.jb("import", CASES / "leading_quote.tsv", "--changed-text=new")
    assert texts(empty)["i1"] == '"Pocket parks" for each street.'


def test_quotation_marks_that_swallow_rows_of_a_csv_are_refused(empty, tmp_path):
    (tmp_path / "a.csv").write_text((CASES / "quotes_swallow_rows.tsv").read_text().replace("\t", ","))
    assert "row 2: a quotation mark" in empty.jb("import", tmp_path / "a.csv", status=2).err


def test_a_json_array_is_read_and_other_json_in_a_folder_is_passed_over(empty, tmp_path):
    (folder := tmp_path / "inbox").mkdir()
    (folder / "array.json").write_bytes((CASES / "array.json").read_bytes())
    (folder / "package.json").write_text('{"name": "x", "files": []}')
    (folder / "notes.json").write_text('[{"task": "lot", "note": "redo"}]')
    assert "package.json" in empty.jb("import", folder).err
    assert len(texts(empty)) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"data": [{"task": "lot", "prompt": "Why?"}]}', "nested JSON"),
        ('[{"task": "lot", "prompt": "Why?", "answers": [{"text": "Trees."}]}]', '"answers" holds a list'),
        ('[{"task": "lot", "item": "i1", "rater": "Ada", "grade": [5, 4]}]', "so this is nested JSON"),
        ('[{"task": "lot", "prompt": "Why?", "task": "roof"}]', 'the key "task" twice'),
        ('[["task", "prompt"], ["lot", "Why?"]]', "not an array of objects"),
        ('[\n{"task": "lot",}\n]', "line 2: this is not valid JSON"),
    ],
)
def test_other_json_is_refused_for_what_it_is(empty, tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    assert message in empty.jb("import", tmp_path / "a.json", status=2).err


RATERS = ("--rater-column", "rater*")
BOTH = ("--column", "task=object", "--column", "prompt=object")


def test_one_column_can_serve_twice(empty):
    empty.jb("import", CASES / "no_prompt_column.csv", *BOTH, *RATERS)
    assert [(task.id, task.prompt, len(task.items)) for task in load_tasks(empty.vault, EVERY_TASK)] == [
        ("lot", "lot", 6)
    ]


def test_ids_made_from_the_text_survive_sorting_the_rows(empty, tmp_path):
    header, *rows = [*(CASES / "no_item_column.csv").read_text().splitlines(), "lot,Open a market.,1,3"]
    for name, ordered in (("new", rows), ("unchanged", sorted(rows))):
        (tmp_path / "a.csv").write_text("\n".join([header, *ordered]))
        counts = empty.json("import", tmp_path / "a.csv", *BOTH, "--column", "text=response", *RATERS)["tables"]
        assert (counts["items"][name], counts["grades"][name]) == (7, 14)


def test_a_row_without_an_id_grades_the_item_that_has_its_text(empty):
    empty.jb("import", CASES / "array.json")
    empty.load("more.csv", "task,text,rater,grade", [("lot", "Plant an orchard.", "Ben", 3)])
    assert (len(texts(empty)), grades(empty)["Ben"]) == (3, {"i1": 3})


def test_each_sheet_is_the_task_that_it_is_named_after(empty):
    assert "import the tasks' prompts" in empty.jb("import", CASES / "sheet_per_task.xlsx", status=2).err
    empty.load("tasks.csv", "task,prompt", [("Lot", "Name a use.")])
    assert 'no task "Roof"' in empty.jb("import", CASES / "sheet_per_task.xlsx", "--rater-column=*", status=2).err
    empty.load("tasks.csv", "task,prompt", [("Roof", "Name another.")])
    empty.jb("import", CASES / "sheet_per_task.xlsx", "--rater-column=*")
    assert [len(texts(empty, task)) for task in ("Lot", "Roof")] == [3, 3]


def test_a_list_in_a_cell_is_called_a_list(empty):
    refusal = empty.jb("import", CASES / "grades_as_list.csv", status=2).err
    assert "holds a list" in refusal
    assert "--missing" not in refusal
    said = empty.load("a.csv", "task,prompt,item,text,ratings", [("lot", "Why?", "i1", "Trees.", "[5, 4]")]).err
    assert '"ratings" holds lists' in said


@pytest.mark.parametrize(
    ("file", "ids"),
    [(CASES / "task_id_stray_stop.csv", "lot and lot."), (SHEETS / "fullwidth_task_id.csv", "parks and \uff50")],
)
def test_task_ids_that_differ_only_in_form_get_a_warning(empty, file, ids):
    assert f"Warning: {ids}" in empty.jb("import", file, "--rater-column=*").err


def test_full_width_digits_are_a_number(empty):
    empty.jb("import", CASES / "fullwidth_grade.csv")
    assert gold(empty) == {"i1": 7.5}


def test_a_tsv_that_reads_two_ways_is_refused(empty, tmp_path):
    (tmp_path / "a.tsv").write_text('task\tprompt\nlot\t"Rank these:\nLeeds\t40 staff\nYork\t12 staff"\n')
    assert "row 2: a quotation mark" in empty.jb("import", tmp_path / "a.tsv", status=2).err


def test_an_accent_has_one_id_however_it_is_composed(empty, tmp_path):
    for text in ("Open a caf\u00e9", "Open a cafe\u0301"):
        empty.jb("import", write_csv(tmp_path / "a.csv", "task,prompt,text", [("lot", "Why?", text)]))
    assert len(texts(empty)) == 1


def test_leaving_a_false_rater_out_of_a_second_import_says_that_its_grades_remain(empty, tmp_path):
    sheet = wide_sheet(tmp_path, Ada=ADA, Ben=BEN, Mood=ADA[::-1])
    assert "withdraw" not in empty.jb("import", sheet, "--rater-column=*").err
    assert 'withdraw --rater "Mood"' in empty.jb("import", sheet, "--ignore-column", "Mood").err


def test_one_of_two_rows_with_the_same_text_and_no_id_cannot_be_corrected_alone(empty):
    header, rows = "task,prompt,text,ada,ben", [("lot", "Why?", "A park", 1, 2), ("lot", "Why?", "A park", 2, 2)]
    empty.load("a.csv", header, rows, "--rater-column=*")
    assert "which is meant" in empty.load("a.csv", header, [("lot", "Why?", "A park", 2, 5)], status=2).err
