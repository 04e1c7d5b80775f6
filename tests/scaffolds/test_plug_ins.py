import sys

import pytest

from tests.support.space import MODEL
from tests.support.wire import Say

pytestmark = pytest.mark.filterwarnings("ignore:Field name")

MODULE = """
from judgementbench import Call, Kind, Observation, Reading


class Thumbs(Kind):
    up: str = "yes"

    def plan(self, task, draw, history):
        return [] if history else [Call(draw, f"Good? {item.text}", (item.id,)) for item in task.items]

    def read(self, task, call, reply):
        return Reading((Observation(call.shown[0], 1, float(reply.text == self.up)),))

    def score(self, observations):
        return {each.item: each.value for each in observations}


class Advised(Thumbs):
    guidance: str = "Be kind."
    templates: list[str] = ["{{"]
    lesson: str = "One, two."

    def plan(self, task, draw, history):
        prompt = " ".join([self.guidance, *self.templates, self.lesson])
        return [] if history else [Call(draw, prompt, (task.items[0].id,))]


class Clashing(Thumbs):
    is_fitted: bool = True
"""


@pytest.fixture
def install(space, tmp_path, monkeypatch):
    def installed(target):
        (info := tmp_path / "site" / "thumbs-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: thumbs\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[judgementbench.kinds]\nthumbs = {target}\n")
        (info.parent / "thumbs_kind.py").write_text(MODULE)
        (space.root / "scaffolds" / "mine.toml").write_text('kind = "thumbs"\nup = "aye"\n')
        monkeypatch.syspath_prepend(info.parent)

    yield installed
    sys.modules.pop("thumbs_kind", None)


def test_another_packages_kind_is_run_and_scored_like_our_own(space, server, install):
    install("thumbs_kind:Thumbs")
    server.script = lambda seen: Say("aye" if int(seen.turns[0].split()[-2]) > 6 else "nay")
    space.run("--scaffold", "mine-x2", "--task", "t1")
    (entry,) = space.json("leaderboard")["entries"]
    assert (entry["scaffold"], len(server.seen)) == ("mine-x2", 12)
    assert entry["score"] > 0.7


def test_a_change_to_another_packages_kind_is_not_hidden_by_the_cache(space, server, install, monkeypatch):
    install("thumbs_kind:Thumbs")
    server.script = lambda seen: Say("aye" if int(seen.turns[0].split()[-2]) > 6 else "nay")
    space.run("--scaffold", "mine", "--task", "t1")
    assert space.json("leaderboard")["entries"][0]["score"] > 0.7
    monkeypatch.setattr("thumbs_kind.Thumbs.score", lambda self, observations: {one.item: 1 for one in observations})
    assert space.json("leaderboard")["entries"][0]["score"] == 0


def test_a_kinds_own_settings_mean_what_it_says(space, server, install):
    install("thumbs_kind:Advised")
    space.run("--scaffold", "mine", "--task", "t1", status=3)
    assert server.seen[0].turns[0] == "Be kind. {{ One, two."


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("thumbs_kind:Gone", "could not be loaded"),
        ("thumbs_kind:Call", "not a subclass"),
        ("thumbs_kind:Clashing", "Rename it"),
    ],
)
def test_a_broken_kind_is_named(space, server, install, target, message):
    install(target)
    error = space.jb("run", "--model", MODEL, "--scaffold", "mine", status=2).err
    assert message in error
    assert target in error
