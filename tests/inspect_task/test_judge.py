import math
import os
import subprocess
import sys

import inspect_ai
import pytest
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.log import read_eval_log
from inspect_ai.model import GenerateConfig, get_model

from judgementbench.core.workspace import shipped
from tests.support.server import fair, fickle
from tests.support.space import MODEL
from tests.support.wire import CHAT, Say


@pytest.fixture(autouse=True)
def _inspects_own_folders(_own_user, tmp_path):
    os.environ |= {"XDG_DATA_HOME": str(tmp_path / "data"), "XDG_CACHE_HOME": str(tmp_path / "cache")}


def evaluate(model=MODEL, epochs=1, **arguments):
    # Inspect would otherwise reuse an earlier test's model, and retry its stopped server without end.
    judge = get_model(model, config=GenerateConfig(max_retries=0), memoize=False)
    (log,) = inspect_ai.eval("judgementbench/judge", model=judge, task_args=arguments, epochs=epochs, display="none")
    return log


def mean_of(log):
    return log.results.scores[0].metrics["mean"].value


@pytest.mark.slow
def test_inspect_eval_and_jb_run_agree_on_the_example(empty, server, tmp_path):
    server.script = fickle
    empty.jb("import", shipped("tasks/example"), shipped("gold/example"))
    empty.run("--scaffold", "critique-x2")
    (entry,), ours = empty.json("leaderboard")["entries"], sorted(seen.turns for seen in server.seen)
    server.seen.clear()

    command = ["eval", "judgementbench/judge", "--model", MODEL, "-T", "scaffold=critique-x2", "--display", "none"]
    no_key = os.environ | {"JB_IDENTITY": str(tmp_path / "no-key")}
    subprocess.run([sys.executable, "-m", "inspect_ai._cli.main", *command], env=no_key, check=True)
    log = read_eval_log(min((tmp_path / "logs").iterdir()))
    assert sorted(seen.turns for seen in server.seen) == ours
    assert any(len(turns) == 3 for turns in ours)
    assert {sample.id: sample.scores["agreement"].value for sample in log.samples} == pytest.approx(entry["by_task"])
    assert (mean_of(log), len(log.samples)) == (pytest.approx(entry["score"]), 8)


def test_a_workspace_needs_the_argument_and_then_keeps_its_rules(space, server):
    space.jb("task", "edit", "t3", "--move-to", "holdout")
    with pytest.raises(PrerequisiteError, match="plain_text_logs=true"):
        evaluate(workspace=str(space.root))
    private = {"workspace": str(space.root), "plain_text_logs": True, "scaffold": "tournament"}
    space.configure('allowed_providers = ["openai"]')
    assert ("allowed_providers" in evaluate(**private).error.message, server.seen) == (True, [])

    server.script = fickle
    log = evaluate(CHAT, epochs=2, **private)
    assert {(seen["provider"], seen["task"]) for seen in space.json("status")["seen"]} == {
        ("openai", "t1"),
        ("openai", "t2"),
    }
    assert all(seen.body["store"] is False for seen in server.seen)
    assert "annika" not in log.model_dump_json()
    space.run("--scaffold", "tournament", "--repeats", 2, model=CHAT)
    assert mean_of(log) == pytest.approx(space.json("leaderboard")["entries"][0]["score"])


def test_a_task_whose_replies_stay_unusable_has_no_score(space, server):
    server.script = lambda seen: Say("Hmm.") if "could t1" in seen.turns[0] else fair(seen)
    log = evaluate(workspace=str(space.root), plain_text_logs=True)
    failed = log.samples[0].scores["agreement"]
    assert (math.isnan(failed.value), failed.explanation, mean_of(log)) == (True, "unreadable", pytest.approx(1))


def test_a_fitted_scaffold_is_refused(server):
    with pytest.raises(PrerequisiteError, match="fits its weights"):
        evaluate(scaffold="facets-fitted")
