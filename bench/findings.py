"""What the findings and the audit detect in simulation, and how often they raise a false alarm.

Set JB_BENCH_SEEDS for a quick look with fewer than 400 seeds.
"""

import gc
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from bench import findings_audit, findings_claims, findings_measures
from bench.findings_world import ITEMS, NULL_SEEDS, POPULATION, TASKS, Field, Population
from bench.measuring import Figure
from judgementbench.stats.censored import censored_spearman, normal_bands
from judgementbench.stats.metrics import spearman

CONTEST, BANDS, TOLERANCE = 57, ((1, 5), (6, 7), (38, 57)), 0.02


def figures(scratch: Path):
    yield from map(_censored, (0.3, 0.76, 0.9))
    yield Figure("Each seed below", f"draws {TASKS} tasks of {ITEMS} items from {POPULATION} simulated ones")
    population = Population()
    # Collecting garbage among so many lasting objects is slow.
    gc.freeze()
    field = Field(population)
    yield from findings_claims.figures(field)
    yield from findings_measures.figures(field)
    yield from findings_audit.figures(population)
    gc.unfreeze()


def _censored(rho):
    rng, found = np.random.default_rng(0), []
    for _ in range(NULL_SEEDS):
        quality, scores = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], CONTEST).T
        ranks = np.column_stack([rankdata(-quality)] * 2)
        for low, high in BANDS:
            ranks[(low <= ranks[:, 0]) & (ranks[:, 0] <= high)] = low, high
        found.append((censored_spearman(normal_bands(ranks), scores).value, spearman(quality, scores)))
    censored, exact = np.mean(found, axis=0)
    return Figure(
        f"Censored estimate against uncensored Spearman, {CONTEST} items, correlation {rho}",
        f"{censored:.3f} against {exact:.3f} over {NULL_SEEDS} seeds",
        f"within {TOLERANCE}",
        abs(censored - exact) <= TOLERANCE,
    )
