"""Nothing private leaves, and nothing damaged is passed on, with no option set."""

import json
import os
import re
import tomllib

import pytest

from judgementbench import Benchmark
from judgementbench.scoring.results import load_results
from judgementbench.store.tasks import Selection
from tests.support.server import Server
from tests.support.space import MODEL, OTHER, fixture_space, jb
from tests.support.wire import CHAT, GEMINI

pytestmark = pytest.mark.usefixtures("no_images")


def text_of(folder):
    return "".join(path.read_text(encoding="utf-8") for path in folder.iterdir() if path.is_file())


@pytest.mark.parametrize("options", [[], ["--release", "one"], ["--scaffold", "plain"]])
def test_with_no_suite_nothing_is_published_and_the_suite_that_it_offers_works(space, server, tmp_path, options):
    space.run("--model", OTHER)
    space.jb("release", "create", "one")
    told = space.jb("publish", "site", *options, status=2).err
    suite = told[told.index("[suite]") :]
    assert tomllib.loads(suite) == {"suite": {"models": [MODEL, OTHER], "scaffolds": ["plain"]}}
    assert not (tmp_path / "site").exists()
    space.configure(suite.replace(f', "{OTHER}"', ""))
    space.jb("publish", "site", *options)
    assert (MODEL in text_of(tmp_path / "site"), OTHER in text_of(tmp_path / "site")) == (True, False)


def test_an_older_workspace_keeps_keys_and_tables_out_of_git_and_the_users_other_files_in(tmp_path, git):
    space = fixture_space("v2", tmp_path)
    git(space.root, "init")
    for name in (".env", ".env.local", "prod.env", "items.csv", "results.jsonl", "README.md"):
        (space.root / name).touch()
    space.publish(space.root / "site")
    git(space.root, "add", "-A")
    added = git(space.root, "ls-files").stdout.decode().splitlines()
    assert {name for name in added if "/" not in name} == {
        ".gitattributes", ".gitignore", "README.md", "judgementbench.toml", "keys.toml",
    }  # fmt: skip
    assert {"site/leaderboard.csv", "site/scores_by_task.csv"} <= set(added)


def test_an_export_into_another_repository_is_ignored_and_one_over_a_tracked_file_refused(space, tmp_path, git):
    (paper := tmp_path / "paper").mkdir()
    git(paper, "init")
    space.jb("export", paper / "data")
    git(paper, "add", "-A")
    assert git(paper, "ls-files").stdout.split() == [b"data/.gitignore"]
    git(paper, "add", "--force", "data/items.csv")
    assert "git rm --cached" in space.jb("export", paper / "data", "--overwrite", status=2).err


def test_a_dot_env_in_the_current_folder_redirects_nothing(space, server):
    (space.root / ".env").write_text(f"OPENAI_BASE_URL={os.environ.pop('OPENAI_BASE_URL')}\n")
    with Server() as elsewhere:
        (inner := space.root / "notes").mkdir()
        (inner / ".env").write_text(f"LOOP_BASE_URL={elsewhere.url}/v1\n")
        del os.environ["LOOP_BASE_URL"]
        os.chdir(inner)
        jb("run", "--model", MODEL, status=2)
        jb("run", "--model", CHAT)
        assert (len(server.seen), elsewhere.seen) == (3, [])


def test_a_variable_in_the_shell_takes_no_allowed_providers_tasks_to_another_machine(space, server, monkeypatch):
    # The test's server stands in for the other machine.
    monkeypatch.setattr("judgementbench.running.connection._THIS_MACHINE", ())
    space.configure('allowed_providers = ["openai", "openai-api/loop"]')
    assert ("OPENAI_BASE_URL" in space.jb("run", "--model", CHAT, status=2).err, server.seen) == (True, [])
    space.run()
    (space.root / ".env").write_text(f"OPENAI_BASE_URL={os.environ.pop('OPENAI_BASE_URL')}\n")
    space.run(model=CHAT)


@pytest.mark.parametrize("how", [[], ["--batch", "--wait"]])
def test_gemini_is_sent_nothing_until_the_workspace_says_that_its_key_is_billed(space, services, how):
    settings = space.root / "judgementbench.toml"
    settings.write_text("[run]\nbackoff = 0\n")
    space.run("--dry-run", *how, model=GEMINI)
    told = space.jb("run", "--model", GEMINI, *how, status=2).err
    assert (services.seen, services.submitted, space.json("status")["seen"]) == ([], [], [])
    settings.write_text(settings.read_text() + told[told.index("[google]") :])
    space.run(*how, model=GEMINI)


def test_a_private_figure_says_so_and_holds_no_seed_of_the_public_numbers(space, server, tmp_path):
    space.run("--model", OTHER)
    seed = load_results(space.vault, Selection(), purpose=None).fingerprint
    private = Benchmark(space.root).report().report.read_text(encoding="utf-8")
    space.publish(tmp_path / "site")
    downloads = [json.loads(text) for text in re.findall('<script type="application/json">({.*?)</script>', private)]
    assert downloads
    assert all(
        "Private: " in json.dumps(figure) and "Benchmark version" not in json.dumps(figure) for figure in downloads
    )
    assert seed[:12] not in private + text_of(tmp_path / "site")
    assert "Private: " not in text_of(tmp_path / "site")


@pytest.mark.parametrize(
    "command", [["leaderboard"], ["doctor"], ["release", "create", "one"], ["publish", "site", "--model", MODEL]]
)
def test_one_flipped_byte_in_a_cached_journal_stops_the_command(space, server, tmp_path, command):
    space.run()
    space.jb("leaderboard")
    (file,) = space.path("runs/journal/{}", "t2").iterdir()
    damaged, times = bytearray(file.read_bytes()), file.stat()
    damaged[-40] ^= 1
    file.write_bytes(damaged)
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert file.name in "".join(space.jb(*command, status=1).text.split())
    assert not (tmp_path / "site").exists()
    assert not list(space.root.glob("runs/releases/*/*"))


@pytest.mark.parametrize(("settings", "scaffold"), [("", "plain-x4"), ('rubric = "Grade for use."', "rubric-x4")])
def test_a_ranking_goes_by_the_rubric_if_there_is_one(space, server, tmp_path, settings, scaffold):
    space.configure(settings)
    (tmp_path / "ideas.txt").write_text("It is worth 1.\nIt is worth 2.\n")
    assert space.json("rank", "ideas.txt", "--prompt", "Why?", "--model", MODEL)["entry"] == f"{MODEL}@{scaffold}"
