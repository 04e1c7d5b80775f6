import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judgementbench.core.errors import InputError
from judgementbench.tables import delimited as decoding
from judgementbench.tables.columns import ReadOptions
from judgementbench.tables.delimited import to_csv
from judgementbench.tables.sheets import read_paths

CLEAN = 'task,item,text,rater,grade\nt,007,"Café, ""au lait""\nsecond line",NA,4.5\nt,7,Plain,NA,-1\n'
ROWS = [
    {"task": "t", "item": "007", "text": 'Café, "au lait"\nsecond line', "rater": "NA", "grade": 4.5},
    {"task": "t", "item": "7", "text": "Plain", "rater": "NA", "grade": -1},
]
SEMICOLONS = 'task;item;text;rater;grade\nt;007;"Café, ""au lait""\nsecond line";NA;4,5\nt;7;Plain;NA;\u22121\n'


@pytest.fixture
def read(tmp_path):
    def rows_of(content, name="file.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [row.cells for row in read_paths([tmp_path / name], ReadOptions(**options))[0].rows]

    return rows_of


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "Our grades, round one\n\n" + CLEAN + ",,,,\n\n",
        CLEAN.replace("task,item", " Task , ITEM").replace("t,7,", "t , 7, "),
        CLEAN.replace("grade\n", "grade,,\n").replace("-1\n", "-1,,\n"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, content):
    assert read(content) == ROWS


def test_other_encodings_can_be_named(read):
    assert read("task,prompt\nt,Привет\n".encode("cp1251"), encoding="cp1251")[0]["prompt"] == "Привет"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("task,item,rater,grade\nt,a,r,1\nt,b,r,7?", r'row 3: grade "7\?" is not a number'),
        ("task,item,rater,grade\nt,a,r,nan", "row 2: grade .* is not a number"),
        ("task;item;rater;grade\nt;a;r;1,250", "thousands or a decimal"),
        ("task,item,rater,grade\nt,a,r,4,5", "row 2: it has more cells than the header"),
        ("task,item,rater,grade\nt,a,,4", "row 2: rater is blank"),
        ("task,item,rater,grade,grade\nt,a,r,4,5", '2 columns named "grade"'),
        ("task,item,grade\nt,a,4", "as grades.csv it lacks the column rater"),
        ('task,prompt\nt,"Never closed\nu,Next', "row 2: a quotation mark"),
        ("task,prompt,split\nt,Why?,test", "must be dev or holdout"),
        ("task,prompt,splitt\nt,Why?,holdout", 'meant to be "split"'),
        ("task,item,model,scaffold,repeat,score\nt,a,m,s,1.5,3", "whole number"),
        ("task,prompt\nt," + "x" * 100_001, "longer than the limit"),
        ("", "no row near its top names the columns"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_input_is_refused_with_the_file_the_row_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=rf"file\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(
    "content", ["t,a,A confidential idea of ours", "task,item,rater,grade\nt,a,r,A confidential idea"]
)
def test_an_error_never_quotes_prose(read, content):
    with pytest.raises(InputError) as refusal:
        read(content)
    assert "confidential" not in str(refusal.value)


def test_an_oversized_file_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read(CLEAN)


def test_a_folders_other_files_are_passed_over_but_a_broken_table_is_not(tmp_path):
    (tmp_path / "ours.csv").write_text(CLEAN)
    (tmp_path / "budget.csv").write_text("month,spend\nMay,3\n")
    assert [len(sheet.tables) for sheet in read_paths([tmp_path])] == [0, 2]
    (tmp_path / "grades.csv").write_text("month,spend\n")
    with pytest.raises(InputError, match=r"grades\.csv"):
        read_paths([tmp_path])


reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@reusing_files
@given(st.text("='+-@\",;\t\n aé", min_size=1).map(str.strip).filter(bool))
def test_written_text_reads_back_unchanged_and_never_starts_a_formula(read, text):
    written = to_csv(["task", "prompt"], [["t", text]])
    assert read(written)[0]["prompt"] == text
    assert written.split(b"t,", 1)[1].lstrip(b'"')[:1] not in (b"=", b"+", b"-", b"@") or text[0] == '"'


@reusing_files
@given(
    st.sampled_from([b"", b"task,item,rater,grade\n"]),
    st.binary(max_size=60) | st.text('t,;"\n\r1.\0', max_size=30).map(str.encode),
)
def test_any_bytes_give_rows_or_a_clear_error(read, header, body):
    with contextlib.suppress(InputError):
        assert all(set(row) == {"task", "item", "rater", "grade"} for row in read(header + body))
