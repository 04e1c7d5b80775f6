"""What was stored in any format version must open, whole, in every later release."""

import json

import pytest

from judgementbench.core.hashing import digest
from judgementbench.core.records import State
from judgementbench.research.studies import load_study
from judgementbench.running.cell_reader import CellReader
from judgementbench.store.batches import open_batches
from judgementbench.store.gold_log import load_gold
from judgementbench.store.journal import Journal
from judgementbench.store.keys import bundle_paths
from judgementbench.store.releases import load_numbers
from judgementbench.store.tasks import EVERY_TASK, load_tasks
from tests.support.rater import exported
from tests.support.space import FIXTURES, MODEL, OTHER, fixture_space, jb
from tests.support.wire import Say


@pytest.mark.parametrize("is_migrated", [False, True])
def test_a_sealed_workspace_opens_with_its_leaderboard_unchanged_and_no_reply_stale(tmp_path, is_migrated):
    space = fixture_space("v1", tmp_path)
    expected = json.loads((FIXTURES / "v1.json").read_text())
    if is_migrated:
        space.jb("key", "reseal")

    board = space.json("leaderboard", "--split", "all")
    found = {f"{row['model']}@{row['scaffold']}": [row["score"], row["low"], row["high"]] for row in board["entries"]}
    assert found == {entry: pytest.approx(numbers) for entry, numbers in expected["entries"].items()}
    assert board["ceiling"]["split_half"] == pytest.approx(expected["ceiling"])
    status = space.json("status", "--split", "all")
    assert (status["unfinished"], sum(entry["requests"] for entry in status["entries"])) == ([], expected["requests"])
    assert len(status["holdout_looks"]) == expected["looks"] + 1
    assert load_study(space.vault, "passes").seal == expected["seal"]
    assert len(space.json("gold", "history")["changes"]) == expected["gold_changes"]
    assert space.json("check")["bundles"] == len(list((FIXTURES / "v1").rglob("*.age"))) + 1


@pytest.mark.parametrize("is_migrated", [False, True])
def test_gold_of_version_1_keeps_its_values_and_history_and_its_packets_still_import(tmp_path, is_migrated):
    space = fixture_space("v1-packets", tmp_path)
    expected = json.loads((FIXTURES / "v1-packets.json").read_text())
    if is_migrated:
        space.jb("key", "reseal")
    space.jb("export", tmp_path / "out")
    for table in ("grades", "gold"):
        assert (tmp_path / "out" / f"{table}.csv").read_text().splitlines() == expected[table]

    space.jb("import", space.root / "returned", "--treat-rater=dara=keep")
    grades = load_gold(space.vault, "t2").grades
    assert grades["chen"] == {"i1": 1, "i2": 2, "i3": 3, "i4": 4}
    assert grades["dara"] == {"i1": 9, "i2": 8, "i3": 7, "i4": 6}
    assert space.json("gold", "history") == expected["history"]
    assert list((space.root / "gold").glob("*.age")) == []


def test_a_journal_of_version_2_opens_with_its_scores_causes_and_estimates(tmp_path):
    space = fixture_space("v2", tmp_path)
    assert space.json("leaderboard")["entries"][0]["by_task"] == pytest.approx({"t1": 1, "t2": 1})
    (entry,) = space.json("status")["entries"]
    assert entry["faults"] == {"connection failed": 1, "reply broke off": 1}
    assert entry["unusable_replies"] == {"flagged by moderation": 1}
    assert (entry["cache_write_tokens"], entry["estimated_requests"]) == (800, 3)
    assert (entry["cost"], entry["estimated_cost"]) == pytest.approx((0.12857, 0.10657))
    assert space.run("--dry-run")["calls"] == 0


def test_a_study_of_version_2_opens_with_its_seal_and_its_evaluation(tmp_path):
    space = fixture_space("study-v2", tmp_path)
    record = space.json("study", "evaluate", "gains")
    stored, again = record["evaluations"]
    assert (record["seal"], record["registration"]["plan"]["gain_over"]) == (
        "255b9ddb3a9d79d7216908a2309f9b21",
        "plain",
    )
    assert (stored["rescored_tasks"], again["rescored_tasks"], again["deviations"]) == (2, 0, [])
    assert (again["tasks"], again["compute"]) == (stored["tasks"], stored["compute"])


def test_a_workspace_with_gold_records_releases_and_task_numbers_opens_whole(tmp_path):
    """It has gold and tasks of version 2, and version 1 of the rest."""
    space = fixture_space("releases-v1", tmp_path)
    expected = json.loads((FIXTURES / "releases-v1.json").read_text())
    for name, options in (("now", []), ("first", ["--release", "first"])):
        entries = space.json("leaderboard", *options)["entries"]
        assert {row["model"]: row["score"] for row in entries} == pytest.approx(expected[name])
    assert space.json("release", "list") == expected["releases"]
    assert space.json("gold", "history") == expected["history"]
    assert load_numbers(space.vault) == expected["numbers"]
    assert space.json("run", "--dry-run")["calls"] == 0
    assert space.json("check")["bundles"] == len(list((FIXTURES / "releases-v1").rglob("*.age")))


def test_what_was_pending_in_a_journal_of_version_3_still_arrives(tmp_path, services):
    """It has version 1 of a batch, an export, and a lab's two files."""
    space, model = fixture_space("v3", tmp_path), "anthropic/claude-haiku-4-5"
    exchange = space.root / "exchange"
    assert [entry["cells"]["pending"] for entry in space.json("status")["entries"]] == [1, 2, 2]
    resumed = jb("calls", "answer", exchange / "calls.age", "--model", MODEL, "--out", exchange / "answers.jsonl")
    assert ("2 of 2" in resumed.out, services.seen) == (True, [])
    assert space.json("import", exchange)["results"]["replies"] == 4

    (batch,) = open_batches(space.vault)
    (request,) = Journal.open(space.vault, "t2", batch.model).unsettled(batch.id)
    job = services.add("anthropic", None, {request.id: {"model": "claude-haiku-4-5", "messages": [{"content": "?"}]}})
    services.jobs[batch.remote_id], job.id = services.jobs.pop(job.id), batch.remote_id
    services.script = lambda seen: Say(json.dumps({"scores": {number: number for number in range(1, 7)}}))
    space.run("--batch", model=model)

    entries = space.json("leaderboard")["entries"]
    assert {row["model"]: (row["tasks"], row["draft"]) for row in entries} == {
        model: (2, False),
        "offline/lab": (2, True),
        "offline/org/judge": (2, False),
    }
    assert space.json("status")["entries"][0]["cost"] == 1
    assert space.json("check")["bundles"] == len(bundle_paths(space.root))


def test_lessons_and_versions_of_format_1_still_give_the_calls_that_were_paid_for(tmp_path, server):
    """It has version 4 of the journal, 3 of a task and a study, and 2 of a release, its cells and imported scores."""
    space, scaffolds = fixture_space("v4", tmp_path), ("--scaffold=rubric", "--scaffold=examples", "--scaffold=learned")
    assert space.json("import", space.root / "exchange")["results"]["replies"] == 2
    space.run(*scaffolds)
    space.run(*scaffolds, "--release", "one")
    assert (space.json("status")["unfinished"], server.seen) == ([], [])
    assert space.json("compare", "examples", "examples~1")["tasks"] == 2
    released = space.json("leaderboard", "--release", "one")["entries"]
    assert {row["scaffold"] for row in released if row["saw_grades"]} == {"examples", "learned"}
    assert space.json("leaderboard", "--scaffold", "few-shot")["entries"][0]["saw_grades"]
    assert space.json("study", "evaluate", "helps")["shown_grades"] == [f"{MODEL}@learned"]
    assert {seen["provider"] for seen in space.json("status")["grades_seen"]} == {"offline", "openai-api/loop"}
    assert space.json("check")["bundles"] == len(bundle_paths(space.root))


def test_gold_of_version_3_keeps_its_shares_and_edit_times_and_saves_of_version_2_still_import(tmp_path):
    """The page made the three saves, and the second is imported already."""
    space = fixture_space("gold-v3", tmp_path)
    assert [row["expected"] for row in space.json("gold", "status")["raters"]] == [{"t1": 3}, {"t1": 3}]
    first, _, third = sorted((space.root / "returned").iterdir())
    assert set(exported(space, first).values()) == {(7.5, False, None), (3, True, "Thin.")}
    assert set(exported(space, third).values()) == {(3, True, None), (9, False, None)}


def test_a_journal_of_version_5_keeps_its_killed_request_its_other_models_reply_and_its_jobs_cap(tmp_path, services):
    """It has version 3 of a release's cells, and 1 of a name key and a capped job."""
    space = fixture_space("v5", tmp_path)
    released = {row["model"]: row for row in space.json("leaderboard", "--release", "one")["entries"]}
    assert released["google/gemini-3.1-pro-preview"]["reasoning_effort"] == "high"
    status = space.json("status")
    (entry,) = (entry for entry in status["entries"] if entry["model"] == MODEL)
    assert (entry["requests"], entry["cost"]) == (3, pytest.approx(1.4))
    causes = {cell["task"]: cell["cause"] for cell in status["unfinished"] if cell["model"] == MODEL}
    assert causes == {"t2": "abandoned", "t3": "answered by another model"}
    assert "--max-cost 1.50 for the whole job" in space.jb("run", "--model", "openai/gpt-4o", "--batch", status=3).err
    assert services.submitted == []
    assert space.json("check")["bundles"] == len(bundle_paths(space.root))


def test_gold_of_version_4_keeps_its_rulings_and_a_task_of_version_4_its_dropped_items(tmp_path):
    """It has version 3 of imported scores."""
    space = fixture_space("v6", tmp_path)
    opposed, apart = (load_gold(space.vault, task) for task in ("opposed", "apart"))
    assert (opposed.grades["cy"], sorted(opposed.grades)) == (opposed.grades["ada"], ["ada", "ben", "cy"])
    assert sorted(apart.grades["ben"].values()) == pytest.approx([1, 2, 3, 4])
    assert "dropped item" in space.load_items("items.csv", [("opposed", "extra", "Ungraded.")], status=2).err
    replaced = [("apart", "i1", "m", "s", 1, 1)]
    assert "were replaced" in space.load("j.csv", "task,item,model,scaffold,repeat,score", replaced, status=2).err
    assert space.json("check")["bundles"] == len(bundle_paths(space.root))


@pytest.mark.parametrize("name", sorted(path.parents[1].name for path in FIXTURES.glob("*/runs/journal")))
def test_every_cell_that_a_fixture_had_finished_replays_with_no_new_call_and_the_same_scores(tmp_path, name):
    """replayed.json holds a digest of each cell's item scores. They must never be pinned again."""
    vault = fixture_space(name, tmp_path).vault
    cells = (cell for cells in CellReader(vault).cells(load_tasks(vault, EVERY_TASK)).values() for cell in cells)
    scores = {
        f"{cell.entry} {cell.task} {cell.repeat}": digest(
            {item: round(score, 5) + 0.0 for item, score in cell.scores.items()}
        )[:8]
        for cell in cells
        if cell.state == State.DONE
    }
    assert scores == json.loads((FIXTURES / "replayed.json").read_text())[name]


def test_a_compound_of_journal_version_6_keeps_its_stages_its_versions_its_release_and_its_race(tmp_path, server):
    """It has version 4 of a release's cells, 2 of a scaffold's version, and 1 of a race."""
    space = fixture_space("v7", tmp_path)
    status = space.json("status")
    (screen,) = (entry for entry in status["entries"] if entry["scaffold"] == "screen")
    assert [(stage["stage"], stage["model"]) for stage in screen["stages"]] == [(1, OTHER), (2, MODEL)]
    assert (len(status["dropped"]), status["unfinished"]) == (1, [])
    (released,) = (
        row for row in space.json("leaderboard", "--release", "one")["entries"] if row["scaffold"] == "screen"
    )
    assert (released["other_models"], len(released["stages"])) == ([OTHER], 2)
    assert space.json("compare", "screen", "screen~1")["tasks"] == 4
    assert (space.run("--scaffold", "screen")["cells"]["done"], server.seen) == (4, [])
    assert space.json("check")["bundles"] == len(bundle_paths(space.root))
