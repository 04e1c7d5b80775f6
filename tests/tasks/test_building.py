import json

import pytest

from judgementbench.scaffolds.prompts import earlier_wording
from judgementbench.tasks import generation as generating
from tests.support.server import Fail, fair
from tests.support.space import MODEL, OTHER
from tests.support.wire import Say

NEW = ["task", "new", "town", "--prompt", "What next?", "--generator", MODEL, "--generator", OTHER, "-n", 3]


@pytest.fixture
def writer(server):
    def write(seen):
        texts = [f"Thought {len(server.seen)} {word}." for word in ("first", "second", "third")]
        return fair(seen) if seen.answers else Say(json.dumps({"answers": texts}))

    server.script = write
    return write


def items(space, *options):
    return space.json("task", "show", "town", *options)["items"]


def test_generated_answers_are_sealed_with_their_generators_and_appear_in_the_ledger(empty, server, writer):
    assert "Thought" not in empty.jb(*NEW).text
    assert sorted(item["generator"] for item in items(empty)) == [MODEL] * 3 + [OTHER] * 3
    status = empty.json("status")
    assert [(entry["scaffold"], entry["output_tokens"]) for entry in status["entries"]] == [("(generation)", 200)] * 2
    assert (status["unfinished"], status["seen"][0]["task"]) == ([], "town")
    assert empty.json("leaderboard")["unranked"] == []
    assert "(generation)" in empty.jb("status").out


def test_a_dry_run_makes_no_task(empty, server):
    assert "Calls to make: 2" in empty.jb(*NEW, "--dry-run").out
    assert (server.seen, empty.json("task", "list")["tasks"]) == ([], [])


def test_repeating_task_new_asks_only_the_generator_that_failed_and_revives_no_dropped_item(empty, server, writer):
    server.script = lambda seen: Fail(401) if seen.model == "other" else writer(seen)
    empty.jb(*NEW, status=3)
    empty.jb("task", "drop", "town", items(empty)[0]["id"])
    server.script = writer
    empty.jb(*NEW)
    assert (len(items(empty)), len(server.seen)) == (5, 3)
    assert "already a task" in empty.jb("task", "new", "town", "--prompt", "Another?", status=2).err


def test_prose_is_asked_for_again_and_never_split_into_items(empty, server, writer):
    server.script = lambda seen: writer(seen) if seen.turns[1:] else Say("1. One idea.\n2. Another.\n3. A third.")
    empty.jb(*NEW)
    assert all(item["text"].startswith("Thought") for item in items(empty))
    assert len(server.seen) == 4


def test_answers_can_be_added_from_a_generator_or_a_file(empty, server, writer, tmp_path):
    empty.jb(*NEW, "--split", "holdout")
    add = ["task", "add", "town", "--split", "holdout"]
    empty.jb(*add, "--generator", MODEL, "-n", 3)
    (tmp_path / "mine.txt").write_bytes("One café,\r\nin two lines.\r\n\r\nAnother.\r\n".encode("utf-16"))
    for _ in range(2):
        empty.jb(*add, "--file", "mine.txt", "--author", "Ada")
    found = items(empty, "--split", "holdout")
    assert len(found) == 11
    assert [item["text"] for item in found if item["generator"] == "Ada"] == ["One café,\nin two lines.", "Another."]


def test_an_edit_names_exactly_the_cells_it_makes_stale(space, server):
    space.run("--scaffold", "plain", "--scaffold", "engineered")
    message = space.jb("task", "edit", "t1", "--corrected-prompt", "Better?").err
    assert f"{MODEL}@engineered: 1" in message
    assert "@plain" not in message
    assert [(cell["task"], cell["scaffold"]) for cell in space.json("status")["unfinished"]] == [("t1", "engineered")]
    assert "undone: 2." in space.jb("task", "drop", "t2", "i1").err


def test_at_a_terminal_an_edit_can_be_called_off(space, server, monkeypatch):
    space.run()
    before = space.snapshot()
    monkeypatch.setattr("judgementbench.cli.terminal.has_terminal", lambda: True)
    monkeypatch.setattr("click.termui.visible_prompt_func", lambda prompt: "n")
    space.jb("task", "drop", "t1", "i1", status=1)
    space.load_items("edit.csv", [("t1", "i1", "Reworded.")], status=1)
    assert space.snapshot() == before


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("1. Tax land.\n2) Build 2. Then rest.", ["Tax land.", "Build 2. Then rest."]),
        ("- Tax land.\n\n- Build.", ["Tax land.", "Build."]),
        ("1. Mai als Feiertag.\nBuild.", ["1. Mai als Feiertag.", "Build."]),
    ],
)
def test_a_lists_numbers_and_bullets_are_not_part_of_its_answers(empty, tmp_path, written, kept):
    (tmp_path / "mine.txt").write_text(written)
    empty.jb("task", "new", "town", "--prompt", "What next?")
    empty.jb("task", "add", "town", "--file", "mine.txt")
    assert [item["text"] for item in items(empty)] == kept


def test_a_generator_that_cannot_be_reached_leaves_no_task(empty):
    empty.jb("task", "new", "idea", "--prompt", "Why?", "--generator", "nobody/x", status=2)
    assert empty.json("task", "list")["tasks"] == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("answers.json", '["One.", "Two."]', "save the answers as .txt"),
        ("answers.txt", "One.\nTwo.\nThree.\n\nFour.\nFive.", "could hold 5 answers, one to a line, or 2"),
    ],
)
def test_a_file_that_could_be_misread_as_answers_is_refused(space, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    assert message in space.jb("task", "add", "t1", "--file", name, status=2).err


def test_judging_says_nothing_of_what_writing_answers_will_cost(space, server):
    space.run()
    estimate = space.jb("task", "new", "idea", "--prompt", "Why?", "--generator", MODEL, "--dry-run").out
    assert "assumed" in estimate
    assert "from earlier replies" not in estimate


def test_answers_that_were_bought_under_the_earlier_wording_are_not_bought_again(empty, server, monkeypatch):
    server.script = lambda seen: Say('{"answers": ["One.", "Two.", "Three."]}')
    with monkeypatch.context() as earlier:
        earlier.setattr(generating, "_PROMPT", earlier_wording(generating._PROMPT))
        empty.jb(*NEW)
    empty.jb(*NEW)
    assert (len(server.seen), "reason first" in server.seen[0].turns[0]) == (2, True)
    empty.jb("task", "add", "town", "--generator", MODEL, "-n", 3)
    assert "a short explanation" in server.seen[-1].turns[0]
