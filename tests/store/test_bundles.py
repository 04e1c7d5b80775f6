import json
import os
import shutil
import subprocess
from pathlib import Path

import pyrage
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judgementbench.core.errors import JudgementBenchError
from judgementbench.store.tasks import TASKS
from judgementbench.store.vault import CANARY
from tests.support.space import MODEL, jb


def reseal(space, path, change):
    vault = space.vault
    envelope = json.loads(pyrage.decrypt(path.read_bytes(), vault.identity.secrets))
    vault.seal({path: change(envelope)})


def test_stock_age_opens_every_kind_of_bundle_to_versioned_json_with_the_canary(space, server, age):
    space.run()
    space.load("judges.csv", "task,item,model,scaffold,repeat,score", [("t1", "i1", "m", "s", 1, 3)])
    formats = {}
    for path in space.root.rglob("*.age"):
        plain = subprocess.run([age, "-d", "-i", os.environ["JB_IDENTITY"], path], capture_output=True, check=True)
        bundle = json.loads(plain.stdout)
        assert bundle["canary"] == CANARY
        formats[bundle["format"].removeprefix("judgementbench/")] = bundle["version"]
    assert formats == {
        "task": 4,
        "gold": 4,
        "journal": 6,
        "name-key": 1,
        "recorded": 3,
        "cache": 2,
        "scaffold-version": 2,
    }


def test_init_makes_a_private_key_and_overwrites_nothing(tmp_path):
    assert "Back it up" in jb("init", "w").err
    key = Path(os.environ["JB_IDENTITY"])
    assert os.name == "nt" or key.stat().st_mode & 0o777 == 0o600
    kept = [key, *(tmp_path / "w" / name for name in ("judgementbench.toml", "scaffolds/plain.toml", ".gitignore"))]
    for path in kept:
        path.write_text(path.read_text() + "# mine\n")
    before = [path.read_text() for path in kept]
    jb("init", "w")
    assert [path.read_text() for path in kept] == before


def test_the_key_may_not_lie_in_the_workspace(tmp_path):
    assert "inside the workspace" in jb("init", tmp_path, status=2).err
    assert not (tmp_path / "judgementbench.toml").exists()


@pytest.mark.parametrize(
    "key", [None, "not a key", str(pyrage.x25519.Identity.generate())], ids=["absent", "junk", "wrong"]
)
@pytest.mark.parametrize(
    "command", [["leaderboard"], ["import", "workspace-inbox"], ["run", "--model", "control/length"]]
)
def test_a_bad_key_is_named_with_the_remedy_and_nothing_changes(space, tmp_path, key, command):
    path = tmp_path / "other.txt"
    if key:
        path.write_text(key)
    os.environ["JB_IDENTITY"] = str(path)
    before = space.snapshot()
    message = space.jb(*command, status=1).err
    assert str(path) in message
    assert "JB_IDENTITY" in message
    assert space.snapshot() == before


@pytest.mark.parametrize("folder", ["tasks", "gold", "runs"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-9],
        lambda data: data[:40],
        lambda data: b"",
        lambda data: data[:-20] + b"x" + data[-19:] + b"y",
    ],
    ids=["truncated", "header only", "empty", "altered"],
)
def test_a_damaged_bundle_is_named_with_the_remedy_and_never_overwritten(space, server, folder, damage):
    space.run()
    path = next((space.root / folder).rglob("*.age"))
    path.write_bytes(damage(path.read_bytes()))
    before = space.snapshot()
    for command in (["leaderboard"], ["run", "--model", MODEL] if folder == "runs" else ["import", space.inbox]):
        assert f"{path} is damaged" in (message := space.jb(*command, status=1).err)
        assert "Restore it from git" in message
    assert space.snapshot() == before


def test_a_bundle_from_a_newer_release_asks_for_an_upgrade(space):
    reseal(space, space.path("tasks/{}.age"), lambda envelope: envelope | {"version": 99})
    assert "Upgrade JudgementBench" in space.jb("task", "list", status=1).err


def test_one_tasks_gold_copied_over_anothers_is_caught(space):
    shutil.copytree(space.path("gold/{}", "t2"), space.path("gold/{}"), dirs_exist_ok=True)
    assert f"Move it to {space.path('gold/{}', 't2')}" in space.jb("leaderboard", status=1).err


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "prompt", "items"]), inner),
    max_leaves=6,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["format", "version", "content"]), JSON)
def test_any_content_gives_a_task_or_a_clear_error(space, field, value):
    envelope = TASKS.format.encode(TASKS.get(space.vault, "t1")) | {field: value}
    try:
        outcome = TASKS.format.decode(envelope, Path("here.age")).id
    except JudgementBenchError as error:
        outcome = str(error)
    assert outcome.startswith("here.age") or outcome == envelope["content"]["id"]
