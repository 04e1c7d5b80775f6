"""Whatever the command line can do, Python can."""

import json
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import judgementbench as jb
from tests.support import scenario
from tests.support.scenario import A, B
from tests.support.server import fair_scores
from tests.support.space import MODEL, OTHER, write_csv
from tests.support.wire import Say

# In order, each with the call that does the same.
STEPS = {
    "import tables": lambda bench: bench.import_("tables"),
    f"run --model {MODEL} --dry-run": lambda bench: bench.prepare_run(MODEL).estimate(),
    f"run --model {MODEL} --model {OTHER}": lambda bench: bench.prepare_run([MODEL, OTHER]).run(),
    "import changes": lambda bench: bench.import_(["changes"]),
    "status --task t1": lambda bench: bench.status(tasks="t1"),
    "leaderboard --scaffold plain --metric kendall": lambda bench: bench.leaderboard("plain", metric="kendall"),
    f"compare {A} {B}": lambda bench: bench.compare(A, B),
    f"select --model {OTHER}": lambda bench: bench.select(OTHER),
    "findings": lambda bench: bench.findings(),
    f"diagnose {A}": lambda bench: bench.diagnose(A),
    f"audit {A} --probe guess": lambda bench: bench.prepare_audit(A, probes="guess").run(),
    "rank answers.csv --prompt Why?": lambda bench: bench.prepare_rank("answers.csv", "Why?").run(),
    "scaffolds": lambda bench: bench.scaffolds(),
    "study register first.toml": lambda bench: bench.study_register("first.toml"),
    "study evaluate first": lambda bench: bench.study_evaluate("first"),
    "study list": lambda bench: bench.study_list(),
    f"study publish first record --model {MODEL} --model {OTHER}": lambda bench: bench.study_publish(
        "first", "record", models=[MODEL, OTHER]
    ),
    "gold status": lambda bench: bench.gold_status(),
    "gold agenda --top 2 --reveal": lambda bench: bench.gold_agenda(top=2, reveal=True),
    "gold settle t1 i2 --gold 9 --severe": lambda bench: bench.gold_settle("t1", "i2", gold=9, severe=True),
    "gold withdraw --rater bashir": lambda bench: bench.gold_withdraw("bashir"),
    "gold history": lambda bench: bench.gold_history(),
    "gold packet --rater cy --out sent": lambda bench: bench.gold_packet("cy", out="sent"),
    "export out": lambda bench: bench.export("out"),
    "task list": lambda bench: bench.task_list(),
    "task check": lambda bench: bench.task_check(),
    "task show t1": lambda bench: bench.task_show("t1"),
    "key list": lambda bench: bench.key_list(),
    "check": lambda bench: bench.check(),
    f"publish site --model {MODEL}": lambda bench: bench.publish("site", models=MODEL),
    "simulate trial --tasks 2 --judge a:noise=2": lambda bench: jb.simulate("trial", tasks=2, judges="a:noise=2"),
}
_VARIES = re.compile(r'"(time|first|last|seconds|seal|passphrase|path|file)": [^,}]*')


@pytest.fixture
def benchmark(space):
    return jb.Benchmark(space.root)


def test_every_command_has_a_method_or_a_function_of_its_name():
    for name in {name.replace(" ", "_") for name in scenario.commands()} - {"completion", "view"}:
        assert {name, f"{name}_", f"prepare_{name}"} & {*dir(jb.Benchmark), *jb.__all__}, name


def test_each_result_holds_what_its_command_prints(tmp_path, server, monkeypatch):
    (typed := tmp_path / "typed").mkdir()
    monkeypatch.chdir(typed)
    scenario.prepare(typed, server)
    scripted = shutil.copytree(typed, tmp_path / "scripted")
    for command, call in STEPS.items():
        os.chdir(typed)
        printed = json.dumps(json.loads(scenario.run_step(command, "--json").out))
        os.chdir(scripted)
        returned = json.dumps(call(jb.Benchmark("workspace")).as_json())
        assert _VARIES.sub("", returned) == _VARIES.sub("", printed), command


def test_a_task_is_made_and_edited(benchmark, server, tmp_path):
    server.script = lambda seen: Say('{"answers": ["Keep bees.", "Open a market."]}')
    prepared = benchmark.prepare_task_new("park", "What to do with the park?", generators=MODEL, answers=2)
    assert (prepared.estimate().calls, len(benchmark.tasks())) == (1, 3)
    assert prepared.run().edited.items == 2
    (tmp_path / "more.txt").write_text("Plant an orchard.")
    assert benchmark.task_add("park", "more.txt", author="Ada").items_added == 1
    assert benchmark.task_drop("park", benchmark.task_show("park").items[0].id).items == 2
    assert benchmark.task_edit("park", move_to="holdout").split == "holdout"


class Refusing(jb.Hooks):
    def confirm_calls(self, estimate):
        raise PermissionError(estimate.calls)

    def confirm_stale(self, cells):
        raise PermissionError(len(cells))


def test_hooks_can_refuse_calls_and_edits_before_anything_changes(space, server):
    space.run("--task", "t1")
    benchmark, before = jb.Benchmark(space.root, hooks=Refusing()), space.snapshot()
    with pytest.raises(PermissionError, match="2"):
        benchmark.run(MODEL)
    with pytest.raises(PermissionError, match="1"):
        benchmark.task_drop("t1", "i1")
    with pytest.raises(PermissionError, match="1"):
        benchmark.prepare_task_new("park", "Why?", generators=MODEL).run()
    assert (space.snapshot(), len(server.seen)) == (before, 1)


def test_a_hook_that_returns_false_refuses_too(space, server):
    class Cautious(jb.Hooks):
        def confirm_calls(self, estimate):
            return estimate.calls < 2

        def confirm_stale(self, cells):
            return False

    benchmark = jb.Benchmark(space.root, hooks=Cautious())
    benchmark.run(MODEL, tasks="t1")
    for step in (lambda: benchmark.run(MODEL), lambda: benchmark.task_drop("t1", "i1")):
        with pytest.raises(jb.InputError, match="refused"):
            step()
    assert (len(server.seen), set(benchmark.tasks()["items"])) == (1, {6})


def test_every_key_is_checked_before_the_first_call_of_several_jobs(space, server, tmp_path):
    space.configure(f'[blends.duo]\nmembers = ["{A}", "openai-api/keyless/judge@plain"]')
    (tmp_path / "ideas.txt").write_text("It is worth 1.\nIt is worth 2.\n")
    with pytest.raises(jb.InputError, match="keyless"):
        jb.Benchmark(space.root).prepare_rank("ideas.txt", "Why?", model="blend/duo").run()
    assert not server.seen


def test_revealed_items_set_text_grades_and_replies_beside_the_scores(space, benchmark, server):
    def script(seen):
        return Say(f"I saw {json.dumps(list(seen.answers.values()))}\n{json.dumps({'scores': fair_scores(seen)})}")

    server.script = script
    space.load("said.csv", "task,item,rater,grade,comment", [("t1", "i1", "annika", 7, "Too costly.")])
    benchmark.run([MODEL, "control/length"], "plain-x2")
    items = benchmark.reveal_items([MODEL, "control/length"], tasks="t1").set_index(["entry", "item"])
    row = items.loc[f"{MODEL}@plain-x2", "i1"]
    assert (len(items), row.text, row.generator) == (12, "Idea number 1 is worth 7 here.", "ghostwriter")
    assert (row.score, row.gold, row.grades, row.comments) == (
        7,
        7,
        {"annika": 7, "bashir": 7},
        {"annika": "Too costly."},
    )
    assert [reply.pass_ for reply in row.replies] == [1, 2]
    for reply in row.replies:
        assert json.loads(reply.text.splitlines()[0].removeprefix("I saw"))[reply.position - 1] == row.text
    assert items.loc["control/length@plain-x2", "i1"].replies == []


def test_revealing_holdout_items_is_a_logged_look(benchmark, server):
    benchmark.task_edit("t3", move_to="holdout")
    benchmark.run(MODEL, split="all")
    assert set(benchmark.reveal_items(MODEL).task) == {"t1", "t2"}
    assert set(benchmark.reveal_items(MODEL, split="holdout").task) == {"t3"}
    assert [look.purpose for look in benchmark.status().holdout_looks] == ["reveal_items"]


def test_showing_a_result_in_a_notebook_shows_no_text(benchmark, server, tmp_path):
    benchmark.run(MODEL)
    (tmp_path / "ideas.txt").write_text("It is worth 1.\nIt is worth 2.\n")
    results = [
        benchmark.task_show("t1"),
        benchmark.gold_agenda(reveal=True),
        benchmark.prepare_rank("ideas.txt", "Why?", model=MODEL, reveal=True).run(),
        benchmark.leaderboard(),
        benchmark.status(),
    ]
    assert not re.search("worth|go better", repr(results) + "".join(result._repr_html_() for result in results))
    packets = benchmark.gold_packet("cy")
    assert packets.packets[0].passphrase not in repr(packets)


@pytest.mark.parametrize(
    "call",
    [
        lambda bench: bench.import_("nowhere"),
        lambda bench: bench.import_([]),
        lambda bench: bench.import_(3),
        lambda bench: bench.import_(".", columns=["text"]),
        lambda bench: bench.import_(".", scale=5),
        lambda bench: bench.export("out", format="csv"),
        lambda bench: bench.gold_packet([]),
        lambda bench: bench.gold_packet("cy", scale=(0, 2.5)),
        lambda bench: bench.gold_agenda(top=0),
        lambda bench: bench.gold_settle("t1", "i1", gold=float("nan")),
        lambda bench: bench.key_add("cy", scenario.PUBLIC_KEY, access="all"),
        lambda bench: bench.prepare_task_new("new", "Why?", split="all"),
        lambda bench: bench.prepare_task_new("new", None),
        lambda bench: bench.prepare_task_add("t1", MODEL, answers=0),
        lambda bench: bench.task_edit("t1", move_to="test"),
        lambda bench: bench.prepare_audit(probes="length"),
        lambda bench: bench.leaderboard(metric="r"),
        lambda bench: bench.reveal_items([]),
        lambda bench: bench.gold_agenda(reveal="perhaps"),
        lambda bench: bench.gold_settle("t1", ["i1"], gold=3),
        lambda bench: bench.key_remove(None),
        lambda bench: bench.gold_settle("t1", "i1", gold=True),
        lambda bench: bench.import_(pd.DataFrame({"task": ["t1"], "item": ["new"], "text": [["one", "uno"]]})),
        lambda bench: bench.import_(pd.DataFrame({"task": ["t1"], "item": ["new"], "text": [b"\xff"]})),
        lambda bench: bench.import_(
            pd.DataFrame([["t1", "new", "\ud83d"]], columns=["task", "item", "text"], dtype=object)
        ),
        lambda bench: jb.Benchmark(bench.folder, hooks=type("Misspelt", (jb.Hooks,), {"confirm_call": print})()),
        lambda bench: jb.Benchmark(bench.folder, hooks=jb.Hooks),
        lambda bench: bench.import_(bench.tasks()),
        lambda bench: bench.status(tasks=bench.tasks()),
        lambda bench: jb.simulate("trial", judges={"a": {"noise": 1}}),
        lambda bench: bench.report(reveal=True, entry=["a"]),
        lambda bench: jb.simulate("trial", items=2),
    ],
)
def test_a_bad_argument_is_an_input_error_and_changes_nothing(space, benchmark, call):
    before = space.snapshot()
    with pytest.raises(jb.InputError):
        call(benchmark)
    assert space.snapshot() == before


@pytest.mark.parametrize(
    "change",
    [
        lambda space: space.configure('allowed_providers = ["ollama"]'),
        lambda space: space.jb("task", "edit", "t1", "--move-to", "holdout"),
        lambda space: (space.root / "scaffolds" / "plain.toml").write_text(""),
    ],
    ids=["setting", "task", "scaffold"],
)
def test_a_prepared_run_is_refused_once_what_it_was_made_from_changes(space, benchmark, server, change):
    prepared = benchmark.prepare_run(MODEL)
    change(space)
    with pytest.raises(jb.InputError, match="Prepare it again"):
        prepared.run()
    assert not server.seen


def test_a_run_can_be_made_while_another_waits_for_consent(space, benchmark, server):
    class RunningMeanwhile(jb.Hooks):
        def confirm_calls(self, estimate):
            benchmark.run(MODEL, tasks="t1")

    assert set(jb.Benchmark(space.root, hooks=RunningMeanwhile()).run(MODEL).state) == {"done"}
    assert len(server.seen) == 3


def test_an_audit_that_needs_no_call_writes_nothing(space, benchmark, server):
    benchmark.run(MODEL)
    (space.root / "scaffolds" / "critique.toml").unlink()
    before = space.snapshot()
    assert benchmark.prepare_audit().run().effects
    assert space.snapshot() == before


def test_a_renamed_column_that_no_file_has_is_refused(space, benchmark, tmp_path):
    file = write_csv(tmp_path / "new.csv", "task,prompt,item,Answer", [("t9", "Why?", "i1", "Because.")])
    before = space.snapshot()
    with pytest.raises(jb.InputError, match=r'--column text="answr" matches no column.*Did you mean "answer"'):
        benchmark.import_(file, columns={"text": "Answr"})
    assert space.snapshot() == before


def test_an_entry_that_one_method_gives_is_taken_by_another(benchmark, server, tmp_path):
    benchmark.run([MODEL, "control/length"])
    best = benchmark.select().entry
    (tmp_path / "ideas.txt").write_text("It is worth 1.\nIt is worth 2.\n")
    with pytest.raises(jb.InputError, match=r"\.model and \.scaffold"):
        benchmark.run(best)
    assert benchmark.compare(best, "control/length").a == A
    assert benchmark.prepare_rank("ideas.txt", "Why?", model=best).run().entry == best


@pytest.mark.parametrize("text", ["How could we improve our parks?", "A long answer about parks. " * 40])
def test_text_that_is_given_in_place_of_a_path_is_not_repeated(benchmark, text):
    with pytest.raises(jb.InputError) as raised:
        benchmark.prepare_rank(text, "ideas.txt")
    assert "parks" not in str(raised.value)


def test_a_data_frame_imports_as_its_saved_copy_does(space, benchmark):
    items = pd.DataFrame({"task": "t1", "item": [71, 72], "Answer": ["=1+1", "NA\nis a second line"]})
    grades = pd.DataFrame({"task": "t1", "item": [71.0, 72.0], "rater": "cy", "grade": [2.5, None]}).set_index("item")
    benchmark.import_([items, grades], columns={"text": "Answer"})
    texts = benchmark.task_show("t1").texts
    assert (texts["71"], texts["72"]) == ("=1+1", "NA\nis a second line")
    assert {rater.rater: rater.graded["t1"] for rater in benchmark.gold_status().raters}["cy"] == 1
    with pytest.raises(jb.InputError, match='the data frame, row 2: item "99" is not in task "t1"'):
        benchmark.import_(pd.DataFrame({"task": ["t1"], "item": [99], "rater": ["cy"], "grade": [1]}))


def test_a_data_frame_is_ranked(benchmark):
    ideas = pd.DataFrame({"item": ["short", "long", "middling"], "text": ["a", "a b c", "a b"]})
    ranking = benchmark.prepare_rank(ideas, "Why?", model="control/length").run()
    assert [row.item for row in ranking.items] == ["long", "middling", "short"]


def test_a_result_shows_as_a_table_in_which_names_stay_text(benchmark):
    benchmark.import_(pd.DataFrame({"task": ["t1"], "item": ["i1"], "rater": ["<b>cy"], "grade": [1]}))
    status = benchmark.gold_status()
    assert ("<table" in status._repr_html_(), "<td>&lt;b&gt;cy</td>" in status._repr_html_()) == (True, True)
    assert repr(status).split()[:2] == ["raters:", "rater"]


def test_a_run_loads_no_library_that_only_scoring_or_a_real_model_needs(space):
    command = [sys.executable, "-X", "importtime", "-m", "judgementbench", "-C", space.root, "run"]
    ran = subprocess.run([*command, "--model", "control/length"], capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"\| +(\w+)$", ran.stderr, re.MULTILINE))
    assert loaded & {"pydantic", "inspect_ai", "numpy", "pandas", "plotly", "scipy"} == {"pydantic"}


def test_an_argument_may_come_in_any_form_that_python_has_for_it(benchmark, tmp_path):
    assert [row.task for row in benchmark.task_list(tasks={"t2": "a label"}).tasks] == ["t2"]
    frame = pd.DataFrame({"task": ["t1"], "item": ["new"], 2024: ["A heading may be a number."]})
    assert benchmark.import_(frame, columns={"text": 2024}.items()).tables["items"].new == 1
    (key := tmp_path / "cy.pub").write_text(scenario.PUBLIC_KEY)
    assert list(benchmark.key_add("cy", key, access={"gold"}).access) == ["tasks", "gold"]
