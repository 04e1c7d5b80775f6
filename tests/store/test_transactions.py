"""A change to tasks, gold or keys is all or nothing."""

import errno
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from judgementbench import WriteError
from judgementbench.store.gold_log import load_gold
from judgementbench.store.tasks import EVERY_TASK, TASKS, load_tasks
from judgementbench.store.transaction import transaction
from tests.support.background import Background
from tests.support.space import Space, write_csv, write_tables


def state(space, ada):
    """As the next command finds it."""
    keys = space.json("key", "list")
    assert [path for path in space.root.rglob("*") if path.name == ".pending" or path.suffix == ".partial"] == []
    vault = space.vault
    tasks = load_tasks(vault, EVERY_TASK)
    golds = [load_gold(vault, task.id) for task in tasks]
    return (
        keys,
        tasks,
        [(gold.grades, gold.settled, len(gold.history)) for gold in golds],
        sorted(path.suffix for path in space.root.glob("tasks/*")),
        ada.opens(space),
    )


def an_import(folder, ada):
    space = Space.create(folder / "workspace").fill()
    space.jb("key", "add", "ada", ada.public, "--access", "gold")
    write_tables(space.inbox, tasks=5, items=7)
    splits = [(f"t{number}", "Why not?", "holdout" if number % 2 else "dev") for number in range(1, 6)]
    write_csv(space.inbox / "tasks.csv", "task,prompt,split", splits)
    return space, ["import", space.inbox]


def a_change_of_keys(folder, ada):
    space = Space.create(folder / "workspace").fill()
    space.run(model="control/length")
    space.jb("key", "add", "ada", ada.public, "--access", "gold")
    return space, ["key", "remove", "ada"]


@pytest.mark.parametrize(
    ("prepare", "kills"), [(an_import, 17), pytest.param(a_change_of_keys, 17, marks=pytest.mark.slow)]
)
def test_a_kill_at_any_step_leaves_the_old_state_or_the_new(ada, tmp_path, prepare, kills):
    space, command = prepare(tmp_path, ada)

    def after(step):
        copy = Space(shutil.copytree(space.root, tmp_path / f"killed-at-{step}"))
        with Background(copy, *command, kill_at=step) as process:
            return process.wait(), process.output.count(b"\0"), state(copy, ada)

    old, (status, steps, new) = state(space, ada), after(0)
    assert (status, steps >= kills) == (0, True)
    assert old != new
    outcomes = [after(step) for step in np.linspace(1, steps, kills, dtype=int).tolist()]
    assert [status for status, _, _ in outcomes] == [-9] * kills
    olds = sum(found == old for _, _, found in outcomes)
    assert [found for _, _, found in outcomes] == [old] * olds + [new] * (kills - olds)
    assert 1 < olds < kills - 1


def test_an_error_inside_a_transaction_changes_nothing(space):
    before, vault = space.snapshot(), space.vault
    with pytest.raises(ZeroDivisionError), transaction(vault) as change:  # noqa: PT012
        change.seal(TASKS.pack(vault, replace(TASKS.get(vault, "t1"), prompt="Why?")))
        raise ZeroDivisionError
    assert space.snapshot() == before


def test_a_reader_leaves_alone_a_change_that_is_being_prepared(space):
    vault = space.vault
    with transaction(vault) as change:
        change.seal(TASKS.pack(vault, replace(TASKS.get(vault, "t1"), prompt="Why?")))
        assert space.json("task", "show", "t1")["prompt"] != "Why?"
    assert space.json("task", "show", "t1")["prompt"] == "Why?"


@pytest.mark.parametrize("name", ["../outside", ".git/config", "/outside"])
def test_a_pending_change_cannot_reach_beyond_the_workspaces_own_files(space, name):
    (space.root / ".pending").mkdir()
    (space.root / ".pending" / "manifest.json").write_text(f'{{"deleted": ["{name}"]}}')
    assert "manifest.json is damaged" in space.jb("task", "list", status=1).err


def test_a_change_whose_staged_files_were_cleaned_away_is_refused_whole(space):
    before, vault = space.snapshot(), space.vault
    with pytest.raises(WriteError, match="nothing was changed"), transaction(vault) as change:  # noqa: PT012
        for task in load_tasks(vault, EVERY_TASK):
            shutil.rmtree(space.root / ".pending", ignore_errors=True)
            change.seal(TASKS.pack(vault, replace(task, prompt="Why?")))
    assert space.snapshot() == before


def test_a_folder_may_be_on_another_disk(space, ada, monkeypatch):
    rename = Path.replace

    def within_one_disk(source, target):
        if ("gold" in source.parts) != ("gold" in target.parts):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", within_one_disk)
    space.jb("key", "add", "ada", ada.public, "--access", "gold")
    assert "gold/t1" in ada.opens(space)
