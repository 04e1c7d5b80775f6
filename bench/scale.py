"""A workspace of 30 simulated judges × 5 scaffolds × 100 tasks × 50 items, and one with a tenth of the tasks."""

import os
import shutil
import subprocess
import sys

from bench.measuring import JB, Figure, measure, ratio
from bench.screens import screen_figures
from judgementbench.store.keys import CACHE

MODELS, TASKS, ITEMS = 30, 100, 50
SCAFFOLDS = ("plain", "engineered", "engineered-x4", "audience", "critique")
JOB = [
    *(word for number in range(MODELS) for word in ("--model", f"sim/judge-{number}")),
    *(word for name in SCAFFOLDS for word in ("--scaffold", name)),
]
TRIES = 3
"""Each time is the least of this many."""


def figures(scratch):
    # Idle BLAS threads spin, which would count as CPU time.
    os.environ |= {"JB_IDENTITY": str(scratch / "identity.txt"), "OMP_NUM_THREADS": "1"}
    small, large = _workspace(scratch / "small", TASKS // 10), _workspace(scratch / "large", TASKS)

    parse = min(_after_start_up("parse", large) for _ in range(TRIES))
    cold = min(_after_start_up("leaderboard", _without_cache(large)) for _ in range(TRIES))
    warm = min(_after_start_up("leaderboard", large) for _ in range(TRIES))
    name = "Leaderboard of the large workspace, against only decrypting and parsing its files"
    yield ratio(f"{name}, with no cache, on {os.cpu_count()} cores", cold, parse, "wall s", 10)
    yield ratio(f"{name}, with a warm cache", warm, parse, "wall s", 3)

    _without_cache(large)
    peak = max(measure(JB, "-C", large, "leaderboard").megabytes for _ in ("cold", "warm"))
    yield Figure(
        "The peak memory of its largest process, cold or warm", f"{peak:.0f} MB", "under 1,000 MB", peak < 1000
    )

    yield from screen_figures(large, min(measure(JB, "-C", large, "leaderboard").wall for _ in range(TRIES)), TRIES)

    board = _least_cpu(large, "leaderboard")
    yield ratio("jb status, against a warm jb leaderboard", _least_cpu(large, "status"), board, "CPU s", 1.5)
    yield ratio("jb run with nothing to do, against the same", _least_cpu(large, "run", *JOB), board, "CPU s", 1.5)

    for command in (["leaderboard"], ["status"], ["report"], ["run", *JOB]):
        times = (_least_cpu(root, *command) for root in (large, small))
        yield ratio(f"jb {command[0]}, on ten times the tasks", *times, "CPU s", 12)


def _workspace(root, tasks):
    judges = [f"--judge=judge-{number}:lasting={0.3 + number / 30:.2f},position=0.2" for number in range(MODELS)]
    measure(JB, "simulate", root, "--tasks", tasks, "--items", ITEMS, *judges)
    measure(JB, "-C", root, "run", *JOB)
    return root


def _without_cache(root):
    shutil.rmtree(root / CACHE, ignore_errors=True)
    return root


def _least_cpu(root, *command):
    return min(measure(JB, "-C", root, *command).cpu for _ in range(TRIES))


def _after_start_up(work, root):
    command = [sys.executable, "-m", "bench.stopwatch", work, root]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)
