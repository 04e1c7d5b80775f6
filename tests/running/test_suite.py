"""The suite, drafts and retired models."""

import json

import pytest

from judgementbench import Benchmark
from tests.support.space import MODEL, OTHER, read_csv

SECRET = "openai-api/loop/secret"
SUITE = f'[suite]\nmodels = ["{MODEL}", "{OTHER}"]\nscaffolds = ["plain", "engineered"]\n'


def planned(space, *options):
    return {
        (row["model"], row["scaffold"]): row["calls"] for row in space.json("run", "--dry-run", *options)["entries"]
    }


def published(space, folder, *options):
    space.jb("publish", folder, *options)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def entries_in(files):
    return {(row["model"], row["scaffold"]) for row in json.loads(files["leaderboard.json"])["views"][0]["entries"]}


def test_a_run_takes_from_the_suite_whatever_it_is_not_told(space):
    space.configure(f"{SUITE}repeats = 2")
    assert planned(space) == {(model, name): 6 for model in (MODEL, OTHER) for name in ("plain", "engineered")}
    assert planned(space, "--model", SECRET) == {(SECRET, "plain"): 6, (SECRET, "engineered"): 6}
    assert planned(space, "--scaffold", "plain", "--repeats", 1) == {(MODEL, "plain"): 3, (OTHER, "plain"): 3}
    assert Benchmark(space.root).estimate().calls.sum() == 24
    assert Benchmark(space.root).estimate(SECRET, "plain", repeats=1).calls.sum() == 3
    assert len(space.json("status")["unfinished"]) == 24


def test_with_no_suite_a_run_needs_a_model_and_nothing_is_a_draft(space, server):
    assert "--model" in space.jb("run", status=2).err
    assert planned(space, "--model", MODEL) == {(MODEL, "plain"): 3}
    space.run()
    assert "draft" not in space.jb("leaderboard").out


@pytest.mark.parametrize("text", ['models = "a/b"', "models = []", 'models = ["a/b"]\nrepeats = 0', 'model = ["a/b"]'])
def test_a_faulty_suite_is_named(space, text):
    space.configure(f"[suite]\n{text}")
    assert ": suite" in space.jb("run", status=2).err


def test_a_suite_runs_without_its_broken_scaffold_and_does_not_call_that_done(space, server):
    space.configure(SUITE)
    (space.root / "scaffolds" / "engineered.toml").write_text("[oops")
    result = space.json("run", status=3)
    assert (result["cells"]["done"], {cell["scaffold"] for cell in result["unfinished"]}) == (6, {"engineered"})


def test_a_draft_is_marked_in_private_and_changes_no_byte_of_a_publication(space, server, tmp_path, no_images):
    blend = f'[blends.duo]\nmembers = ["{MODEL}@plain", "{SECRET}@plain"]\n'
    space.configure(f'preferred = "{SECRET}@plain"\n{SUITE}{blend}'.replace("models = [", 'models = ["blend/duo", '))
    space.jb("run", "--task", "t1", "--task", "t2")
    space.run()
    before = published(space, tmp_path / "site")

    space.run(model=SECRET)
    space.run("--scaffold", "batches")
    assert published(space, tmp_path / "site") == before
    assert not any(SECRET.encode() in content for content in before.values())
    drafts = {(row["model"], row["scaffold"]) for row in space.json("leaderboard")["entries"] if row["draft"]}
    assert drafts == {(SECRET, "plain"), (SECRET, "engineered"), (MODEL, "batches"), ("blend/duo", "plain")}
    for command in (["leaderboard"], ["status"], ["compare", f"{SECRET}@plain", f"{MODEL}@plain"]):
        assert "draft" in space.jb(*command).text


def test_publishing_warns_of_an_entry_of_the_suite_that_has_gone_stale(space, server, tmp_path, no_images):
    space.configure(SUITE)
    space.jb("run")
    space.reword_scaffold()
    assert f"no score to publish: {MODEL}@plain and {OTHER}@plain." in space.jb("publish", tmp_path / "site").err


def test_a_publication_can_be_chosen_outright(space, server, tmp_path, no_images):
    space.configure(SUITE)
    space.run("--model", OTHER, "--model", SECRET)
    chosen = published(space, tmp_path / "site", "--model", SECRET, "--model", MODEL, "--scaffold", "plain")
    assert entries_in(chosen) == {(SECRET, "plain"), (MODEL, "plain")}
    assert "Did you mean" in space.jb("publish", tmp_path / "site", "--scaffold", "plane", status=2).err


def test_a_retired_model_keeps_its_scores_is_never_called_and_has_no_work_to_do(space, server):
    space.configure(SUITE)
    space.jb("run", "--task", "t1", "--task", "t2")
    space.configure(f'{SUITE}[models."{OTHER}"]\nretired = true')
    paid = len(server.seen)

    assert f"not called: {OTHER}" in space.jb("run").err
    assert "Retired" in space.jb("run", "--model", OTHER, status=2).err
    assert "retired" in space.jb("task", "add", "t1", "--generator", OTHER, status=2).err
    assert {seen.body["model"] for seen in server.seen[paid:]} == {"judge"}
    assert space.json("status")["unfinished"] == []
    row = next(row for row in space.json("leaderboard")["entries"] if row["retired"])
    assert (row["tasks"], row["gaps"]) == (2, {"t3": "the model is retired"})


def test_a_single_entry_is_bought_for_its_model_alone_and_is_no_draft(space, server, tmp_path, no_images):
    third = "openai-api/loop/third"
    space.configure(f'[suite]\nmodels = ["{MODEL}", "{OTHER}"]\nentries = ["{MODEL}@plain-x2", "{third}@engineered"]')
    expected = {(MODEL, "plain"), (OTHER, "plain"), (MODEL, "plain-x2"), (third, "engineered")}

    def planned(*options):
        return {(row["model"], row["scaffold"]) for row in space.json("run", "--dry-run", *options)["entries"]}

    assert planned() == expected
    assert planned("--model", third) == {(third, "engineered")}
    assert planned("--scaffold", "plain-x2") == {(MODEL, "plain-x2")}
    assert planned("--scaffold", "audience") == {(MODEL, "audience"), (OTHER, "audience")}
    assert {(row["model"], row["scaffold"]) for row in space.json("status")["unfinished"]} == expected

    space.jb("run")
    space.jb("run", "--model", f"{OTHER}@plain-x2", "--model", f"{third}@plain")
    space.jb("release", "create", "one")
    for options in ([], ["--release", "one"]):
        rows = space.json("leaderboard", *options)["entries"]
        assert (len(rows), {(row["model"], row["scaffold"]) for row in rows if not row["draft"]}) == (6, expected)
        space.jb("publish", tmp_path / "site", *options)
        published = read_csv(tmp_path / "site" / "leaderboard.csv")
        assert {(row["model"], row["scaffold"]) for row in published} == expected


def test_a_suite_may_have_only_entries_and_each_must_be_one(space, server):
    space.configure(f'[suite]\nentries = ["{MODEL}@engineered"]')
    assert space.json("run")["cells"]["done"] == 3
    space.configure(f'[suite]\nentries = ["{MODEL}"]')
    assert f'"{MODEL}" is not an entry. Write MODEL@SCAFFOLD' in space.jb("run", status=2).err
