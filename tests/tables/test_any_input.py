"""Whatever a file holds, reading it gives typed rows or an error that names it or the option at fault, and soon."""

import io
import json
import math
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judgementbench.core.errors import InputError
from judgementbench.tables.columns import READERS, RETURNED, TABLES, ReadOptions
from judgementbench.tables.delimited import to_csv, to_xlsx
from judgementbench.tables.sheets import read_paths
from tests.support.damage import altered, spliced

quickly = settings(deadline=5000, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])

ROW = {"task": "t", "item": "007", "text": "Café", "rater": "ada", "grade": "4.5"}
CSV = to_csv(list(ROW), [list(ROW.values())])
WORKBOOK = to_xlsx(dict.fromkeys(ROW, 10), [list(ROW.values())], title="Grades")

LAYOUTS = st.sampled_from([*(each.columns for each in (*TABLES, RETURNED)), ("task", "item", "ada", "bo")])
EXTRA_COLUMNS = st.lists(st.sampled_from([*READERS, "", " ", "mean", "splitt", "cy", '"']), max_size=2)
ODD_CELLS = st.sampled_from(["", "NA", "dev", "-0", "1e99", "nan", "1,000", "99", "٣", "²", "'=1", "\0", "9" * 5000])
CELLS = st.sampled_from("123") | ODD_CELLS | st.text(max_size=4)
OPTIONS = st.sampled_from(
    [
        ReadOptions(),
        ReadOptions(missing=["NA", "1"]),
        ReadOptions(renamed={"ada": ["grade"], "bo": ["task"]}),
        ReadOptions(ignored=["item", "bo"]),
    ]
)


@pytest.fixture
def survives(tmp_path):
    def read(name, content, options=None):
        (path := tmp_path / name).write_bytes(content)
        try:
            cells = [cell for sheet in read_paths([path], options) for row in sheet.rows for cell in row.cells.values()]
        except InputError as error:
            return str(error).startswith((str(path), "--column", "--ignore-column"))
        # Text that cannot be encoded could not be sealed.
        return all(cell is None or (cell.encode() if isinstance(cell, str) else math.isfinite(cell)) for cell in cells)

    return read


@quickly
@given(LAYOUTS, EXTRA_COLUMNS, OPTIONS, st.data())
def test_any_cells_under_any_columns(survives, layout, extra, options, data):
    header = [*layout, *extra]
    rows = [["1"] * len(header) for _ in range(data.draw(st.integers(0, 5)))]
    for row in rows:
        at = data.draw(st.integers(0, len(header)))
        row[at : at + 1] = data.draw(st.lists(CELLS, max_size=2))
    assert survives("file.csv", to_csv(header, rows), options)


@quickly
@given(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]), st.booleans(), st.data())
def test_damaged_text_in_any_encoding(survives, encoding, is_named, data):
    content = data.draw(spliced(CSV.decode().encode(encoding)))
    assert survives("file.csv", content, ReadOptions(encoding=encoding if is_named else None))


@quickly
@given(altered([ROW, ROW]))
def test_any_json_lines(survives, records):
    assert survives("file.jsonl", "\n".join(map(json.dumps, records)).encode())


@settings(quickly, max_examples=50)
@given(spliced(WORKBOOK))
def test_a_damaged_workbook(survives, content):
    assert survives("file.xlsx", content)


@settings(quickly, max_examples=50)
@given(st.sampled_from(["xl/workbook.xml", "xl/worksheets/sheet1.xml"]), st.data())
def test_a_sound_archive_of_damaged_sheets(survives, member, data):
    with zipfile.ZipFile(io.BytesIO(WORKBOOK)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, data.draw(spliced(old.read(name))) if name == member else old.read(name))
    assert survives("file.xlsx", out.getvalue())
