"""A year in the life of a benchmark, through the command line."""

import json
import shutil

import pytest

from tests.support.clones import Repository
from tests.support.person import Person
from tests.support.server import erring
from tests.support.space import Space, write_csv

OLD, STEADY, NEW, SECRET = (f"openai-api/loop/{name}" for name in ("old", "steady", "new", "embargoed"))
PARTS = ("tasks", "gold", "prompts", "metric")


def declare(space, *models, more=""):
    space.configure(f'[suite]\nmodels = {json.dumps(models)}\nscaffolds = ["plain", "engineered"]\n{more}')


def site(space, folder, *options):
    space.jb("publish", folder, *options)
    return {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()}


def test_a_year(empty, server, git, tmp_path, no_images):
    server.script = erring
    owner, ada = empty.fill(tasks=4), Person(tmp_path / "ada")

    # January: the first release.
    declare(owner, OLD, STEADY)
    owner.jb("key", "add", "ada", ada.public, "--access", "gold")
    owner.jb("run")
    owner.jb("release", "create", "january")
    first_board, first_site = owner.json("leaderboard"), site(owner, tmp_path / "site")
    repository = Repository(git, owner)
    colleague = repository.clone("colleague")

    # March: a provider retires a model, a typo is mended, a task leaks, and two are added.
    retired = f'[models."{OLD}"]\nretired = true\n'
    declare(owner, OLD, STEADY, more=retired)
    paid = len(server.seen)
    typo = write_csv(owner.inbox / "typo.csv", "task,item,text", [("t1", "i1", "Idea number 1 is worth 7 here!")])
    owner.jb("import", typo, "--keep-replies")
    owner.jb("task", "retire", "t2")
    shutil.rmtree(owner.inbox)
    owner.fill(tasks=6, first=5)
    owner.jb("run")
    assert [seen.model for seen in server.seen[paid:]] == ["steady"] * 4
    assert owner.json("status")["unfinished"] == []

    # April: the colleague and the owner both grade and settle one task.
    with ada.at_the_keyboard():
        colleague.load("more.csv", "task,item,rater,grade", [("t3", f"i{k}", "chen", k) for k in range(1, 7)])
        colleague.jb("gold", "settle", "t3", "i2", "--gold", 4)
    owner.jb("gold", "settle", "t3", "i2", "--gold", 6)
    repository.pull(owner, colleague)
    owner.jb("check")
    status = owner.json("gold", "status")
    assert [rater["rater"] for rater in status["raters"]] == ["annika", "bashir", "chen"]
    assert [side["by"] for side in status["clashes"][0]["values"]] == ["ada", "owner"]
    assert [edit["task"] for edit in owner.json("release", "create", "april")["cosmetic_edits"]] == ["t1"]

    # June: a draft prompt on some tasks, and a confidential model, also on the first release. A twin has neither.
    twin = Space(shutil.copytree(owner.root, tmp_path / "twin"))
    plain = (owner.root / "scaffolds" / "plain.toml").read_text()
    (owner.root / "scaffolds" / "trial.toml").write_text(plain.replace("{{ prompt }}", "Be bold. {{ prompt }}"))
    owner.jb("run", "--scaffold", "trial", "--task", "t1", "--task", "t3", "--task", "t4")
    owner.jb("run", "--model", SECRET)
    owner.jb("run", "--model", SECRET, "--release", "january")
    assert sum(row["draft"] for row in owner.json("leaderboard")["entries"]) == 3

    # September: a new model, a reworded scaffold and a new metric.
    for space in (owner, twin):
        declare(space, OLD, STEADY, NEW, more=f"{retired}[compression]\nknee = 0.5")
        space.reword_scaffold("engineered")
        space.jb("run")
        space.jb("release", "create", "september")
    last_site = site(owner, tmp_path / "site", "--release", "september")
    assert last_site == site(twin, tmp_path / "twin-site", "--release", "september")
    assert not any(word in text for text in last_site.values() for word in ("embargoed", "trial", "chen", "t3"))
    assert "What changed since release april" in last_site["index.html"]

    diff = owner.json("release", "diff", "january", "september")
    assert (diff["tasks_added"], diff["tasks_removed"], diff["tasks_edited"]) == (["t5", "t6"], ["t2"], [])
    assert (list(diff["gold_changed"]), diff["scaffolds_edited"]) == (["t3"], ["engineered"])
    for row in diff["entries"]:
        assert sum(row[part] for part in PARTS) == pytest.approx(row["after"] - row["before"])
    unmoved = {
        row["scaffold"]: [part for part in PARTS if not row[part]] for row in diff["entries"] if row["model"] == STEADY
    }
    assert unmoved == {"plain": ["prompts"], "engineered": []}

    # December: the colleague leaves, and the first release is as it was.
    owner.jb("key", "remove", "ada")
    assert ada.opens(owner) == set()
    again = site(owner, tmp_path / "again", "--release", "january")
    for name in ("leaderboard.csv", "scores_by_task.csv", "method.md"):
        assert again[name] == first_site[name]
    summaries = [json.loads(files["leaderboard.json"]) for files in (again, first_site)]
    assert summaries[0] == summaries[1] | {"release": "january"}
    assert twin.json("leaderboard", "--release", "january") == first_board
    assert [release["name"] for release in owner.json("release", "list")["releases"]] == [
        "january",
        "april",
        "september",
    ]
    owner.jb("check")
