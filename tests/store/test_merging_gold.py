"""Two people change gold in their own clones, and git merges them."""

import random
from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import pytest

from judgementbench.store.gold import GoldChange
from judgementbench.store.gold_log import load_gold
from judgementbench.store.gold_records import GOLD_V1
from judgementbench.store.journal_records import now
from tests.support.clones import Repository
from tests.support.space import fixture_space

TASKS, ITEMS, RATERS = ("t1", "t2"), ("i1", "i2", "i3"), ("annika", "bashir", "eli")


def values_in(space):
    values = {}
    for task in TASKS:
        gold = load_gold(space.vault, task)
        for item in ITEMS:
            settled = gold.settlement(item)
            values |= {(task, item, "gold"): settled.gold, (task, item, "severe"): settled.severe}
            values[task, item, "ranks"] = (settled.rank_low, settled.rank_high) if settled.rank_low else None
            for rater in RATERS:
                values[task, item, f"grade by {rater}"] = gold.grades.get(rater, {}).get(item)
                values[task, item, f"comment by {rater}"] = gold.remark(rater, item).comment
    return values


SURE = ("--revert", "--groups=keep")


def change_at_random(space, rng):
    task, item, rater, number = rng.choice(TASKS), rng.choice(ITEMS), rng.choice(RATERS), rng.randint(1, 4)
    match rng.choice(["grade", "grade", "comment", "settle", "settle", "ranks", "withdraw", "packet"]):
        case "grade":
            space.load("g.csv", "task,item,rater,grade", [(task, item, rater, rng.choice([number, number, ""]))], *SURE)
        case "comment":
            space.load(
                "g.csv", "task,item,rater,grade,comment", [(task, item, rater, number, f"Only a {number}.")], *SURE
            )
        case "settle":
            space.jb("gold", "settle", task, item, "--gold", number, rng.choice(["--severe", "--not-severe"]))
        case "ranks":
            space.load(
                "r.csv", "task,item,rank_low,rank_high", [(task, item, number, number + rng.randint(0, 1))], *SURE
            )
        case "withdraw":
            space.jb("gold", "withdraw", "--rater", rater, "--task", task, status=None)
        case "packet":
            space.jb("gold", "packet", "--rater", f"rater {rng.random()}", "--spreadsheet", "--out", space.inbox)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_random_changes_in_two_clones_merge_in_either_order_with_nothing_lost(tmp_path, git, seed):
    """With an odd seed the gold starts at version 1, and each clone migrates it."""
    rng, ours = random.Random(seed), fixture_space("v1-packets", tmp_path)
    if seed % 2 == 0:
        ours.jb("key", "reseal")
    (ours.root / ".gitignore").write_text(".locks/")
    repository = Repository(git, ours)
    theirs, expected = repository.clone("theirs"), values_in(ours)
    changed = {ours: {}, theirs: {}}
    for clone in rng.choices([ours, theirs], k=24):
        before = values_in(clone)
        change_at_random(clone, rng)
        changes = {key: value for key, value in values_in(clone).items() if value != before[key]}
        changed[clone] |= changes
        expected |= changes
    apart = [load_gold(clone.vault, task) for clone in changed for task in TASKS]

    repository.commit(ours)
    ours_before = repository.clone("ours-before")
    repository.pull(ours, theirs)
    repository.pull(theirs, ours_before)

    merged = [load_gold(ours.vault, task) for task in TASKS]
    assert merged == [load_gold(theirs.vault, task) for task in TASKS]
    assert values_in(ours) == expected
    assert {packet.id for gold in merged for packet in gold.packets} == {
        packet.id for gold in apart for packet in gold.packets
    }
    clashes = ours.json("gold", "status")["clashes"]
    assert {(clash["task"], clash["item"], clash["what"]) for clash in clashes} == {
        key
        for key in changed[ours].keys() & changed[theirs].keys()
        if changed[ours][key] != changed[theirs][key] and not key[2].startswith("comment")
    }


def test_the_later_settlement_counts_and_the_clash_shows_until_it_is_settled_again(space, git):
    repository = Repository(git, space)
    theirs = repository.clone("theirs")
    space.jb("gold", "settle", "t1", "i1", "--gold", "3")
    theirs.jb("gold", "settle", "t1", "i1", "--gold", "8")
    repository.pull(space, theirs)

    assert load_gold(space.vault, "t1").settlement("i1").gold == 8
    (line,) = (line for line in space.jb("gold", "status").out.splitlines() if "(owner" in line)
    assert line.index("8 (owner") < line.index("3 (owner")
    assert [(row["old"], row["new"]) for row in space.json("gold", "history")["changes"]] == [(None, 3), (3, 8)]
    space.jb("gold", "settle", "t1", "i1", "--gold", "8")
    assert space.json("gold", "status")["clashes"] == []


def test_a_change_follows_those_that_it_saw_even_if_their_clock_ran_ahead(space):
    with patch("judgementbench.store.gold_log.now", lambda: now() + timedelta(days=400)):
        space.jb("gold", "settle", "t1", "i1", "--gold", "3")
    space.jb("gold", "settle", "t1", "i1", "--gold", "8")
    assert load_gold(space.vault, "t1").settlement("i1").gold == 8


def seal_as_version_1(space, gold):
    space.vault.seal({space.root / "gold" / f"{gold.task}.age": GOLD_V1.encode(gold)})


def test_grades_from_a_colleague_who_had_not_upgraded_are_kept(tmp_path):
    space = fixture_space("v1-packets", tmp_path)
    theirs = space.vault.open(space.root / "gold" / "t1.age", GOLD_V1)
    space.jb("gold", "settle", "t1", "i1", "--gold", "5")
    seal_as_version_1(space, replace(theirs, grades=theirs.grades | {"eli": {"i1": 9}}))
    space.jb("check")
    for _ in ("as it was merged", "once sealed again"):
        gold = load_gold(space.vault, "t1")
        assert (gold.grades["eli"], gold.settlement("i1").gold) == ({"i1": 9}, 5)
        assert len(gold.history) == len(theirs.history) + 1
        assert space.json("gold", "status")["clashes"] == []
        space.jb("key", "reseal")


def test_two_clones_that_each_changed_version_1_before_they_migrated_keep_both_changes(tmp_path):
    space = fixture_space("v1-packets", tmp_path)
    base = space.vault.open(space.root / "gold" / "t1.age", GOLD_V1)

    def migrate_with(by, **grades):
        given = base.grades["annika"]
        changes = [GoldChange(now(), by, item, "grade by annika", given[item], new) for item, new in grades.items()]
        kept = {item: grade for item, grade in (given | grades).items() if grade is not None}
        changed = replace(base, grades=base.grades | {"annika": kept}, history=(*base.history, *changes))
        seal_as_version_1(space, changed)
        space.jb("key", "reseal")

    migrate_with("ada", i1=1.0, i3=None, i4=8.0)
    migrate_with("bob", i2=9.0, i4=5.0)
    assert load_gold(space.vault, "t1").grades["annika"] == {"i1": 1, "i2": 9, "i4": 5}
    (clash,) = space.json("gold", "status")["clashes"]
    assert (clash["item"], [side["by"] for side in clash["values"]]) == ("i4", ["ada", "bob"])
