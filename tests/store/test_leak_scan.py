import html
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

TEXT = 'Let the harbour\'s café pay "rent" in meals,\nso that fishers and their families can eat all winter.'


@pytest.fixture
def guarded(space):
    space.load_items("edit.csv", [("t1", "i1", TEXT), ("t2", "i1", "冬のあいだ港の食堂が家賃を食事で払う")])
    return space


def test_a_sound_workspace_passes_with_its_report(guarded, server):
    guarded.run()
    guarded.jb("report")
    found = guarded.json("check")
    assert (found["bundles"], found["problems"]) == (11, [])


def test_every_damaged_bundle_is_listed(guarded, server):
    guarded.run()
    damaged = [next((guarded.root / folder).rglob("*.age")) for folder in ("tasks", "gold", "runs")]
    for path in damaged:
        path.write_bytes(path.read_bytes()[:-1])
    assert [problem.split()[0] for problem in guarded.json("check", status=1)["problems"]] == list(map(str, damaged))


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.upper().encode("utf-16"),
        json.dumps(TEXT[:60]).encode(),
        html.escape(TEXT[:60]).encode("cp1252"),
        b"... so that fishers and their\nfamilies can eat all ...",
        "メモ: 港の食堂が家賃を食事で".encode(),
    ],
)
def test_task_text_is_found_however_it_was_saved_and_is_not_repeated(guarded, content):
    (guarded.root / "reports" / "notes.txt").write_bytes(content)
    output = guarded.jb("check", status=1).text
    assert 'notes.txt holds text of item "i1"' in output
    assert "fishers" not in output


def test_spreadsheets_grades_and_secret_keys_are_found(guarded):
    with zipfile.ZipFile(guarded.root / "sheet.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", f"<t>{html.escape(TEXT)}</t>")
    shutil.copy(guarded.inbox / "grades.csv", guarded.root)
    shutil.copy(os.environ["JB_IDENTITY"], guarded.root)
    problems = guarded.json("check", status=1)["problems"]
    for problem, what in zip(problems, ["a table of grades", "a secret age key", "text of item"], strict=True):
        assert what in problem


def test_an_inspect_log_is_searched(guarded, server):
    guarded.run()
    guarded.jb("export", guarded.inbox / "logs", "--format", "eval")
    shutil.copytree(guarded.inbox / "logs", guarded.root / "logs")
    # In a process of its own, as importing inspect-ai changes what zipfile can open.
    command = [sys.executable, "-m", "judgementbench", "-C", guarded.root, "check"]
    assert ".eval holds text of" in subprocess.run(command, capture_output=True, text=True, check=False).stdout


def test_text_staged_in_git_is_found_after_the_file_is_deleted(guarded, git, tmp_path):
    git(tmp_path, "init")
    (tmp_path / "draft.md").write_text(TEXT, encoding="utf-8")
    git(tmp_path, "add", "draft.md", "workspace")
    (tmp_path / "draft.md").unlink()
    (problem,) = guarded.json("check", status=1)["problems"]
    assert problem.startswith("draft.md (in git's index)")


def test_a_repository_that_git_cannot_read_does_not_pass(guarded, git):
    git(guarded.root, "init")
    (guarded.root / ".git" / "index").write_text("broken")
    assert "could not be searched" in guarded.jb("check", status=1).err
