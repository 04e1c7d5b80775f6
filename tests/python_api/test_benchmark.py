import asyncio
import os
import pickle
import signal
from unittest.mock import patch

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

import judgementbench as jb
from judgementbench.store.vault import Vault
from tests.support.space import MODEL, OTHER, Space


@pytest.fixture
def benchmark(space):
    return jb.Benchmark(space.root)


def test_every_public_name_exists_and_no_other():
    assert all(getattr(jb, name) for name in jb.__all__)
    assert not hasattr(jb, "Job")


def test_a_run_works_inside_a_running_event_loop(benchmark, server):
    async def notebook_cell():
        return benchmark.run(MODEL, ["plain", "plain-x2"])

    assert list(benchmark.estimate(MODEL, ["plain", "plain-x2"]).calls) == [3, 3]
    assert not server.seen
    cells = asyncio.run(notebook_cell())
    assert list(cells.state) == ["done"] * 6
    assert len(server.seen) == 6
    assert benchmark.estimate(MODEL, "plain-x2").calls.sum() == 0


def test_a_run_works_off_the_main_thread(benchmark, server):
    assert set(asyncio.run(asyncio.to_thread(benchmark.run, MODEL, tasks="t2")).task) == {"t2"}


def test_frames_and_figures_hold_the_command_lines_numbers(space, benchmark, server):
    benchmark.run([MODEL, OTHER, "control/random"])
    analysis, printed = benchmark.analyse(), space.json("leaderboard")
    board = analysis.leaderboard()
    assert board[["score", "low", "high"]].to_numpy().tolist() == [
        [each["score"], each["low"], each["high"]] for each in printed["entries"]
    ]
    assert analysis.ceiling() == printed["ceiling"]
    assert analysis.compare(MODEL, "control/random") == space.json("compare", MODEL, "control/random")
    assert [dot.x[0] for dot in analysis.leaderboard_figure().data] == list(board.score)
    assert isinstance(analysis.heat_map_figure("plain"), go.Figure)
    assert list(analysis.finding_figures()) == list(analysis.findings().index) != []

    items = analysis.item_scores().query("model == 'control/random' and task == 't1'")
    assert len(items) == 6
    assert jb.score(items.gold, items.score) == pytest.approx(analysis.task_scores().loc["control/random@plain", "t1"])
    models = [None if entry.startswith("control/") else entry for entry in analysis.task_scores().index]
    again = jb.standings(analysis.task_scores(), models=models)
    assert again.loc[board.index, "low"].tolist() == pytest.approx(board.low.tolist())


def test_a_workspace_with_nothing_run_gives_empty_frames(benchmark):
    assert benchmark.tasks().to_numpy().tolist() == [[task, "dev", 6] for task in ("t1", "t2", "t3")]
    analysis = benchmark.analyse()
    assert [len(each) for each in (analysis.leaderboard(), analysis.item_scores(), analysis.findings())] == [0, 0, 0]


@pytest.mark.parametrize(
    "arguments",
    [
        {"tasks": []},
        {"split": "test"},
        {"repeats": 0},
        {"max_cost": float("nan")},
        {"concurrency": 0},
        {"scaffolds": []},
    ],
)
def test_a_bad_argument_sends_nothing(benchmark, server, arguments):
    with pytest.raises(jb.InputError, match=next(iter(arguments)).rstrip("s")):
        benchmark.run(MODEL, **arguments)
    assert not server.seen


@pytest.mark.skipif(os.name == "nt", reason="a process cannot send itself Ctrl-C on Windows")
def test_an_interrupt_seals_the_reply_in_flight_before_it_is_raised(space, benchmark, server):
    script = server.script
    server.script = lambda seen: os.kill(os.getpid(), signal.SIGINT) or script(seen)
    server.hold()
    release_when_stopping = patch("sys.stderr.write", lambda text: "Stopping" in text and server.release())
    with release_when_stopping, pytest.raises(KeyboardInterrupt):
        benchmark.run(MODEL, concurrency=1)
    assert len(server.seen) == sum(bool(each.reply) for each in space.attempts()) == 1


def test_replies_that_a_full_disk_refused_are_sealed_by_the_next_run(benchmark, server):
    seal = Vault.seal

    def until_a_reply(*arguments, **options):
        if server.seen:
            raise jb.WriteError("The disk is full.")
        return seal(*arguments, **options)

    with patch.object(Vault, "seal", until_a_reply), pytest.raises(jb.WriteError, match="holds 1 unsealed"):
        benchmark.run(MODEL, concurrency=1)
    assert set(benchmark.run(MODEL).state) == {"done"}
    assert len(server.seen) == 3


def test_each_workspace_uses_its_own_env_file(space, server, tmp_path):
    other = Space.create(tmp_path / "other").fill()
    del os.environ["LOOP_API_KEY"]
    for each, key in ((space, "first-key"), (other, "second-key")):
        (each.root / ".env").write_text(f"LOOP_API_KEY={key}")
        os.environ["JB_WORKSPACE"] = str(each.root)
        jb.Benchmark().run(MODEL, tasks="t1")
        assert key in str(server.seen[-1].headers)


def test_an_analysis_cannot_be_pickled(benchmark):
    with pytest.raises(TypeError, match="plain text"):
        pickle.dumps(benchmark.analyse())


def test_statistics_on_arrays_give_known_answers():
    assert jb.score([1, 2, 3, 4, np.nan], [1, 3, 2, 4, 9], metric="spearman") == pytest.approx(0.8)
    assert jb.score([1, 2, 3], [5, 5, 5]) == 0
    assert jb.noise_ceiling([[1, 2, 3, 4], [1, 3, 2, 4]], metric="pearson") == pytest.approx(0.8)
    assert jb.noise_ceiling([[1, 2, 3]]) is None
    gap = jb.paired_difference([0.5, 0.7, 0.9, np.nan], [0.4, 0.5, 0.6, 0.1])
    assert (gap.value, gap.high) == pytest.approx((0.2, 0.2 + 2.919986 * 0.1 / 3**0.5))
    assert list(jb.bradley_terry(["b", "a", "a"], ["c", "b", "c"], [1, 0.9, 1]).index) == ["a", "b", "c"]
    table = jb.standings([[0.5, 0.7, np.nan], [0.3, 0.5, np.nan], [np.nan, np.nan, 0.9]])
    assert table.low.tolist() == pytest.approx([0.6, 0.4, np.nan], nan_ok=True)


def test_series_are_matched_by_their_index():
    gold = pd.Series({"a": 1, "b": 2, "c": 4})
    assert jb.score(gold, gold[::-1]) == pytest.approx(1)
    assert jb.noise_ceiling([gold, gold[::-1]]) == pytest.approx(1)


def test_a_masked_value_is_missing():
    assert jb.score(np.ma.array([1, 2, 3, 99], mask=[0, 0, 0, 1]), [1, 2, 3, 0]) == pytest.approx(1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: jb.score([1, 2, 3], [1, 2]),
        lambda: jb.score([1, 2, 3, 4], [1, 2, 3, np.nan]),
        lambda: jb.score([1, 1, 1], [1, 2, 3]),
        lambda: jb.score([1, 2, 3], [1, 2, np.inf]),
        lambda: jb.score([1, 2, 3], [1, 2, 3], softness=0),
        lambda: jb.noise_ceiling([1, 2, 3]),
        lambda: jb.standings([[1, 2]], models=["a", "b"]),
        lambda: jb.bradley_terry(["a"], ["b"], [2]),
    ],
)
def test_arrays_that_can_give_no_answer_are_refused(call):
    with pytest.raises(jb.InputError):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda bench: bench.run("control/length", max_cost="five"),
        lambda bench: bench.run("control/length", repeats=1.5),
        lambda bench: bench.estimate(None),
        lambda bench: bench.analyse(tasks=[None]),
        lambda bench: jb.Benchmark([]),
        lambda bench: jb.standings([[1, 2], [3]]),
        lambda bench: jb.score(["a", "b", "c"], [1, 2, 3]),
        lambda bench: jb.noise_ceiling([[1, 2, 3], [1, 3, 2]], seed=-1),
    ],
)
def test_a_wrong_argument_is_an_input_error(space, call):
    with pytest.raises(jb.InputError, match=r"(must|should) be"):
        call(jb.Benchmark(space.root))
