import json

import pytest

from judgementbench.core.hashing import digest
from judgementbench.store.lessons import lesson_paths
from judgementbench.store.task_names import holdout_marker
from tests.support import cluster
from tests.support.cluster import OFFLINE
from tests.support.lessons import drafting, examples_in, fill, judging, text_of
from tests.support.server import fair
from tests.support.space import MODEL, OTHER, Space
from tests.support.wire import Say

BOTH = ("--scaffold", "examples", "--scaffold", "learned")


@pytest.fixture
def space(empty, server):
    server.script = drafting
    return fill(empty)


def test_a_judge_is_shown_the_other_tasks_grades_and_a_rubric_drafted_without_its_own(space, server):
    assert "shows grades to every provider" in space.jb("learn", "--model", OTHER).err
    drafts = {digest(seen.turns[0]): examples_in(seen.turns[0]) for seen in server.seen}
    assert sorted(map(len, drafts.values())) == [18, 18, 18, 18, 24]
    assert "reveal dev tasks' grades to openai-api/loop" in space.jb("run", "--model", MODEL, *BOTH).err

    others = {text_of(task, item) for task in ("t2", "t3", "t4") for item in range(1, 7)}
    by_rubric, by_examples = sorted((seen.system for seen in judging(server, "t1")), key=len)
    assert set(examples_in(by_examples)) == others
    assert f'<answer_example grade="6" rank="1 of 6">{text_of("t2", 6)}<' in by_examples
    assert [set(shown) for name, shown in drafts.items() if name in by_rubric] == [others]
    revealed = space.json("learn", "--reveal")
    assert (len(drafts[revealed["rubric"][-len(digest()) :]]), len(revealed["folds"])) == (24, 4)


def test_comments_and_flaw_marks_are_sent_only_if_asked_for_and_without_names(space, server):
    space.load(
        "more.csv", "task,item,rater,grade,flaw,comment", [("t2", "i1", "bashir", 1, "yes", "As Annika says, no.")]
    )
    space.jb("learn")
    assert "critique" not in space.json("learn", "--reveal")["examples"]
    space.jb("learn", "--comments")
    space.run("--scaffold", "examples", "--task", "t1")
    assert (
        f'flawed="yes">{text_of("t2", 1)}</answer_example>\n<critique>As [a rater] says, no.' in server.seen[0].system
    )
    assert not any(name in str(server.seen[0].body).lower() for name in ("annika", "berg", "bashir"))
    assert "add --comments" in space.jb("learn", "--dry-run").err


def test_only_learning_again_makes_a_cell_stale_and_a_release_keeps_its_lesson(space, server):
    space.jb("learn", "--model", OTHER)
    space.run(*BOTH)
    space.jb("release", "create", "one")
    assert (space.json("learn", "--model", OTHER)["changed"], len(lesson_paths(space.vault))) == (False, 1)
    space.jb("gold", "settle", "t1", "i1", "--gold", "9")
    fill(space, first=5, tasks=5).jb("task", "retire", "t5")
    assert space.json("status")["unfinished"] == []

    assert "is not counted here: 3." in space.jb("learn", "--dry-run").err
    remade = space.jb("learn").err
    assert ("stale, until they are run again or it is undone: 3." in remade, "are kept" in remade) == (True, True)
    stale = {(cell["scaffold"], cell["task"]) for cell in space.json("status")["unfinished"]}
    assert stale == {("examples", task) for task in ("t2", "t3", "t4")}
    before = judging(server, "t2")
    space.run(*BOTH, "--release", "one", model=OTHER)
    assert {seen.system for seen in judging(server, "t2")} == {seen.system for seen in before}
    assert all(row["saw_grades"] for row in space.json("leaderboard", "--release", "one")["entries"])
    assert f"{MODEL}@learned: 3" in space.jb("learn", "--model", OTHER).err


def test_any_template_can_use_a_lesson_by_its_name_or_its_id(space, server):
    first = space.json("learn", "few", "--examples", "3")["lesson"]["id"]
    space.jb("learn", "few", "--examples", "4")
    for name, lesson in [("latest", "few"), ("first", first), ("none", "other")]:
        space.write_scaffold(name, "{{ examples }} {{ prompt }} {{ answers }}", lesson=lesson)
    ran = space.run("--task", "t1", "--scaffold", "latest", "--scaffold", "first", "--scaffold", "none", status=3)
    assert sorted(len(examples_in(seen.turns[0])) for seen in server.seen) == [3, 4]
    assert "`jb learn other`" in ran["unfinished"][0]["cause"]


def test_a_key_without_gold_access_opens_no_lesson_and_no_reply_to_one(space, server, ada):
    space.jb("key", "add", "ada", ada.public)
    server.script = lambda seen: Say(f"{seen.system or seen.turns[0]}\n{drafting(seen).text}")
    space.jb("learn", "--model", MODEL)
    space.run(*BOTH, "--scaffold", "plain")
    space.jb("release", "create", "one")
    space.jb("diagnose")

    with ada.at_the_keyboard():
        status = space.jb("status", "--json")
        assert [entry["scaffold"] for entry in json.loads(status.out)["entries"]] == ["plain"]
        assert "no gold access" in status.err
        for words in (["learn"], ["learn", "--reveal"], ["run", "--model", OTHER, *BOTH]):
            assert "no gold access" in space.jb(*words, status=None).err
        space.configure(f'[suite]\nmodels = ["{MODEL}"]\nscaffolds = ["plain-x2", "examples"]')
        assert '"examples" is left out' in space.jb("run").err
        space.jb("check")
    opened = "".join(ada.reads(space))
    assert "Having weighed them" in opened
    assert not any(marker in opened for marker in ("answer_example", "These raters reward", '"grade"', 'lesson",'))
    assert space.run(*BOTH)["models"] == []


def test_results_that_show_grades_wait_for_a_key_that_may_read_them(empty, services, ada):
    space, batched = fill(empty, tasks=2), ("--scaffold", "examples", "--batch")
    space.jb("key", "add", "ada", ada.public)
    space.jb("learn")
    results = [cluster.answered(call) for call in cluster.export(space, "--scaffold", "examples", "--with-grades")]
    space.run(*batched, model="openai/gpt-4o", status=3)
    with ada.at_the_keyboard():
        assert "no gold access" in cluster.import_(space, results, status=None).text
        assert "no gold access" in space.jb("run", "--model", "openai/gpt-4o", "--batch", status=None).text
    assert not any(attempt.reply for attempt in space.attempts())
    cluster.import_(space, results)
    space.run(*batched, "--wait", model="openai/gpt-4o")
    assert [row["tasks"] for row in space.json("leaderboard")["entries"] if row["saw_grades"]] == [2, 2]
    assert [seen["provider"] for seen in space.json("status")["grades_seen"]] == ["offline", "openai"]


def test_only_a_key_with_gold_access_holds_the_key_to_a_labs_replies(space, ada):
    space.jb("key", "add", "ada", ada.public)
    space.jb("learn")
    options = "--scaffold", "examples", "--with-grades", "--to", ada.public
    space.jb("calls", "export", space.inbox / "calls.age", "--model", OFFLINE, *options)
    assert "AGE-SECRET-KEY" not in "".join(ada.reads(space))


def test_status_says_who_has_seen_which_grades(space, server):
    space.jb("learn", "--examples", "3")
    assert space.json("status")["grades_seen"] == []
    space.run("--scaffold", "examples", "--task", "t1")
    status = space.json("status")
    ((task, items),) = status["grades_seen"][0]["items"].items()
    assert {text_of(task, int(item[1:])) for item in items} == set(examples_in(server.seen[0].system))
    assert {seen["task"] for seen in status["seen"]} == {"t1", task}
    (row,) = (line for line in space.jb("status").out.splitlines() if line.startswith("openai-api/loop "))
    assert row.endswith(f"t1 and {task}; the grades of 3 items in {task}")
    assert "examples (shown grades)" in space.jb("status").out


def test_no_file_gets_grades_without_consent(space):
    space.jb("learn")
    space.run("--scaffold", "examples")
    path = space.inbox / "out"
    for words in (
        ["calls", "export", path, "--model", OFFLINE, "--scaffold", "examples"],
        ["learn", "--export", path, "--model", OFFLINE],
        ["export", path, "--format", "eval"],
    ):
        assert "add --with-grades" in space.jb(*words, status=2).err
        assert not path.exists()
    space.jb("export", path, "--format", "eval", "--with-grades")


def test_a_rubric_can_be_drafted_elsewhere(space):
    assert "--export FILE" in space.jb("learn", "--model", OFFLINE, status=2).err
    space.jb("learn", "--model", OFFLINE, "--export", path := space.inbox / "calls.jsonl", "--with-grades")
    cluster.import_(space, [cluster.answered(call, drafting) for call in cluster.read_lines(path)])
    assert space.json("learn", "--model", OFFLINE)["lesson"]["rubrics"] == 5
    assert [entry["saw_grades"] for entry in space.json("status")["entries"]] == [True]


def test_no_lesson_is_made_until_every_rubric_is_and_none_is_paid_for_twice(space, server):
    server.script = lambda seen: Say('{"rubric": "TEXT"}') if len(examples_in(seen.turns[0])) == 24 else drafting(seen)
    assert "No lesson was made" in space.jb("learn", "--model", MODEL, status=3).out
    assert lesson_paths(space.vault) == []
    assert "cannot be held out" in space.jb("task", "edit", "t1", "--move-to", "holdout", status=2).err
    server.script, server.seen = drafting, []
    space.jb("learn", "--model", MODEL)
    assert len(server.seen) == 1


def test_a_lesson_that_no_model_has_seen_can_be_deleted_to_hold_a_task_out(space):
    space.jb("learn")
    (path,), move = lesson_paths(space.vault), ("task", "edit", "t1", "--move-to", "holdout")
    assert path.name in space.jb(*move, status=2).err
    path.unlink()
    space.jb(*move)
    space.jb("learn")
    space.run("--scaffold", "examples", "--task", "t2")
    lesson_paths(space.vault)[0].unlink()
    assert "has been shown its grades" in space.jb("task", "edit", "t3", "--move-to", "holdout", status=2).err


def test_a_task_that_has_taught_is_never_held_out(space, server):
    space.jb("learn", "--model", MODEL)
    assert "cannot be held out" in space.jb("task", "edit", "t1", "--move-to", "holdout", status=2).err
    holdout_marker(space.vault, "t1").touch()  # As a merge of two clones would leave it.
    assert "now in the holdout" in space.jb("run", "--model", MODEL, *BOTH, "--task", "t2", status=2).err
    assert "now in the holdout" in space.jb("check", status=1).text
    assert space.json("learn")["lesson"] | {"id": ""} == {
        "name": "main", "id": "", "examples": 18, "tasks": ["t2", "t3", "t4"], "comments": 0, "drafter": None,
        "rubrics": 0,
    }  # fmt: skip


@pytest.mark.usefixtures("no_images")
def test_an_entry_that_was_shown_grades_is_marked_wherever_it_appears(space):
    entry = f"{MODEL}@examples"
    space.configure(f'[blends.duo]\nmembers = ["{entry}", "{MODEL}@plain"]\nweights = "fitted"')
    space.jb("learn")
    space.run("--scaffold", "examples", "--scaffold", "plain")
    space.jb("release", "create", "one")
    (space.inbox / "ideas.txt").write_text("One is worth 1.\nTwo is worth 2.\n")
    space.jb("gold", "settle", "t1", "i1", "--gold", "9")

    rows = space.json("leaderboard")["entries"]
    assert {row["model"] + row["scaffold"] for row in rows if not row["saw_grades"]} == {MODEL + "plain"}
    for words in (
        ["status"],
        ["compare", "examples", "plain"],
        ["audit", entry],
        ["release", "diff", "one"],
        ["rank", space.inbox / "ideas.txt", "--prompt", "Why?", "--model", entry],
        ["study", "register", space.write_study(entry)],
    ):
        assert "shown grades" in " ".join(space.jb(*words).text.lower().split()), words
    for command in ("leaderboard", "select", "diagnose"):
        assert "not strictly" in " ".join(space.jb(command).text.split()), command
    space.publish(site := space.inbox / "site", "--model", "blend/duo")
    assert all(words in (site / "index.html").read_text() for words in ("shown grades", "not strictly"))
    assert "shown grades" in (site / "method.md").read_text()
    assert '"saw_grades": true' in (site / "leaderboard.json").read_text()


def test_the_mark_outlasts_an_edit_to_the_scaffold_and_an_export(space, tmp_path):
    space.jb("learn")
    space.write_scaffold("mine", system="{{ examples }}")
    space.run("--scaffold", "mine", "--scaffold", "plain")
    space.jb("study", "register", space.write_study(f"{MODEL}@mine"))
    space.jb("export", tmp_path / "tables")
    space.write_scaffold("mine")
    assert space.json("study", "evaluate", "helps")["shown_grades"] == [f"{MODEL}@mine"]

    other = Space.create(tmp_path / "other")
    other.jb("import", tmp_path / "tables")
    marks = {row["scaffold"]: row["saw_grades"] for row in other.json("leaderboard")["entries"]}
    assert marks == {"mine": True, "plain": False}


def test_a_comment_in_a_lesson_is_found_in_plain_text(space):
    comment = "This would flood the lower meadow every single spring, as before."
    space.load("more.csv", "task,item,rater,grade,comment", [("t2", "i1", "bashir", 1, comment)])
    space.jb("learn", "--comments")
    (space.root / "notes.md").write_text(comment)
    assert 'a comment on item "i1"' in space.jb("check", status=1).text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["My Lesson"], "small letters"),
        (["main-1-0123abcd"], "not an id"),
        (["--model", "sim/careful"], "cannot draft"),
        (["--export", "calls.jsonl"], "needs --model"),
        (["--reveal"], "There is no lesson"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(space, words, message):
    before = space.snapshot()
    assert message in space.jb("learn", *words, status=2).err
    assert space.snapshot() == before


def test_there_must_be_grades_to_learn_from(empty):
    assert "No dev task has grades" in empty.jb("learn", status=2).err


def test_the_findings_say_what_examples_add(space, server):
    server.script = lambda seen: (
        fair(seen) if seen.system else Say(json.dumps({"scores": dict.fromkeys(seen.answers, 5)}))
    )
    space.jb("learn")
    space.run("--scaffold", "plain", "--scaffold", "examples")
    (gains,) = [finding for finding in space.json("findings")["findings"] if finding["key"] == "gains"]
    assert "Showing graded examples" in gains["answer"]
    assert "(shown grades)" in json.dumps(gains)
    assert "1.000" in gains["answer"]


def test_withdrawing_a_rater_says_that_a_lesson_keeps_their_work(space):
    space.jb("learn")
    assert "`jb learn` makes it again: main" in space.jb("gold", "withdraw", "--rater", "bashir").err


def test_an_empty_file_does_not_remove_a_tasks_rubric(space):
    space.jb("task", "edit", "t1", "--rubric", "Be strict.")
    (empty := space.inbox / "rubric.txt").touch()
    space.jb("task", "edit", "t1", "--rubric-file", empty, status=2)
    assert space.json("task", "show", "t1")["rubric"] == "Be strict."


def test_a_holdout_item_that_comes_later_and_repeats_an_example_is_found(space):
    space.jb("learn")
    space.load("new.csv", "task,prompt,split,item,text", [("h", "Why?", "holdout", "i1", text_of("t1", 6))])
    assert "nearly repeats a holdout item" in space.jb("check", status=1).text
    space.jb("learn")
    space.jb("check")
