"""Ranges of ranks, gaps between groups' gains, and the forecasts of `jb plan`.

Set JB_BENCH_SEEDS for a quick look with fewer seeds, and JB_SHARED for the figures on real data.
"""

import gc
import os
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from bench import verdicts_planning, verdicts_ranks
from bench.findings_world import ITEMS, MODELS, NULL_SEEDS, USUAL, Field, Population, drawn, false_alarms, power
from bench.measuring import Figure
from judgementbench import Benchmark, init
from judgementbench.core.records import Entry
from judgementbench.providers.simulated import SimulatedJudge
from judgementbench.scoring.comparison import compare_entries as compare
from judgementbench.scoring.results import load_results
from judgementbench.store.session import open_vault
from judgementbench.store.tasks import Selection

_SMALL_GAIN, _LARGE_GAIN, _TASKS, _PASSES = 0.001, 0.060, 10, 4


def figures(scratch: Path):
    field = Field(Population())
    gc.freeze()
    yield from verdicts_ranks.figures(field)
    yield from _gains_between_groups(field)
    yield from verdicts_planning.in_simulation(field)
    gc.unfreeze()
    if "JB_SHARED" not in os.environ:
        yield Figure("On real data", "not measured, as JB_SHARED does not name the folder of public data")
        return
    real = real_results(scratch)
    yield from verdicts_ranks.on_real_data(real)
    yield from verdicts_planning.on_real_data(real)


def real_results(scratch):
    os.environ["JB_IDENTITY"] = str(scratch / "identity.txt")
    init(scratch / "real")
    benchmark = Benchmark(scratch / "real")
    benchmark.import_(Path(os.environ["JB_SHARED"]) / "data" / "aut_ocsai", scale=(0, 40))
    return load_results(open_vault(benchmark), Selection(), purpose="bench")


def _gains_between_groups(field):
    """Three models against three. A model's gain from four passes is set by the size of its fresh errors."""
    rng = np.random.default_rng(0)

    def entries(model, gain):
        opinions = field.population.marks(SimulatedJudge(model, USUAL.model_copy(update={"noise": 0})), "")
        fresh = rng.normal(size=(_PASSES, *opinions.shape))

        def one_and_all(size):
            return opinions + size * fresh[0], opinions + size * fresh.mean(axis=0)

        size = brentq(lambda size: np.diff(list(map(field.score, one_and_all(size))))[0] - gain, 0, 0.2)
        return dict(zip((f"{model}@plain", f"{model}@plain-x4"), one_and_all(size), strict=True))

    def verdicts(first_gain, second_gain):
        gains = zip(MODELS, [first_gain] * 3 + [second_gain] * 3, strict=True)
        results = field.results({name: marks for model, gain in gains for name, marks in entries(model, gain).items()})
        sides = [[Entry(model, "plain-x4") for model in group] for group in (MODELS[:3], MODELS[3:])]
        found = (compare(drawn(results, seed, tasks=_TASKS), *sides, "plain") for seed in range(NULL_SEEDS))
        return np.array([comparison.verdict for comparison in found])

    name = f"three models gain less from ensembling than three others, on {_TASKS} tasks of {ITEMS} items"
    yield power(name, f"gains of {_SMALL_GAIN} and {_LARGE_GAIN}", verdicts(_SMALL_GAIN, _LARGE_GAIN) == "b ahead")
    for gain in (_SMALL_GAIN, _LARGE_GAIN):
        yield false_alarms(f"the same, when both gain {gain}", verdicts(gain, gain) != "too close to call")
