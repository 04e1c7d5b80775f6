"""Importing raters' saves, in any order and in any clone."""

import json
from itertools import permutations

import pytest

from judgementbench.grading.returns import encrypt
from judgementbench.store.gold_log import load_gold
from tests.support.clones import Repository
from tests.support.rater import add_answers, exported, packets


@pytest.fixture
def save(empty, tmp_path, monkeypatch):
    """Writes a save of cy's packet from edits: (item, column, value, time)."""
    monkeypatch.setattr("judgementbench.grading.returns.ITERATIONS", 1)
    add_answers(empty, 1, 3)
    packets(empty, "cy")
    (packet,) = load_gold(empty.vault, "t1").packets
    codes = {slip.item: code for code, slip in packet.slips.items()}

    def write(name, *edits, version=2):
        if version == 1:
            content = {codes[item]: {column: value} for item, column, value in edits}
        else:
            names = ("code", "column", "value", "time")
            content = {"edits": [dict(zip(names, (codes[item], *rest), strict=True)) for item, *rest in edits]}
        file = {"format": "judgementbench/grades", "version": version, "packet": packet.id}
        path = tmp_path / f"{name}.jbgrades"
        path.write_text(json.dumps(file | {"data": encrypt(content, packet.passphrase, packet.id)}))
        return path

    return write


@pytest.mark.parametrize("order", [*permutations(range(3)), "together"], ids=str)
def test_the_newest_edit_of_each_value_counts_in_any_order(empty, save, order):
    saves = [
        save("a", ("i1", "grade", 5, 10), ("i2", "grade", 1, 11), ("i2", "comment", "Thin", 12)),
        save("b", ("i1", "grade", 9, 20), ("i3", "grade", 4, 21), ("i3", "flaw", True, 22)),
        save("c", ("i1", "grade", 5, 30), ("i2", "grade", None, 31), ("i2", "comment", None, 32)),
    ]
    for files in [saves] if order == "together" else [[saves[index]] for index in order]:
        empty.jb("import", *files)
    assert exported(empty) == {"t1-i1": (5, False, None), "t1-i3": (4, True, None)}
    before = empty.snapshot()
    assert "left out 2 values that a newer save" in empty.jb("import", *saves).err
    assert empty.snapshot() == before


def test_an_older_save_that_a_colleague_imports_later_neither_wins_nor_clashes(empty, save, git):
    repository = Repository(git, empty)
    theirs = repository.clone("theirs")
    empty.jb("import", save("newer", ("i1", "grade", None, 20), ("i2", "grade", 8, 21), ("i3", "grade", 1, 5)))
    theirs.jb("import", save("older", ("i1", "grade", 3, 10), ("i2", "grade", 2, 11), ("i3", "grade", 6, 12)))
    repository.pull(empty, theirs)
    assert exported(empty) == {"t1-i2": (8, False, None), "t1-i3": (6, False, None)}
    assert empty.json("gold", "status")["clashes"] == []


def test_a_save_restores_a_withdrawn_rater_only_when_told_to(empty, save):
    older, newer = save("older", ("i1", "grade", 3, 10)), save("newer", ("i1", "grade", 4, 20))
    empty.jb("import", newer)
    empty.jb("gold", "withdraw", "--rater", "cy")
    assert exported(empty, older) == {}
    stopped = empty.jb("import", newer, status=2)
    assert 'brings back the withdrawn rater "cy"' in stopped.err
    empty.follow(stopped, "--no-revert")
    assert exported(empty) == {}
    empty.follow(stopped, "To undo it")
    assert exported(empty) == {"t1-i1": (4, False, None)}


def test_a_later_save_overrules_the_owners_correction_only_where_the_rater_has_edited_again(empty, save):
    edits = [("i1", "grade", 3, 10), ("i2", "grade", None, 11)]
    empty.jb("import", save("first", *edits, ("i3", "grade", 1, 12)))
    empty.load("g.csv", "task,item,rater,grade", [("t1", item, "cy", 6) for item in ("i1", "i2", "i3")])
    grades = [marks[0] for marks in exported(empty, save("second", *edits, ("i3", "grade", 2, 20))).values()]
    assert grades == [6, 6, 2]


def test_of_version_1_the_last_import_counts_a_blank_withdraws_nothing_and_two_may_not_disagree(empty, save):
    first = save("first", ("i1", "grade", 3), ("i2", "grade", 4), version=1)
    second = save("second", ("i1", "grade", 6), ("i2", "grade", None), version=1)
    empty.jb("import", first)
    assert exported(empty, second) == {"t1-i1": (6, False, None), "t1-i2": (4, False, None)}
    empty.follow(empty.jb("import", first, status=2), "To undo it")
    assert exported(empty)["t1-i1"] == (3, False, None)
    assert "another grade" in empty.jb("import", first, second, status=2).err


def test_a_save_that_cannot_be_used_says_why(empty, save):
    assert "Upgrade" in empty.jb("import", save("later", version=3), status=2).err
    assert "outside the packet's scale" in empty.jb("import", save("high", ("i1", "grade", 11, 1)), status=2).err
    damaged = save("damaged", ("i1", "grade", 3, 10))
    damaged.write_text(damaged.read_text().replace('"data": "', '"data": "AAAA'))
    assert "save their grades again" in empty.jb("import", damaged, status=2).err
