"""The same grades, in each form that people keep them in."""

import csv
import io
import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
import pytest

from judgementbench.core.errors import InputError
from judgementbench.tables.columns import Known, ReadOptions
from judgementbench.tables.sheets import read_paths
from tests.support.space import Space, read_csv


def delimited(rows, delimiter=",", encoding="utf-8"):
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(rows)
    return out.getvalue().encode(encoding)


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def wide(rows):
    header, *body = rows
    if "rater" not in header:
        return rows
    raters, by_item = sorted({row[2] for row in body}), {}
    for task, item, rater, grade in body:
        by_item.setdefault((task, item), {})[rater] = grade
    return [
        ["Task", "Item", *raters],
        *([*key, *(given.get(rater, "NA") for rater in raters)] for key, given in by_item.items()),
    ]


def with_commas(rows):
    return [[str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows]


def untidy(rows):
    return [["Our study"], [], [f" {name.upper()} " for name in rows[0]], *rows[1:5], [""] * 4, *rows[5:], []]


FORMS = {
    "tsv": ("tsv", lambda rows: delimited(rows, "\t", "utf-16"), []),
    "european": ("csv", lambda rows: delimited(with_commas(rows), ";", "utf-8-sig"), []),
    "untidy": ("csv", lambda rows: delimited(untidy(rows)), []),
    "xlsx": ("xlsx", lambda rows: workbook(untidy(rows)), []),
    "jsonl": (
        "jsonl",
        lambda rows: "\n".join(json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:]).encode(),
        [],
    ),
    "wide": ("csv", lambda rows: delimited(wide(rows)), ["--missing", "NA", "--rater-column", "*"]),
    "renamed": (
        "csv",
        lambda rows: delimited([[{"task": "Topic", "grade": "Vote"}.get(name, name) for name in rows[0]], *rows[1:]]),
        ["--column", "task=topic", "--column", "grade=Vote"],
    ),
}


@cache
def leaderboard_of(tables):
    with TemporaryDirectory() as folder:
        clean = Space.create(Path(folder) / "clean")
        clean.jb("import", tables)
        return clean.json("leaderboard", "--metric", "pearson")


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_real_votes_give_the_same_ceiling_in_every_form(empty, shared, tmp_path, form):
    suffix, save, options = FORMS[form]
    (folder := tmp_path / form).mkdir()
    for path in (shared / "polis_ideas").glob("*.csv"):
        records = read_csv(path)
        rows = [list(records[0]), *([float(v) if k == "grade" else v for k, v in each.items()] for each in records)]
        (folder / f"{path.stem}.{suffix}").write_bytes(save(rows))
    empty.jb("import", folder, *options)
    before = empty.snapshot()
    empty.jb("import", shared / "polis_ideas")
    assert empty.snapshot() == before
    assert empty.json("leaderboard", "--metric", "pearson") == leaderboard_of(shared / "polis_ideas")


PAIRS = [(1, 2), (2, 5), (3, 4), (4, 1), (5, 4), (2, 3), (1, 4), (3, 5), (4, 5)]
BODY = [["t", f"i{n}", a, b] for n, (a, b) in enumerate(PAIRS)]


@pytest.fixture
def read(tmp_path):
    def sheets_of(content, name="file.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else delimited(content))
        return read_paths([tmp_path / name], ReadOptions(**options), Known(confirm_raters=bool))

    return sheets_of


def test_a_grade_that_is_no_number_stops_the_import_with_its_row(read):
    with pytest.raises(InputError, match=r'row 11: grade "7\?" is not a number'):
        read([["task", "item", "Ada", "Ben"], *BODY, ["t", "last", 3, "7?"]])


def test_a_workbooks_sheets_are_read_apart_and_named_in_errors(read):
    tasks = [["task", "prompt"], ["007", "Why?"]]
    assert [len(sheet.rows) for sheet in read(workbook(tasks, [["task", "item", "Ada", "Ben"], *BODY]), "a.xlsx")] == [
        0,
        1,
        18,
    ]
    with pytest.raises(InputError, match=r"a\.xlsx, sheet Sheet2, row 2: text is blank"):
        read(workbook(tasks, [["task", "item", "text"], ["t", "i"]]), "a.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", b"PK junk", "not an xlsx"),
        ("a.xls", b"", "Save it as"),
        ("a.jsonl", b'{"task": 1}\n[2]', "row 2: each line"),
    ],
)
def test_a_broken_file_says_what_is_wrong(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_a_rater_who_graded_little_is_not_passed_over(read):
    rows = [["task", "item", "Ada", "Ben", "Cy"], [*BODY[0], 4], *([*row, "NA"] for row in BODY[1:])]
    with pytest.raises(InputError, match='row 3: grade "NA" is not a number'):
        read(rows)
    assert '"Cy"' in read(rows, missing=["NA"])[0].describe()


def test_a_json_list_is_not_read_as_one_text(read):
    line = b'{"task": "t", "item": "i", "text": %b, "tags": ["a"]}\r'
    assert len(read(line % b'"One."' * 2, "a.jsonl")[0].rows) == 2
    with pytest.raises(InputError, match="row 1: text holds a list"):
        read(line % b'["One.", "Two."]', "a.jsonl")


def test_a_cell_merged_down_counts_in_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [["task", "prompt", "item", "text"], [], ["t", "Why?", "a", "One."], [None, None, "b", "Two."], []]
    for row in [*rows, ["u", "How?", "a", "Three."]]:
        book.active.append(row)
    for cells in ("A1:A2", "B1:B2", "A3:A5", "B3:B4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "merged.xlsx")
    (sheet,) = read_paths([tmp_path])
    assert [(row["task"], row["prompt"]) for row in sheet.rows] == [("t", "Why?"), ("t", "Why?"), ("u", "How?")]


@pytest.mark.parametrize(
    ("content", "message"),
    [("task,prompt,no,grade\nt,Why?,1,7", "has a grade column, but lacks the column item"), ("Topic\nt", "--column")],
)
def test_a_file_with_unmapped_columns_is_refused_with_the_remedy_even_in_a_folder(tmp_path, content, message):
    (tmp_path / "mine.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_paths([tmp_path])
