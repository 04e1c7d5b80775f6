"""Small files in the shapes of real ones, imported as a user would."""

from pathlib import Path

import pytest

from judgementbench.store.gold import load_gold
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from tests.support.space import write_csv

CASES = Path(__file__).parents[1] / "cases" / "tables"


def texts(space, task="lot"):
    return {found.id: dict(found.texts) for found in load_tasks(space.vault, EVERY_TASK)}[task]


def gold(space, task="lot"):
    return load_gold(space.vault, task).by_item()


def test_a_chinese_encoding_is_recognised(empty):
    empty.jb("import", CASES / "chinese_gbk.csv")
    assert texts(empty)["i1"] == "种一片果园"


@pytest.mark.parametrize("text", ["Open a café", "It\u2019s a garden", "£5 a day", "Größe für Bäume", "½ acre…"])
def test_a_short_western_file_is_read_as_western(empty, tmp_path, text):
    (tmp_path / "a.csv").write_text(f"task,prompt,item,text\nlot,Why?,i1,{text}\n", encoding="cp1252")
    empty.jb("import", tmp_path / "a.csv")
    assert texts(empty) == {"i1": text}


def test_a_guessed_encoding_is_shown_with_a_few_words_as_they_were_read(empty):
    said = empty.jb("import", CASES / "utf8_one_bad_byte.csv").err
    assert all(words in said for words in ("Warning", "cp1252", "--encoding", "a cafÃ© there"))
    assert "Warning" not in empty.jb("import", CASES / "utf8_one_bad_byte.csv", "--encoding", "cp1252").err


def grades(space, task="lot"):
    return load_gold(space.vault, task).grades


def test_an_id_column_stops_the_import_by_name(empty):
    file = CASES / "id_column_as_rater.csv"
    assert '"participant_id"' in empty.jb("import", file, status=2).err
    for options in (["--ignore-column", "participant_id"], ["--rater-column", "Rater*"]):
        empty.jb("import", file, *options)
        assert (gold(empty)["i1"], sorted(grades(empty))) == (4.5, ["rater1", "rater2"])


def wide_sheet(path, **columns):
    rows = [
        ("lot", "Why?", f"i{row}", f"Idea {row}.", *cells)
        for row, cells in enumerate(zip(*columns.values(), strict=True))
    ]
    return write_csv(path / "wide.csv", ",".join(["task,prompt,item,text", *columns]), rows)


ADA, BEN = [1, 2, 3, 4, 5, 3, 2, 4, 5, 1, 3, 3], [2, 2, 4, 5, 5, 1, 2, 3, 4, 1, 4, 2]


@pytest.mark.parametrize(
    "odd",
    [
        list(range(501, 513)),
        list(range(1, 13)),
        [18, 22, 19, 31, 25, 20, 19, 44, 23, 21, 20, 26],
        [0, 1, 1, 0, 0, 1, 0, 1, 1, 1, 0, 0],
        [-1.2, 0.3, 1.1, -0.4, 0.8, -0.9, 0.1, 2.0, -1.5, 0.6, 0.2, -0.3],
        [3.67, 2.33, 4.17, 1.83, 3.5, 2.67, 4.33, 3.17, 2.83, 3.33, 4.67, 1.17],
    ],
)
@pytest.mark.parametrize("count", [1, 6])
def test_columns_on_another_scale_are_named_even_if_they_outnumber_the_raters(empty, tmp_path, odd, count):
    others = {f"x{number}": odd[number:] + odd[:number] for number in range(count)}
    file = wide_sheet(tmp_path, **others, Ada=ADA, Ben=BEN)
    refusal = empty.jb("import", file, status=2).err
    assert all(f'"{name}"' in refusal.partition("differs")[0] for name in others)
    empty.jb("import", file, "--rater-column", "ada", "--rater-column", "B*")
    assert sorted(grades(empty)) == ["Ada", "Ben"]


@pytest.mark.parametrize(
    "columns",
    [
        {"harsh": [0, 1, 2, 3, 1, 2, 0, 3, 2, 1, 1, 2], "kind": [7, 8, 9, 10, 8, 9, 7, 10, 9, 8, 8, 9]},
        {"harsh": [5, 20, 45, 60, 10, 30], "kind": [60, 75, 90, 100, 70, 85]},
        {"whole": ADA, "tenths": [grade - 0.3 for grade in BEN], "flat": [1] * 12},
        {"few": [5, "", "", "", "", ""], "many": [10, 75, 90, 100, 70, 85], "more": [20, 70, 95, 80, 60, 65]},
    ],
)
def test_harsh_and_generous_raters_share_a_scale(empty, tmp_path, columns):
    empty.jb("import", wide_sheet(tmp_path, **columns))
    assert grades(empty).keys() == columns.keys()


def test_a_rater_column_that_matches_nothing_is_refused(empty, tmp_path):
    file = wide_sheet(tmp_path, Ada=ADA, Ben=BEN)
    assert '"Bem"' in empty.jb("import", file, "--rater-column", "Ada", "--rater-column", "Bem", status=2).err


def test_quotation_marks_in_unquoted_tsv_are_text(empty):
    empty.jb("import", CASES / "quotes_swallow_rows.tsv")
    assert gold(empty) == {"i1": 5, "i2": 2, "i3": 1, "i4": 4}
    empty.jb("import", CASES / "leading_quote.tsv")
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
        ('[["task", "prompt"], ["lot", "Why?"]]', "not an array of objects"),
        ('[\n{"task": "lot",}\n]', "line 2: this is not valid JSON"),
    ],
)
def test_other_json_is_refused_for_what_it_is(empty, tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    assert message in empty.jb("import", tmp_path / "a.json", status=2).err


BOTH = ("--column", "task=object", "--column", "prompt=object")


def test_one_column_can_serve_twice(empty):
    empty.jb("import", CASES / "no_prompt_column.csv", *BOTH)
    assert [(task.id, task.prompt, len(task.items)) for task in load_tasks(empty.vault, EVERY_TASK)] == [
        ("lot", "lot", 6)
    ]


def test_ids_made_from_the_text_survive_sorting_the_rows(empty, tmp_path):
    header, *rows = [*(CASES / "no_item_column.csv").read_text().splitlines(), "lot,Open a market.,1,3"]
    for name, ordered in (("new", rows), ("unchanged", sorted(rows))):
        (tmp_path / "a.csv").write_text("\n".join([header, *ordered]))
        counts = empty.json("import", tmp_path / "a.csv", *BOTH, "--column", "text=response")["tables"]
        assert (counts["items"][name], counts["grades"][name]) == (7, 14)


def test_a_row_without_an_id_grades_the_item_that_has_its_text(empty):
    empty.jb("import", CASES / "array.json")
    empty.load("more.csv", "task,text,rater,grade", [("lot", "Plant an orchard.", "Ben", 3)])
    assert (len(texts(empty)), grades(empty)["Ben"]) == (3, {"i1": 3})


def test_each_sheet_is_the_task_that_it_is_named_after(empty):
    assert "import the tasks' prompts" in empty.jb("import", CASES / "sheet_per_task.xlsx", status=2).err
    empty.load("tasks.csv", "task,prompt", [("Lot", "Name a use.")])
    assert 'no task "Roof"' in empty.jb("import", CASES / "sheet_per_task.xlsx", status=2).err
    empty.load("tasks.csv", "task,prompt", [("Roof", "Name another.")])
    empty.jb("import", CASES / "sheet_per_task.xlsx")
    assert [len(texts(empty, task)) for task in ("Lot", "Roof")] == [3, 3]


def test_a_list_in_a_cell_is_called_a_list(empty):
    refusal = empty.jb("import", CASES / "grades_as_list.csv", status=2).err
    assert "holds a list" in refusal
    assert "--missing" not in refusal
    said = empty.load("a.csv", "task,prompt,item,text,ratings", [("lot", "Why?", "i1", "Trees.", "[5, 4]")]).err
    assert '"ratings" holds lists' in said


def test_task_ids_that_differ_by_a_full_stop_get_a_warning(empty):
    assert "Warning: lot and lot. differ" in empty.jb("import", CASES / "task_id_stray_stop.csv").err


def test_full_width_digits_are_a_number(empty):
    empty.jb("import", CASES / "fullwidth_grade.csv")
    assert gold(empty) == {"i1": 7.5}


def computed_sheet(path, **columns):
    return wide_sheet(path, **{name: list(map(value, range(30))) for name, value in columns.items()})


@pytest.mark.parametrize(
    ("low", "high", "other"),
    [(1, 6, lambda n: 3 + n % 13), (0, 4, lambda n: round((n - 15) / 9, 1)), (0, 100, lambda n: n + 1)],
    ids=["a test out of 15", "z-scores", "a row number"],
)
def test_a_column_on_another_scale_is_named(empty, tmp_path, low, high, other):
    def grade(step):
        return lambda n: low + (n * step + n // 4) % (high - low + 1)

    sheet = computed_sheet(tmp_path, ada=grade(7), ben=grade(37), extra=other)
    assert '"extra"' in empty.jb("import", sheet, status=2).err


def test_a_pattern_that_takes_in_the_raters_mean_is_warned_of(empty, tmp_path):
    sheet = computed_sheet(tmp_path, r1=lambda n: n % 5, r2=lambda n: n % 7, r_all=lambda n: (n % 5 + n % 7) / 2)
    assert 'takes "r_all" as a rater' in empty.jb("import", sheet, "--rater-column", "r*").err


def test_a_lone_column_of_numbers_comes_with_the_option_that_would_read_it(empty, tmp_path):
    said = empty.jb("import", computed_sheet(tmp_path, Ada=lambda n: n % 5, Ben=lambda n: "")).err
    assert 'add --rater-column "Ada"' in said
    assert "read as" not in said


def test_a_tsv_that_reads_two_ways_is_refused(empty, tmp_path):
    (tmp_path / "a.tsv").write_text('task\tprompt\nlot\t"Rank these:\nLeeds\t40 staff\nYork\t12 staff"\n')
    assert "row 2: a quotation mark" in empty.jb("import", tmp_path / "a.tsv", status=2).err


def test_an_accent_has_one_id_however_it_is_composed(empty, tmp_path):
    for text in ("Open a caf\u00e9", "Open a cafe\u0301"):
        empty.jb("import", write_csv(tmp_path / "a.csv", "task,prompt,text", [("lot", "Why?", text)]))
    assert len(texts(empty)) == 1


def test_leaving_a_false_rater_out_of_a_second_import_says_that_its_grades_remain(empty, tmp_path):
    sheet = wide_sheet(tmp_path, Ada=ADA, Ben=BEN, Mood=ADA[::-1])
    assert "withdraw" not in empty.jb("import", sheet).err
    assert 'withdraw --rater "Mood"' in empty.jb("import", sheet, "--ignore-column", "Mood").err


def test_one_of_two_rows_with_the_same_text_and_no_id_cannot_be_corrected_alone(empty):
    header, rows = "task,prompt,text,ada,ben", [("lot", "Why?", "A park", 1, 2), ("lot", "Why?", "A park", 2, 2)]
    empty.load("a.csv", header, rows)
    assert "which is meant" in empty.load("a.csv", header, [("lot", "Why?", "A park", 2, 5)], status=2).err


@pytest.mark.parametrize(("harsh", "generous"), [((5, 44), (60, 95)), ((3, 10), (10, 19))])
def test_a_harsh_and_a_generous_rater_share_a_long_scale(empty, tmp_path, harsh, generous):
    def spread(low, high):
        return lambda n: low + round(n * (high - low) / 29)

    empty.jb("import", computed_sheet(tmp_path, ada=spread(*harsh), ben=spread(*generous)))
    assert set(grades(empty)) == {"ada", "ben"}
