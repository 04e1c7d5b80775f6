"""What happens to entries when a scaffold's file is deleted or broken."""

import shutil

import pytest

from tests.support.space import MODEL, OTHER, jb


@pytest.fixture
def tried(space, server):
    space.run("--model", "control/length", "--scaffold", "plain", "--scaffold", "engineered")
    return space


def scaffolds_shown(space):
    board = space.json("leaderboard")
    return {row["scaffold"] for row in board["entries"] + board["unranked"]}


def test_a_deleted_scaffold_leaves_the_leaderboard_and_stays_deleted(tried, server):
    path = tried.root / "scaffolds" / "engineered.toml"
    path.unlink()
    tried.run(model=OTHER)
    jb("init", tried.root)
    assert not path.exists()
    assert scaffolds_shown(tried) == {"plain"}
    assert "no leaderboard: engineered." in tried.jb("status").err
    status = tried.json("status")
    assert status["unfinished"] == []
    assert sum(entry["requests"] for entry in status["entries"]) == len(server.seen) == 9


def test_a_copy_that_has_no_scaffold_files_keeps_the_entries_of_the_built_in_ones(tried):
    shutil.rmtree(tried.root / "scaffolds")
    assert scaffolds_shown(tried) == {"plain", "engineered"}
    tried.run(model=OTHER)
    assert scaffolds_shown(tried) == {"plain", "engineered"}


def test_running_a_deleted_built_in_again_brings_it_back_at_no_cost(tried, server):
    (tried.root / "scaffolds" / "engineered.toml").unlink()
    tried.run("--scaffold", "engineered")
    assert (scaffolds_shown(tried), len(server.seen)) == ({"plain", "engineered"}, 6)


@pytest.mark.parametrize(
    "damage", [lambda text: text + "\n[oops", lambda text: text.replace("{{ prompt }}", "{{ prompt.nothing() }}")]
)
def test_a_broken_scaffold_file_blocks_only_that_scaffold(tried, tmp_path, no_images, damage):
    path = tried.root / "scaffolds" / "engineered.toml"
    text, before = path.read_text(), tried.json("leaderboard")
    path.write_text(damage(text))
    for command in (["leaderboard"], ["status"], ["scaffolds"], ["publish", tmp_path / "site", "--model", MODEL]):
        assert f"Warning: {path}" in tried.jb(*command).err
    ranked = {(row["model"], row["scaffold"]) for row in tried.json("leaderboard")["entries"] if not row["control"]}
    assert ranked == {(MODEL, "plain")}
    assert str(path) in tried.jb("run", "--model", MODEL, "--scaffold", "engineered", status=2).err
    path.write_text(text)
    assert tried.json("leaderboard") == before
