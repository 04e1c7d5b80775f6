"""What a race saves and what it loses, on the real scores of aut_ocsai."""

import os
from math import ceil

import numpy as np

from bench.measuring import Figure, ratio
from bench.verdicts import real_results
from bench.verdicts_ranks import small_tasks
from judgementbench.stats.halving import best_first, going_on, round_sizes

SEEDS, ENTRIES, TASKS = 5000, 16, 24


def figures(scratch):
    if "JB_SHARED" not in os.environ:
        yield Figure("A race", "not measured, as JB_SHARED does not name the folder of public data")
        return
    # A row for each entry, and a column for each of many tasks. Its row means are the truth.
    population = small_tasks(real_results(scratch))
    calls, raced, spread = np.mean([_trial(population, seed) for seed in range(SEEDS)], axis=0)
    name = f"{ENTRIES} entries of aut_ocsai on {TASKS} drawn tasks, over {SEEDS:,} seeds"
    yield ratio(f"Calls of a race, against every entry on every task: {name}", calls, ENTRIES * TASKS, "cells", 0.35)
    yield ratio("How far its pick is below the best, against an even spread of as many calls", raced, spread, "", 0.6)


def _trial(population, seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(population), ENTRIES, replace=False)
    cells = population[np.ix_(rows, rng.integers(population.shape[1], size=TASKS))]
    left, done, calls = np.arange(ENTRIES), 0, 0
    for size in round_sizes(ENTRIES, TASKS):
        calls += len(left) * (size - done)
        left, done = left[best_first(cells[left, :size])[: going_on(len(left))]], size
    # Rounded up, which favours the even spread.
    evenly = best_first(cells[:, : ceil(calls / ENTRIES)])[0]
    truth = population[rows].mean(axis=1)
    return calls, truth.max() - truth[left[0]], truth.max() - truth[evenly]
