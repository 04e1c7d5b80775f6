import numpy as np
import pytest
from scipy.special import logit

from judgementbench.providers.simulated import SimulatedItem, SimulatedJudge, Traits
from judgementbench.workspace.simulation import SimulationDesign
from judgementbench.workspace.simulation import simulate_benchmark as simulate
from tests.support.space import Space, jb


def test_a_simulated_workspace_ranks_its_judges_by_their_flaws_and_says_they_are_simulated(tmp_path):
    judges = {"exact": "noise=0", "noisy": "noise=1", "wordy": "noise=0,length=5"}
    options = [word for name, traits in judges.items() for word in ("--judge", f"{name}:{traits}")]
    jb("simulate", "trial", "--tasks", 3, "--items", 15, "--rater-noise", 0, *options)
    space = Space(tmp_path / "trial")
    space.jb("run", *(word for name in judges for word in ("--model", f"sim/{name}")))
    entries = space.json("leaderboard")["entries"]
    assert [each["model"] for each in entries] == ["sim/exact", "sim/noisy", "sim/wordy"]
    assert entries[0]["score"] > 0.99
    assert "simulated" in space.jb("select").out
    assert {each["name"]: each["calls"] for each in space.json("scaffolds")["scaffolds"]}.items() >= {
        ("plain", 1),
        ("critique", 2),
        ("paired", 75),
        ("tournament", 180),
        ("pairwise", 210),
    }


def test_quality_has_unit_spread_and_raters_the_noise_asked_for():
    (gold,) = simulate(SimulationDesign(tasks=1, items=1000, raters=2, rater_noise=0.5), {}).golds
    covariance = np.cov([list(each.values()) for each in gold.grades.values()])
    assert covariance[0, 1] == pytest.approx(1, abs=0.12)
    assert covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1] == pytest.approx(2 * 0.5**2, abs=0.06)


def test_the_seed_decides_everything():
    first, again, other = (simulate(SimulationDesign(tasks=1, seed=seed), {}) for seed in (1, 1, 2))
    assert first == again
    assert first.golds != other.golds


def test_a_forced_choice_follows_the_traits():
    def logits(occasion, way=1, **traits):
        judge = SimulatedJudge("sim/a", Traits(**{"noise": 0, **traits}))
        pairs = [(SimulatedItem(f"a{n}", 0.5, 0), SimulatedItem(f"b{n}", 0, 0))[::way] for n in range(500)]
        return logit([judge.chance(*pair, (occasion, n)) for n, pair in enumerate(pairs)])

    assert logits(1, overconfidence=3, position=0.6) == pytest.approx(3 * 0.5 + 0.6)
    for lasting in ({"pair": 1}, {"lasting": 0.5**0.5}):
        assert logits(1, **lasting) == pytest.approx(-logits(2, way=-1, **lasting))
        assert logits(1, **lasting).std() == pytest.approx(1, abs=0.1)
    assert (logits(1, noise=0.8) - logits(2, noise=0.8)).std() == pytest.approx(0.8 * 2**0.5, abs=0.1)


def test_position_bias_in_a_list_has_the_spread_asked_for():
    marks = SimulatedJudge("sim/a", Traits(noise=0, position=0.6)).marks([SimulatedItem("a", 0, 0)] * 40, 1)
    assert marks == sorted(marks, reverse=True)
    (better,) = SimulatedJudge("sim/a", Traits(noise=0)).marks([SimulatedItem("a", 0.6, 0)], 1)
    assert np.std(marks) == pytest.approx(better - 0.5, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--judge", "a:nois=1"), 'Did you mean "noise"'),
        (("--judge", "a:noise=-1"), "noise"),
        (("--judge", "noise=1"), "write a name and its traits"),
        (("--judge", "a", "--judge", "a:noise=1"), "twice"),
        (("--rater-noise", "nan"), "rater_noise: Input should be"),
        (("--tasks", 1000, "--items", 2000), "limit"),
    ],
)
def test_a_bad_design_makes_nothing(tmp_path, options, message):
    assert message in jb("simulate", "trial", *options, status=2).err
    assert not (tmp_path / "trial").exists()


def test_simulated_tasks_never_join_real_ones(empty):
    assert "not empty" in jb("simulate", empty.root, status=2).err
