"""Making releases, reading them, and adding models to them."""

import json
import re
import shlex
import shutil

import pytest

from judgementbench import Benchmark
from tests.support.clones import Repository
from tests.support.person import Person
from tests.support.server import Fail, erring
from tests.support.space import MODEL, OTHER, Space, write_csv
from tests.support.wire import Say

NEW = "openai-api/loop/new"


@pytest.fixture
def released(space, server):
    server.script = erring
    space.run("--model", OTHER)
    space.jb("release", "create", "one")
    return space


@pytest.fixture
def released_with_a_suite(space, server):
    server.script = erring
    space.configure(f'[suite]\nmodels = ["{MODEL}", "{OTHER}"]')
    space.jb("run")
    space.jb("release", "create", "one")
    return space


def board(space, *options):
    return space.json("leaderboard", "--release", "one", *options)


def test_nothing_that_is_done_later_changes_a_release(space, server):
    server.script = lambda seen: Say("No.") if seen.model == "other" and "t3" in seen.turns[0] else erring(seen)
    blend = f'[blends.duo]\nmembers = ["{MODEL}@plain", "{OTHER}@plain"]\n[models."blend/duo"]\nlabel = "Duo"'
    space.configure(f'[models."{MODEL}"]\nprices = {{ input = 1, output = 2 }}\n{blend}')
    space.run("--model", OTHER, status=3)
    space.jb("release", "create", "one")
    before = space.json("leaderboard"), space.json("compare", MODEL, OTHER)

    server.script = erring
    space.run("--retry-failed", "--repeats", 2, model=OTHER)
    space.run(model=NEW)
    space.jb("gold", "withdraw", "--rater", "annika")
    space.jb("task", "drop", "t1", "i1")
    space.jb("task", "retire", "t2")
    space.configure(f'[compression]\nknee = 1\n[models."{MODEL}"]\ntemperature = 0.5\nlabel = "Another"')
    shutil.rmtree(space.root / "scaffolds")
    assert (board(space), space.json("compare", MODEL, OTHER, "--release", "one")) == before
    assert Benchmark(space.root).analyse(release="one").task_scores().shape == (3, 3)
    space.jb("report", "--release", "one", "--reveal")
    page = (space.root / "reports" / "index.html").read_text(encoding="utf-8")
    assert "Release one" in page
    assert "Idea number 1 is worth 7 here." in page


def test_a_model_that_is_added_gets_the_tasks_and_prompts_of_the_release(released, server):
    sent = sorted(seen.turns for seen in server.seen if seen.model == "judge")
    released.reword_scaffold()
    released.jb("task", "drop", "t1", "i1")
    released.jb("task", "retire", "t2")
    released.configure(f'[models.new]\nid = "{NEW}"\nlabel = "The new one"')
    before = released.snapshot()
    assert released.run("--release", "one", "--dry-run", model="new")["calls"] == 3
    assert released.snapshot() == before

    released.run("--release", "one", model="new")
    assert sorted(seen.turns for seen in server.seen if seen.model == "new") == sent
    after = released.snapshot()
    released.run("--release", "one", model="new")
    assert released.snapshot() == after
    released.configure()
    assert {row["label"]: row["tasks"] for row in board(released)["entries"]}["The new one"] == 3
    assert released.json("release", "list")["releases"][0]["added_entries"] == [{"model": "new", "scaffold": "plain"}]


def test_replies_to_a_later_cosmetic_wording_count_for_a_release(released, server):
    for item, text in (("i1", "Idea number 1 is worth 7 here!"), ("i2", "Idea number 2 is worth 3 here!")):
        typo = write_csv(released.inbox / "e.csv", "task,item,text", [("t1", item, text)])
        released.jb("import", typo, "--keep-replies")
        released.run(model=f"{NEW}-{item}")
    paid = len(server.seen)
    released.run("--release", "one", "--model", f"{NEW}-i1", model=f"{NEW}-i2")
    assert (len(server.seen), board(released)) == (paid, released.json("leaderboard"))
    released.run("--release", "one", model=NEW)
    assert "here!" not in str([seen.turns for seen in server.seen[paid:]])


def test_a_run_on_a_release_that_falls_short_is_finished_by_the_next(released, server):
    released.configure(run="retries = 0")
    server.script = lambda seen: Fail(500) if "t3" in seen.turns[0] else erring(seen)
    released.run("--release", "one", model=NEW, status=3)
    assert [row["tasks"] for row in board(released)["entries"] if row["model"] == NEW] == [2]
    server.script = erring
    released.run("--release", "one", model=NEW)
    assert [row["tasks"] for row in board(released)["entries"]] == [3, 3, 3]


def test_a_run_on_a_release_obeys_todays_limits_on_who_is_called(released):
    released.configure(f'[models."{MODEL}"]\nretired = true')
    options = "--model", MODEL, "--release", "one", "--scaffold", "batches"
    assert "Retired" in released.jb("run", *options, status=2).err
    released.configure(f'[models."{MODEL}"]\nid = "{NEW}"\nretired = true')
    assert "Retired" in released.jb("run", *options, status=2).err
    released.configure('allowed_providers = ["ollama"]')
    assert "may not see" in released.jb("run", "--model", NEW, "--release", "one", status=2).err


def test_an_added_model_is_published_with_a_release_only_once_it_is_in_todays_suite(
    released_with_a_suite, tmp_path, no_images
):
    released = released_with_a_suite

    def published():
        released.jb("publish", tmp_path / "site", "--release", "one")
        summary = json.loads((tmp_path / "site" / "leaderboard.json").read_text())
        return {row["model"] for row in summary["views"][0]["entries"]}

    released.configure(f'[suite]\nmodels = ["{MODEL}", "{OTHER}"]')
    released.run("--release", "one", model=NEW)
    assert published() == {MODEL, OTHER}
    released.configure(f'[suite]\nmodels = ["{NEW}"]')
    assert published() == {MODEL, OTHER, NEW}
    released.run("--release", "one", model=NEW)
    released.configure(f'[suite]\nmodels = ["{MODEL}"]')
    assert published() == {MODEL, OTHER, NEW}


def test_a_trial_scaffold_that_is_run_on_a_release_is_a_draft_there(released):
    released.configure(f'[suite]\nmodels = ["{MODEL}", "{OTHER}"]')
    released.run("--release", "one", "--scaffold", "batches")
    assert [row["scaffold"] for row in board(released)["entries"] if row["draft"]] == ["batches"]


def test_publishing_a_release_warns_of_an_entry_that_is_a_draft_today(released_with_a_suite, tmp_path, no_images):
    released = released_with_a_suite
    released.configure(f'[suite]\nmodels = ["{MODEL}", "{OTHER}"]\nscaffolds = ["batches"]')
    assert f"today's suite: {MODEL}@plain" in released.jb("publish", tmp_path / "site", "--release", "one").err


def test_a_run_leaves_the_releases_own_entries_as_they_are_and_pays_nothing_for_them(space, server):
    space.configure(f'[suite]\nmodels = ["{MODEL}", "{OTHER}"]\nscaffolds = ["plain", "batches"]')
    space.run("--task", "t1", "--task", "t2", "--scaffold", "plain")
    assert (
        f"lack cells: {MODEL}@batches, {MODEL}@plain, {OTHER}@batches and" in space.jb("release", "create", "one").err
    )
    (before,), paid = board(space)["entries"], len(server.seen)
    result = space.json("run", "--release", "one", "--repeats", 2)
    assert (result["cells"]["done"], len(server.seen) - paid) == (2 + 18, 18)
    (after,) = (row for row in board(space)["entries"] if (row["model"], row["scaffold"]) == (MODEL, "plain"))
    assert after["by_task"] == before["by_task"]


def test_a_lost_holdout_marker_does_not_open_what_a_run_on_a_release_seals(space, server, tmp_path):
    ada = Person(tmp_path / "ada")
    space.jb("task", "edit", "t1", "--move-to", "holdout")
    space.jb("key", "add", "ada", ada.public)
    space.jb("release", "create", "one")
    space.path("tasks/{}.holdout").unlink()
    space.run("--release", "one", "--split", "all")
    assert ada.opens(space) & {"runs/t1", "runs/t2"} == {"runs/t2"}


def test_access_to_a_release_follows_a_task_into_the_holdout(released, tmp_path):
    ada, runner = Person(tmp_path / "ada"), Person(tmp_path / "runner")
    released.jb("key", "add", "ada", ada.public, "--access", "gold")
    released.jb("key", "add", "runner", runner.public)
    with runner.at_the_keyboard():
        released.run("--release", "one", model="control/length")
        assert "no gold access" in released.jb("leaderboard", "--release", "one", status=1).err
    before = board(released)
    with ada.at_the_keyboard():
        assert board(released) == before
        assert "no holdout access" in released.jb("release", "create", "two", status=1).err

    released.jb("task", "edit", "t1", "--move-to", "holdout")
    assert not {"runs/t1", "gold/t1", "tasks/t1"} & ada.opens(released)
    with ada.at_the_keyboard():
        assert "no holdout access" in released.jb("leaderboard", "--release", "one", status=1).err
    assert "--split all" in released.jb("run", "--model", NEW, "--release", "one", status=2).err
    assert board(released) == before
    assert released.json("status")["holdout_looks"][-1]["purpose"] == "leaderboard"


def test_text_that_only_a_release_still_holds_is_searched_for(released, tmp_path, no_images):
    text = "Plant an orchard by the gate, and keep bees in it."
    released.load_items("i.csv", [("t1", "i9", text)])
    released.jb("release", "create", "two")
    released.jb("task", "drop", "t1", "i9")
    released.configure(f'note = "{text}"')
    assert 'item "i9" of task "t1"' in released.jb("check", status=1).out
    assert 'item "i9" of task "t1"' in released.publish(tmp_path / "site", status=2).err


@pytest.mark.parametrize("pattern", ["runs/releases/*/cells/{}/*", "runs/releases/*/tasks/{}.age", "gold/{}/*"])
def test_a_release_that_lacks_a_file_gives_no_numbers(released, pattern):
    next(released.root.glob(pattern.format(released.path("{}").name))).unlink()
    assert released.path("{}").name in released.jb("leaderboard", "--release", "one", status=1).err
    assert 'Release "one" lacks' in released.jb("check", status=1).out


def test_two_clones_that_use_one_name_keep_both_releases(space, git):
    repository = Repository(git, space)
    theirs = repository.clone("theirs")
    space.jb("release", "create", "one")
    theirs.jb("task", "retire", "t1")
    theirs.jb("release", "create", "one")
    repository.pull(space, theirs)
    first, second = (release["name"] for release in space.json("release", "list")["releases"])
    assert space.json("release", "diff", first, second)["tasks_removed"] == ["t1"]
    assert f"For the other, write {second}" in space.jb("leaderboard", "--release", "one").err


def test_a_name_that_would_give_away_a_rater_gets_a_warning(space):
    assert "holds a rater's name" in space.jb("release", "create", "without-annika").err


def test_an_entry_of_the_suite_that_is_stale_in_a_release_is_no_draft(space, server, tmp_path, no_images):
    suite = f'[suite]\nmodels = ["{MODEL}", "{OTHER}"]\n'
    space.configure(suite)
    space.jb("run")
    space.configure(f'{suite}[models."{OTHER}"]\nretired = true')
    space.reword_scaffold()
    space.jb("run")
    space.jb("release", "create", "one")
    told = space.jb("publish", tmp_path / "site", "--release", "one").err
    assert ("Drafts" in told, "the edit that made them stale" in told) == (False, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["release", "create", "ONE"], 'already a release "one"'),
        (["release", "create", " "], "one line"),
        (["leaderboard", "--release", "ome"], 'Did you mean "one"'),
        (["run", "--model", NEW, "--scaffold", "later", "--release", "one"], "The release offers"),
    ],
)
def test_bad_input_changes_nothing(released, words, message):
    shutil.copy(released.root / "scaffolds" / "plain.toml", released.root / "scaffolds" / "later.toml")
    before = released.snapshot()
    assert message in released.jb(*words, status=2).err
    assert released.snapshot() == before


def new_tasks(space):
    space.fill(tasks=5).jb("task", "retire", "t1")


def an_edited_task(space):
    space.jb("task", "drop", "t1", "i1")


def new_gold(space):
    space.jb("gold", "settle", "t1", "i1", "--gold", 1)


def new_settings(space):
    space.configure(f'[models."{MODEL}"]\nid = "{NEW}"\n[models."{OTHER}"]\nid = "{NEW}2"')


def new_metric(space):
    space.configure("[compression]\nknee = 1")


@pytest.mark.parametrize(
    ("change", "part", "field"),
    [
        (new_tasks, "tasks", "tasks_added"),
        (an_edited_task, "tasks", "tasks_edited"),
        (new_gold, "gold", "gold_changed"),
        (Space.reword_scaffold, "prompts", "scaffolds_edited"),
        (new_settings, "prompts", "models_changed"),
        (new_metric, "metric", "metric_changed"),
    ],
)
def test_a_change_with_one_cause_is_put_down_to_that_cause_alone(released, change, part, field):
    change(released)
    released.run("--model", OTHER)
    diff = released.json("release", "diff", "one")
    assert diff[field]
    before, after = (
        {row["model"]: row["score"] for row in side["entries"]}
        for side in (board(released), released.json("leaderboard"))
    )
    assert len(diff["entries"]) == 2
    for row in diff["entries"]:
        moved = after[row["model"]] - before[row["model"]]
        assert abs(moved) > 1e-4
        parts = {name: row[name] for name in ("tasks", "gold", "prompts", "metric")}
        assert parts == pytest.approx(dict.fromkeys(parts, 0) | {part: moved})


def test_the_printed_parts_add_up_to_the_printed_change(released):
    for change in (new_gold, Space.reword_scaffold, new_metric):
        change(released)
    released.fill(tasks=4, first=4).run("--model", OTHER)
    lines = [
        line.split() for line in released.jb("release", "diff", "one").out.splitlines() if line.startswith("openai")
    ]
    assert len(lines) == 2
    for _, *numbers in lines:
        before, after, change, *parts = (round(1000 * float(number)) for number in numbers)
        assert after - before == change == sum(parts)


def test_the_site_says_what_changed_and_names_no_task_or_item(released, tmp_path, no_images):
    def changes(*options):
        released.jb("publish", tmp_path / "site", "--model", MODEL, "--model", OTHER, *options)
        return json.loads((tmp_path / "site" / "leaderboard.json").read_text())["changes"]

    assert changes() is None
    new_gold(released)
    typo = write_csv(released.inbox / "e.csv", "task,item,text", [("t2", "i1", "Idea number 1 is worth 8 here!")])
    released.jb("import", typo, "--keep-replies")
    released.jb("task", "retire", "t3")
    found = changes()
    headings = [sentence.partition(":")[0] for sentence in found["changes"]]
    assert headings == ["Tasks retired or removed", "Cosmetic edits, which old replies still count for", "Gold changed"]
    assert all("Task " in sentence and not re.search(r"\b[ti]\d\b", sentence) for sentence in found["changes"])
    released.jb("release", "create", "two")
    assert changes() == changes("--release", "two") == found
    released.run("--release", "one", model=NEW)
    released.run("--release", "two", model=NEW)
    assert changes("--release", "two") == found
    assert changes("--release", "two", "--model", NEW)["changes"][-1] == f"Entries added: {NEW}@plain."


def public_summary(space, folder, *options):
    space.jb("publish", folder, *options)
    return json.loads((folder / "leaderboard.json").read_text())


def test_the_site_starts_from_the_published_scores_when_a_model_has_left_the_suite(space, server, tmp_path, no_images):
    server.script = erring
    space.run("--model", NEW)
    space.run("--task", "t1", "--task", "t2", model=OTHER)
    space.configure(f'[suite]\nmodels = ["{MODEL}", "{OTHER}", "{NEW}"]')
    space.jb("release", "create", "one")
    first = {row["model"]: row["score"] for row in public_summary(space, tmp_path / "site")["views"][0]["entries"]}
    space.configure(f'[suite]\nmodels = ["{MODEL}", "{OTHER}"]')
    changes = public_summary(space, tmp_path / "site")["changes"]
    assert changes["changes"] == ["Entries no longer shown: 1."]
    del first[NEW]
    assert {row["model"]: row["before"] for row in changes["scores"]} == pytest.approx(first)
    assert all(row["change"] for row in changes["scores"])


def test_publishing_takes_no_look_at_a_task_that_was_moved_to_the_holdout(released_with_a_suite, tmp_path, no_images):
    released = released_with_a_suite
    released.jb("task", "edit", "t1", "--move-to", "holdout")
    looks = released.json("status")["holdout_looks"]
    changes = public_summary(released, tmp_path / "site")["changes"]
    assert (changes["scores"], released.json("status")["holdout_looks"]) == ([], looks)
    assert "now held out" in changes["changes"][-1]
    released.jb("publish", tmp_path / "site", "--release", "one")
    assert len(released.json("status")["holdout_looks"]) == len(looks) + 1


def test_a_first_suite_that_drops_entries_is_a_change_on_the_site_and_in_the_diff(released, tmp_path, no_images):
    released.configure(f'[suite]\nmodels = ["{MODEL}"]')
    assert public_summary(released, tmp_path / "site")["changes"]["changes"] == ["Entries no longer shown: 1."]
    assert f"now drafts, outside the suite: {OTHER}@plain." in released.jb("release", "diff", "one").out


def test_the_part_of_gold_is_unknown_where_a_task_was_both_edited_and_regraded(released):
    released.load_items("items.csv", [("t1", "i7", "Idea number 7 is worth 4 here.")])
    released.load("grades.csv", "task,item,rater,grade", [("t1", "i7", rater, 4) for rater in ("annika", "bashir")])
    released.run("--model", OTHER)
    assert {row["gold"] for row in released.json("release", "diff", "one")["entries"]} == {0}
    released.load("grades.csv", "task,item,rater,grade", [("t1", f"i{k}", "cy", 3 + k) for k in range(1, 4)])
    for row in released.json("release", "diff", "one")["entries"]:
        assert (row["gold"], row["tasks"]) == (None, pytest.approx(row["change"]))
    assert "cannot be separated" in released.jb("release", "diff", "one").out


@pytest.mark.parametrize("options", [("--task=t1", "--task=t2"), ("--metric=kendall",)])
def test_other_scores_are_not_published_under_a_releases_name(released_with_a_suite, tmp_path, no_images, options):
    assert public_summary(released_with_a_suite, tmp_path / "all", "--release=one")["release"] == "one"
    assert public_summary(released_with_a_suite, tmp_path / "site", "--release=one", *options)["release"] is None
    assert "Release one" not in (tmp_path / "site" / "index.html").read_text(encoding="utf-8")


def test_publishing_a_release_gives_the_commands_that_add_what_is_left_out(space, server, tmp_path, no_images):
    space.configure(f'preferred = "{MODEL}@engineered"\n[suite]\nmodels = ["{MODEL}"]')
    space.run("--scaffold=plain", "--scaffold=engineered")
    space.jb("release", "create", "one")
    space.configure(f'[suite]\nmodels = ["{MODEL}", "{NEW}"]')
    said = space.jb("publish", tmp_path / "site", "--release=one").err
    adding, publishing = (shlex.split(command)[1:] for command in re.findall(r": (jb .*)", said))
    space.jb(*adding)
    assert NEW in json.dumps(public_summary(space, tmp_path / "site", "--release=one"))
    space.jb(*publishing)
    assert "engineered" in (tmp_path / "site" / "leaderboard.csv").read_text()
