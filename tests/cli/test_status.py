"""The text of `jb status`, which is short unless something is wrong."""

import re

from tests.support.server import Fail
from tests.support.space import MODEL


def rows_of(space, name):
    """The cells of each printed row that starts with `name`."""
    rows = (re.split(r" {2,}", line) for line in space.jb("status").out.splitlines())
    return [cells for first, *cells in rows if first == name]


def test_the_demos_status_fits_a_screen_and_names_every_model(demo):
    text = demo.jb("status").text
    assert sum(len(line) // 80 + 1 for line in text.splitlines()) <= 24
    assert all(text.count(entry["model"]) == 1 for entry in demo.json("status")["entries"])


def test_a_models_row_sums_its_entries(space, server):
    space.configure(f'[models."{MODEL}"]\nprices = {{ input = 10, output = 50 }}')
    space.run("--model", "control/length", "--scaffold", "plain", "--scaffold", "engineered")
    space.run("--scaffold", "pointwise", model="control/length")
    assert rows_of(space, MODEL) == [["6", "6", "6,000", "1,200", "$0.1200"]]
    assert rows_of(space, "control/length") == [["9", "pointwise"]]
    assert "Scaffolds: engineered, plain." in space.jb("status").out
    assert "Entry" not in space.jb("status").out


def test_a_retired_models_scaffolds_are_marked(space, server):
    space.run()
    space.configure(f'[models."{MODEL}"]\nretired = true')
    assert "Scaffolds: plain (retired)." in space.jb("status").out


def test_a_providers_row_names_the_first_tasks_and_counts_the_rest(empty, server):
    empty.fill(tasks=6).run()
    assert [row[-1] for row in rows_of(empty, "openai-api/loop at 127.0.0.1")] == ["t1, t2, t3 and 3 more"]


def test_failed_requests_and_unfinished_cells_are_counted_with_their_remedy(space, server):
    space.run("--task", "t1")
    server.script = lambda seen: Fail(400)
    space.run("--task", "t2", status=3)
    ((cause, count),) = space.json("status")["entries"][0]["faults"].items()
    assert rows_of(space, MODEL)[0][0] == "1 of 3"
    failures, *unfinished = rows_of(space, f"{MODEL}@plain")
    assert failures == [f"{cause} {count}"]
    assert [(row[0], *row[2:]) for row in unfinished] == [("missing", "1", "t2"), ("missing", "1", "t3")]
    assert "Running the same entries again" in space.jb("status").out


def test_a_look_at_the_holdout_is_listed(space):
    space.jb("task", "edit", "t3", "--move-to", "holdout")
    space.run("--split", "all", model="control/length")
    space.jb("leaderboard", "--split", "holdout")
    assert re.search(r"Holdout looked at.*owner +1 +leaderboard", space.jb("status").out, re.DOTALL)
