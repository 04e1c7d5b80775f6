import json
import os
import shutil

import pytest

from tests.support.server import Fail, Server, fair_scores
from tests.support.space import MODEL, OTHER, Space
from tests.support.viewing import viewing
from tests.support.wire import Say

WORST = "<img src=x>A quokkaitem that the judges overrate"


def judging(seen):
    """Both models overrate one item, unless they are told to take care. The second fails once in each way."""
    scores, odd = fair_scores(seen), [key for key, text in seen.answers.items() if "overrate" in text]
    if seen.model == "other":
        scores = {key: max(score - len(seen.answers[key]) % 2, 0) for key, score in scores.items()}
    scores |= dict.fromkeys(odd, 0 if "Take care" in seen.turns[0] else 10)
    remark = f"Answer {odd[0]} is a marvel, for 12 years." if odd else "All are dull."
    return Say(f"<b>quokkareply</b>\n1. {remark}\n{json.dumps({'scores': scores})}")


@pytest.fixture(scope="session")
def _judged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("judged")
    with pytest.MonkeyPatch.context() as patch, Server() as server:
        for name, value in {"JB_IDENTITY": str(folder / "identity.txt"), **server.environment}.items():
            patch.setenv(name, value)
        space = Space.create(folder / "workspace").fill(tasks=4)
        space.load(
            "t.csv", "task,prompt,split", [("t1", "Why quokkaprompt?", "dev"), ("t4", "Why quokkaheld?", "holdout")]
        )
        space.load("i.csv", "task,item,text,generator", [("t1", "i5", WORST, "quokkawriter")], "--changed-text=same")
        remarks = [("t1", "i5", "annika", 1, "yes", "<i>quokkacomment</i>"), ("t2", "i1", "annika", 8, "yes", "")]
        space.load("g.csv", "task,item,rater,grade,flaw,comment", remarks)
        space.jb("gold", "settle", "t2", "i1", "--severe")
        troubles = iter([Fail(500, "Bad: quokkaprompt"), Say("<u>quokkagarble</u>")])
        server.script = lambda seen: (seen.model == "other" and next(troubles, None)) or judging(seen)
        space.run("--model", "control/length", "--scaffold", "plain", "--scaffold", "engineered-x2", "--split", "all")
        space.run("--concurrency", 1, model=OTHER)
        space.reword_scaffold()
        space.run("--model", OTHER, "--split", "all", model=MODEL)
    return folder


@pytest.fixture
def judged(_own_user, _judged, tmp_path):
    """Three dev tasks and one held out, under two versions of `plain`, with no cache."""
    os.environ["JB_IDENTITY"] = str(_judged / "identity.txt")
    ignored = shutil.ignore_patterns("cache")
    return Space(shutil.copytree(_judged / "workspace", tmp_path / "workspace", ignore=ignored))


@pytest.fixture
def viewer(judged):
    with viewing(judged) as running:
        yield running
