"""Blends and facets. Items are worth 1 to 6 by one measure, and by another unrelated to it."""

import json

import numpy as np
import pytest

from judgementbench.core.records import Entry
from judgementbench.scoring.results import GradedTaskLoader
from judgementbench.store.tasks import Selection, load_tasks
from tests.support.space import MODEL
from tests.support.wire import Say

ONE, OTHER = [1, 2, 3, 4, 5, 6], [5, 1, 4, 4, 2, 5]
BLENDS = """
[blends.even]
members = ["a/one@plain", "a/other@plain"]
[blends.fit]
members = ["a/one@plain", "a/other@plain"]
weights = "fitted"
"""


def fill(space, **golds):
    """A task whose name starts with "held" is in the holdout."""
    rows = [(task, f"Why {task}?", "holdout" if task.startswith("held") else "dev") for task in golds]
    space.load("tasks.csv", "task,prompt,split", rows)
    space.load_items("items.csv", [(task, n, f"Idea {n}") for task in golds for n in range(6)])
    space.load("gold.csv", "task,item,gold", [(task, *each) for task in golds for each in enumerate(golds[task])])
    scores = {"a/one": ONE, "a/other": [100 * each for each in OTHER]}
    rows = [(task, n, model, "plain", 1, scores[model][n]) for task in golds for model in scores for n in range(6)]
    space.load("judges.csv", "task,item,model,scaffold,repeat,score", rows)
    space.configure(BLENDS)


def scores_by_task(space, entry):
    graded_tasks = GradedTaskLoader(space.vault).graded_tasks(load_tasks(space.vault, Selection(split="all")), "test")
    cells = (cell for each in graded_tasks for cell in each.cells_of(Entry.parse(entry)))
    return {cell.task: [cell.scores[str(n)] for n in range(6)] for cell in cells}


def standard(values):
    return (np.array(values) - np.mean(values)) / np.std(values)


def test_a_plain_blend_averages_its_members_whatever_their_scales(empty):
    fill(empty, t1=ONE)
    assert scores_by_task(empty, "blend/even@plain")["t1"] == pytest.approx((standard(ONE) + standard(OTHER)) / 2)


def test_a_blend_is_fitted_on_the_other_dev_tasks_and_never_on_the_holdout(empty):
    fill(empty, t1=ONE, t2=OTHER, held1=OTHER, held2=OTHER)
    found = scores_by_task(empty, "blend/fit@plain")
    assert found["t1"] == pytest.approx(standard(OTHER), abs=1e-4)
    assert found["t2"] == pytest.approx(standard(ONE), abs=1e-4)
    assert found["held1"] == pytest.approx((standard(ONE) + standard(OTHER)) / 2, abs=1e-4)


def test_with_no_other_dev_task_a_fitted_blend_has_no_score(empty):
    fill(empty, t1=ONE, held1=ONE)
    assert list(scores_by_task(empty, "blend/fit@plain")) == ["held1"]


def test_a_blend_has_no_score_where_a_member_has_none(empty):
    fill(empty, t1=ONE)
    empty.configure('[blends.even]\nmembers = ["a/one@plain", "a/absent@plain"]')
    assert scores_by_task(empty, "blend/even@plain") == {}


def test_facet_weights_are_fitted_on_the_other_dev_tasks_and_never_on_the_holdout(empty, server):
    def script(seen):
        facets = {
            place: {"soundness": ONE[int(text[-1])], "originality": OTHER[int(text[-1])], "importance": 5}
            for place, text in seen.answers.items()
        }
        return Say(json.dumps({"scores": facets}))

    server.script = script
    fill(empty, t1=ONE, t2=OTHER, held1=OTHER, held2=OTHER)
    empty.run("--scaffold", "facets", "--scaffold", "facets-fitted", "--split", "all")
    found = scores_by_task(empty, f"{MODEL}@facets-fitted")
    assert len(server.seen) == 4
    assert found["t1"] == pytest.approx(OTHER, abs=1e-4)
    assert found["t2"] == pytest.approx(ONE, abs=1e-4)
    assert standard(found["held1"]) == pytest.approx(standard(standard(ONE) + standard(OTHER)), abs=1e-4)
